"""The user's programs and their inputs, as files that Snakemake has or can make."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import islice
from typing import Any

from petscsweep.model.cells import Cell
from petscsweep.study.load import Study
from petscsweep.study.placeholders import filled_for, has_braces
from petscsweep.study.programs import code_file


def own_files(workflow: Any, study: Study, cells: Sequence[Cell]) -> list[str]:
    """A file that is absent and that no rule makes is left out, so that a dry run works on a laptop."""
    needed: dict[str, None] = {}
    arguments: dict[str, None] = {}  # these may as well be outputs, or no files at all
    for label, case in study.cases.items():
        command, inputs = case.spec.case.command, case.spec.case.inputs
        texts = (command[0], code_file(command), *inputs) if command else inputs
        words = (*case.spec.prefix, *command[1:], *filter(None, case.spec.options.values()))
        own = (cell for cell in cells if cell.case == label)
        for cell in own if any(map(has_braces, (*texts, *words))) else islice(own, 1):
            needed |= dict.fromkeys(filled_for(cell, texts))
            arguments |= dict.fromkeys(filled_for(cell, words))
    outputs = {os.path.abspath(f): str(f) for rule in workflow.rules for f in rule.output if not f.contains_wildcard()}
    files = []
    for name in arguments | needed:
        path = os.path.normpath(study.path.parent / os.path.expanduser(name))
        if path in outputs:
            files.append(outputs[path])
        elif name in needed:
            files += [file for full, file in outputs.items() if fnmatchcase(full, path) or full.startswith(f"{path}/")]
            # A rule with wildcards is not asked for a bare name, which may be a program on PATH.
            spellings = [os.path.relpath(path), path] if ("/" in name or "." in name) and not has_magic(name) else []
            made = [one for one in spellings if any(rule.is_producer(one) for rule in workflow.rules)]
            files += made[:1] or ([os.path.relpath(path)] if os.path.isfile(path) else [])
    return [file for file in dict.fromkeys(files) if "{" not in file]  # Snakemake would see a wildcard there
