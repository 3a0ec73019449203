"""A grid of points cut into one box per rank, and numbered rank by rank. Axes run x, y, z."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Box:
    ranges: tuple[range, ...]

    @property
    def size(self) -> int:
        return prod(map(len, self.ranges))


def over_box(operation: np.ufunc, per_axis: Sequence[Any]) -> NDArray[Any]:
    """For each point along the grid, where x runs fastest: its values on each axis, combined."""
    return np.ravel(reduce(operation.outer, reversed(per_axis)))


class Partition:
    def __init__(self, points: Sequence[int], nodes: Sequence[int], processes: Sequence[int]) -> None:
        """Ranks fill a node's grid of processes before the next node's, as PETSc's simple partitioner has it."""
        grid = [a * b for a, b in zip(nodes, processes)]
        self.cuts = [np.arange(parts + 1) * count // parts for count, parts in zip(points, grid)]
        node, process = np.divmod(np.arange(prod(grid)), prod(processes))
        at_node = np.unravel_index(node, nodes, order="F")
        in_node = np.unravel_index(process, processes, order="F")
        self.places = [a * parts + b for a, parts, b in zip(at_node, processes, in_node)]
        sizes = np.prod([np.diff(cut)[place] for cut, place in zip(self.cuts, self.places)], axis=0)
        self.starts = np.empty(grid, dtype=np.int64)
        self.starts[tuple(self.places)] = np.cumsum(sizes) - sizes

    def box(self, rank: int) -> Box:
        return Box(tuple(range(cut[place[rank]], cut[place[rank] + 1]) for cut, place in zip(self.cuts, self.places)))

    def numbers(self, coordinates: Sequence[Indices]) -> Indices:
        """The global numbers of points, given as one array per axis."""
        owner = [np.searchsorted(cut, along, side="right") - 1 for cut, along in zip(self.cuts, coordinates)]
        within: Indices = np.zeros((), dtype=np.int64)
        for cut, part, along in reversed(list(zip(self.cuts, owner, coordinates))):
            within = within * (cut[part + 1] - cut[part]) + (along - cut[part])
        return np.asarray(self.starts[tuple(owner)] + within)
