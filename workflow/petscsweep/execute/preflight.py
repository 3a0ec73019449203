"""What the scheduler is asked before any job starts."""

import sys
from contextlib import suppress

from petscsweep.errors import UserError
from petscsweep.execute.script import allocation_of
from petscsweep.execute.tracker import Tracker
from petscsweep.machines.cluster import Cluster
from petscsweep.machines.schedulers.base import Scheduler, Unreachable
from petscsweep.machines.site import Room, Site
from petscsweep.plan.fit import contradictions
from petscsweep.plan.packing import Job
from petscsweep.study.load import Study
from petscsweep.text import counted, joined


def present_room(scheduler: Scheduler, site: Site) -> Room:
    try:
        room = scheduler.room(site)
    except Unreachable as error:
        raise UserError(f"--here: {site.scheduler} did not say what this allocation holds: {error}") from None
    if not room:
        raise UserError(f"--here: this shell is in no running {site.scheduler} job; start one, or leave --here out")
    if room.obstacle:
        raise UserError(f"--here: no run could start in job {room.job_id}: {room.obstacle}")
    return room


def check_submission(study: Study, tracker: Tracker, jobs: list[Job]) -> None:
    site, scheduler = study.site, tracker.scheduler
    if others := tracker.elsewhere:
        raise UserError(
            f"{', '.join(job.name for job in others)}: {tracker.listed[others[0].name].reason}, and this is "
            f"{scheduler.cluster_name()}. Carry on there, or withdraw the jobs with `petscsweep cancel`"
        )
    if not (jobs and site.has_queue and scheduler.is_at_hand()):
        return
    with suppress(Unreachable):  # the submission waits for a scheduler that is down
        if not scheduler.target(site) and (cluster := scheduler.cluster()):
            _refuse_contradictions(study, tracker, cluster, jobs)
        if room := scheduler.room(site):
            print(
                f"Note: this shell is inside job {room.job_id}, whose {counted(room.nodes, 'node')} these jobs do not "
                "use and may have to wait for. `--here` runs in that allocation.",
                file=sys.stderr,
            )


def _refuse_contradictions(study: Study, tracker: Tracker, cluster: Cluster, jobs: list[Job]) -> None:
    site = study.site
    faults: list[str] = []
    for job in jobs:
        queues = tracker.scheduler.queues_for(site, allocation_of(study, tracker.folder, job), cluster)
        found = [list(contradictions(site, job, queue)) for queue in queues]
        if found and all(found):  # the scheduler itself refuses a queue that it does not know
            faults += found[0]
    if faults:
        raise UserError(
            f"site {site.name} contradicts what {site.scheduler} says of {cluster.name}: {joined(faults)}. "
            "`petscsweep sites --detect` prints a site that agrees"
        )
