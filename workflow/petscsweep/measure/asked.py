"""A run's own option table, set against the options that its cell asked for."""

import re

from petscsweep.logs.records import Report
from petscsweep.model.cells import Case, Cell
from petscsweep.model.options import Options, as_options, is_option_name, looks_like_option

_WORD = re.compile(r"\$'(?:\\.|[^'])*'|(?:\\.|\S)+", re.ASCII)


def options_of_axes(cell: Cell, case: Case) -> dict[str, str]:
    """Imported results, and those of 0.2.0, do not say which axes are options."""
    named = case.axis_options or {axis: f"-{axis}" for axis in cell.params if looks_like_option(axis)}
    return {axis: option for axis, option in named.items() if axis in cell.params}


def wrong_option(report: Report, command: str, cell: Cell, case: Case) -> str | None:
    """`command` is the launch line as the job recorded it, in the shell's quoting."""
    swept = options_of_axes(cell, case).values()
    if not command or report.options is None or report.options_garbled or not (swept or case.fixed_options):
        return None
    table = {name.lower(): value for name, value in report.options.items()}
    for name in (*swept, *case.fixed_options):
        if (value := _asked_value(command, name)) is None:
            continue
        if name.lower() not in table:
            # A program may take options of its own off the command line, but none that is PETSc's.
            if name in swept and looks_like_option(name[1:]) and report.scalar_bytes:
                return f'{name} {value} never reached PETSc; a wrapper must pass its arguments on, with "$@"'
        elif (ran := table[name.lower()] or "").split() != value.split() and not value.startswith("$'"):
            return f"it ran with {name} {ran}, not {value}; the program, a wrapper or an options file sets it too"
    return None


def _asked_value(command: str, name: str) -> str | None:
    """Empty for a flag, and None for an option that is not on the line."""
    at = f"{command} ".rfind(f" {name} ")
    if at < 0:
        return None
    following = _WORD.match(command, at + len(name) + 2)
    value = _unquoted(following[0]) if following else ""
    return "" if is_option_name(value) else value


def asked_options(command: str) -> Options:
    return as_options([_unquoted(word) for word in _WORD.findall(command)])


def _unquoted(word: str) -> str:
    """Text that needed $'...' is left so, and is not compared."""
    if word.startswith("$'") or ("\\" not in word and word != "''"):
        return word
    return "" if word == "''" else re.sub(r"\\(.)", r"\1", word)


def words_of(command: str) -> list[str]:
    """Exactly, with the escapes of $'...' worked out."""
    return [_unescaped(word[2:-1]) if word.startswith("$'") else _unquoted(word) for word in _WORD.findall(command)]


def _unescaped(text: str) -> str:
    """Bash writes them as C does, but for the escape character."""
    in_c = re.sub(r"\\.", lambda found: r"\033" if found[0] == r"\E" else found[0], text)
    return in_c.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
