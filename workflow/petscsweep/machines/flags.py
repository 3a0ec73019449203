"""Command-line flags, where a later one replaces an earlier one of the same meaning."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

Flag = list[str]  # with the values that follow it

_PASSES_ON_A_FLAG = (["-M"], ["--smpiargs"])  # as in jsrun -M -gpu
_TAKES_TWO_VALUES = re.compile(r"-+(\w*mca|g?env)")


@dataclass(frozen=True)
class Spelling:
    """The flags of one program that it takes only once. Any other may be repeated, and is always kept."""

    synonyms: tuple[str, ...] = ()  # each is the flags of one meaning, with blanks between them
    keyed: tuple[str, ...] = ()  # flags that set the key which their value starts with, as in `-l walltime=5:00`
    joins_values: bool = True  # whether -n8 is -n 8
    rivals: tuple[tuple[str, str], ...] = ()  # a pattern of flags, and the built-in flag that they do not go with

    @cached_property
    def _meanings(self) -> dict[str, str]:
        return {name: names.split()[0] for names in self.synonyms for name in names.split()}

    def is_short(self, word: str) -> bool:
        return bool(re.match(r"-[^-]", word)) and (self.joins_values or len(word) == 2)

    def read(self, flag: Flag) -> tuple[str | None, str]:
        """Its meaning, which is the first of its synonyms, and its value."""
        name, _, value = flag[0].partition("=")
        if self.is_short(flag[0]):
            name, value = flag[0][:2], flag[0][2:]
        value = value or "".join(flag[1:2])
        meaning = self._meanings.get(name)
        if meaning in self.keyed:
            key, _, value = value.partition("=")
            meaning = f"{meaning} {key}"
        return meaning, value

    def merged(self, built_in: list[Flag], given: list[Flag]) -> list[Flag]:
        ousted = {own for pattern, own in self.rivals for flag in given if re.match(pattern, " ".join(flag))}
        kept: dict[object, Flag] = {}
        for place, flag in enumerate([*(flag for flag in built_in if self.read(flag)[0] not in ousted), *given]):
            meaning = self.read(flag)[0] or place
            kept.pop(meaning, None)
            kept[meaning] = flag
        return list(kept.values())

    def value_of(self, meaning: str, flags: Iterable[Flag]) -> str | None:
        return dict(map(self.read, flags)).get(meaning)


def submit_flags(words: Iterable[str]) -> list[Flag]:
    """A flag and its value may be given as one word, `-q debug`, as they stand in a directive."""
    flags: list[Flag] = []
    for word in words:
        if re.match(r"-[\w-]+ ", word):
            flags += _grouped(_split(word))
        elif word.startswith("-") or not flags:
            flags.append([word])
        else:
            flags[-1].append(word)
    return flags


def launcher_flags(words: list[str], spelling: Spelling) -> tuple[list[Flag], list[str]]:
    """Also gives the words that may belong to a wrapper, such as numactl, whose flags are its own."""
    flags: list[Flag] = []
    may_be_wrapped = False  # what was taken for the value of an unknown flag may be a program
    for place, word in enumerate(words):
        if flags and flags[-1] in _PASSES_ON_A_FLAG:
            flags[-1].append(word)
        elif word.startswith("-") and not (may_be_wrapped and spelling.is_short(word)):
            flags.append([word])
        elif flags and not word.startswith("-") and _takes_a_value(flags[-1]):
            may_be_wrapped |= spelling.read(flags[-1])[0] is None and not word[:1].isdigit()
            flags[-1].append(word)
        else:
            return flags, words[place:]
    return flags, []


def _takes_a_value(flag: Flag) -> bool:
    most = 2 if _TAKES_TWO_VALUES.fullmatch(flag[0]) else 1
    return len(flag) <= most and not any("=" in word for word in flag)


def _grouped(words: list[str]) -> list[Flag]:
    starts = [place for place, word in enumerate(words) if word.startswith("-")]
    return [words[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # a lone quote is part of the value
        return text.split(" ", 1)
