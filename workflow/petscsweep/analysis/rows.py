"""A row per cell, and ways to group rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import median
from typing import Any

from msgspec import Struct

from petscsweep.analysis.medians import NOISY, median_if_known, median_interval
from petscsweep.measure.choice import Timed
from petscsweep.measure.results import CellResult, Measurement, TimedRun
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import SIZE_AXES, Case, Cell, Machine, as_text, axis_names
from petscsweep.model.findings import Finding, Severity
from petscsweep.model.states import Converged, Reason, Status

_WORST_FIRST = tuple(Converged)


class Row(Struct, gc=False):
    cell: Cell
    case: Case
    result: CellResult
    measured: Measurement
    status: Status
    findings: list[Finding]
    timed: Timed
    machine: Machine
    detail: str | None = None  # why it is stale, or has failed
    stale_causes: Sequence[str] = ()
    build: str | None = None
    vintage: str = ""  # the same for cells whose code, site settings and common files are
    run: TimedRun | None = None  # one of the pooled runs, for what they have in common
    unknowns: int | None = None
    iterations: float | None = None
    time: float | None = None
    time_min: float | None = None
    time_max: float | None = None
    time_low: float | None = None
    time_high: float | None = None
    time_per_iteration: float | None = None
    setup_time: float | None = None
    total_time: float | None = None
    converged: Converged | None = None
    best: bool | None = None  # None if it has no rival
    baseline: str | None = None
    baseline_size: int = 0  # its row may be left out of a selection
    speedup: float | None = None
    efficiency: float | None = None
    efficiency_per_iteration: float | None = None

    @property
    def size(self) -> int:
        return getattr(self.cell, self.case.size_axis) or 0

    @property
    def on_gpu(self) -> bool:
        return self.run.on_gpu if self.run else self.cell.on_gpu

    @property
    def noisy(self) -> bool:
        return bool(self.time) and (self.time_high or 0) - (self.time_low or 0) > NOISY * (self.time or 0)

    @property
    def rate(self) -> float | None:
        return self.unknowns / self.time if self.unknowns and self.time else None

    @property
    def conditions(self) -> Hashable:
        """Runs that differ in these are never set against each other."""
        return self.run and (self.run.platform, self.vintage, self.run.gpu_timed)

    @property
    def fixed_work(self) -> bool:
        return any(run.fixed_work for run in self.measured.runs)

    def others(self, *leaving_out: str) -> Hashable:
        """The case and all axes but these."""
        return self.cell.case, frozenset(item for item in self.cell.params.items() if item[0] not in leaving_out)

    def family(self) -> Hashable:
        """The same for cells that differ only in size."""
        return self.others(*SIZE_AXES, *self.case.size_followers)

    def facts(self) -> dict[str, Any]:
        """What the program reported of itself: the median of a number, else the value."""
        facts: dict[str, Any] = dict(self.run.facts) if self.run else {}
        for name in facts:
            values = [run.facts.get(name) for run in self.measured.runs]
            if len(set(values)) > 1 and all(type(value) in (int, float) for value in values):
                facts[name] = median(values)  # type: ignore[type-var]
        return facts


def make_row(snapshot: Snapshot, cell: Cell) -> Row:
    result, case, timed = snapshot.result(cell), snapshot.manifest.cases[cell.case], snapshot.timed[cell.case]
    measured, causes = result.measurement(), snapshot.stale.get(cell.digest, ())
    row = Row(
        cell,
        case,
        result,
        measured,
        snapshot.status(cell),
        list(measured.findings),
        timed,
        snapshot.manifest.machine,
        snapshot.detail(cell),
        causes,
        unknowns=cell.unknowns,
    )
    if not (runs := measured.runs):
        row.converged = Converged.NO if result.reason is Reason.DIVERGED else None
        return row
    row.run = runs[-1]
    row.unknowns = row.run.unknowns or cell.unknowns
    times = [run.time for run in runs]
    row.time, row.time_min, row.time_max = median(times), min(times), max(times)
    row.time_low, row.time_high = median_interval(times)
    row.setup_time = median_if_known([run.setup_time for run in runs])
    row.total_time = median_if_known([run.total_time for run in runs])
    row.time_per_iteration = median_if_known([run.time_per_iteration for run in runs])
    if row.time_per_iteration is not None:
        row.iterations = median([run.iterations or 0 for run in runs])
    row.converged = min((run.converged for run in runs), key=_WORST_FIRST.index)
    if row.noisy:
        message = (
            f"Its {len(times)} runs range from {row.time_min:.4g} to {row.time_max:.4g} s. "
            "Add repeats, lengthen the timed section, or use a quieter machine."
        )
        row.findings.append(Finding("noisy", Severity.NOTE, row.run.stage, row.run.event, message))
    return row


def group[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: defaultdict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def settings(row: Row, axes: Iterable[str]) -> str:
    return ", ".join(f"{axis}={as_text(row.cell.params[axis])}" for axis in axes if axis in row.cell.params)


def varying_axes(rows: list[Row]) -> list[str]:
    axes, first = axis_names(row.cell for row in rows), rows[0].cell.params if rows else {}
    return [axis for axis in axes if any(row.cell.params.get(axis, ...) != first.get(axis, ...) for row in rows)]
