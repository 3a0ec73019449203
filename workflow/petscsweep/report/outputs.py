"""The files that show a snapshot, and whether they are up to date."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import blake2b
from zlib import crc32

import msgspec

from petscsweep.analysis.study import Analysis
from petscsweep.files import crc32_of, read_text, replacing, write_file
from petscsweep.measure.event_rows import CELL_COLUMNS, EVENT_COLUMNS
from petscsweep.measure.reader import Reader
from petscsweep.measure.snapshot import Snapshot
from petscsweep.paths import code_digest
from petscsweep.report import search, tables
from petscsweep.report.formats import Table, as_csv
from petscsweep.text import csv_lines, digest_of
lazy from petscsweep.report.page.render import render_page
lazy from petscsweep.report.plots import Plots, plots_of
lazy from petscsweep.report.subject import Source, Subject

SCALING, EVENTS, REPORT = OUTPUTS = "scaling.csv", "events.csv", "report.html"


class Outputs:
    def __init__(self, reader: Reader, snapshot: Snapshot) -> None:
        self.reader, self.snapshot, self.folder = reader, snapshot, reader.folder

    @classmethod
    def read(cls, reader: Reader) -> Outputs:
        outputs = cls(reader, reader.snapshot())
        reader.save()
        return outputs

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.snapshot)

    @cached_property
    def subject(self) -> Subject:
        return Subject([Source(self.snapshot.manifest.name, self.reader, self.snapshot, self.analysis)])

    @cached_property
    def plots(self) -> Plots:
        return plots_of(self.subject)

    @cached_property
    def _digest(self) -> str:
        shown = self.snapshot
        parts = code_digest(), shown.manifest, shown.files, shown.stale, shown.job_of, sorted(shown.running)
        return blake2b(msgspec.msgpack.encode(parts), digest_size=16).hexdigest()

    def _digest_of(self, name: str) -> str:
        """The report also shows the labels, and has commands that name the folder's place."""
        if name != REPORT:
            return self._digest
        return digest_of((self._digest, read_text(self.folder.labels_file), str(self.folder.path)), 16)

    def is_current(self, name: str) -> bool:
        """Its stamp names the snapshot that it shows. One that a spreadsheet has saved over is not current."""
        path, stamp = self.folder.path / name, read_text(self.folder.derived / f"{name}.stamp").split()
        if len(stamp) != 3 or stamp[0] != self._digest_of(name) or not path.exists():
            return False
        return stamp[1] == str(path.stat().st_mtime_ns) or stamp[2] == str(crc32_of(path))

    def update(self, *names: str) -> None:
        for name in names:
            if not self.is_current(name):
                self.write(name)
            elif name == SCALING and self.snapshot.manifest.has_search:
                self._write_winners()  # they may have been deleted

    def write(self, name: str) -> None:
        path, checksum = self.folder.path / name, 0
        if name == SCALING:
            self._write_winners()
        with replacing(path) as stream:
            for piece in {SCALING: self._scaling, EVENTS: self._events, REPORT: self._report}[name]():
                stream.write(piece)
                checksum = crc32(piece, checksum)
            if name == EVENTS:  # renaming over a file makes ext4 write all of the new one out first, and this is large
                path.unlink(missing_ok=True)
        stamp = f"{self._digest_of(name)} {path.stat().st_mtime_ns} {checksum}"
        write_file(self.folder.derived / f"{name}.stamp", stamp)

    def _write_winners(self) -> None:
        for result in (result for result in self.analysis.searches if result.ranking):
            if run := self.reader.annex(result.ranking[0].cell).origin:
                path = self.folder.path / search.FOLDER / search.file_name(result)
                if (text := search.options_file(result, run.command)) != read_text(path):
                    write_file(path, text)

    def _scaling(self) -> Iterator[bytes]:
        axes = tables.axis_columns(self.snapshot.manifest.cells)
        records = [tables.scaling_record(row, axes) for row in self.analysis.rows]
        yield as_csv([Table("", [], records)]).encode(errors="replace")

    def _events(self) -> Iterator[bytes]:
        cells = self.snapshot.manifest.cells
        axes = tables.axis_columns(cells)
        yield csv_lines([[*tables.identity(cells[0], axes), *EVENT_COLUMNS]]).encode()
        for cell in cells:
            if rows := self.reader.annex(cell).event_rows:
                own = csv_lines([tables.identity(cell, axes).values()])[:-1]
                yield rows.replace(CELL_COLUMNS.encode(), f"{own},".encode(errors="replace"))

    def _report(self) -> Iterator[bytes]:
        yield render_page(self.subject, self.plots, self.folder.path).encode(errors="replace")
