"""Each cell's speedup and efficiency, against the baseline of its series."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from petscsweep.analysis.growth import check_growth
from petscsweep.analysis.rows import Row, group
from petscsweep.measure.sharing import from_sibling
from petscsweep.model.findings import by_cost, warning


def _problem(row: Row) -> Hashable:
    return (row.unknowns, row.run and row.run.facts.get("problem")) if row.case.scaling == "strong" else None


def scaling_series(rows: Iterable[Row]) -> list[list[Row]]:
    """The finished cells that differ only in size, smallest first."""
    done = sorted((row for row in rows if row.time), key=lambda row: row.size)
    return group(done, lambda row: (row.family(), row.conditions, _problem(row)))


def relate(rows: list[Row]) -> None:
    """Fills in all that depends on other cells."""
    families: defaultdict[Hashable, list[list[Row]]] = defaultdict(list)
    for series in scaling_series(rows):
        base = series[0]
        families[base.family()].append(series)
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
            row.findings.append(warning("split-series", message))
    for row in rows:
        if not row.time and (known := families.get(row.family())):
            row.baseline = known[0][0].cell.id
    _find_sharing([row for row in rows if row.time and row.on_gpu])


def _against_baseline(row: Row, base: Row) -> None:
    assert row.time and base.time
    row.baseline, row.baseline_size, row.speedup = base.cell.id, base.size, base.time / row.time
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
                row.findings = sorted([finding, *(f for f in row.findings if f.code != finding.code)], key=by_cost)
