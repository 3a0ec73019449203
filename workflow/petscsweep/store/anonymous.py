"""Taking user names and home directories out of text."""

import getpass
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

HOME, USER, ADDRESS = "/HOME", "USER", "EMAIL"
# A name this long is replaced even between underscores. A shorter one may be part of an option, as in -ksp_max_it.
DISTINCTIVE = 5

_NAME = r"\w[\w.-]*"
# As sites lay them out: /home/jo, /ccs/home/jo, /global/homes/j/jo, /Users/jo, /u/jo, /home1/01234/jo, /g/g12/jo.
_HOMES = re.compile(
    r"(?:/(?:[\w.-]+/){0,3}?(?:home\d*|homes|[Uu]sers|userhome)|(?<![\w.-])/(?:u\d?|g/g\d+)|/global/u\d)"
    rf"/(?:(?:\w|\d+)/)?({_NAME})"
)
_REPORTED = re.compile(rf"process\S*(?: and [^\n]{{0,40}}?)?,? by ({_NAME})|from host <[^>\n]*> by user <({_NAME})>")
_EMAIL = re.compile(r"(?<![\w.+-])(?!petsc-)[\w.+-]{1,64}@(?:[A-Za-z][\w-]*\.)+[A-Za-z]{2,}\b")


class Anonymiser:
    """It must first `study` every text, since a name that one file reveals is also taken out of the others."""

    def __init__(self, owners: Iterable[str]) -> None:
        self.users = set(owners)
        with suppress(KeyError, OSError):
            self.users.add(getpass.getuser())
        self.homes = {path.rstrip("/") for path in (str(Path.home()), os.path.realpath(Path.home()))} - {""}
        self.tenants: set[str] = set()  # known only by a home directory, as the builder of a package is

    def study(self, text: str) -> None:
        self.users.update(name for names in _REPORTED.findall(text) for name in names if name)
        self.tenants.update(_HOMES.findall(text))

    def clean(self, text: str) -> str:
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return text

    @cached_property
    def _rules(self) -> list[tuple[re.Pattern[str], str]]:
        users = self.users - {"Unknown"}
        long = _any_of(name for name in users if len(name) >= DISTINCTIVE)
        short = _any_of(name for name in users if len(name) < DISTINCTIVE)
        in_path = _any_of(self.tenants | users)
        rules = [
            (rf"(?:{_any_of(self.homes)})(?![\w.-])", HOME),
            (_HOMES.pattern, HOME),
            (_EMAIL.pattern, ADDRESS),
            (rf"/(?:{in_path})(?![^\W_])", f"/{USER}"),
            (rf'(?<![^\W_])(?:{long})(?![^\W_]|":)|\b(?:{short})\b(?!":)', USER),
        ]
        return [(re.compile(pattern), replacement) for pattern, replacement in rules]


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
