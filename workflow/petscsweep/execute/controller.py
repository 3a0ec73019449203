"""Submitting jobs as the queue has room for them, and watching them until they end."""

import shutil
import time
from collections import Counter, deque
from collections.abc import Callable

from petscsweep.errors import UserError
from petscsweep.execute.progress import Progress
from petscsweep.execute.script import queue_name
from petscsweep.execute.tracker import CANCEL_MARK, Tracker
from petscsweep.files import read_text, write_file
from petscsweep.machines.job_files import Ticket
from petscsweep.machines.schedulers.base import QueueFull, Unreachable
from petscsweep.machines.site import Site
from petscsweep.model.states import JobState
from petscsweep.plan.packing import Job
from petscsweep.store.jobs import JobRecord, Step
from petscsweep.store.runs import MAX_TRIES, read_run

FILE_POLL = 0.25
FIRST_QUERY_GAP = 2.0
FILE_SYSTEM_LAG = 90.0


class Controller:
    def __init__(self, site: Site, tracker: Tracker, progress: Progress, script_of: Callable[[Job], str]) -> None:
        self.site, self.tracker, self.progress, self.script_of = site, tracker, progress, script_of
        self.held: set[str] = set()  # cells that this command must not submit again
        self.waiting: deque[Job] = deque()
        self._submitted: set[str] = set()
        self._strikes = Counter[str]()
        self._gap, self._next_query, self._next_submission = FIRST_QUERY_GAP, 0.0, 0.0
        self._last_notice = ""

    def advance(self, jobs: list[Job], *, detach: bool) -> set[str] | None:
        """Takes on `jobs`, waits until some job ends, and returns its cells. None if there is no more to wait for."""
        self.waiting.extend(jobs)
        while True:
            self._submit_what_fits(attached=not detach)
            if (detach and not self.tracker.is_unsure) or not (self.waiting or self._watched()):
                return None
            self.tracker.scheduler.pause(max(FILE_POLL, self._gap / 8) if self.site.has_queue else FILE_POLL)
            if ended := self._observe():
                self._next_submission = 0.0
                return {digest for job in ended for digest in job.digests}

    def _watched(self) -> list[JobRecord]:
        return [job for job in self.tracker.jobs if not job.digests.isdisjoint(self.progress.cells)]

    def _notice(self, text: str) -> None:
        if text != self._last_notice:
            self.progress.say(text)
        self._last_notice = text

    def _submit_what_fits(self, *, attached: bool) -> None:
        most = self.site.max_jobs if self.site.has_queue else 1
        while self.waiting and len(self.tracker.jobs) < most and time.monotonic() >= self._next_submission:
            job = self.waiting[0]
            record = JobRecord(self.tracker.folder.jobs / job.name)
            write_file(record.script, self.script_of(job))
            record.write_ticket(Ticket(queue_name(self.tracker.folder, job), [work.cell.id for work in job.work]))
            try:
                self.tracker.scheduler.submit(record, attached=attached)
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
        ask = not self.site.has_queue or time.monotonic() >= self._next_query
        if ask:
            self._gap = min(self._gap * 1.25, self.site.poll_interval)
            self._next_query = time.monotonic() + self._gap
        jobs = self._watched()
        try:
            ended = self.tracker.update(ask=ask)
        except Unreachable as error:
            self._notice(f"The scheduler does not answer, so the jobs are followed by their files: {error}")
            ended = self.tracker.update(ask=False)
        self.progress.follow(jobs)
        for job, cause in ended:
            self._job_ended(job, cause)
        return [job for job, _ in ended]

    def _job_ended(self, job: JobRecord, cause: JobState) -> None:
        steps, is_ours = job.steps()[0], job.name in self._submitted
        if not self.site.is_this_machine and (ran := [step for step in steps if step.has_ended]):
            self._await_files(ran[-1])
        if cause is not JobState.FINISHED and (cause is not JobState.INTERRUPTED or is_ours):
            said = "\n".join(read_text(job.output).strip().splitlines()[-6:])
            self.progress.say(f"{job.name} ended early ({cause})" + (f". Its output ends:\n{said}" if said else ""))
        if cause is JobState.CANCELLED and job.name in self.tracker.seen_alive:
            self._hold(job, and_those_waiting=(job.path / CANCEL_MARK).exists())
        elif cause in (JobState.NODE_FAILURE, JobState.PREEMPTED, JobState.LOST):
            self._strikes.update(job.digests)
            self.held |= {digest for digest in job.digests if self._strikes[digest] >= MAX_TRIES}
        elif is_ours and (cause in (JobState.FAILED, JobState.INTERRUPTED) or not steps):
            # The same script would fail the same way, and so would those that are yet to be submitted.
            self._hold(job, and_those_waiting=True)

    def _hold(self, job: JobRecord, *, and_those_waiting: bool) -> None:
        self.held |= job.digests
        if and_those_waiting:
            self.held.update(*(other.digests for other in self.waiting))
            self.waiting.clear()

    def _await_files(self, step: Step) -> None:
        """A shared file system can show a job's end before its last run, which would then be launched twice."""
        folder, deadline = self.tracker.folder.cells / step.cell, time.monotonic() + FILE_SYSTEM_LAG
        while folder.exists() and read_run(str(folder), step.run).seconds is None and time.monotonic() < deadline:
            time.sleep(1)
