"""What an expert looks for in one log. Each diagnosis is one file, with its thresholds, and one entry here."""

from petscsweep.measure.diagnoses.comm_bound import comm_bound
from petscsweep.measure.diagnoses.cpu_fallback import cpu_fallback
from petscsweep.measure.diagnoses.debug_build import debug_build
from petscsweep.measure.diagnoses.gpu_copies import gpu_copies
from petscsweep.measure.diagnoses.gpu_untimed import gpu_untimed
from petscsweep.measure.diagnoses.imbalance import imbalance
from petscsweep.measure.diagnoses.kernel_anomaly import kernel_anomaly
from petscsweep.measure.diagnoses.latency_bound import latency_bound
from petscsweep.measure.diagnoses.no_gpu_aware_mpi import no_gpu_aware_mpi
from petscsweep.measure.diagnoses.no_warmup import no_warmup
from petscsweep.measure.diagnoses.unused_option import unused_option
from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding

DIAGNOSES = (
    gpu_copies, cpu_fallback, kernel_anomaly, comm_bound, imbalance, latency_bound, no_gpu_aware_mpi, no_warmup,
    gpu_untimed, unused_option, debug_build,
)  # fmt: skip


def diagnose_focus(focus: Focus) -> list[Finding]:
    return [finding for diagnosis in DIAGNOSES for finding in diagnosis(focus)]
