"""What every scheduler does."""

import fcntl
import time
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from petscsweep.machines.cluster import Cluster, ClusterQueue
from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.site import Room, Site
from petscsweep.model.states import JobState

_UNKNOWN = "this petscsweep has no such scheduler"


class Unreachable(Exception):
    """The scheduler did not answer. That says nothing about any job."""


class QueueFull(Exception):
    """The job was turned away only because the user has too many."""


class Allocation(NamedTuple):
    queue_name: str
    output: Path
    nodes: int
    wall_time: int
    account: str | None
    queue: str | None
    is_queue_chosen: bool  # by the study or the command, which the site's own flags must not overrule
    ranks_per_node: int
    cores_per_node: int
    gpus_per_node: int
    mps: bool


class Listed(NamedTuple):
    """A job as the scheduler sees it. FINISHED is its word that the script succeeded."""

    state: JobState
    id: str = ""
    queue_name: str = ""
    reason: str = ""  # why it waits


class Scheduler:
    """As it stands, this serves results whose own scheduler is not known here. They can be read, but not run."""

    has_queue = True
    is_this_machine = False
    assigns_gpus = True  # else it only counts them, and two jobs on one node may take the same
    shebang = "#!/bin/bash"
    job_id_in_shell: ClassVar[str]
    host_variables: tuple[str, ...] = ()  # from which an mpiexec learns of a job's nodes
    # Submit arguments that decide when a job runs, or who hears of it, and not on what.
    bookkeeping_flags: tuple[str, ...] = ()

    @classmethod
    def is_at_hand(cls) -> bool:
        """Whether its jobs could be submitted from here."""
        return False

    # ---- For the job's script. These never look at this machine. ----

    @staticmethod
    def offers_mps(site: Site) -> bool:
        return bool(site.mps_args)

    @classmethod
    def refusal(cls, submit_args: tuple[str, ...]) -> str | None:
        return None

    @classmethod
    def fixed_wall_time(cls, submit_args: tuple[str, ...]) -> int | None:
        """What these ask for every job."""
        return None

    @classmethod
    def directives(cls, site: Site, job: Allocation) -> list[str]:
        return []

    @staticmethod
    def prologue(*, here: bool) -> list[str]:
        """Shell lines before the site's own."""
        return []

    # ---- Jobs ----

    def cluster_name(self) -> str:
        """Empty if it cannot be had."""
        return ""

    def target(self, site: Site) -> str:
        """The other clusters that the site's jobs are passed on to."""
        return ""

    def submit(self, job: JobFiles, *, attached: bool) -> None:
        raise Unreachable(_UNKNOWN)

    def job_id(self, job: JobFiles) -> str | None:
        return job.own_id()

    def states(self, jobs: Sequence[JobFiles]) -> dict[str, Listed]:
        """By job name. Jobs that it does not know are left out."""
        raise Unreachable(_UNKNOWN)

    def alive(self) -> list[Listed]:
        """All the user's jobs that had not ended at the last call of `states`."""
        return []

    def cancel(self, jobs: Sequence[JobFiles]) -> None:
        raise Unreachable(_UNKNOWN)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def leave(self) -> str:
        """Called when petscsweep is interrupted. Says what becomes of the jobs."""
        return "The jobs go on (`petscsweep cancel` ends them)"

    def after_death(self, job: JobFiles) -> None:
        """Ends what the job left running. Batch systems do that by themselves."""

    # ---- The machine. These may raise Unreachable. ----

    def room(self, site: Site) -> Room | None:
        """The allocation that this shell is in."""
        return None

    def queues_for(self, site: Site, job: Allocation, cluster: Cluster) -> list[ClusterQueue]:
        """Those that it may run in, with the limits that hold for it."""
        return []

    def cluster(self) -> Cluster | None:
        return None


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
