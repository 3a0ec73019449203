"""A cell's checked runs, timed alike."""

from functools import cached_property

from petscsweep.logs.records import Report
from petscsweep.measure.asked import options_of_axes
from petscsweep.measure.check import CheckedRun
from petscsweep.measure.choice import Choice, Outline, merge
from petscsweep.measure.iterations import iterations_of
from petscsweep.measure.kernels import total_entries
from petscsweep.measure.results import Evidence, TimedRun
from petscsweep.measure.timing import Stopwatch, Timing, Unsynchronised
from petscsweep.model.cells import Case, Cell, Metric
from petscsweep.model.options import is_bystander, is_layout, is_solver_option
from petscsweep.text import digest_of

_HAVE_COLUMNS = ("unknowns", "iterations", "fixed_work")


class Repeats:
    """`timed` is the extra run of a GPU cell, made with -log_view_gpu_time."""

    def __init__(
        self, pooled: list[CheckedRun], timed: CheckedRun | None, metric: Metric, *, on_gpu: bool = False
    ) -> None:
        self.pooled, self.timed = pooled, timed
        twin = Stopwatch(timed.stages, metric) if timed else None
        self.watches = {run.record.name: Stopwatch(run.stages, metric, on_gpu=on_gpu, twin=twin) for run in pooled}
        if timed and twin:
            self.watches[timed.record.name] = twin
        self._timings: dict[tuple[str, Choice], Timing] = {}

    @cached_property
    def outline(self) -> Outline:
        return merge(self.watches[run.record.name].outline() for run in self.pooled)

    def timing(self, run: CheckedRun, choice: Choice) -> Timing:
        if (run.record.name, choice) not in self._timings:
            self._timings[run.record.name, choice] = self.watches[run.record.name].read(choice)
        return self._timings[run.record.name, choice]

    def runs(self, choice: Choice) -> tuple[TimedRun, ...]:
        """Raises NoTime. Where the repeats did not wait for the GPU, the extra run stands for them."""
        try:
            return tuple(self._run(run, choice) for run in self.pooled)
        except Unsynchronised:
            if not self.timed:
                raise
            return (self._run(self.timed, choice),)

    def typical(self, runs: tuple[TimedRun, ...]) -> CheckedRun:
        name = sorted(runs, key=lambda run: run.time)[len(runs) // 2].name
        return next(run for run in (*self.pooled, self.timed) if run and run.record.name == name)

    def _run(self, run: CheckedRun, choice: Choice) -> TimedRun:
        report, timing = run.report, self.timing(run, choice)
        main = timing.main
        iterations, in_all = iterations_of(run.stages, timing)
        return TimedRun(
            name=run.record.name,
            time=timing.time,
            stage=main.stage.name if main else None,
            event=main.event.name if main and main.event else None,
            platform=run.platform,
            version=report.version,
            fingerprint=run.fingerprint,
            ingredients=run.record.made_of,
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
            duration=run.record.duration,
        )


def evidence_of(report: Report, cell: Cell, case: Case) -> Evidence:
    axes = options_of_axes(cell, case) if report.unused_options else {}
    unread = tuple(axis for axis, option in axes.items() if option in report.unused_options)
    return Evidence(*_option_digests(report, cell), *total_entries(report), unread)


def _option_digests(report: Report, cell: Cell) -> tuple[str, str]:
    """Of the options that were read: one for those of the solver and layout, and one for those of the problem."""
    method: list[tuple[str, str | None]] = []
    problem: list[tuple[str, str | None]] = []
    for name, value in (report.options or {}).items():
        is_own_place = cell.digest in (value or "")  # from {cell} or {run_dir}
        if name not in report.unused_options and not (is_bystander(name) or is_own_place):
            (method if is_solver_option(name) or is_layout(name[1:]) else problem).append((name, value))
    return digest_of(method, 4), digest_of(problem, 4)
