"""Names and values as text that is safe to print and to store."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)


def printable(path: str) -> str:
    """A path need not be valid Unicode."""
    return os.fsencode(path).decode(errors="backslashreplace")


def digest_of(value: object, size: int) -> str:
    """`size` bytes in hex. Results store these, so the method must not change."""
    return blake2b(repr(value).encode(), digest_size=size).hexdigest()


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"


def about_seconds(seconds: float) -> str:
    return f"{seconds and max(seconds, 1):.0f} s" if seconds < 100 else clock(round(seconds))


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}" if number == 1 else f"{number:,} {thing}s"


def joined(texts: Iterable[str], most: int = 3) -> str:
    """The first few that differ, and how many more there are."""
    distinct = list(dict.fromkeys(texts))
    more = [f"and {len(distinct) - most:,} more"] if len(distinct) > most else []
    return "; ".join(distinct[:most] + more)


@lru_cache(maxsize=4096)
def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


@lru_cache(maxsize=4096, typed=True)
def csv_value(value: str | bool) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, bool):
        return "true" if value else "false"
    is_formula = value.lstrip(" ")[:1] in ("=", "+", "-", "@", "\t", "\r") and not _PLAIN_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [csv_value(value) if type(value) in (str, bool) else value for value in row] for row in rows
    )
    return text.getvalue()


def spans(numbers: Sequence[int]) -> str:
    """Such as 1-7,9."""
    present = set(numbers)
    firsts = [n for n in numbers if n - 1 not in present]
    lasts = [n for n in numbers if n + 1 not in present]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def numbers_in(text: str) -> list[int]:
    """The reverse of `spans`."""
    ends = [span.split("-") for span in text.replace(" ", "").split(",") if span]
    return [number for end in ends for number in range(int(end[0]), int(end[-1]) + 1)]


def seconds_in(clock_text: str) -> int | None:
    """Of [[DAYS-]HOURS:]MINUTES:SECONDS. None for anything else, such as UNLIMITED."""
    found = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", clock_text)
    parts = zip(found.groups(), (86400, 3600, 60, 1), strict=True) if found else None
    return None if parts is None else sum(int(part or 0) * unit for part, unit in parts)
