"""`{name}` in a command, an option, a variable or an input."""

import re

from petscsweep.errors import UserError, suggest
from petscsweep.model.cells import Cell, as_text

# `${name}` is the shell's, and `{{name}}` stands for the text `{name}`.
PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|(?<!\$)\{([^\W\d]\w*)\}")
BUILT_IN_PLACEHOLDERS = ("nodes", "ranks", "gpus", "vec_type", "mat_type", "python")


def placeholders_in(texts: list[str]) -> tuple[str, ...]:
    return tuple({found[2]: None for text in texts for found in PLACEHOLDER.finditer(text) if found[2]})


def fill(text: str, values: dict[str, str]) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[2] and found[2] not in values:
            raise UserError(f"{found[0]} is not an axis of this cell; {suggest(found[2], values)}")
        return found[1] or values[found[2]]

    return PLACEHOLDER.sub(replace, text) if "{" in text else text


def filled_for(cell: Cell, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Those texts that the cell alone can fill, without its study."""
    if not any("{" in text for text in texts):
        return texts
    values = {"python": "python"} | {name: as_text(value) for name, value in cell.variables().items()}
    return tuple(fill(text, values) for text in texts if values.keys() >= set(placeholders_in([text])))
