from collections.abc import Iterator

from petscsweep.measure.diagnoses.common import REDUCTIONS, STREAMING, amount, warn
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import SAME_SIZE, Units
from petscsweep.model.findings import Finding

# On a healthy GPU, streaming kernels are within a factor of 1.5 of each other in bytes per second and
# reductions within 3. Shorter vectors measure latency. Reductions are never set against streaming kernels.
APART = {STREAMING: 3.0, REDUCTIONS: 4.0}
LONG_VECTOR = 500_000
WORTH_FIXING = 0.03


def kernel_anomaly(focus: Focus) -> Iterator[Finding]:
    if not focus.on_gpu:
        return
    units = Units.of(focus.report)
    for names, apart in APART.items():
        events = [e for name in names if (e := focus.events.get(name)) and e.gpu_mflops and e.time and e.count]
        events = [event for event in events if units.entries_per_call(event) >= LONG_VECTOR]
        lengths = list(map(units.entries_per_call, events))
        if not events or max(lengths) > SAME_SIZE * min(lengths):
            continue
        rates = {event.name: (event.gpu_mflops or 0) * units.bytes_per_flop(event.name) / 1e3 for event in events}
        slow, fast = (pick(events, key=lambda event: rates[event.name]) for pick in (min, max))
        ratio = rates[slow.name] / rates[fast.name]
        share = focus.share((slow.time or 0) * (1 - ratio))
        if ratio < 1 / apart and share >= WORTH_FIXING:
            message = (
                f"{slow.name} moves {amount(rates[slow.name])} GB/s on the GPU, {ratio:.2f} of {fast.name}'s "
                f"{amount(rates[fast.name])} GB/s on vectors as long; up to {share:.0%} of the time is at stake. "
                "Try another backend or a newer vendor library, and profile this kernel."
            )
            yield warn("kernel-anomaly", focus, slow, message, share)
