"""A cell's checked runs, timed alike."""

from functools import cached_property

from petscsweep.analysis.kernels import total_entries
from petscsweep.logs.records import Report
from petscsweep.measure.choice import Choice, Outline, merge
from petscsweep.measure.iterations import iterations_of
from petscsweep.measure.options import option_digests
from petscsweep.measure.timing import Stopwatch, Timing, Unsynchronised
from petscsweep.model import Case, Cell, Metric
from petscsweep.store.asked import options_of_axes
from petscsweep.store.check import Passed
from petscsweep.store.ingredients import name_in
from petscsweep.store.records import Evidence, Run

_HAVE_COLUMNS = ("unknowns", "iterations", "fixed_work")


class Repeats:
    """`timed` is the extra run of a GPU cell, made with -log_view_gpu_time."""

    def __init__(self, pooled: list[Passed], timed: Passed | None, metric: Metric, *, on_gpu: bool = False) -> None:
        self.pooled, self.timed = pooled, timed
        twin = Stopwatch(timed.stages, metric) if timed else None
        self.watches = {run.name: Stopwatch(run.stages, metric, on_gpu=on_gpu, twin=twin) for run in pooled}
        if timed and twin:
            self.watches[timed.name] = twin
        self._timings: dict[tuple[str, Choice], Timing] = {}

    @cached_property
    def outline(self) -> Outline:
        return merge(self.watches[run.name].outline() for run in self.pooled)

    def timing(self, run: Passed, choice: Choice) -> Timing:
        if (run.name, choice) not in self._timings:
            self._timings[run.name, choice] = self.watches[run.name].read(choice)
        return self._timings[run.name, choice]

    def runs(self, choice: Choice) -> tuple[Run, ...]:
        """Raises NoTime. Where the repeats did not wait for the GPU, the extra run stands for them."""
        try:
            return tuple(self._run(run, choice) for run in self.pooled)
        except Unsynchronised:
            if not self.timed:
                raise
            return (self._run(self.timed, choice),)

    def typical(self, runs: tuple[Run, ...]) -> Passed:
        name = sorted(runs, key=lambda run: run.time)[len(runs) // 2].name
        return next(run for run in (*self.pooled, self.timed) if run and run.name == name)

    def _run(self, run: Passed, choice: Choice) -> Run:
        report, timing = run.report, self.timing(run, choice)
        main = timing.main
        iterations, in_all = iterations_of(run.stages, timing)
        return Run(
            name=run.name,
            time=timing.time,
            stage=main.stage.name if main else None,
            event=main.event.name if main and main.event else None,
            platform=run.platform,
            version=report.version,
            fingerprint=run.fingerprint,
            ingredients=name_in(run.info),
            converged=run.convergence.converged,
            fixed_work=run.convergence.fixed_work,
            doubt=run.convergence.doubt,
            setup_time=timing.setup,
            total_time=report.time,
            time_to_solution=timing.to_solution,
            one_solve=timing.one_solve,
            gpu_timed=run.gpu_timed,
            on_gpu=run.on_gpu,
            flop=report.flop,
            unknowns=report.output.unknowns,
            iterations=iterations,
            time_per_iteration=(timing.time - timing.setup_in_time) / in_all if in_all else None,
            facts={name: value for name, value in report.output.facts.items() if name not in _HAVE_COLUMNS},
        )


def evidence_of(report: Report, cell: Cell, case: Case) -> Evidence:
    axes = options_of_axes(cell, case) if report.unused_options else {}
    unread = tuple(axis for axis, option in axes.items() if option in report.unused_options)
    return Evidence(*option_digests(report), *total_entries(report), unread)
