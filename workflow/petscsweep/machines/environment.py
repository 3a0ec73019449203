"""The prebuilt PETSc that the local site installs for itself, and which Python and mpiexec a site uses."""

import fcntl
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
lazy import asyncio
lazy import shutil

lazy import rattler

from petscsweep.errors import UserError
from petscsweep.files import write_file
from petscsweep.machines.site import Site
from petscsweep.paths import PACKAGE, cache_folder
from petscsweep.text import digest_of

# The Python here only runs the drivers. A change of any of these makes every local result stale.
SPECS = ("python=3.12", "petsc 3.25.* real*", "petsc4py 3.25.*", "mpi4py 4.*", "mpich", "numpy 2.*", "scipy 1.*")


@cache
def prefix() -> Path:
    return cache_folder() / f"petsc-{digest_of(SPECS, 4)}"


def ready_mark() -> Path:
    return prefix() / "installed"


def site_python(site: Site) -> str:
    return str(prefix() / "bin" / "python") if site.brings_petsc else site.python or "python3"


def site_mpiexec(site: Site) -> str:
    return site.mpiexec or (str(prefix() / "bin" / "mpiexec") if site.brings_petsc else "mpiexec")


def install() -> None:
    if ready_mark().exists():
        return
    prefix().parent.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix()}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if ready_mark().exists():
            return
        print(f"Installing PETSc from conda-forge into {prefix()} (once, about 200 MB)", file=sys.stderr)
        # The installer inherits the lock, so one that outlives a killed petscsweep is waited for.
        result = subprocess.run(
            [sys.executable, "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path)])},
            pass_fds=[lock.fileno()],
            capture_output=True,
            text=True,
        )
        if not ready_mark().exists():
            cause = result.stderr.strip()[-600:] or f"the installer ended with status {result.returncode}"
            raise UserError(
                f"could not install PETSc: {cause}\nRun the same command to try again, "
                "or set python: in the site to a Python that has petsc4py"
            )


async def _install_packages() -> None:
    # Packages hold their own path, so they cannot be built aside and moved in. The mark is written last.
    shutil.rmtree(prefix(), ignore_errors=True)
    records = await rattler.solve(["conda-forge"], SPECS, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix(), show_progress=False)
    write_file(ready_mark(), "".join(f"{record.file_name}\n" for record in records), durable=True)


if __name__ == "__main__":
    try:
        asyncio.run(_install_packages())
    except Exception as error:
        sys.exit(str(error))
