"""What the batch systems share: one command each to submit, to query and to cancel."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from petscsweep.errors import UserError
from petscsweep.files import read_text
from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.schedulers.base import QueueFull, Scheduler, Unreachable, is_locked
from petscsweep.model.states import JobState

QUERY_TIME_LIMIT = 60


class Listed(NamedTuple):
    id: str
    name: str
    state: JobState


class BatchScheduler(Scheduler, ABC):
    submit_command: ClassVar[tuple[str, ...]]
    query_command: ClassVar[tuple[str, ...]]
    query_variables: ClassVar[str]  # the prefix of the environment variables that would change the listing
    cancel_command: ClassVar[str]
    job_id: ClassVar[re.Pattern[str]]
    queue_full: ClassVar[re.Pattern[str]]
    no_answer: ClassVar[re.Pattern[str]]

    @abstractmethod
    def read_listing(self, result: subprocess.CompletedProcess[str]) -> list[Listed]: ...

    @classmethod
    def is_at_hand(cls) -> bool:
        return bool(shutil.which(cls.submit_command[0]))

    def submit(self, job: JobFiles, *, attached: bool) -> None:
        if not self.is_at_hand():
            raise UserError(
                f"{self.submit_command[0]} is not on PATH; run on a login node, or preview with `petscsweep plan`"
            )
        with open(job.script, "rb") as script, open(job.receipt, "wb") as receipt:
            fcntl.flock(receipt, fcntl.LOCK_EX)
            # In a session of its own it completes, and leaves its receipt, even if this process is killed.
            status = subprocess.call(
                self.submit_command, cwd=job.path, stdin=script, stdout=receipt, stderr=receipt, start_new_session=True
            )
        words = read_text(job.receipt).strip()
        if self.job_id.search(words):
            return
        if self.queue_full.search(words):
            raise QueueFull(words)
        if status <= 0 or self.no_answer.search(words):
            raise Unreachable(words)
        raise UserError(f"{self.submit_command[0]} rejected {job.name}:\n{words}")

    def _listed(self, jobs: Sequence[JobFiles]) -> dict[str, Listed]:
        # Looked at before the query, so that a submission which ends in between is not missed by both.
        submitting = {job.name for job in jobs if is_locked(job.receipt)}
        env = {name: value for name, value in os.environ.items() if not name.startswith(self.query_variables)}
        try:
            result = subprocess.run(
                self.query_command, capture_output=True, text=True, errors="replace", timeout=QUERY_TIME_LIMIT, env=env
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unreachable(str(error)) from None
        listing = sorted(self.read_listing(result), key=lambda entry: entry.state == JobState.ALIVE)
        by_id, by_name = {entry.id: entry for entry in listing}, {entry.name: entry for entry in listing}
        found = {name: Listed("", "", JobState.ALIVE) for name in submitting}
        for job in jobs:
            receipt = self.job_id.search(read_text(job.receipt))
            known_id = receipt[1] if receipt else job.own_id()
            name = job.ticket and job.ticket.queue_name
            entry = by_id.get(known_id) if known_id else by_name.get(name or "")
            # Ids are used again, and mean nothing on another cluster.
            if entry and (entry.name == name or not (name and entry.name)):
                found[job.name] = entry
        return found

    def states(self, jobs: Sequence[JobFiles]) -> dict[str, JobState]:
        return {name: entry.state for name, entry in self._listed(jobs).items()}

    def cancel(self, jobs: Sequence[JobFiles]) -> None:
        if ids := [entry.id for entry in self._listed(jobs).values() if entry.state == JobState.ALIVE and entry.id]:
            result = subprocess.run([self.cancel_command, *ids], capture_output=True, text=True, errors="replace")
            if result.returncode and not re.search("already (finished|complet)", result.stderr + result.stdout):
                raise Unreachable((result.stderr + result.stdout).strip())


def directive_lines(prefix: str, arguments: Iterable[str]) -> list[str]:
    """A line for each option, with the values that follow it."""
    lines: list[str] = []
    for argument in arguments:
        word = _quoted(argument)
        if argument.startswith("-") or not lines:
            lines.append(f"{prefix} {word}")
        else:
            lines[-1] += f" {word}"
    return lines


def _quoted(argument: str) -> str:
    if shlex.quote(argument) == argument or re.match(r"-[\w-]+ ", argument):  # the latter is `-q debug`, whole
        return argument
    option, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
    return f'{option}{equals}"{value}"'
