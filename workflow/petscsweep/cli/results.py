"""table."""

import sys
from argparse import Namespace

from petscsweep.analysis.study import Analysis
from petscsweep.cli.arguments import metric_of
from petscsweep.errors import UserError, describe
from petscsweep.locate import find_attempts
from petscsweep.measure.reader import Reader
from petscsweep.model.states import Reason
from petscsweep.report import arranging, tables
from petscsweep.report.formats import FORMATS, Table
from petscsweep.report.outputs import EVENTS, SCALING, Outputs
from petscsweep.study.expression import select

_NOTHING_TO_SHOW = {
    "kernels": "no finished cell has a timed MatMult, SpMM or vector kernel",
    "latency": "no finished cell has a timed MatMult, SpMM or vector kernel",
    "best": "no two finished cells are known to solve one problem in different ways, with both converged",
    "search": "no case has a search that has run",
    "findings": "nothing looks wrong",
}


def open_results(name: str | None, arguments: Namespace) -> tuple[Outputs, Analysis]:
    folder, manifest, attempt = find_attempts(name)
    if attempt and arguments.attempt:
        raise UserError(f"{name} names its attempts already; leave --attempt out")
    cells, metric = select(manifest.cells, arguments.where), metric_of(arguments)
    reader = Reader(
        folder, manifest, dict.fromkeys(manifest.cases, metric) if metric else None, attempt or arguments.attempt
    )
    outputs = Outputs.read(reader)
    if reader.is_default_view and folder.cells.exists():
        try:
            outputs.update(SCALING, EVENTS)
        except OSError as error:
            print(f"petscsweep: the CSV files were not brought up to date: {describe(error)}", file=sys.stderr)
    analysis = outputs.analysis.only(cells)
    if metric and not any(row.time for row in analysis.rows):
        for row in (row for row in analysis.rows if row.result.reason is Reason.NO_METRIC):
            raise UserError(f"{row.cell.id}: {row.result.detail}")
    return outputs, analysis


def table(arguments: Namespace) -> int:
    _, analysis = open_results(arguments.study, arguments)
    if arguments.pivot:
        chosen = tables.pivot(analysis.rows, arguments.pivot[0], arguments.pivot[1], arguments.value)
    else:
        chosen = tables.VIEWS[arguments.view](analysis, analysis.rows)
    if not chosen:
        print(_NOTHING_TO_SHOW.get(arguments.view, "no cell has both axes").capitalize(), file=sys.stderr)
    elif arguments.sort or arguments.columns:
        chosen = _arranged(chosen, arguments)
    sys.stdout.write(FORMATS[arguments.format](chosen))
    return 0


def _arranged(chosen: list[Table], arguments: Namespace) -> list[Table]:
    if arguments.format in ("csv", "json"):  # which have one list for all cases
        chosen = [Table("", [], [record for table in chosen for record in table.records])]
    if arguments.sort:
        arranging.sort(chosen, arguments.sort)
    return arranging.with_columns(chosen, arguments.columns) if arguments.columns else chosen
