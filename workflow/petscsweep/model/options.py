"""PETSc options, and what each changes: how a run is watched, how its problem is solved, or which problem it is."""

import re
from functools import lru_cache

from petscsweep.paths import script_module

Options = dict[str, str | None]

GPU_TIME = "-log_view_gpu_time"
OPTIONS_FILES = frozenset(("-options_file", "-options_file_yaml", "-options_string_yaml"))

_STARTS_NAME = re.compile(r"--?[A-Za-z_]")
_PETSC_CLASS = re.compile(
    r"(?:^|_)(?:ksp|pc|snes|ts|tao|dm|da|mat|vec|sf|mg|log|eps|petsc\w*|fieldsplit|device|benchmark)_"
)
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


@lru_cache(maxsize=4096)
def looks_like_option(name: str) -> bool:
    return bool(_PETSC_CLASS.search(name))


def as_arguments(options: Options) -> list[str]:
    return [word for pair in options.items() for word in pair if word is not None]


def as_options(words: list[str]) -> Options:
    """As PETSc reads a command line."""
    following = [*words[1:], "-end"]
    return {
        word: None if is_option_name(value) else value
        for word, value in zip(words, following, strict=True)
        if is_option_name(word)
    }


@lru_cache(maxsize=4096)
def is_option_name(word: str) -> bool:
    return bool(_STARTS_NAME.match(word)) and word.lower() not in ("-inf", "-infinity", "-nan")
