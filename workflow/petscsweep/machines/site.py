"""A machine as data, and the part of it that a cell takes."""

from msgspec import Struct

from petscsweep.errors import UserError
from petscsweep.model.cells import Machine


class Limit(Struct, frozen=True):
    max_nodes: int
    wall_time: int
    queue: str | None = None


class Site(Struct, frozen=True):
    """workflow/schemas/site.schema.json describes each field."""

    name: str
    scheduler: str
    launcher: str
    description: str = ""
    source: tuple[str, ...] = ()
    retired: str | None = None
    cores_per_node: int | None = None
    gpus_per_node: int = 0
    gpu_vendor: str | None = None
    gpu_bandwidth_gbs: float | None = None
    cpu_bandwidth_gbs: float | None = None
    gpu_binding: str = "single"
    gpu_order: tuple[int, ...] = ()
    python: str | None = None
    mpiexec: str | None = None
    mpi: str | None = None
    csm: bool = False
    queue: str | None = None
    limits: tuple[Limit, ...] = ()
    max_wall_time: int | None = None
    max_jobs: int = 20
    poll_interval: int = 30
    launcher_args: tuple[str, ...] = ()
    submit_args: tuple[str, ...] = ()
    mps_args: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    gpu_aware_mpi: bool = False
    gpu_aware_args: tuple[str, ...] = ()
    gpu_aware_env: dict[str, str] = {}
    # These follow from the scheduler.
    has_queue: bool = True  # else a job starts at once, with no wall time, and jobs run one at a time
    is_this_machine: bool = False  # jobs run where petscsweep does, on one node
    has_mps: bool = False

    @property
    def brings_petsc(self) -> bool:
        return self.is_this_machine and self.python is None

    @property
    def machine(self) -> Machine:
        return Machine(self.name, self.gpu_vendor, self.gpu_bandwidth_gbs, self.cpu_bandwidth_gbs, self.has_mps)

    def limit_for(self, nodes: int) -> tuple[int | None, str | None]:
        """The longest wall time, and the queue, for a job of this many nodes."""
        tiers = sorted(self.limits, key=lambda limit: limit.max_nodes)
        tier = next((limit for limit in tiers if nodes <= limit.max_nodes), None)
        if tiers and not tier:
            raise UserError(f"{nodes} nodes is more than the {tiers[-1].max_nodes} that {self.name} allows")
        return self.max_wall_time or (tier and tier.wall_time) or None, (tier and tier.queue) or self.queue


class Layout(Struct, frozen=True, cache_hash=True):
    nodes: int
    ranks: int
    gpus: int
    cores_per_rank: int | None  # None where the site does not say how many cores it has
    threads: int

    @property
    def ranks_per_node(self) -> int:
        return self.ranks // self.nodes

    @property
    def gpus_per_node(self) -> int:
        return self.gpus // self.nodes

    @property
    def ranks_per_gpu(self) -> int:
        return self.ranks // self.gpus if self.gpus else 0
