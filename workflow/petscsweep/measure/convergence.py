"""Whether a run solved its problem, from what its solvers printed and from the options that make them print."""

import re
from typing import NamedTuple

from petscsweep.logs.records import Ending, Report
from petscsweep.logs.stage_names import is_petsc_own
from petscsweep.measure.results import ADAPTED_STEPS
from petscsweep.measure.stages import Stages
from petscsweep.model.states import Converged
from petscsweep.paths import script_module

_EVENTS = {"ts": "TSStep", "tao": "TaoSolve", "eps": "EPSSolve", "snes": "SNESSolve", "ksp": "KSPSolve"}
_WATCH = re.compile(r"-(\w*?)(ksp|snes|tao|eps)_converged_reason")
_OWN_NAME = re.compile(r"(?:ksp|pc|snes|ts|tao|eps)_(?!(?:\w*_)?(?:ksp|pc|snes|tao|eps)_).*")
_OFF = ("0", "false", "no", "off")
_DEFAULT_MAX_IT = 10_000
_INEXACT = ("none", "jacobi", "pbjacobi", "vpbjacobi", "sor", "ilu", "icc", "gamg", "hypre", "ml", "mg", "eisenstat")
_ADAPTIVE = ("arkimex", "rk", "rosw", "bdf", "glee", "dirk", "eimex", "glle", "sundials")
_DIRECT = ("lu", "cholesky", "qr", "svd", "redundant")


class Convergence(NamedTuple):
    converged: Converged
    fixed_work: bool = False  # linear solves stopped short, which still makes a scaling series
    failure: str | None = None  # any other divergence
    doubt: int = 0  # above 0, nothing held it to the problem's goal. Only the least doubtful rivals are ranked.


_FIXED_WORK = Convergence(Converged.NO, fixed_work=True)


def convergence_of(stages: Stages) -> Convergence:
    report = stages.report
    calls = dict.fromkeys(_EVENTS, 0)
    for stage in stages.outer:
        for solver, event in _EVENTS.items():
            if event in stage.events:
                calls[solver] += stage.events[event].count or 1
    failures = [ending for ending in report.output.endings if ending.failed]
    watched = _watched(report)
    # A prefixed solver that stops more often than KSPSolve was called lies inside another.
    failures = [e for e in failures if not (e.solver == "ksp" and e.prefix and e.count > calls["ksp"] > 0)]
    if on_their_own := [ending for ending in failures if _stands_alone(ending, report, calls)]:
        return _of_linear_solves(report, on_their_own + [e for e in failures if e.solver != "ksp"], calls, watched)
    if calls["ts"]:
        return _of_time_stepping(report, failures, calls, watched)
    outermost = next((solver for solver in _EVENTS if calls[solver]), "ksp")
    # A nonlinear solver that takes one step adds no test of its own to the linear solver's.
    one_step = "ksponly" in _values(report, "snes_type") or calls["ksp"] == calls["snes"]
    if outermost != "ksp" and not (outermost == "snes" and one_step):
        if own := [ending for ending in failures if ending.solver == outermost]:
            return _failed(own[0])
        if "skip" in _values(report, "snes_convergence_test"):
            return _FIXED_WORK
        if outermost in watched:
            return Convergence(Converged.YES)
    found = _of_linear_solves(report, failures, calls, watched, is_outermost=outermost == "ksp" or one_step)
    return found._replace(doubt=1) if "ksponly" in _values(report, "snes_type") else found


def _stands_alone(ending: Ending, report: Report, calls: dict[str, int]) -> bool:
    """A linear solver that no nonlinear one answers for, such as a projection between explicit time steps."""
    if ending.solver != "ksp" or calls["eps"]:
        return False
    if calls["snes"]:
        return f"-{ending.prefix}snes_converged_reason" in report.unused_options
    return not calls["tao"]


def _failed(ending: Ending) -> Convergence:
    return Convergence(
        Converged.NO, failure=ending.reason + (f" in the solver {ending.prefix}" if ending.prefix else "")
    )


def _of_time_stepping(report: Report, failures: list[Ending], calls: dict[str, int], watched: set[str]) -> Convergence:
    """A time stepper answers a failed solve with a shorter step, and ends the run with an error when it gives up."""
    if gave_up := [ending for ending in failures if ending.solver in ("ts", "tao")]:
        return _failed(gave_up[0])
    if report.output.blown_up:
        return Convergence(Converged.NO, failure=f"the time integration ended with {report.output.blown_up!r}")
    nonlinear = [ending for ending in failures if ending.solver == "snes"]
    silent = any(value in _OFF for value in _values(report, "ts_error_if_step_fails"))
    if nonlinear and (silent or sum(ending.count for ending in nonlinear) >= calls["snes"] > 0):
        return _failed(nonlinear[0])
    if calls["tao"] and "tao" not in watched:
        return Convergence(Converged.UNKNOWN)
    if report.output.fixed_work and not nonlinear and calls["ksp"] <= calls["snes"]:
        return _FIXED_WORK
    inner = next((solver for solver in ("snes", "ksp") if calls[solver]), None)
    converged = Converged.YES if inner in (None, *watched) or report.output.facts else Converged.UNKNOWN
    if str(calls["ts"]) in _values(report, "ts_max_steps"):  # it may have stopped short of the final time
        return Convergence(converged, doubt=ADAPTED_STEPS if _adapts_its_steps(report) else 1)
    return Convergence(converged)


def _adapts_its_steps(report: Report) -> bool:
    """Such a stepper reaches another time than its rivals in the same number of steps."""
    adaptor = _values(report, "ts_adapt_type")
    return adaptor != ["none"] if adaptor else any(name in _ADAPTIVE for name in _values(report, "ts_type"))


def _of_linear_solves(
    report: Report, failures: list[Ending], calls: dict[str, int], watched: set[str], *, is_outermost: bool = True
) -> Convergence:
    at_limit = [ending for ending in failures if (ending.solver, ending.reason) == ("ksp", "DIVERGED_ITS")]
    passed_on = "DIVERGED_LINEAR_SOLVE" if at_limit and "ksponly" in _values(report, "snes_type") else None
    if others := [ending for ending in failures if ending not in at_limit and ending.reason != passed_on]:
        return _failed(others[0])
    if at_limit or report.output.facts.get("fixed_work") is True:
        return _FIXED_WORK
    if not (calls["ksp"] and is_outermost):
        return Convergence(Converged.UNKNOWN)
    if untested := _without_a_test(report, calls["ksp"]):
        return untested
    is_watched = "ksp" in watched or "snes" in watched or report.output.facts.get("fixed_work") is False
    limit_counts_as_converged = any(value not in _OFF for value in _values(report, "ksp_converged_maxits"))
    if (limit_counts_as_converged or not is_watched) and _ran_to_limit(report, calls["ksp"]):
        return _FIXED_WORK
    return Convergence(Converged.YES if is_watched else Converged.UNKNOWN)


def _without_a_test(report: Report, solves: int) -> Convergence | None:
    """Some solvers report convergence without having looked at the residual."""
    reasons = {ending.reason for ending in report.output.endings if ending.solver == "ksp"}
    if reasons and "CONVERGED_ITS" not in reasons:
        return None
    if "none" in _values(report, "ksp_norm_type") or "skip" in _values(report, "ksp_convergence_test"):
        return _FIXED_WORK
    options, applications = report.options or {}, _applications(report)
    methods = {name.removesuffix("ksp_type"): value for name, value in _outer_options(report, "ksp_type")}
    # With no option to say so, one application of the preconditioner for each solve shows it.
    default = "preonly" if applications == solves else None
    prefixes = {name.removesuffix("pc_type") for name, _ in _outer_options(report, "pc_type")} | methods.keys()
    for prefix in sorted(prefixes):
        method, preconditioner = methods.get(prefix, default), options.get(f"{prefix}pc_type")
        if method in ("preonly", "none") and preconditioner not in _DIRECT:
            has_direct_parts = any(value in _DIRECT for value in options.values())
            if preconditioner in _INEXACT or (preconditioner in ("bjacobi", "asm") and not has_direct_parts):
                return _FIXED_WORK
            if prefix in methods and not _factors_exactly(report):
                return Convergence(Converged.UNKNOWN, doubt=1)
        # Richardson hands all its iterations to a preconditioner that can do them, and takes its word for the result.
        if method == "richardson" and (not applications or preconditioner in ("mg", "gamg", "ml")):
            return _FIXED_WORK if preconditioner == "sor" or reasons else Convergence(Converged.UNKNOWN, doubt=1)
    return None


def _factors_exactly(report: Report) -> bool:
    """For a direct solver that the program chose in its code."""
    has_no_choice = not _values(report, "pc_type")
    return has_no_choice and any(event.name in ("MatLUFactorSym", "MatCholFctrSym") for event in report.events)


def _ran_to_limit(report: Report, solves: int) -> bool:
    """An iteration applies the preconditioner once, and a start or restart once more."""
    given = _values(report, "ksp_max_it")
    limit = int(given[0]) if given and given[0].isdecimal() else _DEFAULT_MAX_IT
    return limit > 1 and limit <= _applications(report) / solves <= limit * 1.04 + 2


def _applications(report: Report) -> int:
    return sum(event.count or 0 for event in report.events if event.name == "PCApply" and not is_petsc_own(event.stage))


def _watched(report: Report) -> set[str]:
    """The kinds of solver whose failure would have been printed."""
    watched = {ending.solver for ending in report.output.endings if not ending.failed}
    options = report.options or {}
    if "-options_left" in options:  # else an option in the table may never have been read
        for name, value in options.items():
            found = _WATCH.fullmatch(name)
            if found and value in (None, "::failed") and _was_read_by_outer_solver(report, name):
                watched.add(found[2])
    return watched


def _was_read_by_outer_solver(report: Report, option: str) -> bool:
    prefix = _OWN_NAME.sub("", option[1:])
    return option not in report.unused_options and not script_module("solver_watch").is_inner(prefix)


def _outer_options(report: Report, ending: str) -> list[tuple[str, str]]:
    matching = [(name, value) for name, value in (report.options or {}).items() if name.endswith(ending)]
    return [(name, (value or "").lower()) for name, value in matching if _was_read_by_outer_solver(report, name)]


def _values(report: Report, ending: str) -> list[str]:
    return [value for _, value in _outer_options(report, ending)]
