"""Switches and durations, as people type them."""

import math
import re
from typing import Any

from petscsweep.errors import UserError
from petscsweep.model.cells import Value, as_text
from petscsweep.text import seconds_in

_SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_CLOCK = re.compile(r"(?:\d+-)?\d+:[0-5]?\d:[0-5]?\d")
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def switch(value: Value) -> bool:
    """A bare flag counts as on, as it does in PETSc."""
    word = as_text(value).lower() or "true"
    if word not in _SWITCH:
        raise UserError(f"found {word!r}; expected true or false")
    return _SWITCH[word]


def duration(value: Value) -> int:
    text = as_text(value).strip().lower()
    total: float
    if _CLOCK.fullmatch(text):
        total = seconds_in(text) or 0
    elif text and not _PART.sub("", text):
        total = sum(float(number) * _SECONDS[unit[0]] for number, unit in _PART.findall(text))
    else:
        # Slurm and LSF read `30` and `1:30` differently, and a wrong guess wastes an allocation.
        raise UserError(f"{text!r} does not say its unit; write it like 30s, 90m, 1h30m or 01:30:00")
    if not 0 < total <= 366 * 86400:
        raise UserError("must be more than zero and at most a year")
    return math.ceil(total)


def as_texts(value: Any) -> list[str]:
    return [as_text(item) for item in (value if isinstance(value, list) else [value])]
