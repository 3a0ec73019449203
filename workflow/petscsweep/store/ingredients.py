"""What runs were made of, as their jobs recorded it, and whether two of them were made of the same."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

import msgspec
from msgspec import Struct

from petscsweep.files import read_text
from petscsweep.paths import script_module
from petscsweep.text import digest_of, printable

PROGRAM, LIBRARY, MODULE, FILE = "program", "library", "module", "file"
MENTIONED = "mentioned"
DATA = (FILE, MENTIONED)
CHANGED = "changed during the run"  # in place of a hash
UNKNOWN = "unknown"
ONLY_BINARY = "binary "


class Ingredients(Struct, frozen=True, dict=True):
    """ingredients/NAME.json, which scripts/run_record.py makes. Paths are from the study's folder, or absolute."""

    workdir: str | None = None  # None for a run from before these were recorded
    host: str | None = None  # of a local run
    processor: str | None = None
    driver: tuple[str, int] | None = None  # a bundled driver, and its revision
    command: str | None = None  # the hash of the command's own program or script
    settings: dict[str, str] = {}
    inputs: dict[str, list[str]] = {}  # pattern -> what it matched
    files: dict[str, tuple[str, str]] = {}  # path -> kind, hash
    mpi: str | None = None  # as that library names itself
    compilers: str | None = None  # the signatures in PETSc's library

    @cached_property
    def code(self) -> dict[str, object]:
        """By role and not by path, because a series may have a copy of one program for each size."""
        code: dict[str, object] = {"driver": self.driver, "command": self.command, "processor": self.processor}
        if self.workdir:
            for role, kinds in (("program", (PROGRAM, MODULE)), ("libraries", (LIBRARY,))):
                code[role] = _digest(sorted({digest for kind, digest in self.files.values() if kind in kinds}))
            code["site"] = _digest(sorted(self.settings.items()))
        return {role: value for role, value in code.items() if value}

    @cached_property
    def identity(self) -> dict[str, object]:
        return self.code | {f"file {path}": digest for path, (kind, digest) in self.files.items() if kind in DATA}

    def build_name(self, platform: str) -> str:
        """The `build` column: PETSc, the machine and the code that ran."""
        return _digest((platform, sorted(self.code.items())))[:8] if self.code else platform

    def differences(self, other: Ingredients) -> list[str]:
        """In words, for a comparison."""
        names = [f"the bundled {self.driver[0]}"] if self.driver and other.driver not in (None, self.driver) else []
        if self.workdir and other.workdir:
            names += ["the processor"] if self.processor != other.processor else []
            keys = self.settings.keys() | other.settings.keys()
            names += [f"the site's {key}" for key in sorted(keys) if self.settings.get(key) != other.settings.get(key)]
            for own, rest in ((self, other), (other, self)):
                known = {digest for _, digest in rest.files.values()}
                names += [os.path.basename(path) for path, (_, digest) in own.files.items() if digest not in known]
        elif self.command and other.command not in (None, self.command):
            names.append("the program")
        return list(dict.fromkeys(map(printable, names)))


def _digest(value: object) -> str:
    return digest_of(value, 6)


@lru_cache(maxsize=1 << 14)
def read_ingredients(results: str, name: str) -> Ingredients:
    if name.startswith(ONLY_BINARY):
        binary = name.removeprefix(ONLY_BINARY)
        driver = script_module("revisions").EARLIER_HASHES.get(binary)
        return Ingredients(driver=driver, command=None if driver else binary)
    try:
        # The standard decoder, because a path need not be valid Unicode.
        return msgspec.convert(json.loads(read_text(f"{results}/ingredients/{name}.json")), Ingredients)
    except ValueError, msgspec.ValidationError:
        return Ingredients()


def written_by_runs(results: str) -> frozenset[str]:
    return frozenset(path for _, path in script_module("contents").Outputs(results, "").read().names)


def vintages(ingredients: Mapping[str, Ingredients], outputs: Iterable[str]) -> dict[str, str]:
    """By name. Runs may be pooled or set in one series only if they get the same value here.

    Only what is known to differ counts, so a file that one size alone reads parts no series. Nor do `outputs`.
    """
    identities = {name: made_of.identity for name, made_of in ingredients.items()}
    seen: defaultdict[str, set[object]] = defaultdict(set)
    for identity in identities.values():
        for key, value in identity.items():
            seen[key].add(value)
    contested = {key for key, values in seen.items() if len(values) > 1}
    contested -= {f"file {path}" for path in outputs}
    found = {
        name: _digest(sorted(item for item in identity.items() if item[0] in contested))
        for name, identity in identities.items()
    }
    # A run from 0.2.0 recorded one file, and goes with the later runs of that file if those are all alike.
    later = [name for name in identities if not name.startswith(ONLY_BINARY)]
    for name in identities.keys() - later:
        alike = {found[other] for other in later if identities[name].items() <= identities[other].items()}
        found[name] = alike.pop() if len(alike) == 1 else found[name]
    return found
