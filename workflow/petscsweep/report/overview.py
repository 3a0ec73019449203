"""What a run ends with: the table, the costliest findings, and where the files are."""

from petscsweep.analysis.study import Analysis
from petscsweep.model.findings import Severity
from petscsweep.model.states import Status
from petscsweep.report import tables
from petscsweep.report.formats import FORMATS
from petscsweep.report.outputs import OUTPUTS
from petscsweep.report.search import FOLDER, file_name, search_tables
from petscsweep.store.folder import Folder
from petscsweep.text import one_line

MOST_ROWS = 200
MOST_FINDINGS = 8


def overview(analysis: Analysis, folder: Folder, *, as_search: bool = True) -> str:
    """`as_search` shows a search's ranking in place of its many cells."""
    searches = search_tables(analysis, analysis.rows) if as_search else []
    winners = {own.ranking[0].cell.digest for own in analysis.searches if own.ranking}
    rows = [row for row in analysis.rows if not (searches and row.cell.searched)]
    listed = tables.at_most(rows, MOST_ROWS)
    lines = [FORMATS["text"]([*tables.scaling(analysis, listed), *searches])]
    if len(listed) < len(rows):
        lines.append(f"These are {len(listed)} of {len(rows):,} cells; `petscsweep table` prints them all.\n")
    diagnosed = rows + [row for row in analysis.rows if searches and row.cell.digest in winners]
    warnings = [group[0] for group in tables.findings_by_code(diagnosed) if group[0][0].severity is Severity.WARNING]
    lines += [one_line(f"{found.code} in {row.cell.id}: {found.message}") for found, row in warnings[:MOST_FINDINGS]]
    place = f"{folder.shown}/"
    for result in (result for result in analysis.searches_in(analysis.rows) if searches and result.ranking):
        lines.append(f"The winner's options are in {place}{FOLDER}/{file_name(result)}")
    if not analysis.manifest.is_imported and any(row.status is Status.FAILED for row in rows):
        lines.append(
            f"Failed cells keep their logs in {place}cells/. `petscsweep rerun STUDY --failed` tries them again."
        )
    lines.append(f"Results are in {place}: {', '.join(name for name in OUTPUTS if (folder.path / name).exists())}")
    return "\n".join(lines)
