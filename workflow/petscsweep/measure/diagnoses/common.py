"""What several diagnoses share."""

from petscsweep.logs.records import Event
from petscsweep.measure.focus import Focus
from petscsweep.model.events import SOLVERS
from petscsweep.model.findings import Finding, Severity

STREAMING = ("VecAXPY", "VecAYPX", "VecPointwiseMult")
REDUCTIONS = ("VecDot", "VecTDot", "VecNorm")
REPEATED = 3  # calls; fewer are set-up, where a one-off cost is normal
HEAVY = 0.2  # of the stage's flop, and of its time
BULK_MB = 1.0  # a smaller copy is a norm or a halo, and costs latency, not bandwidth


def warn(code: str, focus: Focus, event: Event | None, message: str, share: float | None = None) -> Finding:
    stage, name = (event.stage, event.name) if event else (focus.stage, None)
    return Finding(code, Severity.WARNING, stage, name, message, share)


def amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def innermost(events: list[Event]) -> Event | None:
    return min(events, key=lambda e: (e.name in SOLVERS, e.time or 0, e.flop or 0), default=None)
