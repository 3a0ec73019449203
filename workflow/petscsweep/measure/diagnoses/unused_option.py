import re
from collections.abc import Iterator

from petscsweep.errors import nearest_word
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding, Severity
from petscsweep.study.programs import DM_TYPES, PLAIN_TYPES

# Options that a correct run may leave unread.
HARMLESS = re.compile(
    r"-(use_gpu_aware_mpi|skip_petscrc|options_left|log_view\w*|petscpartitioner_\w+|on_error_\w+|malloc\w*"
    r"|\w*_converged_reason)$"
)
_TYPE_PAIRS = dict(zip(PLAIN_TYPES + DM_TYPES, DM_TYPES + PLAIN_TYPES, strict=True))
_SOLVER_TYPES = ("-ksp_type", "-pc_type", "-snes_type", "-ts_type", "-ts_adapt_type")
_COMMON = (*_TYPE_PAIRS, *_SOLVER_TYPES, "-ksp_rtol", "-ksp_max_it", "-dm_refine")


def unused_option(focus: Focus) -> Iterator[Finding]:
    unused, options = focus.report.unused_options, focus.report.options or {}
    # A backend is given both with and without -dm_, and a program reads one form, or has no matrix.
    both_forms = {name for name, twin in _TYPE_PAIRS.items() if twin in options}
    names = [name for name in unused if not HARMLESS.match(name) and name not in both_forms]
    if names:
        near = {name: nearest_word(name, set(_COMMON) - set(options), 0.9) for name in names}
        listed = ", ".join(f"{name} (did you mean {near[name]}?)" if near[name] else name for name in names)
        by_user = any(unused[name] != "code" for name in names)
        message = f"PETSc never read {listed}, so the run is not the one that was asked for. Check spelling and prefix."
        yield Finding("unused-option", Severity.WARNING if by_user else Severity.NOTE, None, None, message)
