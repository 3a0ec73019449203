"""Reading a case's axes: product, nesting, zip and include."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from petscsweep.errors import UserError, nearest_word, suggest
from petscsweep.model.cells import SIZE_AXES, Params, Value, as_text, typed
from petscsweep.model.options import looks_like_option
from petscsweep.study.document import Document, Key
from petscsweep.study.layout import LAYOUT_AXES
from petscsweep.study.options_file import option_name
from petscsweep.study.space import Branch, Factor, all_factors, axes_in, count, points
from petscsweep.study.values import switch

COMMON_AXES = (*SIZE_AXES, *LAYOUT_AXES, "backend", "gpu_aware_mpi")
MAX_COUNT = 10_000_000

Axes = dict[str, Factor]  # by column


@dataclass(frozen=True)
class Sweep:
    main: list[Factor]
    extra: list[list[Factor]]
    columns: list[str]
    options: dict[str, str]  # column -> PETSc option
    size_axis: str
    size_followers: tuple[str, ...]

    def count(self) -> int:
        return sum(map(count, [self.main, *self.extra]))

    def points(self) -> Iterator[tuple[Params, bool]]:
        """Each with whether `exclude` applies to it, which it does not to those of `include`."""
        for factors in (self.main, *self.extra):
            for point in points(factors):
                yield point, factors is self.main


class SweepReader:
    """`own_axes` are the program's and the command's placeholders. `named` has the values of axes that pick a name."""

    def __init__(self, document: Document, key: Key, own_axes: Collection[str], named: Mapping[str, Collection[str]]):
        self.document, self.key, self.named = document, key, named
        self.known = {*COMMON_AXES, *own_axes, *named}
        self.options: dict[str, str] = {}

    def read(self, case: dict[str, Any]) -> Sweep:
        key = (*self.key, "sweep")
        axes = self.axes(case.get("sweep") or {}, key)
        groups = self.zip_groups(case.get("zip") or [], axes)
        self.check_each_axis_once(list(axes.values()), key)
        group_of = {name: group for group in groups for name in group}
        main = [self.factor(group, axes) for group in dict.fromkeys(group_of.get(n, (n,)) for n in axes)]
        sizes = [name for name in SIZE_AXES if name in axes_in(main)]
        if len(sizes) != 1:
            found = " and ".join(sizes) or "none"
            raise self.document.error(key, f"give one of nodes, gpus or ranks; found {found}")
        extra = [self.included(entry, index, axes, sizes[0]) for index, entry in enumerate(case.get("include") or [])]
        columns = axes_in([*axes.values(), *(factor for factors in extra for factor in factors)])
        return Sweep(main, extra, columns, self.options, sizes[0], _followers(main, sizes[0]))

    def axes(self, mapping: dict[str, Any], key: Key) -> Axes:
        axes: Axes = {}
        for name, given in mapping.items():
            with self.document.blaming((*key, name)):
                column = self.column(name)
                if column in axes:
                    raise UserError(f"duplicate key: the axis {column} is given twice; keep one")
                listed = given if isinstance(given, list) else [given]
                values = map(typed, given) if isinstance(given, dict) else listed
                axes[column] = [Branch({column: self.checked(column, value)}) for value in values]
            for at, (value, inner) in enumerate(given.items()) if isinstance(given, dict) else ():
                nested = list(self.axes(inner or {}, (*key, name, value)).values())
                axes[column][at] = axes[column][at]._replace(inner=nested)
        return axes

    def check_each_axis_once(self, factors: Sequence[Factor], key: Key, outer: Collection[str] = ()) -> None:
        """An axis may stand under several values of another, since no cell has two of those."""
        seen = set(outer)
        for factor in factors:
            if twice := seen.intersection(axes_in([factor])):
                raise self.document.error(key, f"a cell would get the axis {min(twice)} twice; give it in one place")
            for branch in factor:
                self.check_each_axis_once(branch.inner, key, branch.settings)
            seen.update(axes_in([factor]))

    def column(self, name: str) -> str:
        dashed = name.startswith(("-", "\N{EN DASH}"))
        if not dashed and name in self.known:
            return name
        if not dashed and not looks_like_option(name):
            if nearest_word(name, self.known):
                raise UserError(f"unknown axis; {suggest(name, self.known)}")
            raise UserError(
                f"unknown axis; write -{name} for a PETSc option, use {{{name}}} in command:, "
                f"or {suggest(name, self.known)}"
            )
        option = option_name(name)
        column = re.sub(r"\W", "_", option.lstrip("-"))
        if column in (*COMMON_AXES, *self.named, "case", "cell"):
            column = f"option_{column}"
        self.options[column] = option
        return column

    def checked(self, column: str, value: Value) -> Value:
        if column in (*SIZE_AXES, *LAYOUT_AXES) and not (type(value) is int and 0 < value <= MAX_COUNT):
            remedy = "; write a list as [1, 2, 4]" if re.search("[, ]", as_text(value)) else ""
            raise UserError(f"found {as_text(value)!r}; expected a whole number from 1 to {MAX_COUNT:,}{remedy}")
        if column in self.named and as_text(value) not in self.named[column]:
            raise UserError(f"unknown {column} {as_text(value)!r}; {suggest(as_text(value), self.named[column])}")
        if value is None and column not in self.options:
            raise UserError("has no value")
        return switch(value) if column == "gpu_aware_mpi" else value

    def zip_groups(self, given: Any, axes: Axes) -> list[tuple[str, ...]]:
        """A group names axes of the sweep, or is a mapping that brings its own."""
        key = (*self.key, "zip")
        single = isinstance(given, dict) or any(not isinstance(group, list | dict) for group in given)
        groups: list[tuple[str, ...]] = []
        for group in [given] if single else given:
            if isinstance(group, dict):
                own = self.axes(group, key)
                if twice := own.keys() & axes.keys():
                    raise self.document.error(key, f"{min(twice)} has values in two places; keep one")
                axes |= own
                group = list(own)
            names = tuple(str(name).lstrip("-") for name in group)
            for name in names:
                if name not in axes:
                    raise self.document.error(key, f"{name} is not an outermost axis of sweep; {suggest(name, axes)}")
                if any(name in earlier for earlier in groups):
                    raise self.document.error(key, f"{name} is in two groups; join them")
            groups.append(names)
        return groups

    def factor(self, names: tuple[str, ...], axes: Axes) -> Factor:
        if len({len(axes[name]) for name in names}) > 1:
            lengths = ", ".join(f"{name} has {len(axes[name])}" for name in names)
            raise self.document.error((*self.key, "zip"), f"zipped axes need equally many values: {lengths}")
        return [
            Branch(
                {axis: value for branch in row for axis, value in branch.settings.items()},
                [factor for branch in row for factor in branch.inner],
            )
            for row in zip(*(axes[name] for name in names), strict=True)
        ]

    def included(self, entry: dict[str, Any], index: int, axes: Axes, size_axis: str) -> list[Factor]:
        key = (*self.key, "include", index)
        own = self.axes(entry, key)
        if other := [name for name in SIZE_AXES if name in own and name != size_axis]:
            raise self.document.error(key, f"{other[0]} is not this case's size axis; make it another case")
        if missing := [name for name in axes if name not in own and count([axes[name]]) > 1]:
            raise self.document.error(key, f"say which {' and '.join(missing)} this cell has")
        factors = list((axes | own).values())
        self.check_each_axis_once(factors, key)
        return factors


def _followers(factors: list[Factor], size_axis: str) -> tuple[str, ...]:
    """The axes that are zipped with the size, or have one value under each size."""
    sizes = [factor for factor in all_factors(factors) if size_axis in factor[0].settings]
    below = [factor for size in sizes for branch in size for factor in all_factors(branch.inner)]
    several = axes_in([factor for factor in below if len(factor) > 1])
    return tuple(axis for axis in axes_in(sizes) if axis != size_axis and axis not in several)
