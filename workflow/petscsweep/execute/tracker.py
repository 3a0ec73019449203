"""Finding out which jobs have ended and why, and writing that down."""

import time
from contextlib import suppress

from petscsweep.files import read_text, write_file
from petscsweep.logs.console import cause_of_death
from petscsweep.machines.schedulers import scheduler_of
from petscsweep.machines.schedulers.base import Unreachable
from petscsweep.model.cells import Manifest
from petscsweep.model.states import Failure, JobState, Reason
from petscsweep.store.folder import Folder
from petscsweep.store.jobs import JobRecord, open_jobs

CANCEL_MARK = "cancel-requested"
# A job that the scheduler does not list is given up only after this long with no sign of life.
# That is by this process's own clock, so a command that looks only once never gives a job up.
SILENCE = 15.0

# What a job's end means for the run in flight. After any other, that run is launched again.
_FAILS_THE_RUN = {
    JobState.TIMEOUT: Reason.TIMEOUT,
    JobState.CANCELLED: Reason.CANCELLED,
    JobState.OUT_OF_MEMORY: Reason.OUT_OF_MEMORY,
    JobState.PREEMPTED: Reason.PREEMPTED,
    JobState.NODE_FAILURE: Reason.NODE_FAILURE,
    JobState.LOST: Reason.NODE_FAILURE,
}


class Tracker:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.scheduler = folder, scheduler_of(manifest)()
        self.jobs = open_jobs(folder)
        self.seen_alive: set[str] = set()
        self.beating: set[str] = set()  # not listed, but seen to be alive
        self._unlisted: dict[str, tuple[str, float]] = {}

    @property
    def is_unsure(self) -> bool:
        return any(job.name in self._unlisted.keys() - self.beating for job in self.jobs)

    def update(self, *, ask: bool) -> list[tuple[JobRecord, JobState]]:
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

    def look_once(self) -> str | None:
        """For commands that do not wait. Says why the jobs' states are in doubt, if they are."""
        try:
            with suppress(OSError):  # a folder that cannot be written to can still be read
                self.update(ask=True)
        except Unreachable as error:
            return f"the scheduler did not answer ({error}); showing what the files say"
        if self.is_unsure:
            return "the scheduler does not list some of these jobs; `run` finds out if they have ended"
        return None

    def leave_out_dead(self) -> None:
        """For a dry run, which writes nothing and asks no batch system."""
        if not self.scheduler.has_queue:
            states = self.scheduler.states(self.jobs)
            self.jobs = [job for job in self.jobs if states.get(job.name, JobState.ALIVE) == JobState.ALIVE]

    def cancel(self) -> None:
        for job in self.jobs:
            write_file(job.path / CANCEL_MARK, "")
        self.scheduler.cancel(self.jobs)

    def _cause(self, job: JobRecord, state: JobState | None) -> JobState | None:
        if state == JobState.ALIVE:
            self.seen_alive.add(job.name)
            self._unlisted.pop(job.name, None)
            return None
        if (job.path / CANCEL_MARK).exists():
            return JobState.CANCELLED
        if state not in (None, JobState.EXITED):
            return state
        if death := cause_of_death(read_text(job.output)[-100_000:]):
            return JobState(death.reason)
        if state:
            return JobState.FAILED if job.own_id() else JobState.CANCELLED
        return JobState.LOST if self._has_been_silent(job) else None

    def _has_been_silent(self, job: JobRecord) -> bool:
        beat, now = read_text(job.path / "heartbeat"), time.monotonic()
        if self._unlisted.get(job.name, (None,))[0] != beat:
            if job.name in self._unlisted:
                self.beating.add(job.name)
            self._unlisted[job.name] = beat, now
        return now - self._unlisted[job.name][1] > SILENCE

    def _close(self, job: JobRecord, cause: JobState) -> None:
        if job.ending() == JobState.FINISHED:  # it got there while the scheduler was being asked
            return
        self.scheduler.after_death(job)
        detail = "vanished" if cause == JobState.LOST else f"ended ({cause})"
        job.close(
            self.folder,
            cause,
            Failure(_FAILS_THE_RUN.get(cause, Reason.INTERRUPTED), f"its job, {job.name}, {detail} during the run"),
        )
