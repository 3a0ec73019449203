"""Finding out which jobs have ended and why, and writing that down."""

import time
from collections.abc import Callable
from contextlib import suppress

from petscsweep.files import read_text, write_file
from petscsweep.logs.console import cause_of_death
from petscsweep.machines.schedulers import scheduler_of
from petscsweep.machines.schedulers.base import Listed, Unreachable
from petscsweep.machines.schedulers.local import Here
from petscsweep.model.cells import Manifest
from petscsweep.model.states import Failure, JobState, Reason
from petscsweep.store.folder import Folder
from petscsweep.store.jobs import JobRecord, all_jobs

# A job that the scheduler does not list is given up only after this long with no sign of life.
# That is by this process's own clock, so a command that looks only once never gives a job up.
SILENCE = 15.0
FILE_SYSTEM_LAG = 90.0  # the longest wait for the files of a job that has finished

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
        self.folder, self.scheduler, self.here = folder, scheduler_of(manifest)(), Here()
        endings = [(job, job.ending()) for job in all_jobs(folder)]
        self.jobs = [job for job, ending in endings if (self._is_on_its_way(job, ending) if ending else job.is_open())]
        self.written = [job for job, ending in endings if not ending and job.is_only_written()]
        self.has_any = bool(endings)
        self.has_unfinished_script = any(ending not in (None, JobState.FINISHED) for _, ending in endings)
        self.has_asked = False
        self.listed: dict[str, Listed] = {}  # by job name, at the last answer
        self.seen_alive: set[str] = set()
        self.beating: set[str] = set()  # not listed, but seen to be alive
        self._unlisted: dict[str, tuple[str, float]] = {}
        self._ending: dict[str, tuple[JobState, float]] = {}  # and since when its files have been waited for

    @property
    def is_unsure(self) -> bool:
        return any(job.name in self._unlisted.keys() - self.beating for job in self.jobs)

    @property
    def elsewhere(self) -> list[JobRecord]:
        return [job for job in self.jobs if self.state_of(job) is JobState.ELSEWHERE]

    def state_of(self, job: JobRecord) -> JobState | None:
        return self.listed[job.name].state if job.name in self.listed else None

    def update(self, *, ask: bool, search: bool = False) -> list[tuple[JobRecord, JobState]]:
        """The jobs that have ended since the last call, with the cause. May raise Unreachable.

        With `search`, the scheduler is asked even if no job is open, to find any that were submitted by hand.
        """
        jobs = [job for job in self.jobs if not (job.ending() or job.name in self._ending)]
        self._take_in([job for job in jobs if job.runs_here], self.here.states)
        if ask:
            self._ask([job for job in jobs if not job.runs_here], search)
        ended = [(job, cause) for job in self.jobs if (cause := self._settled_cause(job))]
        gone = {job.name for job, _ in ended}
        self.jobs = [job for job in self.jobs if job.name not in gone]
        return ended

    def look_once(self, *, search: bool = False) -> str | None:
        """For commands that do not wait. Says why the jobs' states are in doubt, if they are."""
        try:
            with suppress(OSError):  # a folder that cannot be written to can still be read
                self.update(ask=True, search=search and self.has_any)
        except Unreachable as error:
            self.update(ask=False)
            return f"the scheduler did not answer ({error}); showing what the files say" if self.jobs else None
        if any(job.name in self._unlisted and not (job.runs_here or job.name in self.listed) for job in self.jobs):
            return "the scheduler does not list some of these jobs; `run` finds out if they have ended"
        return "some jobs have ended, but their files cannot all be seen here yet" if self._ending else None

    def leave_out_dead(self) -> None:
        """For a dry run, which writes nothing and asks no batch system."""
        processes = [job for job in self.jobs if not self._is_queued(job)]
        states = (self.here if self.scheduler.has_queue else self.scheduler).states(processes)
        self.jobs = [job for job in self.jobs if job.name not in states or states[job.name].state is JobState.ALIVE]

    def cancel(self) -> None:
        for job in self.jobs:
            self._withdraw(job)
        self.here.cancel([job for job in self.jobs if job.runs_here])
        if others := [job for job in self.jobs if not job.runs_here]:
            self.scheduler.cancel(others)

    def _withdraw(self, job: JobRecord) -> None:
        """Its script stops on seeing this, even if it starts only later."""
        write_file(job.cancel_mark, f"{self.scheduler.job_id(job) or ''}\n")

    def _is_queued(self, job: JobRecord) -> bool:
        return self.scheduler.has_queue and not job.runs_here

    def _is_on_its_way(self, job: JobRecord, ending: JobState) -> bool:
        """It has finished just now, and some of its files have yet to show."""
        is_recent = self.scheduler.has_queue and ending is JobState.FINISHED and job.age() < FILE_SYSTEM_LAG
        return is_recent and not job.has_arrived(self.folder)

    # ---- What the scheduler says ----

    def _ask(self, in_queue: list[JobRecord], search: bool) -> None:
        if in_queue or ((search or self.written) and self.scheduler.has_queue and self.scheduler.is_at_hand()):
            self._take_in(in_queue, lambda own: self.scheduler.states([*own, *self.written]))
            self._adopt()
        self.has_asked = True

    def _take_in(self, jobs: list[JobRecord], ask: Callable[[list[JobRecord]], dict[str, Listed]]) -> None:
        states = ask(jobs)
        for job in jobs:
            self.listed.pop(job.name, None)
            if job.name in states:
                self.listed[job.name] = states[job.name]
            if cause := self._cause(job, self.state_of(job)):
                self._ending[job.name] = cause, time.monotonic()

    def _adopt(self) -> None:
        """Scripts of this folder that someone has submitted by hand."""
        known = {job.name for job in self.jobs}
        for entry in self.scheduler.alive():
            job = JobRecord(self.folder.jobs / entry.queue_name.rpartition(".")[2])
            if not entry.queue_name or job.name in known or not job.ticket or job.ticket.queue_name != entry.queue_name:
                continue
            if job.ending() and entry.id in (self.scheduler.job_id(job), job.own_id()):
                continue  # the scheduler is still clearing it up
            job.reopen(entry.id, self.scheduler.cluster_name())
            known.add(job.name)
            self.jobs.append(job)
            self.listed[job.name] = entry
        started = [job for job in self.written if job.name not in known and job.is_open()]
        self.jobs += started
        self.written = [job for job in self.written if job.is_only_written()]

    def _cause(self, job: JobRecord, state: JobState | None) -> JobState | None:
        if state is JobState.ALIVE:
            self.seen_alive.add(job.name)
            self._unlisted.pop(job.name, None)
            return None
        cause = state if state not in (None, JobState.ELSEWHERE, JobState.EXITED) else self._cause_in_files(job, state)
        if cause is JobState.FAILED and job.own_account() is JobState.NODE_FAILURE:
            cause = JobState.NODE_FAILURE
        is_cancelled = cause not in (None, JobState.FINISHED) and job.cancel_mark.exists()
        return JobState.CANCELLED if is_cancelled else cause

    def _cause_in_files(self, job: JobRecord, state: JobState | None) -> JobState | None:
        """For a job of which the scheduler says nothing, or only that it has exited."""
        if not job.own_id():
            if state is JobState.EXITED or job.cancel_mark.exists():
                return JobState.CANCELLED
            if state is JobState.ELSEWHERE:
                return None
        own = job.own_account()
        if own is not JobState.FINISHED and (death := cause_of_death(read_text(job.output)[-100_000:])):
            return JobState(death.reason)
        if own:
            return JobState.INTERRUPTED if job.runs_here and own is JobState.CANCELLED else own
        if state is JobState.EXITED:
            return JobState.FAILED
        return JobState.LOST if self._has_been_silent(job) else None

    def _has_been_silent(self, job: JobRecord) -> bool:
        beat, now = read_text(job.path / "heartbeat"), time.monotonic()
        if self._unlisted.get(job.name, (None,))[0] != beat:
            if job.name in self._unlisted:
                self.beating.add(job.name)
            self._unlisted[job.name] = beat, now
        return now - self._unlisted[job.name][1] > SILENCE

    # ---- What the files say ----

    def _settled_cause(self, job: JobRecord) -> JobState | None:
        """Why it has ended, once its runs can be seen. Else they would be launched again, or fail as cut off."""
        if written := job.ending():
            self._ending[job.name] = written, self._ending.get(job.name, (None, time.monotonic()))[1]
        if job.name not in self._ending:
            return None
        cause, since = self._ending[job.name]
        if self._is_queued(job) and self._is_awaited(job, cause, time.monotonic() - since, written):
            return None
        del self._ending[job.name]
        if not written:
            cause = JobState.FAILED if cause is JobState.FINISHED else cause
            self._close(job, cause)
        return cause

    def _is_awaited(self, job: JobRecord, cause: JobState, waited: float, written: JobState | None) -> bool:
        if cause is JobState.FINISHED:
            waited = max(waited, job.age()) if written else waited
            return waited < FILE_SYSTEM_LAG and not (written and job.has_arrived(self.folder))
        if written or cause in (JobState.LOST, JobState.NODE_FAILURE):
            return False
        if cause is JobState.CANCELLED and not job.own_id():
            return False
        # A script that was killed outright has no last word to wait for.
        return max(waited, job.age()) < SILENCE and not job.has_arrived(self.folder)

    def _close(self, job: JobRecord, cause: JobState) -> None:
        (self.here if job.runs_here else self.scheduler).after_death(job)
        if cause is JobState.LOST and self.scheduler.job_id(job):
            self._withdraw(job)  # its cells go into another job
        detail = "vanished" if cause is JobState.LOST else f"ended ({cause})"
        job.close(
            self.folder,
            cause,
            Failure(_FAILS_THE_RUN.get(cause, Reason.INTERRUPTED), f"its job, {job.name}, {detail} during the run"),
        )
