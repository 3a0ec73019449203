"""compare."""

import filecmp
import re
import sys
from argparse import Namespace
from pathlib import Path

from petscsweep.analysis.compare import Difference
from petscsweep.analysis.compare import compare as compare_samples
from petscsweep.analysis.samples import LogSide, Sample, StudySide
from petscsweep.api import read_log
from petscsweep.cli.arguments import metric_of
from petscsweep.errors import UserError
from petscsweep.locate import find_results
from petscsweep.measure.choice import describe, merge
from petscsweep.model import Metric
from petscsweep.report.formats import FORMATS, Table
from petscsweep.store.ledger import Ledger
from petscsweep.study.expression import select

UNTIMED_CHANGE = 0.2  # of the whole run, worth a note if the metric does not show it


class _Named:
    """What an argument names: a log, which is one case with no label, or results."""

    def __init__(self, argument: str, where: str | None) -> None:
        self.argument = argument
        self.is_log = Path(argument).is_file() and not argument.endswith((".yaml", ".yml"))
        self.metrics = {"": Metric()}
        if not self.is_log:
            pinned = None if Path(argument).exists() else re.fullmatch(r"(.+)@([1-9]\d{0,8})", argument)
            self.folder, self.manifest = find_results(pinned[1] if pinned else argument)
            self.attempt = int(pinned[2]) if pinned else None
            self.cells = select(self.manifest.cells, where)
            self.metrics = {cell.case: self.manifest.cases[cell.case].metric for cell in self.cells}

    def open(self, metrics: dict[str, Metric]) -> LogSide | StudySide:
        if self.is_log:
            return LogSide(self.argument, read_log(self.argument), metrics[""])
        return StudySide(Ledger(self.folder, self.manifest, metrics, self.attempt), self.cells)


def _samples(a: _Named, b: _Named, given: Metric | None) -> list[list[Sample]]:
    """Matched cases get one metric: the one given, else A's or B's own, else one chosen from all their logs."""
    by_label = len(a.metrics) > 1 or len(b.metrics) > 1
    keys = [{case: case if by_label else "" for case in named.metrics} for named in (a, b)]
    metrics: dict[str, Metric] = {}
    for named, key_of in zip((a, b), keys, strict=True):
        for case, key in key_of.items():
            if metrics.get(key, Metric()).is_default:
                metrics[key] = given or named.metrics[case]
    sides = [
        named.open({case: metrics[key] for case, key in own.items()}) for named, own in zip((a, b), keys, strict=True)
    ]
    both = list(zip(sides, keys, strict=True))
    outlines = {
        key: merge(side.outline(case) for side, own in both for case in own if own[case] == key) for key in metrics
    }
    names = {key: describe(metrics[key], outlines[key]).name for key in metrics}
    return [
        side.samples(
            {case: outlines[key] for case, key in own.items()}, {case: names[key] for case, key in own.items()}
        )
        for side, own in both
    ]


def compare(arguments: Namespace) -> int:
    a, b = (_Named(argument, arguments.where) for argument in (arguments.a, arguments.b))
    if a.is_log and b.is_log and filecmp.cmp(a.argument, b.argument, shallow=False):
        raise UserError(f"{a.argument} and {b.argument} are both the same runs, which can only agree")
    samples = _samples(a, b, metric_of(arguments))
    for named, own in zip((a, b), samples, strict=True):
        if all(sample.status == "pending" for sample in own):
            raise UserError(f"{named.argument} has no finished cell to compare")
    differences = compare_samples(samples[0], samples[1], arguments.fail_above)
    if all(each.change is None and not each.stopped_working for each in differences):
        raise UserError(f"no cell has a time on both sides that can be compared ({differences[0].verdict})")
    sys.stdout.write(FORMATS[arguments.format]([_table(differences, a.argument, b.argument)]))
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
            "verdict": each.verdict,
            "total_change": each.total_change,
            "events": ", ".join(f"{name} {seconds:+.3g} s" for name, seconds in each.events) or None,
            "unlike_in": ", ".join(each.unlike) or None,
            "metric": each.metric,
        }
        for each in differences
    ]
    metrics = list(dict.fromkeys(each.metric for each in differences))
    columns, notes = list(records[0]), []
    if any(each.verdict == "unsure" for each in differences):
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
