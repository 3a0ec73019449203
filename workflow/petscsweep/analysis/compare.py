"""Did the change help? Two sets of timings, matched cell by cell."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from petscsweep.analysis.best import lengths_differ
from petscsweep.analysis.medians import median_if_known
from petscsweep.analysis.samples import Sample
from petscsweep.analysis.significance import SMALLEST_CHANGE, WIDEST_SAME, Change, changes
from petscsweep.errors import UserError
from petscsweep.measure.focus import Focus
from petscsweep.measure.results import Evidence
from petscsweep.model.events import SOLVERS
from petscsweep.model.states import Converged, Verdict

SHOWN_EVENTS = 3
SHOWN_INGREDIENTS = 4

Obstacle = tuple[Verdict, str | None]  # why a cell cannot be compared, and on which side


@dataclass(frozen=True)
class Difference:
    label: str
    metric: str
    verdict: Verdict
    time_a: float | None = None
    time_b: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    total_change: float | None = None  # of the whole run
    events: tuple[tuple[str, float], ...] = ()
    unlike: tuple[str, ...] = ()
    side: str | None = None  # A, B or both, for a verdict that is about a side
    cells: tuple[str, ...] = ()  # A's and B's, where both were measured

    @property
    def verdict_in_words(self) -> str:
        return f"{self.verdict} in {self.side}" if self.side else self.verdict.value

    @property
    def stopped_working(self) -> bool:
        return self.side == "B" and self.verdict is not Verdict.ONLY

    def fails(self, threshold: float) -> bool:
        """A doubtful change cannot excuse itself as noise."""
        return self.stopped_working or (
            self.verdict in (Verdict.SLOWER, Verdict.UNSURE) and (self.change or 0) > threshold
        )


def compare(a: list[Sample], b: list[Sample], threshold: float | None = None) -> list[Difference]:
    pairs = _match(a, b)
    obstacles = {label: obstacle for label, pair in pairs.items() if (obstacle := _obstacle(*pair))}
    tested = {label: (one, other) for label, (one, other) in pairs.items() if one and other and label not in obstacles}
    if not tested and (Verdict.SAME_RUNS, None) in obstacles.values():
        raise UserError("A and B are both the same runs, which can only agree; rerun the cells, or name two attempts")
    widest = min(max(threshold, SMALLEST_CHANGE), WIDEST_SAME) if threshold is not None else WIDEST_SAME
    found = dict(
        zip(tested, changes([(one.times, other.times) for one, other in tested.values()], widest), strict=True)
    )
    return [
        _measured(label, *tested[label], found[label]) if label in tested else _barred(label, *pair, obstacles[label])
        for label, pair in pairs.items()
    ]


def _match(a: list[Sample], b: list[Sample]) -> dict[str, tuple[Sample | None, Sample | None]]:
    """A label, or an axis, with one value on each side is what is being compared, and is not matched on."""
    by_case = len({s.case for s in a}) > 1 or len({s.case for s in b}) > 1
    values: defaultdict[tuple[str, str, bool], set[str | None]] = defaultdict(set)
    for side, samples in enumerate((a, b)):
        for sample in samples:
            for axis, value in sample.params.items():
                values[sample.case if by_case else "", axis, bool(side)].add(value)
    matched = {(case, axis) for (case, axis, _), seen in values.items() if len(seen) > 1}

    def label(sample: Sample) -> str:
        case = sample.case if by_case else ""
        axes = [f"{axis}={value}" for axis, value in sorted(sample.params.items()) if (case, axis) in matched]
        return " ".join(filter(None, [case, *axes])) or "all"

    left, right = ({label(s): s for s in sorted(side, key=lambda s: bool(s.runs))} for side in (a, b))
    if left.keys().isdisjoint(right):
        raise UserError(f"no cell matches: A has {next(iter(left))}, and B has {next(iter(right))}")
    return {name: (left.get(name), right.get(name)) for name in map(label, [*a, *b])}


def _obstacle(a: Sample | None, b: Sample | None) -> Obstacle | None:
    if not a or not b:
        return Verdict.ONLY, "A" if a else "B"
    if a.lack:
        return a.lack, "both" if a.lack is b.lack else "A"
    if b.lack:
        return b.lack, "B"
    if not all(a.times + b.times):
        return Verdict.TOO_SHORT, None
    if not {run.fingerprint for run in a.runs}.isdisjoint(run.fingerprint for run in b.runs):
        return Verdict.SAME_RUNS, None
    short_a, short_b = (any(run.fixed_work for run in side.runs) for side in (a, b))
    if short_a != short_b and Converged.YES in (a.runs[0].converged, b.runs[0].converged):
        return Verdict.NOT_CONVERGED, "B" if short_b else "A"
    return None


def _barred(label: str, a: Sample | None, b: Sample | None, why: Obstacle) -> Difference:
    time_a, time_b = (median(side.times) if side and side.runs else None for side in (a, b))
    return Difference(label, next(side.metric for side in (a, b) if side), why[0], time_a, time_b, side=why[1])


def _measured(label: str, a: Sample, b: Sample, found: Change) -> Difference:
    total_a, total_b = (median_if_known([run.total_time for run in side.runs]) for side in (a, b))
    worth_explaining = found.verdict in (Verdict.FASTER, Verdict.SLOWER) or (
        found.low is None and abs(found.change) >= SMALLEST_CHANGE
    )
    return Difference(
        label,
        a.metric,
        found.verdict,
        median(a.times),
        median(b.times),
        found.change,
        found.low,
        found.high,
        total_change=total_b / total_a - 1 if total_a and total_b else None,
        events=_events_behind(a, b, found.change) if worth_explaining else (),
        unlike=_unlike(a, b),
        cells=(a.cell, b.cell),
    )


def _unlike(a: Sample, b: Sample) -> tuple[str, ...]:
    """What differs between the sides, and changes a time by itself."""
    one, other = a.runs[-1], b.runs[-1]
    names = []
    if one.unknowns != other.unknowns or _differ_in_size(a.evidence, b.evidence):
        names.append("unknowns")
    if one.gpu_timed != other.gpu_timed:
        names.append("-log_view_gpu_time")
    parts = a.ingredients.differences(b.ingredients)
    if one.version != other.version:
        parts.insert(0, f"PETSc {one.version} and {other.version}")
    elif one.platform != other.platform:
        parts.insert(0, "PETSc's configuration or the machine")
    if len(parts) > SHOWN_INGREDIENTS:
        parts[SHOWN_INGREDIENTS:] = [f"{len(parts) - SHOWN_INGREDIENTS} more"]
    return (*names, f"build ({'; '.join(parts)})") if parts else tuple(names)


def _differ_in_size(a: Evidence, b: Evidence) -> bool:
    """The vectors' lengths are rough, and a path may differ for one problem, so it takes both signs."""
    return a.problem != b.problem and lengths_differ((a, b))


def _events_behind(a: Sample, b: Sample, change: float) -> tuple[tuple[str, float], ...]:
    """Seconds gained or lost by the events that moved most in the same direction. Nested ones overlap."""
    before, after = (_event_times(side.foci(), {a.runs[0].stage, b.runs[0].stage}) for side in (a, b))
    pairs = {name: (before.get(name, 0.0), after.get(name, 0.0)) for name in before | after}
    moves = {name: new - old for name, (old, new) in pairs.items() if old is not None and new is not None}
    along = sorted((item for item in moves.items() if item[1] * change > 0), key=lambda item: -abs(item[1]))
    least = 0.1 * max(abs(along[0][1]), abs(median(b.times) - median(a.times)) / 2) if along else 0
    return tuple(item for item in along[:SHOWN_EVENTS] if abs(item[1]) >= least)


def _event_times(runs: list[Focus], stages: set[str | None]) -> dict[str, float | None]:
    """In the stages that take most of the time on either side. One with no events stands for itself."""
    times: defaultdict[str, list[float | None]] = defaultdict(list)
    for run in runs:
        own: dict[str, float | None] = {}
        for focus in (run if stage == run.stage else Focus(run.report, stage, None, None) for stage in stages):
            for name, event in focus.events.items():
                if name not in SOLVERS and event is not run.event:
                    earlier = own.get(name, 0.0)
                    own[name] = None if event.time is None or earlier is None else earlier + event.time
            if not focus.events and (stage := run.report.stage(focus.stage)):
                own[f"stage {stage.name}"] = stage.time
        for name, time in own.items():
            times[name].append(time)
    return {name: median_if_known(own) for name, own in times.items()}
