"""What a PETSc option changes: how a run is watched, how its problem is solved, or which problem it is."""

import re
from functools import lru_cache

from petscsweep.logs.records import Report
from petscsweep.paths import script_module
from petscsweep.text import digest_of

_BYSTANDER = re.compile(
    r"log_.*|.*_view(_.*)?|.*_monitor.*|.*_converged_reason|options_.*|skip_petscrc|petscpartitioner_.*|.*da_processors_.*"
    r"|(?i:(.*_)?(out|output|results?|log|case|run|job)_?(file|name|dir|prefix)(_?name)?)"
)
_LAYOUT = re.compile(r"backend|ranks_per_\w+|threads|(use_)?gpu_aware_mpi|method|assembly|\w*(vec|mat|sf)_type")
_SOLVER = re.compile(
    r"(\w+_)?(ksp|pc|snes|npc|mg|fieldsplit|fas|st|eps|tao|matptap|matmatmult|matcoarsen"
    r"|mat_(mumps|superlu|mkl|cholmod|umfpack|klu|strumpack|pastix|cusparse|hipsparse|coarsen|product|no|inode|mffd|fd)"
    r"|ts_(type|adapt|arkimex|rosw|rk|bdf|theta|ssp|alpha|glee|dirk))(_\w+)?"
)
_SIZE_OF_ANSWER = re.compile(r"(\w+_)?(snes_grid_sequence|eps_nev|eps_target|eps_interval)")
_TOLERANCE = re.compile(r"(\w*?)(ksp|snes|tao|eps)_(r|a|s|ga|gr|gt)?tol")
_SOLVER_BY_NAME = re.compile(r"(\w+_)?(solver|precond\w*|smoother|factorization)(_\w+)?")
_BUILD_BY_NAME = re.compile(r"build|compiler|version|petsc|mpi")


@lru_cache(maxsize=4096)
def is_bystander(name: str) -> bool:
    return bool(_BYSTANDER.fullmatch(name.lstrip("-")))


@lru_cache(maxsize=4096)
def is_layout(axis: str) -> bool:
    """It changes where or by what code the same solver runs."""
    axis = axis.removeprefix("option_")
    return bool(_LAYOUT.fullmatch(axis) or _BUILD_BY_NAME.fullmatch(axis))


@lru_cache(maxsize=4096)
def is_solver_option(name: str) -> bool:
    name = name.lstrip("-")
    return bool(_SOLVER.fullmatch(name) or _SOLVER_BY_NAME.fullmatch(name)) and not _SIZE_OF_ANSWER.fullmatch(name)


def is_goal(axis: str, solver: str | None) -> bool:
    """The outermost solver's tolerance says how good the answer must be, so a looser one is not a faster solver."""
    found = _TOLERANCE.fullmatch(axis)
    if not found or script_module("solver_watch").is_inner(found[1]):
        return False
    return found[2] != "ksp" or solver not in ("SNESSolve", "TSStep", "TaoSolve", "EPSSolve")


def option_digests(report: Report) -> tuple[str, str]:
    """Of the options that were read: one for those of the solver and layout, and one for those of the problem."""
    method: list[tuple[str, str | None]] = []
    problem: list[tuple[str, str | None]] = []
    for name, value in (report.options or {}).items():
        if name not in report.unused_options and not is_bystander(name):
            (method if is_solver_option(name) or is_layout(name[1:]) else problem).append((name, value))
    return digest_of(method, 4), digest_of(problem, 4)
