from collections.abc import Iterator

from petscsweep.logs.records import Event
from petscsweep.measure.diagnoses.common import HEAVY, REDUCTIONS, REPEATED, innermost, warn
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import halo_events
from petscsweep.model.findings import Finding

COMMUNICATION_SHARE = 0.25
HUGE_MESSAGE = 256e6  # bytes: a halo is a surface, and no surface is this large


def comm_bound(focus: Focus) -> Iterator[Finding]:
    if focus.report.ranks == 1 or not any(event.messages or event.reductions for event in focus.events.values()):
        return
    waits = {event.name: focus.mean_time(event) for event in halo_events(focus)}
    reducing = {n: _waiting(focus, e) for n in (*REDUCTIONS, "VecMDot") if (e := focus.events.get(n)) and e.reductions}
    exchange, reductions = focus.share(sum(waits.values())), focus.share(sum(reducing.values()))
    if exchange + reductions >= COMMUNICATION_SHARE:
        worst = focus.events[max(waits | reducing, key=(waits | reducing).__getitem__)]
        message = (
            f"Halo exchange takes {exchange:.0%} of the time and waiting in reductions {reductions:.0%}, most of it "
            f"in {worst.name}. Give each rank more work, and check placement and GPU-aware MPI."
        )
        if reductions > exchange / 2:
            message += " -ksp_type pipecg or pgmres hides the reductions."
        yield warn("comm-bound", focus, worst, message, min(exchange + reductions, 1.0))
        return
    huge = [e for e in focus.events.values() if (e.message_length or 0) >= HUGE_MESSAGE and (e.count or 0) >= REPEATED]
    if (event := innermost([e for e in huge if (e.stage_pct_time or 0) >= 100 * HEAVY])) and event.message_length:
        share = (event.stage_pct_time or 0) / 100
        message = (
            f"{event.name} sends messages of {event.message_length / 1e9:.2g} GB on average and takes {share:.0%} of "
            "the time: most of the data crosses between ranks. Reorder or repartition the matrix (ParMETIS, RCM)."
        )
        yield warn("comm-bound", focus, event, message, min(share, 1.0))


def _waiting(focus: Focus, event: Event) -> float:
    """A reduction's time, less that of its own arithmetic."""
    mean = focus.mean_time(event)
    if event.gpu_mflops and event.total_mflops:
        return mean * max(1 - event.total_mflops / event.gpu_mflops, 0)
    axpy = focus.events.get("VecAXPY")
    if axpy and axpy.flop and event.flop:
        return max(mean - focus.mean_time(axpy) * event.flop / axpy.flop, 0)
    return max(mean - (event.time or 0) / event.time_ratio, 0) if event.time_ratio else 0.0
