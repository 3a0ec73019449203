"""Rival ways of solving one problem: their ranking, and the ranks on each GPU."""

from collections.abc import Iterator
from itertools import batched
from statistics import median

from petscsweep.analysis.best import Contest, Entry
from petscsweep.analysis.rows import Row, group, settings, varying_axes
from petscsweep.model.cells import as_text
from petscsweep.report.plots import parts
from petscsweep.report.plots.parts import Spec
from petscsweep.report.subject import Subject
from petscsweep.report.words import seconds

MOST_RANKED = 10
SET_UP, SOLVE, UNSPLIT = "set-up", "solve", "set-up not told apart"


def ranking(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    contests = sorted(subject.analysis.best(rows), key=lambda own: (own.winner.row.size, own.winner.row.unknowns or 0))
    for contest in (contest for contest in reversed(contests) if contest.is_decided and len(contest.ranking) > 1):
        entries = contest.ranking[:MOST_RANKED]
        cells = [entry.row for entry in entries]
        values = [
            {"cell": entry.row.cell.id, "bar": label, "part": part, "seconds": time, "text": seconds(entry.time)}
            | {"low": min(entry.times), "high": max(entry.times)}
            for entry, label in zip(entries, _labels(cells), strict=True)
            for part, time in _split(contest, entry).items()
        ]
        shown = {SET_UP: parts.COLOURS[4], SOLVE: parts.COLOURS[0], UNSPLIT: parts.COLOURS[5]}
        shown = {part: colour for part, colour in shown.items() if any(value["part"] == part for value in values)}
        legend = parts.IN_ROWS if SET_UP in shown else None
        x = parts.linear_axis("seconds", "Time (s)", tickCount=4, format=",~r", labelFlush=False)
        bars = {
            "x": x,
            "color": {
                "field": "part",
                "scale": {"domain": list(shown), "range": list(shown.values())},
                "legend": legend,
            },
            "order": {"field": "part"},
            "tooltip": [{"field": "part"}, {"field": "seconds", "format": ".4~g"}],
        }
        once = [{"filter": f"datum.part != '{SET_UP}'"}]
        at_end = {"x": x | {"field": "high"}, "text": {"field": "text"}}
        layers = [
            {"mark": {"type": "bar", "cursor": "pointer"}, "encoding": bars},
            {"transform": once, "mark": "rule", "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}}},
            {
                "transform": once,
                "mark": {"type": "text", "align": "left", "dx": 4, "cursor": "pointer"},
                "encoding": at_end,
            },
        ]
        y = {"y": {"field": "bar", "type": "nominal", "sort": [v["bar"] for v in values], "title": None}}
        title = _ranked_by(contest)
        if len(entries) < len(contest.ranking):
            title += f", for the fastest {len(entries)} of {len(contest.ranking):,}"
        yield parts.plot(cells, title, values, encoding=y, layer=layers, width=230, height={"step": 18})


def _ranked_by(contest: Contest) -> str:
    row = contest.winner.row
    if contest.counts_one_solve:
        return "the set-up and one solve"
    return "the time to solution" if contest.counts_set_up and row.setup_time else row.timed.name


def _labels(rows: list[Row]) -> list[str]:
    if not rows[0].cell.searched:
        return parts.labels([[row] for row in rows])
    # Whole names of PETSc's options would leave no room for the bars. Its table and its cell have them.
    axes = varying_axes(rows)
    return [f"{place}. {_briefly(row, axes)}" for place, row in enumerate(rows, 1)]


def _briefly(row: Row, axes: list[str]) -> str:
    own = {axis: as_text(row.cell.params[axis]) for axis in axes if axis in row.cell.params}
    words = (
        value if axis.endswith("_type") else f"{'_'.join(axis.split('_')[-2:])}={value}" for axis, value in own.items()
    )
    return ", ".join(words) or "the defaults"


def _split(contest: Contest, entry: Entry) -> dict[str, float]:
    row = entry.row
    if contest.counts_set_up and row.setup_time is not None:
        set_up = min(median(run.setup_time or 0 for run in row.measured.runs), entry.time)
        return {SET_UP: set_up, SOLVE: entry.time - set_up}
    return {UNSPLIT: entry.time}


def sharing(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    axes = varying_axes(rows)
    across = "ranks_per_gpu" if "ranks_per_gpu" in axes else "ranks"
    # With no count of GPUs, more ranks on a GPU run's one device look like any other series.
    is_on_one_gpu = any(row.on_gpu for row in rows) and len({row.cell.gpus for row in rows}) == 1
    if across not in axes or (across == "ranks" and not is_on_one_gpu):
        return
    moving = (across, "ranks")
    cells = [row for row in rows if across in row.cell.params]
    lines = [line for line in group(cells, lambda row: row.others(*moving)) if any(row.time for row in line)]
    for own in batched([line for line in lines if len(line) > 1] or lines, parts.BARS_PER_PLOT, strict=False):
        names = [axis for axis in varying_axes([line[0] for line in own]) if axis not in moving]
        values: list[Spec] = [
            {
                "cell": row.cell.id,
                "x": row.cell.params[across],
                "y": settings(row, names),
                "slowdown": row.time / min(other.time for other in line if other.time) if row.time else 1,
                "text": seconds(row.time) if row.time else row.result.reason or row.status,
            }
            for line in own
            for row in line
        ]
        title = "Ranks" if across == "ranks" else "Ranks per GPU"
        position = {
            "x": {"field": "x", "type": "ordinal", "title": title, "axis": {"labelAngle": 0}},
            "y": {"field": "y", "type": "nominal", "sort": None, "title": None},
        }
        worst = max(1.5, *(value["slowdown"] for value in values))
        scale = {"type": "log", "domain": [1, worst], "range": ["#F2F8FC", "#56B4E9"]}
        legend = {
            "title": "Time over the row's best",
            "direction": "horizontal",
            "format": ".2~f",
            "values": [1, worst],
        }
        shade = {"color": {"field": "slowdown", "type": "quantitative", "scale": scale, "legend": legend}}
        layers = [
            {"mark": {"type": "rect", "stroke": "white", "cursor": "pointer"}, "encoding": shade},
            {"mark": {"type": "text", "cursor": "pointer"}, "encoding": {"text": {"field": "text"}}},
        ]
        shown = [row for line in own for row in line]
        size = {"width": {"step": 76}, "height": {"step": 26}}
        yield parts.plot(
            shown, f"time of {shown[0].timed.name}", values, moving, encoding=position, layer=layers, **size
        )
