"""Whether two sets of times differ: Student's t on their logarithms, against a least change that matters.

A change is real if its 90% interval lies beyond 2%, which is a one-sided minimum-effect test at the 5% level. It is
absent if that interval lies within 10%, which is the equivalence test known as TOST. With ten cells or more, each
cell's variance is moderated by the others', as in Smyth's "Linear models and empirical Bayes methods" (2004).
"""

from collections.abc import Sequence
from functools import cache
from math import exp, expm1, log, sqrt
from statistics import fmean, median, variance
from typing import NamedTuple

lazy from scipy.special import digamma, stdtrit, zeta

from petscsweep.analysis.medians import BEYOND_NOISE
from petscsweep.model.states import Verdict

SMALLEST_CHANGE = 0.02
WIDEST_SAME = 0.1
CONFIDENCE = 0.9
ENOUGH_CELLS = 10
MOST_PRIOR_RUNS = 20  # degrees of freedom that other cells may lend

Pair = tuple[Sequence[float], Sequence[float]]


class Variance(NamedTuple):
    value: float = 0.0
    freedom: float = 0.0


class Change(NamedTuple):
    """Of the median, from A to B. A single run gives no interval."""

    verdict: Verdict
    change: float
    low: float | None = None
    high: float | None = None


def changes(pairs: Sequence[Pair], widest_same: float = WIDEST_SAME) -> list[Change]:
    variances = [_pooled_variance(pair) for pair in pairs]
    prior = _prior([own for own in variances if own.value])
    return [_change(pair, own, prior, widest_same) for pair, own in zip(pairs, variances, strict=True)]


def _change(pair: Pair, own: Variance, prior: Variance, widest_same: float) -> Change:
    a, b = pair
    change = median(b) / median(a) - 1
    if not own.freedom:
        slower, faster = min(b) > BEYOND_NOISE * max(a), min(a) > BEYOND_NOISE * max(b)
        return Change(Verdict.SLOWER if slower else Verdict.FASTER if faster else Verdict.UNSURE, change)
    freedom = own.freedom + prior.freedom
    moderated = (own.value * own.freedom + prior.value * prior.freedom) / freedom
    margin = _quantile(freedom) * sqrt(moderated * (1 / len(a) + 1 / len(b)))
    shift = fmean(map(log, b)) - fmean(map(log, a))
    # The test is of means. Where an outlier parts them from the medians, the interval takes in both.
    low, high = min(expm1(shift - margin), change), max(expm1(shift + margin), change)
    if low > SMALLEST_CHANGE:
        verdict = Verdict.SLOWER
    elif 1 / (1 + high) > 1 + SMALLEST_CHANGE:
        verdict = Verdict.FASTER
    else:
        is_narrow = max(high, -low) <= widest_same
        verdict = Verdict.SAME if is_narrow and (low <= 0 <= high or abs(change) < SMALLEST_CHANGE) else Verdict.UNSURE
    return Change(verdict, change, low, high)


def _pooled_variance(pair: Pair) -> Variance:
    if min(map(len, pair)) < 2:
        return Variance()
    squares = 0.0
    for times in pair:
        logs = list(map(log, times))
        mean = fmean(logs)
        squares += sum((value - mean) ** 2 for value in logs)
    freedom = len(pair[0]) + len(pair[1]) - 2
    return Variance(squares / freedom if squares > 1e-20 else 0.0, freedom)


def _prior(variances: list[Variance]) -> Variance:
    """The more alike the cells' variances are, the more each is trusted to be like the rest."""
    if len(variances) < ENOUGH_CELLS:
        return Variance()

    def trigamma(x: float) -> float:
        return float(zeta(2, x))

    logs = [log(own.value) - digamma(own.freedom / 2) + log(own.freedom / 2) for own in variances]
    excess = variance(map(float, logs)) - fmean(trigamma(own.freedom / 2) for own in variances)
    freedom = max((whole for whole in range(1, MOST_PRIOR_RUNS + 1) if trigamma(whole / 2) >= excess), default=0)
    return Variance(exp(fmean(logs) + digamma(freedom / 2) - log(freedom / 2)), freedom) if freedom else Variance()


@cache
def _quantile(freedom: float) -> float:
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
