"""Which MPI and compilers a run's libraries come from. Needs only the standard library of Python 3.6 or later."""

import re
import sys
from functools import lru_cache
from typing import Dict, Optional, Set

from ingredients import output_of

_MPI = re.compile(r"/libmpi(ch|_abi|_ibm|_cray|_gnu\w*|_intel|_nvidia|_amd|_aocc)?\.so[.\d]*$")
_PETSC = re.compile(r"/libpetsc(_\w+)?\.so[.\d]*$")
# MPI allows this call before MPI_Init. It is made in another process, which the library cannot take down with it.
_ASK_MPI = """
import ctypes, sys
text = ctypes.create_string_buffer(1 << 14)
ctypes.CDLL(sys.argv[1]).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
sys.stdout.buffer.write(text.value)
"""


def software_in(libraries: Set[str]) -> Dict[str, Optional[str]]:
    mpi, petsc = (min(filter(pattern.search, libraries), default=None) for pattern in (_MPI, _PETSC))
    return {"mpi": mpi and mpi_version(mpi), "compilers": petsc and compilers_of(petsc)}


@lru_cache(maxsize=None)
def mpi_version(library: str) -> Optional[str]:
    first_line = output_of([sys.executable, "-ES", "-c", _ASK_MPI, library], {}).strip().partition("\n")[0]
    return " ".join(first_line.partition(", package:")[0].split()) or None


@lru_cache(maxsize=None)
def compilers_of(library: str) -> Optional[str]:
    """Most sign what they make. Any library has a GCC's signature too, from the C runtime's files."""
    signatures = re.findall(r"\] +(.+)", output_of(["readelf", "-p", ".comment", library], {}))
    return "; ".join(signatures[:3]) or None
