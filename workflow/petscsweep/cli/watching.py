"""status and cancel."""

import sys
import time
from argparse import Namespace
from collections import Counter

from petscsweep.errors import UserError
from petscsweep.launch.schedulers import scheduler_for
from petscsweep.launch.schedulers.base import Unreachable
from petscsweep.launch.tracker import Tracker, settle
from petscsweep.locate import find_results
from petscsweep.report.formats import FORMATS, Table, as_json
from petscsweep.store.freshness import in_words
from petscsweep.store.jobs import Activity
from petscsweep.store.ledger import Ledger
from petscsweep.study.expression import select

CANCEL_WAIT = 20


def status(arguments: Namespace) -> int:
    folder, manifest = find_results(arguments.study)
    tracker = Tracker(folder, scheduler_for(manifest.scheduler or "local"))
    if trouble := settle(tracker):
        print(f"petscsweep: {trouble}", file=sys.stderr)
    ledger, activity = Ledger(folder, manifest), Activity(tracker.jobs)
    records = []
    for cell in select(manifest.cells, arguments.where):
        state, causes = ledger.state(cell), ledger.stale_causes(cell)
        record = {
            "cell": cell.id,
            "case": cell.case,
            "params": cell.params,
            "status": activity.status(cell, state, bool(causes)),
            "reason": state.reason,
            "detail": in_words(causes) if causes else state.detail,
            "attempts": state.attempts,
            "job": activity.job_of.get(cell.digest),
        }
        records.append(record)
    ledger.save()
    if arguments.json:
        sys.stdout.write(as_json(records))
        return 0
    counts = ", ".join(f"{count:,} {name}" for name, count in Counter(record["status"] for record in records).items())
    columns = [
        name
        for name in ("cell", "status", "attempts", "job", "reason", "detail")
        if any(r[name] is not None for r in records)
    ]
    sys.stdout.write(FORMATS["text"]([Table(f"{manifest.name}: {counts}", columns, records)]))
    return 0


def cancel(arguments: Namespace) -> int:
    folder, manifest = find_results(arguments.study)
    tracker = Tracker(folder, scheduler_for(manifest.scheduler or "local"))
    settle(tracker)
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
        settle(tracker)
    print(f"Cancelled {', '.join(names)}. Finished runs are kept; `petscsweep run` takes up the pending cells.")
    return 0
