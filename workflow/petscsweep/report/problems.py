"""Failures and findings, gathered across cells."""

from typing import NamedTuple

from petscsweep.analysis.rows import Row, group
from petscsweep.model.findings import Severity
from petscsweep.report.tables import findings_by_code

FAILED = "failed"


class Problem(NamedTuple):
    code: str
    severity: str
    message: str  # of the first cell
    is_worst: bool  # that cell loses a larger share of its time than any other
    rows: list[Row]


def problems(rows: list[Row]) -> list[Problem]:
    """Failures first, each with its own message. Then the findings by their code, the costliest first."""
    failures = group((row for row in rows if row.result.reason), lambda row: (row.result.reason, row.result.detail))
    found = [
        Problem(str(own[0].result.reason), FAILED, own[0].result.detail or "", False, own)
        for own in sorted(failures, key=len, reverse=True)
    ]
    for pairs in findings_by_code(rows):
        finding, cells = pairs[0][0], list({row.cell.id: row for _, row in pairs}.values())
        rivals = [other.share or 0 for other, row in pairs if row is not cells[0]]
        is_worst = bool(rivals) and (finding.share or 0) > max(rivals)
        found.append(Problem(finding.code, finding.severity, finding.message, is_worst, cells))
    return found


def is_serious(problem: Problem) -> bool:
    return problem.severity != Severity.NOTE
