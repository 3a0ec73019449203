"""A search's journal: the runs that a job has chosen, and what each has cost. It is jobs/JOB/search.jsonl."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from petscsweep.files import read_text
from petscsweep.machines.job_files import JobFiles
from petscsweep.model.cells import Cell, Manifest


class Entry(Struct, frozen=True, omit_defaults=True):
    """Written before the run, and again after it."""

    cell: Cell
    mark: str  # of the search that it is a candidate of
    run: str = ""  # empty for a cell that had its runs already
    at: float = 0  # seconds since 1970
    limit: float = 0
    seconds: float | None = None  # the choosing included
    news: str = ""


_ENTRIES = msgspec.json.Decoder(Entry)


def write_entry(job: JobFiles, entry: Entry) -> None:
    with open(job.search_journal, "ab") as stream:
        stream.write(b"\n" + msgspec.json.encode(entry))  # so that a line which a kill cut off spoils no other


def read_journal(job: JobFiles) -> list[Entry]:
    """A run that its job did not outlive costs the time until that job's last sign of life."""
    entries: dict[tuple[str, str], Entry] = {}
    for line in read_text(job.search_journal).splitlines():
        with suppress(msgspec.DecodeError):
            entry = _ENTRIES.decode(line)
            entries[entry.cell.digest, entry.run] = entry
    return [entry if entry.seconds is not None else _cut_off(job, entry) for entry in entries.values()]


def _cut_off(job: JobFiles, entry: Entry) -> Entry:
    with suppress(OSError):
        last_sign = (job.path / "heartbeat").stat().st_mtime
        return replace(entry, seconds=min(max(last_sign - entry.at, 0), entry.limit))
    return entry


def with_cells(manifest: Manifest, candidates: Iterable[Cell]) -> Manifest:
    """Each case's cells stay together."""
    cells = {cell.digest: cell for cell in manifest.cells}
    cells |= {cell.digest: cell for cell in candidates if cell.digest not in cells}
    order = {label: at for at, label in enumerate(manifest.cases)}
    return replace(manifest, cells=sorted(cells.values(), key=lambda cell: order[cell.case]))
