"""What can be learnt of a program by reading it. Needs only the standard library of Python 3.6 or later."""

import re
import struct
from functools import lru_cache
from typing import FrozenSet, NamedTuple, Optional

from solver_watch import prefixes_in

LONGEST_SCAN = 1 << 26
MOST_PATHS = 200

_SPLITS = re.compile(rb"(?i)mpi_comm_(split|create(_group)?)(?!_?[a-z])|\.(Split|Create_group)\(|init\([^)]*comm\s*=")
_SETS_PREFIX = re.compile(rb"(?i)(ksp|snes|ts|tao)\.?(set|append)OptionsPrefix")
_SOLVER_SIGNS = {"tao": rb"(?i)tao_?solve|\bTAO\(", "eps": rb"(?i)eps_?solve|slepc"}
_PATH = re.compile(rb"""(?<=[\0"'])[\w./+-]{0,300}\w\.[A-Za-z][\w.]{0,12}(?=[\0"'])""")
# A compiled program names its own source in its error messages, and a Python one may name its modules.
_SOURCE = re.compile(r"\.(c|h|cc|cpp|cxx|hpp|cu|f|f90|py)$", re.IGNORECASE)


class Scan(NamedTuple):
    prefixes: FrozenSet[str] = frozenset()
    solvers: FrozenSet[str] = frozenset()  # beyond KSP and SNES
    paths: FrozenSet[str] = frozenset()  # constants that may name a file
    splits: bool = False  # a communicator
    sets_prefix: bool = False


@lru_cache(maxsize=4096)
def scan(path: str, version: Optional[str]) -> Scan:
    """`version` makes a changed file be read again."""
    try:
        with open(path, "rb") as stream:
            code = stream.read(1 << 20)  # a compiled program lists the functions that it calls near its start
        is_compiled = code.startswith(b"\x7fELF\x02\x01")
        if b"\0" in code and not (is_compiled and re.search(b"(?i)petsc", code)):
            return Scan()
        constants = _constants_of(path) if is_compiled else code
    except (OSError, struct.error, IndexError):
        return Scan()
    paths = sorted({name for name in map(bytes.decode, _PATH.findall(constants)) if not _SOURCE.search(name)})
    return Scan(
        frozenset(prefixes_in(constants)),
        frozenset(solver for solver, sign in _SOLVER_SIGNS.items() if re.search(sign, code)),
        frozenset(paths[:MOST_PATHS]),
        bool(_SPLITS.search(code)),
        bool(_SETS_PREFIX.search(code)),
    )


def _constants_of(path: str) -> bytes:
    """The read-only data of a 64-bit ELF file. Its symbols are left out, since Fortran's all look like prefixes."""
    with open(path, "rb") as stream:
        table, size, count, names_index = struct.unpack_from("<Q10xHHH", stream.read(64), 40)
        stream.seek(table)
        sections = [struct.unpack_from("<I20xQQ", stream.read(size)) for _ in range(count)]

        def content(index: int) -> bytes:
            stream.seek(sections[index][1])
            return stream.read(min(sections[index][2], LONGEST_SCAN))

        names = content(names_index) if sections else b""
        wanted = [index for index, section in enumerate(sections) if names.startswith(b".rodata", section[0])]
        return b"\0" + b"\0".join(map(content, wanted))
