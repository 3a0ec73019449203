"""The cells of one case."""

from petscsweep.errors import UserError, describe
from petscsweep.machines.site import Site
from petscsweep.model.cells import Cell, Params, as_text, cell_id
from petscsweep.study.case import CaseReader
from petscsweep.study.document import Document, Key
from petscsweep.study.expression import BUILT_IN_NAMES, Expression, compile_expression

_DEFAULT_AXES: Params = {"backend": "cpu", "ranks_per_gpu": 1}


class Expansion:
    def __init__(self, document: Document, label: str, site: Site) -> None:
        self.document, self.label = document, label
        self.spec, self.sweep, self.placeholders = CaseReader(document, label, site).read()
        self.key: Key = ("cases", label)
        given = document.data["cases"][label]
        rules = given.get("exclude") or []
        self.excludes = [
            self.expression(("exclude", index), rule)
            for index, rule in enumerate(rules if isinstance(rules, list) else [rules])
        ]
        self.unknowns = self.expression(("unknowns",), given["unknowns"]) if "unknowns" in given else None
        self.checked: set[tuple[object, ...]] = set()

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

    def cells(self) -> list[Cell]:
        cells: dict[str, Cell] = {}
        for params, excludable in self.sweep.points():
            try:
                if not (excludable and self.excludes and self.excluded(params)):
                    cell = self.cell(params)
                    cells.setdefault(cell.digest, cell)
            except (UserError, OSError) as error:
                point = ", ".join(f"{axis}={as_text(value)}" for axis, value in params.items())
                raise self.document.error((*self.key, "sweep"), f"at {point}: {describe(error)}") from None
        if not cells:
            raise self.document.error((*self.key, "exclude"), "leaves no cell; loosen it, or remove the case")
        return list(cells.values())

    def variables(self, params: Params) -> Params:
        variables: Params = {"case": self.label, **_DEFAULT_AXES}
        try:
            layout = self.spec.layout(params)
        except UserError:
            return variables | params  # an impossible layout may be the very thing that is excluded
        return variables | {"nodes": layout.nodes, "ranks": layout.ranks, "gpus": layout.gpus} | params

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
            id=cell_id(self.label, params, spec.computation(params, recipe, self.placeholders)),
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
        count = self.unknowns(self.variables(params))
        if not isinstance(count, int | float) or not 0 < count < 2**63:
            raise UserError(f"unknowns: gives {count!r}; expected a positive number")
        return round(count)
