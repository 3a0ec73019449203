"""A case's `command` or `prefix` as a list of arguments."""

import re
import shlex
from typing import Any

from petscsweep.errors import UserError
from petscsweep.model.cells import as_text

# What the shell would act on, were there one: alone, or joined to a file's name as in >out.log.
_OPERATOR = re.compile(r"([\d&]?(?:<+|>+)&?|\|[|&]?)(?!=)[^<>|\s]*|(&&)")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_PLACEHOLDER = re.compile(r"(?<![${])\{[^{}]*\}")
_REMEDIES = {
    "<": "give the file as `stdin: FILE`",
    ">": "remove it, since each run's output is kept in its cell's folder",
}


def arguments_of(given: Any) -> tuple[str, ...]:
    if not isinstance(given, str):
        words = tuple(map(as_text, given))
        for found in filter(None, map(_OPERATOR.fullmatch, words)):
            raise _refusal(found[1] or found[2])
        return words
    if operator := re.search(r"[<>|]+|&&", _PLACEHOLDER.sub("", _QUOTED.sub("", given))):
        raise _refusal(operator[0])
    # A placeholder's blanks must not part it.
    whole = _PLACEHOLDER.sub(lambda found: found[0].replace(" ", "\0"), given)
    try:
        return tuple(word.replace("\0", " ") for word in shlex.split(whole))
    except ValueError as error:
        raise UserError(str(error)) from None


def _refusal(operator: str) -> UserError:
    remedy = next((text for sign, text in _REMEDIES.items() if sign in operator), "put those steps in a script")
    return UserError(f"no shell sees the command, so {operator} would reach the program as an argument; {remedy}")
