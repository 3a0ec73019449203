"""Where the time goes: in one cell, and along a series."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched

from petscsweep.analysis.rows import Row
from petscsweep.measure.profile import OTHER, may_lie_inside
from petscsweep.report.plots import parts
from petscsweep.report.plots.parts import Spec
from petscsweep.report.plots.scaling import ideal_time, size_axis, sized_lines, time_axis
from petscsweep.report.subject import Subject
from petscsweep.report.words import seconds

WHOLE = "all that is timed"
LEAST_SHARE = 0.03
LONGER_THAN_THE_WHOLE = 1.05


def shares(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    for bars in batched([row for row in rows if row.measured.profile], parts.BARS_PER_PLOT, strict=False):
        own = [
            {name: time / sum(row.measured.profile.values()) for name, time in row.measured.profile.items()}
            for row in bars
        ]
        events = _largest(own, len(parts.COLOURS) - 1)
        values = []
        for row, label, split in zip(bars, parts.labels([[row] for row in bars]), own, strict=True):
            named = {event: split[event] for event in events if event in split}
            for event, share in (named | {OTHER: max(1 - sum(named.values()), 0)}).items():
                order = events.index(event) if event in events else len(events)
                bar = f"{label}: {seconds(row.time or 0)}"
                values.append({"cell": row.cell.id, "bar": bar, "event": event, "order": order, "share": share})
        colours = {"domain": [*events, OTHER], "range": [*parts.COLOURS[: len(events)], parts.GREY]}
        encoding = {
            "y": {"field": "bar", "type": "nominal", "sort": None, "title": None},
            "x": parts.linear_axis("share", "Share of the time (mean over ranks)", format=".0%", tickCount=5),
            "color": {"field": "event", "scale": colours, "legend": parts.IN_ROWS},
            "order": {"field": "order"},
            "tooltip": [{"field": "event"}, {"field": "share", "format": ".1%"}],
        }
        encoding["x"]["scale"] = {"domain": [0, 1]}  # type: ignore[index]
        shape: Spec = {"mark": {"type": "bar", "cursor": "pointer"}, "width": 260, "height": {"step": 18}}
        yield parts.plot(bars, f"the parts of {bars[0].timed.name}", values, encoding=encoding, **shape)


def _largest(splits: list[dict[str, float]], most: int) -> list[str]:
    """By the largest share that each has anywhere, so that what dominates one cell is never left unnamed."""
    largest: defaultdict[str, float] = defaultdict(float)
    for name, share in (item for split in splits for item in split.items() if item[0] != OTHER):
        largest[name] = max(largest[name], share)
    return sorted((name for name in largest if largest[name] >= LEAST_SHARE), key=lambda n: (-largest[n], n))[:most]


def against_size(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    for found in sized_lines(subject, rows):
        for line in (line for line in found.lines if len(line) > 1):
            times = [_event_times(subject, row) for row in line]
            splits = [{name: t / _whole(row) for name, t in own.items()} for row, own in zip(line, times, strict=True)]
            if not (events := _largest(splits, parts.LINES_PER_PLOT)):
                continue
            anchor = line[-1] if found.by_problem else line[0]
            values = []
            for order, (row, own) in enumerate(zip(line, times, strict=True)):
                at = {"cell": row.cell.id, "name": subject.name_of(row), "order": order}
                at["x"] = row.unknowns if found.by_problem else row.size
                ideal = ideal_time(row, line, by_problem=found.by_problem)
                ideal = ideal and ideal * _whole(anchor) / (anchor.time or 1)
                values.append(at | {"series": WHOLE, "y": _whole(row), "ideal": ideal})
                values += [at | {"series": event, "y": own[event]} for event in events if event in own]
            x = size_axis(line[0], values, by_problem=found.by_problem)
            y = time_axis(values, by_problem=found.by_problem)
            colour = parts.series_colour([WHOLE, *events], **parts.IN_ROWS)
            colour["scale"]["range"] = ["#000000", *parts.COLOURS]
            layers = [parts.ideal_lines(x, y), *parts.lines(x, y, colour)]
            yield parts.plot(line, f"the events of {line[0].timed.name}", values, layer=layers)


def _whole(row: Row) -> float:
    """The metric in the run that the events are from, which is not quite the median."""
    return sum(row.measured.profile.values()) or row.time or 1


def _event_times(subject: Subject, row: Row) -> dict[str, float]:
    """Those of the stage that has most of the time, but for the ones that cannot lie inside the metric."""
    assert row.run
    if row.on_gpu and not row.measured.profile:  # its events did not wait for the device
        return {}
    stage, timed = row.run.stage, row.run.event
    events = subject.events(row, ("stage", "event", "time"))
    times = {name: float(time) for at, name, time in events if time and (stage is None or at == stage)}
    return {
        name: time
        for name, time in times.items()
        if 0 < time <= LONGER_THAN_THE_WHOLE * _whole(row) and may_lie_inside(name, timed, row.measured.profile)
    }
