"""Files by their content, for jobs and the login node alike. Needs only the standard library of Python 3.6."""

import glob
import hashlib
import json
import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from stat import S_ISREG
from typing import Dict, Iterable, List, Optional, Set, Tuple

Version = Tuple[str, int, int, int]  # path, size, and the times of the last write and the last change

# A file younger than this could be written again within the same tick of its file system's clock.
SETTLED = 2.0
LARGE = 1 << 24

_SYSTEM = re.compile(r"/(usr/)?(s?bin|lib(32|64|exec)?)/|/(etc|dev(?!/shm)|proc|sys)/|.*/lib(cuda|nvidia-[\w-]+)\.so")
_SEPARATORS = re.compile(r"""[\s=,:;&|<>()"'`]+""")
_VARIABLE_START = re.compile(r"^(\$\{?\w+\}?)?/")


@lru_cache(maxsize=1 << 14)
def is_system_file(path: str) -> bool:
    return bool(_SYSTEM.match(os.path.realpath(path)))


def pieces_of(text: str) -> List[str]:
    """What may be a path in an argument or a script: `mesh.h5` in `--in=mesh.h5`, `lib` in `$HERE/lib`."""
    if "\0" in text:
        return []
    pieces = [text, text.partition("=")[2], *_SEPARATORS.split(text)]
    pieces += [os.path.expanduser(os.path.expandvars(piece)) for piece in pieces if "$" in piece or "~" in piece]
    pieces += [_VARIABLE_START.sub("", piece) for piece in pieces]
    return [piece for piece in dict.fromkeys(pieces) if 0 < len(piece) < 4096]


def matches_of(patterns: Iterable[str], folder: str, results: str) -> List[str]:
    """The files that `inputs` names, as paths from `folder`. A folder stands for all that it holds, but for results."""
    all_results = os.path.realpath(os.path.dirname(results)) + "/"
    found = set()
    for pattern in map(os.path.expanduser, patterns):
        exact = os.path.join(folder, pattern)
        wild = os.path.join(glob.escape(folder), pattern)
        for path in [exact] if os.path.exists(exact) else glob.glob(wild, recursive=True):
            if "results" not in pattern and (os.path.realpath(path) + "/").startswith(all_results):
                continue
            found.add(path)
            for inner, folders, names in os.walk(path):
                if os.path.realpath(inner) + "/" == all_results:
                    folders.clear()
                folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
                found.update(os.path.join(inner, name) for name in names if name[0] != ".")
    return sorted({portable(path, folder) for path in found if os.path.isfile(path)})


def portable(path: str, folder: str) -> str:
    """From the study's folder if it was reached through it, so that the record holds for a copy of that folder."""
    for start in (folder, os.path.realpath(folder)):
        if path.startswith(start + "/"):
            path = path[len(start) + 1 :]
            break
    return tidy(path)


def tidy(path: str) -> str:
    """`..` is kept, since it may follow a link."""
    return path if ".." in path else os.path.normpath(path)


class Hashes:
    """A file is read once for each version of it. `memory` is where that is kept between processes."""

    def __init__(self, memory: str, remember: bool = True) -> None:
        self.memory, self.remember = memory, remember
        self.known: Dict[Version, str] = {}
        self.unsaved: List[str] = []
        try:
            with open(memory, errors="replace") as stream:
                for line in stream:
                    self._recall(line)
        except OSError:
            pass

    def _recall(self, line: str) -> None:
        try:
            path, size, written, changed, digest = json.loads(line)
            self.known[path, size, written, changed] = digest
        except (ValueError, TypeError):
            pass  # cut off, or written by two jobs at once

    def of(self, path: str) -> Optional[str]:
        """None if it is not a file that can be read."""
        try:
            status = os.stat(path)
            if not S_ISREG(status.st_mode):
                return None
            place = os.path.realpath(path) if status.st_size >= LARGE else os.path.abspath(path)
            version = (place, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if version in self.known:
                return self.known[version]
            digest = _sha256(path)
        except OSError:
            return None
        if status.st_size >= LARGE or time.time() - status.st_ctime > SETTLED:
            self.known[version] = digest
            self.unsaved.append(json.dumps([*version, digest]) + "\n")
            self._save()
        return digest

    def start_remembering(self) -> None:
        self.remember = True
        self._save()

    def _save(self) -> None:
        if self.remember and self.unsaved:
            try:
                os.makedirs(os.path.dirname(self.memory), exist_ok=True)
                with open(self.memory, "a") as stream:
                    stream.writelines(self.unsaved)
                self.unsaved.clear()
            except OSError:
                self.remember = False


def _sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


class Outputs:
    """The files that runs write. Cells that only name one, or whose `inputs` cover it, do not depend on it.

    `case` is the one whose runs wrote it, or None for any.
    """

    def __init__(self, results: str, workdir: str) -> None:
        self.file, self.workdir = os.path.join(results, "outputs.jsonl"), workdir
        self.names: Set[Tuple[Optional[str], str]] = set()
        self.versions: Set[Tuple[Optional[str], str, int, int]] = set()
        self.read_up_to = 0

    def read(self) -> "Outputs":
        """What has been added since the last call."""
        with suppress(OSError), open(self.file, "rb") as stream:
            stream.seek(self.read_up_to)
            for line in (line for line in stream if line.endswith(b"\n")):
                self.read_up_to += len(line)
                with suppress(ValueError, TypeError):
                    case, path, size, written = json.loads(line)
                    self.names.update([(case, path), (None, path)])
                    self.versions.update([(case, path, size, written), (None, path, size, written)])
        return self

    def was_written(self, case: Optional[str], path: str) -> bool:
        return (case, path) in self.names

    def is_as_written(self, case: Optional[str], path: str) -> bool:
        """So a file that was mistaken for an output is watched again from its next edit."""
        try:
            return self.was_written(case, path) and self._version(case, path) in self.versions
        except OSError:
            return False

    def add(self, case: str, path: str) -> None:
        with open(self.file, "a") as stream:
            stream.write(json.dumps(self._version(case, path)) + "\n")

    def _version(self, case: Optional[str], path: str) -> Tuple[Optional[str], str, int, int]:
        status = os.stat(os.path.join(self.workdir, path))
        return case, path, status.st_size, status.st_mtime_ns
