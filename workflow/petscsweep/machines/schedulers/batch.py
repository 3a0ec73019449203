"""What the batch systems share: commands to submit, to query and to cancel."""

import fcntl
import os
import re
import shutil
import subprocess
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import ClassVar

from petscsweep.errors import UserError
from petscsweep.files import read_text
from petscsweep.machines.cluster import Cluster, ClusterQueue
from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.schedulers.base import Allocation, Listed, QueueFull, Unreachable, is_locked
from petscsweep.machines.schedulers.directives import DirectiveWriter
from petscsweep.machines.site import Site
from petscsweep.model.states import JobState

QUERY_TIME_LIMIT = 60
QUEUE_NAME = re.compile(r"petscsweep\.[\w-]+\.[0-9a-f]{8}\.job\d+-n\d+")
_BY_HAND = re.compile(r"^submitted by hand as (\S+)")
# These describe the GPUs of the machine that submits.
_DEVICE_VARIABLES = re.compile(r"\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK")


class BatchScheduler(DirectiveWriter):
    submit_command: ClassVar[tuple[str, ...]]
    cancel_command: ClassVar[tuple[str, ...]]
    ignored_variables: ClassVar[re.Pattern[str]]  # those that would change what its commands do
    receipt_id: ClassVar[re.Pattern[str]]
    queue_full: ClassVar[re.Pattern[str]]
    no_answer: ClassVar[re.Pattern[str]]
    has_ended: ClassVar[re.Pattern[str]]  # what the cancel command says of a job that needs no cancelling

    def __init__(self) -> None:
        self._alive: list[Listed] = []

    @abstractmethod
    def listing(self, target: str, ids: list[str]) -> list[Listed]:
        """The user's jobs that have not ended, and at least those of `ids` that it remembers."""

    @abstractmethod
    def identity(self) -> str:
        """Tells this cluster from others that share its file system."""

    # ---- Commands ----

    @classmethod
    def is_at_hand(cls) -> bool:
        return bool(shutil.which(cls.submit_command[0]))

    def environment(self) -> dict[str, str]:
        return {
            name: value
            for name, value in os.environ.items()
            if not (self.ignored_variables.fullmatch(name) or _DEVICE_VARIABLES.fullmatch(name))
        }

    def submission(self, job: JobFiles) -> tuple[Sequence[str], dict[str, str]]:
        """The command and its environment."""
        return self.submit_command, self.environment()

    def cancellation(self, target: str, ids: list[str]) -> Sequence[str]:
        return [*self.cancel_command, *ids]

    def attempt(self, *command: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=QUERY_TIME_LIMIT,
                env=self.environment(),
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unreachable(str(error)) from None

    def ask(self, *command: str) -> str:
        result = self.attempt(*command)
        if result.returncode:
            raise Unreachable((result.stderr or result.stdout).strip())
        return result.stdout

    # ---- Jobs ----

    @cached_property
    def _identity(self) -> str:
        return self.identity()

    def cluster_name(self) -> str:
        with suppress(Unreachable):
            return self._identity
        return ""

    def target_of(self, job: JobFiles) -> str:
        return job.ticket.target if job.ticket else ""

    def submit(self, job: JobFiles, *, attached: bool) -> None:
        name = self.submit_command[0]
        if not self.is_at_hand():
            raise UserError(f"{name} is not on PATH; run on a login node, or preview with `petscsweep plan`")
        for _ in range(2):  # the job that was in its way may have ended just now
            status, words = self._hand_in(job)
            if self.receipt_id.search(words):
                return
            if not self.queue_full.search(words):
                if status <= 0 or self.no_answer.search(words):
                    raise Unreachable(words)
                raise UserError(f"{name} rejected {job.name}:\n{words}")
            if self._may_get_room(job, words):
                raise QueueFull(words)
        raise UserError(
            f"{name} rejected {job.name}:\n{words}\nNo job of yours is in its way. "
            "Check the study's `account` and `queue`, or try later if other users share that limit."
        )

    def _hand_in(self, job: JobFiles) -> tuple[int, str]:
        command, env = self.submission(job)
        with open(job.script, "rb") as script, open(job.receipt, "wb") as receipt:
            fcntl.flock(receipt, fcntl.LOCK_EX)
            # In a session of its own it completes, and leaves its receipt, even if this process is killed.
            status = subprocess.call(
                command, cwd=job.path, env=env, stdin=script, stdout=receipt, stderr=receipt, start_new_session=True
            )
        return status, read_text(job.receipt).strip()

    def _may_get_room(self, job: JobFiles, words: str) -> bool:
        try:
            return self.is_held_up(job, words)
        except Unreachable:
            return True

    def is_held_up(self, job: JobFiles, words: str) -> bool:
        """A limit of no jobs at all, which is how centres bar an account, is worded like any other."""
        return any(entry.state is JobState.ALIVE for entry in self.listing(self.target_of(job), []))

    def job_id(self, job: JobFiles) -> str | None:
        receipt = read_text(job.receipt)
        found = _BY_HAND.search(receipt) or self.receipt_id.search(receipt)
        return found[1] if found else job.own_id()

    def _entries(self, jobs: Sequence[JobFiles]) -> dict[str, list[Listed]]:
        """By job name. A script that was submitted twice has two."""
        # Looked at before the query, so that a submission which ends in between is not missed by both.
        found = {job.name: [Listed(JobState.ALIVE)] for job in jobs if is_locked(job.receipt)}
        by_target: defaultdict[str, list[JobFiles]] = defaultdict(list)
        for job in jobs:
            cluster, target = job.ticket.cluster if job.ticket else "", self.target_of(job)
            if cluster and not target and cluster != self._identity:
                found[job.name] = [Listed(JobState.ELSEWHERE, reason=f"submitted on {cluster}")]
            else:
                by_target[target].append(job)
        self._alive = []
        for target, own in (by_target or {"": []}).items():
            ids = {job.name: self.job_id(job) for job in own}
            listing = self.listing(target, [job_id for job_id in ids.values() if job_id])
            self._alive += [entry for entry in listing if entry.state is JobState.ALIVE]
            for job in own:
                if entries := [entry for entry in listing if _is_of(entry, job, ids[job.name])]:
                    found[job.name] = found.get(job.name, []) + entries
        return found

    def states(self, jobs: Sequence[JobFiles]) -> dict[str, Listed]:
        entries = self._entries(jobs)
        return {name: max(own, key=lambda entry: entry.state is JobState.ALIVE) for name, own in entries.items()}

    def alive(self) -> list[Listed]:
        return self._alive

    def cancel(self, jobs: Sequence[JobFiles]) -> None:
        entries = self._entries(jobs)
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for job in jobs:
            for entry in entries.get(job.name, ()):
                if entry.state is JobState.ALIVE and entry.id:
                    ids[self.target_of(job)].append(entry.id)
        for target, own in ids.items():
            result = self.attempt(*self.cancellation(target, own))
            said = (result.stderr + result.stdout).strip()
            if result.returncode and not self.has_ended.search(said):
                raise Unreachable(said)

    def queues_for(self, site: Site, job: Allocation, cluster: Cluster) -> list[ClusterQueue]:
        return cluster.open_to(self.spelling.value_of(self.queue_flag, self.all_flags(site, job, "")))


def queue_name_in(text: str) -> str:
    found = QUEUE_NAME.search(text)
    return found[0] if found else ""


def _is_of(entry: Listed, job: JobFiles, job_id: str | None) -> bool:
    """Ids are used again, so the name must fit too. An ended job of that name may be from deleted results."""
    if not job.ticket:
        return entry.id == job_id
    is_current = entry.state is JobState.ALIVE or job_id in (None, entry.id)
    return entry.queue_name == job.ticket.queue_name and is_current
