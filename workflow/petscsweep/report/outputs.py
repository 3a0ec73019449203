"""The files derived from a study's runs, and whether they are up to date."""

from hashlib import blake2b
from zlib import crc32

import msgspec

from petscsweep.analysis.study import Analysis
from petscsweep.files import read_text, write_file
from petscsweep.model import Cell
from petscsweep.report import events, tables
from petscsweep.report.formats import FORMATS, Table, as_csv, one_line
from petscsweep.store.jobs import open_jobs
from petscsweep.store.ledger import Ledger
from petscsweep.text import digest_of

SCALING, REPORT = "scaling.csv", "report.html"
MOST_ROWS = 200
MOST_FINDINGS = 8


class Outputs:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.folder = ledger, ledger.folder
        self._analysis: Analysis | None = None

    @property
    def analysis(self) -> Analysis:
        if self._analysis is None:
            self._analysis = Analysis(self.ledger)
        return self._analysis

    def _stamp(self) -> str:
        signatures = [self.ledger.signature(cell) for cell in self.ledger.manifest.cells]
        jobs = [(job.name, job.run_in_flight()) for job in open_jobs(self.folder)]
        return blake2b(msgspec.msgpack.encode((self.ledger.manifest, signatures, jobs)), digest_size=16).hexdigest()

    def _staleness(self) -> str:
        causes = [self.ledger.stale_causes(cell) for cell in self.ledger.manifest.cells]
        return digest_of(causes, 8)

    def _mark(self, name: str, stamp: str) -> str:
        """With the file's own version, so that one saved over by a spreadsheet is written again."""
        path = self.folder.path / name
        try:
            # Snakemake touches its outputs, so their dates tell nothing. events.csv is none, and too large to read.
            version = path.stat().st_mtime_ns if name == events.FILE else crc32(path.read_bytes())
        except FileNotFoundError:
            return "missing"
        return f"{stamp} {version}"

    def are_current(self, names: tuple[str, ...] = (SCALING, events.FILE, REPORT)) -> bool:
        if not all((self.folder.derived / f"{name}.stamp").exists() for name in names):
            return False
        marks = {name: read_text(self.folder.derived / f"{name}.stamp") for name in names}
        stamp = self._stamp()
        if not all(mark.startswith(stamp) for mark in marks.values()):  # the rest would read each new log
            return False
        stamp += self._staleness()
        return all(mark == self._mark(name, stamp) for name, mark in marks.items())

    def _written(self, *names: str) -> None:
        stamp = self._stamp() + self._staleness()
        for name in names:
            write_file(self.folder.derived / f"{name}.stamp", self._mark(name, stamp))

    def write_tables(self) -> None:
        events.write_events(self.ledger)  # first, so that each new log is read once for both files
        self._analysis = None
        axes = tables.axis_columns(self.ledger.manifest.cells)
        records = [tables.scaling_record(row, axes) for row in self.analysis.rows]
        write_file(self.folder.path / SCALING, as_csv([Table("", [], records)]))
        self._written(SCALING, events.FILE)

    def update_tables(self) -> None:
        if not self.are_current((SCALING, events.FILE)):
            self.write_tables()

    def write_report(self) -> None:
        from petscsweep.report.page import render_page

        write_file(self.folder.path / REPORT, render_page(self.analysis))
        self._written(REPORT)

    def overview(self, cells: list[Cell]) -> str:
        """What a run ends with: the table, the costliest findings, and where the files are."""
        chosen = {cell.id for cell in cells}
        rows = [row for row in self.analysis.rows if row.cell.id in chosen]
        listed = rows if len(rows) <= MOST_ROWS else sorted(rows, key=lambda row: row.status == "done")[:MOST_ROWS]
        lines = [FORMATS["text"](tables.scaling(self.analysis, listed))]
        if len(listed) < len(rows):
            lines.append(f"These are {len(listed)} of {len(rows):,} cells; `petscsweep table` prints them all.\n")
        warnings = [(row, finding) for row in rows for finding in row.findings if finding.severity == "warning"]
        worst = {finding.code: (row, finding) for row, finding in sorted(warnings, key=lambda pair: pair[1].share or 0)}
        for row, finding in list(worst.values())[::-1][:MOST_FINDINGS]:
            lines.append(one_line(f"{finding.code} in {row.cell.id}: {finding.message}"))
        if self.ledger.manifest.scheduler and any(row.status == "failed" for row in rows):
            logs = f"results/{self.folder.path.name}/cells/"
            lines.append(f"Failed cells keep their logs in {logs}. `petscsweep rerun STUDY --failed` tries them again.")
        written = [name for name in (SCALING, events.FILE, REPORT) if (self.folder.path / name).exists()]
        lines.append(f"Results are in results/{self.folder.path.name}/: {', '.join(written)}")
        return "\n".join(lines)
