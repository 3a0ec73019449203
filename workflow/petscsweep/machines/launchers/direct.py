from petscsweep.errors import UserError
from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Direct(Launcher):
    binds_gpus = False

    def arguments(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[str]:
        return []

    def check(self, site: Site, layout: Layout) -> None:
        if layout.ranks > 1:
            raise UserError(f"{layout.ranks} ranks need a launcher, and the site has `launcher: none`")
