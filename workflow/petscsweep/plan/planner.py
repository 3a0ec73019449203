"""What a planner is asked and what it answers, and the planners of a full sweep and of a smoke test."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from petscsweep.measure.results import has_runs_to_come
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell
from petscsweep.model.states import Outcome, Status
from petscsweep.plan.cost import check_budget
from petscsweep.plan.packing import Job, pack
from petscsweep.study.load import Study


@dataclass(frozen=True)
class Request:
    cells: Sequence[Cell]
    again: frozenset[str] = frozenset()  # digests of those that start over even if they are finished
    keep_stale: bool = False

    def is_met(self, snapshot: Snapshot, stale_before: Container[str]) -> bool:
        """A cell whose program changed while it ran is stale, and so is not done."""
        kept = stale_before if self.keep_stale else ()
        return all(snapshot.status(cell) is Status.DONE or cell.digest in kept for cell in self.cells)


@dataclass(frozen=True)
class JobPlan:
    jobs: list[Job]
    new_attempts: Mapping[str, int]  # by digest
    has_work: bool  # these jobs, or earlier ones to wait for


Planner = Callable[[Study, Snapshot, Request], JobPlan]


def plan_sweep(study: Study, snapshot: Snapshot, request: Request) -> JobPlan:
    """Every run that the cells lack, but for those that are in a job already."""
    return _plan(study, snapshot, request, is_trial=False)


def plan_smoke(study: Study, snapshot: Snapshot, request: Request) -> JobPlan:
    """One run of each cell that has had none. One that has been cut short is left to the study itself."""
    return _plan(study, snapshot, request, is_trial=True)


def _plan(study: Study, snapshot: Snapshot, request: Request, *, is_trial: bool) -> JobPlan:
    # A rerun that was killed or is still under way is carried on, not started over.
    taken = snapshot.rerun.keys()
    is_resumed = taken == request.again or (taken < request.again and has_runs_to_come(snapshot.results, taken))
    resumed = snapshot.rerun if is_resumed else {}
    new_attempts, unfinished = {}, []
    for cell in request.cells:
        digest, result = cell.digest, snapshot.result(cell)
        is_free = digest not in snapshot.job_of
        is_stale = is_free and digest in snapshot.stale
        is_asked_again = digest in request.again and result.outcome is not Outcome.OPEN
        if (is_asked_again and result.attempt < resumed.get(digest, inf)) or (is_stale and not request.keep_stale):
            result = result.next_attempt(cell)
            new_attempts[digest] = result.attempt
        elif is_stale:
            continue
        if is_trial:
            is_too_long = result.length and result.length.was_cut
            result = replace(result, missing=() if result.started or is_too_long else result.missing[:1])
        if is_free and result.missing:
            unfinished.append((cell, result))
    jobs = pack(study, snapshot, unfinished, is_trial=is_trial)
    check_budget(study, jobs)
    return JobPlan(jobs, new_attempts, bool(jobs) or any(cell.digest in snapshot.job_of for cell in request.cells))


def failed_cells(snapshot: Snapshot, cells: Sequence[Cell]) -> list[Cell]:
    """Also those that an unfinished rerun has taken on, so that it is carried on."""
    taken = snapshot.rerun if has_runs_to_come(snapshot.results, snapshot.rerun) else {}
    return [cell for cell in cells if cell.digest in taken or snapshot.result(cell).outcome is Outcome.FAILED]
