"""The page's tables, and the words by which its filter finds a cell."""

from typing import Any

from petscsweep.analysis.rows import Row
from petscsweep.model.cells import as_text
from petscsweep.report import tables
from petscsweep.report.differences import difference_table
from petscsweep.report.formats import Table
from petscsweep.report.search import search_tables
from petscsweep.report.subject import Subject
from petscsweep.report.summary import Comparison
from petscsweep.report.words import heading

NARROWEST_TEXT = 16  # letters to which a long text is wrapped


def summary_tables(subject: Subject, rows: list[Row], compared: list[Comparison]) -> dict[str, list[Table]]:
    """By their section's title. Rows and columns that have nothing to say are left out."""
    analysis = subject.analysis
    sweeps = [row for row in analysis.rows if not row.cell.searched]
    fits = tables.latency(analysis, rows)
    for table in fits:
        table.records = [record for record in table.records if record["latency"] or record["rate"]]
        table.drop_empty_columns()
    sections = {
        "The results compared": list(map(_compared, compared)),
        "The search's ranking": search_tables(analysis, analysis.rows),
        "The fastest at each size": [_without_notes(table) for table in tables.best(analysis, sweeps)],
        "Latency fits": [table for table in fits if table.records],
    }
    return {title: own for title, own in sections.items() if own}


def _without_notes(table: Table) -> Table:
    table.notes = []
    return table


def _compared(found: Comparison) -> Table:
    table = difference_table(found.differences, found.a, found.b)
    table.title = f"{found.case}: {table.title}"
    table.notes = [note.partition(": ")[2].capitalize() for note in table.notes if note.startswith("unsure")]
    for record, each in zip(table.records, found.differences, strict=True):
        record["the two cells"] = each.cells  # no axis can have this name
    table.drop_empty_columns()
    return table


def cell_tables(subject: Subject, rows: list[Row]) -> list[Table]:
    """Failures have a section of their own, so their notes are left out."""
    found = tables.scaling(subject.analysis, rows)
    for table in found:
        table.notes = [note for note in table.notes if note.startswith(("Fixed", "Stale"))]
        if all(record["runs"] <= 1 for record in table.records):
            table.columns = [name for name in table.columns if name not in ("time_min", "time_max")]
    return found


def filter_words(row: Row) -> dict[str, Any]:
    cell = row.cell
    words = {"case": cell.case, "nodes": cell.nodes, "ranks": cell.ranks, "gpus": cell.gpus}
    words |= {"status": row.status, "reason": row.result.reason, "converged": row.converged, "fastest": row.best}
    known = {name: as_text(value) for name, value in words.items() if value is not None}
    axes = {tables.column_of(axis): as_text(value) or "true" for axis, value in cell.params.items()}
    return known | axes | {"finding": list(dict.fromkeys(finding.code for finding in row.findings))}


def least_width(table: Table) -> int:
    """In letters, with headings and texts wrapped. Print takes its type size from this."""
    width = 0
    for name, texts in zip(table.columns, table.cells(), strict=True):
        words = [*heading(name).split(), *(word for text in set(texts) for word in text.split())]
        longest = max(map(len, words))
        width += 2 + max(longest, min(max(map(len, texts), default=0), NARROWEST_TEXT))
    return width
