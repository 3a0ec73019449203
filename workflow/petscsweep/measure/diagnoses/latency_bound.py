from collections.abc import Iterator

from petscsweep.measure.diagnoses.common import STREAMING, amount, warn
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import VECTOR_KERNELS, Units
from petscsweep.model.findings import Finding

# A launch with its wait costs 5 to 30 microseconds. Every data-centre GPU streams about 1 TB/s or more.
LAUNCH_SCALE = 50e-6
GPU_BANDWIDTH = 1e12
VECTOR_SHARE = 0.25


def latency_bound(focus: Focus) -> Iterator[Finding]:
    if not focus.on_gpu:
        return
    kernels = [e for name in VECTOR_KERNELS if (e := focus.events.get(name)) and e.gpu_pct_flop and e.time]
    event = max(
        (e for e in kernels if e.name in STREAMING and (e.count or 0) >= 20), key=lambda e: e.count or 0, default=None
    )
    share = focus.share(sum(map(focus.mean_time, kernels)))
    if not event or share < VECTOR_SHARE:
        return
    units = Units.of(focus.report)
    per_call, entries = (event.time or 0) / (event.count or 1), units.entries_per_call(event)
    if 2 * entries * units.bytes_per_entry(event.name) / GPU_BANDWIDTH < per_call < LAUNCH_SCALE:
        message = (
            f"{event.name} takes {per_call * 1e6:.0f} µs a call on {amount(entries)} entries, which is mostly launch "
            f"latency, and vector kernels take {share:.0%} of the time. Put more unknowns on each GPU (a million "
            "or more), or run this size on CPUs."
        )
        yield warn("latency-bound", focus, event, message, share)
