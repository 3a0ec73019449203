"""A site file, written from what this cluster's scheduler says."""

import json
import re
from collections.abc import Iterator

from petscsweep.errors import UserError, suggest
from petscsweep.machines.cluster import Cluster, ClusterQueue
from petscsweep.machines.schedulers import SCHEDULERS
from petscsweep.machines.schedulers.base import Unreachable
from petscsweep.text import clock, counted


def detected_site(queue_name: str | None) -> str:
    silent = []
    # The latest first: centres that have moved on from Slurm keep its commands as wrappers.
    for name, kind in reversed(SCHEDULERS.items()):
        try:
            cluster = kind().cluster() if kind.is_at_hand() else None
        except Unreachable as error:
            silent.append(f"{name} did not answer: {error}")
            continue
        if cluster and cluster.queues:
            return "\n".join([*_lines(name, cluster, _chosen(cluster, queue_name)), ""])
    raise UserError("\n".join(["--detect found no Slurm, PBS or Flux here; run it on a login node", *silent]))


def _chosen(cluster: Cluster, name: str | None) -> ClusterQueue:
    """The default queue, unless only others have GPUs."""
    if name and name not in cluster.queues:
        raise UserError(f"--queue: {cluster.name} has no queue {name}; {suggest(name, cluster.queues)}")
    return max(
        cluster.queues.values(),
        key=lambda queue: (
            queue.name == name,
            queue.usual_node.gpus > 0,
            queue.name == cluster.default_queue,
            queue.largest_job,
            queue.wall_time or 0,
        ),
    )


def _lines(scheduler: str, cluster: Cluster, queue: ClusterQueue) -> Iterator[str]:
    node = queue.usual_node
    yield f"extends: {scheduler}"
    yield f"name: {_quoted(cluster.name)}"
    yield f"cores_per_node: {node.cores}"
    yield f"gpus_per_node: {node.gpus}"
    if node.gpus:
        yield f"gpu_vendor: {node.gpu_vendor}" if node.gpu_vendor else "# gpu_vendor: nvidia, amd or intel"
    for kind, count in queue.nodes.most_common():
        if kind[:2] != node[:2]:
            unlike = f"{counted(count, 'node')} with {kind.cores} cores and {kind.gpus} GPUs"
            yield f"# The queue also has {unlike}. Choose one kind, in submit_args."
    if queue.name:
        yield f"queue: {_quoted(queue.name)}"
    yield "limits:"
    unlimited = "" if queue.wall_time else "  # the queue states no time limit"
    yield f"  - {{max_nodes: {queue.largest_job}, wall_time: '{clock(_wall_time(queue))}'}}{unlimited}"
    if queue.max_jobs:
        yield f"max_jobs: {queue.max_jobs}"
    alike = [other for other in cluster.queues.values() if other is not queue and other.usual_node[:2] == node[:2]]
    if alike:
        yield "queues:"
    for other in alike:
        yield f"  {_quoted(other.name)}: {{max_nodes: {other.largest_job}, wall_time: '{clock(_wall_time(other))}'}}"
    if others := [name for name, other in cluster.queues.items() if other.usual_node[:2] != node[:2]]:
        yield f"# These queues have other nodes, which `sites --detect --queue NAME` describes: {', '.join(others)}"
    yield "# The scheduler cannot say these:"
    yield "# python: python3   # one that has petsc4py, mpi4py, numpy and scipy"
    yield "# setup: [module load petsc]"


def _wall_time(queue: ClusterQueue) -> int:
    return min(queue.wall_time or 86400, 366 * 86400)


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z][\w.-]*", text) else json.dumps(text)
