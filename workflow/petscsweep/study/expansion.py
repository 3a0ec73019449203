"""The cells of one case."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec import structs

from petscsweep.errors import UserError, describe
from petscsweep.machines.site import Site
from petscsweep.model.cells import Cell, Params, Search, as_text, cell_id
from petscsweep.study.case import CaseReader
from petscsweep.study.document import Document, Key
from petscsweep.study.expression import BUILT_IN_NAMES, Expression, compile_expression
from petscsweep.study.options_file import OptionsFile
from petscsweep.study.placeholders import with_axes
from petscsweep.study.search import Space, defaults_of, sample_points, searched_axes, walk
from petscsweep.study.space import count, nearest_point, split
from petscsweep.study.values import as_texts, duration
from petscsweep.text import digest_of

MAX_SEARCHES = 1000
_DEFAULT_AXES: Params = {"backend": "cpu", "ranks_per_gpu": 1}


class Expansion:
    def __init__(self, document: Document, label: str, site: Site, files: dict[str, OptionsFile]) -> None:
        self.document, self.label = document, label
        self.spec, self.sweep = CaseReader(document, label, site, files).read()
        self.key: Key = ("cases", label)
        given = document.data["cases"][label]
        rules = given.get("exclude") or []
        self.excludes = [
            self.expression(("exclude", index), rule)
            for index, rule in enumerate(rules if isinstance(rules, list) else [rules])
        ]
        self.unknowns = self.expression(("unknowns",), given["unknowns"]) if "unknowns" in given else None
        self.checked: set[tuple[object, ...]] = set()
        self.search = self.read_search(given) if "search" in given else None
        self.spec = replace(self.spec, case=structs.replace(self.spec.case, search=self.search))

    def read_search(self, given: dict[str, Any]) -> Search:
        spec = self.spec
        if self.sweep.extra:
            raise self.document.error((*self.key, "include"), "does not go with search:; give those cells a case")
        with self.document.blaming((*self.key, "search", "over")):
            over = searched_axes(as_texts(given["search"]["over"]), self.sweep, spec)
        with self.document.blaming((*self.key, "search", "budget")):
            budget = duration(given["search"]["budget"])
        made_from = {key: value for key, value in given.items() if key != "search"}, spec.options, spec.env, over
        size = max(count(factors) for _, factors in islice(split(self.sweep.main, over), MAX_SEARCHES))
        return Search(over, budget, spec.repeats, min(size, 10**18), digest_of((made_from, spec.builds), 8))

    def expression(self, key: Key, rule: object) -> Expression:
        if isinstance(rule, dict):
            rule = " and ".join(
                f"{axis.lstrip('-')} in {values if isinstance(values, list) else [values]!r}"
                for axis, values in rule.items()
            )
        try:
            return compile_expression(str(rule), {*self.sweep.columns, *BUILT_IN_NAMES, *_DEFAULT_AXES})
        except UserError as error:
            raise self.document.error((*self.key, *key), str(error)) from None

    def count(self) -> int:
        return len(self.spaces) if self.search else self.sweep.count()

    def cells(self) -> list[Cell]:
        """Of a search, only those with the defaults. It adds the others as it tries them."""
        cells = {space.defaults.digest: space.defaults for space in self.spaces}
        for params, excludable in () if self.search else self.sweep.points():
            try:
                if not (excludable and self.excludes and self.excluded(params)):
                    cell = self.cell(params)
                    cells.setdefault(cell.digest, cell)
            except (UserError, OSError) as error:
                raise self.error_at(params, error) from None
        if not cells:
            raise self.document.error((*self.key, "exclude"), "leaves no cell; loosen it, or remove the case")
        return list(cells.values())

    def error_at(self, params: Params, error: UserError | OSError) -> UserError:
        point = ", ".join(f"{axis}={as_text(value)}" for axis, value in params.items())
        return self.document.error((*self.key, "sweep"), f"at {point}: {describe(error)}")

    @cached_property
    def spaces(self) -> list[Space]:
        if not self.search:
            return []
        combinations = list(islice(split(self.sweep.main, self.search.over), MAX_SEARCHES + 1))
        if len(combinations) > MAX_SEARCHES:
            raise self.document.error(
                (*self.key, "search"), f"the other axes make more than the limit of {MAX_SEARCHES:,} searches"
            )
        options = self.spec.axis_options.keys() - set(self.spec.placeholders)
        spaces = []
        for fixed, factors in combinations:
            if first := next(filter(None, map(self.candidate, walk(fixed, factors))), None):
                # An axis that has no default starts from a value that `exclude` allows.
                params = fixed | defaults_of(factors, first.params, options)
                spaces.append(Space(fixed, factors, self.checked_candidate(params), self.candidate))
            for point in sample_points(factors):  # so that a mistake in any value shows before the queue wait
                if not self.excluded(fixed | point):
                    self.checked_candidate(fixed | point)
        return spaces

    def space_of(self, cell: Cell) -> Space | None:
        return self._space_by_key.get(self.search.key(cell)) if self.search else None

    @cached_property
    def _space_by_key(self) -> dict[object, Space]:
        return {self.search.key(space.defaults): space for space in self.spaces} if self.search else {}

    def renewed(self, tried: Cell) -> Cell | None:
        """A candidate of an earlier run of the search, if it still is one."""
        space = self.space_of(tried)
        if not space:
            return None
        cell = space.candidate(nearest_point(space.factors, tried.params))
        return cell if cell and cell.digest == tried.digest else None

    def checked_candidate(self, params: Params) -> Cell:
        try:
            return structs.replace(self.cell(params), repeats=1, searched=True)
        except (UserError, OSError) as error:
            raise self.error_at(params, error) from None

    def candidate(self, params: Params) -> Cell | None:
        with suppress(UserError):
            return None if self.excluded(params) else self.checked_candidate(params)
        return None

    def variables(self, params: Params) -> Params:
        variables: Params = {"case": self.label, **_DEFAULT_AXES}
        try:
            layout = self.spec.layout(params)
        except UserError:
            return variables | params  # an impossible layout may be the very thing that is excluded
        variables |= {"nodes": layout.nodes, "ranks": layout.ranks, "gpus": layout.gpus}
        if self.spec.has_braces:
            with suppress(UserError):  # an axis whose value is a formula counts as its result
                return with_axes(variables, params)
        return variables | params

    def excluded(self, params: Params) -> bool:
        variables = self.variables(params)
        return any(rule(variables) for rule in self.excludes)

    def cell(self, params: Params) -> Cell:
        """Of any point, whether or not the sweep has it."""
        spec = self.spec
        recipe = spec.recipe(params)
        swept = tuple(map(recipe.options.get, spec.axis_options.values()))
        if not spec.command and swept not in self.checked:
            self.checked.add(swept)
            spec.check_driver_options(recipe.options)
        return Cell(
            id=cell_id(self.label, params, spec.computation(params, recipe)),
            case=self.label,
            params=params,
            nodes=recipe.layout.nodes,
            ranks=recipe.layout.ranks,
            gpus=recipe.layout.gpus,
            repeats=spec.repeats,
            on_gpu=recipe.on_gpu,
            kernel_run=recipe.on_gpu and spec.kernel_times and not recipe.gpu_timed,
            unknowns=self.count_unknowns(params),
        )

    def count_unknowns(self, params: Params) -> int | None:
        if self.unknowns is None:
            return None
        found = self.unknowns(self.variables(params))
        if not isinstance(found, int | float) or not 0 < found < 2**63:
            raise UserError(f"unknowns: gives {found!r}; expected a positive number")
        return round(found)
