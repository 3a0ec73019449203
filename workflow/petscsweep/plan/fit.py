"""Whether jobs fit the cluster as its scheduler describes it, and cells the allocation that this shell is in."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from petscsweep.machines.cluster import ClusterQueue
from petscsweep.machines.site import Room, Site
from petscsweep.model.cells import Cell
from petscsweep.plan.packing import Job
from petscsweep.study.load import Study
from petscsweep.text import clock


def within(study: Study, room: Room) -> Study:
    """The study as it is run in the room: with no queue, and on part of a node if that is all there is."""
    site = study.site
    is_whole = room.holds(1, site.cores_per_node or 1, site.gpus_per_node if room.gpus_per_node else 0)
    site = structs.replace(
        site, has_queue=False, fixed_wall_time=room.seconds_left, exclusive=site.exclusive and is_whole
    )
    return replace(study, site=site, max_node_hours=None)


def fits_in(room: Room, study: Study, cell: Cell) -> bool:
    layout = study.spec(cell).layout(cell.params)
    return room.holds(layout.nodes, layout.cores_per_node, layout.gpus_per_node)


def contradictions(site: Site, job: Job, queue: ClusterQueue) -> Iterator[str]:
    """A site may use less than there is. With more, its jobs would wait for ever or fail after their wait."""
    where = f"the queue {queue.name}" if queue.name else "this cluster"
    cores, gpus = max(node.cores for node in queue.nodes), max(node.gpus for node in queue.nodes)
    if (site.cores_per_node or 0) > cores and _asks_for(site, "{cores}"):
        yield f"cores_per_node is {site.cores_per_node}, but the nodes of {where} have at most {cores}"
    if job.uses_gpus and site.gpus_per_node > gpus and _asks_for(site, "{gpus}"):
        yield f"gpus_per_node is {site.gpus_per_node}, but the nodes of {where} have at most {gpus}"
    if job.nodes > queue.largest_job:
        yield f"a job needs {job.nodes} nodes, but {where} allows {queue.largest_job}"
    if queue.wall_time and job.wall_time > queue.wall_time:
        limit = clock(queue.wall_time)
        yield f"a job needs {clock(job.wall_time)}, but {where} allows {limit}; set max_wall_time: {limit} to split it"


def _asks_for(site: Site, resource: str) -> bool:
    """A PBS server need not count what no job asks it for."""
    return site.select is None or resource in site.select
