"""The two sides of a comparison, from results or from logs, timed by one metric."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from petscsweep.analysis.focus import Focus
from petscsweep.errors import UserError
from petscsweep.logs.records import Report
from petscsweep.measure.choice import Outline, choose
from petscsweep.measure.reports import without_snapshots
from petscsweep.measure.timing import NoTime
from petscsweep.model import Cell, Metric, as_text
from petscsweep.store.check import Passed
from petscsweep.store.ingredients import Ingredients, read_ingredients
from petscsweep.store.ledger import Ledger
from petscsweep.store.records import Run
from petscsweep.store.repeats import Repeats


@dataclass(frozen=True)
class Sample:
    case: str
    params: dict[str, str]
    status: str
    metric: str
    runs: tuple[Run, ...] = ()
    ingredients: Ingredients = field(default_factory=Ingredients)
    reports: Callable[[], list[Report]] = list

    @property
    def times(self) -> list[float]:
        return [run.time for run in self.runs]

    def foci(self) -> list[Focus]:
        run = self.runs[0]
        events = ((report, report.event(run.stage, run.event or "")) for report in self.reports())
        return [Focus(report, run.stage, event, event.time if event else None) for report, event in events]


class StudySide:
    def __init__(self, ledger: Ledger, cells: list[Cell]) -> None:
        self.ledger, self.cells = ledger, cells

    def outline(self, case: str) -> Outline:
        return self.ledger.outline(case)

    def samples(self, outlines: dict[str, Outline], names: dict[str, str]) -> list[Sample]:
        ledger = self.ledger
        for case, outline in outlines.items():
            ledger.time_like(case, outline)
        samples = []
        for cell in self.cells:
            state = ledger.state(cell)
            if state.attempts < (ledger.attempt or 0):  # a cell that was not rerun has no later attempt
                continue
            params = {axis: as_text(value) for axis, value in cell.params.items()}
            status = "pending" if state.outcome == "open" else state.outcome
            made_of = read_ingredients(str(ledger.folder.path), state.runs[-1].ingredients if state.runs else "")
            reports = partial(self._reports, cell)
            samples.append(Sample(cell.case, params, status, names[cell.case], state.runs, made_of, reports))
        ledger.save()
        return samples

    def _reports(self, cell: Cell) -> list[Report]:
        counted = self.ledger.reports(cell)
        return [run.report for run in counted if run.gpu_timed] or [run.report for run in counted]


class LogSide:
    """Several reports in one file are repeats, if they are of the same run."""

    def __init__(self, path: str, reports: list[Report], metric: Metric) -> None:
        whole = without_snapshots(reports)
        if len({(report.ranks, repr(report.options)) for report in whole.values()}) > 1:
            raise UserError(f"{path} holds reports of different runs; import it, and compare the results")
        self.path = path
        source = str(Path(path).resolve())
        self.runs = [Passed(str(n), {"source": source, "report": str(n)}, report, None) for n, report in whole.items()]
        self.repeats = Repeats(self.runs, None, metric)

    def outline(self, case: str) -> Outline:
        return self.repeats.outline

    def samples(self, outlines: dict[str, Outline], names: dict[str, str]) -> list[Sample]:
        if any(run.convergence.failure for run in self.runs):
            return [Sample("", {}, "diverged", names[""])]
        try:
            runs = self.repeats.runs(choose(outlines[""]))
        except NoTime as error:
            raise UserError(f"{self.path}: {error}") from None
        return [Sample("", {}, "done", names[""], runs, reports=lambda: [run.report for run in self.runs])]
