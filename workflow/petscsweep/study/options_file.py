"""Options as a study gives them: with or without their dash, or in a file."""

import re
import shlex
from pathlib import Path

from petscsweep.errors import UserError
from petscsweep.model.cells import as_text
from petscsweep.model.options import Options, is_option_name

_NAME = re.compile(r"-?[A-Za-z][\w.:-]*")


def option_name(text: str) -> str:
    name = text.replace("\N{EN DASH}", "-")
    if not _NAME.fullmatch(name.removeprefix("-")) or ":" in name:
        raise UserError("not an option name; write `-name: value`, and put quotes round a value with commas")
    return name if name.startswith("-") else f"-{name}"


def option_value(value: object) -> str | None:
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    assert value is None or isinstance(value, int | str)
    return None if value is None else as_text(value)


def read_options_file(path: Path) -> Options:
    """Its options go on the launch line, so editing the file cannot change a job that is in the queue."""
    if not path.is_file():
        raise UserError(f"there is no file {path}; a path is relative to the study file")
    options: Options = {}
    prefixes: list[str] = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        try:
            words = shlex.split(line.partition("#")[0])
        except ValueError as error:
            raise UserError(f"{path}:{number}: {error}") from None
        while words:
            name = words.pop(0)
            if not is_option_name(name):
                raise UserError(f"{path}:{number}: expected an option that starts with -, found {name!r}")
            value = words.pop(0) if words and not is_option_name(words[0]) else None
            if name == "-prefix_push":
                prefixes.append(value or "")
            elif name == "-prefix_pop":
                del prefixes[-1:]
            else:
                options[f"-{''.join(prefixes)}{name[1:]}"] = value
    return options
