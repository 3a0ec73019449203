"""The functions that an expression can call."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

MOST_PARTS = 10_000_000
MOST_DIMENSIONS = 4


def tidy(number: float) -> float:
    """Without the error in its last digit, by which 64 ** (1 / 3) would round down to 3."""
    return number if number == int(number) else float(f"{number:.14g}")


@lru_cache(maxsize=4096)
def split_box(parts: int, extents: tuple[float, ...]) -> tuple[int, ...]:
    """The grid of `parts` pieces that cuts a box with the least surface."""
    if len(extents) == 1:
        return (parts,)
    small = [n for n in range(1, int(parts**0.5) + 1) if parts % n == 0]
    firsts = sorted({*small, *(parts // n for n in small)}, reverse=True)
    grids = [(first, *split_box(parts // first, extents[1:])) for first in firsts]
    return min(grids, key=lambda grid: round(sum(n / size for n, size in zip(grid, extents, strict=True)), 9))


def _factors(number: float, dimensions: float = 3) -> tuple[int, ...]:
    if number % 1 or dimensions % 1 or not (1 <= number <= MOST_PARTS and 1 <= dimensions <= MOST_DIMENSIONS):
        raise ValueError(f"factors takes a whole number up to {MOST_PARTS:,}, and 1 to {MOST_DIMENSIONS} dimensions")
    return split_box(int(number), (1.0,) * int(dimensions))


# Each with the numbers of arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], range]] = {
    "sqrt": (math.sqrt, range(1, 2)),
    "cbrt": (math.cbrt, range(1, 2)),
    "root": (lambda number, degree: math.pow(number, 1 / degree), range(2, 3)),
    "log2": (math.log2, range(1, 2)),
    "round": (lambda number: math.floor(number + 0.5), range(1, 2)),  # Python's own takes 2.5 to 2
    "floor": (math.floor, range(1, 2)),
    "ceil": (math.ceil, range(1, 2)),
    "int": (math.trunc, range(1, 2)),
    "abs": (abs, range(1, 2)),
    "min": (min, range(2, 100)),
    "max": (max, range(2, 100)),
    "factors": (_factors, range(1, 3)),
}
