"""table and report."""

import sys
from argparse import Namespace
from pathlib import Path

from petscsweep.cli.arguments import metric_of
from petscsweep.errors import UserError, describe
from petscsweep.files import write_file
from petscsweep.locate import find_results
from petscsweep.report import tables
from petscsweep.report.formats import FORMATS
from petscsweep.report.outputs import REPORT, Outputs
from petscsweep.store.ledger import Ledger
from petscsweep.study.expression import select

_NOTHING_TO_SHOW = {
    "kernels": "no finished cell has a timed MatMult, SpMM or vector kernel",
    "latency": "no finished cell has a timed MatMult, SpMM or vector kernel",
    "best": "no two finished cells are known to solve one problem in different ways, with both converged",
    "findings": "nothing looks wrong",
}


def _outputs(arguments: Namespace) -> Outputs:
    folder, manifest = find_results(arguments.study)
    outputs = Outputs(Ledger(folder, manifest, metric_of(arguments), arguments.attempt))
    cells = select(manifest.cells, arguments.where)
    if outputs.ledger.is_default_view and folder.cells.exists():
        try:
            outputs.update_tables()
        except OSError as error:
            print(f"petscsweep: the CSV files were not brought up to date: {describe(error)}", file=sys.stderr)
    outputs.analysis.keep(cells)
    rows = outputs.analysis.rows
    if metric_of(arguments) and not any(row.time for row in rows):
        for row in (row for row in rows if row.state.reason == "no-metric"):
            raise UserError(f"{row.cell.id}: {row.state.detail}")
    return outputs


def table(arguments: Namespace) -> int:
    analysis = _outputs(arguments).analysis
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

    outputs = _outputs(arguments)
    if not outputs.analysis.has_results:
        raise UserError(f"nothing has run yet in {outputs.folder.path}; `petscsweep run` comes first")
    page = Path(arguments.output or outputs.folder.path / REPORT)
    if outputs.ledger.is_default_view and not (arguments.where or arguments.output):
        outputs.write_report()
    else:
        write_file(page, render_page(outputs.analysis))
    figures = page.with_name(f"{page.stem}-figures" if arguments.output else "figures")
    print(f"Wrote {page}, and {save_figures(outputs.analysis, figures)} plots as SVG and PDF in {figures}")
    return 0
