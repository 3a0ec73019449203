"""A cell's part of events.csv."""

import csv
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter

import msgspec
from msgspec.structs import astuple

from petscsweep.logs.records import Event
from petscsweep.store.runs import attempt_in
from petscsweep.text import csv_lines
lazy from petscsweep.measure.cell import Attempt
lazy from petscsweep.measure.check import CheckedRun

EVENT_COLUMNS = ("attempt", "run", "gpu_timed", "stage", "event", *Event.__struct_fields__[2:])
# Each row starts with this. The cell's own columns take its place, since they change with the study's axes.
CELL_COLUMNS = "\0"


def run_columns(attempt: int, run: CheckedRun) -> list[object]:
    return [attempt, run.record.name.partition("-")[2], run.gpu_timed]


def event_rows(attempt: Attempt) -> bytes:
    lines = []
    for run in (run for run in attempt.counted if run.report.events):
        start, events = CELL_COLUMNS + _fields(*run_columns(attempt.number, run)), run.report.events
        # The JSON encoder prints numbers several times faster than the csv module does.
        numbers = msgspec.json.encode([astuple(event)[2:] for event in events]).decode()
        rows = numbers[2:-2].replace("null", "").replace(".0,", ",").split("],[")
        lines += [
            f"{start},{_fields(event.stage, event.name)},{row}\n" for event, row in zip(events, rows, strict=True)
        ]
    return "".join(lines).encode(errors="replace")


def read_event_rows(rows: bytes, run: str, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Those of one run, as text. `run` is its name."""
    start = f"{CELL_COLUMNS}{attempt_in(run)},{run.partition('-')[2]},"
    lines = (line for line in rows.decode().split("\n") if line.startswith(start))
    return list(map(itemgetter(*map(EVENT_COLUMNS.index, columns)), csv.reader(line[1:] for line in lines)))


@lru_cache(maxsize=4096)
def _fields(*values: object) -> str:
    return csv_lines([values])[:-1].replace(CELL_COLUMNS, "")
