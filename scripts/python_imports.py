"""python python_imports.py SCRIPT: prints the script's own modules and packages, found without running any of it.

It is started with the program's own Python (3.6 or later), which knows where that program's imports lead.
"""

import os
import re
import sys
from glob import escape, glob
from importlib.util import find_spec
from typing import Iterator, List

MOST_FILES = 1000
# These are large, and no part of a solver that is being timed.
GENERAL = {"numpy", "scipy", "matplotlib", "pandas", "sympy", "setuptools", "pkg_resources", "pytest", "IPython"}

_STANDARD = os.path.dirname(os.__file__) + "/"
_CHANGES_PATH = re.compile(r"sys\.path\b.*")
_TEXT = re.compile(r"""["'](?:\{[^}]*\})?([^"'{}]+)["']""")
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|[^\n#;]*)", re.MULTILINE)


def files_of(folder: str, parts: List[str]) -> Iterator[str]:
    """Importing a.b.c runs a, then a.b, then a.b.c."""
    for part in parts:
        folder = os.path.join(folder, part)
        yield from filter(os.path.isfile, (f"{folder}/__init__.py", f"{folder}.py", f"{folder}.so"))
        yield from glob(f"{escape(folder)}.*.so")


def absolute(parts: List[str]) -> Iterator[str]:
    try:
        spec = None if parts[0] in GENERAL else find_spec(parts[0])
    except (ImportError, ValueError):
        return
    if spec:
        if spec.has_location and spec.origin:
            yield spec.origin
        for folder in spec.submodule_search_locations or ():
            yield from files_of(folder, parts[1:])


def imported_by(path: str) -> Iterator[str]:
    with open(path, errors="replace") as stream:
        text = stream.read()
    for line in _CHANGES_PATH.findall(text):
        for name in _TEXT.findall(line):
            places = (os.path.join(os.path.dirname(path), name.lstrip("/")), os.path.abspath(name))
            sys.path[:0] = [os.path.normpath(place) for place in places if os.path.isdir(place)][:1]
    for source, listed in _IMPORT.findall(text):
        dots = len(source) - len(source.lstrip("."))
        for name in re.findall(r"(?:^|[,(])\s*([\w.]+|\*)", re.sub(r"#.*", "", listed)):
            parts = [part for part in f"{source}.{name}".split(".") if part]
            if dots:
                yield from files_of(os.path.normpath(os.path.join(path, *[".."] * dots)), parts)
            elif parts:
                yield from absolute(parts)


def main(script: str) -> None:
    sys.path[:1] = [os.path.dirname(os.path.abspath(script)), os.getcwd()]
    found = [os.path.abspath(script), *files_of(os.path.dirname(os.path.abspath(script)), ["."])]
    for path in found:
        if path.endswith(".py") or path == found[0]:
            for other in imported_by(path):
                is_standard = other.startswith(_STANDARD) and "-packages/" not in other
                if other not in found and not is_standard and len(found) < MOST_FILES:
                    found.append(other)
    sys.stdout.buffer.write(b"\0".join(map(os.fsencode, found[1:])))


if __name__ == "__main__":
    main(sys.argv[1])
