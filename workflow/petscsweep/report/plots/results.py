"""Several results, cell by cell."""

from collections.abc import Iterator
from itertools import batched

from petscsweep.analysis.rows import Row, group, settings, varying_axes
from petscsweep.analysis.together import AXIS
from petscsweep.report.plots import parts
from petscsweep.report.plots.parts import Spec
from petscsweep.report.plots.scaling import numbers
from petscsweep.report.subject import Subject

CELLS_PER_PLOT = 12


def side_by_side(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    sides = subject.by_source([row for row in rows if row.time])
    if len(sides) < 2:
        return
    # An axis with one value in each results is what is being compared.
    axes = list(dict.fromkeys(axis for own in subject.by_source(rows) for axis in varying_axes(own)))
    twins = group((row for own in sides for row in own), lambda row: settings(row, axes))
    shared = [own for own in twins if len(own) > 1] or twins
    for batch in batched(shared, CELLS_PER_PLOT, strict=False):
        cells = [row for own in batch for row in own]
        named = [axis for axis in varying_axes(cells) if axis in axes]
        values = [
            {"cell": row.cell.id, "name": subject.name_of(row), "series": row.cell.params[AXIS]}
            | {"y": settings(row, named), "x": row.time, "low": row.time_min or row.time, "high": row.time_max}
            for row in cells
        ]
        x = parts.log_axis("x", "Time (s)", numbers(values, "low", "high"))
        y = {"field": "y", "type": "nominal", "sort": list(dict.fromkeys(v["y"] for v in values)), "title": None}
        colour = parts.series_colour(sorted(source.name for source in subject.sources), **parts.IN_ROWS)
        dots = parts.points(x, y | {"axis": {"grid": True}}, colour)
        spread = {
            "mark": "rule",
            "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}, "y": y, "color": colour},
        }
        offset = {"yOffset": {"field": "series"}}
        height = {"step": 8 + 7 * len(sides), "for": "position"}
        yield parts.plot(
            cells, cells[0].timed.name, values, encoding=offset, layer=[spread, dots], width=240, height=height
        )
