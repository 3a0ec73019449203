"""What a report is about: one or more results, or a part of them, with the way from each row to its files."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from petscsweep.analysis.rows import Row, group, settings, varying_axes
from petscsweep.analysis.search import SearchResult
from petscsweep.analysis.study import Analysis
from petscsweep.analysis.together import join, qualified
from petscsweep.measure.event_rows import read_event_rows
from petscsweep.measure.history import History, Past
from petscsweep.measure.reader import Reader
from petscsweep.measure.results import Annex
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell


def plain_name(row: Row) -> str:
    """For a cell that sets none of the axes that vary."""
    return "the defaults" if row.cell.searched else row.cell.case


class Source:
    """One results folder. `analysis` has only the rows that are to be shown."""

    def __init__(self, name: str, reader: Reader, snapshot: Snapshot, analysis: Analysis) -> None:
        self.name, self.reader, self.snapshot, self.analysis = name, reader, snapshot, analysis
        self.cells = [row.cell for row in analysis.rows]
        self.history = History(reader, snapshot)


class Origin(NamedTuple):
    source: Source
    cell: Cell  # as its own results name it

    @property
    def folder(self) -> Path:
        return Path(self.source.reader.path_of(self.cell))


class Subject:
    """`restriction` says what was chosen, if this is not the whole of the newest results."""

    def __init__(self, sources: Sequence[Source], restriction: str = "") -> None:
        self.sources, self.restriction = sources, restriction
        self.is_joined = len(sources) > 1
        self.analysis = join({own.name: own.analysis for own in sources}) if self.is_joined else sources[0].analysis
        self.name = self.analysis.manifest.name
        self.cases = {rows[0].cell.case: rows for rows in group(self.analysis.rows, lambda row: row.cell.case)}
        self.axes = {case: varying_axes(rows) for case, rows in self.cases.items()}
        self._origins = {self.id_of(own, cell.id): Origin(own, cell) for own in sources for cell in own.cells}
        self._annexes: dict[str, Annex] = {}
        self._pasts: dict[str, list[Past]] = {}

    def id_of(self, source: Source, cell_id: str) -> str:
        return qualified(source.name, cell_id) if self.is_joined else cell_id

    @cached_property
    def row_of(self) -> dict[str, Row]:
        return {row.cell.id: row for row in self.analysis.rows}

    def name_of(self, row: Row) -> str:
        """By what sets it apart in its case."""
        return settings(row, self.axes[row.cell.case]) or plain_name(row)

    def origin(self, row: Row) -> Origin:
        return self._origins[row.cell.id]

    def by_source(self, rows: list[Row]) -> list[list[Row]]:
        return group(rows, lambda row: self.origin(row).source) if self.is_joined else [rows]

    def searches_in(self, rows: list[Row]) -> list[SearchResult]:
        """Other results may have the same digests, so the rows themselves decide."""
        ids = {row.cell.id for row in rows if row.cell.searched}
        return [
            own for own in self.analysis.searches if any(own.row(t).cell.id in ids for t in own.standing.all_trials)
        ]

    def source_of(self, search: SearchResult) -> Source:
        return next(own for own in self.sources if any(search is other for other in own.analysis.searches))

    def annex(self, row: Row) -> Annex:
        if row.cell.id not in self._annexes:
            source, cell = self.origin(row)
            self._annexes[row.cell.id] = source.reader.annex(cell)
        return self._annexes[row.cell.id]

    def detailed_run(self, row: Row) -> str | None:
        """Whose events are shown: the run with the GPU's kernel times, else the typical or the failed one."""
        annex = self.annex(row)
        return annex.kernel_run or (annex.origin.name if annex.origin else None)

    def events(self, row: Row, columns: Sequence[str]) -> list[tuple[str, ...]]:
        run = self.detailed_run(row)
        return read_event_rows(self.annex(row).event_rows, run, columns) if run else []

    def has_trend(self, row: Row) -> bool:
        source, cell = self.origin(row)
        return source.history.has_trend(cell)

    def past(self, row: Row) -> list[Past]:
        if row.cell.id not in self._pasts:
            source, cell = self.origin(row)
            self._pasts[row.cell.id] = source.history.of(cell)
        return self._pasts[row.cell.id]

    def past_if_read(self, row: Row) -> list[Past]:
        """It is read only for the cells that are plotted."""
        return self._pasts.get(row.cell.id, [])
