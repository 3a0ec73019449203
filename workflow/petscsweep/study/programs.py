"""The bundled drivers. Each is scripts/NAME.py, and one entry here: its axes, its defaults and what is timed."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from petscsweep.machines.site import Layout
from petscsweep.model.cells import Metric
from petscsweep.model.options import Options
from petscsweep.study import ex13

DM_TYPES = ("-dm_vec_type", "-dm_mat_type")
PLAIN_TYPES = ("-vec_type", "-mat_type")
_INTERPRETER = re.compile(r"python[\d.]*|julia|(ba)?sh|perl")
# By PETSc's options that size a problem: how its unknowns grow with the value, in that many dimensions.
GROWTH: dict[str, Callable[[int, int], float]] = {
    "-dm_refine": lambda levels, dim: 2.0 ** min(dim * levels, 200),
    "-da_refine": lambda levels, dim: 2.0 ** min(dim * levels, 200),
    **dict.fromkeys(("-da_grid_x", "-da_grid_y", "-da_grid_z"), lambda points, _: points),
}


@dataclass(frozen=True)
class Program:
    metric: Metric
    type_options: tuple[str, ...]
    axes: dict[str, str] = field(default_factory=dict)  # axis -> the option that it sets
    defaults: Options = field(default_factory=dict)
    # For a program that sizes its own mesh. See ex13.mesh_options.
    mesh_options: Callable[[Options, Layout, int, bool], Options] | None = None
    # For its own options that size the problem, as in GROWTH.
    growth: dict[str, Callable[[int, int], float]] = field(default_factory=dict)
    has_c_original: bool = False  # which a case can run instead, with `executable:`
    matrix_option: str | None = None  # names a matrix that may have to be fetched or converted


DRIVERS = {
    "ex13": Program(
        Metric("Solve only", "KSPSolve"),
        DM_TYPES,
        {"refine": "-dm_refine"},
        ex13.DEFAULTS,
        mesh_options=ex13.mesh_options,
        has_c_original=True,
    ),
    # MatMatMultNum has no time on a GPU, so the driver synchronises both ends of the stage.
    "spmm": Program(
        Metric("Timed"),
        ("-mat_type",),
        {name: f"-{name}" for name in ("matrix", "columns", "method", "warmup", "n")},
        {"-matrix": "poisson:32", "-columns": "32", "-method": "petsc", "-warmup": "10", "-n": "20"},
        matrix_option="-matrix",
    ),
    "arkimex": Program(
        Metric("Timed", "TSStep"),
        PLAIN_TYPES,
        {name: f"-{name}" for name in ("grid", "assembly")},
        {"-grid": "128", "-assembly": "coo"},
        growth={"-grid": lambda points, _: points**2},
    ),
}
# A user's program may build its objects through a DM or directly, so it is given both pairs.
USER_PROGRAM = Program(Metric(), DM_TYPES + PLAIN_TYPES)


def code_file(command: Sequence[str]) -> str:
    """The script that an interpreter is given, or else the program."""
    is_script = len(command) > 1 and _INTERPRETER.fullmatch(os.path.basename(command[0])) and command[1][:1] != "-"
    return command[1] if is_script else command[0]
