"""table and report."""

import sys
from argparse import Namespace
from pathlib import Path

from petscsweep.analysis.study import Analysis
from petscsweep.cli.arguments import metric_of
from petscsweep.errors import UserError, describe
from petscsweep.files import write_file
from petscsweep.locate import find_attempts
from petscsweep.measure.reader import Reader
from petscsweep.model.states import Reason
from petscsweep.report import tables
from petscsweep.report.formats import FORMATS
from petscsweep.report.outputs import EVENTS, REPORT, SCALING, Outputs
from petscsweep.study.expression import select

_NOTHING_TO_SHOW = {
    "kernels": "no finished cell has a timed MatMult, SpMM or vector kernel",
    "latency": "no finished cell has a timed MatMult, SpMM or vector kernel",
    "best": "no two finished cells are known to solve one problem in different ways, with both converged",
    "search": "no case has a search that has run",
    "findings": "nothing looks wrong",
}


def _open(arguments: Namespace) -> tuple[Outputs, Analysis]:
    folder, manifest, attempt = find_attempts(arguments.study)
    if attempt and arguments.attempt:
        raise UserError(f"{arguments.study} names its attempts already; leave --attempt out")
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
    _, analysis = _open(arguments)
    if arguments.pivot:
        chosen = tables.pivot(analysis.rows, arguments.pivot[0], arguments.pivot[1], arguments.value)
    else:
        chosen = tables.VIEWS[arguments.view](analysis, analysis.rows)
    if not chosen:
        print(_NOTHING_TO_SHOW.get(arguments.view, "no cell has both axes").capitalize(), file=sys.stderr)
    sys.stdout.write(FORMATS[arguments.format](chosen))
    return 0


def report(arguments: Namespace) -> int:
    from petscsweep.report.figures import save_figures
    from petscsweep.report.page import render_page

    outputs, analysis = _open(arguments)
    if not analysis.has_results:
        raise UserError(f"nothing has run yet in {outputs.folder.path}; `petscsweep run` comes first")
    page = Path(arguments.output or outputs.folder.path / REPORT)
    if outputs.reader.is_default_view and not (arguments.where or arguments.output):
        outputs.write(REPORT)
    else:
        write_file(page, render_page(analysis, outputs.reader.annex))
    figures = page.with_name(f"{page.stem}-figures" if arguments.output else "figures")
    print(f"Wrote {page}, and {save_figures(analysis, figures)} plots as SVG and PDF in {figures}")
    return 0
