from collections.abc import Iterator

from petscsweep.measure.diagnoses.common import warn
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding


def gpu_untimed(focus: Focus) -> Iterator[Finding]:
    events = focus.report.events
    hidden = [event for event in events if event.time is None and event.gpu_pct_flop is not None]
    if hidden and not focus.is_untimed_on_purpose:
        named = focus.event if focus.event and focus.event.time is None else None
        message = (
            f"{len(hidden)} of {len(events)} events have no time, and stage times and %T do not wait for the GPU. Only "
            "KSPSolve, SNESSolve, TSStep and TaoSolve are timed. For kernel times, add one run with -log_view_gpu_time."
        )
        yield warn("gpu-untimed", focus, named, message)
