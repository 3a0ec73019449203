"""PETSc scaling studies: launch lines, logs, tables and diagnoses."""

from typing import TYPE_CHECKING, Any

from petscsweep.version import __version__ as __version__

if TYPE_CHECKING:
    from petscsweep.api import Results, load_results, read_log
    from petscsweep.errors import UserError
    from petscsweep.paths import SNAKEFILE

__all__ = ["SNAKEFILE", "Results", "UserError", "load_results", "read_log"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that commands do not pay for the notebook API.
    if name not in __all__:
        raise AttributeError(name)
    from petscsweep import api

    return getattr(api, name)
