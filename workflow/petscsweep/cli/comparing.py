"""compare."""

import filecmp
import os
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from petscsweep.analysis.compare import Difference
from petscsweep.analysis.compare import compare as compare_samples
from petscsweep.analysis.samples import Sample, repeats_in_log, sample_of_log, samples_of_study
from petscsweep.api import read_log
from petscsweep.cli.arguments import metric_of
from petscsweep.errors import UserError
from petscsweep.locate import find_attempts
from petscsweep.measure.choice import Outline, merge
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Metric
from petscsweep.model.states import Verdict
from petscsweep.report.formats import FORMATS, Table
from petscsweep.study.expression import select

UNTIMED_CHANGE = 0.2  # of the whole run, worth a note if the metric does not show it


class _LogSide:
    """One case, with no label."""

    def __init__(self, path: str) -> None:
        self.path, self.metrics = path, {"": Metric()}

    def outlines(self, metrics: dict[str, Metric]) -> Mapping[str, Outline]:
        self.metrics = metrics
        self.repeats = repeats_in_log(os.path.realpath(self.path), read_log(self.path), metrics[""])
        return {"": self.repeats.outline}

    def samples(self, outlines: dict[str, Outline]) -> list[Sample]:
        return [sample_of_log(self.repeats, outlines[""], self.metrics[""])]


class _StudySide:
    def __init__(self, name: str, where: str | None) -> None:
        self.folder, self.manifest, self.attempt = find_attempts(name)
        self.cells = select(self.manifest.cells, where)
        self.metrics = {cell.case: self.manifest.cases[cell.case].metric for cell in self.cells}

    def outlines(self, metrics: dict[str, Metric]) -> Mapping[str, Outline]:
        self.reader = Reader(self.folder, self.manifest, metrics, self.attempt)
        self.snapshot = self.reader.snapshot()
        self.reader.save()
        return self.snapshot.outlines

    def samples(self, outlines: dict[str, Outline]) -> list[Sample]:
        is_alike = outlines.items() <= self.snapshot.outlines.items()
        snapshot = self.snapshot if is_alike else self.reader.snapshot(outlines=outlines)
        # A cell that was not rerun has no later attempt.
        cells = (cell for cell in self.cells if snapshot.result(cell).attempts >= (self.reader.attempt_of(cell) or 0))
        return list(samples_of_study(snapshot, cells, lambda cell: self.reader.read_attempt(cell).counted))


def _samples(sides: list[_LogSide | _StudySide], given: Metric | None) -> list[list[Sample]]:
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
    return [side.samples({case: merge(outlines[match_of[case]]) for case in side.metrics}) for side in sides]


def compare(arguments: Namespace) -> int:
    names = arguments.a, arguments.b
    is_log = [Path(name).is_file() and not name.endswith((".yaml", ".yml")) for name in names]
    if all(is_log) and filecmp.cmp(*names, shallow=False):
        raise UserError(f"{arguments.a} and {arguments.b} are both the same runs, which can only agree")
    sides = [
        _LogSide(name) if log else _StudySide(name, arguments.where) for name, log in zip(names, is_log, strict=True)
    ]
    samples = _samples(sides, metric_of(arguments))
    for name, own in zip(names, samples, strict=True):
        if all(sample.lack is Verdict.PENDING for sample in own):
            raise UserError(f"{name} has no finished cell to compare")
    differences = compare_samples(samples[0], samples[1], arguments.fail_above)
    if all(each.change is None and not each.stopped_working for each in differences):
        raise UserError(f"no cell has a time on both sides that can be compared ({differences[0].verdict_in_words})")
    sys.stdout.write(FORMATS[arguments.format]([_table(differences, *names)]))
    failing = [] if arguments.fail_above is None else [each for each in differences if each.fails(arguments.fail_above)]
    if failing:
        print(
            f"{len(failing)} cell(s) are over {arguments.fail_above:.1%} slower, or no longer solve their problem",
            file=sys.stderr,
        )
    return 1 if failing else 0


def _table(differences: list[Difference], a: str, b: str) -> Table:
    records = [
        {
            "cell": each.label,
            "time_a": each.time_a,
            "time_b": each.time_b,
            "change": each.change,
            "change_low": each.low,
            "change_high": each.high,
            "verdict": each.verdict_in_words,
            "total_change": each.total_change,
            "events": ", ".join(f"{name} {seconds:+.3g} s" for name, seconds in each.events) or None,
            "unlike_in": ", ".join(each.unlike) or None,
            "metric": each.metric,
        }
        for each in differences
    ]
    metrics = list(dict.fromkeys(each.metric for each in differences))
    columns, notes = list(records[0]), []
    if any(each.verdict is Verdict.UNSURE for each in differences):
        notes.append("unsure: these runs can neither show a change nor rule one out. Add repeats.")
    if any((each.total_change or 0) - max(each.change or 0, 0) > UNTIMED_CHANGE for each in differences):
        notes.append("total_change: the whole run has grown by more than what is timed.")
    if any(each.unlike for each in differences):
        notes.append("unlike_in: the two sides differ in this, which changes the time by itself.")
    else:
        columns.remove("unlike_in")
    title = f"From A = {a} to B = {b}, in seconds"
    if len(metrics) == 1:
        columns.remove("metric")
        title += f" of {metrics[0]}"
    return Table(title, columns, records, notes)
