"""Reading files that jobs may be writing, and writing them so that a kill or a full disk leaves none half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import BinaryIO
from zlib import crc32


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """`durable` also survives a crash of the machine, for files that cannot be derived again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with open(draft, "xb", 1 << 17) as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        os.replace(draft, path)
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise


def write_file(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as stream:
        stream.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


def sha256_of(path: Path | str) -> str:
    with open(path, "rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def list_folder(path: Path | str) -> list[str]:
    try:
        return os.listdir(path)
    except FileNotFoundError, NotADirectoryError:
        return []


def read_text(path: Path | str) -> str:
    """A small file that a job may not have written yet."""
    try:
        with open(path, "rb", buffering=0) as stream:
            return stream.readall().decode(errors="replace")
    except FileNotFoundError:
        return ""


def stat_folder(path: str) -> tuple[os.stat_result | None, dict[str, os.stat_result]]:
    """A folder's status, and then that of each of its files. Any may be removed meanwhile."""
    folder, files = None, {}
    with suppress(FileNotFoundError, NotADirectoryError):
        folder = os.stat(path)
        for name in sorted(os.listdir(path)):
            with suppress(FileNotFoundError):
                files[name] = os.stat(f"{path}/{name}")
    return folder, files


def crc32_of(path: Path | str, checksum: int = 0) -> int:
    with open(path, "rb", buffering=0) as stream:
        while block := stream.read(1 << 20):
            checksum = crc32(block, checksum)
    return checksum
