import compileall
import os

import pytest

from building import build_tutorials
from petscsweep.machines import environment
from petscsweep.paths import PACKAGE
from support import SHARED_LOGS, Workspace, require

# Tests share the cores, and MPICH's busy waiting would turn seconds into minutes.
os.environ |= {"MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1", "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "10"}
# The longest go first, so that no worker is left alone with them at the end.
SLOW_FILES = (
    "test_schedulers.py",
    "test_install.py",
    "test_slurm.py",
    "test_tutorials.py",
    "test_faults.py",
    "test_search.py",
    "test_report.py",
)


def pytest_sessionstart():
    compileall.compile_dir(PACKAGE, quiet=1)  # pip does not, for an editable install


def pytest_xdist_auto_num_workers():
    return min(2 * len(os.sched_getaffinity(0)), 8)  # many tests mostly wait, for Slurm or for a time limit


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture
def work(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    for process in workspace.started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def petsc():
    """The bin folder of the real PETSc and MPICH that the local site installs."""
    environment.install()
    return environment.prefix() / "bin"


@pytest.fixture(scope="session")
def tutorials(petsc, tmp_path_factory):
    """For the tests of the xdist group "tutorials", so that one worker builds them."""
    folder = tmp_path_factory.mktemp("tutorials")
    build_tutorials(petsc, folder)
    return folder


@pytest.fixture
def shared_logs():
    require(SHARED_LOGS.is_dir(), f"other people's logs, in {SHARED_LOGS}")
