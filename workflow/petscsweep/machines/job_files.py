"""The files by which a job is handed to its scheduler, and found there again."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from petscsweep.files import read_text, write_file


class Ticket(Struct, frozen=True):
    """job.json. It is on disk before the scheduler hears of the job."""

    queue_name: str
    cells: list[str]


@dataclass(frozen=True)
class JobFiles:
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

    def write_ticket(self, ticket: Ticket) -> None:
        write_file(self.path / "job.json", msgspec.json.encode(ticket), durable=True)

    def own_id(self) -> str | None:
        """As the script wrote it on starting."""
        found = re.match(r"job (\S+)\n", read_text(self.path / "progress"))
        return found[1] if found else None
