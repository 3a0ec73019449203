"""The one cache: each cell's result and its annex, in one file that is safe to delete.

The file holds a header, an index of entries, and then each entry's annex, in the same order.
"""

import io
import os
import struct
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import IO
from zlib import crc32
lazy from tempfile import SpooledTemporaryFile

import msgspec
from msgspec import Struct

from petscsweep.files import replacing
from petscsweep.measure.results import CellResult
from petscsweep.paths import code_digest

_HEADER = struct.Struct("<QQQ")  # the code that wrote it, and the index's length and checksum
_BUFFER = 1 << 17


class CacheEntry(Struct, frozen=True, array_like=True, gc=False):
    result: CellResult
    files: bytes  # a hash of the cell's settings, and of the name, size and date of each of its files
    glance: int | None  # a quicker hash, of its settings and the dates of its folder and `last_file`
    last_file: str  # empty while the cell's files may still change
    # These stay encoded, because most cells have the same. Both are empty until all its runs have passed.
    outline: bytes
    choice: bytes
    annex_length: int
    annex_checksum: int


class Cache:
    """Nothing is written before `save`. A damaged file, or one that other code made, counts as empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, CacheEntry] = {}
        self.has_changed = False
        self._annex_at: dict[str, tuple[IO[bytes], int]] = {}
        with suppress(OSError, struct.error, OverflowError, MemoryError):
            stream = open(path, "rb", _BUFFER)  # noqa: SIM115 (another command may replace the file meanwhile)
            code, length, checksum = _HEADER.unpack(stream.read(_HEADER.size))
            if code == code_digest() and crc32(index := stream.read(length)) == checksum:
                self.entries = msgspec.msgpack.decode(index, type=dict[str, CacheEntry])
                self._stored = stream, _HEADER.size + length, dict(self.entries)
        if not self.entries:
            self._stored = io.BytesIO(), 0, {}

    @cached_property
    def _new_annex(self) -> IO[bytes]:
        return SpooledTemporaryFile(1 << 22, buffering=_BUFFER)

    @cached_property
    def _stored_annex_at(self) -> dict[str, tuple[IO[bytes], int]]:
        stream, first, entries = self._stored
        starts = accumulate((entry.annex_length for entry in entries.values()), initial=first)
        return {digest: (stream, start) for digest, start in zip(entries, starts, strict=False)}

    def put(self, digest: str, entry: CacheEntry, annex: bytes | None) -> None:
        """With `annex` None, the cell keeps the one that it had."""
        self.has_changed = self.has_changed or entry != self.entries.get(digest)
        self.entries[digest] = entry
        if annex:
            self._annex_at[digest] = self._new_annex, self._new_annex.seek(0, os.SEEK_END)
            self._new_annex.write(annex)

    def annex(self, digest: str) -> bytes | None:
        """None if it is damaged."""
        entry = self.entries[digest]
        stream, start = self._annex_at.get(digest) or self._stored_annex_at[digest]
        with suppress(OSError):
            stream.seek(start)
            if crc32(annex := stream.read(entry.annex_length)) == entry.annex_checksum:
                return annex
        return None

    def save(self) -> None:
        index = msgspec.msgpack.encode(self.entries)
        with replacing(self.path) as stream:
            stream.writelines([_HEADER.pack(code_digest(), len(index), crc32(index)), index])
            stream.writelines(self.annex(digest) or bytes(entry.annex_length) for digest, entry in self.entries.items())
            self.path.unlink(missing_ok=True)  # renaming over a file makes ext4 write all of the new one out first
        self.has_changed = False
