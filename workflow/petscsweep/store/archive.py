"""A results folder as one .tar.gz file."""

import gzip
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath

from petscsweep.errors import UserError
from petscsweep.files import replacing, sha256_of
from petscsweep.paths import cache_folder


def write_archive(folder: Path, target: Path) -> None:
    """tar and gzip would store the owner's name, and the name of the draft."""

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        entry.mode, entry.mtime = 0o755 if entry.isdir() else 0o644, int(entry.mtime)
        return entry

    with (
        replacing(target, durable=True) as stream,
        gzip.GzipFile("", "wb", 6, stream) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        tar.add(folder, folder.name, filter=without_owner)


def unpacked(archive: Path) -> Path:
    """Its results folder, which is kept in the user's cache."""
    place = cache_folder() / "archives" / sha256_of(archive)[:24]
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as draft:
            _unpack(archive, Path(draft, "files"))
            if not place.exists():
                Path(draft, "files").rename(place)
    found = list(place.glob("*/study.json"))
    if len(found) != 1:
        raise UserError(f"{archive} is not an archive of results: it must hold one folder with a study.json")
    return found[0].parent


def _unpack(archive: Path, folder: Path) -> None:
    """It may be anyone's, so only plain files are taken, and none that would land outside the folder."""
    folder.mkdir()
    try:
        with gzip.open(archive) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
            for entry in tar:
                name = PurePosixPath(entry.name)
                if entry.isfile() and not name.is_absolute() and not {"..", ".derived"} & set(name.parts):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with open(folder / name, "wb") as file:
                        shutil.copyfileobj(tar.extractfile(entry), file)  # type: ignore[arg-type]
            packed.read()  # gzip's checksum is at its very end
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is cut off or damaged ({error})") from None
