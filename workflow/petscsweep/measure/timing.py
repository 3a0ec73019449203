"""The time of one run, under the user's metric or the one chosen for its case."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from petscsweep.errors import UserError, suggest
from petscsweep.logs.records import Event
from petscsweep.logs.stage_names import MAIN_STAGE, SOLVE_ONLY, is_benchmark, is_petsc_own
from petscsweep.measure.choice import Choice, Outline
from petscsweep.measure.device import is_unsynchronised, synchronises_its_stages
from petscsweep.measure.stages import StageEvents, Stages
from petscsweep.model.cells import Metric
from petscsweep.model.events import LINEAR_SOLVERS, SET_UP_EVENTS, SOLVERS, SYNCHRONISED_EVENTS

PRODUCT = "MatMatMultNum"  # stands in for a solver where a program only multiplies
NEGLIGIBLE = 0.01  # of the run
# These contain whatever stages are pushed inside them.
_CONTAINERS = (*SOLVERS, *SET_UP_EVENTS, "PCApply")


class NoTime(UserError):
    """The log lacks what is to be timed."""


class Unsynchronised(NoTime):
    pass


class Part(NamedTuple):
    stage: StageEvents
    event: Event | None  # None for the whole stage

    @property
    def is_set_up(self) -> bool:
        return bool(self.event and self.event.name in SET_UP_EVENTS)


@dataclass(frozen=True)
class Timing:
    time: float
    main: Part | None  # the longest part that is not set-up; None for the whole run
    parts: list[Part]
    setup: float | None  # all the solver set-up, whether or not `time` has it
    setup_in_time: float  # how much of it `time` has as parts of their own
    to_solution: float | None  # what rival solvers are ranked by; None if the set-up has no time
    one_solve: float | None  # a linear solve without its set-up


class Stopwatch:
    """`twin` is a run of the same cell with -log_view_gpu_time. It gives the set-up's time where this run has none."""

    def __init__(self, stages: Stages, metric: Metric, *, on_gpu: bool = False, twin: Stopwatch | None = None):
        self.stages, self.report, self.metric, self.twin = stages, stages.report, metric, twin
        self.is_unsynchronised = is_unsynchronised(self.report, on_gpu=on_gpu)

    def outline(self) -> Outline:
        if self.metric.is_default:
            return self._default_outline()
        benchmark = bool(self.stages.benchmarks) and not self.metric.all_stages
        try:
            parts = self._asked_parts()
        except NoTime:
            return Outline(benchmark=benchmark)
        return Outline(benchmark=benchmark, named=frozenset(part.stage.label for part in parts))

    def read(self, choice: Choice) -> Timing:
        if choice.benchmark and not self.stages.benchmarks:
            raise NoTime("the other logs are timed in their benchmark stage, and this one has none")
        parts = self._default_parts(choice) if self.metric.is_default else self._asked_parts()
        if not parts:
            if self.report.time is None:
                raise NoTime("the log has no solver event and no total time; name an event as the metric")
            return Timing(self.report.time, None, [], None, 0.0, self.report.time, None)
        times = [self._required_time(part) for part in parts]
        main = max(zip(parts, times, strict=True), key=lambda pair: (not pair[0].is_set_up, pair[1]))[0]
        timing = self._with_set_up(parts, times, main)
        if self.metric.is_default and len(parts) > 1 and self.report.time and timing.time > self.report.time:
            # Each part is its slowest rank's, and one rank can wait in the solve for another's set-up.
            timing = replace(timing, time=self.report.time, to_solution=timing.to_solution and self.report.time)
        if not main.stage.solver and main.stage.label in choice.replacing_solver:
            return replace(timing, to_solution=None)  # the other library's set-up could be anywhere
        return timing

    # ---- The time to solution ----

    @cached_property
    def _counted(self) -> list[StageEvents]:
        return self.stages.benchmarks or self.stages.working

    @cached_property
    def _solvers_of(self) -> dict[str | None, list[Event]]:
        """By stage, for those that have any."""
        solvers = {s.name: [s.events["KSPSolve"]] if s.is_solve_only else s.separate_solvers for s in self._counted}
        if not any(solvers.values()):
            solvers = {stage.name: [stage.events[PRODUCT]] for stage in self._counted if self._only_multiplies(stage)}
        return {name: events for name, events in solvers.items() if events}

    def _only_multiplies(self, stage: StageEvents) -> bool:
        product = stage.events.get(PRODUCT)
        if product and product.stage_pct_flop is None:
            return stage in self.stages.benchmarks
        return bool(product and (product.stage_pct_flop or 0) >= 50)

    def _default_outline(self) -> Outline:
        solves = [(name or MAIN_STAGE, event) for name, events in self._solvers_of.items() for event in events]
        time_in: defaultdict[str, float] = defaultdict(float)
        for _, event in solves:
            time_in[event.name] += event.time or 0
        set_up = [Part(stage, event) for stage in self._counted for event in self._set_up_beside(stage)]
        return Outline(
            benchmark=bool(self.stages.benchmarks),
            leading=frozenset(sorted(time_in, key=time_in.__getitem__)[-1:]),
            solves=frozenset((stage, event.name) for stage, event in solves),
            dwarfed=frozenset((stage.label, event.name) for stage in self._counted for event in stage.solvers_beside),
            idle=frozenset(s.label for s in self._counted if s.name not in self._solvers_of and not s.is_main),
            whole=frozenset(stage.label for stage in self._counted if self._needs_whole(stage)),
            set_up=frozenset((part.stage.label, part.event.name) for part in set_up if part.event),
            hides_set_up=any(self._time(part) is None for part in set_up),
        )

    def _set_up_beside(self, stage: StageEvents) -> list[Event]:
        return self.stages.set_up_outside_solver(stage) if self._solvers_of else []

    def _needs_whole(self, stage: StageEvents) -> bool:
        if solvers := self._solvers_of.get(stage.name):
            if solvers[0].time is None:
                return synchronises_its_stages(self.report)
            return not stage.is_solve_only and (stage.has_tangled_solvers or self.stages.solver_is_too_short(stage))
        if self.stages.benchmarks:
            return True
        if (stage.time or 0) <= NEGLIGIBLE * (self.report.time or 0) or self.stages.set_up(stage):
            return False
        # A shorter one may have been pushed from a callback of the main stage's solver.
        if any((stage.time or 0) <= (around.time or 0) for around in self._solvers_of.get(MAIN_STAGE, ())):
            return False
        return stage.is_named_a_solve or (bool(self._solvers_of) and stage.may_hide_a_solver)

    def _default_parts(self, choice: Choice) -> list[Part]:
        parts = []
        for stage in self._counted:
            if stage.label in choice.whole:
                parts.append(Part(stage, None))
                continue
            if not choice.leaves_out_set_up:
                parts += [Part(stage, event) for event in self._set_up_beside(stage)]
            parts += [Part(stage, solver) for solver in self._solvers_of.get(stage.name, ())]
        found = {part.event.name for part in parts if part.event}
        replaced = any(part.stage.label in choice.replacing_solver for part in parts)
        if choice.solver and choice.solver not in found and not replaced:
            raise NoTime(f"the other logs are timed by {choice.solver}, and this one has none; choose a metric")
        if choice.whole and not parts:
            raise NoTime(f"the other logs are timed in the stage {min(choice.whole)!r}, and this one has none")
        return parts

    # ---- The user's metric ----

    def _asked_parts(self) -> list[Part]:
        stages = [self._asked_stage(name) for name in self.metric.all_stages]
        if not self.metric.all_events:
            return [Part(stage, None) for stage in stages]
        parts = []
        for name in self.metric.all_events:
            holders = [stage for stage in stages if name in stage.events] if stages else self._holders(name)
            # Only block preconditioners have this event, so a sum that has it must do without it too.
            if not holders and (name != "PCSetUpOnBlocks" or len(self.metric.all_events) == 1):
                known = {event for stage in stages or self.stages.by_name.values() for event in stage.events}
                where = f" in the stage {' or '.join(repr(stage.name) for stage in stages)}" if stages else ""
                raise NoTime(f"the log has no event {name}{where}; {suggest(name, known)}")
            parts += [Part(stage, stage.events[name]) for stage in holders]
        return parts

    def _asked_stage(self, name: str) -> StageEvents:
        # ex13's stage has had two names, and does not exist with -benchmark_it 0.
        is_solve_only = name in SOLVE_ONLY and self.metric.all_events == ("KSPSolve",)
        for candidate in (name, *SOLVE_ONLY, MAIN_STAGE) if is_solve_only else (name,):
            if candidate in self.stages.by_name:
                return self.stages.by_name[candidate]
        raise NoTime(f"the log has no stage {name!r}; {suggest(name, filter(None, self.stages.by_name))}")

    def _holders(self, event: str) -> list[StageEvents]:
        """With no stage named: the benchmark stages, else all but the warm-up, else wherever the event is."""
        everywhere = list(self.stages.by_name.values())
        outer = {stage.name for stage in self.stages.outer}
        inner = [] if event in _CONTAINERS else [stage for stage in everywhere if stage.name not in outer]
        last_resort = [stage for stage in everywhere if not is_petsc_own(stage.name)]
        for stages in (self.stages.benchmarks, self.stages.working + inner, last_resort):
            if holders := [stage for stage in stages if event in stage.events]:
                return holders
        return []

    # ---- Reading the times ----

    def _time(self, part: Part) -> float | None:
        if part.event is None:
            waited = not self.is_unsynchronised or synchronises_its_stages(self.report)
            return self.stages.whole_time(part.stage) if waited else None
        if not self.is_unsynchronised or part.event.name in SYNCHRONISED_EVENTS:
            return part.event.time
        if self.twin and part.is_set_up:
            event = self.twin.report.event(part.stage.name, part.event.name)
            return event.time if event else None
        return None

    def _required_time(self, part: Part) -> float:
        if (time := self._time(part)) is not None:
            return time
        what = part.event.name if part.event else f"the stage {part.stage.name!r}"
        if self.is_unsynchronised or part.event:
            raise Unsynchronised(
                f"{what} has no time: on a GPU it needs -log_view_gpu_time. "
                f"Without that, only {', '.join(SYNCHRONISED_EVENTS)} wait for the device"
            )
        raise NoTime(f"the log gives no time for {what}")

    def _with_set_up(self, parts: list[Part], times: list[float], main: Part) -> Timing:
        time = sum(times)
        # Where the timed solve does its set-up again, that of a warm-up is no part of its cost.
        redone = "PCSetUp" in main.stage.events
        timed_stages = {part.stage.name for part in parts}
        stages = [stage for stage in self.stages.outer if stage.name in timed_stages or not redone]
        set_up = [Part(stage, event) for stage in stages for event in self.stages.set_up(stage)]
        setup = self._sum(set_up)
        in_time = sum(seconds for part, seconds in zip(parts, times, strict=True) if part.is_set_up)
        timing = Timing(time, main, parts, setup if set_up else None, in_time, time, None)

        solver = main.event or main.stage.solver
        if not solver or solver.name not in SOLVERS:
            return timing
        left_out = self._sum(self._set_up_left_out(parts, stages))
        if left_out is None:
            return replace(timing, to_solution=None)
        if solver.name not in LINEAR_SOLVERS or setup is None:
            return replace(timing, to_solution=time + left_out)
        solves = [part.event or part.stage.solver for part in parts if not part.is_set_up]
        one_solve = max(time + left_out - setup, 0) / (sum(event.count or 1 for event in solves if event) or 1)
        # A benchmark repeats a solve that a user would do once.
        is_repeated = is_benchmark(main.stage.name) and not redone
        return replace(timing, to_solution=setup + one_solve if is_repeated else time + left_out, one_solve=one_solve)

    def _set_up_left_out(self, parts: list[Part], stages: list[StageEvents]) -> list[Part]:
        counted = {(part.stage.name, part.event.name if part.event else None) for part in parts}
        timed_stages = {name for name, _ in counted}
        left_out = []
        for stage in (stage for stage in stages if (stage.name, None) not in counted):
            is_timed = stage.name in timed_stages
            events = self.stages.set_up_outside_solver(stage) if is_timed else self.stages.set_up(stage)
            left_out += [Part(stage, event) for event in events if (stage.name, event.name) not in counted]
        return left_out

    def _sum(self, parts: list[Part]) -> float | None:
        times = [self._time(part) for part in parts]
        return None if None in times else sum(time or 0.0 for time in times)
