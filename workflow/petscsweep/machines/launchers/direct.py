from petscsweep.errors import UserError
from petscsweep.machines.flags import Flag
from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Direct(Launcher):
    needs_scheduler = False

    def command(self, site: Site) -> list[str]:
        return []

    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]:
        return []

    def check(self, site: Site, layout: Layout) -> None:
        if layout.ranks > 1:
            raise UserError(f"{layout.ranks} ranks need a launcher, and the site has `launcher: none`")
