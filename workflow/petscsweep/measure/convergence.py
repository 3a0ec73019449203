"""Whether a run solved its problem, from what its solvers printed and from the options that make them print."""

import re
from collections import Counter
from typing import NamedTuple

from petscsweep.logs.records import Ending, Report
from petscsweep.measure.stages import Stages
from petscsweep.paths import script_module

YES, NO, UNKNOWN = "yes", "no", "unknown"

_EVENTS = {"ts": "TSStep", "tao": "TaoSolve", "eps": "EPSSolve", "snes": "SNESSolve", "ksp": "KSPSolve"}
_WATCH = re.compile(r"-(\w*?)(ksp|snes|tao|eps)_converged_reason")
_OFF = ("0", "false", "no", "off")
_DEFAULT_MAX_IT = 10_000
_INEXACT = ("none", "jacobi", "pbjacobi", "vpbjacobi", "sor", "ilu", "icc", "gamg", "hypre", "ml", "mg", "eisenstat")
_DIRECT = ("lu", "cholesky", "qr", "svd", "redundant")


class Convergence(NamedTuple):
    converged: str
    fixed_work: bool = False  # linear solves stopped short, which still makes a scaling series
    failure: str | None = None  # any other divergence


def convergence_of(stages: Stages) -> Convergence:
    report = stages.report
    calls = Counter[str]()
    for stage in stages.outer:
        for solver, event in _EVENTS.items():
            calls[solver] += (stage.events[event].count or 1) if event in stage.events else 0
    failures = [ending for ending in report.output.endings if ending.failed]
    watched = _watched(report)
    if calls["ts"]:
        return _of_time_stepping(report, failures, calls, watched)
    outermost = next((solver for solver in _EVENTS if calls[solver]), "ksp")
    # A nonlinear solver that takes one step adds no test of its own to the linear solver's.
    one_step = "ksponly" in _values(report, "snes_type") or calls["ksp"] == calls["snes"]
    if outermost != "ksp" and not (outermost == "snes" and one_step):
        if own := [ending for ending in failures if ending.solver == outermost]:
            return _failed(own[0])
        if "skip" in _values(report, "snes_convergence_test"):
            return Convergence(NO, fixed_work=True)
        if outermost in watched:
            return Convergence(YES)
    return _of_linear_solves(report, failures, calls, watched, is_outermost=outermost == "ksp" or one_step)


def _failed(ending: Ending) -> Convergence:
    return Convergence(NO, failure=ending.reason + (f" in the solver {ending.prefix}" if ending.prefix else ""))


def _of_time_stepping(report: Report, failures: list[Ending], calls: Counter[str], watched: set[str]) -> Convergence:
    """A time stepper answers a failed solve with a shorter step, and ends the run with an error when it gives up."""
    if gave_up := [ending for ending in failures if ending.solver in ("ts", "tao")]:
        return _failed(gave_up[0])
    nonlinear = [ending for ending in failures if ending.solver == "snes"]
    silent = any(value in _OFF for value in _values(report, "ts_error_if_step_fails"))
    if nonlinear and (silent or sum(ending.count for ending in nonlinear) >= calls["snes"] > 0):
        return _failed(nonlinear[0])
    if calls["tao"] and "tao" not in watched:
        return Convergence(UNKNOWN)
    if report.output.fixed_work and not nonlinear and calls["ksp"] <= calls["snes"]:
        return Convergence(NO, fixed_work=True)
    return Convergence(YES if "snes" in watched or not calls["snes"] or report.output.facts else UNKNOWN)


def _of_linear_solves(
    report: Report, failures: list[Ending], calls: Counter[str], watched: set[str], *, is_outermost: bool
) -> Convergence:
    # A prefixed solver that stops more often than KSPSolve was called lies inside another.
    failures = [e for e in failures if not (e.solver == "ksp" and e.prefix and e.count > calls["ksp"] > 0)]
    at_limit = [ending for ending in failures if (ending.solver, ending.reason) == ("ksp", "DIVERGED_ITS")]
    passed_on = "DIVERGED_LINEAR_SOLVE" if at_limit and "ksponly" in _values(report, "snes_type") else None
    if others := [ending for ending in failures if ending not in at_limit and ending.reason != passed_on]:
        return _failed(others[0])
    if at_limit or report.output.facts.get("fixed_work") is True:
        return Convergence(NO, fixed_work=True)
    if not (calls["ksp"] and is_outermost):
        return Convergence(UNKNOWN)
    if untested := _without_a_test(report):
        return untested
    if "ksp" in watched or "snes" in watched or report.output.facts.get("fixed_work") is False:
        return Convergence(YES)
    return Convergence(NO, fixed_work=True) if _ran_to_limit(report, calls["ksp"]) else Convergence(UNKNOWN)


def _without_a_test(report: Report) -> Convergence | None:
    """Some settings make PETSc report convergence without having looked at the residual."""
    if "none" in _values(report, "ksp_norm_type") or "skip" in _values(report, "ksp_convergence_test"):
        return Convergence(NO, fixed_work=True)
    options = report.options or {}
    for name, value in _outer_options(report, "ksp_type"):
        preconditioner = options.get(name.removesuffix("ksp_type") + "pc_type")
        if value in ("preonly", "none") and preconditioner not in _DIRECT:
            has_direct_parts = any(value in _DIRECT for value in options.values())
            inexact = preconditioner in _INEXACT or (preconditioner in ("bjacobi", "asm") and not has_direct_parts)
            return Convergence(NO, fixed_work=True) if inexact else Convergence(UNKNOWN)
    return None


def _ran_to_limit(report: Report, solves: int) -> bool:
    """An iteration applies the preconditioner once, and a start or restart once more."""
    given = _values(report, "ksp_max_it")
    limit = int(given[0]) if given and given[0].isdecimal() else _DEFAULT_MAX_IT
    applied = sum(event.count or 0 for event in report.events if event.name == "PCApply") / solves
    return limit > 1 and limit <= applied <= limit * 1.04 + 2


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
    prefix = re.split(r"(?:ksp|snes|ts|tao|eps)_(?!.*(?:ksp|snes|tao|eps)_)", option[1:])[0]
    return option not in report.unused_options and not script_module("solver_watch").is_inner(prefix)


def _outer_options(report: Report, ending: str) -> list[tuple[str, str]]:
    options = (report.options or {}).items()
    matching = [(name, value) for name, value in options if name.endswith((f"-{ending}", f"_{ending}"))]
    return [(name, (value or "").lower()) for name, value in matching if _was_read_by_outer_solver(report, name)]


def _values(report: Report, ending: str) -> list[str]:
    return [value for _, value in _outer_options(report, ending)]
