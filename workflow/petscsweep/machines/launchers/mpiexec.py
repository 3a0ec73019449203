from petscsweep.machines.environment import site_mpiexec
from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Mpiexec(Launcher):
    binds_gpus = False
    variable_prefixes = ("OMPI_", "HYDRA_", "I_MPI_")

    def arguments(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[str]:
        line, cores = [site_mpiexec(site), "-n", str(layout.ranks)], layout.cores_per_rank
        if site.mpi == "mpich" and cores:
            line += ["-ppn", str(layout.ranks_per_node), "-bind-to", f"core:{cores}"]
        if site.mpi == "openmpi" and cores:
            line += ["--map-by", f"ppr:{layout.ranks_per_node}:node:PE={cores}", "--bind-to", "core"]
        if site.mpi == "openmpi" and not site.is_this_machine:
            line += [word for name in env_names for word in ("-x", name)]  # it sends other nodes only what is named
        return line
