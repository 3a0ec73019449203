"""Builds: named software environments, among which the `build` axis chooses."""

from msgspec import Struct
from msgspec.structs import replace

from petscsweep.machines.site import Site
from petscsweep.model.cells import as_text
from petscsweep.study.document import Document
from petscsweep.study.site_file import program_path
from petscsweep.study.values import as_texts


class Build(Struct, frozen=True):
    name: str
    setup: tuple[str, ...]  # after the site's
    env: dict[str, str]
    python: str | None
    mpiexec: str | None
    mpi: str | None

    def on(self, site: Site) -> Site:
        """The site as this build's runs see it."""
        return replace(
            site,
            setup=site.setup + self.setup,
            python=self.python or site.python,
            mpiexec=self.mpiexec or site.mpiexec,
            mpi=self.mpi or site.mpi,
        )


def read_builds(document: Document) -> dict[str, Build]:
    builds, folder = {}, document.path.absolute().parent
    for name, given in (document.data.get("builds") or {}).items():
        given = given or {}
        python, mpiexec = (given.get(key) and program_path(given[key], folder) for key in ("python", "mpiexec"))
        env = {key: as_text(value) for key, value in (given.get("env") or {}).items()}
        builds[name] = Build(name, tuple(as_texts(given.get("setup") or [])), env, python, mpiexec, given.get("mpi"))
    return builds
