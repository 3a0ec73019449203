"""A rank's rows of ex13's matrix, in any order of the unknowns, as PETSc's two blocks of compressed rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poisson
from boxes import Indices, over_box

Csr = tuple[NDArray[Any], NDArray[Any], poisson.Reals]

NONZEROS_AT_ONCE = 1 << 15  # the work arrays then stay in cache


class Rows:
    """Each row is one of a few stencils, laid on the box with a margin as wide as they reach."""

    def __init__(self, lines: Sequence[poisson.Line], order: Indices, index_type: Any) -> None:
        self.lines, self.order, self.index_type = lines, order, index_type
        self.numbers = np.empty_like(order)
        self.numbers[order] = np.arange(len(order))

        degree = lines[0].degree
        padded = [np.arange(line.owned.start - degree, line.owned.stop + degree) for line in lines]
        strides = np.cumprod([1] + [len(along) for along in padded[:-1]])
        owned = over_box(np.logical_and, [np.isin(along, line.owned) for along, line in zip(padded, lines)])
        unknown = over_box(
            np.logical_and, [(along >= 0) & (along < line.interior) for along, line in zip(padded, lines)]
        )
        self.padded_size = len(owned)
        self.places, self.ghost_places = np.flatnonzero(owned)[order], np.flatnonzero(unknown & ~owned)
        at = np.unravel_index(self.ghost_places, [len(along) for along in padded], order="F")
        self.ghosts = [along[index] for along, index in zip(padded, at)]

        nodes = [(along[degree:-degree] + 1) % degree * degree**axis for axis, along in enumerate(padded)]
        self.stencil_of = over_box(np.add, nodes)[order]
        stencils = [poisson.stencil(lines, nodes[::-1]) for nodes in product(range(degree), repeat=len(lines))]
        self.widths = np.array([len(values) for _, values in stencils])
        self.steps = np.zeros((len(stencils), self.widths.max()), dtype=np.int64)
        self.values = np.zeros(self.steps.shape)
        for index, (steps, values) in enumerate(stencils):
            self.steps[index, : len(values)] = over_box(np.add, [a * b for a, b in zip(steps, strides)])
            self.values[index, : len(values)] = values

    def diagonal_block(self) -> Csr:
        return self._block(poisson.nonzeros_per_row(self.lines, True), self.places, np.arange(len(self.order)))

    def off_diagonal_block(self, ghost_numbers: Indices) -> Csr:
        counts = poisson.nonzeros_per_row(self.lines, None) - poisson.nonzeros_per_row(self.lines, True)
        return self._block(counts, self.ghost_places, ghost_numbers)

    def _block(self, counts: Indices, places: Indices, numbers: Indices) -> Csr:
        """The entries whose columns lie at these places, and have these numbers."""
        starts = np.zeros(len(counts) + 1, dtype=self.index_type)
        np.cumsum(counts[self.order], out=starts[1:])
        columns, values = np.empty(starts[-1], dtype=self.index_type), np.empty(starts[-1])

        # A key is a column's number above its slot in the stencil, so one plain sort orders columns and values alike.
        slot_bits = int(self.widths.max()).bit_length()
        absent = int(numbers.max(initial=0) + 1) << slot_bits
        key_at: NDArray[Any] = np.full(self.padded_size, absent, dtype=np.uint32 if absent < 1 << 32 else np.uint64)
        key_at[places] = numbers << slot_bits
        for rows, width in self._batches(np.flatnonzero(np.diff(starts))):
            stencils = self.stencil_of[rows]
            keys = key_at.take(self.steps[stencils, :width] + self.places[rows, None])
            keys |= np.arange(width, dtype=keys.dtype)
            keys.sort()
            keys = keys[keys < absent]
            here = slice(starts[rows[0]], starts[rows[-1] + 1])
            columns[here] = keys >> slot_bits
            slots = np.repeat(stencils * self.widths.max(), starts[rows + 1] - starts[rows])
            slots += (keys & ((1 << slot_bits) - 1)).astype(np.int64)
            self.values.take(slots, out=values[here], mode="clip")  # the default mode copies once more
        return starts, columns, values

    def _batches(self, rows: Indices) -> Iterator[tuple[Indices, int]]:
        """Successive rows whose stencils are equally wide."""
        widths = self.widths[self.stencil_of[rows]]
        firsts = np.flatnonzero(np.diff(widths, prepend=0))
        for run, width in zip(np.split(rows, firsts[1:]), widths[firsts]):
            step = NONZEROS_AT_ONCE // width
            yield from ((run[start : start + step], int(width)) for start in range(0, len(run), step))
