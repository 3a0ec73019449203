"""The bundled drivers: their axes, their default options and what is timed."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from petscsweep.model import Metric
from petscsweep.study import ex13
from petscsweep.study.options import Options

DM_TYPES = ("-dm_vec_type", "-dm_mat_type")
PLAIN_TYPES = ("-vec_type", "-mat_type")
_INTERPRETER = re.compile(r"python[\d.]*|julia|(ba)?sh|perl")


@dataclass(frozen=True)
class Program:
    metric: Metric
    type_options: tuple[str, ...]
    axes: dict[str, str] = field(default_factory=dict)  # axis -> the option that it sets
    defaults: Options = field(default_factory=dict)


PROGRAMS = {
    "ex13": Program(Metric("Solve only", "KSPSolve"), DM_TYPES, {"refine": "-dm_refine"}, ex13.DEFAULTS),
    # MatMatMultNum has no time on a GPU, so the driver synchronises both ends of the stage.
    "spmm": Program(
        Metric("Timed"),
        ("-mat_type",),
        {name: f"-{name}" for name in ("matrix", "columns", "method", "warmup", "n")},
        {"-matrix": "poisson:32", "-columns": "32", "-method": "petsc", "-warmup": "10", "-n": "20"},
    ),
    "arkimex": Program(
        Metric("Timed", "TSStep"),
        PLAIN_TYPES,
        {name: f"-{name}" for name in ("grid", "assembly")},
        {"-grid": "128", "-assembly": "coo"},
    ),
}
# A user's program may build its objects through a DM or directly, so it is given both pairs.
USER_PROGRAM = Program(Metric(), DM_TYPES + PLAIN_TYPES)


def code_file(command: Sequence[str]) -> str:
    """The script that an interpreter is given, or else the program."""
    is_script = len(command) > 1 and _INTERPRETER.fullmatch(os.path.basename(command[0])) and command[1][:1] != "-"
    return command[1] if is_script else command[0]
