"""report.html: one file, which needs no network."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b

import jinja2
import vl_convert

from petscsweep.analysis.rows import Row
from petscsweep.analysis.study import Analysis
from petscsweep.files import read_text, write_file
from petscsweep.measure.results import Annex
from petscsweep.model.cells import Cell
from petscsweep.paths import PACKAGE, cache_folder
from petscsweep.report import tables
from petscsweep.report.answers import answers
from petscsweep.report.charts import PLOTS_PER_KIND, Chart, charts
from petscsweep.report.formats import Table, shown
from petscsweep.report.search import search_tables
from petscsweep.version import __version__

MOST_CELLS = 2000
MOST_TABLE_ROWS = 300
PLOT_SECTIONS = {
    "efficiency": ("Efficiency", "Against the smallest finished size of each series. Bars span the repeats."),
    "work-time": (
        "Work-time spectrum",
        "Rate against time, as the work per device changes. Where a line falls to the left, latency rules.",
    ),
    "time-by-event": (
        "Time by event",
        "Only events that do not contain one another. GPU cells use their run with -log_view_gpu_time.",
    ),
    "bandwidth": (
        "Kernel bandwidth",
        "Least memory traffic over time, from one run of each cell. Small sizes can sit in a cache.",
    ),
    "ranks-per-gpu": ("Ranks per GPU", "Median time, shaded against the best of its row."),
}


def render_page(analysis: Analysis, annex_of: Callable[[Cell], Annex]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string((PACKAGE / "report" / "page.html").read_text("utf-8"))
    plots: defaultdict[str, defaultdict[str, list[Chart]]] = defaultdict(lambda: defaultdict(list))
    for chart in charts(analysis):
        plots[chart.kind][chart.case].append(chart)
    rows = analysis.rows
    listed = tables.at_most(rows, MOST_CELLS)
    return template.render(
        version=__version__,
        manifest=analysis.manifest,
        statuses=Counter(row.status for row in rows),
        petsc=sorted({row.run.version for row in rows if row.run and row.run.version}),
        answers=answers(analysis),
        failures=[row for row in listed if row.result.reason],
        findings=tables.findings_by_code(rows),
        sections=PLOT_SECTIONS,
        plots=plots,
        most_plots=PLOTS_PER_KIND,
        summaries=_summaries(analysis, listed),
        most_rows=MOST_TABLE_ROWS,
        cell_tables=tables.scaling(analysis, listed),
        row_of={row.cell.id: row for row in listed},
        left_out=len(rows) - len(listed),
        annex_of=annex_of,
        shown=shown,
        library=_plotting_library() if plots else "",
    )


def _summaries(analysis: Analysis, rows: list[Row]) -> dict[str, list[Table]]:
    fits = tables.latency(analysis, rows)
    return {
        "Search": search_tables(analysis, analysis.rows),
        "Best configuration": tables.best(analysis, rows),
        "Latency model": [table for table in fits if any(record["sizes"] > 1 for record in table.records)],
    }


def _plotting_library() -> str:
    """Bundling Vega takes two seconds, so the result is cached."""
    path = cache_folder() / f"vega-{vl_convert.get_vega_version()}-{vl_convert.get_vegalite_versions()[-1]}.js"
    checksum, _, library = read_text(path).partition("\n")
    if checksum != _checksum(library):
        bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        library = bundle.replace("</script", r"<\/script").replace("<!--", r"\x3C!--")
        with suppress(OSError):
            write_file(path, f"{_checksum(library)}\n{library}")
    return library


def _checksum(text: str) -> str:
    return f"// {blake2b(text.encode(), digest_size=16).hexdigest()}"
