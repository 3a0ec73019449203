"""A row per cell, with its speedup and efficiency against the baseline of its series."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from petscsweep.analysis.growth import check_growth
from petscsweep.analysis.sharing import from_sibling
from petscsweep.analysis.statistics import NOISY, median, median_if_known, median_interval
from petscsweep.measure.choice import Timed
from petscsweep.model import SIZE_AXES, Case, Cell, as_text
from petscsweep.store.records import CellState, Finding, Run, costliest_first


class Row(Struct, gc=False):
    cell: Cell
    case: Case
    state: CellState
    status: str
    findings: list[Finding]
    timed: Timed
    stale_causes: Sequence[str] = ()
    build: str | None = None
    vintage: str = ""  # the same for cells whose code, site settings and common files are
    run: Run | None = None  # one of the pooled runs, for what they have in common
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
    converged: str | None = None
    best: bool | None = None  # None if it has no rival
    baseline: str | None = None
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
        return any(run.fixed_work for run in self.state.runs)

    def others(self, *leaving_out: str) -> Hashable:
        """The case and all axes but these."""
        return self.cell.case, frozenset(item for item in self.cell.params.items() if item[0] not in leaving_out)

    def facts(self) -> dict[str, Any]:
        """What the program reported of itself: the median of a number, else the value."""
        facts: dict[str, Any] = dict(self.run.facts) if self.run else {}
        for name in facts:
            values = [run.facts.get(name) for run in self.state.runs]
            if len(set(values)) > 1 and all(type(value) in (int, float) for value in values):
                facts[name] = median(values)  # type: ignore[arg-type]
        return facts


def make_row(cell: Cell, case: Case, state: CellState, status: str, timed: Timed) -> Row:
    row = Row(cell, case, state, status, list(state.findings), timed, unknowns=cell.unknowns)
    if not state.runs:
        row.converged = "no" if state.reason == "diverged" else None
        return row
    row.run = state.runs[-1]
    row.unknowns = row.run.unknowns or cell.unknowns
    times = [run.time for run in state.runs]
    row.time, row.time_min, row.time_max = median(times), min(times), max(times)
    row.time_low, row.time_high = median_interval(times)
    row.setup_time = median_if_known([run.setup_time for run in state.runs])
    row.total_time = median_if_known([run.total_time for run in state.runs])
    row.time_per_iteration = median_if_known([run.time_per_iteration for run in state.runs])
    if row.time_per_iteration is not None:
        row.iterations = median([run.iterations or 0 for run in state.runs])
    row.converged = min((run.converged for run in state.runs), key=("no", "unknown", "yes").index)
    if row.noisy:
        message = (
            f"Its {len(times)} runs range from {row.time_min:.4g} to {row.time_max:.4g} s. "
            "Add repeats, lengthen the timed section, or use a quieter machine."
        )
        row.findings.append(Finding("noisy", "note", row.run.stage, row.run.event, message))
    return row


def group(rows: Iterable[Row], key: Any) -> list[list[Row]]:
    groups: defaultdict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def settings(row: Row, axes: Iterable[str]) -> str:
    return ", ".join(f"{axis}={as_text(row.cell.params[axis])}" for axis in axes if axis in row.cell.params)


def varying_axes(rows: list[Row]) -> list[str]:
    axes = dict.fromkeys(axis for names in dict.fromkeys(tuple(row.cell.params) for row in rows) for axis in names)
    return [
        axis
        for axis in axes
        if any(row.cell.params.get(axis, ...) != rows[0].cell.params.get(axis, ...) for row in rows)
    ]


def _family(row: Row) -> Hashable:
    return row.others(*SIZE_AXES, *row.case.size_followers)


def _problem(row: Row) -> Hashable:
    return (row.unknowns, row.run and row.run.facts.get("problem")) if row.case.scaling == "strong" else None


def scaling_series(rows: Iterable[Row]) -> list[list[Row]]:
    """The finished cells that differ only in size, smallest first."""
    done = sorted((row for row in rows if row.time), key=lambda row: row.size)
    return group(done, lambda row: (_family(row), row.conditions, _problem(row)))


def relate(rows: list[Row]) -> None:
    """Fills in all that depends on other cells."""
    families: defaultdict[Hashable, list[list[Row]]] = defaultdict(list)
    for series in scaling_series(rows):
        base = series[0]
        families[_family(base)].append(series)
        for row in series:
            _against_baseline(row, base)
        check_growth(series)
    for parts in families.values():
        for series in parts if len(parts) > 1 else []:
            if len(series) == 1:  # its 100% would pass for a point of the series that it was parted from
                series[0].efficiency = series[0].efficiency_per_iteration = None
        for row in (row for series in parts[1:] for row in series):
            message = (
                f"Its build, machine, problem or way of timing differs from that of {parts[0][0].cell.id}, "
                "so the two are not compared. For a growing problem, set scaling: weak; "
                "after a rebuild, rerun the older cells."
            )
            row.findings.append(Finding("split-series", "warning", None, None, message))
    for row in rows:
        if not row.time and (known := families.get(_family(row))):
            row.baseline = known[0][0].cell.id
    _find_sharing([row for row in rows if row.time and row.on_gpu])


def _against_baseline(row: Row, base: Row) -> None:
    assert row.time and base.time
    row.baseline, row.speedup = base.cell.id, base.time / row.time
    if row.unknowns and base.unknowns:
        growth = row.unknowns / base.unknowns
    else:
        growth = row.size / base.size if row.case.scaling == "weak" and base.size else 1
    if row.size and base.size:
        ideal = growth * base.size / row.size
        row.efficiency = row.speedup * ideal
        if row.time_per_iteration and base.time_per_iteration:
            row.efficiency_per_iteration = base.time_per_iteration / row.time_per_iteration * ideal
    if row.fixed_work != base.fixed_work:  # one solved the problem and the other gave up
        row.speedup = row.efficiency = None


def _find_sharing(rows: list[Row]) -> None:
    def key(row: Row) -> Hashable:
        varying: Collection[str] = ("ranks_per_gpu",) if row.cell.gpus else ("ranks", "ranks_per_gpu")
        return row.others(*varying), row.conditions, row.unknowns

    for siblings in group((row for row in rows if row.cell.ranks), key):
        base = min(siblings, key=lambda row: row.cell.ranks or 0)
        for row in siblings if len(siblings) > 1 else []:
            assert row.run
            slow, fast = ((cell.cell.ranks or 0, cell.time or 0) for cell in (row, base))
            if finding := from_sibling(row.run.stage, row.run.event, slow, fast, known=bool(row.cell.gpus)):
                row.findings = costliest_first([finding, *(f for f in row.findings if f.code != finding.code)])
