"""The latency model of one kernel, T = a + n/b per call."""

from collections.abc import Sequence
from math import sqrt

from msgspec import Struct
lazy from numpy.linalg import lstsq

LEAST_SIZES = 3
WORST_RESIDUAL = 0.25


class Fit(Struct, frozen=True):
    """A size outside the measured range is None, as is a figure that the data do not show."""

    sizes: int
    latency: float | None = None  # a, in seconds
    rate: float | None = None  # b, in entries per second
    half_size: float | None = None
    size_80: float | None = None
    residual: float | None = None  # root mean square, relative
    remark: str | None = None


def fit_latency(points: Sequence[tuple[float, float]]) -> Fit:
    """Least squares on relative residuals, so that small sizes count as much as large ones."""
    sizes = sorted({float(f"{size:.2g}") for size, _ in points})
    if len(sizes) < LEAST_SIZES:
        return Fit(len(sizes), remark=f"a fit takes {LEAST_SIZES} or more sizes")
    smallest, largest = min(points)[0], max(points)[0]
    terms = [(1 / time, size / largest / time) for size, time in points]
    a, at_largest = map(float, lstsq(terms, [1.0] * len(points), rcond=None)[0])
    slope = at_largest / largest
    residual = sqrt(sum(((a + slope * size) / time - 1) ** 2 for size, time in points) / len(points))
    if residual > WORST_RESIDUAL:
        return Fit(len(sizes), residual=residual, remark="the times do not follow a + n/b (a cache, or noise)")
    if slope <= 0 or a / slope > largest:
        return Fit(len(sizes), a, residual=residual, remark="latency rules at every size measured: add larger ones")
    if a <= 0 or a / slope < smallest:
        return Fit(
            len(sizes),
            rate=1 / slope,
            residual=residual,
            remark="latency does not show at these sizes: add smaller ones",
        )
    if 4 * a / slope > largest:
        return Fit(len(sizes), a, 1 / slope, a / slope, None, residual, "80% of the rate lies beyond the largest size")
    return Fit(len(sizes), a, 1 / slope, a / slope, 4 * a / slope, residual)
