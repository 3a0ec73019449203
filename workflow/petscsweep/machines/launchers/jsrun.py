from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Jsrun(Launcher):
    """One resource set per GPU, or per rank where there is no GPU."""

    def arguments(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[str]:
        sets = layout.gpus or layout.ranks
        ranks, cores = layout.ranks // sets, layout.cores_per_rank or 1
        shape = {"n": sets, "r": sets // layout.nodes, "a": ranks, "g": min(layout.gpus, 1), "c": ranks * cores}
        return ["jsrun", *(f"-{flag}{value}" for flag, value in shape.items()), f"-bpacked:{cores}", "-dpacked"]
