"""Several results or logs, timed by one metric so that they can stand side by side."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

from petscsweep.analysis.samples import Sample, repeats_in_log, sample_of_log, samples_of_study
from petscsweep.api import read_log
from petscsweep.locate import find_attempts
from petscsweep.measure.choice import Outline, merge
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Cell, Metric
from petscsweep.study.expression import select


class LogSide:
    """One case, with no label."""

    def __init__(self, path: str) -> None:
        self.path, self.metrics = path, {"": Metric()}

    def outlines(self, metrics: dict[str, Metric]) -> Mapping[str, Outline]:
        self.metrics = metrics
        self.repeats = repeats_in_log(os.path.realpath(self.path), read_log(self.path), metrics[""])
        return {"": self.repeats.outline}

    def adopt(self, outlines: dict[str, Outline]) -> None:
        self.outline = outlines[""]

    def samples(self) -> list[Sample]:
        return [sample_of_log(self.repeats, self.outline, self.metrics[""])]


class StudySide:
    def __init__(self, name: str, where: str | None) -> None:
        self.folder, self.manifest, self.attempt = find_attempts(name)
        self.chosen = select(self.manifest.cells, where)
        self.metrics = {cell.case: self.manifest.cases[cell.case].metric for cell in self.chosen}

    def outlines(self, metrics: dict[str, Metric]) -> Mapping[str, Outline]:
        self.reader = Reader(self.folder, self.manifest, metrics, self.attempt)
        self.snapshot = self.reader.snapshot()
        self.reader.save()
        return self.snapshot.outlines

    def adopt(self, outlines: dict[str, Outline]) -> None:
        if not outlines.items() <= self.snapshot.outlines.items():
            self.snapshot = self.reader.snapshot(outlines=outlines)

    @property
    def cells(self) -> list[Cell]:
        """A cell that was not rerun has no later attempt."""
        result, attempt_of = self.snapshot.result, self.reader.attempt_of
        return [cell for cell in self.chosen if result(cell).attempts >= (attempt_of(cell) or 0)]

    def samples(self) -> list[Sample]:
        return list(samples_of_study(self.snapshot, self.cells, lambda cell: self.reader.read_attempt(cell).counted))


def time_alike(sides: Sequence[LogSide | StudySide], given: Metric | None) -> None:
    """Matched cases get one metric: the one given, else A's or B's own, else one chosen from all their logs."""
    by_label = any(len(side.metrics) > 1 for side in sides)
    match_of = {case: case if by_label else "" for side in sides for case in side.metrics}
    metrics: dict[str, Metric] = {}
    for case, own in (item for side in sides for item in side.metrics.items()):
        if metrics.get(match_of[case], Metric()).is_default:
            metrics[match_of[case]] = given or own
    outlines = defaultdict(list)
    for side in sides:
        found = side.outlines({case: metrics[match_of[case]] for case in side.metrics})
        for case in side.metrics:
            outlines[match_of[case]].append(found[case])
    for side in sides:
        side.adopt({case: merge(outlines[match_of[case]]) for case in side.metrics})
