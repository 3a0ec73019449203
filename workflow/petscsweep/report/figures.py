"""The report's plots as files, for papers."""

import re
from pathlib import Path

import vl_convert

from petscsweep.files import list_folder, write_file
from petscsweep.report.plots import KINDS, Chart

_OURS = re.compile(rf".*-({'|'.join(KINDS)})-\d+\.(svg|pdf)")


def save_figures(charts: list[Chart], folder: Path) -> None:
    """Plots that an earlier report saved, and that these results no longer have, are removed."""
    written = set()
    for chart in charts:
        svg = vl_convert.vegalite_to_svg(chart.spec, allowed_base_urls=[])
        for ending, content in (("svg", svg.encode()), ("pdf", vl_convert.svg_to_pdf(svg))):
            written.add(name := f"{chart.name}.{ending}")
            write_file(folder / name, content)
    for name in set(filter(_OURS.fullmatch, list_folder(folder))) - written:
        (folder / name).unlink()
