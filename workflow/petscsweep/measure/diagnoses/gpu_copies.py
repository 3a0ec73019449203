import re
from collections.abc import Iterator

from petscsweep.logs.records import Event
from petscsweep.measure.diagnoses.common import BULK_MB, REPEATED, amount, warn
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import halo_events
from petscsweep.model.events import SOLVERS
from petscsweep.model.findings import Finding

COPY_SHARE = 0.02
_COPY_EVENT = re.compile(r"Copy(To|Fr|From)$")
_HALO_EVENT = re.compile(r"VecScatter|SF|DM(Global|Local)To")


def gpu_copies(focus: Focus) -> Iterator[Finding]:
    events = [event for event in focus.events.values() if event.cpu_to_gpu_mb or event.gpu_to_cpu_mb]
    if not events:
        return
    halo = [_copies(event, way) for event in halo_events(focus) for way in (True, False)]
    explained: set[tuple[bool, tuple[float, float]]] = set()
    for event in sorted(
        events, key=lambda e: (e.name in SOLVERS, -_copies(e, True)[1] - _copies(e, False)[1], e.name[:2] != "TS")
    ):
        ways = [
            way
            for way in (True, False)
            if _copies_on_every_call(event, way)
            and (_copies(event, way)[1] - max((mb for _, mb in halo), default=0)) / _copies(event, way)[0] >= BULK_MB
        ]
        seen = {(way, _copies(event, way)) for way in ways}
        if not ways or seen & explained or (explained and event.name in SOLVERS):
            continue
        if _COPY_EVENT.search(event.name) or _HALO_EVENT.match(event.name):
            continue
        seconds = sum(_copying_time(focus, event, way) for way in ways)
        if seconds and focus.share(seconds) < COPY_SHARE:
            continue
        explained |= seen
        amounts = " and ".join(
            f"{amount(_copies(event, way)[1] / (event.count or 1))} MB from {'GPU to host' if way else 'host to GPU'}"
            for way in ways
        )
        cost = f", which takes {min(seconds / event.time, 1):.0%} of its time" if seconds and event.time else ""
        remedy = (
            "PETSc's parallel sparse-times-dense product adds its off-diagonal part on the host: try one rank, "
            "or the bundled SpMM's method: resident."
            if event.name == "MatMatMultNum"
            else "Keep the data on the device: assemble with MatSetValuesCOO, and avoid VecGetArray in this event."
        )
        message = f"{event.name} copies {amounts} on each of its {event.count:,} calls{cost}. {remedy}"
        yield warn("gpu-copies", focus, event, message, focus.share(seconds) if seconds else None)


def _copying_time(focus: Focus, event: Event, to_host: bool) -> float:
    copiers = [e for e in focus.events.values() if _COPY_EVENT.search(e.name) and _copies(e, to_host)[1]]
    moved = sum(_copies(copier, to_host)[1] for copier in copiers)
    part = _copies(event, to_host)[1] / moved if moved else 0
    return sum(copier.time or 0 for copier in copiers) * (1 if part > 0.9 else part)


def _copies(event: Event, to_host: bool) -> tuple[float, float]:
    count, mb = (
        (event.gpu_to_cpu_count, event.gpu_to_cpu_mb) if to_host else (event.cpu_to_gpu_count, event.cpu_to_gpu_mb)
    )
    return count or 0, mb or 0


def _copies_on_every_call(event: Event, to_host: bool) -> bool:
    return (event.count or 0) >= REPEATED and _copies(event, to_host)[0] >= 0.9 * (event.count or 0)
