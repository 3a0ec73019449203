"""Taking snapshots of a results folder. Only the cells whose files have changed are read again."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import blake2b
from zlib import crc32

import msgspec

from petscsweep.files import list_folder, stat_folder
from petscsweep.measure.cache import Cache, CacheEntry
from petscsweep.measure.choice import Choice, Outline, choose, merge, timed_by
from petscsweep.measure.event_rows import event_rows
from petscsweep.measure.freshness import Freshness
from petscsweep.measure.results import Annex, CellResult, has_runs_to_come
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import DIGEST_LENGTH, Cell, Manifest, Metric
from petscsweep.model.states import Outcome
from petscsweep.parallel import spread
from petscsweep.store.folder import Folder, folder_name
from petscsweep.store.ingredients import read_ingredients, written_by_runs
from petscsweep.store.jobs import JobRecord, last_job_number, longest_start_up, open_jobs, search_entries
from petscsweep.store.runs import attempt_in, run_names_of
from petscsweep.store.search import read_journal
from petscsweep.text import digest_of
lazy from petscsweep.measure.cell import Attempt  # the log readers, which an up-to-date cache never needs

CACHE_FILE = "cache"
_ANNEXES = msgspec.msgpack.Decoder(Annex)


class Reader:
    """`metrics`, by case, and `attempt` give another view of the same runs, which is never saved.

    `attempt` is a number, or a label's numbers by digest.
    """

    def __init__(
        self,
        folder: Folder,
        manifest: Manifest,
        metrics: Mapping[str, Metric] | None = None,
        attempt: int | Mapping[str, int] | None = None,
    ):
        self.folder, self.manifest, self.attempt = folder, manifest, attempt
        own = {label: case.metric for label, case in manifest.cases.items()}
        self.metrics = {**own, **(metrics or {})}
        self.is_default_view = self.metrics == own and attempt is None
        self._cache = Cache(folder.derived / CACHE_FILE)
        self._cells_path = str(folder.cells)
        self._cell_folders: dict[str, str] = {}
        self._seen: set[str] = set()
        self._freshness: Freshness | None = None
        self._settings = cache(self._hash_settings)

    def snapshot(
        self, jobs: Sequence[JobRecord] | None = None, outlines: Mapping[str, Outline] | None = None
    ) -> Snapshot:
        """A cell that an earlier snapshot has seen is looked at again only after `forget`.

        `outlines` replace those of the cases, for a comparison that times both its sides alike.
        """
        jobs = open_jobs(self.folder) if jobs is None else jobs  # first, so that no run ends unseen in between
        self._cell_folders = self.folder.cell_folders()
        started, results = {}, {}
        for cell in self.manifest.cells:
            if (digest := cell.digest) in self._cell_folders:
                started[digest] = cell
            else:
                results[digest] = _not_run(cell.repeats, cell.kernel_run)
        self._update([(cell, None) for cell in self._changed(started)] if started else [])
        self._seen.update(started)
        outlines = self._time_each_case_alike(started, outlines or {})

        entries = [self._cache.entries[digest] for digest in started]
        results.update(zip(started, [entry.result for entry in entries], strict=True))
        names = {name for own in {entry.result.ingredients for entry in entries} for name in own}
        freshness = self._freshness = Freshness(self.folder, self.manifest)
        cells = started if self.attempt is None else {}  # an attempt that was asked for by name is never stale
        return Snapshot(
            manifest=self.manifest,
            results=results,
            cell_folders=self._cell_folders,
            stale={digest: own for digest, cell in cells.items() if (own := freshness.causes(cell, results[digest]))},
            outlines=outlines,
            timed={label: timed_by(self.metrics[label], outline) for label, outline in outlines.items()},
            ingredients={name: read_ingredients(str(self.folder.path), name) for name in (*names, "")},
            written_by_runs=written_by_runs(str(self.folder.path)),
            job_of={digest: job.name for job in jobs for digest in self._cells_in(job)},
            running=frozenset(step.cell[-DIGEST_LENGTH:] for job in jobs if (step := job.run_in_flight())),
            last_job_number=last_job_number(self.folder),
            start_up=longest_start_up(self.folder),
            rerun=self._unfinished_rerun(results),
            spent=self._spent() if self.manifest.has_search else {},
            files=blake2b(b"".join([entry.files for entry in entries])).digest(),
        )

    def _cells_in(self, job: JobRecord) -> Iterable[str]:
        if not self.manifest.has_search:
            return job.digests
        return job.digests | {entry.cell.digest for entry in read_journal(job)}

    def _spent(self) -> dict[str, float]:
        """A search starts a new attempt only of a stale cell, whose earlier cost then no longer counts."""
        spent: dict[str, float] = {}
        attempts: dict[str, int] = {}
        for entry in sorted(search_entries(self.folder), key=lambda entry: attempt_in(entry.run)):
            digest, attempt = entry.cell.digest, attempt_in(entry.run)
            spent[digest] = (spent[digest] if attempts.get(digest) == attempt else 0) + (entry.seconds or 0)
            attempts[digest] = attempt
        return spent

    def _unfinished_rerun(self, results: Mapping[str, CellResult]) -> dict[str, int]:
        """One that was killed is unfinished until its command is given again. One that detached ends with its runs."""
        rerun = self.folder.read_rerun()
        if rerun and self.folder.detached_mark.exists():
            return rerun if has_runs_to_come(results, rerun) else {}
        return rerun

    def forget(self, digests: Iterable[str]) -> None:
        self._seen.difference_update(digests)

    def look_at(self, cell: Cell) -> CellResult:
        """One cell as it is now, to show progress. It may be timed by another metric than its case will be."""
        self._update([(cell, None)])
        return self._cache.entries[cell.digest].result

    def read_attempt(self, cell: Cell, files: list[str] | None = None) -> Attempt:
        path = self.path_of(cell)
        return Attempt(self.folder, self.manifest, cell, path, files or list_folder(path), self.attempt_of(cell))

    def attempt_of(self, cell: Cell) -> int | None:
        """None for its newest."""
        return self.attempt[cell.digest] if isinstance(self.attempt, Mapping) else self.attempt

    def annex(self, cell: Cell) -> Annex:
        """Of a cell in the last snapshot."""
        if cell.digest not in self._cell_folders:
            return Annex()
        encoded = self._cache.annex(cell.digest) or self._read(cell, afresh=True)[1]
        return _ANNEXES.decode(encoded or b"")

    def save(self) -> None:
        if self.is_default_view and self._freshness and self.folder.path.exists():
            self._freshness.hashes.start_remembering()
            with suppress(OSError):  # a folder that cannot be written to can still be read
                if self._cache.has_changed or not self._cache.path.exists():
                    self._cache.save()

    def path_of(self, cell: Cell) -> str:
        return f"{self._cells_path}/{folder_name(cell, self._cell_folders)}"

    def _hash_settings(self, label: str, *of_cell: object) -> int:
        case = self.manifest.cases[label]
        of_study = self.metrics[label], self.manifest.machine, case.axis_options, case.fixed_options
        return int(digest_of((of_study, of_cell), 7), 16)

    def _settings_of(self, cell: Cell) -> int:
        attempt = None if self.attempt is None else self.attempt_of(cell)
        return self._settings(cell.case, cell.repeats, cell.kernel_run, cell.unknowns, cell.searched, attempt)

    def _glance(self, cell: Cell, folder: os.stat_result, file: os.stat_result) -> int:
        return hash((self._settings_of(cell), folder.st_mtime_ns, folder.st_ctime_ns, file.st_size, file.st_mtime_ns))

    def _changed(self, cells: dict[str, Cell]) -> Iterator[Cell]:
        """Raw files are not overwritten, so a finished cell is checked by the dates of its folder and its last log."""
        parent = os.open(self.folder.cells, os.O_RDONLY)  # so that no call walks the whole path again
        for digest, cell in cells.items():
            if digest in self._seen:
                continue
            entry, name = self._cache.entries.get(digest), self._cell_folders[digest]
            try:
                if entry and entry.glance is not None:
                    folder, file = os.stat(name, dir_fd=parent), os.stat(f"{name}/{entry.last_file}", dir_fd=parent)
                    if entry.glance == self._glance(cell, folder, file):
                        continue
            except OSError:
                pass
            yield cell
        os.close(parent)

    def _time_each_case_alike(self, cells: dict[str, Cell], given: Mapping[str, Outline]) -> dict[str, Outline]:
        """Chooses each case's metric from all its logs, and times again the cells that had been timed by another."""
        entries = self._cache.entries
        distinct = {(cell.case, entries[digest].outline, entries[digest].choice) for digest, cell in cells.items()}
        outlines = {
            label: merge(
                msgspec.msgpack.decode(own, type=Outline) for case, own, _ in distinct if own and case == label
            )
            for label in self.manifest.cases
        }
        if any(outline != outlines[label] for label, outline in given.items()):
            outlines, self.is_default_view = {**outlines, **given}, False
        choices = {label: choose(outline) for label, outline in outlines.items()}
        if others := {(case, own) for case, _, own in distinct if own and own != _encoded(choices[case])}:
            self._update(
                [(c, choices[c.case]) for digest, c in cells.items() if (c.case, entries[digest].choice) in others]
            )
        return outlines

    def _update(self, work: list[tuple[Cell, Choice | None]]) -> None:
        for (cell, _), (entry, annex) in zip(work, spread(lambda item: self._read(*item), work), strict=True):
            self._cache.put(cell.digest, entry, annex)

    def _read(
        self, cell: Cell, choice: Choice | None = None, *, afresh: bool = False
    ) -> tuple[CacheEntry, bytes | None]:
        path, known = self.path_of(cell), self._cache.entries.get(cell.digest)
        folder, files = stat_folder(path)  # before they are read, so that a change meanwhile is seen next time
        versions = [(name, file.st_size, file.st_mtime_ns) for name, file in files.items() if not name.endswith(".err")]
        signature = blake2b(repr((self._settings_of(cell), versions, len(files))).encode(), digest_size=12).digest()
        if known and known.files == signature and not (choice or afresh):
            entry, annex = known, None
        else:
            attempt = self.read_attempt(cell, list(files))
            result, outline, origin = attempt.measure(self.metrics[cell.case], choice)
            bulk = Annex(origin, attempt.placement(origin), event_rows(attempt), attempt.kernel_run)
            annex = msgspec.msgpack.encode(bulk)
            timing = (_encoded(outline), _encoded(choice or choose(outline))) if outline else (b"", b"")
            entry = CacheEntry(result, signature, None, attempt.last_file(files), *timing, len(annex), crc32(annex))
        if entry.last_file in files and folder and _is_settled(folder):
            entry = msgspec.structs.replace(entry, glance=self._glance(cell, folder, files[entry.last_file]))
        return entry, annex


def _is_settled(folder: os.stat_result) -> bool:
    """A folder could change again within one tick of its file system's clock, and its date would not show it."""
    tick = 0.02 if folder.st_ctime_ns % 10**9 else 2
    return time.time() - folder.st_ctime > tick


@lru_cache(maxsize=256)
def _encoded(value: Outline | Choice) -> bytes:
    return msgspec.msgpack.encode(value, order="deterministic")


@cache
def _not_run(repeats: int, kernel_run: bool) -> CellResult:
    return CellResult(Outcome.OPEN, missing=run_names_of(1, repeats, kernel_run))
