"""What every launcher does. It turns a layout into arguments, and never looks at this machine."""

from abc import ABC, abstractmethod

from petscsweep.machines.flags import Flag, Spelling, launcher_flags
from petscsweep.machines.site import Layout, Site
from petscsweep.paths import SCRIPTS


class Launcher(ABC):
    spelling = Spelling()
    needs_scheduler = True  # else it also works outside a job
    variable_prefixes: tuple[str, ...] = ()  # of the environment variables that can move its ranks
    rank_variables: tuple[str, ...] = ()  # what it tells a rank, which a job started by that rank must not inherit

    @abstractmethod
    def command(self, site: Site) -> list[str]: ...

    @abstractmethod
    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]: ...

    def binds_gpus(self, site: Site) -> bool:
        """If not, scripts/bind_gpu.sh does."""
        return False

    def isolates_gpus(self, site: Site) -> bool:
        """Whether its binding may cut a rank off from the others' GPUs, which breaks GPU-aware MPI within a node."""
        return False

    def check(self, site: Site, layout: Layout) -> None:  # noqa: B027 (most can start any layout)
        """Raises UserError for a layout that it cannot start."""

    def prefix(self, site: Site, layout: Layout, gpu_aware: bool, env_names: tuple[str, ...]) -> list[str]:
        """All that stands before the program."""
        if line := self.command(site):
            own, wrapper = launcher_flags(
                [*(site.gpu_aware_args if gpu_aware else ()), *site.launcher_args], self.spelling
            )
            flags = self.spelling.merged(self.flags(site, layout, env_names), own)
            line += [*(word for flag in flags for word in self.passing_on(flag, env_names)), *wrapper]
        if layout.gpus and (site.gpu_binding == "wrapper" or not self.binds_gpus(site)):
            line += _gpu_wrapper(site, layout)
        return line

    def passing_on(self, flag: Flag, env_names: tuple[str, ...]) -> Flag:
        """The flag, changed if it would keep these variables from the ranks."""
        return flag


def cores_of_ranks(site: Site, layout: Layout) -> list[tuple[int, ...]]:
    """By rank on a node. Empty unless the site says which cores are next to each GPU, and the node is all ours."""
    if not (site.exclusive and layout.cores_per_rank):
        return []
    each = layout.cores_per_rank
    blocks = site.gpu_cores[: layout.gpus_per_node]
    return [block[rank * each : (rank + 1) * each] for block in blocks for rank in range(layout.ranks_per_gpu)]


def _gpu_wrapper(site: Site, layout: Layout) -> list[str]:
    order = site.gpu_order if site.gpu_order and site.exclusive else range(site.gpus_per_node)
    tiles = [f"--intel-tiles={site.gpu_tiles}"] if site.gpu_vendor == "intel" else []
    gpus = ",".join(map(str, order[: layout.gpus_per_node]))
    return ["bash", str(SCRIPTS / "bind_gpu.sh"), *tiles, str(layout.ranks_per_gpu), gpus]
