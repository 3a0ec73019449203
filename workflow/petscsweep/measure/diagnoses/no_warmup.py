from collections.abc import Iterator

from petscsweep.logs.stage_names import is_benchmark
from petscsweep.measure.diagnoses.common import BULK_MB, REPEATED, amount
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding, Severity

SET_UP_SHARE = 0.1
_SET_UP = ("MatLoad", "PCSetUp", "MatMatMultSym")


def no_warmup(focus: Focus) -> Iterator[Finding]:
    calls = (focus.event and focus.event.count) or (REPEATED if is_benchmark(focus.stage) else 0)
    once = [event for event in focus.events.values() if (event.count or 0) < REPEATED]
    uploads = [
        e for e in once if e.name.startswith("Mat") and e.name.endswith("CopyTo") and (e.cpu_to_gpu_mb or 0) >= BULK_MB
    ]
    costly = [event for event in once if event.name in _SET_UP and focus.share(event.time or 0) >= SET_UP_SHARE]
    if calls and (events := uploads + costly):
        share = focus.share(sum(event.time or 0 for event in events)) or None
        first = (
            f"first-touch copies ({amount(sum(e.cpu_to_gpu_mb or 0 for e in uploads))} MB to the GPU)"
            if uploads
            else "set-up"
        )
        message = (
            f"The stage that is timed includes {first}: {', '.join(event.name for event in events)}"
            + (f", {share:.0%} of its time" if share else "")
            + ". Run once before timing, and push a PetscLogStage round the rest."
        )
        # A program that solves once has nothing to warm up, and its set-up is part of its cost.
        severity = Severity.WARNING if uploads and (calls >= REPEATED or is_benchmark(focus.stage)) else Severity.NOTE
        if severity is Severity.WARNING or not focus.has_set_up_on_purpose:
            yield Finding("no-warmup", severity, events[0].stage, (focus.event or events[0]).name, message, share)
