"""The lines of a job script that probe its layouts and launch its runs."""

import json
import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from petscsweep.execute.commands import Commands, Launch, quote
from petscsweep.machines.environment import site_python
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.site import Site
from petscsweep.model.cells import Cell
from petscsweep.model.options import GPU_TIME
from petscsweep.paths import SCRIPTS
from petscsweep.store.folder import folder_name
from petscsweep.store.runs import KERNELS
from petscsweep.study.builds import Build
from petscsweep.study.load import Study
from petscsweep.study.settings import PART_OF_A_NODE, settings_of, sourced_files
from petscsweep.text import digest_of

_PLACING = tuple(prefix for launcher in LAUNCHERS.values() for prefix in launcher.variable_prefixes)
_backend_name = lru_cache(maxsize=256)(digest_of)


class Surroundings(NamedTuple):
    """Shell variables that hold for the lines after them. job_functions.sh explains each."""

    run_build: str = ""
    run_folder: str = ""
    run_input: str = ""


class _Prepared(NamedTuple):
    settings: str
    line: str
    surroundings: Surroundings


def probe_of(site: Site) -> list[str]:
    return [site_python(site), "-S", str(SCRIPTS / "placement.py")]


def build_number(study: Study, build: Build) -> int:
    """A name could hold anything."""
    return list(study.document.data["builds"]).index(build.name) + 1


class RunLines:
    """For one job. The jobs of one `wave` tell each other of a backend that PETSc lacks."""

    def __init__(self, commands: Commands, cell_folders: Mapping[str, str], wave: str, *, is_here: bool) -> None:
        self.commands, self.study, self.site = commands, commands.study, commands.site
        self.cell_folders, self.wave, self.is_here = cell_folders, wave, is_here
        self._layouts: dict[object, int] = {}
        self._abouts: dict[object, str] = {}
        self._unprobed: list[tuple[int, Launch]] = []
        self._unsaid: list[str] = []
        self._prepared: dict[str, _Prepared] = {}
        self._surroundings = Surroundings()

    def prepare(self, cell: Cell, limit: int, needs: int) -> None:
        """Its runs need whatever `new_layouts` and `new_abouts` give next."""
        spec, launch = self.study.spec(cell), self.commands.launch(cell)
        build = self._build_of(launch)
        backend = f"{self.wave}-{_backend_name((launch.code, launch.types, build), 4)}"
        program = f'{quote(launch.code)} "${self._about(cell, launch)}"'
        types = quote("|".join(launch.types))
        settings = f"{limit} {needs} {launch.layout.ranks} {self._layout(launch)} {program} {backend} {types}"
        folder = "entered" if spec.is_per_run else "made" if "run_dir" in spec.run_placeholders else ""
        self._prepared[cell.id] = _Prepared(settings, launch.shell_line(), Surroundings(build, folder, launch.stdin))

    def new_layouts(self) -> Iterator[str]:
        unprobed, self._unprobed = self._unprobed, []
        for number, launch in unprobed:
            layout, program = launch.layout, probe_of(self.commands.site_of(launch.build))
            probe = replace(launch, prefix=[], program=program if layout.gpus else [*program, "--no-gpu"])
            change = self._change_to(Surroundings(self._build_of(launch)))
            yield f"{change}layout {number} {layout.nodes} {layout.ranks} {layout.gpus} \\\n    {probe.shell_line()}"

    def new_abouts(self) -> list[str]:
        unsaid, self._unsaid = self._unsaid, []
        return unsaid

    def run(self, cell: Cell, run: str) -> str:
        settings, line, surroundings = self._prepared[cell.id]
        if self.study.spec(cell).run_placeholders:
            line = self.commands.launch(cell, run).shell_line()
        timing = f" {GPU_TIME}" if KERNELS in run else ""
        folder = shlex.quote(folder_name(cell, self.cell_folders))
        return f"{self._change_to(surroundings)}run {folder} {run} {settings} \\\n    {line}{timing}"

    def _build_of(self, launch: Launch) -> str:
        return str(build_number(self.study, launch.build)) if launch.build else ""

    def _change_to(self, wanted: Surroundings) -> str:
        if wanted == self._surroundings:
            return ""
        pairs = zip(wanted._fields, wanted, self._surroundings, strict=True)
        self._surroundings = wanted
        return " ".join(f"{name}={quote(new)}" for name, new, old in pairs if new != old) + "\n"

    def _layout(self, launch: Launch) -> int:
        # A study's env can move ranks, so it is part of what is probed.
        moving = [pair for pair in launch.env.items() if "VISIBLE" in pair[0] or pair[0].startswith(_PLACING)]
        key = (launch.launcher, launch.layout, self._build_of(launch), *moving)
        if key not in self._layouts:
            self._layouts[key] = len(self._layouts) + 1
            self._unprobed.append((self._layouts[key], launch))
        return self._layouts[key]

    def _about(self, cell: Cell, launch: Launch) -> str:
        """The name of the shell variable that tells the recorder of this cell."""
        key = cell.case, bool(cell.gpus), len(launch.env), len(launch.launcher), launch.inputs, self._build_of(launch)
        if key not in self._abouts:
            spec = self.study.spec(cell)
            part = {PART_OF_A_NODE: "part"} if spec.site.exclusive and not self.site.exclusive else {}
            about = {
                "case": cell.case,
                "launcher": len(launch.env),
                "program": len(launch.env) + len(launch.launcher),
                "inputs": launch.inputs,
                "sourced": sourced_files(self.commands.site_of(launch.build)),
                "settings": settings_of(spec.case, cell) | part,
                "local": self.site.is_this_machine,
                "here": self.is_here,
                "own_folder": spec.is_per_run,
            }
            self._abouts[key] = f"about{len(self._abouts) + 1}"
            self._unsaid.append(f"{self._abouts[key]}={shlex.quote(json.dumps(about))}")
        return self._abouts[key]
