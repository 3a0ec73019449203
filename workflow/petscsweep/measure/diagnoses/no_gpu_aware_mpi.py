from collections.abc import Iterator

from petscsweep.measure.diagnoses.common import REPEATED, amount, warn
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import halo_events
from petscsweep.model.findings import Finding

STAGED = 0.25  # of the calls; the rest may be scatters within a rank, as under fieldsplit


def no_gpu_aware_mpi(focus: Focus) -> Iterator[Finding]:
    halo = halo_events(focus) if focus.on_gpu else []
    staged = [e for e in halo if e.messages and (e.gpu_to_cpu_count or 0) >= max(STAGED * (e.count or 0), REPEATED)]
    if staged:
        event = max(staged, key=lambda e: e.gpu_to_cpu_mb or 0)
        share = focus.share(sum(map(focus.mean_time, halo))) or None
        message = (
            f"{event.name} makes {event.gpu_to_cpu_count:,.0f} copies to the host in {event.count:,} calls "
            f"({amount(event.gpu_to_cpu_mb or 0)} MB a rank), so the halo goes through host memory"
            + (f"; the exchange takes {share:.0%} of the time" if share else "")
            + ". Use a GPU-aware MPI, with -use_gpu_aware_mpi true."
        )
        yield warn("no-gpu-aware-mpi", focus, event, message, share)
