"""Medians and how far they can be trusted. Times are summarised, never ratios."""

from collections.abc import Sequence
from math import comb
from statistics import median

NOISY = 0.1  # range over median
BEYOND_NOISE = 2.0  # a ratio that even single runs can be trusted to show


def median_if_known(values: Sequence[float | None]) -> float | None:
    return None if None in values else median(values)  # type: ignore[type-var]


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The distribution-free 95% interval. It takes six samples; with fewer this is the range."""
    ordered, count = sorted(values), len(values)
    outside, tail = 0, 1
    while (tail := tail + comb(count, outside + 1)) * 40 <= 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]
