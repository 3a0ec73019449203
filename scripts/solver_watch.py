"""The options that make a program's solvers say when they fail, and the prefixes that those solvers may have.

Runs in the job, so it needs only the standard library of Python 3.6 or later.
"""

import re
import struct
from functools import lru_cache
from typing import Dict, Iterable, List, Optional, Set

# `::failed` keeps a run of a million good solves silent. Tao and SLEPc have no such form.
WATCH: Dict[str, Optional[str]] = {
    "ksp": "::failed",
    "snes": "::failed",
    "tao": None,
    "eps": None,
}
MOST_PREFIXES = 40
LONGEST_SCAN = 1 << 26

# What PETSc adds to a prefix for a solver inside another. Those stop at their limit by design.
_INNER = re.compile(
    r"(^|_)(mg|mg_levels|mg_coarse|sub|fieldsplit|ksp|pc|redundant|redistribute|telescope|npc|fas|st|snes|ts|tao|eps"
    r"|esteig|est|lsc|deflation|hmg|patch|hybridization|condensed_field|assembled|aux|pmg|mpi|mpi_linear_solver_server)_"
)
_IN_OPTION = re.compile(rb"(?<![\w-])-([A-Za-z]\w{0,60}?_)(?:ksp|pc|snes|tao|eps)_[a-z]")
_CONSTANT = re.compile(rb"""(?<=[\0"'])[A-Za-z][A-Za-z0-9_]{0,40}_(?=[\0"'])""")
_GIVEN_IN_PYTHON = re.compile(rb"""options_?prefix\s*[=(]\s*["'](\w{1,40})["']""", re.IGNORECASE)


@lru_cache(maxsize=1024)
def is_inner(prefix: str) -> bool:
    return bool(_INNER.search(prefix))


def prefixes_in(text: bytes) -> Set[str]:
    """A guess costs only an option that is never read, so anything that looks like a prefix is taken for one."""
    found = _IN_OPTION.findall(text) + _CONSTANT.findall(text)
    found += [name.rstrip(b"_") + b"_" for name in _GIVEN_IN_PYTHON.findall(text)]
    return {name for name in (prefix.decode() for prefix in found) if not is_inner(name)}


def constants_of(path: str) -> bytes:
    """A text file, or the string constants of a compiled one."""
    with open(path, "rb") as stream:
        header = stream.read(64)
        if not header.startswith(b"\x7fELF\x02\x01"):
            return b"" if b"\0" in header else header + stream.read(LONGEST_SCAN)
        table, size, count, names_index = struct.unpack_from("<Q10xHHH", header, 40)
        stream.seek(table)
        sections = [struct.unpack_from("<I20xQQ", stream.read(size)) for _ in range(count)]

        def content(index: int) -> bytes:
            stream.seek(sections[index][1])
            return stream.read(min(sections[index][2], LONGEST_SCAN))

        names = content(names_index) if sections else b""
        wanted = [index for index, section in enumerate(sections) if names.startswith(b".rodata", section[0])]
        return b"\0" + b"\0".join(map(content, wanted))


def watch_options(prefixes: Iterable[str], solvers: Iterable[str], given: str) -> List[str]:
    """`given` is the text of the user's own options. One that is there already is left as it is."""
    words: List[str] = []
    for prefix in prefixes:
        for solver in solvers:
            name = f"-{prefix}{solver}_converged_reason"
            if name not in given:
                words += filter(None, [name, WATCH[solver]])
    return words
