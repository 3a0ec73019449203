"""What a job's script tells the searcher that it starts."""

import json
import os
import sys

import msgspec
from msgspec import Struct

from petscsweep.machines.site import Room
from petscsweep.paths import PACKAGE


class SearchOrder(Struct, frozen=True):
    study: str  # frozen
    case: str
    defaults: list[str]  # by the digest of its cell with the defaults, each search that this job is for
    time_limit: int
    wave: str
    room: Room | None

    def as_json(self) -> str:
        return json.dumps(msgspec.to_builtins(self))


def searcher_command() -> list[str]:
    """This very Python, with the paths by which it has found its libraries. A job need not inherit them."""
    paths = os.pathsep.join([str(PACKAGE.parent), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])
    env = {"PYTHONPATH": paths, "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH"), "OPENBLAS_NUM_THREADS": "1"}
    settings = [f"{name}={value}" for name, value in env.items() if value]
    return ["env", *settings, sys.executable, "-P", "-m", "petscsweep.searcher"]
