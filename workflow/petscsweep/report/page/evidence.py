"""What the page shows of a cell when it is opened. It is packed in small batches, and unpacked only then."""

import os
import zlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote as url_of

import msgspec

from petscsweep.analysis.medians import median_if_known
from petscsweep.analysis.rows import Row, settings
from petscsweep.execute.commands import quote
from petscsweep.execute.repeat import repeat_command
from petscsweep.logs.source import DamagedArchive, read_blocks
from petscsweep.machines.schedulers import scheduler_of
from petscsweep.model.cells import as_text
from petscsweep.paths import RESULTS
from petscsweep.report.methods import gpu_of, processor_of
from petscsweep.report.subject import Subject
from petscsweep.text import counted, printable

CELLS_PER_BATCH = 10
# Packed bytes. Once the page has this many, further cells get links in place of their logs, and then of their events.
ROOM_FOR_LOGS, ROOM_FOR_EVENTS = 1_200_000, 4_500_000
LONGEST_LOG = 300_000
MOST_LOGS = 100  # cells; the page is written after every run, and a shared file system is slow to open files
EVENT_COLUMNS = (
    "stage", "event", "count", "time", "time_ratio", "total_mflops", "messages", "reductions", "gpu_pct_flop",
    "cpu_to_gpu_count", "cpu_to_gpu_mb", "gpu_to_cpu_count", "gpu_to_cpu_mb",
)  # fmt: skip


class Packed(NamedTuple):
    batches: list[str]
    batch_of: dict[str, int]  # by cell


def pack(subject: Subject, rows: list[Row], page_folder: Path) -> Packed:
    """The most telling rows come first, and so get the room."""
    packed, size = Packed([], {}), 0
    for batch in batched(rows, CELLS_PER_BATCH, strict=False):
        cells = {}
        for row in batch:
            evidence = _Evidence(subject, row, page_folder)
            cells[row.cell.id] = evidence.record() | {
                "events": subject.events(row, EVENT_COLUMNS) if size < ROOM_FOR_EVENTS else None,
                "logs": list(evidence.logs(with_text=size < ROOM_FOR_LOGS and len(packed.batch_of) < MOST_LOGS)),
            }
            packed.batch_of[row.cell.id] = len(packed.batches)
        content = zlib.compress(msgspec.json.encode(cells), 4)
        packed.batches.append(b64encode(content).decode())
        size += len(content)
    return packed


class _Evidence:
    def __init__(self, subject: Subject, row: Row, page_folder: Path) -> None:
        self.subject, self.row, self.annex = subject, row, subject.annex(row)
        self.origin = subject.origin(row)
        self.folder = self.origin.folder
        self.url = url_of(os.fsencode(os.path.relpath(self.folder, page_folder)))
        self.source = self.origin.source

    def record(self) -> dict[str, Any]:
        row, placement = self.row, self.annex.placement
        return {
            "settings": settings(row, row.cell.params),
            "status": row.status,
            "reason": row.result.reason,
            "detail": row.detail,
            "metric": row.timed.name,
            "stage": row.run and row.run.stage,
            "figures": {
                name: getattr(row, name) for name in ("time", "setup_time", "total_time", "iterations", "unknowns")
            },
            "toSolution": median_if_known([run.time_to_solution for run in row.measured.runs] or [None]),
            "baseline": row.baseline,
            "findings": row.findings,
            "profile": row.measured.profile,
            "runs": list(self._runs()),
            "detailed": self.subject.detailed_run(row),
            "gpuTimed": bool(self.annex.kernel_run),
            "past": [past._asdict() for past in self.subject.past_if_read(row)],
            "placement": placement and placement.summary,
            "commands": list(self._commands()),
            "facts": {name: value for name, value in self._facts() if value},
        }

    def _runs(self) -> Iterator[dict[str, Any]]:
        for run in self.row.measured.runs:
            times = {"time": run.time, "setup_time": run.setup_time, "total_time": run.total_time}
            yield {"name": run.name, "url": f"{self.url}/{run.name}.out", "iterations": run.iterations, **times}

    def logs(self, *, with_text: bool) -> Iterator[dict[str, str | None]]:
        if not (run := self.subject.detailed_run(self.row)):
            return
        if not (with_text or self.row.result.reason):
            yield {"name": f"{run}.out", "url": f"{self.url}/{run}.out", "text": None}
            return
        for name in (f"{run}.out", f"{run}.err"):
            with suppress(OSError):
                if size := (self.folder / name).stat().st_size:
                    text = _text_of(self.folder / name) if with_text and size <= LONGEST_LOG else None
                    yield {"name": name, "url": f"{self.url}/{name}", "text": text}

    def _commands(self) -> Iterator[dict[str, str]]:
        folder, manifest, cell = self.source.reader.folder, self.source.snapshot.manifest, self.origin.cell
        run = self.annex.origin
        if run and (command := repeat_command(folder.path, self.folder.name, run, as_text(cell.params.get("build")))):
            needs = (
                f", in an allocation of {counted(cell.nodes or 1, 'node')}" if scheduler_of(manifest).has_queue else ""
            )
            yield {"title": f"One run by hand{needs}", "text": printable(command)}
        if manifest.study and folder.path.parent.name == RESULTS.name and not cell.searched:
            home = folder.path.parent.parent
            study = os.path.relpath(folder.study_file(manifest.study), home)
            command = f"cd {quote(str(home))} && petscsweep rerun {quote(os.path.join('.', study))} {cell.digest}"
            yield {"title": "All its runs, as a new attempt", "text": printable(command)}

    def _facts(self) -> Iterator[tuple[str, object]]:
        row, run = self.row, self.annex.origin
        yield "Cell", self.origin.cell.id
        yield "GPU", row.run and gpu_of(self.subject, row)
        yield "Processor", processor_of(self.subject, row)
        if row.run:
            yield "PETSc", row.run.version
            yield "MPI", self.source.snapshot.ingredients[row.run.ingredients].mpi
            yield "Build", row.build
        if run:
            yield from {"Job": run.job, "Host": run.host, "Started": run.started, "Modules": run.modules}.items()
            yield from {
                "Program's hash": run.binary,
                "Ingredients": run.ingredients,
                "Imported from": run.source,
            }.items()


def _text_of(path: Path) -> str | None:
    """An imported log may be compressed, and prove to be long."""
    with suppress(DamagedArchive):
        text = next(read_blocks(path))
        return text if len(text) <= LONGEST_LOG else None
    return None
