"""A launcher starts a run's ranks. Each is one file, and one entry here."""

from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.launchers.direct import Direct
from petscsweep.machines.launchers.flux_run import FluxRun
from petscsweep.machines.launchers.jsrun import Jsrun
from petscsweep.machines.launchers.lrun import Lrun
from petscsweep.machines.launchers.mpiexec import Mpiexec
from petscsweep.machines.launchers.srun import Srun

LAUNCHERS: dict[str, Launcher] = {
    "srun": Srun(),
    "jsrun": Jsrun(),
    "lrun": Lrun(),
    "flux": FluxRun(),
    "mpiexec": Mpiexec(),
    "none": Direct(),
}
