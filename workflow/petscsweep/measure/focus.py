"""The part of a report that is timed and diagnosed: a stage, and perhaps one event in it."""

from dataclasses import dataclass
from functools import cached_property

from petscsweep.logs.records import Event, Report
from petscsweep.logs.stage_names import MAIN_STAGE, SOLVE_ONLY, is_benchmark, is_petsc_own, is_warm_up
from petscsweep.measure.device import did_gpu_work, synchronises_its_stages
from petscsweep.measure.timing import PRODUCT, Timing
from petscsweep.model.events import SOLVERS

_MAIN_EVENTS = (*SOLVERS, PRODUCT)
_OUTSIDE_KSP = ("SNES", "DM", "VecCUDACopy", "VecHIPCopy")
HEAVY_STAGE = 0.25  # of the run's flop


@dataclass
class Focus:
    report: Report
    stage: str | None
    event: Event | None
    time: float | None
    is_untimed_on_purpose: bool = False  # a study turns GPU event times off, or has an extra run for them
    has_set_up_on_purpose: bool = False  # the metric is the time to solution

    @property
    def is_solve_only(self) -> bool:
        return self.stage in SOLVE_ONLY and self.event is not None and self.event.name == "KSPSolve"

    @cached_property
    def events(self) -> dict[str, Event]:
        outside = _OUTSIDE_KSP if self.is_solve_only else ()
        whole_run = self.stage is None and self.event is None
        stage = _busiest_stage(self.report) if whole_run else self.stage
        return {e.name: e for e in reversed(self.report.events) if e.stage == stage and not e.name.startswith(outside)}

    @cached_property
    def stage_time(self) -> float | None:
        stage = self.report.stage(next((event.stage for event in self.events.values()), self.stage))
        if stage and stage.time:
            return stage.time
        # Pasted rows come without it, but each row's percentage bounds it from above.
        rows = [event for event in self.events.values() if event.time and (event.stage_pct_time or 0) >= 1]
        return min(((e.time or 0) * 100 / ((e.stage_pct_time or 1) - 0.5) for e in rows), default=self.report.time)

    def share(self, seconds: float) -> float:
        whole = self.time if self.is_solve_only else self.stage_time
        return min(seconds / whole, 1.0) if whole else 0.0

    def mean_time(self, event: Event) -> float:
        """The log gives the slowest rank's time. Its percentage column follows the mean, which adds up."""
        if not event.time:
            return 0.0
        least = event.time / event.time_ratio if event.time_ratio else 0.0
        if event.stage_pct_time is None or not self.stage_time:
            return event.time if event.time_ratio is None else (event.time + least) / 2
        return min(max(event.stage_pct_time / 100 * self.stage_time, least), event.time)

    @cached_property
    def on_gpu(self) -> bool:
        return did_gpu_work(self.report)


def focus_of(report: Report, timing: Timing) -> Focus:
    """The longest part of what is timed."""
    if not timing.main:
        return Focus(report, None, None, report.time)
    stage, event = timing.main
    return Focus(report, stage.name, event, event.time if event else stage.time)


def _standing(stage: str | None) -> int:
    return 1 if is_benchmark(stage) else -1 if is_warm_up(stage) or is_petsc_own(stage) else 0


def _stage_weights(report: Report) -> dict[str | None, tuple[float, float]]:
    weights: dict[str | None, tuple[float, float]] = {}
    for event in report.events:
        weights[event.stage] = max(weights.get(event.stage, (0.0, 0.0)), (event.flop or 0, event.time or 0))
    for stage in report.stages:
        if stage.name in weights and stage.flop is not None:
            weights[stage.name] = stage.flop, stage.time or 0
    return weights


def _busiest_stage(report: Report) -> str | None:
    weights = _stage_weights(report)
    return max(weights, key=lambda name: (_standing(name), weights[name]), default=None)


def _focus_on(report: Report, stage: str | None) -> Focus:
    record = report.stage(stage)
    for name in ("KSPSolve",) if stage in SOLVE_ONLY else _MAIN_EVENTS:
        if event := report.event(stage, name):
            if event.time is None and record and synchronises_its_stages(report):
                break
            return Focus(report, stage, event, event.time)
    return Focus(report, stage, None, record.time if record else None)


def foci(report: Report) -> list[Focus]:
    """With no study to say what is timed: the stages that do the work."""
    busiest, weights = _busiest_stage(report), _stage_weights(report)
    total = sum(flop for flop, _ in weights.values())
    others = [
        name
        for name, (flop, _) in weights.items()
        if name not in (busiest, MAIN_STAGE) and _standing(name) == _standing(busiest) and flop > HEAVY_STAGE * total
    ]
    return [_focus_on(report, stage) for stage in [busiest, *others]]
