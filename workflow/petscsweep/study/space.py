"""The points of a sweep as a tree, which can be counted and walked without being written out."""

from collections.abc import Container, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from petscsweep.model.cells import Params


class Branch(NamedTuple):
    """One value of an axis, or one row of zipped axes, with the axes that exist only under it."""

    settings: Params
    inner: Sequence[Factor] = ()


Factor = list[Branch]


def count(factors: Sequence[Factor]) -> int:
    return prod(sum(count(branch.inner) for branch in factor) for factor in factors)


def all_factors(factors: Sequence[Factor]) -> Iterator[Factor]:
    """At every depth."""
    for factor in factors:
        yield factor
        for branch in factor:
            yield from all_factors(branch.inner)


def axes_in(factors: Sequence[Factor]) -> list[str]:
    return list({axis: None for factor in all_factors(factors) for axis in factor[0].settings})


def points(factors: Sequence[Factor]) -> Iterator[Params]:
    """Lazily, since a search's space may be too large to list. The last axis changes fastest."""
    nested = next((at for at, factor in enumerate(factors) if any(branch.inner for branch in factor)), len(factors))
    for branches in product(*factors[: nested + 1]):
        point: Params = {}
        for branch in branches:
            point.update(branch.settings)
        if nested == len(factors):
            yield point
        else:
            yield from (point | rest for rest in points([*branches[-1].inner, *factors[nested + 1 :]]))


def split(factors: Sequence[Factor], held_back: Container[str]) -> Iterator[tuple[Params, list[Factor]]]:
    """Each point of the axes that are not held back, with the factors of those that are."""
    if not factors:
        yield {}, []
    elif any(axis in held_back for axis in factors[0][0].settings):
        yield from ((point, [factors[0], *held]) for point, held in split(factors[1:], held_back))
    else:
        for branch in factors[0]:
            for point, held in split([*branch.inner, *factors[1:]], held_back):
                yield branch.settings | point, held


def nearest_point(factors: Sequence[Factor], wanted: Params) -> Params:
    """Each axis has its wanted value if it can, and else its first."""
    point: Params = {}
    for factor in factors:
        branch = next((branch for branch in factor if is_taken(branch, wanted)), factor[0])
        point |= branch.settings | nearest_point(branch.inner, wanted)
    return point


def is_taken(branch: Branch, point: Params) -> bool:
    return branch.settings.items() <= point.items()


def variations(factors: Sequence[Factor], point: Params, *, deep: bool = False) -> Iterator[Params]:
    """The points that differ from this one in a single choice. With `deep`, also in one choice under that one."""
    for at, factor in enumerate(factors):
        before, after = nearest_point(factors[:at], point), nearest_point(factors[at + 1 :], point)
        for branch in factor:
            inner = nearest_point(branch.inner, point)
            if not is_taken(branch, point):
                yield before | branch.settings | inner | after
            if deep or is_taken(branch, point):
                for other in variations(branch.inner, inner, deep=deep):
                    yield before | branch.settings | other | after
