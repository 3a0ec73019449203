"""Times as they came: over a search's budget, and over a study's labels."""

from collections.abc import Iterator
from itertools import accumulate, batched
from math import inf
from statistics import median

from petscsweep.analysis.rows import Row
from petscsweep.analysis.search import SearchResult
from petscsweep.report.plots import parts
from petscsweep.report.plots.parts import Spec
from petscsweep.report.plots.scaling import numbers
from petscsweep.report.search import options_of
from petscsweep.report.subject import Subject
from petscsweep.store.jobs import search_entries
from petscsweep.store.runs import attempt_in

MOST_TRENDS = 24  # cells of one case


def search(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    for result in subject.searches_in(rows):
        ends = _first_ends(subject, result)
        ranked = {trial.cell.digest: trial.time for trial in result.ranking}
        values: list[Spec] = [
            {
                "cell": row.cell.id,
                "name": options_of(result, row),
                "x": end,
                "y": ranked.get(digest),
                "series": "candidate",
            }
            for digest, end in ends.items()
            if (row := result.rows[digest]).cell.id in subject.row_of
        ]
        timed = [value for value in values if value["y"]]
        if len(values) < 2 or not timed:
            continue
        spent = sum(trial.spent for trial in result.trials)
        bests = list(accumulate((value["y"] for value in timed), min, initial=inf))[1:]
        steps = [{"x": value["x"], "y": best} for value, best in zip(timed, bests, strict=True)]
        steps.append({"x": max(spent, *ends.values()), "y": bests[-1]})
        x = parts.linear_axis("x", "Budget spent (s)")
        y = parts.log_axis("y", "Time (s); the line is the best so far", numbers(timed, "y"))
        line = {"type": "line", "interpolate": "step-after", "color": parts.COLOURS[1]}
        tick = {"type": "tick", "y": -8, "size": 10, "thickness": 2, "color": parts.DARK_GREY, "cursor": "pointer"}
        layers = [
            {"data": {"values": steps}, "mark": line, "encoding": {"x": x, "y": y}},
            {"transform": [{"filter": "datum.y"}], **parts.points(x, y, parts.series_colour(["candidate"]))},
        ]
        if untimed := [value for value in values if not value["y"]]:
            layers.append(
                {"data": {"values": untimed}, "mark": tick, "encoding": {"x": x, "tooltip": {"field": "name"}}}
            )
        cells = [result.rows[digest] for digest in ends]
        title = f"the search for the least {cells[0].timed.name}"
        yield parts.plot(cells, title, values, result.standing.search.over, layer=layers)


def _first_ends(subject: Subject, result: SearchResult) -> dict[str, float]:
    """By digest: the budget that had been spent when each candidate's first run ended."""
    attempts = {trial.cell.digest: result.row(trial).result.attempt for trial in result.trials}
    ends: dict[str, float] = {}
    spent = 0.0
    for entry in sorted(search_entries(subject.source_of(result).reader.folder), key=lambda entry: entry.at):
        digest = entry.cell.digest
        if digest in attempts and (not entry.run or attempt_in(entry.run) == attempts[digest]):
            spent += entry.seconds or 0
            ends.setdefault(digest, spent)
    return ends


def trend(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    labelled = [row for row in rows if not row.cell.searched and subject.has_trend(row)][:MOST_TRENDS]
    for own in subject.by_source(labelled) if labelled else []:
        for cells in batched(own, parts.LINES_PER_PLOT, strict=False):
            names = parts.labels([[row] for row in cells])
            values: list[Spec] = [
                {"cell": row.cell.id, "name": f"{subject.name_of(row)}, attempt {past.attempt}", "series": name}
                | {"order": past.order, "x": past.label, "y": median(past.times)}
                | {"low": min(past.times) or median(past.times), "high": max(past.times)}
                for row, name in zip(cells, names, strict=True)
                for past in subject.past(row)
                if past.times and median(past.times)
            ]
            order = list(dict.fromkeys(value["x"] for value in sorted(values, key=lambda value: value["order"])))
            if len(order) > 1:
                axis = {"labelAngle": -40 if sum(map(len, order)) > 45 else 0, "labelOverlap": True, "labelLimit": 140}
                x = {"field": "x", "type": "ordinal", "title": "Label", "sort": order, "axis": axis}
                y = parts.log_axis("y", "Time (s)", numbers(values, "low", "high"))
                layers = parts.lines(x, y, parts.series_colour(names), ranges=True)
                yield parts.plot(cells, f"{cells[0].timed.name}, by label", values, layer=layers)
