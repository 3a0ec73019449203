"""The record of each submitted job, which lets a later command find it again."""

import os
import re
import time
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from petscsweep.files import list_folder, read_text, stat_folder, write_file
from petscsweep.machines.job_files import JobFiles
from petscsweep.model.cells import DIGEST_LENGTH
from petscsweep.model.states import Failure, JobState
from petscsweep.store.folder import Folder
from petscsweep.store.runs import mark_stopped, read_run
from petscsweep.store.search import Entry, read_journal

_NAME = re.compile(r"job(\d{1,9})-n\d+")
_BY_STATUS = {"0": JobState.FINISHED, "75": JobState.NODE_FAILURE, "143": JobState.CANCELLED}
RECENT_JOBS = 3


class Step(NamedTuple):
    """A line of a job's progress: one of its runs has started, or ended."""

    has_ended: bool
    cell: str  # its folder
    run: str

    def is_whole(self, folder: Folder) -> bool:
        """Whether the run's record and all of its log can be seen."""
        path = f"{folder.cells}/{self.cell}"
        record = read_run(path, self.run)
        try:
            return record.has_ended and (not record.bytes or os.stat(f"{path}/{self.run}.out").st_size >= record.bytes)
        except FileNotFoundError:
            return False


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
        words = read_text(self.path / "ended").split()
        return JobState(words[0]) if words else None

    def is_open(self) -> bool:
        """It was submitted, and is not known to have ended."""
        return not self.ending() and (self.receipt.exists() or bool(self.own_id()))

    def is_only_written(self) -> bool:
        """By `plan --write`. It may or may not have been submitted since."""
        return not (self.receipt.exists() or self.own_id()) and bool(self.ticket and self.ticket.by_hand)

    def own_account(self) -> JobState | None:
        """How its script says that it left."""
        status, _, _ = read_text(self.path / "exited").partition(" ")
        return _BY_STATUS.get(status, JobState.FAILED) if status else None

    def has_arrived(self, folder: Folder) -> bool:
        """Whether all that its script wrote can be seen. A shared file system shows each file in its own time."""
        words = read_text(self.path / "ended").split() or read_text(self.path / "exited").split()
        if not words:
            return False
        runs = [step for step in self.steps()[0] if step.has_ended]
        counted = int(words[-1]) if words[-1].isdecimal() else 0
        known = self.digests | {entry.cell.digest for entry in read_journal(self)}
        return len(runs) >= counted and all(s.cell[-DIGEST_LENGTH:] in known and s.is_whole(folder) for s in runs)

    def age(self) -> float:
        """Seconds since its last sign of life. The file server's clock may be ahead of this one."""
        files = stat_folder(str(self.path))[1]
        dates = [file.st_mtime for name, file in files.items() if name != self.cancel_mark.name]
        return abs(time.time() - max(dates, default=0))

    def reopen(self, job_id: str, cluster: str) -> None:
        """For a script that has been submitted by hand."""
        if self.ticket:
            self.write_ticket(replace(self.ticket, cluster=cluster))
        write_file(self.receipt, f"submitted by hand as {job_id}\n", durable=True)
        for name in ("ended", "exited", self.cancel_mark.name):
            (self.path / name).unlink(missing_ok=True)

    def close(self, folder: Folder, ending: JobState, of_run: Failure) -> None:
        if step := self.run_in_flight():
            mark_stopped(f"{folder.cells}/{step.cell}", step.run, of_run)
        write_file(self.path / "ended", f"{ending}\n")


def all_jobs(folder: Folder) -> list[JobRecord]:
    return [JobRecord(folder.jobs / name) for name in sorted(list_folder(folder.jobs)) if _NAME.fullmatch(name)]


def open_jobs(folder: Folder) -> list[JobRecord]:
    return [job for job in all_jobs(folder) if job.is_open()]


def search_entries(folder: Folder) -> list[Entry]:
    return [entry for job in all_jobs(folder) for entry in read_journal(job)]


def last_job_number(folder: Folder) -> int:
    return max((int(found[1]) for found in map(_NAME.fullmatch, list_folder(folder.jobs)) if found), default=0)


def longest_start_up(folder: Folder) -> int:
    """Seconds from the start of a job to its first run, among the last few that got that far or died trying."""
    latest = sorted(all_jobs(folder), key=lambda job: (len(job.name.partition("-")[0]), job.name), reverse=True)
    times = filter(str.isdecimal, (read_text(job.path / "start-up").strip() for job in latest))
    return max(map(int, islice(times, RECENT_JOBS)), default=0)


def job_name(number: int, nodes: int) -> str:
    return f"job{number:03d}-n{nodes}"
