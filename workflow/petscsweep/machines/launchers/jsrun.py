from petscsweep.machines.flags import Flag, Spelling
from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Jsrun(Launcher):
    """One resource set per GPU, or per rank where there is no GPU."""

    spelling = Spelling((
        "-n --nrs", "-r --rs_per_host", "-a --tasks_per_rs", "-g --gpu_per_rs", "-c --cpu_per_rs", "-b --bind",
        "-d --launch_distribution",
    ))  # fmt: skip
    rank_variables = ("JSM_NAMESPACE_RANK",)

    def command(self, site: Site) -> list[str]:
        return ["jsrun"]

    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]:
        sets = layout.gpus or layout.ranks
        ranks, cores = layout.ranks // sets, layout.cores_per_rank or 1
        shape = {"n": sets, "r": sets // layout.nodes, "a": ranks, "g": min(layout.gpus, 1), "c": ranks * cores}
        return [*([f"-{flag}{value}"] for flag, value in shape.items()), [f"-bpacked:{cores}"], ["-dpacked"]]

    def binds_gpus(self, site: Site) -> bool:
        return True
