"""A case's lines of cells, in the order in which a report shows them: the fastest at the largest problem first."""

from typing import NamedTuple

from petscsweep.analysis.rows import Row, group
from petscsweep.analysis.scaling import scaling_series
from petscsweep.analysis.study import Analysis
from petscsweep.analysis.together import AXIS


class Lines(NamedTuple):
    lines: list[list[Row]]
    along: list[str]  # the axes that move along a line
    by_problem: bool  # its size moves, and not the machine's


def is_beyond_baseline(row: Row) -> bool:
    return bool(row.efficiency) and row.size > row.baseline_size


def by_machine(rows: list[Row], least: int = 2) -> Lines:
    lines = [line for line in scaling_series(rows) if len(line) >= least and line[0].size]
    along = [rows[0].case.size_axis, *rows[0].case.size_followers] if rows else []
    return Lines(_in_order(lines, along), along, by_problem=False)


def by_problem(analysis: Analysis, rows: list[Row], *, of_kernels: bool = False) -> Lines:
    lines = [line for line in analysis.static_series(rows, of_kernels=of_kernels) if len(line) > 1]
    along = analysis.problem_axes.get(rows[0].cell.case, []) if rows else []
    return Lines(_in_order(lines, along) if along else [], along, by_problem=True)


def by_load(analysis: Analysis, rows: list[Row], *, of_kernels: bool = False) -> Lines:
    """The work per device changes: with the problem's size if that was swept, else with the machine's."""
    found = by_problem(analysis, rows, of_kernels=of_kernels)
    return found if found.lines else by_machine(rows)


def _in_order(lines: list[list[Row]], along: list[str]) -> list[list[Row]]:
    """The same line of other results follows at once, so that it lands in the same plot."""

    def key(line: list[Row]) -> tuple[float, ...]:
        last = line[-1]
        return -(last.unknowns or 0), -last.size, not last.best, last.fixed_work, last.time or 0

    twins = group(sorted(lines, key=key), lambda line: line[0].others(AXIS, *along))
    return [line for own in twins for line in sorted(own, key=lambda line: str(line[0].cell.params.get(AXIS)))]
