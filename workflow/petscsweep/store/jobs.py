"""The record of each submitted job, which lets a later command find it again."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from petscsweep.files import list_folder, read_text, write_file
from petscsweep.model import DIGEST_LENGTH, Cell
from petscsweep.store.folder import Folder
from petscsweep.store.records import CellState
from petscsweep.store.runs import mark_stopped

FINISHED = "finished"
_NAME = re.compile(r"job(\d{1,9})-n\d+")


class Ticket(msgspec.Struct, frozen=True):
    """job.json. It is on disk before the scheduler hears of the job."""

    queue_name: str
    cells: list[str]


class Steps(NamedTuple):
    lines: list[list[str]]
    end: int


@dataclass(frozen=True)
class JobRecord:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def script(self) -> Path:
        return self.path / "job.sh"

    @property
    def output(self) -> Path:
        return self.path / f"{self.name}.out"

    @property
    def receipt(self) -> Path:
        """What the submit command printed. It writes there itself, so a kill cannot lose the job's id."""
        return self.path / "submit.out"

    @cached_property
    def ticket(self) -> Ticket | None:
        try:
            return msgspec.json.decode(read_text(self.path / "job.json"), type=Ticket)
        except msgspec.DecodeError:
            return None

    @cached_property
    def digests(self) -> frozenset[str]:
        # The script names the same cells, should the ticket be damaged.
        cells = self.ticket.cells if self.ticket else re.findall(r"^run (\S+) ", read_text(self.script), re.MULTILINE)
        return frozenset(cell.strip("'")[-DIGEST_LENGTH:] for cell in cells)

    def write_ticket(self, ticket: Ticket) -> None:
        write_file(self.path / "job.json", msgspec.json.encode(ticket), durable=True)

    def progress(self, offset: int = 0) -> Steps:
        """The script's lines: `job ID`, `start CELL RUN`, `end CELL RUN`. A negative offset is from the end."""
        try:
            with open(self.path / "progress", "rb") as stream:
                start = stream.seek(offset if offset >= 0 else max(os.fstat(stream.fileno()).st_size + offset, 0))
                whole = b"".join(stream.read().rpartition(b"\n")[:2])
        except FileNotFoundError:
            return Steps([], 0)
        lines = whole.decode(errors="replace").split("\n")
        return Steps([line.split(" ") for line in lines if line], start + len(whole))

    def run_in_flight(self) -> tuple[str, str] | None:
        last = self.progress(-1000).lines[-1:]
        return (last[0][1], last[0][2]) if last and len(last[0]) == 3 and last[0][0] == "start" else None

    def ending(self) -> str | None:
        return read_text(self.path / "ended").strip() or None

    def close(self, folder: Folder, cause: str, reason: str, detail: str) -> None:
        if run := self.run_in_flight():
            mark_stopped(f"{folder.cells}/{run[0]}/{run[1]}.info", reason, detail)
        write_file(self.path / "ended", f"{cause}\n")


def open_jobs(folder: Folder) -> list[JobRecord]:
    """Those not known to have ended."""
    records = [JobRecord(folder.jobs / name) for name in sorted(list_folder(folder.jobs)) if _NAME.fullmatch(name)]
    return [
        record for record in records if not record.ending() and (record.receipt.exists() or record.progress(-100).lines)
    ]


def last_job_number(folder: Folder) -> int:
    return max((int(found[1]) for found in map(_NAME.fullmatch, list_folder(folder.jobs)) if found), default=0)


def job_name(number: int, nodes: int) -> str:
    return f"job{number:03d}-n{nodes}"


class Activity:
    """Which cells are in a job, as the files tell it."""

    def __init__(self, jobs: list[JobRecord]) -> None:
        self.job_of = {digest: job.name for job in jobs for digest in job.digests}
        self.running = {run[0][-DIGEST_LENGTH:] for job in jobs if (run := job.run_in_flight())}

    def status(self, cell: Cell, state: CellState, is_stale: bool) -> str:
        if is_stale and (state.outcome == "done" or cell.digest not in self.job_of):
            return "stale"
        if state.outcome != "open":
            return state.outcome
        return "running" if cell.digest in self.running else "queued" if cell.digest in self.job_of else "pending"
