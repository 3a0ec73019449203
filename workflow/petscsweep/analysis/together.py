"""Several results as one analysis, in which each is a value of one more axis."""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy

from msgspec.structs import replace

from petscsweep.analysis.rows import Row, group
from petscsweep.analysis.study import Analysis
from petscsweep.model.cells import Case

AXIS = "results"


def qualified(name: str, cell_id: str) -> str:
    """The same cell has the same id on every machine."""
    return f"{name}/{cell_id}"


def join(parts: Mapping[str, Analysis]) -> Analysis:
    """Takes over the parts' rows. Baselines and winners stay those of each part."""
    joined = copy(next(iter(parts.values())))
    joined.rows, joined.searches, joined.contests, joined.problem_axes = [], [], defaultdict(list), defaultdict(list)
    by_case = {name: group(part.rows, lambda row: row.cell.case) for name, part in parts.items()}
    has_one_case = all(len(cases) == 1 for cases in by_case.values())
    common = _common_label([rows for cases in by_case.values() for rows in cases]) if has_one_case else None
    cases: dict[str, Case] = {}
    for name, part in parts.items():
        joined.searches += part.searches_in(part.rows)
        problem_axes = part.problem_axes
        for rows in by_case[name]:
            own, case = rows[0].cell.case, rows[0].case
            label = common or own
            if not _shares_axes(cases.setdefault(label, case), case):
                label = f"{own} ({name})"
                cases[label] = case
            joined.contests[label] += part.best(rows)
            joined.problem_axes[label] += [a for a in problem_axes.get(own, []) if a not in joined.problem_axes[label]]
            joined.rows += [_moved(row, name, label) for row in rows]
    joined.rows.sort(key=lambda row: list(cases).index(row.cell.case))
    joined.manifest = replace(
        joined.manifest, name=" and ".join(parts), cases=cases, cells=[row.cell for row in joined.rows]
    )
    return joined


def _common_label(cases: list[list[Row]]) -> str:
    return " and ".join(dict.fromkeys(rows[0].cell.case for rows in cases))


def _shares_axes(one: Case, other: Case) -> bool:
    return (one.scaling, one.size_axis) == (other.scaling, other.size_axis)


def _moved(row: Row, name: str, label: str) -> Row:
    params = {f"axis_{axis}" if axis == AXIS else axis: value for axis, value in row.cell.params.items()}
    row.cell = replace(row.cell, id=qualified(name, row.cell.id), case=label, params={AXIS: name, **params})
    row.baseline = row.baseline and qualified(name, row.baseline)
    return row
