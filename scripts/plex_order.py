"""Unknowns in the order in which DMPlex numbers those of a refined box.

Numbered along the grid, the same matrix multiplies up to 1.6 times faster on a CPU, and ILU and SOR converge
differently, so timings would not stand for those of PETSc's ex13.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from boxes import Indices, over_box


def plex_order(box: Sequence[range], degree: int, refine: int) -> Indices:
    """The box's points, given by their numbers along the grid.

    Unknowns lie on mesh entities: cells come first, then vertices, faces and edges. Entities of a kind are in the
    order of the coarser entities that they were cut from. Only the order among siblings is not DMPlex's own.
    """
    nodes = [np.arange(along.start, along.stop) + 1 for along in box]
    # An entity's place along an axis counts half cells, so it is odd where the entity extends along that axis.
    places = [_enclosing(along, degree) for along in nodes]
    kinds, siblings = [_kind(places)], []
    for _ in range(refine):
        parents = [_enclosing(along, 4) for along in places]
        siblings.append(_digits([child - 2 * parent + 1 for child, parent in zip(places, parents)], 3))
        kinds.append(_kind(parents))
        places = parents
    return np.asarray(np.lexsort([*siblings, _coarse_numbers(places), *reversed(kinds)]))


def _coarse_numbers(places: Sequence[Indices]) -> Any:
    """Faces go by their normal and edges by their direction, and that leading axis runs fastest."""
    distinct, index = zip(*(np.unique(along, return_inverse=True) for along in places))
    grid = np.array(np.meshgrid(*distinct, indexing="ij"))
    entities = grid.reshape(len(places), grid[0].size)
    leads = entities % 2 == ((entities % 2).sum(axis=0) == 1)
    numbers = np.argsort(np.lexsort([*entities, *(entities * ~leads), *leads])).reshape(grid[0].shape)
    return numbers.astype(np.min_scalar_type(numbers.size))[np.ix_(*index)].ravel(order="F")


def _enclosing(positions: Indices, per_cell: int) -> Indices:
    return np.asarray(2 * (positions // per_cell) + (positions % per_cell > 0))


def _kind(places: Sequence[Indices]) -> Any:
    by_dimension = np.array([1, *range(len(places), 1, -1), 0], dtype=np.uint8)
    return by_dimension[_digits([along % 2 for along in places], 1)]


def _digits(per_axis: Sequence[Indices], base: int) -> Any:
    """For each point, the number that has a digit from each axis. Bytes sort fastest."""
    return over_box(np.add, [(along * base**axis).astype(np.uint8) for axis, along in enumerate(per_axis)])
