"""The user's programs and `inputs`, as files that Snakemake has or can make."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import islice
from typing import Any

from petscsweep.model.cells import Cell
from petscsweep.study.load import Study
from petscsweep.study.placeholders import filled_for, placeholders_in
from petscsweep.study.programs import code_file


def own_files(workflow: Any, study: Study, cells: Sequence[Cell]) -> list[str]:
    """Any other is left out, so that a dry run works on a laptop. The launch refuses to start without it."""
    names: dict[str, None] = {}
    for label, case in study.cases.items():
        command, inputs = case.spec.case.command, case.spec.case.inputs
        texts = (command[0], code_file(command), *inputs) if command else inputs
        own = (cell for cell in cells if cell.case == label)
        for cell in own if placeholders_in(list(texts)) else islice(own, 1):
            names |= dict.fromkeys(filled_for(cell, texts))
    outputs = [str(file) for rule in workflow.rules for file in rule.output if not file.contains_wildcard()]
    files = []
    for name in names:
        path = os.path.normpath(study.path.parent / os.path.expanduser(name))
        spellings = (os.path.relpath(path), path)
        files += [file for file in outputs if any(_matches(file, spelling) for spelling in spellings)]
        # A rule with wildcards is not asked for a bare name, which may be a program on PATH.
        is_path = ("/" in name or "." in name) and not has_magic(name)
        made = [one for one in spellings if is_path and any(rule.is_producer(one) for rule in workflow.rules)]
        files += made[:1] or ([spellings[0]] if os.path.isfile(path) else [])
    return list(dict.fromkeys(files))


def _matches(file: str, pattern: str) -> bool:
    return file == pattern or fnmatchcase(file, pattern) or file.startswith(f"{pattern}/")
