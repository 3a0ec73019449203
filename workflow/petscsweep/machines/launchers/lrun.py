from petscsweep.errors import UserError
from petscsweep.machines.flags import Flag, Spelling
from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Lrun(Launcher):
    spelling = Spelling(("-N", "-T"))

    def command(self, site: Site) -> list[str]:
        return ["lrun"]

    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]:
        return [[f"-N{layout.nodes}"], [f"-T{layout.ranks_per_node}"]]

    def binds_gpus(self, site: Site) -> bool:
        return True

    def check(self, site: Site, layout: Layout) -> None:
        if layout.ranks_per_gpu > 1 and layout.gpus_per_node < site.gpus_per_node:
            raise UserError("lrun spreads ranks over all of a node's GPUs; to share fewer, use `launcher: jsrun`")
