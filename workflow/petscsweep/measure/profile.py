"""A run's timed seconds, split into parts that do not overlap.

A text report does not show which event lies inside which. So the split starts from the events that contain others,
and names a kernel only if it cannot lie inside one of them.
"""

from collections import defaultdict

from petscsweep.logs.records import Event
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import VECTOR_KERNELS, halo_events
from petscsweep.measure.stages import Stages
from petscsweep.measure.timing import Part, Timing
from petscsweep.model.events import LINEAR_SOLVERS, SOLVERS

OTHER = "other"
ROUNDING = 1.06  # means come from whole percentages, and a few calls fall outside the timed event

# The program's own functions. Each group lies inside the one before it.
_CALLBACKS = (
    ("TaoObjectiveEval", "TaoGradientEval", "TaoObjGradEval", "TaoHessianEval"),
    ("SNESFunctionEval", "SNESJacobianEval"),
    ("TSFunctionEval", "TSJacobianEval"),
)
_SWEEPS = ("VecPointwiseMult", "MatSolve", "MatSOR")  # all that a one-level preconditioner does
_PRODUCTS = ("MatMult", "MatMultAdd", "MatMultTranspose", "MatMatMultNum")
_VECTOR_WORK = (
    *VECTOR_KERNELS, "VecMDot", "VecMTDot", "VecDotNorm2", "VecMAXPY", "VecWAXPY", "VecAXPBYCZ", "VecScale",
    "VecReduceArith", "VecReduceComm", "VecReduceEnd",
)  # fmt: skip


def profile_of(stages: Stages, timing: Timing) -> dict[str, float]:
    """Mean seconds per rank, which add up to the metric. Empty if nothing in it can be named."""
    split: defaultdict[str, float] = defaultdict(float)
    for part in timing.parts:
        seconds = (part.event.time if part.event else stages.whole_time(part.stage)) or 0
        if part.event and part.event.name not in SOLVERS:
            split[_name_of(part.event)] += seconds
        else:
            for name, own in _inside(stages, part, seconds).items():
                split[name] += own
    whole = max(timing.time, sum(split.values()))
    named = {name: seconds * timing.time / whole for name, seconds in split.items() if seconds}
    return named and named | {OTHER: max(timing.time - sum(named.values()), 0.0)}


def _name_of(event: Event) -> str:
    return "PCSetUp" if event.name == "PCSetUpOnBlocks" else event.name


def _inside(stages: Stages, part: Part, seconds: float) -> dict[str, float]:
    focus = Focus(stages.report, part.stage.name, part.event, seconds)
    split: dict[str, float] = {}
    left = seconds
    for event in _containers(stages, part, focus):
        own = min(focus.mean_time(event), left)
        split[_name_of(event)] = split.get(_name_of(event), 0) + own
        left -= own
    kernels = _kernels_beside(focus)
    for names in (list(kernels), [name for name in kernels if name not in _PRODUCTS]):
        if sum(kernels[name] for name in names) <= left + (ROUNDING - 1) * seconds:
            return split | {name: kernels[name] for name in names}
    return split


def _containers(stages: Stages, part: Part, focus: Focus) -> list[Event]:
    events, set_up = focus.events, stages.set_up(part.stage)
    if part.event:
        set_up = [event for event in set_up if event not in stages.set_up_outside_solver(part.stage)]
    is_linear = part.event and part.event.name in LINEAR_SOLVERS
    groups = () if is_linear else ([events[name] for name in names if name in events] for names in _CALLBACKS)
    callbacks = max(groups, key=lambda group: sum(event.time or 0 for event in group), default=[])
    return [*callbacks, *([events["PCApply"]] if "PCApply" in events else []), *set_up]


def _kernels_beside(focus: Focus) -> dict[str, float]:
    """Multigrid and field splits call the same kernels as the Krylov method does, so then none can be told apart."""
    events = focus.events
    applied = events.get("PCApply")
    if applied and (applied.flop or 0) > ROUNDING * sum(events[name].flop or 0 for name in _SWEEPS if name in events):
        return {}
    names = [name for name in (*_PRODUCTS, *_VECTOR_WORK) if name in events and not (applied and name in _SWEEPS)]
    if applied and "MatMatMultNum" in names:  # it belongs to the set-up
        names.remove("MatMatMultNum")
    kernels = {name: focus.mean_time(events[name]) for name in names}
    if (focus.report.options or {}).get("-method") == "resident":  # the bundled SpMM, which fetches rows beforehand
        kernels["halo exchange"] = sum(map(focus.mean_time, halo_events(focus)))
    return kernels
