"""Where the bundled files and the user's cache are."""

import os
from functools import cache
from glob import glob
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

lazy from platformdirs import user_cache_path

from petscsweep.files import crc32_of

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the checkout's top-level files under bundle/.
ROOT = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parent.parent
SNAKEFILE = str(ROOT / "Snakefile")
SCRIPTS = ROOT / "scripts"
SCHEMAS = ROOT / "workflow" / "schemas"
SITES = ROOT / "config" / "sites"
STUDIES = ROOT / "config" / "studies"
RESULTS = Path("results")
DEMO = ROOT / "config" / "config.yaml"


def cache_folder() -> Path:
    if chosen := os.environ.get("PETSCSWEEP_CACHE"):
        return Path(chosen).absolute()
    return user_cache_path("petscsweep")


@cache
def code_digest() -> int:
    """Changes with any of petscsweep's code, so that nothing which other code derived is ever trusted."""
    checksum = 0
    for folder, pattern in ((PACKAGE, "**/*.py"), (PACKAGE, "report/page/assets/*"), (SCRIPTS, "*.py")):
        for name in sorted(glob(pattern, root_dir=folder, recursive=True)):
            checksum = crc32_of(f"{folder}/{name}", checksum)
    return checksum


@cache
def script_module(name: str) -> ModuleType:
    """A standard-library-only module of scripts/, whose rules the planner shares with the drivers."""
    spec = spec_from_file_location(f"petscsweep_{name}", SCRIPTS / f"{name}.py")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
