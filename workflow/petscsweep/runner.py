"""The one loop: take a snapshot, plan, execute, and again until the plan is empty."""

import os
import signal
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from petscsweep.errors import UserError
from petscsweep.execute.commands import Commands
from petscsweep.execute.inputs import Inputs
from petscsweep.execute.preflight import check_submission, present_room
from petscsweep.execute.script import ScriptWriter, ticket_of
from petscsweep.execute.tracker import Tracker
from petscsweep.files import write_file
from petscsweep.locate import folder_of, manifest_of, remember_folder, with_candidates
from petscsweep.measure.reader import Reader
from petscsweep.measure.results import has_runs_to_come
from petscsweep.plan.cost import state_cost
from petscsweep.plan.estimate import Estimator
from petscsweep.plan.fit import within
from petscsweep.plan.labels import check_label, relabelled
from petscsweep.plan.packing import Job
from petscsweep.plan.planner import JobPlan, Planner, Request, plan_sweep
from petscsweep.plan.summary import summary
from petscsweep.store.jobs import JobRecord, last_job_number
from petscsweep.store.labels import read_labels, write_labels
from petscsweep.store.runs import attempt_mark
from petscsweep.study.load import Study
from petscsweep.text import digest_of
lazy from petscsweep.execute.controller import Controller
lazy from petscsweep.execute.progress import Progress


class Runner:
    """One command's work on a study. Nothing is written before `launch`, so a dry run just never calls that."""

    def __init__(self, study: Study, *, dry_run: bool, planner: Planner = plan_sweep, here: bool = False) -> None:
        self.folder = folder_of(study)
        self.manifest = manifest_of(study, self.folder)
        self._is_locked = not dry_run and self.folder.path.exists()
        if self._is_locked:
            self.folder.lock()  # before its state is read
        self.tracker = Tracker(self.folder, self.manifest)
        if dry_run:
            self.tracker.leave_out_dead()
        else:
            self.tracker.look_once(search=True)
        self.room = present_room(self.tracker.scheduler, study.site) if here and study.site.has_queue else None
        self.study = within(study, self.room) if self.room else study
        self.planner, self.commands = planner, Commands(self.study, self.folder)
        self.reader = Reader(self.folder, self.manifest)
        self.snapshot = self.reader.snapshot(self.tracker.jobs)
        self.scripts = ScriptWriter(self.commands, self.snapshot, self.room)
        self.unsubmitted = 0  # jobs for which a detached launch found no room in the queue
        self.has_failed_job = False

    def plan(self, request: Request) -> JobPlan:
        return self.planner(self.study, self.snapshot, request)

    def launch(
        self, request: Request, plan: JobPlan, *, detach: bool = False, script_of: Callable[[Job], str] | None = None
    ) -> None:
        """Leaves `snapshot` up to date, even after an error."""
        inputs = Inputs(self.commands, [*plan.jobs, *plan.later])
        inputs.check()
        if request.label:
            check_label(request.label, read_labels(self.folder), self.snapshot, request, plan)
        if plan.has_work:
            check_submission(self.study, self.tracker, [*plan.jobs, *plan.later])
        self._take_folder()
        print(summary(self.study, self.snapshot, request, plan), file=sys.stderr)
        try:
            if plan.has_work:
                self.reader.save()  # so that the jobs find the hashes that the snapshot took
                inputs.prepare()
                self._open_attempts(request, plan)
                self._give_label(request, is_final=False)
                self._loop(request, plan, detach, script_of or self.scripts.render)
            self._give_label(request, is_final=True)
        finally:
            self.reader.save()
        if (detach or self.room) and has_runs_to_come(self.snapshot.results, (cell.digest for cell in request.cells)):
            if request.again:  # the same command carries it on
                self.folder.detached_mark.touch()
        elif request.again or len(request.cells) == len(self.manifest.cells):
            self.folder.rerun_file.unlink(missing_ok=True)
            self.folder.detached_mark.unlink(missing_ok=True)

    def reserve(self, jobs: list[Job]) -> None:
        """For scripts that are submitted by hand: no other job gets their names, and the queue is searched for them."""
        self._take_folder()
        written = {record.ticket.by_hand: record for record in self.tracker.written if record.ticket}
        target = self.tracker.scheduler.target(self.study.site)
        for job in jobs:
            work = digest_of([(work.cell.digest, work.runs) for work in job.work], 8)
            if work in written:
                job.name = written[work].name
            ticket = msgspec.structs.replace(ticket_of(self.folder, job), target=target, by_hand=work)
            JobRecord(self.folder.jobs / job.name).write_ticket(ticket)

    def _take_folder(self) -> None:
        self.folder.lock()
        if not self._is_locked and last_job_number(self.folder):
            raise UserError(f"another petscsweep submitted jobs for {self.folder.path} just now; run this again")
        self.folder.write_manifest(self.manifest)
        remember_folder(self.study, self.folder)

    def _give_label(self, request: Request, *, is_final: bool) -> None:
        if request.label:
            labels = relabelled(request.label, read_labels(self.folder), self.snapshot, request, is_final=is_final)
            write_labels(self.folder, labels)

    def _open_attempts(self, request: Request, plan: JobPlan) -> None:
        if request.again:
            results = self.snapshot.results
            attempts = {digest: plan.new_attempts.get(digest, results[digest].attempt) for digest in request.again}
            self.folder.detached_mark.unlink(missing_ok=True)
            write_file(self.folder.rerun_file, msgspec.json.encode(attempts))
        for digest, attempt in plan.new_attempts.items():
            Path(self.folder.cells, self.snapshot.cell_folders[digest], attempt_mark(attempt)).touch()
        if plan.new_attempts:
            self._look_again(plan.new_attempts)

    def _loop(self, request: Request, plan: JobPlan, detach: bool, script_of: Callable[[Job], str]) -> None:
        progress = Progress(request, Estimator(self.study, self.snapshot), self.reader.look_at)
        controller = Controller(self.study.site, self.tracker, progress, script_of, here=bool(self.room))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._leave)
        last_number, stale_before = self.snapshot.last_job_number, self._stale_attempts()
        try:
            while (ended := controller.advance(plan.jobs, detach=detach)) is not None:
                last_number += len(plan.jobs)
                self._look_again(ended)
                rest = self._rest(request, controller, stale_before)
                plan = self.planner(self.study, replace(self.snapshot, last_job_number=last_number), rest)
                if plan.jobs:
                    progress.say(f"Still to do: {state_cost(self.study, [*plan.jobs, *plan.later])}")
            self.unsubmitted, self.has_failed_job = len(controller.waiting), controller.has_failed
        finally:
            progress.close()
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if self.tracker.jobs:  # their runs may have ended since the last snapshot
                self._look_again(digest for digest, result in self.snapshot.results.items() if result.missing)

    def _stale_attempts(self) -> set[tuple[str, int]]:
        return {(digest, self.snapshot.results[digest].attempt) for digest in self.snapshot.stale}

    def _rest(self, request: Request, controller: Controller, stale_before: set[tuple[str, int]]) -> Request:
        """Cells that have gone stale meanwhile are left, or a program that keeps changing would run for ever."""
        taken = controller.held.union(*(job.digests for job in controller.waiting))
        gone_stale = {digest for digest, _ in self._stale_attempts() - stale_before}
        ends_search = gone_stale | controller.given_up
        halted = {c.case for c in self.manifest.cells if c.digest in ends_search or controller.has_stopped}
        halted |= {job.search.case for job in controller.waiting if job.search}
        halted &= request.searches
        cells = [cell for cell in request.cells if cell.digest not in taken and cell.case not in halted]
        return replace(request, cells=cells, again=frozenset(), renews_stale=False)

    def _look_again(self, digests: Iterable[str]) -> None:
        self.reader.forget(digests)
        if self.manifest.has_search:
            self.manifest = self.reader.manifest = with_candidates(self.study, self.manifest, self.folder)
            self.reader.forget(cell.digest for cell in self.manifest.cells if cell.searched)
        self.snapshot = self.reader.snapshot(self.tracker.jobs)

    def _leave(self, number: int, _frame: object) -> None:
        """Every file is whole at every moment, so there is nothing to unwind."""
        scheduler = self.tracker.here if self.room else self.tracker.scheduler
        os.write(2, f"\n{scheduler.leave()}. The same command carries on from here.\n".encode())
        os._exit(128 + number)
