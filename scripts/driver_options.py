"""The options that each driver cannot honour. The planner asks too, before anything is queued."""

from __future__ import annotations

import re
from collections.abc import Mapping

GENERATOR = r"(poisson|saddle|powerlaw):([1-9][0-9]{0,9})"

_OFF = "(?i:0|false|no|off)"
_COUNT = ("[0-9]{1,9}", "a whole number")
_POSITIVE = ("[1-9][0-9]{0,8}", "a whole number above 0")
_ANY = (".*", "")

# option -> (the values that it may have, the same in words)
_ALLOWED = {
    "ex13": {
        "-benchmark_it": _COUNT,
        "-dm_mat_type": _ANY,
        "-dm_plex_box_faces": _ANY,
        "-dm_plex_box_lower": _ANY,
        "-dm_plex_box_upper": _ANY,
        "-dm_plex_dim": ("[23]", "2 or 3"),
        "-dm_plex_shape": ("box", "box"),
        "-dm_plex_simplex": (_OFF, "0"),
        "-dm_refine": _COUNT,
        "-dm_refine_pre": _COUNT,
        "-dm_vec_type": _ANY,
        "-dm_view": ("", "no value"),
        "-petscpartitioner_simple_node_grid": _ANY,
        "-petscpartitioner_simple_process_grid": _ANY,
        "-petscpartitioner_type": ("simple", "simple"),
        "-potential_petscspace_degree": ("[123]", "1, 2 or 3"),
        "-potential_view": _ANY,
        "-snes_lag_jacobian": ("-2", "-2"),
        "-snes_lag_jacobian_persists": _ANY,
        "-snes_max_it": _POSITIVE,
        "-snes_max_linear_solve_fail": _ANY,
        "-snes_rtol": _ANY,
        "-snes_type": ("ksponly", "ksponly"),
        "-strong": (_OFF, "0"),
    },
    "spmm": {
        "-columns": _POSITIVE,
        "-matrix": (
            GENERATOR + "|suitesparse:[\\w-][\\w.-]*/[\\w-][\\w.-]*|(?!\\w+:).+",
            "poisson:N, saddle:N, powerlaw:N, suitesparse:GROUP/NAME or a file",
        ),
        "-method": ("petsc|resident", "petsc or resident"),
        "-n": _POSITIVE,
        "-warmup": _COUNT,
    },
    "arkimex": {"-assembly": ("coo|setvalues", "coo or setvalues"), "-grid": _POSITIVE},
}
_DMPLEX_ONLY = ("-dm_", "-dmsnes_", "-potential_", "-snes_", "-petscpartitioner_", "-petscfe_", "-petscds_")
_USE_C = "set `executable:` to PETSc's own ex13, which runs the same cells"


def refusal(program: str, options: Mapping[str, str | None]) -> str | None:
    """Why the driver will not run with these options, or None if it will."""
    allowed = _ALLOWED.get(program, {})
    for name, value in options.items():
        if name in allowed:
            pattern, words = allowed[name]
            if not re.fullmatch(pattern, value or "", re.DOTALL):
                remedy = f"; for others, {_USE_C}" if program == "ex13" else ""
                return f"the bundled {program} cannot honour {name} {value or ''}: it takes {words}{remedy}"
        elif program == "ex13" and name.startswith(_DMPLEX_ONLY):
            return f"the bundled ex13 cannot honour {name}; check its spelling, or {_USE_C}"
    return None
