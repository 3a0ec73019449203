"""Putting the page together."""

from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import jinja2

from petscsweep.analysis.rows import Row
from petscsweep.model.states import Status
from petscsweep.report import claims
from petscsweep.report.formats import shown
from petscsweep.report.methods import methods
from petscsweep.report.page import evidence, listings
from petscsweep.report.page.library import plotting_library
from petscsweep.report.plots import KINDS, Chart, Plots
from petscsweep.report.problems import Problem, problems
from petscsweep.report.subject import Subject
from petscsweep.report.summary import TOPICS, Summary, by_results, comparisons, summary
from petscsweep.report.words import heading
from petscsweep.version import __version__

ASSETS = Path(__file__).parent / "assets"
MOST_CELLS = 2000
MOST_TABLE_ROWS = 300
MOST_PROBLEMS = 60
CELLS_PER_PROBLEM = 20
_STATEMENTS = {"latency": claims.latency, "bandwidth": claims.bandwidth}


def render_page(subject: Subject, plots: Plots, folder: Path) -> str:
    """`folder` is where it will lie, from which it links to the logs."""
    analysis = subject.analysis
    compared, found = list(comparisons(subject)), problems(analysis.rows)
    summaries = [summary(subject, case, plots.charts, compared) for case in subject.cases]
    telling = _most_telling(subject, summaries, found, plots)
    packed = evidence.pack(subject, telling, folder)
    rows = [row for row in analysis.rows if row.cell.id in packed.batch_of]
    by_kind: defaultdict[str, defaultdict[str, list[Chart]]] = defaultdict(lambda: defaultdict(list))
    for chart in plots.charts:
        by_kind[chart.kind][chart.case].append(chart)
    statements = {
        kind: [
            (case, claim)
            for case, own in subject.cases.items()
            for claim in by_results(subject, own, lambda part, make=make: make(subject, part))  # type: ignore[misc]
        ]
        for kind, make in _STATEMENTS.items()
    }
    index = {
        row.cell.id: [packed.batch_of[row.cell.id], row.cell.case, subject.name_of(row), listings.filter_words(row)]
        for row in rows
    }
    return _template().render(
        subject=subject,
        version=__version__,
        statuses=Counter(row.status for row in analysis.rows),
        summaries=summaries,
        topics=[topic for topic in TOPICS if any(topic in own.claims for own in summaries)],
        problems=found[:MOST_PROBLEMS],
        more_problems=len(found[MOST_PROBLEMS:]),
        kinds={name: kind for name, kind in KINDS.items() if name in by_kind or statements.get(name)},
        plots=by_kind,
        cut_short=plots.cut_short,
        statements=statements,
        summary_tables=listings.summary_tables(subject, rows, compared),
        cell_tables=listings.cell_tables(subject, rows),
        left_out=len(analysis.rows) - len(rows),
        methods=list(methods(subject, rows)),
        data={"cells": index, "batches": packed.batches, "columns": evidence.EVENT_COLUMNS},
        specs={chart.name: chart.spec for chart in plots.charts},
        library=plotting_library() if plots.charts else "",
    )


def _most_telling(subject: Subject, summaries: list[Summary], found: list[Problem], plots: Plots) -> list[Row]:
    """The cells that the page leads to, and then as many others as it has room for. Those that are done go last."""
    ids = [cell for own in summaries for cell in own.cells]
    ids += [problem.rows[0].cell.id for problem in found[:MOST_PROBLEMS]]
    ids += [cell for own in summaries if own.chart for cell in own.chart.cells]
    ids += [row.cell.id for problem in found[:MOST_PROBLEMS] for row in problem.rows[:CELLS_PER_PROBLEM]]
    ids += [cell for chart in plots.charts for cell in chart.cells]
    ids += [row.cell.id for row in sorted(subject.analysis.rows, key=lambda row: row.status is Status.DONE)]
    return [subject.row_of[cell] for cell in dict.fromkeys(ids) if cell in subject.row_of][:MOST_CELLS]


def _address(*cells: str) -> str:
    return "#" + urlencode([("cell", cell) for cell in cells])


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "asset": lambda name: (ASSETS / name).read_text("utf-8"),
        "address": _address,
        "heading": heading,
        "shown": shown,
        "least_width": listings.least_width,
        "most_rows": MOST_TABLE_ROWS,
        "cells_per_problem": CELLS_PER_PROBLEM,
    }
    return environment.from_string((ASSETS / "page.html").read_text("utf-8"))
