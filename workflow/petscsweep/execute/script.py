"""A job as a plain shell script, which can also be submitted by hand."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from itertools import chain
from math import ceil

from petscsweep.execute.commands import THREAD_VARIABLES, Commands, quote, shell_words
from petscsweep.execute.run_lines import RunLines, build_number, probe_of
from petscsweep.execute.search_order import SearchOrder, searcher_command
from petscsweep.machines.environment import site_python
from petscsweep.machines.job_files import JobFiles, Ticket
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.schedulers import SCHEDULERS
from petscsweep.machines.schedulers.base import Allocation
from petscsweep.machines.site import Room, Site
from petscsweep.measure.snapshot import Snapshot
from petscsweep.paths import PACKAGE, SCRIPTS
from petscsweep.plan.packing import Job, Work
from petscsweep.store.folder import Folder
from petscsweep.study.builds import Build
from petscsweep.study.load import Study
from petscsweep.text import one_line
from petscsweep.version import __version__

MAX_OUTPUT = 2 * 1024**3
FOR_THE_TABLES = 10  # seconds of an allocation that its jobs leave to petscsweep
_SEARCH = (
    "\n# Each launch line is chosen when the run before it has ended, and is kept in that run's record.",
    "search",
)


def queue_name(folder: Folder, job: Job) -> str:
    """Unique to this results folder, so that the job can be found by name if its id was never recorded."""
    study = re.sub(r"[^A-Za-z0-9_-]+", "_", folder.path.name)[:30]
    place = blake2b(os.fsencode(folder.path), digest_size=4).hexdigest()
    return f"petscsweep.{study}.{place}.{job.name}"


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


@cache
def _functions_in(name: str) -> str:
    return (PACKAGE / "execute" / name).read_text().partition("\n")[2]


class ScriptWriter:
    def __init__(self, commands: Commands, snapshot: Snapshot, room: Room | None = None) -> None:
        """With `room`, the scripts are for the allocation that this shell is in."""
        self.room, self._created = room, time.monotonic()
        self.scheduler = SCHEDULERS[commands.site.scheduler]
        self.study, self.site, self.commands, self.folder = commands.study, commands.site, commands, commands.folder
        self.cell_folders = snapshot.cell_folders
        self.wave = f"job{snapshot.last_job_number + 1:03d}"

    def render(self, job: Job) -> str:
        body = _SEARCH if job.search else self._runs(job)
        parts = [self._head(job), self._functions(job), self._start(job), self._setup(job), body, ["finish", ""]]
        return "\n".join(chain(*parts))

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
        yield f"check_placement=({shell_words(probe_of(site))})"
        yield f"record_runs=({_recorder_of(site)})"
        yield ""

    def _functions(self, job: Job) -> Iterator[str]:
        yield _functions_in("job_functions.sh")
        if self._builds(job):
            yield _functions_in("build_functions.sh")
        if job.search:
            yield _functions_in("search_functions.sh")

    def _builds(self, job: Job) -> list[Build]:
        if not self.study.document.data.get("builds"):
            return []
        used = (self.study.spec(cell).build(cell.params) for cell in job.cells)
        return list({build.name: build for build in used if build}.values())

    def _wall_time(self, job: Job) -> int:
        """0 for none."""
        if self.room and self.room.seconds_left is not None:
            return max(int(self.room.seconds_left - (time.monotonic() - self._created)) - FOR_THE_TABLES, 1)
        return job.wall_time if self.site.has_queue else 0

    def _needs(self, work: Work) -> int:
        """The seconds that must be left for a run to start. Here there is no later job, so any run may try."""
        allowed = work.time
        return min(ceil(allowed.estimate.seconds or 0), allowed.limit - 1) if self.room else allowed.reserved

    def _start(self, job: Job) -> Iterator[str]:
        yield "# ---- This job. ----"
        yield "begin"
        if job.search:
            cells = [work.cell.digest for work in job.work]
            order = SearchOrder(
                self.study.frozen(), job.search.case, cells, job.search.time_limit, self.wave, self.room
            )
            yield "# The study as it was when this job was written, and the Python that petscsweep ran in."
            yield f"search_order={shlex.quote(order.as_json())}"
            yield f"start_search {shell_words(searcher_command())}"

    def _setup(self, job: Job) -> Iterator[str]:
        yield from self._python_first(self.site)
        yield "# What the submitting shell had is dropped. What a setup line exports is kept."
        yield f"unset PETSC_OPTIONS PETSC_OPTIONS_YAML {' '.join(THREAD_VARIABLES)}"
        yield f"unset {' '.join(name for launcher in LAUNCHERS.values() for name in launcher.rank_variables)}"
        yield from self.scheduler.prologue(here=bool(self.room))
        yield from _checked(self.site.setup)
        if self.site.is_this_machine and not LAUNCHERS[self.site.launcher].needs_scheduler:
            yield "# Else, from inside a batch job, mpiexec would start the ranks on that job's nodes."
            yield f"unset {' '.join(name for scheduler in SCHEDULERS.values() for name in scheduler.host_variables)}"
        for build in self._builds(job):
            yield from self._build(build)
        yield from _default_threads()

    def _python_first(self, site: Site) -> Iterator[str]:
        if site.is_this_machine and (folder := os.path.dirname(site_python(site))):
            yield f'export PATH={quote(folder)}:"$PATH"'

    def _build(self, build: Build) -> Iterator[str]:
        """Its lines run once, in a shell of their own, and what they leave is kept for its runs."""
        site, number = build.on(self.site), build_number(self.study, build)
        yield f"# The build {one_line(build.name)}"
        yield f"environments[{number}]=$({{"
        yield from self._python_first(site) if build.python else ()
        yield from _checked(build.setup)
        yield from _default_threads()
        yield f"}} >&2; print_environment {_recorder_of(site)})"
        yield f"require_build {number}"

    def _runs(self, job: Job) -> Iterator[str]:
        lines = RunLines(self.commands, self.cell_folders, self.wave, is_here=bool(self.room))
        for work in job.work:
            lines.prepare(work.cell, work.time.limit, self._needs(work))
        yield "\n# layout NAME NODES RANKS GPUS, then the probe under that layout's launcher"
        yield from lines.new_layouts()
        yield "\n# For the recorder: where a launch line's launcher and program start, and what else the run depends on"
        yield from lines.new_abouts()
        yield "\n# run CELL RUN LIMIT NEEDS RANKS LAYOUT CODE ABOUT BACKEND TYPES, then the launch line"
        yield from (lines.run(work.cell, run) for turn in job.rounds() for work, run in turn)


def _recorder_of(site: Site) -> str:
    return shell_words([site_python(site), "-ES", str(SCRIPTS / "recorder.py")])


def _checked(setup: tuple[str, ...]) -> Iterator[str]:
    if setup:
        yield """trap '((${#BASH_SOURCE[@]} > 1)) || give_up "this setup line failed: $BASH_COMMAND"' ERR"""
        yield from setup
        yield "trap - ERR"
        yield "set +eu"


def _default_threads() -> Iterator[str]:
    yield "export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}"
    yield "export " + " ".join(f"{name}=${{{name}:-$OMP_NUM_THREADS}}" for name in THREAD_VARIABLES[1:])
