"""A case's axes: product, zip and include."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, product
from math import prod
from typing import Any

from petscsweep.errors import UserError, nearest_word, suggest
from petscsweep.model.cells import SIZE_AXES, Params, Value, as_text
from petscsweep.model.options import looks_like_option
from petscsweep.study.document import Document, Key
from petscsweep.study.layout import LAYOUT_AXES
from petscsweep.study.options_file import option_name
from petscsweep.study.values import switch

COMMON_AXES = (*SIZE_AXES, *LAYOUT_AXES, "backend", "gpu_aware_mpi")
MAX_COUNT = 10_000_000

Factor = list[Params]  # the settings of one axis, or of several that move together


@dataclass(frozen=True)
class Sweep:
    main: list[Factor]
    extra: list[list[Factor]]
    columns: list[str]
    options: dict[str, str]  # column -> PETSc option
    size_axis: str
    size_followers: tuple[str, ...]

    def count(self) -> int:
        return sum(prod(map(len, factors)) for factors in [self.main, *self.extra])

    def points(self) -> Iterator[tuple[Params, bool]]:
        """Each with whether `exclude` applies to it, which it does not to those of `include`."""
        for factors in (self.main, *self.extra):
            for settings in product(*factors):
                point: Params = {}
                for setting in settings:
                    point.update(setting)
                yield point, factors is self.main


class SweepReader:
    """`own_axes` are the program's and the command's placeholders; `backends` are the allowed names."""

    def __init__(self, document: Document, key: Key, own_axes: Collection[str], backends: Collection[str]):
        self.document, self.key, self.backends = document, key, backends
        self.known = {*COMMON_AXES, *own_axes}
        self.options: dict[str, str] = {}

    def read(self, case: dict[str, Any]) -> Sweep:
        axes = self.axes(case.get("sweep") or {}, (*self.key, "sweep"))
        groups = self.zip_groups(case.get("zip") or [], axes)
        sizes = [name for name in SIZE_AXES if name in axes]
        if len(sizes) != 1:
            found = " and ".join(sizes) or "none"
            raise self.document.error((*self.key, "sweep"), f"give one of nodes, gpus or ranks; found {found}")
        group_of = {name: group for group in groups for name in group}
        main = [self.factor(group, axes) for group in dict.fromkeys(group_of.get(n, (n,)) for n in axes)]
        included = [self.included(entry, index, axes) for index, entry in enumerate(case.get("include") or [])]
        columns = list(dict.fromkeys(chain(axes, *included)))
        extra = [[self.factor((name,), entry) for name in entry] for entry in included]
        followers = tuple(name for name in group_of.get(sizes[0], ()) if name != sizes[0])
        return Sweep(main, extra, columns, self.options, sizes[0], followers)

    def axes(self, mapping: dict[str, Any], key: Key) -> dict[str, list[Value]]:
        axes: dict[str, list[Value]] = {}
        for name, given in mapping.items():
            try:
                column = self.column(name)
                if column in axes:
                    raise UserError(f"duplicate key: the axis {column} is given twice; keep one")
                axes[column] = [self.checked(column, v) for v in (given if isinstance(given, list) else [given])]
            except UserError as error:
                raise self.document.error((*key, name), str(error)) from None
        return axes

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
        if column in (*COMMON_AXES, "case", "cell"):
            column = f"option_{column}"
        self.options[column] = option
        return column

    def checked(self, column: str, value: Value) -> Value:
        if column in (*SIZE_AXES, *LAYOUT_AXES) and not (type(value) is int and 0 < value <= MAX_COUNT):
            remedy = "; write a list as [1, 2, 4]" if re.search("[, ]", as_text(value)) else ""
            raise UserError(f"found {as_text(value)!r}; expected a whole number from 1 to {MAX_COUNT:,}{remedy}")
        if column == "backend" and value not in self.backends:
            raise UserError(f"unknown backend {as_text(value)!r}; {suggest(as_text(value), self.backends)}")
        if value is None and column not in self.options:
            raise UserError("has no value")
        return switch(value) if column == "gpu_aware_mpi" else value

    def zip_groups(self, given: Any, axes: dict[str, list[Value]]) -> list[tuple[str, ...]]:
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
                    raise self.document.error(key, f"{name} is not in sweep; {suggest(name, axes)}")
                if any(name in earlier for earlier in groups):
                    raise self.document.error(key, f"{name} is in two groups; join them")
            groups.append(names)
        return groups

    def factor(self, names: tuple[str, ...], axes: dict[str, list[Value]]) -> Factor:
        if len({len(axes[name]) for name in names}) > 1:
            lengths = ", ".join(f"{name} has {len(axes[name])}" for name in names)
            raise self.document.error((*self.key, "zip"), f"zipped axes need equally many values: {lengths}")
        return [dict(zip(names, row, strict=True)) for row in zip(*(axes[n] for n in names), strict=True)]

    def included(self, entry: dict[str, Any], index: int, axes: dict[str, list[Value]]) -> dict[str, list[Value]]:
        key = (*self.key, "include", index)
        own = self.axes(entry, key)
        if other := [name for name in SIZE_AXES if name in own and name not in axes]:
            raise self.document.error(key, f"{other[0]} is not this case's size axis; make it another case")
        if missing := [name for name in axes if name not in own and len(axes[name]) > 1]:
            raise self.document.error(key, f"say which {' and '.join(missing)} this cell has")
        return axes | own
