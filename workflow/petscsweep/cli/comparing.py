"""compare."""

import filecmp
import sys
from argparse import Namespace
from pathlib import Path

from petscsweep.analysis.compare import compare as compare_samples
from petscsweep.cli.arguments import metric_of
from petscsweep.cli.sides import LogSide, StudySide, time_alike
from petscsweep.errors import UserError
from petscsweep.locate import ARCHIVE_ENDINGS
from petscsweep.model.states import Verdict
from petscsweep.report.differences import difference_table
from petscsweep.report.formats import FORMATS


def compare(arguments: Namespace) -> int:
    names = arguments.a, arguments.b
    is_log = [Path(name).is_file() and not name.endswith((".yaml", ".yml", *ARCHIVE_ENDINGS)) for name in names]
    if all(is_log) and filecmp.cmp(*names, shallow=False):
        raise UserError(f"{arguments.a} and {arguments.b} are both the same runs, which can only agree")
    sides = [
        LogSide(name) if log else StudySide(name, arguments.where) for name, log in zip(names, is_log, strict=True)
    ]
    time_alike(sides, metric_of(arguments))
    samples = [side.samples() for side in sides]
    for name, own in zip(names, samples, strict=True):
        if all(sample.lack is Verdict.PENDING for sample in own):
            raise UserError(f"{name} has no finished cell to compare")
    differences = compare_samples(samples[0], samples[1], arguments.fail_above)
    if all(each.change is None and not each.stopped_working for each in differences):
        raise UserError(f"no cell has a time on both sides that can be compared ({differences[0].verdict_in_words})")
    sys.stdout.write(FORMATS[arguments.format]([difference_table(differences, *names)]))
    failing = [] if arguments.fail_above is None else [each for each in differences if each.fails(arguments.fail_above)]
    if failing:
        print(
            f"{len(failing)} cell(s) are over {arguments.fail_above:.1%} slower, or no longer solve their problem",
            file=sys.stderr,
        )
    return 1 if failing else 0
