from petscsweep.errors import UserError
from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Lrun(Launcher):
    def arguments(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[str]:
        return ["lrun", f"-N{layout.nodes}", f"-T{layout.ranks_per_node}"]

    def check(self, site: Site, layout: Layout) -> None:
        if layout.ranks_per_gpu > 1 and layout.gpus_per_node < site.gpus_per_node:
            raise UserError("lrun spreads ranks over all of a node's GPUs; to share fewer, use `launcher: jsrun`")
