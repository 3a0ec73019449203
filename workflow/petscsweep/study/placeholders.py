"""`{name}` or `{expression}` in a command, an option, a variable or an input."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from petscsweep.errors import UserError
from petscsweep.model.cells import Cell, Params, Value, as_text
from petscsweep.study.arithmetic import tidy
from petscsweep.study.expression import Expression, compile_expression, names_in

OF_CELL = ("nodes", "ranks", "gpus", "vec_type", "mat_type", "python")
OF_RUN = ("cell", "repeat", "run_dir")  # an axis of the same name comes first
LARGEST_EXACT = 2**53

_BRACE = re.compile(r"\$\{(?!\{)|\{\{|\{([^{}]*)\}|[{}]")
_REMEDY = "for the brace itself, write it twice"


class Placeholder(NamedTuple):
    text: str  # between its braces
    names: tuple[str, ...]
    compute: Expression | None  # None for a bare name

    def value(self, values: Mapping[str, Value]) -> str:
        if absent := [name for name in self.names if name not in values]:
            raise UserError(f"{{{self.text}}} cannot be filled, because this cell has no {absent[0]}")
        return self._printed(self.compute(values)) if self.compute else as_text(values[self.text])

    def _printed(self, result: object) -> str:
        if isinstance(result, tuple):
            return ",".join(map(self._printed, result))
        if isinstance(result, str | bool):
            return as_text(result)
        if not isinstance(result, int | float) or math.isnan(result):
            raise UserError(f"{{{self.text}}} cannot be filled, because it works on something that is not a number")
        if abs(result) > LARGEST_EXACT:
            raise UserError(f"{{{self.text}}} gives too large a number")
        number = tidy(result)
        return repr(int(number) if number == int(number) else number)


@lru_cache(maxsize=4096)
def _parts(text: str) -> tuple[str | Placeholder, ...]:
    """`${name}` is the shell's, and stays as it is."""
    parts: list[str | Placeholder] = []
    at = open_in_shell = 0
    while found := _BRACE.search(text, at):
        parts.append(text[at : found.start()])
        brace, at = found[0], found.end()
        if found[1] is not None:
            parts.append(_placeholder(found[1]))
        elif brace == "${" or (brace == "}" and open_in_shell):
            open_in_shell += 1 if brace == "${" else -1
            parts.append(brace)
        elif text.startswith(brace[0] * 2, found.start()):
            parts.append(brace[0])
            at = found.start() + 2
        else:
            raise UserError(f"{text!r} has a {brace} with no partner; {_REMEDY}")
    return tuple(filter(None, (*parts, text[at:])))


def _placeholder(text: str) -> Placeholder:
    if text.isidentifier():
        return Placeholder(text, (text,), None)
    try:
        names = names_in(text)
        if not names and not re.search(r"\d\s*[*/]|\w\(", text):  # such as the {3} of a regular expression
            raise UserError("it names no axis")
        return Placeholder(text, names, compile_expression(text, names))
    except UserError as error:
        cause = "it is no expression" if str(error).startswith("cannot read") else error
        raise UserError(f"{{{text}}} cannot be filled: {cause} ({_REMEDY})") from None


@lru_cache(maxsize=4096)
def has_braces(text: Value) -> bool:
    return isinstance(text, str) and ("{" in text or "}" in text)


def placeholders_in(texts: Iterable[str]) -> list[Placeholder]:
    return [part for text in texts if has_braces(text) for part in _parts(text) if not isinstance(part, str)]


def names_used(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple({name: None for placeholder in placeholders_in(texts) for name in placeholder.names})


def fill(text: str, values: Mapping[str, Value]) -> str:
    if not has_braces(text):
        return text
    return "".join([part if isinstance(part, str) else part.value(values) for part in _parts(text)])


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def with_axes(known: Params, params: Params) -> Params:
    """An axis's value may itself hold placeholders, for anything but another such axis."""
    if not any(map(has_braces, params.values())):
        return known | params
    plain = known | {axis: value for axis, value in params.items() if not has_braces(value)}
    return plain | {axis: fill(str(value), plain) for axis, value in params.items() if has_braces(value)}


def filled_for(cell: Cell, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Those texts that the cell alone can fill, without its study."""
    if not any(map(has_braces, texts)):
        return texts
    filled = []
    for text in texts:
        try:
            known: Params = {"python": "python", "nodes": cell.nodes, "ranks": cell.ranks, "gpus": cell.gpus}
            used = {axis: cell.params[axis] for axis in names_used([text]) if axis in cell.params}
            plain = {axis: value for axis, value in cell.params.items() if not has_braces(value)}
            filled.append(fill(text, with_axes(known, plain | used)))
        except UserError:
            continue
    return tuple(filled)
