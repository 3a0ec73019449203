"""Finding the files that a command runs and reads. Needs only the standard library of Python 3.6 or later.

`python ingredients.py RESULTS` takes words that end in NULs, and hashes the large files that they lead to.
"""

import os
import re
import shutil
import subprocess
import sys
from functools import lru_cache
from typing import Dict, Iterable, List, Optional, Set, Tuple

from contents import LARGE, Hashes, Outputs, is_system_file, pieces_of, portable, tidy

PROGRAM, LIBRARY, MODULE, FILE = "program", "library", "module", "file"
MENTIONED = "mentioned"  # a file that only the program's own text names
HERE = os.path.dirname(os.path.abspath(__file__))
MOST_FOLDERS = 8
LONGEST_SCRIPT = 1 << 18

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*")
_SHELL_SCRIPT = re.compile(rb"#![^\n]*\b(ba|da|z|k|t?c)?sh\b")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_LINKED = re.compile(r"^\s*(?:\S+ => )?(\S*/.*) \(0x", re.MULTILINE)

Environment = Tuple[Tuple[str, str], ...]


def start_of(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(200)
    except OSError:
        return b""


def is_compiled(path: str) -> bool:
    return start_of(path).startswith(b"\x7fELF")


def is_python(path: str) -> bool:
    return path.endswith(".py") or bool(re.match(rb"#![^\n]*python", start_of(path)))


class Survey:
    """`kinds` gives each file that was found, and what it is to the run. Paths are from the working directory."""

    def __init__(self, hashes: Hashes, assignments: List[str], words: List[str]) -> None:
        self.hashes = hashes
        pairs = (word.partition("=") for word in assignments + words if _ASSIGNMENT.match(word))
        self.env = {name: value for name, _, value in pairs}
        self.kinds: Dict[str, str] = {}
        self.folders = ["."]  # where a wrapper may have gone, or may find its libraries
        self.texts: List[str] = []  # the command, and the scripts and options files that it names
        self.names: Set[str] = set()
        self.linked: Set[str] = set()  # the system's libraries too
        self.python: Optional[str] = None
        self.add_program(words[0])
        self.read_words([*assignments, *words, *os.environ.get("PETSC_OPTIONS", "").split()])

    def read_words(self, words: List[str]) -> None:
        self.texts.append(" ".join(words))
        for index, word in enumerate(words):
            is_options = "options_file" in word or (index > 0 and "options_file" in words[index - 1])
            for piece in pieces_of(word):
                if not self.python and _PYTHON.fullmatch(os.path.basename(piece)):
                    self.python = self.on_path(piece)
                self.add_name(piece, is_options)
                if self.python and piece.isidentifier():  # a module to be imported by its name
                    self.add_name(f"{piece}.py")

    def add_name(self, name: str, is_options: bool = False) -> None:
        """From any folder that has been named so far, since a wrapper may have gone there."""
        self.names.add(name)
        for folder in self.folders[:MOST_FOLDERS] if name[0] not in "/-" else ["."]:
            self.add_path(os.path.join(folder, name), is_options)

    def look_again(self) -> None:
        """For the files that have appeared during the run."""
        for name in sorted(self.names):
            self.add_name(name)

    def add_path(self, path: str, is_options: bool = False) -> None:
        path = tidy(path)
        if path in self.kinds or path in self.folders or not os.path.exists(path) or is_system_file(path):
            return
        if os.path.isdir(path):
            self.folders.append(path)
        elif os.path.isfile(path):
            self.kinds[path] = PROGRAM if is_compiled(path) else FILE
            is_script = path.endswith(".sh") or _SHELL_SCRIPT.match(start_of(path))
            if (is_options or is_script) and os.path.getsize(path) < LONGEST_SCRIPT and start_of(path):
                with open(path, errors="surrogateescape") as stream:
                    text = _COMMENT.sub("", stream.read())
                self.add_path(os.path.dirname(path) or ".")
                self.read_words(text.split())

    def on_path(self, name: str) -> Optional[str]:
        return shutil.which(name, path=self.env.get("PATH"))

    def add_program(self, name: str) -> None:
        """PETSc reports the name that a program was started by, from whatever folder or container it was in."""
        places = [os.path.join(folder, name.lstrip("/")) for folder in self.folders]
        for path in filter(None, [name, self.on_path(name), *places]):
            self.add_path(path)
            path = tidy(path)
            if path in self.kinds and is_python(path):
                self.kinds[path] = PROGRAM

    def add_what_programs_load(self) -> None:
        scripts = [path for path in self.kinds if is_python(path) and os.path.dirname(os.path.abspath(path)) != HERE]
        python = self.python or self.on_path("python3") or sys.executable
        for script in (script for script in scripts if self.kinds[script] != MODULE):
            for path in self.imports_of(python, script):
                if not is_system_file(path):
                    self.kinds.setdefault(path, LIBRARY if is_compiled(path) else MODULE)
        env = dict(self.env)
        if any("LD_LIBRARY_PATH" in text for text in self.texts):
            own = env.get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", ""))
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [own, *self.folders[1:]]))
        for path, kind in list(self.kinds.items()):
            if kind in (PROGRAM, LIBRARY) and is_compiled(path):
                self.add_libraries(linked_to(path, self.hashes.of(path), loader_settings(env)))

    def add_libraries(self, paths: Iterable[str]) -> None:
        for path in (path for path in paths if path not in self.linked):
            self.linked.add(path)
            if not is_system_file(path):
                self.kinds.setdefault(path, LIBRARY)

    def imports_of(self, python: str, script: str) -> List[str]:
        """Asked again only when one of the files has changed, since it may then import others."""
        key = python, script, self.env.get("PYTHONPATH")
        paths, hashes = _imports.get(key, ([], []))
        if hashes != [self.hashes.of(path) for path in [script, *paths]]:
            found = output_of([python, os.path.join(HERE, "python_imports.py"), script], self.env)
            paths = list(filter(None, found.split("\0")))
            _imports[key] = paths, [self.hashes.of(path) for path in [script, *paths]]
        return paths

    def of_kind(self, *kinds: str) -> Set[str]:
        return {path for path, kind in self.kinds.items() if kind in kinds}


_imports: Dict[Tuple[str, str, Optional[str]], Tuple[List[str], List[Optional[str]]]] = {}


def loader_settings(env: Dict[str, str]) -> Environment:
    return tuple((name, value) for name, value in env.items() if name.startswith("LD_"))


@lru_cache(maxsize=1024)
def linked_to(path: str, version: Optional[str], env: Environment) -> List[str]:
    """`version` makes a rebuilt file be asked again."""
    found: List[str] = _LINKED.findall(output_of(["ldd", os.path.abspath(path)], dict(env)))
    return found


def output_of(command: List[str], env: Dict[str, str]) -> str:
    try:
        result = subprocess.run(
            command, env=dict(os.environ, **env), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, timeout=120,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(result.stdout)


def read_large_files(results: str) -> None:
    hashes, outputs = Hashes(os.path.join(results, ".derived", "hashes")), Outputs(results, os.getcwd()).read()
    words = os.fsdecode(sys.stdin.buffer.read()).split("\0")
    for path in Survey(hashes, [], words).kinds:
        if os.path.getsize(path) >= LARGE and not outputs.was_written(None, portable(path, os.getcwd())):
            hashes.of(path)


if __name__ == "__main__":
    read_large_files(sys.argv[1])
