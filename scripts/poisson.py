"""ex13's discrete problem on one rank's box.

On a box of hexahedra the operator is a sum of Kronecker products of 1-D stiffness and mass matrices,
so nothing is integrated cell by cell. Structural zeros are kept, as PETSc keeps them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from boxes import Indices, over_box

Reals = NDArray[np.float64]


@dataclass(frozen=True)
class Entries:
    """Nonzeros in row order, each with its stiffness and its mass value."""

    rows: Indices
    columns: Indices
    stiffness: Reals
    mass: Reals

    def where(self, chosen: NDArray[np.bool_]) -> Entries:
        return Entries(self.rows[chosen], self.columns[chosen], self.stiffness[chosen], self.mass[chosen])


class Line:
    """Lagrange elements along one axis, for the interior points that a rank owns."""

    def __init__(self, cells: int, degree: int, lower: float, upper: float, owned: range) -> None:
        self.owned, self.interior = owned, cells * degree - 1
        self.width = (upper - lower) / cells
        nodes = np.concatenate([[-1.0], legendre.Legendre.basis(degree).deriv().roots().real, [1.0]])
        points, weights = legendre.leggauss(degree + 1)
        basis = np.linalg.inv(legendre.legvander(nodes, degree))
        values, slopes = legendre.legval(points, basis), legendre.legval(points, legendre.legder(basis))
        self.lower, self.degree, self.offsets = lower, degree, (nodes + 1) / 2
        stiffness, mass = slopes * weights @ slopes.T * 2 / self.width, values * weights @ values.T * self.width / 2
        self.cell_matrices = np.asarray(stiffness), np.asarray(mass)

        # Interior point i is node i + 1 of the line. Only cells that touch an owned point are visited.
        touching = np.arange(owned.start // degree, min(owned.stop // degree + 1, cells))
        cell_points = touching[:, None] * degree + np.arange(degree + 1) - 1
        span = self.interior + 2
        keys, slot = np.unique((cell_points[:, :, None] + 1) * span + cell_points[:, None, :] + 1, return_inverse=True)

        def summed(local: Reals) -> Reals:
            return np.asarray(np.bincount(slot.ravel(), np.tile(local.ravel(), len(touching))), dtype=float)

        rows, columns = keys // span - 1, keys % span - 1
        self.entries = Entries(rows - owned.start, columns, *map(summed, self.cell_matrices)).where(
            (rows >= owned.start) & (rows < owned.stop)
        )

        at = lower + (touching[:, None] + (points + 1) / 2) * self.width
        forcing = (4 * np.pi**2 * np.sin(2 * np.pi * at) * weights) @ values.T * self.width / 2
        self.load = np.bincount(cell_points.ravel() + 1, forcing.ravel(), span)[owned.start + 1 : owned.stop + 1]

    def sine(self, points: Indices) -> Reals:
        cell, node = np.divmod(points + 1, self.degree)
        return np.asarray(np.sin(2 * np.pi * (self.lower + (cell + self.offsets[node]) * self.width)))

    def stencil(self, node: int) -> tuple[Indices, Reals, Reals]:
        """Steps to the neighbours of a cell's node, with their stiffness and mass. Node 0 ends the cell before, too."""
        first = -node if node else -self.degree
        stiffness, mass = (
            matrix[node] if node else np.pad(matrix[-1], (0, self.degree)) + np.pad(matrix[0], (self.degree, 0))
            for matrix in self.cell_matrices
        )
        return first + np.arange(len(mass)), stiffness, mass

    def part(self, inside: bool | None) -> Entries:
        """Entries whose column is an unknown: owned, not owned, or (None) either."""
        columns = self.entries.columns
        chosen = (columns >= 0) & (columns < self.interior)
        if inside is not None:
            chosen &= ((columns >= self.owned.start) & (columns < self.owned.stop)) == inside
        return self.entries.where(chosen)


def nonzeros_per_row(lines: Sequence[Line], inside: bool | None) -> Indices:
    return over_box(np.multiply, [np.bincount(line.part(inside).rows, minlength=len(line.owned)) for line in lines])


def local_nonzeros(lines: Sequence[Line]) -> int:
    return prod(len(line.part(None).rows) for line in lines)


def stencil(lines: Sequence[Line], nodes: Sequence[int]) -> tuple[list[Indices], Reals]:
    """The row of a point that is these nodes of its cell: the steps to its columns along each axis, and its values."""
    steps, stiffness, mass = zip(*(line.stencil(node) for line, node in zip(lines, nodes)))
    return list(steps), _operator(stiffness[::-1], mass[::-1]).ravel()


def _operator(special: Sequence[Any], usual: Sequence[Any]) -> Reals:
    """The sum over axes of the outer product that takes `special` along that axis and `usual` along the rest."""
    terms = ([special[d] if d == axis else usual[d] for d in range(len(usual))] for axis in range(len(usual)))
    return np.asarray(sum(reduce(np.multiply.outer, factors) for factors in terms))


def right_hand_side(lines: Sequence[Line]) -> Reals:
    """The load, less what the boundary values contribute."""
    lines = lines[::-1]  # x runs fastest

    def applied(line: Line, entries: Entries, matrix: Reals, to_sine: bool) -> Any:
        weights = matrix * line.sine(entries.columns) if to_sine else matrix
        return np.bincount(entries.rows, weights, len(line.owned))

    volumes = [applied(line, line.entries, line.entries.mass, False) for line in lines]
    total = _operator([line.load for line in lines], volumes).astype(float)
    # The boundary values are the exact solution at all points, less the same at the interior ones.
    for sign, parts in ((-1, [line.entries for line in lines]), (1, [line.part(None) for line in lines])):
        for axis in range(len(lines)):
            along = [(line, part, d == axis) for d, (line, part) in enumerate(zip(lines, parts))]
            total += _operator(
                [sign * applied(line, part, part.stiffness, to_sine) for line, part, to_sine in along],
                [applied(line, part, part.mass, to_sine) for line, part, to_sine in along],
            )
    return total.ravel()


def exact_solution(lines: Sequence[Line]) -> Reals:
    return over_box(np.add, [line.sine(np.arange(line.owned.start, line.owned.stop)) for line in lines])
