"""The launch rule. In a process of its own it can answer signals, and read logs on several cores."""

import sys
from pathlib import Path

from petscsweep.errors import UserError, describe
from petscsweep.rules.launching import launch

rule = snakemake  # noqa: F821 (Snakemake defines it)
try:
    launch(rule.params.order)
except (UserError, OSError) as error:
    Path(rule.log[0]).write_text(f"{describe(error)}\n")
    sys.exit(f"petscsweep: {describe(error)}")
Path(rule.output[0]).write_text("".join(f"{file}\n" for file in rule.input.staged))
