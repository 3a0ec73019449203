from petscsweep.machines.flags import Flag, Spelling
from petscsweep.machines.launchers.base import Launcher, cores_of_ranks
from petscsweep.machines.site import Layout, Site
from petscsweep.text import spans


class FluxRun(Launcher):
    """Flux cannot allot one GPU to several ranks, so a run takes its nodes whole and the wrapper chooses."""

    spelling = Spelling(("--nodes -N", "--ntasks -n", "--cores-per-task -c", "--exclusive -x", "-o --setopt"), ("-o",))
    rank_variables = ("FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID")

    def command(self, site: Site) -> list[str]:
        return ["flux", "run"]

    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]:
        share = "--exclusive" if layout.gpus else f"-c{layout.cores_per_rank}"
        cores = ";".join(map(spans, cores_of_ranks(site, layout)))
        # mpibind, where a centre has it, would overrule both bindings.
        # exit-on-error is left out, because it loses the last words of the rank that failed.
        options = ["mpibind=off", f"cpu-affinity=map:{cores}" if cores else "cpu-affinity=per-task"]
        return [[f"-N{layout.nodes}"], [f"-n{layout.ranks}"], [share], *(["-o", option] for option in options)]
