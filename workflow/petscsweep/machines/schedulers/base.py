"""What every scheduler does."""

import fcntl
import time
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.site import Site
from petscsweep.model.states import JobState

_UNKNOWN = "this petscsweep has no such scheduler"


class Unreachable(Exception):
    """The scheduler did not answer. That says nothing about any job."""


class QueueFull(Exception):
    """The job was turned away only because the user has too many."""


class Allocation(NamedTuple):
    queue_name: str
    output: str
    nodes: int
    wall_time: int
    account: str | None
    queue: str | None
    uses_gpus: bool
    mps: bool


class Scheduler:
    """As it stands, this serves results whose own scheduler is not known here. They can be read, but not run."""

    has_queue = True
    is_this_machine = False
    job_id_in_shell: ClassVar[str]
    # Submit arguments that decide when a job runs, or who hears of it, and not on what.
    bookkeeping_flags: tuple[str, ...] = ()

    @classmethod
    def is_at_hand(cls) -> bool:
        """Whether its jobs could be submitted from here."""
        return False

    @staticmethod
    def offers_mps(site: Site) -> bool:
        return bool(site.mps_args)

    @staticmethod
    def refusal(submit_args: tuple[str, ...]) -> str | None:
        return None

    @staticmethod
    def directives(site: Site, job: Allocation) -> list[str]:
        return []

    def submit(self, job: JobFiles, *, attached: bool) -> None:
        raise Unreachable(_UNKNOWN)

    def states(self, jobs: Sequence[JobFiles]) -> dict[str, JobState]:
        """By job name, from one query. Jobs that it does not know are left out."""
        raise Unreachable(_UNKNOWN)

    def cancel(self, jobs: Sequence[JobFiles]) -> None:
        raise Unreachable(_UNKNOWN)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def leave(self) -> str:
        """Called when petscsweep is interrupted. Says what becomes of the jobs."""
        return "The jobs go on (`petscsweep cancel` ends them)"

    def after_death(self, job: JobFiles) -> None:
        """Ends what the job left running. Batch systems do that by themselves."""


def is_locked(path: Path) -> bool:
    """Whether a process that was given this file as its output still runs."""
    try:
        with open(path, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False
