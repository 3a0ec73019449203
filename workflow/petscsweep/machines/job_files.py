"""The files by which a job is handed to its scheduler, and found there again."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from petscsweep.files import read_text, write_file


class Ticket(Struct, frozen=True, omit_defaults=True):
    """job.json. It is on disk before the scheduler hears of the job."""

    queue_name: str
    cells: list[str]
    cluster: str = ""  # the one whose scheduler was told
    target: str = ""  # the clusters that it was asked to pass the job on to
    runs_here: bool = False  # in an allocation that was there already, and so in no queue
    by_hand: str = ""  # for a script that was only written: a hash of its work


@dataclass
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

    @property
    def search_journal(self) -> Path:
        return self.path / "search.jsonl"

    @property
    def cancel_mark(self) -> Path:
        """Holds the job's id. The script stops when it sees that, wherever it runs."""
        return self.path / "cancel-requested"

    @cached_property
    def ticket(self) -> Ticket | None:
        try:
            return msgspec.json.decode(read_text(self.path / "job.json"), type=Ticket)
        except msgspec.DecodeError:
            return None

    @property
    def runs_here(self) -> bool:
        return bool(self.ticket and self.ticket.runs_here)

    def write_ticket(self, ticket: Ticket) -> None:
        write_file(self.path / "job.json", msgspec.json.encode(ticket), durable=not ticket.by_hand)
        self.ticket = ticket

    def own_id(self) -> str | None:
        """As the script wrote it on starting, the last time that it did."""
        found = re.findall(r"^job (\S+)\n", read_text(self.path / "progress"), re.MULTILINE)
        return found[-1] if found else None
