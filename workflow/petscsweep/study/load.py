"""A study file, checked and expanded into cells."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from petscsweep.errors import UserError, describe
from petscsweep.model import Cell, Manifest, Params, as_text, cell_id
from petscsweep.store.folder import Folder, check_name
from petscsweep.study.case import CaseReader
from petscsweep.study.document import Document, Key, read_document
from petscsweep.study.expression import BUILT_IN_NAMES, Expression, compile_expression
from petscsweep.study.recipe import CaseSpec
from petscsweep.study.schema import validate
from petscsweep.study.series import with_included_series
from petscsweep.study.site import Site, load_site
from petscsweep.study.sweep import Sweep
from petscsweep.study.values import switch

MAX_CELLS = 200_000
MAX_RUNS = 1_000_000


@dataclass(frozen=True)
class Study:
    path: Path
    manifest: Manifest
    site: Site
    specs: dict[str, CaseSpec]
    account: str | None
    queue: str | None
    pack: bool
    max_node_hours: float | None


def load_study(path: Path) -> Study:
    document = read_document(path)
    data = document.data
    validate(document, "study", data)
    name = as_text(data.get("name", os.fsencode(path.stem).decode(errors="replace")))
    try:
        check_name(name)
    except UserError as error:
        raise document.error(("name",), str(error)) from None
    site = load_site(document, data["site"])
    cases = {label: CaseReader(document, label, site).read() for label in data["cases"]}
    count = sum(sweep.count() for _, sweep, _ in cases.values())
    runs = sum(sweep.count() * spec.repeats for spec, sweep, _ in cases.values())
    if count > MAX_CELLS or runs > MAX_RUNS:
        raise document.error(
            ("cases",),
            f"{count:,} cells and {runs:,} runs is over the limit of {MAX_CELLS:,} cells or {MAX_RUNS:,} runs; "
            "zip some axes, or split the study",
        )
    cells = [cell for label, parts in cases.items() for cell in _Expansion(document, label, *parts).cells()]
    specs = {label: spec for label, (spec, _, _) in cases.items()}
    series = {label: with_included_series(spec.case, sweep, cells, label) for label, (spec, sweep, _) in cases.items()}
    manifest = Manifest(
        name=name,
        machine=site.machine,
        scheduler=site.scheduler,
        cases=series,
        cells=cells,
        study=Folder.named(name).way_to(path),
    )
    return Study(
        path=path.absolute(),
        manifest=manifest,
        site=site,
        specs=specs,
        account=as_text(data.get("account")) or None,
        queue=as_text(data.get("queue")) or None,
        pack=switch(data.get("pack", True)),
        max_node_hours=float(data["max_node_hours"]) if "max_node_hours" in data else None,
    )


class _Expansion:
    def __init__(
        self, document: Document, label: str, spec: CaseSpec, sweep: Sweep, placeholders: tuple[str, ...]
    ) -> None:
        self.document, self.label, self.spec, self.sweep = document, label, spec, sweep
        self.key: Key = ("cases", label)
        self.placeholders = placeholders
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
            return compile_expression(str(rule), {*self.sweep.columns, *BUILT_IN_NAMES, *self.defaults()})
        except UserError as error:
            raise self.document.error((*self.key, *key), str(error)) from None

    @staticmethod
    def defaults() -> Params:
        return {"backend": "cpu", "ranks_per_gpu": 1}

    def cells(self) -> list[Cell]:
        cells: dict[str, Cell] = {}
        for params, excludable in self.points():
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

    def points(self) -> Iterator[tuple[Params, bool]]:
        yield from ((params, True) for params in self.sweep.main_points())
        yield from ((params, False) for params in self.sweep.extra_points())

    def variables(self, params: Params) -> Params:
        variables: Params = {"case": self.label, **self.defaults()}
        try:
            layout = self.spec.layout(params)
        except UserError:
            return variables | params  # an impossible layout may be the very thing that is excluded
        return variables | {"nodes": layout.nodes, "ranks": layout.ranks, "gpus": layout.gpus} | params

    def excluded(self, params: Params) -> bool:
        variables = self.variables(params)
        return any(rule(variables) for rule in self.excludes)

    def cell(self, params: Params) -> Cell:
        spec = self.spec
        recipe = spec.recipe(params)
        if (
            not spec.command
            and (swept := tuple(map(recipe.options.get, spec.axis_options.values()))) not in self.checked
        ):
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
