"""Whether a run used a GPU, and which of its times waited for it."""

import os
import re

from petscsweep.logs.records import Report
from petscsweep.study.programs import DRIVERS

_FIRST_UNSYNCHRONISED = (3, 18)
_DRIVER_FILES = {f"{name}.py" for name in DRIVERS}
_DEVICE_BUILD = re.compile(r"--with-(cuda|hip|sycl)(?!\S*=(0|no|false)\b)")
_COPY_TO_DEVICE = re.compile(r"(CUDA|CUSPARS|HIP|HIPSPARS)E?CopyTo$")


def did_gpu_work(report: Report, *, uses_kokkos: bool = False) -> bool:
    """`uses_kokkos` says that the run is known to have asked for Kokkos types."""
    logs_gpu_flop = any(event.gpu_pct_flop or event.gpu_mflops for event in report.events)
    return logs_gpu_flop and not _is_kokkos_on_host(report, uses_kokkos)


def _is_kokkos_on_host(report: Report, uses_kokkos: bool) -> bool:
    """Kokkos logs its flop as the GPU's even when it was built without a device."""
    configured = report.configure_options
    if not (uses_kokkos or "kokkos" in (configured or "")):
        return False
    if any(event.cpu_to_gpu_mb or event.gpu_to_cpu_mb for event in report.events):
        return False
    # From 3.21.3 only a real device hides event times. Before that, and with the option, the build must tell.
    if uses_kokkos and not report.has_gpu_times and (report.release or (0, 0)) > (3, 21):
        return all(event.time is not None for event in report.events)
    return not report.device and configured is not None and not _DEVICE_BUILD.search(configured)


def is_unsynchronised(report: Report, *, on_gpu: bool) -> bool:
    """Whether stages, and events but SYNCHRONISED_EVENTS, may have ended while the GPU was still at their work.

    `on_gpu` is what is known of the run otherwise, which matters for the formats that have no GPU columns.
    """
    if report.has_gpu_times or (report.release or _FIRST_UNSYNCHRONISED) < _FIRST_UNSYNCHRONISED:
        return False
    if report.format == "text":
        return did_gpu_work(report)
    return on_gpu or any(_COPY_TO_DEVICE.search(event.name) for event in report.events)


def synchronises_its_stages(report: Report) -> bool:
    """The bundled drivers wait for the GPU at both ends of a stage."""
    return bool(report.output.facts) and os.path.basename(report.program or "") in _DRIVER_FILES
