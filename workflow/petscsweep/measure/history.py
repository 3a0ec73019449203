"""A cell's times under each label that names one of its attempts."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from petscsweep.files import list_folder
from petscsweep.measure.choice import choose
from petscsweep.measure.reader import Reader
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell
from petscsweep.store.labels import Labelled, read_labels
from petscsweep.store.runs import attempt_in, attempt_mark
lazy from petscsweep.measure.cell import Attempt

MOST_LABELS = 40  # the newest, since each costs reading its logs again


class Past(NamedTuple):
    label: str
    order: int  # of the label, the oldest first
    attempt: int
    times: list[float]  # empty if it failed or did not finish


class History:
    def __init__(self, reader: Reader, snapshot: Snapshot) -> None:
        self.reader, self.snapshot = reader, snapshot

    @cached_property
    def _named(self) -> dict[object, dict[tuple[str, int], tuple[str, int, Labelled]]]:
        """By a cell's axes, and then by attempt. A later label that names the same attempt is no new measurement."""
        named: defaultdict[object, dict[tuple[str, int], tuple[str, int, Labelled]]] = defaultdict(dict)
        labels = read_labels(self.reader.folder) if self.reader.attempt is None else {}
        for order, (label, cells) in enumerate(labels.items()):
            for digest, own in cells.items():
                named[own.cell.axes_key].setdefault((digest, own.attempt), (label, order, own))
        return named

    def has_trend(self, cell: Cell) -> bool:
        return len(self._named.get(cell.axes_key, ())) > 1

    def of(self, cell: Cell) -> list[Past]:
        named = list(self._named.get(cell.axes_key, {}).values())[-MOST_LABELS:]
        return [Past(label, order, own.attempt, self._times(own)) for label, order, own in named]

    def _times(self, named: Labelled) -> list[float]:
        reader, cell = self.reader, named.cell
        files = list_folder(path := reader.path_of(cell))
        # The other attempts' records are not needed, and a nightly study has thousands.
        own = [name for name in files if attempt_in(name) == named.attempt]
        newest = attempt_mark(max(map(attempt_in, files), default=1))
        attempt = Attempt(reader.folder, reader.manifest, cell, path, [*own, newest], named.attempt)
        outline = self.snapshot.outlines[cell.case]
        result, _, _ = attempt.measure(reader.metrics[cell.case], choose(outline) if outline.has_logs else None)
        return [run.time for run in result.measurement().runs]
