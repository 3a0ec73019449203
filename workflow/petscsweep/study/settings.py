"""The site settings that can change a run's time. Each run records them, so that a change makes its cell stale."""

import os
import re
from pathlib import Path

from petscsweep.machines.schedulers import SCHEDULERS
from petscsweep.machines.site import Site
from petscsweep.model.cells import Case, Cell, as_text
from petscsweep.text import digest_of

# Recorded by a run under --here on part of a node. It parts that run from the others, and does not make it stale.
PART_OF_A_NODE = "share of a node"
_ALWAYS = ("setup", "launcher", "launcher_args", "mpiexec", "mpi", "cores_per_node", "select")
_ON_GPUS = ("gpus_per_node", "gpu_binding", "gpu_order", "gpu_cores", "gpu_aware_args", "gpu_aware_env", "mps_args")
_SOURCED = re.compile(r"""(?:^|[;&|]\s*)\s*(?:source|\.)\s+["']?([^\s;&|"']+)""", re.MULTILINE)


def site_settings(site: Site, folder: Path, *, uses_python: bool) -> dict[str, str]:
    values = {name: getattr(site, name) for name in (*_ALWAYS, *_ON_GPUS)}
    if site.has_queue:
        values["submit_args"] = _without_bookkeeping(site)
        values["exclusive"] = None if site.exclusive else "no"
    if uses_python:
        values["python"] = site.python
    return {name: _digest(value, folder) for name, value in values.items() if value}


def settings_of(case: Case, cell: Cell) -> dict[str, str]:
    settings = case.build_settings.get(as_text(cell.params.get("build")), case.settings)
    return {name: digest for name, digest in settings.items() if cell.gpus or name not in _ON_GPUS}


def sourced_files(site: Site) -> list[str]:
    return [os.path.expanduser(path) for line in site.setup for path in _SOURCED.findall(line)]


def _without_bookkeeping(site: Site) -> list[str]:
    kept, skipping = [], False
    for word in site.submit_args:
        if word.startswith("-"):
            skipping = re.split("[= ]", word)[0] in SCHEDULERS[site.scheduler].bookkeeping_flags
        if not skipping:
            kept.append(word)
    return kept


def _digest(value: object, folder: Path) -> str:
    """The same wherever the study lies, and whoever's home it is read in."""
    if isinstance(value, str):
        value = value.removeprefix(f"{folder}/").removeprefix(f"{Path.home()}/")
    return digest_of(value, 6)
