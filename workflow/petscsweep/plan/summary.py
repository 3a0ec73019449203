"""A plan in words: what it costs, and what to know before it is launched."""

from collections.abc import Iterator

from petscsweep.measure.snapshot import Snapshot
from petscsweep.plan.cost import state_cost
from petscsweep.plan.planner import JobPlan, Request
from petscsweep.plan.standings import standings
from petscsweep.study.load import Study
from petscsweep.text import about_seconds, joined


def summary(study: Study, snapshot: Snapshot, request: Request, plan: JobPlan) -> str:
    site = study.site
    lines = [state_cost(study, [*plan.jobs, *plan.later]) if plan.jobs else "Nothing new to launch"]
    for case in sorted(request.searches - {job.search.case for job in plan.jobs if job.search}):
        own = standings(snapshot, case)
        spent, budget = about_seconds(sum(standing.spent for standing in own)), about_seconds(own[0].search.budget)
        shares = f", in {len(own):,} equal shares" if len(own) > 1 else ""
        lines.append(f"The search of {case} has spent {spent} of its budget, which is {budget}{shares}")
    if plan.later:
        lines.append("A search's jobs go one after another, so that each starts from what the last has found")
    if snapshot.job_of:
        lines.append(f"Already submitted: {', '.join(sorted(set(snapshot.job_of.values())))}")
    if note := orphans_note(snapshot):
        lines.append(note)
    if plan.jobs and site.retired:
        lines.append(f"Note: {site.name} was retired on {site.retired}")
    on_gpus = [cell for job in plan.jobs for cell in job.cells if cell.on_gpu and cell.gpus]
    if site.gpu_vendor == "nvidia" and not site.has_mps and any(cell.ranks != cell.gpus for cell in on_gpus):
        lines.append("Note: ranks will share a GPU and the site has no mps_args; without MPS they take turns on it")
    if site.gpu_vendor == "amd" and any(cell.params.get("backend") == "cuda" for cell in on_gpus):
        lines.append(f"Note: {site.name} has AMD GPUs, where backend cuda will fail; use hip or kokkos")
    if site.gpu_vendor == "intel" and any(cell.params.get("backend") in ("cuda", "hip") for cell in on_gpus):
        lines.append(f"Note: {site.name} has Intel GPUs, where the backends cuda and hip will fail; use kokkos")
    return "\n".join([*lines, *_stale_notes(snapshot, request, plan)])


def orphans_note(snapshot: Snapshot) -> str | None:
    wanted = {job for digest, job in snapshot.job_of.items() if digest in snapshot.results}
    if orphans := sorted(set(snapshot.job_of.values()) - wanted):
        return (
            f"Note: the study no longer has any cell of {', '.join(orphans)}. To save their cost, `petscsweep cancel`"
        )
    return None


def _stale_notes(snapshot: Snapshot, request: Request, plan: JobPlan) -> Iterator[str]:
    """Cells that are not selected count too, because they share series with those that are."""
    cases = {cell.case for cell in request.cells}
    related = (cell.digest for cell in snapshot.manifest.cells if cell.case in cases)
    stale = [d for d in related if d in snapshot.stale and d not in snapshot.job_of and d not in request.again]
    searching = {job.search.case for job in plan.jobs if job.search}
    in_search = {cell.digest for cell in snapshot.manifest.cells if cell.case in searching}.intersection(stale)
    if in_search:
        causes = joined(cause for digest in stale if digest in in_search for cause in snapshot.stale[digest])
        yield f"{len(in_search):,} candidate(s) are stale: {causes}. They no longer count, nor does what they cost"
        stale = [digest for digest in stale if digest not in in_search]
    for is_renewed, fate in (
        (True, "They are measured again, as a new attempt; --keep-stale leaves them"),
        (False, "They are left as they are, and share no median or series with new runs"),
    ):
        if own := [digest for digest in stale if (digest in plan.new_attempts) == is_renewed]:
            causes = joined(cause for digest in own for cause in snapshot.stale[digest])
            yield f"{len(own):,} cell(s) are stale: {causes}. {fate}"
