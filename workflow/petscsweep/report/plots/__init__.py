"""The plots, as Vega-Lite specifications. The page draws them, and the same ones are saved for papers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from petscsweep.analysis.rows import Row
from petscsweep.report.plots import choices, events, kernels, progress, results, scaling
from petscsweep.report.plots.parts import Spec
from petscsweep.report.subject import Subject

PLOTS_PER_KIND = 20  # of one case
MOST_PLOTS = 50  # beyond the first of each kind and case


class Kind(NamedTuple):
    draw: Callable[[Subject, list[Row]], Iterator[Spec]]  # the most telling plot first
    title: str
    caption: str


KINDS = {
    "time": Kind(
        scaling.time,
        "Time (s) against size",
        "The median time, with the range of the repeats. "
        "Dashed lines are ideal: time in proportion to the work of each device.",
    ),
    "results": Kind(
        results.side_by_side, "Time (s), results against results", "The median time, with the range of the repeats."
    ),
    "speedup": Kind(scaling.speedup, "Speedup", "Against the smallest finished size of each series."),
    "efficiency": Kind(
        scaling.efficiency, "Parallel efficiency (%)", "Against the smallest finished size of each series."
    ),
    "ranking": Kind(
        choices.ranking,
        "Ranking: set-up and solve (s)",
        "The ways of solving one problem at one size, the fastest first. The black line spans the repeats.",
    ),
    "search": Kind(
        progress.search,
        "The search's progress (s)",
        "Each candidate's time, where its first run ended. Ticks at the top were stopped, failed or did not converge.",
    ),
    "trend": Kind(progress.trend, "Time (s) from label to label", "Each labelled attempt, in the order of the labels."),
    "ranks-per-gpu": Kind(choices.sharing, "Time (s) by ranks per GPU", "Each row is shaded against its own best."),
    "events": Kind(
        events.against_size,
        "Each event's time (s) against size",
        "The longest events, on their slowest rank. One that leaves the dashed line's slope has stopped scaling. "
        "Some events contain others.",
    ),
    "time-by-event": Kind(
        events.shares,
        "Where the time goes (%)",
        "Each bar is the whole of what is timed, in parts that do not overlap. PCApply has all that the "
        "preconditioner calls; function and Jacobian are the program's own. "
        "A GPU cell's shares are those of its run with -log_view_gpu_time.",
    ),
    "work-time": Kind(
        scaling.work_time,
        "Rate (unknowns/s) against time",
        "The work-time spectrum. Where a line falls to the left, latency rules.",
    ),
    "latency": Kind(
        kernels.latency,
        "Latency: time per call (µs) against size",
        "The line is the fit of T = latency + n / rate. The diamond marks where a call reaches 80% of that rate.",
    ),
    "bandwidth": Kind(
        kernels.bandwidth,
        "Memory bandwidth of kernels (GB/s)",
        "The least memory traffic over the time, from one run of each cell. Small sizes can sit in a cache.",
    ),
}


class Chart(NamedTuple):
    kind: str
    case: str
    name: str  # of its files
    spec: Spec

    @property
    def cells(self) -> list[str]:
        return [point["cell"] for point in self.spec["data"]["values"] if "cell" in point]


class Plots(NamedTuple):
    charts: list[Chart]
    cut_short: set[tuple[str, str]]  # the kinds and cases that have more


def plots_of(subject: Subject) -> Plots:
    """Every kind and case has its turn before any has another."""
    sources = {
        (kind, case): draw(subject, rows)
        for kind, (draw, _, _) in KINDS.items()
        for case, rows in subject.cases.items()
    }
    found: dict[tuple[str, str], list[Spec]] = {key: [] for key in sources}
    cut_short, extra = set(), 0
    for turn in count():
        for key, source in list(sources.items()):
            spec = next(source, None)
            if spec and turn < PLOTS_PER_KIND and (not turn or extra < MOST_PLOTS):
                found[key].append(spec)
                extra += bool(turn)
            else:
                cut_short |= {key} if spec else set()
                del sources[key]
        if not sources:
            break
    numbers, charts = Counter[str](), []
    for (kind, case), specs in found.items():
        stem = re.sub(r"[^\w-]+", "_", case)[:50] + f"-{kind}"
        for spec in specs:
            numbers[stem] += 1
            charts.append(Chart(kind, case, f"{stem}-{numbers[stem]}", _marked(spec, subject.restriction)))
    return Plots(charts, cut_short)


def _marked(spec: Spec, restriction: str) -> Spec:
    """A saved plot of a part must not pass for one of the whole."""
    spec["title"]["subtitle"] = list(filter(None, [*spec["title"]["subtitle"], restriction]))
    return spec
