"""A job as a plain shell script, which can also be submitted by hand."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from math import ceil

import msgspec

from petscsweep.execute.commands import THREAD_VARIABLES, Commands, Launch, quote, shell_words
from petscsweep.machines.job_files import JobFiles, Ticket
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.schedulers import SCHEDULERS
from petscsweep.machines.schedulers.base import Allocation
from petscsweep.machines.site import Room
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell
from petscsweep.model.options import GPU_TIME
from petscsweep.paths import PACKAGE, SCRIPTS
from petscsweep.plan.packing import Job, Work
from petscsweep.store.folder import Folder, folder_name
from petscsweep.store.runs import KERNELS
from petscsweep.study.load import Study
from petscsweep.study.settings import PART_OF_A_NODE, settings_of, sourced_files
from petscsweep.version import __version__

MAX_OUTPUT = 2 * 1024**3
FOR_THE_TABLES = 10  # seconds of an allocation that its jobs leave to petscsweep


def queue_name(folder: Folder, job: Job) -> str:
    """Unique to this results folder, so that the job can be found by name if its id was never recorded."""
    study = re.sub(r"[^A-Za-z0-9_-]+", "_", folder.path.name)[:30]
    return f"petscsweep.{study}.{_digest(os.fsencode(folder.path))}.{job.name}"


def ticket_of(folder: Folder, job: Job) -> Ticket:
    return Ticket(queue_name(folder, job), [work.cell.id for work in job.work])


def allocation_of(study: Study, folder: Folder, job: Job) -> Allocation:
    site = study.site
    return Allocation(
        queue_name=queue_name(folder, job),
        output=JobFiles(folder.jobs / job.name).output,
        nodes=job.nodes,
        wall_time=job.wall_time,
        account=study.account,
        queue=job.queue,
        is_queue_chosen=bool(study.queue),
        ranks_per_node=job.ranks_per_node,
        cores_per_node=job.shape.cores_per_node or site.cores_per_node or 1,
        gpus_per_node=(job.shape.gpus_per_node or site.gpus_per_node) if job.uses_gpus else 0,
        mps=job.shape.mps,
    )


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=4).hexdigest()


@cache
def _functions() -> str:
    return (PACKAGE / "execute" / "job_functions.sh").read_text().partition("\n")[2]


class ScriptWriter:
    def __init__(self, commands: Commands, folder: Folder, snapshot: Snapshot, room: Room | None = None) -> None:
        """With `room`, the scripts are for the allocation that this shell is in."""
        self.room, self._created = room, time.monotonic()
        self.scheduler = SCHEDULERS[commands.site.scheduler]
        self.study, self.site, self.commands, self.folder = commands.study, commands.site, commands, folder
        self.cell_folders = snapshot.cell_folders
        # The jobs of one command tell each other of a backend that PETSc lacks, by files that start with this.
        wave = f"job{snapshot.last_job_number + 1:03d}"
        self._backend_key = cache(lambda *key: f"{wave}-{_digest(repr(key).encode())}")
        self._abouts: dict[object, tuple[str, str]] = {}

    def render(self, job: Job) -> str:
        return "\n".join([*self._head(job), _functions(), *self._setup(), *self._body(job), "finish", ""])

    def _head(self, job: Job) -> Iterator[str]:
        scheduler, site = self.scheduler, self.site
        yield scheduler.shebang
        if site.has_queue:
            yield from scheduler.directives(site, allocation_of(self.study, self.folder, job))
        yield f"# Written by petscsweep {__version__}. The launch lines are at the end."
        yield f"job={job.name} job_id={scheduler.job_id_in_shell if site.has_queue else '$$'}"
        yield f"results={quote(str(self.folder.path))}"
        yield f"workdir={quote(str(self.study.path.parent))}"
        pace = "tick=2 grace=0" if site.is_this_machine else "tick=5 grace=3"
        yield f"wall_time={self._wall_time(job)} {pace} must_launch={int(not self.room)}"
        yield "cores=$(OMP_NUM_THREADS='' nproc)" if site.is_this_machine else "cores=0"
        yield f"max_output=${{PETSCSWEEP_MAX_OUTPUT:-{MAX_OUTPUT}}}"
        yield f"check_placement=({shell_words(self._probe())})"
        yield f"record_runs=({shell_words([self.commands.python, '-ES', str(SCRIPTS / 'recorder.py')])})"
        yield ""

    def _wall_time(self, job: Job) -> int:
        """0 for none."""
        if self.room and self.room.seconds_left is not None:
            return max(int(self.room.seconds_left - (time.monotonic() - self._created)) - FOR_THE_TABLES, 1)
        return job.wall_time if self.site.has_queue else 0

    def _needs(self, work: Work) -> int:
        """The seconds that must be left for a run to start. Here there is no later job, so any run may try."""
        allowed = work.time
        return min(ceil(allowed.estimate.seconds or 0), allowed.limit - 1) if self.room else allowed.reserved

    def _probe(self) -> list[str]:
        return [self.commands.python, "-S", str(SCRIPTS / "placement.py")]

    def _setup(self) -> Iterator[str]:
        yield "# ---- This job. ----"
        yield "begin"
        if self.site.is_this_machine and (folder := os.path.dirname(self.commands.python)):
            yield f'export PATH={quote(folder)}:"$PATH"'
        yield "# What the submitting shell had is dropped. What a setup line exports is kept."
        yield f"unset PETSC_OPTIONS PETSC_OPTIONS_YAML {' '.join(THREAD_VARIABLES)}"
        yield f"unset {' '.join(name for launcher in LAUNCHERS.values() for name in launcher.rank_variables)}"
        yield from self.scheduler.prologue(here=bool(self.room))
        if self.site.setup:
            yield """trap '((${#BASH_SOURCE[@]} > 1)) || give_up "this setup line failed: $BASH_COMMAND"' ERR"""
            yield from self.site.setup
            yield "trap - ERR"
            yield "set +eu"
        if self.site.is_this_machine and not LAUNCHERS[self.site.launcher].needs_scheduler:
            yield "# Else, from inside a batch job, mpiexec would start the ranks on that job's nodes."
            yield f"unset {' '.join(name for scheduler in SCHEDULERS.values() for name in scheduler.host_variables)}"
        yield "export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}"
        yield "export " + " ".join(f"{name}=${{{name}:-$OMP_NUM_THREADS}}" for name in THREAD_VARIABLES[1:])
        yield "start_recorder"

    def _about(self, cell: Cell, launch: Launch) -> str:
        """The name of the shell variable that tells the recorder of this cell."""
        key = cell.case, bool(cell.gpus), len(launch.env), len(launch.prefix), launch.inputs
        if key not in self._abouts:
            spec = self.study.spec(cell)
            part = {PART_OF_A_NODE: "part"} if spec.site.exclusive and not self.site.exclusive else {}
            about = {
                "case": cell.case,
                "launcher": len(launch.env),
                "program": len(launch.env) + len(launch.prefix),
                "inputs": launch.inputs,
                "sourced": sourced_files(self.site),
                "settings": settings_of(spec.case, cell) | part,
                "local": self.site.is_this_machine,
                "here": bool(self.room),
            }
            self._abouts[key] = f"about{len(self._abouts) + 1}", json.dumps(about)
        return self._abouts[key][0]

    def _body(self, job: Job) -> Iterator[str]:
        layouts: dict[tuple[object, ...], tuple[int, Launch]] = {}
        lines: dict[str, str] = {}
        placing = tuple(prefix for launcher in LAUNCHERS.values() for prefix in launcher.variable_prefixes)
        self._abouts.clear()
        for work in job.work:
            launch = self.commands.launch(work.cell)
            # A study's env can move ranks, so it is part of what is probed.
            moving = [pair for pair in launch.env.items() if "VISIBLE" in pair[0] or pair[0].startswith(placing)]
            number, _ = layouts.setdefault((launch.prefix, launch.layout, *moving), (len(layouts) + 1, launch))
            backend = self._backend_key(launch.code, launch.types)
            types = quote("|".join(launch.types))
            program = f'{quote(launch.code)} "${self._about(work.cell, launch)}"'
            settings = (
                f"{work.time.limit} {self._needs(work)} {launch.layout.ranks} {number} {program} {backend} {types}"
            )
            lines[work.cell.id] = f"{settings} \\\n    {launch.shell_line()}"
        yield "\n# layout NAME NODES RANKS GPUS, then the probe under that layout's launcher"
        for number, launch in layouts.values():
            layout = launch.layout
            probe = msgspec.structs.replace(
                launch, program=self._probe() if layout.gpus else [*self._probe(), "--no-gpu"]
            )
            yield f"layout {number} {layout.nodes} {layout.ranks} {layout.gpus} \\\n    {probe.shell_line()}"
        yield "\n# For the recorder: where a launch line's launcher and program start, and what else the run depends on"
        yield from (f"{name}={shlex.quote(about)}" for name, about in self._abouts.values())
        yield "\n# run CELL RUN LIMIT NEEDS RANKS LAYOUT CODE ABOUT BACKEND TYPES, then the launch line"
        for turn in job.rounds():
            for work, run in turn:
                timing = f" {GPU_TIME}" if KERNELS in run else ""
                folder = folder_name(work.cell, self.cell_folders)
                yield f"run {shlex.quote(folder)} {run} {lines[work.cell.id]}{timing}"
