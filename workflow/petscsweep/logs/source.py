"""A file of any size as blocks of text, none of which cuts a report in two."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from os import PathLike
from typing import IO

from xopen import xopen

BANNER = "PETSc Performance Summary"
BLOCK = 1 << 21
MAX_REPORT = 1 << 28
_REPORT_ENDS = "PETSc Option Table entries"
_FOOTER = 1 << 20  # room for what follows the options: the build, and the unused options


def read_blocks(path: str | PathLike[str]) -> Iterator[str]:
    held, wanted = "", BLOCK
    for chunk in _chunks(path):
        if len(held) >= wanted:
            open_report = _open_report(held)
            cut = held.rfind("\n", 0, open_report) + 1
            if cut or open_report is None:
                yield held[: cut or None]
                held = held[cut:] if cut else ""
            wanted = len(held) + BLOCK
        held += chunk
    yield held


def _open_report(text: str) -> int | None:
    """Where a report starts that may go on past the end of this text."""
    banner = text.rfind(BANNER)
    if banner < 0 or len(text) - banner > MAX_REPORT:
        return None
    return banner if text.find(_REPORT_ENDS, banner, max(len(text) - _FOOTER, 0)) < 0 else None


def _chunks(path: str | PathLike[str]) -> Iterator[str]:
    with open(path, "rb", 1 << 13) as raw, decompressing(raw) as stream:
        wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # type: ignore[attr-defined]
        text = TextIOWrapper(stream, "utf-16" if wide else "utf-8", errors="replace")
        while chunk := text.read(1 << 16):
            yield chunk.removeprefix("\ufeff")


@contextmanager
def decompressing(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    """The last part of a damaged archive cannot be trusted, and the reader must know it."""
    try:
        with xopen(raw, "rb", threads=0) as stream:
            yield stream
    except Exception as error:  # each library that xopen may choose has an error class of its own
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise DamagedArchive(str(error)) from None


class DamagedArchive(Exception):
    pass
