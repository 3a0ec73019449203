"""Kernels against the size of the problem: their latency, and their bandwidth."""

from collections.abc import Iterator

from petscsweep.analysis.rows import Row
from petscsweep.analysis.study import KernelRate, KernelSweep
from petscsweep.report import series
from petscsweep.report.plots import parts
from petscsweep.report.plots.parts import Spec
from petscsweep.report.plots.scaling import numbers
from petscsweep.report.subject import Subject
from petscsweep.report.words import rounded

FIT_POINTS = 30
LEAST_SPAN = 1.3  # of sizes; they are worked out from flop, and differ a little even for one problem
TELLING = ("MatMult", "SpMM", "VecAXPY")


def plainest_first(lines: list[list[Row]]) -> list[list[Row]]:
    """The plainest shows the hardware best: on a GPU, with the fewest ranks."""
    return sorted(lines, key=lambda line: (not line[0].on_gpu, line[0].cell.ranks or 0, -len(line)))


def fitted(subject: Subject, rows: list[Row]) -> Iterator[tuple[list[Row], list[KernelSweep]]]:
    """The lines in which some kernel's latency shows, with the few kernels that say most."""
    for line in plainest_first(series.by_problem(subject.analysis, rows, of_kernels=True).lines):
        sweeps = [own for own in subject.analysis.kernel_sweeps(line) if own.fit.latency and own.fit.rate]
        if sweeps:
            yield line, [own for own in sweeps if own.rates[0].kernel.event in TELLING] or sweeps[:2]


def _point(subject: Subject, rate: KernelRate, y: float) -> Spec:
    cell = {"cell": rate.row.cell.id, "name": subject.name_of(rate.row)}
    return cell | {"series": rate.kernel.event, "order": rate.size, "x": rate.size, "y": y}


def latency(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    for line, sweeps in fitted(subject, rows):
        values = [_point(subject, rate, (rate.time_per_call or 0) * 1e6) for own in sweeps for rate in own.rates]
        curves, marks = [], []
        for sweep in sweeps:
            low, high = (extreme(rate.size or 0 for rate in sweep.rates) for extreme in (min, max))
            curves += [_on_fit(sweep, low * (high / low) ** (n / FIT_POINTS)) for n in range(FIT_POINTS + 1)]
            if size := sweep.fit.size_80:
                marks.append(_on_fit(sweep, size) | {"text": f"80% at {rounded(size)}"})
        x = parts.log_axis("x", f"Unknowns per {sweeps[0].rates[0].per}", numbers(values, "x"))
        y = parts.log_axis("y", "Time per call (µs)", numbers(values + curves, "y"))
        colour = parts.series_colour([own.rates[0].kernel.event for own in sweeps], **parts.IN_ROWS)
        place = {"x": x, "y": y, "color": colour}
        diamond = {"type": "point", "shape": "diamond", "size": 160, "strokeWidth": 2, "opacity": 1}
        # The first is above its curve, and the others below theirs.
        is_above = f"datum.series == '{sweeps[0].rates[0].kernel.event}'"
        shifts = {"align": "'right' : 'left'", "dx": "-9 : 6", "dy": "-11 : 14"}
        label = {"type": "text", **{name: {"expr": f"{is_above} ? {either}"} for name, either in shifts.items()}}
        layers = [
            {"data": {"values": curves}, "mark": {"type": "line", "strokeWidth": 1.5}, "encoding": place},
            {"data": {"values": marks}, "mark": diamond, "encoding": place},
            {"data": {"values": marks}, "mark": label, "encoding": place | {"text": {"field": "text"}}},
            parts.points(x, y, colour),
        ]
        yield parts.plot(line, "time per call, and its fit", values, layer=layers)


def _on_fit(sweep: KernelSweep, size: float) -> Spec:
    time = (sweep.fit.latency or 0) + size / (sweep.fit.rate or 1)
    return {"series": sweep.rates[0].kernel.event, "x": size, "y": time * 1e6}


def bandwidth(subject: Subject, rows: list[Row]) -> Iterator[Spec]:
    for line in plainest_first(series.by_load(subject.analysis, rows, of_kernels=True).lines):
        rates = [rate for row in line for rate in subject.analysis.kernel_rates(row) if rate.size]
        sizes = [rate.size or 0 for rate in rates]
        if not sizes or max(sizes) < LEAST_SPAN * min(sizes):
            continue
        values, per, peak = [_point(subject, rate, rate.gbs) for rate in rates], rates[0].per, rates[0].peak
        x = parts.log_axis("x", f"Unknowns per {per}", numbers(values, "x"))
        y = parts.linear_axis("y", f"Bandwidth (GB/s per {per})")
        layers = parts.lines(x, y, parts.series_colour(sorted({rate.kernel.event for rate in rates}), **parts.IN_ROWS))
        if peak:
            layers += parts.level(peak, f"the hardware's peak, {peak:,.0f} GB/s")
        yield parts.plot(line, "kernel bandwidth", values, layer=layers)
