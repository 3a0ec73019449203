"""The state of every cell, read again only where its files have changed."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from petscsweep import __version__
from petscsweep.files import list_folder, write_file
from petscsweep.measure.choice import Choice, Outline, Timed, choose, describe, merge, shared
from petscsweep.model import Cell, Manifest, Metric
from petscsweep.store.folder import Folder
from petscsweep.store.freshness import Freshness
from petscsweep.store.records import CellState
from petscsweep.store.runs import KERNELS, RunName

if TYPE_CHECKING:
    from petscsweep.store.check import Passed

_Cache = dict[str, tuple[bytes, CellState]]
_Timing = tuple[Outline | None, Choice | None]
# Most cells have the same outline and choice, so each pair is stored once, and a cell has its place in that list.
_Stored = tuple[list[_Timing], dict[str, tuple[bytes, int, CellState]]]


class Ledger:
    """`metric`, for all cases or by case, and `attempt` give another view of the same runs, which is never saved."""

    def __init__(
        self,
        folder: Folder,
        manifest: Manifest,
        metric: Metric | dict[str, Metric] | None = None,
        attempt: int | None = None,
    ):
        self.folder, self.manifest, self.attempt = folder, manifest, attempt
        own = {label: case.metric for label, case in manifest.cases.items()}
        self.metrics = dict.fromkeys(own, metric) if isinstance(metric, Metric) else own | (metric or {})
        self.is_default_view = self.metrics == own and attempt is None
        self.freshness = Freshness(folder, manifest)
        self._outlines: dict[str, Outline] = {}
        self._choices: dict[str, tuple[Outline, Choice]] = {}
        self._stale: dict[str, list[str]] = {}
        self._file = folder.derived / "states.msgpack"
        self._cache: _Cache = {}
        self._current: dict[str, CellState] = {}
        self._signatures: dict[str, bytes] = {}
        self._changed = False
        self._last_read: tuple[str, list[Passed]] = ("", [])
        self._settings = {
            label: repr(
                (__version__, self.metrics[label], attempt, manifest.machine, case.axis_options, case.fixed_options)
            )
            for label, case in manifest.cases.items()
        }
        self._untouched: dict[tuple[int, bool], CellState] = {}
        with suppress(OSError, ValueError, msgspec.DecodeError):
            self._cache = _decode(checked(self._file.read_bytes()))

    def state(self, cell: Cell) -> CellState:
        """Timed by the one metric of its case, which takes a look at the case's other cells."""
        state = self.own_state(cell)
        if state.choice is not None and state.choice != (choice := self.choice(cell.case)):
            state = self._current[cell.digest] = self._examine(cell, choice)
            self._cache[cell.digest] = self.signature(cell), state
            self._changed = True
        return state

    def outline(self, case: str) -> Outline:
        if case not in self._outlines:
            states = (self.own_state(cell) for cell in self._cells_of[case])
            self._outlines[case] = merge(state.outline for state in states if state.outline)
        return self._outlines[case]

    def choice(self, case: str) -> Choice:
        outline = self.outline(case)
        if case not in self._choices or self._choices[case][0] is not outline:
            self._choices[case] = outline, choose(outline)
        return self._choices[case][1]

    def timed(self, case: str) -> Timed:
        return describe(self.metrics[case], self.outline(case))

    def time_like(self, case: str, outline: Outline) -> None:
        """For a comparison, whose metric is chosen from the logs of both sides."""
        if outline != self.outline(case):
            self.save()
            self._outlines[case], self.is_default_view = outline, False

    def stale_causes(self, cell: Cell) -> list[str]:
        digest = cell.digest
        if digest not in self._stale:
            self._stale[digest] = [] if self.attempt else self.freshness.causes(cell, self.state(cell))
        return self._stale[digest]

    @cached_property
    def _cells_of(self) -> dict[str, list[Cell]]:
        cells: dict[str, list[Cell]] = {label: [] for label in self.manifest.cases}
        for cell in self.manifest.cells:
            cells[cell.case].append(cell)
        return cells

    def own_state(self, cell: Cell) -> CellState:
        """From this cell's files alone. Its times may be by another metric than its case's."""
        digest = cell.digest
        if digest not in self._current:
            self._current[digest] = self._look_at(cell) if self.folder.has_cell(cell) else self._not_run(cell)
        return self._current[digest]

    def entry(self, cell: Cell) -> tuple[bytes, CellState]:
        return self.signature(cell), self.own_state(cell)

    def is_unread(self, cell: Cell) -> bool:
        return cell.digest not in self._cache and self.folder.has_cell(cell)

    def adopt(self, cell: Cell, entry: tuple[bytes, CellState]) -> None:
        """An entry that another process worked out."""
        signature, state = entry
        if state.outline:
            state = replace(state, outline=shared(state.outline), choice=choose(state.outline))
        self._signatures[cell.digest], self._current[cell.digest] = self._cache[cell.digest] = signature, state
        self._changed = True

    def look_again(self, cell: Cell) -> CellState:
        self._current.pop(cell.digest, None)
        self._signatures.pop(cell.digest, None)
        self._stale.pop(cell.digest, None)
        self._outlines.pop(cell.case, None)
        self.folder.note_cell(self.folder.cell_name(cell))
        return self.own_state(cell)

    def look_again_at_all(self) -> None:
        self.folder.look_again()
        self._current.clear()
        self._signatures.clear()
        self._outlines.clear()
        self._stale.clear()
        self.freshness.look_again()

    def reports(self, cell: Cell) -> list[Passed]:
        """The runs that count, with their whole reports."""
        if self.own_state(cell).outline is None:
            return []
        if self._last_read[0] != cell.digest:
            self._examine(cell)
        return self._last_read[1]

    def save(self) -> None:
        if self._changed and self.is_default_view:
            with suppress(OSError):  # a folder that cannot be written to can still be read
                write_file(self._file, with_checksum(_encode(self._cache)))
            self._changed = False

    def _not_run(self, cell: Cell) -> CellState:
        key = (cell.repeats, cell.kernel_run)
        if key not in self._untouched:
            self._untouched[key] = fresh_attempt(cell, CellState("open", attempt=0))
        return self._untouched[key]

    def signature(self, cell: Cell) -> bytes:
        """Changes whenever the state may have. No log is read for it."""
        if not self.folder.has_cell(cell):
            return b""
        if cell.digest not in self._signatures:
            path = f"{self.folder.cells}/{self.folder.cell_name(cell)}"
            files = sorted(list_folder(path))
            marks: list[object] = [self._settings[cell.case], cell.repeats, cell.kernel_run, cell.unknowns, files]
            for name in files:
                if name.endswith((".info", ".out")):
                    with suppress(FileNotFoundError):
                        status = os.stat(f"{path}/{name}")
                        marks += (status.st_size, status.st_mtime_ns)
            self._signatures[cell.digest] = blake2b(repr(marks).encode(), digest_size=12).digest()
        return self._signatures[cell.digest]

    def _look_at(self, cell: Cell) -> CellState:
        signature, known = self.signature(cell), self._cache.get(cell.digest)
        if not known or known[0] != signature:
            known = self._cache[cell.digest] = signature, self._examine(cell)
            self._changed = True
        return known[1]

    def _examine(self, cell: Cell, choice: Choice | None = None) -> CellState:
        # This imports the log readers, which an up-to-date ledger never needs.
        from petscsweep.store.examine import Examination

        examination = Examination(self.folder, self.manifest, cell, self.metrics[cell.case], choice)
        state = examination.state(list_folder(examination.path), self.attempt)
        self._last_read = cell.digest, examination.counted
        return state


def _encode(cache: _Cache) -> bytes:
    places: dict[_Timing, int] = {}
    states = {}
    for digest, (signature, state) in cache.items():
        place = places.setdefault((state.outline, state.choice), len(places))
        states[digest] = signature, place, replace(state, outline=None, choice=None)
    return msgspec.msgpack.encode((list(places), states))


def _decode(content: bytes) -> _Cache:
    timings, states = msgspec.msgpack.decode(content, type=_Stored)
    return {
        digest: (signature, replace(state, outline=timings[place][0], choice=timings[place][1]))
        for digest, (signature, place, state) in states.items()
    }


def fresh_attempt(cell: Cell, before: CellState) -> CellState:
    labels = [f"run{n + 1}" for n in range(cell.repeats)] + [KERNELS] * cell.kernel_run
    missing = tuple(str(RunName(before.attempt + 1, label)) for label in labels)
    return CellState("open", before.attempt + 1, before.attempts, missing, seconds=before.seconds)


def with_checksum(content: bytes) -> bytes:
    """A damaged cache must not decode to wrong numbers."""
    return blake2b(content, digest_size=16).digest() + content


def checked(content: bytes) -> bytes:
    if with_checksum(content[16:]) != content:
        raise ValueError("damaged")
    return content[16:]
