"""A study file, read and checked. Its cells are made only when they are asked for."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from petscsweep.errors import UserError
from petscsweep.machines.site import Site
from petscsweep.model.cells import Case, Cell, Manifest, as_text, check_name
from petscsweep.paths import code_digest
from petscsweep.study.document import Document, read_document
from petscsweep.study.expansion import Expansion
from petscsweep.study.options_file import OptionsFile
from petscsweep.study.recipe import CaseSpec
from petscsweep.study.schema import validate
from petscsweep.study.series import with_included_series
from petscsweep.study.site_file import load_site, site_files
from petscsweep.study.values import switch
from petscsweep.text import digest_of

MAX_CELLS = 200_000
MAX_RUNS = 1_000_000


class _Frozen(msgspec.Struct):
    path: str
    data: Any
    site: Site
    options_files: dict[str, OptionsFile]


@dataclass(frozen=True)
class Study:
    name: str
    path: Path
    document: Document
    site: Site
    cases: dict[str, Expansion]
    account: str | None
    queue: str | None
    pack: bool
    max_node_hours: float | None
    options_files: dict[str, OptionsFile]

    def spec(self, cell: Cell) -> CaseSpec:
        return self.cases[cell.case].spec

    def files(self) -> list[Path]:
        """Its own, and then the site and options files that it was read with."""
        named = [path for file in self.options_files.values() for path in file.paths]
        paths = [self.path, *site_files(self.document, self.document.data["site"]), *map(Path, named)]
        return list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))

    def frozen(self) -> str:
        """For a job that makes cells as it goes, and must not see the edits that are made while it waits."""
        site = next(iter(self.cases.values())).spec.site
        return json.dumps(msgspec.to_builtins(_Frozen(str(self.path), self.document.data, site, self.options_files)))

    def manifest(self, stored: Manifest | None = None) -> Manifest:
        """Every cell. Making 100,000 takes seconds, so those of `stored` are used if this same study made them."""
        if stored and stored.expansion and stored.expansion == self._mark(stored.cases, stored.cells):
            cases, cells, mark = stored.cases, stored.cells, stored.expansion
        else:
            cases, cells = self._expand()
            mark = self._mark(cases, cells)
        return Manifest(
            name=self.name,
            machine=self.site.machine,
            scheduler=self.site.scheduler,
            cases=cases,
            cells=cells,
            expansion=mark,
        )

    def _expand(self) -> tuple[dict[str, Case], list[Cell]]:
        count = sum(case.count() for case in self.cases.values())
        runs = sum(case.count() * case.spec.repeats for case in self.cases.values())
        if count > MAX_CELLS or runs > MAX_RUNS:
            raise self.document.error(
                ("cases",),
                f"{count:,} cells and {runs:,} runs is over the limit of {MAX_CELLS:,} cells or {MAX_RUNS:,} runs; "
                "zip some axes, or split the study",
            )
        cases, cells = {}, []
        for label, case in self.cases.items():
            own = case.cells()
            cases[label] = with_included_series(case.spec.case, case.sweep, own)
            cells += own
        return cases, cells

    def _mark(self, cases: dict[str, Case], cells: list[Cell]) -> str:
        """A hash of these cells and of all that they are made from. Empty if that includes a file for each cell."""
        specs = [case.spec for case in self.cases.values()]
        if any("-options_file" in (*spec.options, *spec.axis_options.values()) for spec in specs):
            return ""
        if any(spec.case.search for spec in specs):  # its cells grow as it runs
            return ""
        made_from = code_digest(), self.document.data, self.site, [(spec.case, spec.options) for spec in specs]
        return digest_of((made_from, crc32(msgspec.msgpack.encode((cases, cells)))), 16)


def load_study(path: Path) -> Study:
    document = read_document(path)
    validate(document, "study", document.data)
    return _study(document, load_site(document, document.data["site"]), {})


def thaw_study(frozen: str) -> Study:
    found = msgspec.convert(json.loads(frozen), _Frozen)
    return _study(Document(Path(found.path), found.data, {}), found.site, found.options_files)


def _study(document: Document, site: Site, options_files: dict[str, OptionsFile]) -> Study:
    path, data = document.path, document.data
    name = as_text(data.get("name", os.fsencode(path.stem).decode(errors="replace")))
    try:
        check_name(name)
    except UserError as error:
        raise document.error(("name",), str(error)) from None
    return Study(
        name=name,
        path=path.absolute(),
        document=document,
        site=site,
        cases={label: Expansion(document, label, site, options_files) for label in data["cases"]},
        account=as_text(data.get("account")) or None,
        queue=as_text(data.get("queue")) or None,
        pack=switch(data.get("pack", True)),
        max_node_hours=float(data["max_node_hours"]) if "max_node_hours" in data else None,
        options_files=options_files,
    )
