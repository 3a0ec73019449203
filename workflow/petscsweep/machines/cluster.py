"""A cluster as its scheduler describes it."""

import re
from collections import Counter
from typing import NamedTuple

_VENDORS = {
    "nvidia": r"nvidia|tesla|rtx|\b(gh|gb|[abhlptv])\d{1,3}s?\b",
    "amd": r"\bamd_?mi|instinct|\bmi\d{2,3}",
    "intel": r"pvc|max.?1\d{3}",
}


class Node(NamedTuple):
    cores: int
    gpus: int
    gpu_model: str = ""

    @property
    def gpu_vendor(self) -> str | None:
        model = self.gpu_model.lower().replace("_", " ")
        return next((vendor for vendor, sign in _VENDORS.items() if re.search(sign, model)), None)


class ClusterQueue(NamedTuple):
    name: str
    nodes: Counter[Node]
    max_nodes: int | None = None
    wall_time: int | None = None
    max_jobs: int | None = None

    @property
    def largest_job(self) -> int:
        return min(self.max_nodes or self.nodes.total(), self.nodes.total())

    @property
    def usual_node(self) -> Node:
        """The commonest kind with GPUs, if any has them."""
        return max(self.nodes, key=lambda node: (node.gpus > 0, self.nodes[node]))


class Cluster(NamedTuple):
    name: str
    queues: dict[str, ClusterQueue]  # those that have nodes
    default_queue: str | None

    def open_to(self, asked: str | None) -> list[ClusterQueue]:
        """A job that names no queue may be sent to any by the centre's own rules. The default comes first."""
        queues = [queue for name, queue in self.queues.items() if not asked or name in asked.split(",")]
        return sorted(queues, key=lambda queue: queue.name != self.default_queue)
