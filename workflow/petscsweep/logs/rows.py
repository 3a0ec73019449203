"""The numbers of one event row, in PETSc's packed and spaced layouts."""

import math
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import msgspec

from petscsweep.logs.records import Event

_MISSING = r"n/a|-?nan|-?inf"
_RATIO = rf"(-?\d++\.\d|{_MISSING})"
_WHOLE = r"-?\d{1,40}+(?:,\d{3})*+"


def _scientific(decimals: int) -> str:
    # The exponent has exactly two digits, which is all that parts a time from a ratio fused to it.
    return rf"(-?\d\.\d{{{decimals}}}e[+-]\d\d|{_MISSING})"


# From the count to the reductions. Any blank may be a line break that a mail program made.
CORE = re.compile(
    rf"(?<!\S)(\d{{1,20}}+)(?:\s++(\d++\.\d)|(\.\d))\s++{_scientific(4)}\s*+{_RATIO}\s++{_scientific(2)}\s*+{_RATIO}"
    rf"\s++{_scientific(1)}\s++{_scientific(1)}\s++{_scientific(1)}"
)
_NUMBERS = re.compile(rf"(?:\s*+(?:-?\d[-+\d,.e]*+|{_MISSING}|Multiple\s++stages)(?!\S)){{1,30}}+")
_LEADING_NUMBER = re.compile(r"(?<= )(?:-?\d++(?:\.\d\de[+-]\d\d)?|n/a)")
_NAME_WIDTH, _COUNT_WIDTH, _PERCENT_BLOCK = 16, 7, 15
_PLAIN, _PLAIN_WHOLE, _PLAIN_RATIO = r"\d\.\d{{{}}}e[+-]\d\d", r"(?:0|[1-9]\d{0,14}+)", r"(?:0|[1-9]\d?)\.\d"
_ROWS = msgspec.json.Decoder(list[list[float]])
_NONE = (None,) * 8

Numbers = list[float | None]


class Columns(NamedTuple):
    memory: bool
    gpu: bool
    energy: bool


_WIDEST_FIRST = [Columns(m, g, e) for g, e in ((True, True), (True, False), (False, False)) for m in (True, False)]


def read_row(
    core: re.Match[str], stage: str | None, name: str, name_start: int, columns: Columns | None
) -> tuple[Event, int] | None:
    """The event, and where its row ends. `columns` is None for rows pasted without their heading."""
    text = core.string
    found = _tail_of(text, core.end(), columns)
    if not found:
        return None
    rest, end = found
    digits, ratio, fused, *others = core.groups()
    count, count_ratio = (
        _split_count(digits, fused, name, core.start() - name_start, aligned="  " in text[core.end() : end])
        if fused
        else (int(digits), float(ratio))
    )
    return Event(stage, name, count, count_ratio, *_numbers(others), *rest), end


def name_in_field(text: str, count: re.Match[str]) -> str:
    """Where stray text runs into a short name, the name is what fills its column."""
    field_end = count.end(1) - _COUNT_WIDTH - 1
    field = text[max(field_end - _NAME_WIDTH, 0) : field_end]
    is_padded = field.endswith(" ") and not text[field_end : count.start(1)].strip()
    return field.strip() if is_padded and count[2] and len(count[1]) <= _COUNT_WIDTH else ""


def _tail_of(text: str, start: int, columns: Columns | None) -> tuple[Numbers, int] | None:
    """The percentages and all that follows them, and where they end."""
    for end in _possible_ends(text, start, columns):
        for candidate in [columns] if columns else _WIDEST_FIRST:
            if values := _read_tail(text[start:end], candidate, guessing=columns is None):
                return values, end
    return _interrupted_tail(text, start, columns) if columns else None


def _interrupted_tail(text: str, start: int, columns: Columns) -> tuple[Numbers, int] | None:
    """PETSc prints a row in pieces, the first of which ends with Mflop/s. Another rank's output can follow any."""
    line_end = text.find("\n", start)
    line = text[start : min(line_end, start + 300)]
    for candidate in (columns, Columns(False, False, False)) if line_end > 0 else ():
        for word in reversed(list(_LEADING_NUMBER.finditer(line))):
            if values := _read_tail(line[: word.end()], candidate, guessing=False):
                if not any(candidate):
                    values[-1] = None  # the stray text may have begun with a digit
                return values, start + word.end()
    return None


@cache
def _plain_rows(gpu: bool) -> re.Pattern[str]:
    fields = [r"[A-Za-z]\S*+", r"[1-9]\d{0,17}+", *[_PLAIN_RATIO, _PLAIN.format(4), _PLAIN_RATIO, _PLAIN.format(2)]]
    fields += [_PLAIN_RATIO, *[_PLAIN.format(1)] * 3, *[r"(?:0|[1-9]\d?\d?)"] * 10, _PLAIN_WHOLE]
    if gpu:
        fields += [_PLAIN_WHOLE, *[_PLAIN_WHOLE, _PLAIN.format(2)] * 2, _PLAIN_WHOLE]
    return re.compile(rf"(?:\n{' ++'.join(fields)} *+(?=\n))++")


def read_plain_rows(text: str, start: int, end: int, stage: str | None, gpu: bool) -> tuple[list[Event], int]:
    """Most rows are a one-word name and numbers that touch nothing. A run of those is decoded at once, as JSON."""
    found = _plain_rows(gpu).match(text, start, end)
    if not found:
        return [], start
    words, width = found[0].split(), 27 if gpu else 21
    names, counts = words[::width], map(int, words[1::width])
    # Each row's name and count are replaced by `]` and `[`, which leaves a JSON list of numbers for each row.
    words[::width], words[1::width] = ["]"] * len(names), ["["] * len(names)
    values = _ROWS.decode("[[" + ",".join(words[2:]).replace(",],[,", "],[") + "]]")
    rows = zip(names, counts, values, strict=True)
    return [Event(stage, name, count, *own) for name, count, own in rows], found.end()


def _possible_ends(text: str, start: int, columns: Columns | None) -> Iterator[int]:
    line_end = text.find("\n", start, start + 300)
    if columns and line_end > 0:
        yield line_end
    if numbers := _NUMBERS.match(text, start):
        # The row is wrapped, or has other rows on its line. The longest reading comes first.
        end = numbers.end()
        while end > start:
            yield end
            end = text.rfind("\n", start, end)


@cache
def _tail_pattern(columns: Columns) -> re.Pattern[str]:
    rate, whole, size = rf"\s++(?:{_WHOLE}|{_MISSING})", rf"\s++{_WHOLE}", rf"\s++{_scientific(2)}"
    memory, gpu, energy = whole * 4, rate + (whole + size) * 2 + whole, size * 2
    extras = "".join(part for part, is_present in zip((memory, gpu, energy), columns, strict=True) if is_present)
    percents = r"((?:\s++-?\d{1,3}+){10})|([-\d\s]{5,200}?)(Multiple\s++stages)?"
    return re.compile(rf"(?:{percents})({rate}{extras})\s*+")


def _read_tail(tail: str, columns: Columns, guessing: bool) -> Numbers | None:
    found = _tail_pattern(columns).fullmatch(tail)
    if not found:
        return None
    if found[1]:
        values = _numbers(tail.split())
    elif percents := _split_percents(found[2], several_stages=bool(found[3]), guessing=guessing):
        values = percents + _numbers(found[4].split())
    else:
        return None
    if columns.memory:  # printed before the GPU fields, and stored after them
        values = [*values[:11], *[*values[15:], *_NONE][:8], *values[11:15]]
    return values


def _split_percents(text: str, several_stages: bool, guessing: bool) -> Numbers | None:
    """Fields touch only when one fills its three characters, so each word is cut in threes from the right."""
    aligned = "  " in text and "\n" not in text
    if len(text.rstrip()) > 2 * _PERCENT_BLOCK + 1 and text[_PERCENT_BLOCK] == " " and not several_stages:
        # A stage percentage above 999 has pushed the others aside, and they cannot be told apart.
        overflowed = re.fullmatch(r"(?: {0,2}\d{1,3}){5} +[ \d]*\d{4}[ \d]*", text)
        if overflowed and (aligned or not guessing):
            return [*_numbers(_threes(text[:_PERCENT_BLOCK])), *_NONE[:5]]
    pieces = _threes(text)
    if len(pieces) == (5 if several_stages else 10) and all(re.fullmatch(r"-?\d+", piece) for piece in pieces):
        return [*_numbers(pieces), *_NONE[: 10 - len(pieces)]]
    if len(pieces) > 10 and not guessing and not aligned and re.search(r"\d{4}", text) and "-" not in text:
        return [*_numbers(pieces[:5]), *_NONE[:5]]
    return None


def _threes(text: str) -> list[str]:
    return [word[max(end - 3, 0) : end] for word in text.split() for end in range(len(word), 0, -3)[::-1]]


def _split_count(digits: str, fraction: str, name: str, column: int, aligned: bool) -> tuple[int | None, float | None]:
    """A ratio of 10 or more touches the count. Columns settle it; failing that, only a sole possible cut does."""
    cuts = [
        cut
        for cut in range(1, len(digits) - 1)
        if digits[cut] != "0" and float(digits[cut:] + fraction) <= int(digits[:cut])
    ]
    by_column = max(len(name), _NAME_WIDTH) + 1 + _COUNT_WIDTH - column
    if aligned and by_column in cuts and (by_column < _COUNT_WIDTH or by_column == cuts[-1]):
        cuts = [by_column]
    if len(cuts) != 1:
        return None, None
    return int(digits[: cuts[0]]), float(digits[cuts[0] :] + fraction)


def _numbers(words: list[str]) -> Numbers:
    try:
        values: list[float] = list(map(float, words))
        if math.isfinite(sum(values)):
            return values  # type: ignore[return-value]
    except ValueError:
        pass
    return [float(word.replace(",", "")) if word[-1].isdigit() else None for word in words]
