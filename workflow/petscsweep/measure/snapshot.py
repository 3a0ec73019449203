"""A study's results and jobs at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass

from petscsweep.measure.choice import Outline, Timed
from petscsweep.measure.results import CellResult
from petscsweep.model.cells import Cell, Manifest
from petscsweep.model.states import Outcome, Status
from petscsweep.store.ingredients import Ingredients
from petscsweep.text import joined

_FINISHED = {Outcome.DONE: Status.DONE, Outcome.FAILED: Status.FAILED, Outcome.OUTRUN: Status.OUTRUN}


@dataclass(frozen=True)
class Snapshot:
    """Plain data, which never changes and touches no file. The mappings of cells are by digest."""

    manifest: Manifest
    results: Mapping[str, CellResult]  # of every cell, whether or not it has run
    cell_folders: Mapping[str, str]
    stale: Mapping[str, list[str]]  # the causes
    outlines: Mapping[str, Outline]  # by case
    timed: Mapping[str, Timed]  # by case
    ingredients: Mapping[str, Ingredients]  # by name
    written_by_runs: frozenset[str]
    job_of: Mapping[str, str]  # the cells that are in a job which has not ended
    running: frozenset[str]
    last_job_number: int
    start_up: int  # seconds that recent jobs took before their first run
    rerun: Mapping[str, int]  # the attempts that an unfinished rerun has started
    spent: Mapping[str, float]  # the seconds of a search's budget that each cell has cost
    files: bytes  # changes with any cell's files or settings

    def result(self, cell: Cell) -> CellResult:
        return self.results[cell.digest]

    def status(self, cell: Cell) -> Status:
        digest = cell.digest
        outcome = self.results[digest].outcome
        if digest in self.stale and (outcome is Outcome.DONE or digest not in self.job_of):
            return Status.STALE
        if outcome in _FINISHED:
            return _FINISHED[outcome]
        return Status.RUNNING if digest in self.running else Status.QUEUED if digest in self.job_of else Status.PENDING

    def detail(self, cell: Cell) -> str | None:
        """Why it is stale, or has failed."""
        digest = cell.digest
        return joined(self.stale[digest]) if digest in self.stale else self.results[digest].detail
