"""Which cells are one configuration at different sizes."""

import re
from collections.abc import Iterable, Mapping
from math import prod
from typing import NamedTuple

from petscsweep.model.cells import Case, Cell, as_text
from petscsweep.study.load import Study
from petscsweep.study.programs import GROWTH


class Size(NamedTuple):
    problem: float  # in proportion to the unknowns; under weak scaling, to those of each node, GPU or rank
    resources: int


class Sizes:
    def __init__(self, study: Study, cases: Mapping[str, Case]) -> None:
        self._cases = {label: _CaseSizes(study, label, case) for label, case in cases.items()}

    def configuration(self, cell: Cell) -> object:
        axes = self._cases[cell.case].axes
        return cell.case, frozenset(item for item in cell.params.items() if item[0] not in axes)

    def size(self, cell: Cell) -> Size:
        return self._cases[cell.case].size(cell)

    def smallest(self, cells: Iterable[Cell]) -> list[Cell]:
        """One cell of each configuration: on the fewest resources, and with the smallest problem there."""
        chosen: dict[object, Cell] = {}
        for cell in sorted(cells, key=lambda cell: self.size(cell)[::-1]):
            chosen.setdefault(self.configuration(cell), cell)
        return list(chosen.values())


class _CaseSizes:
    def __init__(self, study: Study, label: str, case: Case) -> None:
        spec = study.cases[label].spec
        known = GROWTH | spec.program.growth
        self.case, self.growth = case, {axis: known[o] for axis, o in case.axis_options.items() if o in known}
        dim = (spec.program.defaults | spec.options).get("-dm_plex_dim")
        self.dim = int(dim) if dim in ("1", "2") else 3
        # An axis that the count of unknowns is worked out from is a size too.
        counted = re.findall(r"\w+", as_text(study.document.data["cases"][label].get("unknowns")))
        self.axes = {case.size_axis, *case.size_followers, *self.growth, *counted}
        self.grows_itself = spec.program.mesh_options is not None

    def size(self, cell: Cell) -> Size:
        resources = int(cell.params[self.case.size_axis] or 1)
        values = {axis: value for axis in self.growth if type(value := cell.params.get(axis)) is int}
        problem = max(cell.unknowns or prod(self.growth[axis](value, self.dim) for axis, value in values.items()), 1)
        # Under weak scaling, an option that does not move with the size gives one resource's share.
        is_zipped = not self.grows_itself and any(axis in self.case.size_followers for axis in values)
        is_total = cell.unknowns or is_zipped
        return Size(problem / resources if is_total and self.case.scaling == "weak" else problem, resources)
