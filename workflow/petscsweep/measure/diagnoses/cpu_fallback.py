from collections.abc import Iterator

from petscsweep.measure.diagnoses.common import HEAVY, innermost, warn
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding
from petscsweep.study.backends import can_use_gpu

MOSTLY_HOST = 50  # percent of flop on the GPU


def cpu_fallback(focus: Focus) -> Iterator[Finding]:
    options = focus.report.options or {}
    asked = any(name.endswith(("vec_type", "mat_type")) and can_use_gpu(value or "") for name, value in options.items())
    on_host = [
        event
        for event in focus.events.values()
        if event.gpu_pct_flop is not None
        and event.gpu_pct_flop < MOSTLY_HOST
        and (event.stage_pct_flop or 0) >= 100 * HEAVY
        and (event.time is None or focus.share(event.time) >= HEAVY)
    ]
    if (focus.on_gpu or asked) and (event := innermost(on_host)):
        message = (
            f"{event.name} does {event.gpu_pct_flop:.0f}% of its flop on the GPU"
            + (f" and takes {focus.share(event.time):.0%} of the time" if event.time else "")
            + ". Check that its Vec and Mat types are device types (-ksp_view) and that PETSc has a device "
            "version of the operation; for a product, a partition with fewer off-diagonal nonzeros also helps."
        )
        yield warn("cpu-fallback", focus, event, message, event.time and focus.share(event.time))
