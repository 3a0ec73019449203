"""The options that make a program's solvers say when they fail, and the prefixes that those solvers may have.

Runs in the job, so it needs only the standard library of Python 3.6 or later.
"""

import re
from functools import lru_cache
from typing import Dict, Iterable, List, Optional, Set

# `::failed` keeps a run of a million good solves silent. Tao and SLEPc have no such form.
WATCH: Dict[str, Optional[str]] = {"ksp": "::failed", "snes": "::failed", "tao": None, "eps": None}
MOST_PREFIXES = 40
MOST_NUMBERED = 8

# What PETSc adds to a prefix for a solver inside another. Those stop at their limit by design.
_INNER = re.compile(
    r"(^|_)(mg|mg_levels|mg_coarse|sub|fieldsplit|ksp|pc|redundant|redistribute|telescope|npc|fas|st|snes|ts|tao|eps"
    r"|esteig|est|lsc|deflation|hmg|patch|hybridization|condensed_field|assembled|pmg|mpi|mpi_linear_solver_server)_"
)
_IN_OPTION = re.compile(
    rb"(?<![\w-])-(?!(?:ksp|pc|snes|tao|eps)_)([A-Za-z]\w{0,60}?)(?:(?<=_)(?:ksp|pc|snes|tao|eps)_|(?:ksp|pc|snes)_type)"
)
_CONSTANT = re.compile(rb"""(?<=[\0"'])[A-Za-z][A-Za-z0-9_]{0,40}_(?=[\0"'])""")
_NUMBERED = re.compile(rb"""(?<=[\0"'])([A-Za-z]\w{0,40})(?:%l{0,2}[di]|\{\w*\})_(?=[\0"'])""")
_GIVEN_IN_PYTHON = re.compile(rb"""options_?prefix\s*[=(]\s*["'](\w{1,40})["']""", re.IGNORECASE)


@lru_cache(maxsize=1024)
def is_inner(prefix: str) -> bool:
    return bool(_INNER.search(prefix))


def prefixes_in(text: bytes) -> Set[str]:
    """A guess costs only an option that is never read, so anything that looks like a prefix is taken for one."""
    found = _IN_OPTION.findall(text) + _CONSTANT.findall(text)
    found += [b"%s%d_" % (name, number) for name in _NUMBERED.findall(text) for number in range(MOST_NUMBERED)]
    # Firedrake adds the underscore, and petsc4py does not.
    found += [form for name in _GIVEN_IN_PYTHON.findall(text) for form in (name, name.rstrip(b"_") + b"_")]
    return {name for name in (prefix.decode() for prefix in found) if not is_inner(name)}


def watch_options(prefixes: Iterable[str], solvers: Iterable[str], given: str) -> List[str]:
    """`given` is the text of the user's own options. One that is there already is left as it is."""
    words: List[str] = []
    for prefix in prefixes:
        for solver in solvers:
            name = f"-{prefix}{solver}_converged_reason"
            if name not in given:
                words += filter(None, [name, WATCH[solver]])
    return words
