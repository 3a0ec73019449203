"""Telling, before anything is launched, that a program is no longer the one that made a cell's runs."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from petscsweep.files import sha256_of
from petscsweep.launch.commands import Commands
from petscsweep.model import Cell
from petscsweep.store.ledger import Ledger
from petscsweep.store.records import CellState


class Builds:
    def __init__(self, commands: Commands, ledger: Ledger) -> None:
        self.commands, self.ledger = commands, ledger
        self._hash_of = cache(sha256_of)

    def is_outdated(self, cell: Cell) -> bool:
        return self._differs(cell, _binary(self.ledger.state(cell)))

    def changed_programs(self, cells: Iterable[Cell]) -> list[str]:
        """Finished cells are taken as last seen, and their folders are looked at only to confirm a change."""
        by_build: defaultdict[tuple[str, str | None], list[Cell]] = defaultdict(list)
        for cell in cells:
            by_build[cell.case, _binary(self.ledger.last_seen_done(cell) or self.ledger.state(cell))].append(cell)
        suspects = (alike for (_, binary), alike in by_build.items() if self._differs(alike[0], binary))
        return sorted({self.commands.launch(alike[0]).code for alike in suspects if any(map(self.is_outdated, alike))})

    def _differs(self, cell: Cell, binary: str | None) -> bool:
        if binary:
            with suppress(OSError):  # on a laptop, or found through the job's own PATH
                return self._hash_of(self.commands.study.path.parent / self.commands.launch(cell).code) != binary
        return False


def _binary(state: CellState) -> str | None:
    return None if state.outcome == "failed" else state.provenance.get("binary")
