"""Series that a study builds with `include`, where each size brings its own problem."""

from collections import defaultdict

from msgspec.structs import replace

from petscsweep.model.cells import Case, Cell, Value
from petscsweep.model.options import is_bystander, is_layout, is_solver_option
from petscsweep.study.programs import DRIVERS, USER_PROGRAM
from petscsweep.study.space import axes_in
from petscsweep.study.sweep import Sweep


def with_included_series(case: Case, sweep: Sweep, own: list[Cell]) -> Case:
    """Axes that take a new value at each size move with the size, just as if they had been zipped with it."""
    if not sweep.extra:
        return case
    fixed = (case.size_axis, *case.size_followers)
    included = axes_in([factor for factors in sweep.extra for factor in factors])
    candidates = [axis for axis in included if axis not in fixed and _may_follow(axis, case)]
    followers = [axis for axis in candidates if _differs_at_each_size(axis, own, case.size_axis)]
    points = {frozenset(item for item in cell.params.items() if item[0] not in followers) for cell in own}
    if len(points) < len(own):  # two cells of one size would fall in one series
        return case
    grows = any(not is_bystander(axis) and not is_solver_option(axis) for axis in followers)
    followers = [axis for axis in followers if grows or not is_solver_option(axis)]
    return replace(case, size_followers=(*case.size_followers, *followers))


def _may_follow(axis: str, case: Case) -> bool:
    """A driver may grow its own mesh. A solver's setting can follow a growing problem, as multigrid's levels do."""
    if case.scaling == "weak" and not DRIVERS.get(case.program, USER_PROGRAM).mesh_options:
        return not is_layout(axis) and not axis.endswith("_type")
    return is_bystander(axis)


def _differs_at_each_size(axis: str, cells: list[Cell], size_axis: str) -> bool:
    """Or, like one side of a growing box, it has one value at each size and not the same at all."""
    sizes: defaultdict[Value, set[Value]] = defaultdict(set)
    for cell in cells:
        sizes[cell.params.get(axis)].add(cell.params[size_axis])
    spans = [size for own in sizes.values() for size in own]
    return len(sizes) > 1 and (all(len(own) == 1 for own in sizes.values()) or len(spans) == len(set(spans)))
