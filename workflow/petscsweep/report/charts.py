"""The plots, as Vega-Lite specifications. The page draws them, and the same ones are saved for papers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from petscsweep.analysis.rows import Row, group, settings, varying_axes
from petscsweep.analysis.scaling import scaling_series
from petscsweep.analysis.study import Analysis
from petscsweep.model.cells import as_text
from petscsweep.report.formats import shown
from petscsweep.report.tables import UNITS

Spec = dict[str, Any]
T = TypeVar("T")

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
GREY = "#BBBBBB"
LINES_PER_PLOT, BARS_PER_PLOT, PLOTS_PER_KIND = 6, 20, 20
_SIZE_TITLES = {"nodes": "Nodes", "gpus": "GPUs", "ranks": "MPI ranks"}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "gridColor": "#e8e8e8", "labelLimit": 520},
    "legend": {"labelFontSize": 11, "labelLimit": 440, "orient": "bottom", "direction": "vertical", "title": None},
    "title": {"anchor": "start", "fontSize": 13, "limit": 560, "subtitleColor": "#555555"},
    "view": {"stroke": None},
}


class Chart(NamedTuple):
    kind: str
    case: str
    spec: Spec


def charts(analysis: Analysis) -> Iterator[Chart]:
    cases = group((row for row in analysis.rows if row.time), lambda row: row.cell.case)
    for kind, draw in KINDS.items():
        for rows in cases:
            for _, spec in zip(range(PLOTS_PER_KIND), draw(analysis, rows), strict=False):
                yield Chart(kind, rows[0].cell.case, spec)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _plot(rows: Sequence[Row], title: str, values: list[Spec], leaving_out: Sequence[str] = (), **parts: Any) -> Spec:
    varying = varying_axes(list(rows))
    constant = settings(rows[0], [axis for axis in rows[0].cell.params if axis not in (*varying, *leaving_out)])
    heading = {"text": f"{rows[0].cell.case}: {title}", "subtitle": constant}
    return {"title": heading, "width": 440, "height": 270, "data": {"values": values}, "config": _CONFIG, **parts}


def _labels(lines: Sequence[list[Row]], along: Sequence[str]) -> list[str]:
    axes = [axis for axis in varying_axes([line[0] for line in lines]) if axis not in along]
    labels = [settings(line[0], axes) or lines[0][0].cell.case for line in lines]
    return [
        f"{label} (series {index + 1}, build {line[0].build})" if labels.count(label) > 1 else label
        for index, (label, line) in enumerate(zip(labels, lines, strict=True))
    ]


def _axis(name: str, title: str, log: bool = False, **axis: Any) -> Spec:
    scale = {"type": "log", "nice": False, "padding": 14} if log else {"zero": True}
    ticks = {"tickCount": 4, "format": "~s"} if log else {}
    return {"field": name, "type": "quantitative", "title": title, "scale": scale, "axis": ticks | axis}


def _lines(x: Spec, y: Spec, names: list[str], ranges: bool = True) -> list[Spec]:
    series = {"field": "series", "type": "nominal", "scale": {"domain": names}}
    colour = series | {"scale": {"domain": names, "range": COLOURS}}
    tips = [{"field": "cell"}, *({"field": a["field"], "title": a["title"], "format": ".4~g"} for a in (x, y))]
    common = {"x": x, "y": y, "color": colour}
    bars = {"mark": "rule", "encoding": common | {"y": y | {"field": "low"}, "y2": {"field": "high"}}}
    return [
        {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": common | {"order": {"field": "order"}}},
        *([bars] if ranges else []),
        {
            "mark": {"type": "point", "filled": True, "size": 55, "opacity": 1},
            "encoding": common | {"shape": series, "tooltip": tips},
        },
    ]


def _ceiling(value: float, label: str) -> list[Spec]:
    level = {"data": {"values": [{"y": value}]}, "encoding": {"y": {"field": "y", "type": "quantitative"}}}
    return [
        level | {"mark": {"type": "rule", "strokeDash": [5, 4], "color": "#555555"}},
        level | {"mark": {"type": "text", "text": label, "x": "width", "align": "right", "dy": -7, "color": "#555555"}},
    ]


def _point(row: Row, series: str, order: int, x: float, y: float) -> Spec:
    """For a y that is inversely proportional to time, with the range of the repeats."""
    assert row.time and row.time_min and row.time_max
    spread = {"low": y * row.time / row.time_max, "high": y * row.time / row.time_min}
    return {"cell": row.cell.id, "series": series, "order": order, "x": x, "y": y, **spread}


def _efficiency(analysis: Analysis, rows: list[Row]) -> Iterator[Spec]:
    case = rows[0].case
    series = [
        line for line in scaling_series(rows) if len(line) > 1 and all(row.efficiency and row.time_min for row in line)
    ]
    for lines in _batches(series, LINES_PER_PLOT):
        names = _labels(lines, (case.size_axis, *case.size_followers))
        values = [
            _point(row, name, order, row.size, row.efficiency or 0)
            for name, line in zip(names, lines, strict=True)
            for order, row in enumerate(line)
        ]
        x = _axis("x", _SIZE_TITLES[case.size_axis], log=True, values=sorted({v["x"] for v in values}), format=",d")
        y = _axis("y", "Parallel efficiency", format=".0%")
        y["scale"] |= {"domainMax": max(1.1, *(value["high"] for value in values))}
        title = f"{case.scaling} scaling of {rows[0].timed.name}"
        yield _plot(
            [row for line in lines for row in line], title, values, layer=_lines(x, y, names) + _ceiling(1, "ideal")
        )


def _by_load(analysis: Analysis, rows: list[Row], *, of_kernels: bool = False) -> tuple[list[list[Row]], list[str]]:
    """Lines along which the work per device changes, and the axes that move: the problem's size, else the machine's."""
    if static := [line for line in analysis.static_series(rows, of_kernels=of_kernels) if len(line) > 1]:
        return static, analysis.problem_axes.get(rows[0].cell.case, [])
    strong = [line for line in scaling_series(rows) if len(line) > 1]
    return strong, [rows[0].case.size_axis, *rows[0].case.size_followers] if rows else []


def _work_time(analysis: Analysis, rows: list[Row]) -> Iterator[Spec]:
    unit = "gpus" if all(row.cell.gpus for row in rows) else rows[0].case.size_axis
    usable = [row for row in rows if row.rate and row.time_min and getattr(row.cell, unit)]
    series, along = _by_load(analysis, usable)
    for lines in _batches(series, LINES_PER_PLOT):
        names = _labels(lines, along)
        values = [
            _point(row, name, order, row.time or 0, (row.rate or 0) / getattr(row.cell, unit))
            for name, line in zip(names, lines, strict=True)
            for order, row in enumerate(line)
        ]
        x = _axis("x", "Time (s)", log=True, format="~g")
        y = _axis("y", f"Unknowns per second per {UNITS[unit]}", format="~s")
        title = f"work-time spectrum of {rows[0].timed.name}"
        yield _plot([row for line in lines for row in line], title, values, layer=_lines(x, y, names))


def _time_by_event(analysis: Analysis, rows: list[Row]) -> Iterator[Spec]:
    for bars in _batches([row for row in rows if row.measured.profile], BARS_PER_PLOT):
        shares: dict[str, float] = {}
        for profile in (row.measured.profile for row in bars):
            for event, seconds in profile.items():
                shares[event] = shares.get(event, 0) + seconds / sum(profile.values())
        events = sorted(shares.keys() - {"other"}, key=lambda event: (-shares[event], event))[: len(COLOURS) - 1]
        values = [
            {
                "cell": f"{label}: {sum(row.measured.profile.values()):.3g} s",
                "event": event if event in events else "other",
                "order": events.index(event) if event in events else len(events),
                "seconds": seconds,
            }
            for row, label in zip(bars, _labels([[row] for row in bars], ()), strict=True)
            for event, seconds in row.measured.profile.items()
        ]
        colours = {"domain": [*events, "other"], "range": [*COLOURS[: len(events)], GREY]}
        encoding = {
            "y": {"field": "cell", "type": "nominal", "sort": None, "title": None},
            "x": {
                "field": "seconds",
                "aggregate": "sum",
                "stack": "normalize",
                "title": "Share of time (mean over ranks)",
            },
            "color": {"field": "event", "scale": colours, "legend": {"direction": "horizontal", "columns": 4}},
            "order": {"field": "order"},
            "tooltip": [
                {"field": "event"},
                {"field": "seconds", "aggregate": "sum", "title": "seconds", "format": ".3~g"},
            ],
        }
        yield _plot(
            bars,
            f"time by event, for {rows[0].timed.name}",
            values,
            mark="bar",
            encoding=encoding,
            width=300,
            height={"step": 18},
        )


def _bandwidth(analysis: Analysis, rows: list[Row]) -> Iterator[Spec]:
    for series in sorted(
        _by_load(analysis, rows, of_kernels=True)[0], key=lambda line: (-len(line), not line[0].on_gpu)
    ):
        rates = [rate for row in series for rate in analysis.kernel_rates(row) if rate.size]
        if len({rate.size for rate in rates}) > 1:
            values = [
                {"cell": r.row.cell.id, "series": r.kernel.event, "order": r.size, "x": r.size, "y": r.gbs}
                for r in rates
            ]
            x = _axis("x", f"Unknowns per {rates[0].per}", log=True)
            y = _axis("y", f"Bandwidth (GB/s per {rates[0].per})")
            layers = _lines(x, y, sorted({rate.kernel.event for rate in rates}), ranges=False)
            layers[0]["encoding"]["color"]["legend"] = {"direction": "horizontal", "columns": 4}
            layers += _ceiling(rates[0].peak, f"peak, {rates[0].peak:,.0f} GB/s") if rates[0].peak else []
            yield _plot(series, "kernel bandwidth", values, layer=layers)


def _sharing_map(analysis: Analysis, rows: list[Row]) -> Iterator[Spec]:
    label, axes = rows[0].cell.case, varying_axes(rows)
    down = next(iter(analysis.problem_axes.get(label, [])), "refine")
    across = "ranks_per_gpu" if "ranks_per_gpu" in axes else "ranks"
    everyone = [row for row in analysis.rows if row.cell.case == label and {down, across} <= row.cell.params.keys()]
    if across not in axes or (across == "ranks" and not any(row.on_gpu for row in rows)):
        return
    for cells in group(everyone, lambda row: row.others(down, across)):
        fastest = {
            line[0].cell.params[down]: min(r.time or 0 for r in line)
            for line in group((r for r in cells if r.time), lambda r: r.cell.params[down])
        }
        values = [
            {
                "x": as_text(row.cell.params[across]),
                "y": as_text(row.cell.params[down]),
                "slowdown": row.time and row.time / fastest[row.cell.params[down]],
                "text": f"{shown('time', row.time)} s" if row.time else row.result.reason or row.status,
            }
            for row in cells
        ]
        worst = max(1.5, *(value["slowdown"] or 0 for value in values))
        position = {
            "x": {
                "field": "x",
                "sort": None,
                "title": "Ranks" if across == "ranks" else "Ranks per GPU",
                "axis": {"labelAngle": 0},
            },
            "y": {"field": "y", "sort": None, "title": down},
        }
        scale = {"type": "log", "domain": [1, worst], "range": ["#F2F8FC", "#56B4E9"]}
        legend = {"title": "Time over the row's best", "direction": "horizontal", "format": ".2~f"}
        layers = [
            {
                "mark": {"type": "rect", "stroke": "white"},
                "encoding": {"color": {"field": "slowdown", "type": "quantitative", "scale": scale, "legend": legend}},
            },
            {"mark": "text", "encoding": {"text": {"field": "text"}}},
        ]
        size = {"width": {"step": 90}, "height": {"step": 34}}
        yield _plot(
            cells, f"time of {rows[0].timed.name}", values, (down, across), encoding=position, layer=layers, **size
        )


KINDS = {
    "efficiency": _efficiency,
    "work-time": _work_time,
    "time-by-event": _time_by_event,
    "bandwidth": _bandwidth,
    "ranks-per-gpu": _sharing_map,
}
