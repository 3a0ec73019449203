"""The record of each submitted job, which lets a later command find it again."""

import os
import re
from functools import cached_property
from typing import NamedTuple

from petscsweep.files import list_folder, read_text, write_file
from petscsweep.machines.job_files import JobFiles
from petscsweep.model.cells import DIGEST_LENGTH
from petscsweep.model.states import Failure, JobState
from petscsweep.store.folder import Folder
from petscsweep.store.runs import mark_stopped

_NAME = re.compile(r"job(\d{1,9})-n\d+")


class Step(NamedTuple):
    """A line of a job's progress: one of its runs has started, or ended."""

    has_ended: bool
    cell: str  # its folder
    run: str


class JobRecord(JobFiles):
    @cached_property
    def digests(self) -> frozenset[str]:
        # The script names the same cells, should the ticket be damaged.
        cells = self.ticket.cells if self.ticket else re.findall(r"^run (\S+) ", read_text(self.script), re.MULTILINE)
        return frozenset(cell.strip("'")[-DIGEST_LENGTH:] for cell in cells)

    def steps(self, offset: int = 0) -> tuple[list[Step], int]:
        """Those after `offset`, which is from the end if negative, and the offset for the next call."""
        try:
            with open(self.path / "progress", "rb") as stream:
                start = stream.seek(offset if offset >= 0 else max(os.fstat(stream.fileno()).st_size + offset, 0))
                whole = b"".join(stream.read().rpartition(b"\n")[:2])
        except FileNotFoundError:
            return [], 0
        lines = re.findall(r"^(start|end) (\S+) (\S+)$", whole.decode(errors="replace"), re.MULTILINE)
        return [Step(word == "end", cell, run) for word, cell, run in lines], start + len(whole)

    def run_in_flight(self) -> Step | None:
        steps, _ = self.steps(-1000)
        return steps[-1] if steps and not steps[-1].has_ended else None

    def ending(self) -> JobState | None:
        word = read_text(self.path / "ended").strip()
        return JobState(word) if word else None

    def close(self, folder: Folder, ending: JobState, of_run: Failure) -> None:
        if step := self.run_in_flight():
            mark_stopped(f"{folder.cells}/{step.cell}", step.run, of_run)
        write_file(self.path / "ended", f"{ending}\n")


def open_jobs(folder: Folder) -> list[JobRecord]:
    """Those not known to have ended."""
    jobs = [JobRecord(folder.jobs / name) for name in sorted(list_folder(folder.jobs)) if _NAME.fullmatch(name)]
    return [job for job in jobs if not job.ending() and (job.receipt.exists() or job.own_id())]


def last_job_number(folder: Folder) -> int:
    return max((int(found[1]) for found in map(_NAME.fullmatch, list_folder(folder.jobs)) if found), default=0)


def job_name(number: int, nodes: int) -> str:
    return f"job{number:03d}-n{nodes}"
