from collections.abc import Iterator

from petscsweep.measure.diagnoses.common import warn
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding

# Ratios near 2 are everyday noise in waiting events, and a large ratio on a short event costs nothing.
UNEVEN = 3.0
IMBALANCE_SHARE = 0.1
NOTICEABLE = 0.05  # seconds


def imbalance(focus: Focus) -> Iterator[Finding]:
    gaps = {
        e.name: e.time - e.time / e.time_ratio
        for e in focus.events.values()
        if e.time and e.time_ratio and e.time_ratio >= UNEVEN
    }
    name = max(gaps, key=gaps.__getitem__, default=None)
    if name and gaps[name] >= NOTICEABLE and (share := focus.share(gaps[name])) >= IMBALANCE_SHARE:
        event = focus.events[name]
        message = (
            f"{name} takes {event.time_ratio:.1f} times as long on the slowest rank as on the fastest, a gap of "
            f"{gaps[name]:.3g} s or {share:.0%} of the time. Ranks that wait here were early elsewhere: check the "
            "partition and the binding, and run with -log_sync to see where the delay starts."
        )
        yield warn("imbalance", focus, event, message, share)
