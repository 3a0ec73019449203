"""SpMM inputs that must be fetched or converted first, on the login node, and are then cached."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any
lazy import tarfile
lazy import tempfile
lazy import zlib

lazy import numpy as np
lazy import requests
lazy from scipy import io, sparse

from petscsweep.errors import UserError
from petscsweep.files import replacing
from petscsweep.paths import cache_folder, script_module
from petscsweep.text import digest_of
lazy from petscsweep.logs.source import DamagedArchive, decompressing

COLLECTION = "https://sparse.tamu.edu/MM"
MAT_FILE_CLASSID = 1211216
_MATRIX_MARKET = re.compile(r"\.(mtx|mm)(\.(gz|bz2|xz))?$|\.(tar\.gz|tgz)$", re.IGNORECASE)


@dataclass(frozen=True)
class MatrixInput:
    argument: str  # what -matrix is given
    file: Path | None = None  # the user's own file
    collection_name: str | None = None

    @property
    def is_converted(self) -> bool:
        return bool(self.collection_name) or (self.file is not None and self.argument != str(self.file))


@cache
def matrix_input(text: str, folder: Path) -> MatrixInput:
    if re.fullmatch(script_module("driver_options").GENERATOR, text):
        return MatrixInput(text)
    if text.startswith("suitesparse:"):
        name = text.removeprefix("suitesparse:")
        return MatrixInput(_cached(name, name), collection_name=name)
    file = folder / Path(text).expanduser()
    if not _MATRIX_MARKET.search(text):
        return MatrixInput(str(file), file)
    version: tuple[int, ...] = ()
    with suppress(OSError):  # planning works without the file
        version = (file.stat().st_size, file.stat().st_mtime_ns)
    return MatrixInput(_cached(file.name, (str(file), version)), file)


def _cached(name: str, identity: object) -> str:
    slug = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:80]
    digest = digest_of(identity, 4)
    return str(cache_folder() / "matrices" / f"{slug}-{digest}.petsc")


def prepare_matrix(source: MatrixInput) -> None:
    if not source.is_converted or os.path.exists(source.argument):
        return
    origin = source.file or f"suitesparse:{source.collection_name}"
    print(f"Preparing {source.collection_name or source.file} (once)", file=sys.stderr)
    try:
        with _download(source) if source.collection_name else open(str(source.file), "rb") as raw:
            if source.collection_name or str(source.file).lower().endswith((".tar.gz", ".tgz")):
                with tarfile.open(fileobj=raw) as archive:
                    # The collection packs NAME.mtx with extras such as NAME_b.mtx.
                    members = [member for member in archive if member.isfile() and member.name.endswith(".mtx")]
                    matrix = _read(archive.extractfile(min(members, key=lambda member: len(member.name))))
            else:
                with decompressing(raw) as stream:
                    matrix = _read(stream)
    except (ValueError, OverflowError, EOFError, zlib.error, DamagedArchive, tarfile.TarError) as error:
        raise UserError(f"{origin}: not a whole Matrix Market file ({error})") from None
    _write_petsc_binary(matrix, Path(source.argument), str(origin))


def _download(source: MatrixInput) -> IO[bytes]:
    url = f"{os.environ.get('PETSCSWEEP_SUITESPARSE_URL', COLLECTION).rstrip('/')}/{source.collection_name}.tar.gz"
    folder = Path(source.argument).parent
    folder.mkdir(parents=True, exist_ok=True)
    archive = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (it has no name, so a kill leaves nothing)
    try:
        with requests.get(url, stream=True, timeout=60) as response:
            response.raise_for_status()
            archive.writelines(response.iter_content(1 << 20))
    except requests.RequestException as error:
        archive.close()
        raise UserError(
            f"could not fetch suitesparse:{source.collection_name}: {error}\n"
            "Check the name and try again, or download the file and give its path as matrix"
        ) from None
    archive.seek(0)
    return archive


def _read(stream: Any) -> Any:
    matrix = sparse.csr_array(io.mmread(stream))
    matrix.sum_duplicates()
    return matrix


def _write_petsc_binary(matrix: Any, target: Path, origin: str) -> None:
    if np.iscomplexobj(matrix.data) or max(matrix.nnz, *matrix.shape) >= 2**31:
        raise UserError(f"{origin}: only real matrices of under 2^31 nonzeros are converted; give a PETSc binary file")
    with replacing(target, durable=True) as stream:
        for integers in ([MAT_FILE_CLASSID, *matrix.shape, matrix.nnz], np.diff(matrix.indptr), matrix.indices):
            stream.write(np.asarray(integers, dtype=">i4").data)
        stream.write(matrix.data.astype(">f8").data)
