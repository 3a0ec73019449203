"""Something that looks wrong, and what to try."""

from enum import StrEnum, auto

from msgspec import Struct


class Severity(StrEnum):
    WARNING = auto()
    NOTE = auto()


class Finding(Struct, frozen=True, gc=False):
    code: str
    severity: Severity
    stage: str | None
    event: str | None
    message: str
    share: float | None = None  # of the timed section, where it can be told


def warning(code: str, message: str, share: float | None = None) -> Finding:
    """About a run or a cell as a whole."""
    return Finding(code, Severity.WARNING, None, None, message, share)


def note(code: str, message: str) -> Finding:
    return Finding(code, Severity.NOTE, None, None, message)


def by_cost(finding: Finding) -> tuple[bool, float]:
    """A sort key that puts warnings first, and among them the costliest."""
    return finding.severity is Severity.NOTE, -(finding.share or 0)
