from petscsweep.machines.environment import site_mpiexec
from petscsweep.machines.flags import Flag, Spelling
from petscsweep.machines.launchers.base import Launcher, cores_of_ranks
from petscsweep.machines.site import Layout, Site
from petscsweep.text import spans


class Mpiexec(Launcher):
    """MPICH's, Open MPI's, or that of HPE's PALS."""

    spelling = Spelling(
        (
            "-n -np --n --np", "-ppn --ppn", "--depth -d", "--cpu-bind",
            "--bind-to -bind-to", "--map-by -map-by",
        ),
        joins_values=False,
    )  # fmt: skip
    needs_scheduler = False
    variable_prefixes = ("OMPI_", "HYDRA_", "I_MPI_", "PALS_")
    rank_variables = (
        "PMI_RANK", "PMI_SIZE", "PMI_FD", "PMI_PORT", "PMI_LOCAL_RANK", "PMIX_RANK", "PMIX_NAMESPACE",
        "MPI_LOCALRANKID", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "PALS_RANKID", "PALS_LOCAL_RANKID",
    )  # fmt: skip

    def command(self, site: Site) -> list[str]:
        return [site_mpiexec(site)]

    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]:
        flags, cores = [["-n", str(layout.ranks)]], layout.cores_per_rank
        if site.mpi == "mpich" and cores:
            flags += [["-ppn", str(layout.ranks_per_node)], ["-bind-to", f"core:{cores}"]]
        if site.mpi == "pals" and cores:
            flags += [["--ppn", str(layout.ranks_per_node)], *_pals_binding(site, layout)]
        if site.mpi == "openmpi" and cores:
            flags += [["--map-by", f"ppr:{layout.ranks_per_node}:node:PE={cores}"], ["--bind-to", "core"]]
        if site.mpi == "openmpi" and not site.is_this_machine:
            flags += [["-x", name] for name in env_names]  # it sends other nodes only what is named
        return flags


def _pals_binding(site: Site, layout: Layout) -> list[Flag]:
    """A depth counts on from core 0, and so drifts away from the GPUs where cores are reserved or left over."""
    of_ranks = cores_of_ranks(site, layout)
    cores = [core for own in of_ranks for core in own]
    if cores == list(range(len(cores))):
        return [[f"--depth={layout.cores_per_rank}"], ["--cpu-bind", "depth"]]
    return [["--cpu-bind=list:" + ":".join(map(spans, of_ranks))]]
