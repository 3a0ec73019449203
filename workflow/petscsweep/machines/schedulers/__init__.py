"""A scheduler starts jobs, and says which are alive. Each is one file, and one entry here."""

from petscsweep.machines.schedulers.base import Scheduler
from petscsweep.machines.schedulers.flux import Flux
from petscsweep.machines.schedulers.local import Local
from petscsweep.machines.schedulers.lsf import Lsf
from petscsweep.machines.schedulers.pbs import Pbs
from petscsweep.machines.schedulers.slurm import Slurm
from petscsweep.model.cells import Manifest

SCHEDULERS: dict[str, type[Scheduler]] = {"local": Local, "slurm": Slurm, "lsf": Lsf, "pbs": Pbs, "flux": Flux}


def scheduler_of(manifest: Manifest) -> type[Scheduler]:
    return SCHEDULERS.get(manifest.scheduler or "", Scheduler)
