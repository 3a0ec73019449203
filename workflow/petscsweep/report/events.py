"""events.csv. A cell whose files have not changed keeps its lines, so one new log costs one log's work."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import lru_cache
from typing import BinaryIO

import msgspec
from msgspec.structs import astuple

from petscsweep.files import replacing, write_file
from petscsweep.logs.records import Event, Report
from petscsweep.model import Cell
from petscsweep.parallel import spread
from petscsweep.report.formats import csv_lines
from petscsweep.report.tables import axis_columns, identity
from petscsweep.store.ledger import Ledger, checked, with_checksum

FILE = "events.csv"


class _Index(msgspec.Struct):
    heading: bytes = b""
    version: tuple[int, int] = (0, 0)  # the file's size and date when it was written
    spans: dict[str, tuple[bytes, int, int]] = {}  # cell -> signature, start, length


def columns(cell: Cell, axes: dict[str, str]) -> list[str]:
    return [
        *identity(cell, axes),
        "attempt",
        "run",
        "gpu_timed",
        "stage",
        "event",
        *Event.__struct_fields__[2:],
    ]


def runs_of(ledger: Ledger, cell: Cell, axes: dict[str, str]) -> Iterator[tuple[list[object], Report]]:
    """Each run that counts: the values of the columns before `stage`, and its report."""
    for run in ledger.reports(cell):
        label = run.name.partition("-")[2]
        yield [*identity(cell, axes).values(), ledger.own_state(cell).attempt, label, run.gpu_timed], run.report


def write_events(ledger: Ledger) -> None:
    path, index_path = ledger.folder.path / FILE, ledger.folder.derived / "events.msgpack"
    cells = ledger.manifest.cells
    axes = axis_columns(cells)
    heading = csv_lines([columns(cells[0], axes)]).encode()
    old, new = _Index(), _Index(heading)
    previous: BinaryIO | None = None
    with ExitStack() as stack:
        with suppress(OSError, ValueError, msgspec.DecodeError):
            found = msgspec.msgpack.decode(checked(index_path.read_bytes()), type=_Index)
            previous = stack.enter_context(open(path, "rb"))
            if (found.heading, found.version) == (heading, _version(previous)):
                old = found
        stream = stack.enter_context(replacing(path))
        position = stream.write(heading)
        unseen = [cell for cell in cells if cell.id not in old.spans and ledger.is_unread(cell)]
        read = stack.enter_context(
            closing(spread(lambda cell: (ledger.entry(cell), _text(ledger, cell, axes)), unseen))
        )
        unseen_ids = {cell.id for cell in unseen}
        for cell in cells:
            text = None
            if cell.id in unseen_ids:
                entry, text = next(read)
                ledger.adopt(cell, entry)
            signature, state = ledger.entry(cell)
            if state.outline is None:
                continue
            span = old.spans.get(cell.id)
            if previous and span and span[0] == signature:
                previous.seek(span[1])
                length = stream.write(previous.read(span[2]))
            else:
                length = stream.write(text or _text(ledger, cell, axes))
            new.spans[cell.id] = signature, position, length
            position += length
        stream.flush()
        new.version = _version(stream)
        path.unlink(missing_ok=True)  # renaming over a file makes ext4 write all of the new one out first
    write_file(index_path, with_checksum(msgspec.msgpack.encode(new)))


def _version(stream: BinaryIO) -> tuple[int, int]:
    status = os.fstat(stream.fileno())
    return status.st_size, status.st_mtime_ns


def _text(ledger: Ledger, cell: Cell, axes: dict[str, str]) -> bytes:
    return "".join(_lines(ledger, cell, axes)).encode(errors="replace")


def _lines(ledger: Ledger, cell: Cell, axes: dict[str, str]) -> Iterator[str]:
    for values, report in runs_of(ledger, cell, axes):
        start = csv_lines([values])[:-1]
        if report.events:
            # The JSON encoder prints numbers several times faster than the csv module does.
            numbers = msgspec.json.encode([astuple(event)[2:] for event in report.events]).decode()
            rows = numbers[2:-2].replace("null", "").replace(".0,", ",").split("],[")
            pairs = zip(report.events, rows, strict=True)
            yield "".join([f"{start},{_names(event.stage, event.name)},{row}\n" for event, row in pairs])


@lru_cache(maxsize=4096)
def _names(stage: str | None, event: str) -> str:
    return csv_lines([[stage, event]])[:-1]
