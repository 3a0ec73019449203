"""status and cancel."""

import sys
import time
from argparse import Namespace
from collections import Counter

from petscsweep.errors import UserError
from petscsweep.execute.tracker import Tracker
from petscsweep.locate import find_results
from petscsweep.machines.schedulers.base import Unreachable
from petscsweep.measure.reader import Reader
from petscsweep.model.states import JobState
from petscsweep.plan.summary import orphans_note
from petscsweep.report.formats import FORMATS, Table, as_json
from petscsweep.study.expression import select

CANCEL_WAIT = 20


def status(arguments: Namespace) -> int:
    folder, manifest = find_results(arguments.study)
    tracker, reader = Tracker(folder, manifest), Reader(folder, manifest)
    cells = select(manifest.cells, arguments.where)
    if doubt := tracker.look_once(search=tracker.has_unfinished_script):
        print(f"petscsweep: {doubt}", file=sys.stderr)
    snapshot = reader.snapshot(tracker.jobs)
    reader.save()
    if note := orphans_note(snapshot):
        print(note, file=sys.stderr)
    waits: dict[str | None, str] = {name: entry.reason for name, entry in tracker.listed.items() if entry.reason}
    records = [
        {
            "cell": cell.id,
            "case": cell.case,
            "params": cell.params,
            "status": snapshot.status(cell),
            "reason": (result := snapshot.result(cell)).reason,
            "detail": snapshot.detail(cell) or waits.get(snapshot.job_of.get(cell.digest)),
            "attempts": result.attempts,
            "job": snapshot.job_of.get(cell.digest),
        }
        for cell in cells
    ]
    if arguments.json:
        sys.stdout.write(as_json(records))
        return 0
    counts = ", ".join(f"{count:,} {name}" for name, count in Counter(record["status"] for record in records).items())
    table = Table(f"{manifest.name}: {counts}", ["cell", "status", "attempts", "job", "reason", "detail"], records)
    table.drop_empty_columns()
    sys.stdout.write(FORMATS["text"]([table]))
    return 0


def cancel(arguments: Namespace) -> int:
    folder, manifest = find_results(arguments.study)
    tracker = Tracker(folder, manifest)
    tracker.look_once(search=True)
    unreached = {job.name: tracker.listed[job.name].reason for job in tracker.elsewhere}
    if not (names := [job.name for job in tracker.jobs]):
        print(f"{manifest.name} has no job in the queue")
        return 0
    try:
        tracker.cancel()
    except Unreachable as error:
        raise UserError(f"could not cancel {', '.join(names)}; the scheduler said: {error}") from None
    deadline, pause = time.monotonic() + CANCEL_WAIT, 0.2
    while tracker.jobs and time.monotonic() < deadline:
        time.sleep(pause := pause * 1.5)
        tracker.look_once()
    if left := [job.name for job in tracker.jobs if tracker.state_of(job) is JobState.ALIVE]:
        print(
            f"petscsweep: {', '.join(left)} had not ended {CANCEL_WAIT} s later; see `petscsweep status`",
            file=sys.stderr,
        )
        return 1
    for name, reason in unreached.items():
        print(f"{name} was {reason}. It stops as soon as it starts; to free its place in the queue, cancel it there.")
    print(f"Cancelled {', '.join(names)}. Finished runs are kept; `petscsweep run` takes up the pending cells.")
    return 0
