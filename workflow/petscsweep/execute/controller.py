"""Submitting jobs as the queue has room for them, and watching them until they end."""

import shutil
import time
from collections import Counter, deque
from collections.abc import Callable

from msgspec.structs import replace

from petscsweep.errors import UserError
from petscsweep.execute.progress import Progress
from petscsweep.execute.script import ticket_of
from petscsweep.execute.tracker import Tracker
from petscsweep.files import read_text, write_file
from petscsweep.machines.schedulers.base import QueueFull, Unreachable
from petscsweep.machines.site import Site
from petscsweep.model.states import JobState
from petscsweep.plan.packing import Job
from petscsweep.store.jobs import JobRecord
from petscsweep.store.runs import MAX_TRIES

FILE_POLL = 0.25
FIRST_QUERY_GAP = 2.0


class Controller:
    def __init__(
        self, site: Site, tracker: Tracker, progress: Progress, script_of: Callable[[Job], str], *, here: bool
    ) -> None:
        self.site, self.tracker, self.progress, self.script_of, self.here = site, tracker, progress, script_of, here
        self.scheduler = tracker.here if here else tracker.scheduler
        self.held: set[str] = set()  # cells that this command must not submit again
        self.given_up: set[str] = set()  # those of them whose job was cancelled or keeps failing
        self.has_stopped = False  # whether no job at all should be added
        self.waiting: deque[Job] = deque()
        self.has_failed = False  # whether a job that it submitted has ended early
        self._submitted: set[str] = set()
        self._strikes = Counter[str]()
        self._gap, self._next_query, self._next_submission = FIRST_QUERY_GAP, 0.0, 0.0
        self._last_notice = ""
        self._reasons_given: set[tuple[str, str]] = set()

    def advance(self, jobs: list[Job], *, detach: bool) -> set[str] | None:
        """Takes on `jobs`, waits until some job ends, and returns its cells. None if there is no more to wait for."""
        self.waiting.extend(jobs)
        while True:
            self._submit_what_fits(attached=not detach)
            if (detach and not self.tracker.is_unsure) or not (self.waiting or self._watched()):
                return None
            self.scheduler.pause(max(FILE_POLL, self._gap / 8) if self.site.has_queue else FILE_POLL)
            known = {job.name for job in self.tracker.jobs}
            changed = self._observe() + [job for job in self.tracker.jobs if job.name not in known]
            if changed:
                self._next_submission = 0.0
                self._give_way(changed)
                return {digest for job in changed for digest in job.digests}

    def _give_way(self, changed: list[JobRecord]) -> None:
        """What a job that was submitted by hand has taken on must not be submitted again."""
        taken = {digest for job in changed if job.name not in self._submitted for digest in job.digests}
        self.waiting = deque(job for job in self.waiting if taken.isdisjoint(job.digests))

    def _watched(self) -> list[JobRecord]:
        return [job for job in self.tracker.jobs if not job.digests.isdisjoint(self.progress.cells)]

    def _notice(self, text: str) -> None:
        if text != self._last_notice:
            self.progress.say(text)
        self._last_notice = text

    def _has_room(self) -> bool:
        if self.here:
            return not any(job.runs_here for job in self.tracker.jobs)
        if self.site.has_queue and self.tracker.written and not self.tracker.has_asked:
            return False  # one of those scripts may be in the queue
        return len(self.tracker.jobs) < (self.site.max_jobs if self.site.has_queue else 1)

    def _submit_what_fits(self, *, attached: bool) -> None:
        while self.waiting and self._has_room() and time.monotonic() >= self._next_submission:
            job = self.waiting[0]
            record = JobRecord(self.tracker.folder.jobs / job.name)
            write_file(record.script, self.script_of(job))
            ticket = ticket_of(self.tracker.folder, job)
            cluster, target = self.scheduler.cluster_name(), self.scheduler.target(self.site)
            record.write_ticket(replace(ticket, cluster=cluster, target=target, runs_here=self.here))
            try:
                self.scheduler.submit(record, attached=attached)
            except UserError:
                shutil.rmtree(record.path)
                raise
            except QueueFull as error:
                shutil.rmtree(record.path)
                self._notice(f"The queue is full, so the other jobs wait. The scheduler said: {error}")
                self._next_submission = time.monotonic() + self._gap
                return
            except Unreachable as error:
                # It may have arrived all the same, so it is looked for by name before it is sent again.
                self._notice(f"The scheduler did not confirm {job.name}: {error}")
                self._next_submission = time.monotonic() + self._gap
            else:
                if self.site.has_queue:
                    self.progress.say(f"Submitted {job.name}: {read_text(record.receipt).strip()}")
            self.waiting.popleft()
            self._submitted.add(job.name)
            self.tracker.seen_alive.add(job.name)
            self.tracker.jobs.append(record)
            self._gap, self._next_query = FIRST_QUERY_GAP, time.monotonic() + FIRST_QUERY_GAP

    def _observe(self) -> list[JobRecord]:
        ask = self.site.is_this_machine or time.monotonic() >= self._next_query
        if ask:
            self._gap = min(self._gap * 1.25, self.site.poll_interval)
            self._next_query = time.monotonic() + self._gap
        jobs = self._watched()
        try:
            ended = self.tracker.update(ask=ask)
        except Unreachable as error:
            self._notice(f"The scheduler does not answer, so the jobs are followed by their files: {error}")
            ended = self.tracker.update(ask=False)
        self.progress.follow(jobs, lambda step: self.site.is_this_machine or step.is_whole(self.tracker.folder))
        self._say_why_jobs_wait()
        for job, cause in ended:
            self._job_ended(job, cause)
        return [job for job, _ in ended]

    def _say_why_jobs_wait(self) -> None:
        for job in self._watched():
            entry = self.tracker.listed.get(job.name)
            if entry and entry.reason and (job.name, entry.reason) not in self._reasons_given:
                self._reasons_given.add((job.name, entry.reason))
                self.progress.say(f"{job.name} waits: {entry.reason}")

    def _job_ended(self, job: JobRecord, cause: JobState) -> None:
        steps, is_ours = job.steps()[0], job.name in self._submitted
        # PBS gives an id to a job that no queue will take, and then forgets it.
        was_dropped = cause is JobState.LOST and is_ours and not job.own_id() and bool(self.scheduler.job_id(job))
        if was_dropped:
            self.progress.say(
                f"The scheduler dropped {job.name} before it ran. Check that its queue allows its size and time."
            )
        elif cause is not JobState.FINISHED and (cause is not JobState.INTERRUPTED or is_ours):
            said = "\n".join(read_text(job.output).strip().splitlines()[-6:])
            self.progress.say(f"{job.name} ended early ({cause})" + (f". Its output ends:\n{said}" if said else ""))
        self.has_failed |= is_ours and cause is not JobState.FINISHED
        held_before = set(self.held)
        if cause is JobState.CANCELLED and job.name in self.tracker.seen_alive:
            self._hold(job, and_those_waiting=job.cancel_mark.exists())
        elif was_dropped or (self.here and is_ours and cause is JobState.FINISHED):
            self._hold(job, and_those_waiting=False)  # here, what it has left does not fit in the time that remains
        elif cause in (JobState.NODE_FAILURE, JobState.PREEMPTED, JobState.LOST):
            self._strikes.update(job.digests)
            self.held |= {digest for digest in job.digests if self._strikes[digest] >= MAX_TRIES}
        elif is_ours and (cause in (JobState.FAILED, JobState.INTERRUPTED) or not steps):
            # The same script would fail the same way, and so would those that are yet to be submitted.
            self._hold(job, and_those_waiting=True)
        if cause is not JobState.FINISHED:
            self.given_up |= self.held - held_before

    def _hold(self, job: JobRecord, *, and_those_waiting: bool) -> None:
        self.held |= job.digests
        if and_those_waiting:
            self.has_stopped = True
            self.held.update(*(other.digests for other in self.waiting))
            self.waiting.clear()
