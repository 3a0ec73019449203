"""One metric for many logs. Each log gives an outline of itself, and the choice is made from all the outlines."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from petscsweep.logs.stage_names import MAIN_STAGE
from petscsweep.model.cells import Metric
from petscsweep.model.events import SOLVERS

Solve = tuple[str, str]  # a stage, and an event in it
MOST_NAMES = 3


class Outline(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one or more logs offer to be timed. It holds no times, so most logs of a case have the same."""

    has_logs: bool = True
    benchmark: bool = False  # the rest describes benchmark stages only
    leading: frozenset[str] = frozenset()  # the solver that takes most of a log's time
    solves: frozenset[Solve] = frozenset()
    dwarfed: frozenset[Solve] = frozenset()  # solvers beside a much longer one
    idle: frozenset[str] = frozenset()  # stages with no solver
    whole: frozenset[str] = frozenset()  # stages whose solving no event covers
    set_up: frozenset[Solve] = frozenset()  # set-up events outside their stage's solver
    hides_set_up: bool = False  # a GPU run, where PCSetUp has no time
    named: frozenset[str] = frozenset()  # the stages in which the user's own metric was found


class Choice(Struct, frozen=True, omit_defaults=True, gc=False):
    """How the time to solution is read from each log."""

    benchmark: bool = False
    solver: str | None = None  # a log that lacks it has no time
    whole: frozenset[str] = frozenset()
    replacing_solver: frozenset[str] = frozenset()  # of `whole`, those where other logs have that solver
    leaves_out_set_up: bool = False


class Timed(Struct, frozen=True):
    """What a case's times are times of. `stage` and `event` are given where there is just one."""

    name: str
    stage: str | None = None
    event: str | None = None


def merge(outlines: Iterable[Outline]) -> Outline:
    distinct = set(outlines)
    if len(distinct) == 1:
        return distinct.pop()
    chosen = [outline for outline in distinct if outline.benchmark] or list(distinct)
    if len(chosen) < 2:
        return chosen[0] if chosen else Outline(has_logs=False)
    fields = {}
    for name in Outline.__struct_fields__:
        values = [getattr(outline, name) for outline in chosen]
        fields[name] = any(values) if isinstance(values[0], bool) else frozenset().union(*values)
    return Outline(**fields)  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def choose(outline: Outline) -> Choice:
    solver = min(outline.leading, key=_depth, default=None)
    solving = {stage for stage, _ in outline.solves}
    # One stage, solved by PETSc in some logs and by another library in others, is comparable only as a whole.
    whole = outline.whole | (solving & outline.idle) | {stage for stage, _ in outline.solves & outline.dwarfed}
    replacing = frozenset(stage for stage, event in outline.solves if event == solver and stage in whole)
    return Choice(outline.benchmark, solver, frozenset(whole), replacing, outline.hides_set_up)


def _depth(solver: str) -> int:
    return SOLVERS.index(solver) if solver in SOLVERS else len(SOLVERS)


def timed_by(metric: Metric, outline: Outline) -> Timed:
    if not metric.is_default:
        stages = sorted(outline.named) or list(metric.all_stages)
        if not metric.all_events:
            return Timed(_stage_names(stages), _only(stages))
        where = f" in {_stage_names(stages)}" if stages and (metric.all_stages or stages != [MAIN_STAGE]) else ""
        return Timed(" + ".join(metric.all_events) + where, _only(stages), _only(metric.all_events))
    if not outline.has_logs:
        return Timed("the time to solution")
    choice = choose(outline)
    solves = {(stage, event) for stage, event in outline.solves if stage not in choice.whole}
    set_up = {part for part in outline.set_up if part[0] not in choice.whole and not choice.leaves_out_set_up}
    setting_up = sorted({event.removesuffix("OnBlocks") for _, event in set_up})
    events = sorted({event for _, event in solves}, key=_depth)
    by_event = sorted({stage for stage, _ in solves | set_up})
    parts = []
    if events or set_up:
        where = f" in {_stage_names(by_event)}" if by_event != [MAIN_STAGE] else ""
        parts.append(" + ".join([*setting_up, *events]) + where)
    if choice.whole:
        parts.append(("all of " if parts else "") + _stage_names(sorted(choice.whole)))
    name = ", and ".join(parts) or "the whole run"
    if choice.leaves_out_set_up:
        name += ", without set-up, which a GPU run times only with -log_view_gpu_time"
    return Timed(name, _only([*by_event, *choice.whole]), events[0] if events else None)


def _stage_names(names: list[str]) -> str:
    if len(names) > MOST_NAMES:
        return f"{len(names):,} stages"
    return ("stages " if len(names) > 1 else "stage ") + ", ".join(map(repr, names))


def _only(names: Iterable[str]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None
