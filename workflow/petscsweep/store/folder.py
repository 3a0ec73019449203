"""One study's results folder."""

import fcntl
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from petscsweep.errors import UserError
from petscsweep.files import list_folder, read_text, write_file
from petscsweep.model.cells import DIGEST_LENGTH, FORMAT, Cell, Manifest
from petscsweep.paths import RESULTS, ROOT
from petscsweep.text import printable

_BUNDLED = "bundled:"


class _Versioned(msgspec.Struct):
    format: int


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.cells = self.path / "cells"
        self.jobs = self.path / "jobs"
        self.derived = self.path / ".derived"
        self.manifest_file = self.path / "study.json"
        self.labels_file = self.path / "labels.json"
        self.rerun_file = self.path / "rerun.json"
        self.detached_mark = self.path / "rerun.detached"  # the rerun's command did not stay for its end
        self._lock: int | None = None

    @classmethod
    def named(cls, name: str) -> Folder:
        return cls(RESULTS / name)

    @property
    def shown(self) -> str:
        """Its path for a message."""
        return printable(f"{RESULTS}/{self.path.name}" if self.path.parent == RESULTS.absolute() else str(self.path))

    def cell_folders(self) -> dict[str, str]:
        """Names by digest, so that a cell keeps its runs when a new axis lengthens its name."""
        return {name[-DIGEST_LENGTH:]: name for name in sorted(list_folder(self.cells))}

    def read_rerun(self) -> dict[str, int]:
        """By digest, the attempts that an unfinished rerun has started."""
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(read_text(self.rerun_file), type=dict[str, int])
        return {}

    def read_manifest(self) -> Manifest:
        content = self.manifest_file.read_bytes()
        try:
            if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
                raise UserError(f"{self.path} has format {found}, from a newer petscsweep; upgrade to read it")
            return msgspec.json.decode(content, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DamagedManifest(
                f"{self.manifest_file} is damaged ({error}). The logs are intact: "
                "give the study file in place of the name, or repeat the import"
            ) from None

    def earlier_manifest(self) -> Manifest | None:
        try:
            return self.read_manifest()
        except FileNotFoundError, NotADirectoryError, DamagedManifest:
            return None

    def check_holds(self, earlier: Manifest | None, manifest: Manifest) -> None:
        """Runs of another machine or study must not pass for this one's."""
        if not earlier:
            return
        if earlier.is_imported != manifest.is_imported:
            held = "imported logs" if earlier.is_imported else "a study's runs"
        elif not earlier.is_imported and earlier.machine.name != manifest.machine.name:
            held = f"runs from site {earlier.machine.name}, not {manifest.machine.name}"
        elif manifest.study and (other := self._other_study(earlier, manifest.study)):
            held = f"the runs of {other}, not of {self.study_file(manifest.study)}"
        else:
            return
        if list_folder(self.cells):
            raise UserError(f"{self.path} holds {held}; choose another name, as with the study key `name`")

    def is_of(self, study: Path, site: str) -> bool:
        earlier = self.earlier_manifest()
        if not earlier or earlier.machine.name != site:
            return False
        if earlier.study:
            return _same_file(study, self.study_file(earlier.study))
        folder = self._folder_of_last_job()
        return folder is not None and _same_file(study, folder / study.name)

    def way_to(self, study: Path) -> str:
        """What is stored of a study file's place. It still holds when the study and its results are moved together."""
        path = os.path.abspath(study)
        if path.startswith(f"{ROOT}/config/"):
            return _BUNDLED + os.path.relpath(path, ROOT)
        return printable(os.path.relpath(path, self.path))

    def study_file(self, way: str) -> Path:
        return Path(os.path.abspath(ROOT / way.removeprefix(_BUNDLED) if way.startswith(_BUNDLED) else self.path / way))

    def _other_study(self, earlier: Manifest, way: str) -> Path | None:
        """A study file that is gone was moved or renamed, and its results go to the one that now asks for them."""
        present = self.study_file(way)
        if earlier.study:
            candidates = [self.study_file(earlier.study)]
        else:
            folder = self._folder_of_last_job()
            candidates = [folder / present.name] if folder and not way.startswith(_BUNDLED) else []
        return next((path for path in candidates if path.is_file() and not _same_file(path, present)), None)

    def _folder_of_last_job(self) -> Path | None:
        """Results from 0.2.0 do not name their study, but their job scripts name its folder."""
        last = max((name for name in list_folder(self.jobs) if name.startswith("job")), default="")
        places = dict(re.findall(r"^(results|workdir)=(.*)$", read_text(self.jobs / last / "job.sh"), re.MULTILINE))
        with suppress(ValueError, KeyError):
            (results,), (workdir,) = (shlex.split(places[name]) for name in ("results", "workdir"))
            return self.study_file(os.path.relpath(workdir, results))
        return None

    def write_manifest(self, manifest: Manifest) -> None:
        content = msgspec.json.encode(manifest)
        if not self.manifest_file.exists() or content != self.manifest_file.read_bytes():
            write_file(self.manifest_file, content, durable=True)

    def lock(self) -> None:
        """Held until this process ends, however it ends. POSIX locks also hold between login nodes."""
        if self._lock is not None:
            return
        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            holder = os.read(descriptor, 200).decode(errors="replace").strip()
            os.close(descriptor)
            raise UserError(
                f"another petscsweep ({holder}) is already working on {self.path}; "
                "let it finish, or watch it with `petscsweep status`"
            ) from None
        self._lock = descriptor
        for draft in self.path.glob(".*.part"):  # left by a kill, and perhaps large
            draft.unlink(missing_ok=True)
        os.write(descriptor, f"process {os.getpid()} on {os.uname().nodename}".ljust(120).encode())


def _same_file(one: Path, other: Path) -> bool:
    return one == other or (other.exists() and one.samefile(other))


class DamagedManifest(UserError):
    pass


def folder_name(cell: Cell, cell_folders: Mapping[str, str]) -> str:
    """A cell keeps the folder that it has, even if the study now gives it another id."""
    return cell_folders.get(cell.digest, cell.id)
