"""What the plots are built from."""

from collections.abc import Sequence
from math import ceil, floor, log10
from textwrap import wrap
from typing import Any

from petscsweep.analysis.rows import Row, settings, varying_axes
from petscsweep.report.subject import plain_name

Spec = dict[str, Any]

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
GREY, DARK_GREY = "#BBBBBB", "#555555"
DASHED = [5, 4]
LINES_PER_PLOT, BARS_PER_PLOT = 6, 20
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "gridColor": "#e8e8e8", "labelLimit": 520},
    "legend": {"labelFontSize": 11, "labelLimit": 440, "orient": "bottom", "direction": "vertical", "title": None},
    "title": {"anchor": "start", "fontSize": 13, "subtitleColor": DARK_GREY},
    "view": {"stroke": None},
}
IN_ROWS = {"direction": "horizontal", "columns": 3}


def plot(rows: Sequence[Row], title: str, values: list[Spec], leaving_out: Sequence[str] = (), **parts: Any) -> Spec:
    """The subtitle has the settings that all its cells share."""
    varying = varying_axes(list(rows))
    constant = settings(rows[0], [axis for axis in rows[0].cell.params if axis not in (*varying, *leaving_out)])
    heading = {"text": wrap(f"{rows[0].cell.case}: {title}", 72), "subtitle": wrap(constant, 90)}
    return {"title": heading, "width": 400, "height": 240, "data": {"values": values}, "config": _CONFIG, **parts}


def labels(lines: Sequence[list[Row]], along: Sequence[str] = ()) -> list[str]:
    axes = [axis for axis in varying_axes([line[0] for line in lines]) if axis not in along]
    names = [settings(line[0], axes) or plain_name(line[0]) for line in lines]
    return [
        f"{name} (series {index + 1}, build {line[0].build})" if names.count(name) > 1 else name
        for index, (name, line) in enumerate(zip(names, lines, strict=True))
    ]


def linear_axis(field: str, title: str, **axis: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": True}, "axis": axis}


def log_axis(field: str, title: str, numbers: Sequence[float], **axis: Any) -> Spec:
    """A narrow range is widened to round numbers, so that it has ticks."""
    low, high = min(numbers), max(numbers)
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 5, 7)
    powers = range(floor(log10(low)) - 1, ceil(log10(high)) + 2)
    ticks = [float(f"{step}e{power}") for power in powers for step in steps]
    first, last = max(t for t in ticks if t <= low * 0.97), min(t for t in ticks if t >= high * 1.03)
    if high > 4 * low:
        first, last = low / 1.2, high * 1.2
    shown = {"values": [t for t in ticks if first <= t <= last], "format": "~s" if high >= 1e4 else "~g"}
    scale = {"type": "log", "domain": [first, last], "nice": False}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": shown | axis}


def count_axis(field: str, title: str, counts: Sequence[float]) -> Spec:
    """Logarithmic, with a tick at each of the counts."""
    axis = {"values": sorted(set(counts)), "format": ",d", "labelOverlap": "greedy"}
    scale = {"type": "log", "nice": False, "padding": 14}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def series_colour(names: list[str], **legend: Any) -> Spec:
    shown = None if len(names) == 1 and not legend else legend
    return {"field": "series", "type": "nominal", "scale": {"domain": names, "range": COLOURS}, "legend": shown}


def points(x: Spec, y: Spec, colour: Spec) -> Spec:
    tips = [{"field": "name", "title": "Cell"}]
    tips += [{"field": a["field"], "title": a["title"]} | ({"format": ".4~g"} if "scale" in a else {}) for a in (x, y)]
    shape = colour | {"scale": {"domain": colour["scale"]["domain"]}}
    return {
        "mark": {"type": "point", "filled": True, "size": 70, "opacity": 1, "cursor": "pointer"},
        "encoding": {"x": x, "y": y, "color": colour, "shape": shape, "tooltip": tips},
    }


def lines(x: Spec, y: Spec, colour: Spec, *, ranges: bool = False) -> list[Spec]:
    """With `ranges`, each point has `low` and `high`."""
    common = {"x": x, "y": y, "color": colour}
    bars = {"mark": "rule", "encoding": common | {"y": y | {"field": "low"}, "y2": {"field": "high"}}}
    joined = {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": common | {"order": {"field": "order"}}}
    return [joined, *([bars] if ranges else []), points(x, y, colour)]


def ideal_lines(x: Spec, y: Spec, colour: Spec | None = None) -> Spec:
    """Through each point's `ideal`. With no colour they are grey."""
    encoding = {"x": x, "y": y | {"field": "ideal"}, "detail": {"field": "series"}}
    mark = {"type": "line", "strokeDash": DASHED, "strokeWidth": 1, "color": DARK_GREY, "opacity": 0.7, "clip": True}
    return {"mark": mark, "encoding": encoding | ({"color": colour} if colour else {})}


def level(value: float, label: str) -> list[Spec]:
    at = {"data": {"values": [{"y": value}]}, "encoding": {"y": {"field": "y", "type": "quantitative"}}}
    return [
        at | {"mark": {"type": "rule", "strokeDash": DASHED, "color": DARK_GREY}},
        at | {"mark": {"type": "text", "text": label, "x": "width", "align": "right", "dy": -7, "color": DARK_GREY}},
    ]
