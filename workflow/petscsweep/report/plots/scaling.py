"""Time, speedup, efficiency and rate along each series."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from petscsweep.analysis.rows import Row
from petscsweep.report import series
from petscsweep.report.plots import parts
from petscsweep.report.plots.parts import Spec
from petscsweep.report.series import Lines
from petscsweep.report.subject import Subject
from petscsweep.report.words import SIZE_TITLES, UNITS

Sheet = tuple[list[Row], list[Spec], Spec]  # one plot's cells, its points, and its colours


def _sheets(subject: Subject, found: Lines, point: Callable[[Row, list[Row]], Spec | None]) -> Iterator[Sheet]:
    """`point` takes a row and its line."""
    for lines in batched(found.lines, parts.LINES_PER_PLOT, strict=False):
        names = parts.labels(lines, found.along)
        values = [
            {"cell": row.cell.id, "name": subject.name_of(row), "series": name, "order": order, **place}
            for name, line in zip(names, lines, strict=True)
            for order, row in enumerate(line)
            if (place := point(row, line))
        ]
        drawn = [name for name in names if any(value["series"] == name for value in values)]
        if len(values) > len(drawn):
            yield [row for line in lines for row in line], values, parts.series_colour(drawn)


def _inverse(row: Row, x: float, y: float) -> Spec:
    """For a y that is inversely proportional to time, with the range of the repeats."""
    assert row.time and row.time_max
    return {"x": x, "y": y, "low": y * row.time / row.time_max, "high": y * row.time / (row.time_min or row.time)}


def numbers(values: Sequence[Spec], *fields: str) -> list[float]:
    return [value[field] for value in values for field in fields if value.get(field)]


def size_axis(row: Row, values: Sequence[Spec], *, by_problem: bool = False) -> Spec:
    if by_problem:
        return parts.log_axis("x", "Unknowns", numbers(values, "x"))
    return parts.count_axis("x", SIZE_TITLES[row.case.size_axis], numbers(values, "x"))


def ideal_time(row: Row, line: list[Row], *, by_problem: bool) -> float | None:
    """The largest problem runs most efficiently, as the smallest machine does."""
    if by_problem:
        return (line[-1].time or 0) * (row.unknowns or 0) / (line[-1].unknowns or 1)
    return row.time * row.efficiency if row.time and row.efficiency else None


def time_axis(values: Sequence[Spec], *, by_problem: bool) -> Spec:
    """A small problem's ideal time can be orders of magnitude below any that was measured."""
    return parts.log_axis("y", "Time (s)", numbers(values, "y", "low", "high", *([] if by_problem else ["ideal"])))


def sized_lines(subject: Subject, rows: list[Row]) -> Iterator[Lines]:
    # Results with a single size still belong beside the others' lines.
    yield series.by_machine(rows, least=1 if subject.is_joined else 2)
    yield series.by_problem(subject.analysis, [row for row in rows if row.unknowns])


def time(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    for found in sized_lines(subject, rows):

        def point(row: Row, line: list[Row], by_problem: bool = found.by_problem) -> Spec:
            place = {"x": row.unknowns if by_problem else row.size, "y": row.time}
            spread = {"low": row.time_min or row.time, "high": row.time_max}
            return place | spread | {"ideal": ideal_time(row, line, by_problem=by_problem)}

        for cells, values, colour in _sheets(subject, found, point):
            x = size_axis(cells[0], values, by_problem=found.by_problem)
            y = time_axis(values, by_problem=found.by_problem)
            title = "growth" if found.by_problem else f"{cells[0].case.scaling} scaling"
            layers = [parts.ideal_lines(x, y, colour), *parts.lines(x, y, colour, ranges=True)]
            yield parts.plot(cells, f"{title} of {cells[0].timed.name}", values, layer=layers)


def speedup(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    def point(row: Row, _: list[Row]) -> Spec | None:
        if not (row.speedup and row.efficiency):
            return None
        return _inverse(row, row.size, row.speedup) | {"ideal": row.speedup / row.efficiency}

    found = series.by_machine(rows if rows[0].case.scaling == "strong" else [])
    for cells, values, colour in _sheets(subject, found, point):
        x = size_axis(cells[0], values)
        y = parts.log_axis("y", "Speedup", numbers(values, "low", "high", "ideal"))
        layers = [parts.ideal_lines(x, y), *parts.lines(x, y, colour, ranges=True)]
        yield parts.plot(cells, f"speedup of {cells[0].timed.name}", values, layer=layers)


def efficiency(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    def point(row: Row, _: list[Row]) -> Spec | None:
        return _inverse(row, row.size, row.efficiency) if row.efficiency else None

    for cells, values, colour in _sheets(subject, series.by_machine(rows), point):
        y = parts.linear_axis("y", "Parallel efficiency", format=".0%")
        y["scale"] |= {"domainMax": max(1.1, *numbers(values, "high"))}
        layers = parts.lines(size_axis(cells[0], values), y, colour, ranges=True) + parts.level(1, "ideal")
        yield parts.plot(cells, f"{cells[0].case.scaling} scaling of {cells[0].timed.name}", values, layer=layers)


def work_time(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    timed = [row for row in rows if row.rate]
    unit = "gpus" if all(row.cell.gpus for row in timed) else rows[0].case.size_axis

    def point(row: Row, _: list[Row]) -> Spec:
        return _inverse(row, row.time or 0, (row.rate or 0) / getattr(row.cell, unit))

    found = series.by_load(subject.analysis, [row for row in timed if getattr(row.cell, unit)])
    for cells, values, colour in _sheets(subject, found, point):
        x = parts.log_axis("x", "Time (s)", numbers(values, "x"))
        y = parts.linear_axis("y", f"Unknowns per second per {UNITS[unit]}", format="~s")
        title = f"work-time spectrum of {cells[0].timed.name}"
        yield parts.plot(cells, title, values, layer=parts.lines(x, y, colour, ranges=True))
