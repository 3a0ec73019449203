"""Existing logs as a results folder. The originals are only ever read."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from hashlib import blake2b
from stat import S_ISREG

import msgspec
from msgspec import Struct

from petscsweep.errors import UserError
from petscsweep.files import list_folder, read_text, sha256_of, write_file
from petscsweep.logs.read import read_file
from petscsweep.logs.several import final_reports
from petscsweep.model.cells import (
    FORMAT,
    SIZE_AXES,
    Case,
    Cell,
    Machine,
    Manifest,
    Metric,
    Params,
    Scaling,
    cell_id,
    typed,
)
from petscsweep.model.options import Options, is_bystander
from petscsweep.parallel import spread
from petscsweep.store.folder import Folder, folder_name
from petscsweep.store.pattern import Pattern
from petscsweep.store.runs import KERNELS, RunName, run_names
from petscsweep.text import printable


class Source(Struct, frozen=True, array_like=True, gc=False):
    """One report of an imported file, or the file itself if it holds none."""

    index: int | None = None
    ranks: int | None = None
    gpu_timed: bool = False
    options: str = ""  # a key of Imports.option_sets
    program: str | None = None


class Imported(Struct, frozen=True, array_like=True, gc=False):
    version: tuple[int, int]
    digest: str
    params: Params
    sources: list[Source]


class Imports(Struct):
    """imports.json: every file imported under this name, and where it went."""

    format: int = FORMAT
    files: dict[str, Imported] = {}
    option_sets: dict[str, Options] = {}
    copies: dict[str, str] = {}  # file digest -> a copy, under cells/
    stored: dict[str, dict[str, str]] = {}  # cell digest -> run of its newest attempt -> what it holds


Member = tuple[str, Imported, Source]


class Importer:
    def __init__(self, folder: Folder, pattern: Pattern, scaling: Scaling, ignored_options: list[str]) -> None:
        self.folder, self.pattern, self.scaling, self.ignored_options = folder, pattern, scaling, ignored_options
        self.label = folder.path.name
        self.size_axis = next((axis for axis in SIZE_AXES if axis in pattern.names), "ranks")
        self.record = folder.path / "imports.json"
        try:
            self.imports = msgspec.json.decode(read_text(self.record), type=Imports)
        except msgspec.DecodeError:
            self.imports = Imports()
        self.cell_folders = folder.cell_folders()
        self.unmatched: list[str] = []
        self.new_axes: list[str] = []
        self._earlier_copies = dict(self.imports.copies)
        self._to_copy: list[tuple[str, str, str, int]] = []
        self.originals: dict[str, str] = {}
        self._settings: dict[tuple[str, str | None], Params] = {}

    def read(self, paths: Iterable[str]) -> None:
        """Looks at the files that are new or changed. Nothing is written yet."""
        changed: dict[str, tuple[str, tuple[int, int], Params]] = {}
        for given in paths:
            path, status = os.path.abspath(given), os.stat(given)
            params = self.pattern.params(path)
            if params is None or not S_ISREG(status.st_mode):
                self.unmatched.append(given)
                continue
            key, version = printable(path), (status.st_size, status.st_mtime_ns)
            known = self.imports.files.get(key)
            if known and (known.version, known.params) == (version, params):
                self.originals[known.digest] = path
            else:
                changed[key] = path, version, params
        results = spread(lambda job: _read_file(*job), list(changed.values()))
        for (key, (path, _, _)), (file, option_sets) in zip(changed.items(), results, strict=True):
            self.imports.files[key] = file
            self.imports.option_sets |= option_sets
            self.originals[file.digest] = path
        if not self.originals:
            example = f"; one is named {os.path.basename(self.unmatched[0])}" if self.unmatched else ""
            raise UserError(f"--pattern: no file matches{example}")

    def settings(self, source: Source) -> Params:
        """What the log itself says of the run, by column."""
        key = source.options, source.program
        if key not in self._settings:
            skipped = [f"-{name.lstrip('-')}" for name in self.ignored_options]
            self._settings[key] = {"program": source.program} | {
                re.sub(r"\W", "_", name.lstrip("-")): value and typed(value)
                for name, value in self.imports.option_sets.get(source.options, {}).items()
                if not is_bystander(name) and not any(fnmatchcase(name, pattern) for pattern in skipped)
            }
        return self._settings[key]

    def store(self, metric: Metric, machine: Machine) -> Manifest:
        members: defaultdict[str, dict[str, Member]] = defaultdict(dict)
        for path, file in self.imports.files.items():
            for source in file.sources if file.digest in self.originals or self._has_copy(file) else []:
                params = {self.size_axis: source.ranks, **file.params} if self.size_axis == "ranks" else file.params
                identity = cell_id(self.label, params, (params, source.ranks, self.settings(source)))
                # A file that was moved and imported again is not another repeat.
                members[identity][f"{path.rpartition('/')[2]} {file.digest} {source.index}"] = (path, file, source)
        firsts = {identity: next(iter(held.values())) for identity, held in members.items()}
        extra = self.new_axes = self._telling_settings(
            [member for member in firsts.values() if member[2].index is not None]
        )
        cells = [self._store_cell(identity, held, extra) for identity, held in members.items()]
        list(spread(lambda job: _store_run(*job), self._to_copy))
        cells.sort(key=lambda cell: [(type(v) is str, v if type(v) in (int, str) else 0) for v in cell.params.values()])
        followers = tuple(axis for axis in SIZE_AXES if axis != self.size_axis)
        case = Case("import", self.scaling, self.size_axis, metric, followers)
        manifest = Manifest(name=self.label, machine=machine, scheduler=None, cases={self.label: case}, cells=cells)
        write_file(self.record, msgspec.json.encode(self.imports))
        self.folder.write_manifest(manifest)
        return manifest

    def _has_copy(self, file: Imported) -> bool:
        return file.digest in self.imports.copies and (self.folder.cells / self.imports.copies[file.digest]).exists()

    def _all_settings(self, file: Imported, source: Source) -> Params:
        size = file.params.get(self.size_axis)
        if self.size_axis == "ranks" or not (source.ranks and isinstance(size, int)):
            return self.settings(source)
        per_unit = source.ranks // size if source.ranks % size == 0 else f"{source.ranks / size:.3g}"
        return self.settings(source) | {f"ranks_per_{self.size_axis[:-1]}": per_unit}

    def _telling_settings(self, members: list[Member]) -> list[str]:
        """Settings that differ between logs which the file names would put in one series. Each becomes an axis."""
        telling: dict[str, None] = {}
        seen: dict[object, Params] = {}
        for _, file, source in members:
            family = tuple(item for item in file.params.items() if item[0] not in SIZE_AXES)
            # Under weak scaling the problem's options are meant to change with the size.
            size = file.params.get(self.size_axis, source.ranks) if self.scaling == "weak" else None
            own = self._all_settings(file, source)
            if (first := seen.setdefault((family, size), own)) != own:
                telling |= {name: None for name in first | own if first.get(name, ...) != own.get(name, ...)}
        return [name for name in telling if name not in (*SIZE_AXES, "case", "cell")]

    def _store_cell(self, identity: str, held: dict[str, Member], extra: list[str]) -> Cell:
        _, file, source = next(iter(held.values()))
        settings = self._all_settings(file, source) if extra else {}
        params = file.params | {name: settings[name] for name in extra if name in settings and name not in file.params}
        nodes, ranks, gpus, per_gpu = (params.get(axis) for axis in ("nodes", "ranks", "gpus", "ranks_per_gpu"))
        ranks = ranks or source.ranks
        if self.size_axis == "ranks" and ranks:
            params["ranks"] = ranks
        if not gpus and isinstance(ranks, int) and isinstance(per_gpu, int) and ranks % per_gpu == 0:
            gpus = ranks // per_gpu
        # Runs slowed by -log_view_gpu_time give the headline only where there are no others.
        plain = [key for key, member in held.items() if not member[2].gpu_timed] or list(held)
        timed = [key for key in held if key not in plain]
        wanted = {(f"run{n + 1}", 1): key for n, key in enumerate(plain)} | {
            (KERNELS, n + 1): key for n, key in enumerate(timed)
        }
        nodes, ranks, gpus = (value if isinstance(value, int) else None for value in (nodes, ranks, gpus))
        cell = Cell(identity, self.label, params, nodes, ranks, gpus, len(plain), kernel_run=bool(timed))
        self._copy(cell, wanted, held)
        return cell

    def _copy(self, cell: Cell, wanted: dict[tuple[str, int], str], held: dict[str, Member]) -> None:
        """Decides what to copy. More logs join the newest attempt. A changed one starts another."""
        stored = self.imports.stored.get(cell.digest, {}) if cell.digest in self.cell_folders else {}
        if sorted(stored.values()) == sorted(wanted.values()):
            return
        name = folder_name(cell, self.cell_folders)
        folder = f"{self.folder.cells}/{name}"
        present = run_names(list_folder(folder)) if cell.digest in self.cell_folders else []
        attempt = max((run.attempt for run in present), default=0)
        runs = {str(RunName(attempt, *label)): key for label, key in wanted.items()}
        if not (
            stored and stored.items() <= runs.items() and len(stored) == sum(run.attempt == attempt for run in present)
        ):
            stored, runs = {}, {str(RunName(attempt + 1, *label)): key for label, key in wanted.items()}
        for run in runs.keys() - stored.keys():
            path, file, source = held[runs[run]]
            original = self.originals.get(file.digest) or f"{self.folder.cells}/{self._earlier_copies[file.digest]}"
            self._to_copy.append((original, f"{folder}/{run}", path, source.index or 0))
            self.imports.copies[file.digest] = f"{name}/{run}.out"
        self.imports.stored[cell.digest] = runs


def _read_file(path: str, version: tuple[int, int], params: Params) -> tuple[Imported, dict[str, Options]]:
    reports = read_file(path, events=False).reports
    sources, option_sets = [], {}
    for index, report in final_reports(read_file(path).reports if len(reports) > 1 else reports).items():
        key = blake2b(msgspec.json.encode(report.options or {}, order="sorted"), digest_size=8).hexdigest()
        option_sets[key] = report.options or {}
        program = report.program and os.path.basename(report.program)
        sources.append(Source(index, report.ranks, report.has_gpu_times, key, program))
    return Imported(version, sha256_of(path)[:24], params, sources or [Source()]), option_sets


def _store_run(original: str, stem: str, source: str, index: int) -> None:
    os.makedirs(os.path.dirname(stem), exist_ok=True)
    shutil.copyfile(original, f"{stem}.out")
    with open(f"{stem}.info", "x", encoding="utf-8") as info:
        info.write(f"format {FORMAT}\nsource {' '.join(source.splitlines())}\nreport {index}\nexit 0\n")
