"""Where a report's solves are: the stages that count, and the solver and set-up in each."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from petscsweep.logs.records import Event, Report
from petscsweep.logs.stages import MAIN_STAGE, MG_APPLY, is_benchmark, is_petsc_own, is_warm_up
from petscsweep.measure.names import LINEAR_SOLVERS, SET_UP_EVENTS, SOLVERS

SLACK = 1.03  # times are maxima over ranks, and flop has three digits
DWARFED = 0.1  # of the time of the stage's main solver

_SET_UP_LEFT_SOLVE = (3, 15)
_BLOCKS_LEFT_SET_UP = (3, 22)
_NOT_SOLVING = re.compile(
    r"assembl|mesh|grid|partition|distribut|read|load|input|output|writ|save|dump|check|(?<![a-z])i[/_ -]?o(?![a-z])"
    r"|init|start|creat|build|set[ _-]?up|prelim|prep|pre-?proc|post|destr|clean|final|view|vis|plot|monitor|diagnos"
    r"|error|verif|residual|function|jacobian|rhs|update|mat(?![a-qs-z])|main",
    re.IGNORECASE,
)
_ASSEMBLY_OR_FILES = re.compile(r"DM|Mat(Assembly|Set|Load|View)|Vec(Load|View)")


@dataclass
class StageEvents:
    name: str | None
    time: float | None  # without the stages pushed inside it
    flop: float | None
    events: dict[str, Event] = field(default_factory=dict)

    @property
    def is_main(self) -> bool:
        return self.name in (None, MAIN_STAGE)

    @cached_property
    def solvers(self) -> list[Event]:
        return [self.events[name] for name in SOLVERS if name in self.events]

    @cached_property
    def solver(self) -> Event | None:
        """The outermost one that is long enough to contain the others."""
        longest = max((event.time or 0 for event in self.solvers), default=0)
        return next((event for event in self.solvers if event.time is None or event.time * SLACK >= longest), None)

    @property
    def solvers_beside(self) -> list[Event]:
        """Those that can neither contain the main solver nor lie inside it."""
        return self.solvers[: self.solvers.index(self.solver)] if self.solver else []

    @property
    def has_rival_solvers(self) -> bool:
        main = (self.solver and self.solver.time) or 0
        return any((event.time or 0) > DWARFED * main for event in self.solvers_beside)

    @property
    def is_named_a_solve(self) -> bool:
        return "solv" in (self.name or "").lower() and not _NOT_SOLVING.search(self.name or "")

    @property
    def may_hide_a_solver(self) -> bool:
        """A solver called outside PETSc logs no event and no flop, so only its stage shows it."""
        if self.is_main or self.solver or self.flop or _NOT_SOLVING.search(self.name or ""):
            return False
        return not any(name in SET_UP_EVENTS or _ASSEMBLY_OR_FILES.match(name) for name in self.events)

    @property
    def solver_spans_stages(self) -> bool:
        """An event's time includes the stages pushed inside it, and a stage's does not."""
        solver = self.solver
        if not (solver and solver.time and self.time):
            return False
        shortest = solver.time / solver.time_ratio if solver.time_ratio else 0
        return shortest > self.time * SLACK or _exceeds(_summed_flop(solver), self.flop)


class Stages:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.by_name: dict[str | None, StageEvents] = {}
        for stage in report.stages:
            self.by_name[stage.name] = StageEvents(stage.name, stage.time, stage.flop)
        events: defaultdict[str | None, dict[str, Event]] = defaultdict(dict)
        for event in report.events:
            events[event.stage].setdefault(event.name, event)
        for name, own in events.items():
            time = None if name else report.time
            self.by_name.setdefault(name, StageEvents(name, time, None)).events = own

    @cached_property
    def outer(self) -> list[StageEvents]:
        """The stages that lie inside no solve. Their solves add up."""
        stages = [stage for stage in self.by_name.values() if not is_petsc_own(stage.name)]
        own_time = sum(stage.time or 0 for stage in self.by_name.values() if is_petsc_own(stage.name))
        spanning = [] if own_time else [stage for stage in stages if stage.solver_spans_stages]
        return [stage for stage in stages if not any(_lies_inside(stage, other) for other in spanning)]

    @cached_property
    def benchmarks(self) -> list[StageEvents]:
        return [stage for stage in self.outer if is_benchmark(stage.name)]

    @cached_property
    def working(self) -> list[StageEvents]:
        """Without the warm-up, unless every solve is there."""
        stages = [stage for stage in self.outer if not is_warm_up(stage.name)]
        only_warms_up = not any(stage.solver for stage in stages) and any(stage.solver for stage in self.outer)
        return self.outer if only_warms_up and not self.benchmarks else stages

    def whole_time(self, stage: StageEvents) -> float | None:
        """-pc_mg_log moves multigrid's time to a stage of its own. It is given back to those that called it."""
        moved = self.by_name.get(MG_APPLY)
        if stage.time is None or not (moved and moved.time) or moved is stage:
            return stage.time
        applying = {s.name: s.events["PCApply"].time or 0 for s in self.outer if "PCApply" in s.events}
        return stage.time + moved.time * applying.get(stage.name, 0) / (sum(applying.values()) or 1)

    def set_up(self, stage: StageEvents) -> list[Event]:
        """The set-up events of a stage that do not contain one another."""
        whole, blocks = map(stage.events.get, SET_UP_EVENTS)
        if not (whole and blocks):
            return [event for event in (whole, blocks) if event]
        if (self.report.release or _BLOCKS_LEFT_SET_UP) >= _BLOCKS_LEFT_SET_UP:
            return [whole, blocks]
        # Older releases log the blocks' work under both names.
        return [whole] if (whole.time or 0) * SLACK >= (blocks.time or 0) * 0.9 else [whole, blocks]

    def set_up_outside_solver(self, stage: StageEvents) -> list[Event]:
        solver = stage.solver
        return [event for event in self.set_up(stage) if not (solver and self._is_inside(event, solver, stage))]

    def _is_inside(self, set_up: Event, solver: Event, stage: StageEvents) -> bool:
        """The log does not show nesting. Time and flop can rule one answer out; else PETSc's source decides."""
        if _exceeds(set_up.time, solver.time) or _exceeds(_summed_flop(set_up), _summed_flop(solver)):
            return False
        if solver.name not in LINEAR_SOLVERS:
            return True
        together = _summed_flop(set_up) + _summed_flop(solver)
        if self._lacks_room(set_up, solver, stage) or (not self._has_own_stages and _exceeds(together, stage.flop)):
            return True
        if stage.flop and _summed_flop(set_up) > 2 * (SLACK - 1) * stage.flop:
            return False
        if set_up.name == "PCSetUpOnBlocks":
            # The outer solver calls it once before each solve. Further calls are from inner solvers.
            splits = any(value == "fieldsplit" for value in (self.report.options or {}).values())
            return (set_up.count or 0) > (solver.count or 0) and not splits
        return (self.report.release or _SET_UP_LEFT_SOLVE) < _SET_UP_LEFT_SOLVE

    def _lacks_room(self, set_up: Event, solver: Event, stage: StageEvents) -> bool:
        """Whether the stage is too short for one to have followed the other."""
        whole, own, solving = self.whole_time(stage), _shortest_time(set_up), _shortest_time(solver)
        if whole and (self.report.release or (0, 0)) < _BLOCKS_LEFT_SET_UP:  # they often nest, so less proof will do
            return solving + own / 2 > whole
        return _exceeds(solving + own, whole)

    @cached_property
    def _has_own_stages(self) -> bool:
        return any(map(is_petsc_own, self.by_name))


def _lies_inside(stage: StageEvents, spanning: StageEvents) -> bool:
    outer, inner = spanning.solver, stage.solver
    if stage is spanning or stage.is_main or not outer or (stage.time or 0) > (outer.time or 0):
        return False
    if not inner:
        return True
    if inner.name != outer.name:
        return SOLVERS.index(inner.name) > SOLVERS.index(outer.name)
    return (inner.count or 0) > (outer.count or 0)


def _summed_flop(event: Event) -> float:
    return (event.total_mflops or 0) * 1e6 * (event.time or 0) if (event.total_mflops or 0) >= 50 else 0.0


def _shortest_time(event: Event) -> float:
    return (event.time or 0) / (event.time_ratio or 1)


def _exceeds(amount: float | None, limit: float | None) -> bool:
    return bool(amount and limit and amount > limit * SLACK)
