"""How long a run will take: from the cell's earlier runs, from another size of it, or from the study."""

from collections import defaultdict
from enum import StrEnum
from functools import cached_property
from math import log, pow
from typing import NamedTuple

from petscsweep.measure.results import CellResult, Length
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell
from petscsweep.plan.sizes import Size, Sizes
from petscsweep.study.load import Study

# The powers by which the growing part of a run is taken to grow.
WITH_PROBLEM = 1.15  # between multigrid's 1 and the 4/3 of unpreconditioned CG in 3D
WITH_RESOURCES = {"strong": -0.8, "weak": 0.1}


class Basis(StrEnum):
    OWN_RUNS = "earlier runs"
    OTHER_SIZE = "runs at other sizes"
    STUDY = "expected_time"
    NOTHING = "time_limit"


class Estimate(NamedTuple):
    basis: Basis
    seconds: float | None = None

    @property
    def is_measured(self) -> bool:
        return self.basis in (Basis.OWN_RUNS, Basis.OTHER_SIZE)


_UNKNOWN = Estimate(Basis.NOTHING)


class Estimator:
    def __init__(self, study: Study, snapshot: Snapshot) -> None:
        self.study, self.snapshot, self.sizes = study, snapshot, Sizes(study, snapshot.manifest.cases)
        times = {label: case.spec.expected_time for label, case in study.cases.items()}
        self._given = {label: Estimate(Basis.STUDY, time) if time else _UNKNOWN for label, time in times.items()}

    def estimate(self, cell: Cell, result: CellResult) -> Estimate:
        if result.length:
            return _UNKNOWN if result.length.was_cut else Estimate(Basis.OWN_RUNS, result.length.seconds)
        if self._measured and (others := self._measured.get(self.sizes.configuration(cell))):
            size = self.sizes.size(cell)
            other, length = min(others, key=lambda pair: _distance(pair[0], size))
            return Estimate(Basis.OTHER_SIZE, _scaled(length, other, size, self.study.spec(cell).case.scaling))
        return self._given[cell.case]

    @cached_property
    def _measured(self) -> dict[object, list[tuple[Size, Length]]]:
        measured = defaultdict(list)
        for cell in self.snapshot.manifest.cells:
            length = self.snapshot.result(cell).length
            if length and length.growing is not None:
                measured[self.sizes.configuration(cell)].append((self.sizes.size(cell), length))
        return measured


def _distance(one: Size, other: Size) -> float:
    return abs(log(one.problem / other.problem)) + abs(log(one.resources / other.resources))


def _scaled(length: Length, known: Size, wanted: Size, scaling: str) -> float:
    growing = min(length.growing or 0, length.seconds)
    growth = pow(wanted.problem / known.problem, WITH_PROBLEM)
    growth *= pow(wanted.resources / known.resources, WITH_RESOURCES[scaling])
    return length.seconds + growing * (growth - 1)
