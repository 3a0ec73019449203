"""A run's timed seconds, split into parts that do not overlap.

A text report does not show which event lies inside which. So the split starts from the events that contain others,
and names a kernel only if it cannot lie inside one of them.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterator

from petscsweep.logs.records import Event
from petscsweep.measure.focus import Focus
from petscsweep.measure.kernels import VECTOR_KERNELS, halo_events
from petscsweep.measure.stages import Stages
from petscsweep.measure.timing import Part, Timing
from petscsweep.model.events import LINEAR_SOLVERS, SOLVERS

OTHER = "other"
ROUNDING = 1.06  # means come from whole percentages, and a few calls fall outside the timed event

KRYLOV = "rest of KSPSolve"  # its products and vector work, where those cannot be told from the preconditioner's
# The program's own functions. A time stepper's are called by its Newton solver's, so the longer of the two counts.
_JACOBIANS = ("SNESJacobianEval", "TSJacobianEval")
_FUNCTIONS = ("SNESFunctionEval", "TSFunctionEval")
_OF_AN_OPTIMISER = {  # with the names that PETSc 3.25 gave them
    "objective": ("TaoObjectiveEval", "TaoTermObjEval"),
    "gradient": ("TaoGradientEval", "TaoTermGradEval"),
    "objective and gradient": ("TaoObjGradEval", "TaoTermObjGrad"),
    "Hessian": ("TaoHessianEval", "TaoTermHessEval"),
}
_MATRIX_FREE = "MatMult MF"  # it calls the function, from inside the linear solve
_SWEEPS = ("VecPointwiseMult", "MatSolve", "MatSOR")  # all that a one-level preconditioner does
_PRODUCTS = ("MatMult", "MatMultAdd", "MatMultTranspose", "MatMatMultNum")
_VECTOR_WORK = (
    *VECTOR_KERNELS, "VecMDot", "VecMTDot", "VecDotNorm2", "VecMAXPY", "VecWAXPY", "VecAXPBYCZ", "VecScale",
    "VecReduceArith", "VecReduceComm", "VecReduceEnd",
)  # fmt: skip
_REPEATS_ANOTHER = re.compile(r"User time|PCSetUp_|PCGAMG|\s*GAMG")  # the whole run, and the steps of PCSetUp
_BEFORE_OR_AFTER = re.compile(r"Load|View|DMCreate|Distrib|Partition|Refine|Prealloc")
_OF_A_LINEAR_SOLVE = re.compile(r"(KSP|PC|MG|SF|Mat|Vec)(?!Assembly|SetVal|SetPreall|SetGraph)")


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


def may_lie_inside(event: str, timed: str | None, parts: Container[str]) -> bool:
    """By its name. `timed` is None for a whole stage, and `parts` are those of the run's profile."""
    if event in SOLVERS or event == timed or _REPEATS_ANOTHER.match(event):
        return False
    if timed and (_BEFORE_OR_AFTER.search(event) or (event.startswith("PCSetUp") and "PCSetUp" not in parts)):
        return False
    return timed not in LINEAR_SOLVERS or bool(_OF_A_LINEAR_SOLVE.match(event))


def _name_of(event: Event) -> str:
    return "PCSetUp" if event.name == "PCSetUpOnBlocks" else event.name


def _inside(stages: Stages, part: Part, seconds: float) -> dict[str, float]:
    focus = Focus(stages.report, part.stage.name, part.event, seconds)
    split: dict[str, float] = {}
    left = seconds
    for name, time in _containers(stages, part, focus):
        split[name] = split.get(name, 0) + min(time, left)
        left -= min(time, left)
    kernels = _kernels_beside(focus)
    if kernels and sum(kernels.values()) <= left + (ROUNDING - 1) * seconds:
        return split | kernels
    if (linear := focus.events.get("KSPSolve")) and "PCApply" in split:
        solving = seconds if part.event is linear else focus.mean_time(linear)
        split[KRYLOV] = max(min(solving - split["PCApply"], left), 0)
    return split


def _containers(stages: Stages, part: Part, focus: Focus) -> Iterator[tuple[str, float]]:
    """PCApply comes last and gets what is left, since an inner solver is set up inside its first call."""

    def longest(*names: str) -> float:
        return max((focus.mean_time(focus.events[name]) for name in names if name in focus.events), default=0)

    outside = stages.set_up_outside_solver(part.stage) if part.event else []
    for event in stages.set_up(part.stage):
        if event not in outside:
            yield _name_of(event), focus.mean_time(event)
    if not (part.event and part.event.name in LINEAR_SOLVERS):
        if any(longest(*names) for names in _OF_AN_OPTIMISER.values()):
            yield from ((title, longest(*names)) for title, names in _OF_AN_OPTIMISER.items())
        else:
            yield "Jacobian", longest(*_JACOBIANS)
            if _MATRIX_FREE not in focus.events:
                yield "function", max(longest(*_FUNCTIONS) - longest(*_colouring(focus)), 0)
    if "PCApply" in focus.events:
        yield "PCApply", longest("PCApply")


def _colouring(focus: Focus) -> list[str]:
    """A Jacobian by differences calls the function, and some versions log those calls under both names."""
    calls = [(focus.events[name].count or 0) if name in focus.events else 0 for name in ("MatFDColorFunc", *_FUNCTIONS)]
    return ["MatFDColorFunc"] if calls[0] < max(calls[1:]) else []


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
