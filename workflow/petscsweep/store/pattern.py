"""File-name patterns, such as `jac_{nodes}_{backend}.txt`, that name the axes of imported logs."""

import os
import re
from functools import lru_cache

from petscsweep.errors import UserError
from petscsweep.model.cells import SIZE_AXES, Params, Value, typed

_COUNTED = (*SIZE_AXES, "ranks_per_gpu", "ranks_per_node", "threads")
_NOT_AXES = ("repeat", "rep", "_")


class Pattern:
    def __init__(self, text: str) -> None:
        parts = re.split(r"\{([^{}]*)\}", text)
        self.names, self.depth = parts[1::2], text.count("/") + 1
        axes = [name for name in self.names if name not in _NOT_AXES]
        if not all(name.isidentifier() for name in self.names) or re.search("[{}]", "".join(parts[::2])):
            raise UserError(f"--pattern {text}: write each axis as a plain name in braces, as in run_{{nodes}}.txt")
        if len(set(axes)) < len(axes) or {"case", "cell"} & set(axes):
            raise UserError(f"--pattern {text}: name each axis once, and none of them case or cell")
        if len(self.names) + text.count("*") > 12:
            raise UserError(f"--pattern {text}: more than the limit of 12 fields")
        parts[::2] = [re.escape(part).replace(r"\*", "[^/]*") for part in parts[::2]]
        parts[1::2] = [
            r"0*([1-9]\d{0,8})" if n in _COUNTED else r"(\d+)" if n == "refine" else "([^/]+?)" for n in self.names
        ]
        self.regex = re.compile("".join(parts) + r"(?:\.gz|\.xz|\.bz2)?")

    def params(self, path: str) -> Params | None:
        found = self.regex.fullmatch("/".join(path.split("/")[-self.depth :]))
        if not found:
            return None
        pairs = zip(self.names, found.groups(), strict=True)
        return {name: _value(text) for name, text in pairs if name not in _NOT_AXES}


@lru_cache(maxsize=4096)
def _value(text: str) -> Value:
    return typed(os.fsencode(text).decode(errors="replace"))
