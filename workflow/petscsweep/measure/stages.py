"""Where a report's solves are: the stages that count, and the solver and set-up in each."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from petscsweep.logs.records import Event, Report
from petscsweep.logs.stage_names import MAIN_STAGE, MG_APPLY, SOLVE_ONLY, is_benchmark, is_petsc_own, is_warm_up
from petscsweep.model.events import EIGEN_SET_UP, LINEAR_SOLVERS, SET_UP_EVENTS, SOLVERS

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
    events: dict[str, Event]
    outermost: dict[str, Event] | None  # where the format shows nesting

    def __post_init__(self) -> None:
        self.label = self.name or MAIN_STAGE
        self.is_main = self.label == MAIN_STAGE
        # In PETSc's ex13 this stage is mostly residual evaluation, and the benchmark is KSPSolve alone.
        self.is_solve_only = self.name in SOLVE_ONLY and "KSPSolve" in self.events
        events = self.events if self.outermost is None else self.outermost
        self.solvers = [events[name] for name in SOLVERS if name in events]
        self.solver: Event | None = None  # the outermost one that is long enough to contain the others
        if self.solvers:
            longest = max(event.time or 0 for event in self.solvers)
            self.solver = next(event for event in self.solvers if event.time is None or event.time * SLACK >= longest)

    @property
    def separate_solvers(self) -> list[Event]:
        """The main solver, and any that is known to have run outside it, as a projection does after a time step."""
        if self.outermost is not None or not self.solver:
            return self.solvers
        sweeps = [event for event in self.solvers if event.name in ("TSStep", "TSAdjointStep")]
        if len(sweeps) > 1 and self.solvers[0] in sweeps:
            return sweeps
        outer, linear = self.solvers[0], self.events.get("KSPSolve")
        has_own_linear_solves = "SNESJacobianEval" in self.events or "STApply" in self.events
        if not linear or linear is outer or has_own_linear_solves:
            return [self.solver]
        # A solve inside an explicit step is part of every step.
        is_explicit = outer.name == "TSStep" and "SNESSolve" not in self.events
        is_rare = is_explicit and (linear.count or 0) < (outer.count or 0)
        return [outer, linear] if is_rare or self.has_room_for_both(outer, linear) else [self.solver]

    def has_room_for_both(self, outer: Event, other: Event) -> bool:
        """The stage has as much flop and time outside the one event as the other took."""
        own, flop = _summed_flop(other), self.flop or 0
        if not (self.time and _summed_flop(outer) and own > (SLACK - 1) * flop):
            return False
        has_flop = flop - _summed_flop(outer) >= 0.9 * own
        return has_flop and self.time - _shortest_time(outer) >= 0.9 * _shortest_time(other)

    @property
    def solvers_beside(self) -> list[Event]:
        """Those that are too short to contain the main solver, and may or may not overlap it."""
        earlier = self.solvers[: self.solvers.index(self.solver)] if self.solver else []
        return [event for event in earlier if event not in self.separate_solvers]

    @property
    def has_tangled_solvers(self) -> bool:
        """They overlap in part, so that no sum of events is the time spent solving."""
        main = (self.solver and self.solver.time) or 0
        return any((event.time or 0) > DWARFED * main for event in self.solvers_beside) or self._has_stray_linear_solves

    @property
    def _has_stray_linear_solves(self) -> bool:
        """Newton solves once for each Jacobian. More solves, with flop outside the solver, are the program's own."""
        linear, jacobians = self.events.get("KSPSolve"), self.events.get("SNESJacobianEval")
        if not (linear and jacobians and self.flop) or self.outermost is not None or linear in self.separate_solvers:
            return False
        inside = [_summed_flop(event) for event in self.separate_solvers]
        return (linear.count or 0) > (jacobians.count or 0) and all(inside) and sum(inside) < (1 - DWARFED) * self.flop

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
        events: defaultdict[str | None, dict[str, Event]] = defaultdict(dict)
        for event in report.events:
            events[event.stage].setdefault(event.name, event)
        totals: dict[str | None, tuple[float | None, float | None]] = {s.name: (s.time, s.flop) for s in report.stages}
        totals |= {name: (None if name else report.time, None) for name in events if name not in totals}
        self.by_name: dict[str | None, StageEvents] = {}
        for name, (time, flop) in totals.items():
            outermost = None if report.outermost is None else {e.name: e for e in report.outermost if e.stage == name}
            self.by_name[name] = StageEvents(name, time, flop, events[name], outermost)
        self.outer = self._outside_every_solve()  # their solves add up
        self.benchmarks = [stage for stage in self.outer if is_benchmark(stage.name)]

    def _outside_every_solve(self) -> list[StageEvents]:
        stages = [stage for stage in self.by_name.values() if not is_petsc_own(stage.name)]
        own_time = sum(stage.time or 0 for stage in self.by_name.values() if is_petsc_own(stage.name))
        spanning = [] if own_time else [stage for stage in stages if stage.solver_spans_stages]
        return [s for s in stages if not any(_lies_inside(s, other) for other in spanning)] if spanning else stages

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
        if eigen := [stage.events[name] for name in EIGEN_SET_UP if name in stage.events]:
            return eigen[:1]
        whole, blocks = stage.events.get("PCSetUp"), stage.events.get("PCSetUpOnBlocks")
        if not (whole and blocks):
            return [event for event in (whole, blocks) if event]
        if (self.report.release or (0, 0)) >= _BLOCKS_LEFT_SET_UP:
            return [whole, blocks]
        # Older releases log the blocks' work under both names.
        return [whole] if (whole.time or 0) * SLACK >= (blocks.time or 0) * 0.9 else [whole, blocks]

    def set_up_outside_solver(self, stage: StageEvents) -> list[Event]:
        if stage.outermost is not None:
            return [event for event in stage.outermost.values() if event.name in SET_UP_EVENTS]
        solvers = [event for event in stage.separate_solvers if event.name in LINEAR_SOLVERS] or stage.separate_solvers
        return [event for event in self.set_up(stage) if not any(self._is_inside(event, s, stage) for s in solvers)]

    def solver_is_too_short(self, stage: StageEvents) -> bool:
        """Whether the linear solves and their set-up take longer than the solver, so that some ran outside it."""
        solver, linear = stage.solver, stage.events.get("KSPSolve")
        if not (solver and linear) or linear in stage.separate_solvers or stage.outermost is not None:
            return False
        if (self.report.release or (0, 0)) < _BLOCKS_LEFT_SET_UP or self.set_up_outside_solver(stage):
            return False
        set_up = stage.events.get("PCSetUp")
        return bool(set_up) and _exceeds(sum(_shortest_time(e) for e in (linear, set_up) if e) * 0.9, solver.time)

    def _is_inside(self, set_up: Event, solver: Event, stage: StageEvents) -> bool:
        """The log does not show nesting. Time and flop can rule one answer out; else PETSc's source decides."""
        if _exceeds(set_up.time, solver.time) or _exceeds(_summed_flop(set_up), _summed_flop(solver)):
            return False
        if set_up.name in EIGEN_SET_UP:
            iterating = [stage.events[name] for name in ("STApply", "BVOrthogonalizeV") if name in stage.events]
            is_too_long = _exceeds(sum(map(_shortest_time, [set_up, *iterating])), solver.time)
            return not (is_too_long or stage.has_room_for_both(solver, set_up))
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
    return (inner.count or 0) >= (outer.count or 0) and not stage.solver_spans_stages


def _summed_flop(event: Event) -> float:
    return (event.total_mflops or 0) * 1e6 * (event.time or 0) if (event.total_mflops or 0) >= 50 else 0.0


def _shortest_time(event: Event) -> float:
    return (event.time or 0) / (event.time_ratio or 1)


def _exceeds(amount: float | None, limit: float | None) -> bool:
    return bool(amount and limit and amount > limit * SLACK)
