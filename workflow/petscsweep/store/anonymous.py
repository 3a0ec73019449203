"""Taking user names and home directories out of text."""

import getpass
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

HOME, USER, ADDRESS = "/HOME", "USER", "EMAIL"
SHORTEST_NAME = 3  # a shorter one is treated as a common word
DISTINCTIVE = 5  # a name this long is no word of a log, even with a capital letter

_NAME = r"\w[\w.-]*"
_GROUP = r"j?users|staff|students?|faculty|guests?|people|\w|\d+"
# As sites lay them out: /home/jo, /ccs/home/jo, /global/homes/j/jo, /Users/jo, /u/jo, /home1/01234/jo, /g/g12/jo.
_HOMES = re.compile(
    r"(?:/(?:[\w.-]+/){0,3}?(?:(?:[\w.-]+[_-])?home\d*|homes|[Uu]sers|userhome)|(?<![\w.-])/(?:u\d?|g/g\d+)|/global/u\d)"
    rf"/(?:(?:{_GROUP})/){{0,2}}(?P<name>{_NAME})(?P<below>/{_NAME})?"
)
_SERVICES = {"conda", "linuxbrew", "spack", "easybuild", "shared", "software", "apps"}
# The header of a report or of an error, that of the XML format, and LSF's.
_REPORTED = re.compile(
    rf"\bby\s+({_NAME})\s+(?:on\s+)?[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} +\d+ \d\d:"
    rf"|named \S+ with \d+ process\S*(?: and [^\n]{{0,40}}?)?,? by ({_NAME})"
    rf"|<username[^>\n]*>({_NAME})<|from host <[^>\n]*> by user <({_NAME})>"
)
_OPTION = re.compile(r"(?<!\S)-((?:\w+_)?(?:ksp|pc|snes|ts|tao|eps|mat|vec|dm|log)_\w+)(?:(?<=_type)[ \\]+(\w+))?")
_WORDS_OF_LOGS = {
    "max", "min", "avg", "sec", "len", "and", "the", "for", "run", "out", "err", "gpu", "cpu", "mpi", "time",
}  # fmt: skip
_EMAIL = re.compile(r"(?<![\w.+-])(?!petsc-)[\w.+-]{1,64}@(?:[A-Za-z][\w-]*\.)+[A-Za-z]{2,}\b")


class Anonymiser:
    """It must first `study` every text, since a name that one file reveals is also taken out of the others."""

    def __init__(self, owners: Iterable[str]) -> None:
        self.users = set(owners)
        with suppress(KeyError, OSError):
            self.users.add(getpass.getuser())
        self.homes = {path.rstrip("/") for path in (str(Path.home()), os.path.realpath(Path.home()))} - {""}
        self.tenants: set[str] = set()  # known only by a home directory, as the builder of a package is
        self.options: set[tuple[str, str]] = set()  # PETSc's own, with the value of each type

    def study(self, text: str) -> None:
        self.users.update(name for names in _REPORTED.findall(text) for name in names if name)
        self.tenants.update(found["name"] for found in _HOMES.finditer(text))
        self.options.update(_OPTION.findall(text))

    def clean(self, text: str) -> str:
        text = _HOMES.sub(self._home, self._own_homes.sub(HOME, text))
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return text

    @cached_property
    def _own_homes(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{_any_of(self.homes)})(?![\w.-])|(?<![^\s=:\"'])~[a-z][\w.-]*(?=[/\s])")

    def _home(self, found: re.Match[str]) -> str:
        """In /home/grp42/jo the user is one level further down, so that goes too."""
        may_be_a_group = found["name"][-1].isdigit() and found["name"] not in self.users
        return HOME if may_be_a_group else HOME + (found["below"] or "")

    @cached_property
    def _rules(self) -> list[tuple[re.Pattern[str], str]]:
        users = self.users - {"Unknown"}
        words = _WORDS_OF_LOGS | {word for name, value in self.options for word in (*name.split("_"), value)}
        common = {name for name in users if name in words or len(name) < SHORTEST_NAME}
        rules = [
            (_EMAIL.pattern, ADDRESS),
            (rf"/(?:{_any_of((self.tenants - _SERVICES - words) | (users - common))})(?![^\W_])", f"/{USER}"),
            ("|".join(map(_anywhere, sorted(users - common, key=len, reverse=True))) or "(?!)", USER),
        ]
        rules += [(_as_a_person(name), USER) for name in sorted(common)]
        return [(re.compile(pattern), replacement) for pattern, replacement in rules]


def _anywhere(name: str) -> str:
    """But inside a longer word, inside a hash, or as a key in JSON."""
    neighbour = r"[^\W_]" if re.fullmatch("[0-9a-f]+", name) else r"[^\W\d_]"
    return rf'(?<!{neighbour})(?:{_any_of(_spellings(name))})(?!{neighbour}|":)'


def _as_a_person(name: str) -> str:
    """For a user called max or mg, who cannot be replaced everywhere without changing what the logs say."""
    name = re.escape(name)
    return rf"(?<=/){name}(?=/)|\b{name}(?=@)|(?:(?<=by )|(?<=[<>])|(?<=named )|(?<=USER=)){name}(?=[\s<>.-])"


def _spellings(name: str) -> Iterator[str]:
    yield name
    if len(name) > SHORTEST_NAME:
        yield name.upper()
    if len(name) >= DISTINCTIVE:
        yield name.capitalize()


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
