"""What a plan will cost, and the most that it can."""

from math import inf

from petscsweep.errors import UserError
from petscsweep.machines.site import Site
from petscsweep.plan.packing import Job
from petscsweep.study.load import Study
from petscsweep.text import about_seconds, counted


def _nodes_charged(site: Site, job: Job) -> float:
    if job.shape.gpus_per_node:
        return job.nodes * job.shape.gpus_per_node / site.gpus_per_node
    return job.nodes * (job.shape.cores_per_node / (site.cores_per_node or 1) or 1)


def node_hours(site: Site, jobs: list[Job]) -> float:
    """What they ask for."""
    return sum(_nodes_charged(site, job) * job.wall_time for job in jobs) / 3600


def state_cost(study: Study, jobs: list[Job]) -> str:
    site, sweeps = study.site, [job for job in jobs if not job.search]
    work = [work for job in sweeps for work in job.work]
    runs, cells = sum(len(w.runs) for w in work), len({w.cell.id for w in work})
    parts = [f"{counted(runs, 'run')} of {counted(cells, 'cell')}"] if sweeps else []
    if searching := sum(job.search.seconds for job in jobs if job.search):
        parts.append(f"{about_seconds(searching)} of search")
    what = f"{' and '.join(parts)} in {counted(len(jobs), 'job')} on {site.name}"
    most = node_hours(site, jobs) if site.has_queue else _most_without_a_queue(site, jobs)
    return f"{what}: at most {most:,.2f} node-hours" + (f"; {_expectation(site, sweeps)}" if sweeps else "")


def _most_without_a_queue(site: Site, jobs: list[Job]) -> float:
    """Only each run's own limit bounds it, and under --here the time that is left."""
    by_limits = sum(job.nodes * work.time.limit * len(work.runs) for job in jobs for work in job.work)
    by_limits += sum(job.nodes * job.search.seconds for job in jobs if job.search)
    return min(by_limits, (site.fixed_wall_time or inf) * max(job.nodes for job in jobs)) / 3600


def _expectation(site: Site, jobs: list[Job]) -> str:
    seconds = hours = 0.0
    bases, unknown = set(), set()
    for job in jobs:
        charged = _nodes_charged(site, job)
        for work in job.work:
            basis, each = work.time.estimate
            if each is None:
                unknown.add(work.cell.id)
                continue
            own = min(each, work.time.limit) * len(work.runs)
            seconds += own
            hours += charged * own / 3600
            bases.add(basis)
    if not bases:
        return "no time is known yet (from expected_time or a smoke test)"
    cost = f" and {hours:,.2f} node-hours" if site.has_queue and hours >= 0.005 else ""
    rest = f", and more for {counted(len(unknown), 'cell')} with no known time" if unknown else ""
    return f"expected: about {about_seconds(seconds)} of runs{cost} (from {' and '.join(sorted(bases))}){rest}"


def check_budget(study: Study, jobs: list[Job]) -> None:
    if study.max_node_hours is not None and node_hours(study.site, jobs) > study.max_node_hours:
        raise UserError(
            f"{study.path}: max_node_hours: it allows {study.max_node_hours:g}, but this is {state_cost(study, jobs)}. "
            "Raise it, shorten time_limit, give expected_time, or select cells with --where"
        )
