"""The two sides of a comparison, from results or from logs, timed by one metric."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from petscsweep.errors import UserError
from petscsweep.logs.records import Report
from petscsweep.logs.several import final_reports
from petscsweep.measure.check import CheckedRun
from petscsweep.measure.choice import Outline, choose, timed_by
from petscsweep.measure.focus import Focus
from petscsweep.measure.repeats import Repeats
from petscsweep.measure.results import Evidence, TimedRun
from petscsweep.measure.snapshot import Snapshot
from petscsweep.measure.timing import NoTime
from petscsweep.model.cells import Cell, Metric, as_text
from petscsweep.model.states import Outcome, Verdict
from petscsweep.store.ingredients import Ingredients
from petscsweep.store.runs import RunRecord

_LACKS = {Outcome.FAILED: Verdict.FAILED, Outcome.OUTRUN: Verdict.OUTRUN, Outcome.OPEN: Verdict.PENDING}


@dataclass(frozen=True)
class Sample:
    case: str
    params: dict[str, str]
    lack: Verdict | None  # why it has no runs
    metric: str
    runs: tuple[TimedRun, ...] = ()
    ingredients: Ingredients = field(default_factory=Ingredients)
    reports: Callable[[], list[Report]] = list
    cell: str = ""
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def times(self) -> list[float]:
        return [run.time for run in self.runs]

    def foci(self) -> list[Focus]:
        run = self.runs[0]
        events = ((report, report.event(run.stage, run.event or "")) for report in self.reports())
        return [Focus(report, run.stage, event, event.time if event else None) for report, event in events]


def samples_of_study(
    snapshot: Snapshot, cells: Iterable[Cell], runs_of: Callable[[Cell], list[CheckedRun]]
) -> Iterator[Sample]:
    def reports(cell: Cell) -> list[Report]:
        runs = runs_of(cell)
        return [run.report for run in runs if run.gpu_timed] or [run.report for run in runs]

    for cell in cells:
        result = snapshot.result(cell)
        measured = result.measurement()
        runs, params = measured.runs, {axis: as_text(value) for axis, value in cell.params.items()}
        lack = None if runs else _LACKS[result.outcome]
        made_of = snapshot.ingredients[runs[-1].ingredients if runs else ""]
        metric = snapshot.timed[cell.case].name
        yield Sample(cell.case, params, lack, metric, runs, made_of, partial(reports, cell), cell.id, measured.evidence)


def repeats_in_log(source: str, reports: list[Report], metric: Metric) -> Repeats:
    """Several reports in one file are repeats, if they are of the same run."""
    whole = final_reports(reports)
    if len({(report.ranks, repr(report.options)) for report in whole.values()}) > 1:
        raise UserError(f"{reports[0].file} holds reports of different runs; import it, and compare the results")
    runs = [CheckedRun(RunRecord(str(n), source=source, report=n), report, None) for n, report in whole.items()]
    return Repeats(runs, None, metric)


def sample_of_log(repeats: Repeats, outline: Outline, metric: Metric) -> Sample:
    name, reports = timed_by(metric, outline).name, [run.report for run in repeats.pooled]
    if any(run.convergence.failure for run in repeats.pooled):
        return Sample("", {}, Verdict.DIVERGED, name)
    try:
        return Sample("", {}, None, name, repeats.runs(choose(outline)), reports=lambda: reports)
    except NoTime as error:
        raise UserError(f"{reports[0].file}: {error}") from None
