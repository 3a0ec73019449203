"""The one cache: each cell's result and its rows of events.csv, in one file that is safe to delete.

The file holds a header, an index of entries, and then each entry's rows, in the same order.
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
    rows_length: int
    rows_checksum: int


class Cache:
    """Nothing is written before `save`. A damaged file, or one that other code made, counts as empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, CacheEntry] = {}
        self.has_changed = False
        self._rows_at: dict[str, tuple[IO[bytes], int]] = {}
        with suppress(OSError, struct.error, OverflowError, MemoryError):
            stream = open(path, "rb", _BUFFER)  # noqa: SIM115 (another command may replace the file meanwhile)
            code, length, checksum = _HEADER.unpack(stream.read(_HEADER.size))
            if code == code_digest() and crc32(index := stream.read(length)) == checksum:
                self.entries = msgspec.msgpack.decode(index, type=dict[str, CacheEntry])
                self._stored = stream, _HEADER.size + length, dict(self.entries)
        if not self.entries:
            self._stored = io.BytesIO(), 0, {}

    @cached_property
    def _new_rows(self) -> IO[bytes]:
        from tempfile import SpooledTemporaryFile

        return SpooledTemporaryFile(1 << 22, buffering=_BUFFER)

    @cached_property
    def _stored_rows_at(self) -> dict[str, tuple[IO[bytes], int]]:
        stream, first, entries = self._stored
        starts = accumulate((entry.rows_length for entry in entries.values()), initial=first)
        return {digest: (stream, start) for digest, start in zip(entries, starts, strict=False)}

    def put(self, digest: str, entry: CacheEntry, rows: bytes | None) -> None:
        """With `rows` None, the cell keeps those that it had."""
        self.has_changed = self.has_changed or entry != self.entries.get(digest)
        self.entries[digest] = entry
        if rows:
            self._rows_at[digest] = self._new_rows, self._new_rows.seek(0, os.SEEK_END)
            self._new_rows.write(rows)

    def rows(self, digest: str) -> bytes | None:
        """None if they are damaged."""
        entry = self.entries[digest]
        if not entry.rows_length:
            return b""
        stream, start = self._rows_at.get(digest) or self._stored_rows_at[digest]
        with suppress(OSError):
            stream.seek(start)
            if crc32(rows := stream.read(entry.rows_length)) == entry.rows_checksum:
                return rows
        return None

    def save(self) -> None:
        index = msgspec.msgpack.encode(self.entries)
        with replacing(self.path) as stream:
            stream.writelines([_HEADER.pack(code_digest(), len(index), crc32(index)), index])
            stream.writelines(self.rows(digest) or bytes(entry.rows_length) for digest, entry in self.entries.items())
            self.path.unlink(missing_ok=True)  # renaming over a file makes ext4 write all of the new one out first
        self.has_changed = False
