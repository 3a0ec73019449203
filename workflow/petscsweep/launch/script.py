"""A job as a plain shell script, which can also be submitted by hand."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from hashlib import blake2b

from petscsweep import __version__
from petscsweep.launch.commands import THREAD_VARIABLES, Commands, Launch
from petscsweep.launch.packing import Job
from petscsweep.launch.schedulers import scheduler_for
from petscsweep.model import Cell
from petscsweep.paths import PACKAGE, SCRIPTS
from petscsweep.store.folder import Folder
from petscsweep.store.runs import KERNELS
from petscsweep.study.load import Study
from petscsweep.study.recipe import GPU_TIME
from petscsweep.study.settings import settings_of, sourced_files

MAX_OUTPUT = 2 * 1024**3

quote = lru_cache(maxsize=1 << 14)(shlex.quote)


def shell_line(launch: Launch) -> str:
    return _joined([*(f"{name}={value}" for name, value in launch.env.items()), *launch.prefix, *launch.program])


def _joined(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def queue_name(folder: Folder, job: Job) -> str:
    """Unique to this results folder, so that the job can be found by name if its id was never recorded."""
    study = re.sub(r"[^A-Za-z0-9_-]+", "_", folder.path.name)[:30]
    return f"petscsweep.{study}.{_digest(os.fsencode(folder.path))}.{job.name}"


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=4).hexdigest()


@cache
def _functions() -> str:
    return (PACKAGE / "launch" / "job_functions.sh").read_text().partition("\n")[2]


class ScriptWriter:
    """`wave` names the jobs planned together. They tell each other of a backend that PETSc lacks."""

    def __init__(self, study: Study, folder: Folder, commands: Commands, wave: str) -> None:
        self.study, self.site, self.folder, self.commands = study, study.site, folder, commands
        self._backend_key = cache(lambda *key: f"{wave}-{_digest(repr(key).encode())}")
        self._abouts: dict[object, tuple[str, str]] = {}

    def render(self, job: Job) -> str:
        return "\n".join([*self._head(job), _functions(), *self._setup(), *self._body(job), "finish", ""])

    def _head(self, job: Job) -> Iterator[str]:
        local = self.site.is_local
        yield "#!/bin/bash"
        yield from scheduler_for(self.site.scheduler).directives(self.study, job, queue_name(self.folder, job))
        yield f"# Written by petscsweep {__version__}. The launch lines are at the end."
        yield f"job={job.name}"
        yield f"results={quote(str(self.folder.path))}"
        yield f"workdir={quote(str(self.study.path.absolute().parent))}"
        yield f"wall_time={0 if local else job.wall_time} tick={2 if local else 5} grace={0 if local else 3}"
        yield "cores=$(OMP_NUM_THREADS='' nproc)" if local else "cores=0"
        yield f"max_output=${{PETSCSWEEP_MAX_OUTPUT:-{MAX_OUTPUT}}}"
        yield f"check_placement=({_joined(self._probe())})"
        yield f"record_runs=({_joined([self.commands.python, '-ES', str(SCRIPTS / 'recorder.py')])})"
        yield ""

    def _probe(self) -> list[str]:
        return [self.commands.python, "-S", str(SCRIPTS / "placement.py")]

    def _setup(self) -> Iterator[str]:
        yield "# ---- This job. ----"
        yield "begin"
        if self.site.is_local and (folder := os.path.dirname(self.commands.python)):
            yield f'export PATH={quote(folder)}:"$PATH"'
        yield "# What the submitting shell had is dropped. What a setup line exports is kept."
        yield f"unset PETSC_OPTIONS PETSC_OPTIONS_YAML {' '.join(THREAD_VARIABLES)}"
        if self.site.setup:
            yield """trap '((${#BASH_SOURCE[@]} > 1)) || give_up "this setup line failed: $BASH_COMMAND"' ERR"""
            yield from self.site.setup
            yield "trap - ERR"
            yield "set +eu"
        yield "export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}"
        yield "export " + " ".join(f"{name}=${{{name}:-$OMP_NUM_THREADS}}" for name in THREAD_VARIABLES[1:])
        yield "start_recorder"

    def _about(self, cell: Cell, launch: Launch) -> str:
        """The name of the shell variable that tells the recorder of this cell."""
        key = cell.case, bool(cell.gpus), len(launch.env), len(launch.prefix), launch.inputs
        if key not in self._abouts:
            about = {
                "case": cell.case,
                "launcher": len(launch.env),
                "program": len(launch.env) + len(launch.prefix),
                "inputs": launch.inputs,
                "sourced": sourced_files(self.site),
                "settings": settings_of(self.study.manifest.cases[cell.case], cell),
                "local": self.site.is_local,
            }
            self._abouts[key] = f"about{len(self._abouts) + 1}", json.dumps(about)
        return self._abouts[key][0]

    def _body(self, job: Job) -> Iterator[str]:
        layouts: dict[tuple[object, ...], tuple[int, Launch]] = {}
        lines: dict[str, str] = {}
        self._abouts.clear()
        for work in job.work:
            launch = self.commands.launch(work.cell)
            # A study's env can move ranks, so it is part of what is probed.
            moving = [pair for pair in launch.env.items() if re.search("VISIBLE|^(SLURM|OMPI|HYDRA|I_MPI)_", pair[0])]
            number, _ = layouts.setdefault((launch.prefix, launch.layout, *moving), (len(layouts) + 1, launch))
            backend = self._backend_key(launch.code, launch.types)
            types = quote("|".join(launch.types))
            program = f'{quote(launch.code)} "${self._about(work.cell, launch)}"'
            settings = f"{work.limit} {launch.layout.ranks} {number} {program} {backend} {types}"
            lines[work.cell.id] = f"{settings} \\\n    {shell_line(launch)}"
        yield "\n# layout NAME NODES RANKS GPUS, then the probe under that layout's launcher"
        for number, launch in layouts.values():
            layout = launch.layout
            probe = Launch(
                layout,
                launch.env,
                launch.prefix,
                self._probe() + ["--no-gpu"] * (not layout.gpus),
                "",
                ("", ""),
                None,
            )
            yield f"layout {number} {layout.nodes} {layout.ranks} {layout.gpus} \\\n    {shell_line(probe)}"
        yield "\n# For the recorder: where a launch line's launcher and program start, and what else the run depends on"
        yield from (f"{name}={shlex.quote(about)}" for name, about in self._abouts.values())
        yield "\n# run CELL RUN SECONDS RANKS LAYOUT CODE ABOUT BACKEND TYPES, then the launch line"
        for turn in job.rounds():
            for work, run in turn:
                timing = f" {GPU_TIME}" if KERNELS in run else ""
                yield f"run {shlex.quote(self.folder.cell_name(work.cell))} {run} {lines[work.cell.id]}{timing}"
