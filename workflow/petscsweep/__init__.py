"""PETSc scaling studies: launch lines, logs, tables and diagnoses."""

from petscsweep.version import __version__ as __version__
lazy from petscsweep.api import Results, load_results, read_log
lazy from petscsweep.errors import UserError
lazy from petscsweep.paths import SNAKEFILE

__all__ = ["SNAKEFILE", "Results", "UserError", "load_results", "read_log"]
