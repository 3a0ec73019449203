"""One invocation's work on a study: what is missing, the jobs that would do it, and each step of the DAG."""

import os
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from petscsweep.errors import UserError
from petscsweep.files import read_text, write_file
from petscsweep.launch import environment
from petscsweep.launch.builds import Builds
from petscsweep.launch.commands import Commands
from petscsweep.launch.matrices import MatrixInput
from petscsweep.launch.packing import Job, check_budget, pack, state_cost
from petscsweep.launch.schedulers import scheduler_for
from petscsweep.launch.script import ScriptWriter, shell_line
from petscsweep.launch.tracker import Tracker
from petscsweep.model import Cell
from petscsweep.store.folder import Folder
from petscsweep.store.jobs import Activity, last_job_number
from petscsweep.store.ledger import Ledger, fresh_attempt
from petscsweep.store.records import CellState
from petscsweep.store.runs import attempt_mark
from petscsweep.study.load import Study


class Sweep:
    """Nothing is written before `begin`, so a dry run is a Sweep that never begins."""

    def __init__(self, study: Study, folder: Folder) -> None:
        self.study, self.folder = study, folder
        folder.check_holds(study.manifest)
        self.ledger = Ledger(folder, study.manifest)
        self.tracker = Tracker(folder, scheduler_for(study.site.scheduler))
        self.commands = Commands(study)
        self.cells: list[Cell] = []
        self.jobs: list[Job] = []
        self._reopened: dict[str, CellState] = {}
        self._jobs_before = self._last_number = last_job_number(folder)
        self._writers: dict[str, ScriptWriter] = {}
        self._rerun_file = folder.path / "rerun.json"
        self._rerun_request: dict[str, int] = {}
        self._builds = Builds(self.commands, self.ledger)

    def select(self, cells: list[Cell], *, again: bool = False) -> None:
        """Plans what these cells lack. With `again`, those that are finished, or begun by another build, start over."""
        self.cells = cells
        if again:
            self._reopen(cells)
        self.jobs = self.plan(cells)

    def _earlier_rerun(self) -> dict[str, int]:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(read_text(self._rerun_file), type=dict[str, int])
        return {}

    def interrupted_rerun(self, cells: list[Cell]) -> list[Cell]:
        """Those of these cells that a killed rerun had taken on, if it left any unfinished."""
        earlier = self._earlier_rerun()
        taken = [cell for cell in cells if cell.digest in earlier]
        return taken if any(self.state(cell).outcome == "open" for cell in taken) else []

    def _reopen(self, cells: list[Cell]) -> None:
        earlier = self._earlier_rerun()
        # A rerun that was killed is carried on by the same command, not started over.
        resumed = earlier.keys() == {cell.digest for cell in cells}
        claimed = Activity(self.tracker.jobs).job_of
        for cell in cells:
            state = self.ledger.state(cell)
            if state.outcome == "open":
                starts_over = cell.digest not in claimed and self._builds.is_outdated(cell)
            else:
                starts_over = not (resumed and state.attempt >= earlier[cell.digest])
            if starts_over:
                state = self._reopened[cell.digest] = fresh_attempt(cell, state)
            self._rerun_request[cell.digest] = state.attempt

    def state(self, cell: Cell) -> CellState:
        return self._reopened.get(cell.digest) or self.ledger.state(cell)

    def plan(self, cells: list[Cell]) -> list[Job]:
        claimed = Activity(self.tracker.jobs).job_of
        states = ((cell, self.state(cell)) for cell in cells if cell.digest not in claimed)
        jobs = pack(self.study, ((cell, state) for cell, state in states if state.missing), self._last_number + 1)
        check_budget(self.study, jobs)
        self._last_number += len(jobs)
        if jobs:
            writer = ScriptWriter(self.study, self.folder, self.commands, wave=jobs[0].name)
            self._writers |= {job.name: writer for job in jobs}
        return jobs

    @property
    def has_work(self) -> bool:
        selected = {cell.digest for cell in self.cells}
        return bool(self.jobs) or any(not job.digests.isdisjoint(selected) for job in self.tracker.jobs)

    @property
    def all_done(self) -> bool:
        return all(self.state(cell).outcome == "done" for cell in self.cells)

    def summary(self) -> str:
        lines = [state_cost(self.study, self.jobs) if self.jobs else "Nothing new to launch"]
        if self.tracker.jobs:
            lines.append(f"Already submitted: {', '.join(job.name for job in self.tracker.jobs)}")
        site = self.study.site
        if self.jobs and site.retired:
            lines.append(f"Note: {site.name} was retired on {site.retired}")
        sharing = any(w.cell.on_gpu and w.cell.gpus and w.cell.ranks != w.cell.gpus for j in self.jobs for w in j.work)
        if sharing and site.gpu_vendor == "nvidia" and not site.has_mps:
            lines.append("Note: ranks will share a GPU and the site has no mps_args; without MPS they take turns on it")
        if site.gpu_vendor == "amd" and any(w.cell.params.get("backend") == "cuda" for j in self.jobs for w in j.work):
            lines.append(f"Note: {site.name} has AMD GPUs, where backend cuda will fail; use hip or kokkos")
        lines += [
            f"Note: {code} has changed since some cells ran, and new runs are not compared with theirs; `rerun` them"
            for code in self._changed_programs
        ]
        return "\n".join(lines)

    @cached_property
    def _changed_programs(self) -> list[str]:
        """Cells that are not selected count too, because they share series with those that are."""
        cases = {cell.case for cell in self.cells}
        related = (cell for cell in self.study.manifest.cells if cell.case in cases)
        return self._builds.changed_programs(cell for cell in related if cell.digest not in self._reopened)

    def script(self, job: Job) -> str:
        return self._writers[job.name].render(job)

    def launch_lines(self, job: Job) -> str:
        return "\n".join(f"# {work.cell.id}\n{shell_line(self.commands.launch(work.cell))}" for work in job.work)

    @cached_property
    def matrices(self) -> list[MatrixInput]:
        cells = (w.cell for job in self.jobs for w in job.work if self.study.specs[w.cell.case].case.program == "spmm")
        return list({matrix: None for cell in cells if (matrix := self.commands.launch(cell).matrix)})

    @property
    def needs_environment(self) -> bool:
        return bool(self.jobs) and self.study.site.brings_petsc and not environment.ready_mark().exists()

    def check_inputs(self) -> None:
        """A missing file is found here, not after the wait in the queue."""
        site = self.study.site
        own = (w.cell for job in self.jobs for w in job.work if self.study.specs[w.cell.case].command)
        programs = {self.commands.launch(cell).program[0] for cell in own} | {site.python, site.mpiexec}
        programs -= {self.commands.python} if site.brings_petsc else set()
        for program in sorted(filter(None, programs if self.jobs else ())):
            if os.path.isabs(program) and not (os.path.isfile(program) and os.access(program, os.X_OK)):
                raise UserError(
                    f"{self.study.path}: {program} is missing or not executable; build it, or correct its path"
                )
        for matrix in self.matrices:
            if matrix.file and not matrix.file.is_file():
                raise UserError(
                    f"{self.study.path}: matrix: there is no file {matrix.file}; a path is relative to the study"
                )

    def begin(self) -> None:
        self.check_inputs()
        self.folder.lock()
        if last_job_number(self.folder) != self._jobs_before:
            raise UserError(f"another petscsweep submitted jobs for {self.folder.path} just now; run this again")
        self.folder.write_manifest(self.study.manifest)
        if self._rerun_request:
            write_file(self._rerun_file, msgspec.json.encode(self._rerun_request))
        for cell in self.cells:
            if state := self._reopened.pop(cell.digest, None):
                Path(self.folder.cells, self.folder.cell_name(cell), attempt_mark(state.attempt)).touch()
                self.ledger.look_again(cell)
        print(self.summary(), file=sys.stderr)

    def end(self) -> None:
        if self.cells and (self._rerun_request or len(self.cells) == len(self.study.manifest.cells)):
            self._rerun_file.unlink(missing_ok=True)
