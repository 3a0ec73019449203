"""Stage names with a known meaning."""

import re
from functools import lru_cache

MAIN_STAGE = "Main Stage"
SOLVE_ONLY = ("Solve only", "KSP Solve only")  # ex13's, by PETSc version
MG_APPLY = "MG Apply"

_BENCHMARK = re.compile(
    r"solve[ _-]only|(?<![a-z])(hot|warm)[ _-]?(solve|run)|^(timed|benchmark)([ _-]?(solve|run|loop)s?)?$",
    re.IGNORECASE,
)
_WARM_UP = re.compile(r"warm(ing)?[ _-]?up|^preload|^cold[ _-]?(solve|run)", re.IGNORECASE)
_PETSC_OWN = re.compile(rf"{MG_APPLY}|GAMG Levels?( \d+)?|PCMPI")


@lru_cache(maxsize=4096)
def is_benchmark(name: str | None) -> bool:
    """The program's author has set this stage aside for timing."""
    return bool(_BENCHMARK.search(name or "")) and not is_warm_up(name)


@lru_cache(maxsize=4096)
def is_warm_up(name: str | None) -> bool:
    return bool(_WARM_UP.search(name or ""))


@lru_cache(maxsize=4096)
def is_petsc_own(name: str | None) -> bool:
    """PETSc pushes these inside a solve, so their time is in that solve's already."""
    return bool(_PETSC_OWN.fullmatch(name or ""))


def is_known_stage(name: str) -> bool:
    return name == MAIN_STAGE or is_benchmark(name) or is_warm_up(name)
