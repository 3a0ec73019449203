import re
from collections.abc import Iterator

from petscsweep.errors import nearest_word
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding, Severity

# Options that a correct run may leave unread.
HARMLESS = re.compile(
    r"-(use_gpu_aware_mpi|skip_petscrc|options_left|log_view\w*|petscpartitioner_\w+|on_error_\w+|malloc\w*"
    r"|\w*_converged_reason)$"
)
_TYPE_PAIRS = {
    "-vec_type": "-dm_vec_type",
    "-mat_type": "-dm_mat_type",
    "-dm_vec_type": "-vec_type",
    "-dm_mat_type": "-mat_type",
}
_COMMON = (
    *_TYPE_PAIRS,
    "-ksp_type",
    "-pc_type",
    "-ksp_rtol",
    "-ksp_max_it",
    "-snes_type",
    "-ts_type",
    "-ts_adapt_type",
    "-dm_refine",
)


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
