"""A machine as data, and the part of it that a cell takes."""

from msgspec import Struct

from petscsweep.errors import UserError
from petscsweep.model.cells import Machine


class Limit(Struct, frozen=True):
    max_nodes: int
    wall_time: int
    queue: str | None = None


class Queue(Struct, frozen=True):
    """One that a study can ask for by name."""

    max_nodes: int | None = None
    wall_time: int | None = None
    submit_args: tuple[str, ...] = ()  # how it is asked for, if not by the queue flag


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
    gpu_cores: tuple[tuple[int, ...], ...] = ()
    gpu_tiles: int = 1
    python: str | None = None
    mpiexec: str | None = None
    mpi: str | None = None
    csm: bool = False
    select: str | None = None
    exclusive: bool = True
    account_flag: str | None = None
    queue_flag: str | None = None
    queue: str | None = None
    queues: dict[str, Queue] = {}
    limits: tuple[Limit, ...] = ()
    min_wall_time: int = 0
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
    fixed_wall_time: int | None = None  # from a flag in submit_args

    @property
    def brings_petsc(self) -> bool:
        return self.is_this_machine and self.python is None

    @property
    def machine(self) -> Machine:
        return Machine(self.name, self.gpu_vendor, self.gpu_bandwidth_gbs, self.cpu_bandwidth_gbs, self.has_mps)

    def limit_for(self, nodes: int, queue: str | None = None) -> tuple[int | None, str | None]:
        """The longest wall time, and the queue, for a job of this many nodes. `queue` is the study's own choice."""
        tiers = sorted(self.limits, key=lambda limit: limit.max_nodes)
        tiers = [tier for tier in tiers if queue and tier.queue == queue] or tiers
        tier = next((limit for limit in tiers if nodes <= limit.max_nodes), None)
        named = self.queues.get(queue or (tier and tier.queue) or self.queue or "", Queue())
        most = named.max_nodes or (tiers[-1].max_nodes if tiers else nodes)
        if nodes > most:
            where = f" in the queue {queue}" if queue else ""
            raise UserError(f"{nodes} nodes is more than the {most} that {self.name} allows{where}")
        general = self.max_wall_time or (tier and tier.wall_time) or None
        queue = queue or (tier and tier.queue) or self.queue
        # A limit that is known for this very queue holds whatever max_wall_time says.
        own = named.wall_time or (tier.wall_time if tier and queue and tier.queue == queue else None)
        return min(filter(None, (self.max_wall_time, own)), default=general), queue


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

    @property
    def cores_per_node(self) -> int:
        return self.ranks_per_node * (self.cores_per_rank or 1)


class Room(Struct, frozen=True):
    """The allocation that this shell is in."""

    job_id: str
    nodes: int
    seconds_left: int | None
    cores_per_node: int | None = None  # None for whole nodes
    gpus_per_node: int | None = None
    obstacle: str = ""  # why no run could start in it now

    def holds(self, nodes: int, cores_per_node: int, gpus_per_node: int) -> bool:
        pairs = (nodes, self.nodes), (cores_per_node, self.cores_per_node), (gpus_per_node, self.gpus_per_node)
        return all(held is None or needed <= held for needed, held in pairs)
