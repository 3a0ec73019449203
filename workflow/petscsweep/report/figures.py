"""The report's plots as files, for papers."""

import re
from pathlib import Path

import vl_convert

from petscsweep.files import list_folder, write_file
from petscsweep.parallel import spread_afresh
from petscsweep.report.plots import KINDS, Chart
from petscsweep.report.plots.parts import Spec

_OURS = re.compile(rf".*-({'|'.join(KINDS)})-\d+\.(svg|pdf)")
PLOTS_PER_WORKER = 15  # each takes a second to start, and a plot a tenth of that


def save_figures(charts: list[Chart], folder: Path) -> None:
    """Plots that an earlier report saved, and that these results no longer have, are removed."""
    written = set()
    drawn = spread_afresh(_draw, [chart.spec for chart in charts], PLOTS_PER_WORKER)
    for chart, files in zip(charts, drawn, strict=True):
        for ending, content in files.items():
            written.add(name := f"{chart.name}.{ending}")
            write_file(folder / name, content)
    for name in set(filter(_OURS.fullmatch, list_folder(folder))) - written:
        (folder / name).unlink()


def _draw(spec: Spec) -> dict[str, bytes]:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return {"svg": svg.encode(), "pdf": vl_convert.svg_to_pdf(svg)}
