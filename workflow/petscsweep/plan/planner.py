"""What a planner is asked and what it answers, and the planners of a whole study and of a smoke test."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from petscsweep.errors import UserError
from petscsweep.measure.results import has_runs_to_come
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell, Manifest
from petscsweep.model.states import Outcome, Status
from petscsweep.plan.cost import check_budget
from petscsweep.plan.packing import Job, pack
from petscsweep.plan.search import search_jobs
from petscsweep.plan.standings import standings
from petscsweep.store.jobs import job_name
from petscsweep.study.expression import names_in, select
from petscsweep.study.load import Study


@dataclass(frozen=True)
class Request:
    cells: Sequence[Cell]
    again: frozenset[str] = frozenset()  # digests of those that start over even if they are finished
    keep_stale: bool = False
    searches: frozenset[str] = frozenset()  # the cases that are left to their search; any other's cells are just run
    renews_stale: bool = True  # else only a search may, unless `keep_stale`
    label: str | None = None

    def with_candidates(self, manifest: Manifest) -> list[Cell]:
        """Its cells, and those that their searches have added since."""
        if not self.searches:
            return list(self.cells)

        def key(cell: Cell) -> object:
            return manifest.search_key(cell) if cell.case in self.searches else cell.digest

        wanted = set(map(key, self.cells))
        return [cell for cell in manifest.cells if key(cell) in wanted]

    def searched(self) -> dict[str, set[str]]:
        """By case, the digests of the cells that are left to its search."""
        found = defaultdict(set)
        for cell in self.cells if self.searches else ():
            if cell.case in self.searches:
                found[cell.case].add(cell.digest)
        return found

    def is_met(self, snapshot: Snapshot, stale_before: Container[str]) -> bool:
        """A cell whose program changed while it ran is stale, and so is not done. A search needs only a winner."""
        kept, searched = stale_before if self.keep_stale else (), self.searched()
        for case, digests in searched.items():
            for standing in (own for own in standings(snapshot, case) if own.defaults.cell.digest in digests):
                if not (standing.ranking or any(trial.cell.digest in kept for trial in standing.all_trials)):
                    return False
        cells = (cell for cell in self.cells if cell.case not in searched)
        return all(snapshot.status(cell) is Status.DONE or cell.digest in kept for cell in cells)


@dataclass(frozen=True)
class JobPlan:
    jobs: list[Job]
    new_attempts: Mapping[str, int]  # by digest
    has_work: bool  # these jobs, or earlier ones to wait for
    later: Sequence[Job] = ()  # of searches, each of which is planned anew when the one before it has ended


Planner = Callable[[Study, Snapshot, Request], JobPlan]


def plan_sweep(study: Study, snapshot: Snapshot, request: Request) -> JobPlan:
    """Every run that the cells lack and each search's next job, but for what is in a job already."""
    return _plan(study, snapshot, request, is_trial=False)


def plan_smoke(study: Study, snapshot: Snapshot, request: Request) -> JobPlan:
    """One run of each cell that has had none. One that has been cut short is left to the study itself."""
    return _plan(study, snapshot, request, is_trial=True)


def _plan(study: Study, snapshot: Snapshot, request: Request, *, is_trial: bool) -> JobPlan:
    # A rerun that was killed or is still under way is carried on, not started over.
    taken = snapshot.rerun.keys()
    is_resumed = taken == request.again or (taken < request.again and has_runs_to_come(snapshot.results, taken))
    resumed = snapshot.rerun if is_resumed else {}
    renews_stale = request.renews_stale and not request.keep_stale
    new_attempts, unfinished, searched = {}, [], request.searched()
    for cell in (cell for cell in request.cells if cell.case not in searched):
        digest, result = cell.digest, snapshot.result(cell)
        is_free = digest not in snapshot.job_of
        is_stale = is_free and digest in snapshot.stale
        is_asked_again = digest in request.again and result.outcome is not Outcome.OPEN
        if (is_asked_again and result.attempt < resumed.get(digest, inf)) or (is_stale and renews_stale):
            result = result.next_attempt(replace(cell, repeats=study.spec(cell).repeats) if cell.searched else cell)
            new_attempts[digest] = result.attempt
        elif is_stale:
            continue
        if is_trial:
            is_too_long = result.length and result.length.was_cut
            result = replace(result, missing=() if result.started or is_too_long else result.missing[:1])
        if is_free and result.missing:
            unfinished.append((cell, result))
    jobs = pack(study, snapshot, unfinished, is_trial=is_trial)
    later: list[Job] = []
    for case, digests in searched.items():
        is_kept = request.keep_stale and not digests.isdisjoint(snapshot.stale)
        is_busy = any(cell.case == case and cell.digest in snapshot.job_of for cell in snapshot.manifest.cells)
        own = [] if is_kept or is_busy else list(search_jobs(study, snapshot, case, digests))
        if own:
            own[0].name = job_name(snapshot.last_job_number + 1 + len(jobs), own[0].nodes)
        jobs += own[:1]
        later += own[1:]
    check_budget(study, [*jobs, *later])
    has_work = bool(jobs) or any(cell.digest in snapshot.job_of for cell in request.cells)
    return JobPlan(jobs, new_attempts, has_work, later)


def failed_cells(snapshot: Snapshot, cells: Sequence[Cell]) -> list[Cell]:
    """Also those that an unfinished rerun has taken on, so that it is carried on."""
    taken = snapshot.rerun if has_runs_to_come(snapshot.results, snapshot.rerun) else {}
    return [cell for cell in cells if cell.digest in taken or snapshot.result(cell).outcome is Outcome.FAILED]


def without_losers(snapshot: Snapshot, cells: Sequence[Cell]) -> list[Cell]:
    """A candidate that was outrun may take very long, so it is run to its end only if it is asked for by name."""
    finished = Outcome.DONE, Outcome.FAILED
    taken = snapshot.rerun  # by a rerun that is to be carried on
    return [c for c in cells if not c.searched or snapshot.result(c).outcome in finished or c.digest in taken]


def searches_among(cells: Sequence[Cell]) -> frozenset[str]:
    return frozenset(cell.case for cell in cells if cell.searched)


def cells_to_run(manifest: Manifest, where: str | None, given_as: str = "--where") -> list[Cell]:
    """A choice among a search's candidates would select those that it has tried, and narrow nothing."""
    over = {label: case.search.over for label, case in manifest.cases.items() if case.search}
    if not (where and over):
        return select(manifest.cells, where, given_as)
    named = names_in(where)
    cells = select(manifest.cells, where, given_as) if "case" in named else manifest.cells
    for case in {cell.case for cell in cells}.intersection(over):
        for axis in set(over[case]).intersection(named):
            raise UserError(
                f"{given_as}: the search of {case} chooses {axis}; to narrow that, use exclude: in the study"
            )
    return select(manifest.cells, where, given_as)
