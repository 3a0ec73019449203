"""What every launcher does. It turns a layout into arguments, and never looks at this machine."""

from abc import ABC, abstractmethod

from petscsweep.machines.site import Layout, Site
from petscsweep.paths import SCRIPTS


class Launcher(ABC):
    binds_gpus = True  # else scripts/bind_gpu.sh does
    variable_prefixes: tuple[str, ...] = ()  # of the environment variables that can move its ranks

    @abstractmethod
    def arguments(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[str]: ...

    def check(self, site: Site, layout: Layout) -> None:  # noqa: B027 (most can start any layout)
        """Raises UserError for a layout that it cannot start."""

    def prefix(self, site: Site, layout: Layout, gpu_aware: bool, env_names: tuple[str, ...]) -> list[str]:
        """All that stands before the program."""
        line = self.arguments(site, layout, env_names)
        if line:
            line += [*(site.gpu_aware_args if gpu_aware else ()), *site.launcher_args]
        if layout.gpus and (not self.binds_gpus or site.gpu_binding == "wrapper"):
            order = (site.gpu_order or range(site.gpus_per_node))[: layout.gpus_per_node]
            line += ["bash", str(SCRIPTS / "bind_gpu.sh"), str(layout.ranks_per_gpu), ",".join(map(str, order))]
        return line
