"""One invocation's work on a study: what is missing, the jobs that would do it, and each step of the DAG."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from petscsweep.errors import UserError
from petscsweep.files import read_text, write_file
from petscsweep.launch import environment
from petscsweep.launch.commands import Commands, Launch
from petscsweep.launch.matrices import MatrixInput
from petscsweep.launch.packing import Job, check_budget, pack, state_cost
from petscsweep.launch.schedulers import scheduler_for
from petscsweep.launch.script import ScriptWriter, shell_line
from petscsweep.launch.tracker import Tracker
from petscsweep.model import Cell
from petscsweep.paths import SCRIPTS, script_module
from petscsweep.store.folder import Folder
from petscsweep.store.freshness import in_words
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
        self._stale: dict[str, list[str]] = {}  # by digest, the causes
        self._renewed: set[str] = set()
        self._kept: set[str] = set()
        self.ledger.freshness.may_write = False

    def select(self, cells: list[Cell], *, again: bool = False, keep_stale: bool = False) -> None:
        """Plans what these cells lack. Stale ones start over, and with `again` so do all that are finished."""
        self.cells = cells
        cases, claimed = {cell.case for cell in cells}, Activity(self.tracker.jobs).job_of
        # Cells that are not selected count too, because they share series with those that are.
        related = (cell for cell in self.study.manifest.cells if cell.case in cases and cell.digest not in claimed)
        self._stale = {cell.digest: causes for cell in related if (causes := self.ledger.stale_causes(cell))}
        for cell in (cell for cell in cells if cell.digest in self._stale):
            if keep_stale:
                self._kept.add(cell.digest)
            else:
                self._reopened[cell.digest] = fresh_attempt(cell, self.ledger.state(cell))
                self._renewed.add(cell.digest)
        if again:
            self._reopen(cells)
            self._stale = {digest: causes for digest, causes in self._stale.items() if digest not in self._renewed}
            self._renewed.clear()  # they were asked for, so they need no explanation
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
        for cell in cells:
            state = self.state(cell)
            if state.outcome != "open" and not (resumed and state.attempt >= earlier[cell.digest]):
                state = self._reopened[cell.digest] = fresh_attempt(cell, state)
            self._rerun_request[cell.digest] = state.attempt

    def state(self, cell: Cell) -> CellState:
        return self._reopened.get(cell.digest) or self.ledger.state(cell)

    def plan(self, cells: list[Cell]) -> list[Job]:
        barred = Activity(self.tracker.jobs).job_of.keys() | self._kept
        states = ((cell, self.state(cell)) for cell in cells if cell.digest not in barred)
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
        """A cell whose program changed while it ran is not."""
        wanted = (cell for cell in self.cells if cell.digest not in self._kept)
        return all(self.state(cell).outcome == "done" and not self.ledger.stale_causes(cell) for cell in wanted)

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
        return "\n".join([*lines, *self._stale_notes()])

    def _stale_notes(self) -> list[str]:
        fates = {
            "They are measured again, as a new attempt; --keep-stale leaves them": self._renewed,
            "They are left as they are, and share no median or series with new runs": self._stale.keys()
            - self._renewed,
        }
        notes = []
        for fate, digests in fates.items():
            causes = (cause for digest, own in self._stale.items() if digest in digests for cause in own)
            if digests:
                notes.append(f"{len(digests):,} cell(s) are stale: {in_words(causes)}. {fate}")
        return notes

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

    @cached_property
    def _own_launches(self) -> list[Launch]:
        cells = (w.cell for job in self.jobs for w in job.work if self.study.specs[w.cell.case].command)
        return list(map(self.commands.launch, cells))

    def _read_large_files(self) -> None:
        """A job needs their hashes, and would keep all its nodes waiting while it read them."""
        folder, results = str(self.study.path.parent), str(self.folder.path)
        words = {word: None for launch in self._own_launches for word in (*launch.program, *launch.env.values())}
        patterns = {pattern for launch in self._own_launches for pattern in launch.inputs}
        paths = script_module("contents").matches_of(patterns, folder, results)
        paths += [str(matrix.file) for matrix in self.matrices if matrix.file]
        if words or paths:
            listed = os.fsencode("\0".join([*words, *paths]))
            subprocess.run([sys.executable, "-ES", SCRIPTS / "ingredients.py", results], input=listed, cwd=folder)

    def check_inputs(self) -> None:
        """A missing file is found here, not after the wait in the queue."""
        site = self.study.site
        programs = {launch.program[0] for launch in self._own_launches} | {site.python, site.mpiexec}
        programs -= {self.commands.python} if site.brings_petsc else set()
        for program in sorted(filter(None, programs if self.jobs else ())):
            if os.path.isabs(program) and not (os.path.isfile(program) and os.access(program, os.X_OK)):
                raise UserError(
                    f"{self.study.path}: {program} is missing or not executable; build it, or correct its path"
                )
        for pattern in {pattern: None for launch in self._own_launches for pattern in launch.inputs}:
            if not script_module("contents").matches_of([pattern], str(self.study.path.parent), str(self.folder.path)):
                raise UserError(
                    f"{self.study.path}: inputs: no file matches {pattern}; a path is relative to the study"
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
        self.ledger.freshness.keep_hashes()
        if self._rerun_request:
            write_file(self._rerun_file, msgspec.json.encode(self._rerun_request))
        for cell in self.cells:
            if state := self._reopened.pop(cell.digest, None):
                Path(self.folder.cells, self.folder.cell_name(cell), attempt_mark(state.attempt)).touch()
                self.ledger.look_again(cell)
        print(self.summary(), file=sys.stderr)
        if not self.study.site.is_local:
            self._read_large_files()

    def end(self) -> None:
        if self.cells and (self._rerun_request or len(self.cells) == len(self.study.manifest.cells)):
            self._rerun_file.unlink(missing_ok=True)
