"""Finding out which jobs have ended and why, and writing that down."""

import time
from contextlib import suppress

from petscsweep.files import read_text, write_file
from petscsweep.launch.schedulers.base import ALIVE, Scheduler, Unreachable
from petscsweep.launch.schedulers.local import Local
from petscsweep.logs.console import cause_of_death
from petscsweep.store.folder import Folder
from petscsweep.store.jobs import FINISHED, JobRecord, open_jobs
from petscsweep.store.runs import INTERRUPTED, MACHINE_FAULTS

LOST = "lost"
CANCEL_MARK = "cancel-requested"
# A job that the scheduler does not list is given up only after this long with no sign of life.
# That is by this process's own clock, so a command that looks only once never gives a job up.
SILENCE = 15.0

_RUN_FAILURES = ("timeout", "cancelled", "out-of-memory", *MACHINE_FAULTS)


class Tracker:
    def __init__(self, folder: Folder, scheduler: Scheduler) -> None:
        self.folder, self.scheduler = folder, scheduler
        self.jobs = open_jobs(folder)
        self.seen_alive: set[str] = set()
        self.beating: set[str] = set()  # not listed, but seen to be alive
        self._unlisted: dict[str, tuple[str, float]] = {}

    @property
    def is_unsure(self) -> bool:
        return any(job.name in self._unlisted.keys() - self.beating for job in self.jobs)

    def update(self, *, ask: bool) -> list[tuple[JobRecord, str]]:
        """The jobs that have ended since the last call, with the cause. May raise Unreachable."""
        waiting = [job for job in self.jobs if not job.ending()]
        if ask and waiting:
            states = self.scheduler.states(waiting)
            for job in waiting:
                if cause := self._cause(job, states.get(job.name)):
                    self._close(job, cause)
        ended = [(job, cause) for job in self.jobs if (cause := job.ending())]
        gone = {job.name for job, _ in ended}
        self.jobs = [job for job in self.jobs if job.name not in gone]
        return ended

    def leave_out_dead(self) -> None:
        """For a dry run, which writes nothing and asks no batch system."""
        if isinstance(self.scheduler, Local):
            states = self.scheduler.states(self.jobs)
            self.jobs = [job for job in self.jobs if states.get(job.name, ALIVE) == ALIVE]

    def cancel(self) -> None:
        for job in self.jobs:
            write_file(job.path / CANCEL_MARK, "")
        self.scheduler.cancel(self.jobs)

    def _cause(self, job: JobRecord, state: str | None) -> str | None:
        if state == ALIVE:
            self.seen_alive.add(job.name)
            self._unlisted.pop(job.name, None)
            return None
        if (job.path / CANCEL_MARK).exists():
            return "cancelled"
        if state not in (None, "exited"):
            return state
        if death := cause_of_death(read_text(job.output)[-100_000:]):
            return death.reason
        if state:
            return "failed" if job.progress().lines else "cancelled"
        return LOST if self._has_been_silent(job) else None

    def _has_been_silent(self, job: JobRecord) -> bool:
        beat, now = read_text(job.path / "heartbeat"), time.monotonic()
        if self._unlisted.get(job.name, (None,))[0] != beat:
            if job.name in self._unlisted:
                self.beating.add(job.name)
            self._unlisted[job.name] = beat, now
        return now - self._unlisted[job.name][1] > SILENCE

    def _close(self, job: JobRecord, cause: str) -> None:
        if job.ending() == FINISHED:  # it got there while the scheduler was being asked
            return
        self.scheduler.after_death(job)
        reason = cause if cause in _RUN_FAILURES else "node-failure" if cause == LOST else INTERRUPTED
        detail = "vanished" if cause == LOST else f"ended ({cause})"
        job.close(self.folder, cause, reason, f"its job, {job.name}, {detail} during the run")


def settle(tracker: Tracker) -> str | None:
    """One look, for commands that do not wait. Returns what went wrong, if the scheduler did not answer."""
    try:
        with suppress(OSError):  # a folder that cannot be written to can still be read
            tracker.update(ask=True)
    except Unreachable as error:
        return f"the scheduler did not answer ({error}); showing what the files say"
    return (
        "the scheduler does not list some of these jobs; `run` finds out if they have ended"
        if tracker.is_unsure
        else None
    )
