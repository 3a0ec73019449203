"""Runs gathered into allocations, within the site's wall-time limits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil, inf
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from petscsweep.errors import UserError
from petscsweep.machines.site import Site
from petscsweep.measure.results import CellResult
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell
from petscsweep.plan.estimate import Basis, Estimate, Estimator
from petscsweep.store.jobs import job_name
from petscsweep.study.load import Study
from petscsweep.text import clock

START_UP = 120  # seconds for a job's own set-up. Rounding the wall time down to a minute takes up to half.
# Where a run's time is a guess: for starting and clearing it up, and for each placement probe.
PER_RUN, PER_LAYOUT = 10, 15
TRIAL_RUN, LONGEST_TRIAL_RUN = 30, 600  # of a smoke test
# Where it is measured, and so includes the launch.
MARGIN, PER_MEASURED_RUN, PER_MEASURED_LAYOUT = 1.3, 0.2, 2


class Allowance(Struct, frozen=True, gc=False):
    """The time for one run, in seconds."""

    estimate: Estimate
    limit: int
    each: float  # what it adds to the wall time
    reserved: int  # what must be left for it to start. Below the limit, it may be stopped, and gets a longer job.
    slack: float  # what that adds, once in a job
    per_layout: int


_NO_TIME = Allowance(Estimate(Basis.NOTHING), 0, 0, 0, 0, 0)


class Work(Struct, frozen=True, gc=False):
    """Runs of one cell."""

    cell: Cell
    runs: tuple[str, ...]
    time: Allowance


class Shape(NamedTuple):
    """What a job asks for."""

    nodes: int
    mps: bool
    cores_per_node: int = 0  # these two are 0 for whole nodes
    gpus_per_node: int = 0


class SearchPart(NamedTuple):
    """The part of a case's search that one job does."""

    case: str
    seconds: int
    time_limit: int  # of a run, within what the longest job holds
    samples: list[Cell]  # between them they have every layout, build and file that it can need


@dataclass
class Job:
    shape: Shape
    queue: str | None
    name: str
    site: Site
    start_up: int
    work: list[Work] = field(default_factory=list)
    layouts: set[tuple[int | None, ...]] = field(default_factory=set)
    busy: float = 0
    slack: float = 0
    search: SearchPart | None = None  # then `work` has each search's cell with the defaults, and no runs

    def length_with(self, work: Work) -> float:
        return self.start_up + self._busy_with(work) + max(self.slack, work.time.slack)

    def _busy_with(self, work: Work) -> float:
        busy = self.busy + len(work.runs) * work.time.each
        if (work.cell.ranks, work.cell.gpus) in self.layouts:
            return busy
        return busy + work.time.per_layout

    def add(self, work: Work) -> None:
        self.busy, self.slack = self._busy_with(work), max(self.slack, work.time.slack)
        self.layouts.add((work.cell.ranks, work.cell.gpus))
        self.work.append(work)

    @property
    def nodes(self) -> int:
        return self.shape.nodes

    @property
    def wall_time(self) -> int:
        needed = max(self.start_up + self.busy + self.slack, self.site.min_wall_time + 59)
        return self.site.fixed_wall_time or int(needed // 60 * 60)

    @property
    def ranks_per_node(self) -> int:
        return max(ranks or 1 for ranks, _ in self.layouts) // self.nodes

    @property
    def uses_gpus(self) -> bool:
        return any(gpus for _, gpus in self.layouts)

    @property
    def cells(self) -> list[Cell]:
        return self.search.samples if self.search else [work.cell for work in self.work]

    @property
    def digests(self) -> set[str]:
        return {work.cell.digest for work in self.work}

    def rounds(self) -> Iterator[list[tuple[Work, str]]]:
        """Every cell's first run, then every cell's second, so that a slow spell does not fall on one cell."""
        for turn in range(max(len(work.runs) for work in self.work)):
            yield [(work, work.runs[turn]) for work in self.work if turn < len(work.runs)]


def pack(study: Study, snapshot: Snapshot, cells: Iterable[tuple[Cell, CellResult]], *, is_trial: bool) -> list[Job]:
    """A trial's runs are taken to be short, and are fitted into any queue whatever their time_limit."""
    site, estimator = study.site, Estimator(study, snapshot)
    groups: defaultdict[Shape, list[tuple[Cell, CellResult]]] = defaultdict(list)
    for cell, result in cells:
        groups[shape_of(study, cell)].append((cell, result))
    jobs: list[Job] = []
    for shape, members in sorted(groups.items()):
        (empty, room), longest = _empty_job(study, snapshot, shape), _longest(study, shape)[0]
        if longest and not is_trial:
            for case in dict.fromkeys(cell.case for cell, _ in members):
                _check_limit(study, case, shape.nodes, longest)
        job: Job | None = None
        for cell, result in members:
            time = _allowance(study.spec(cell).time_limit, estimator.estimate(cell, result), room, is_trial)
            for work in _pieces(Work(cell, result.missing, time), room):
                full = bool(job and longest and job.length_with(work) > longest)
                if not job or full or (site.has_queue and not study.pack):
                    name = job_name(snapshot.last_job_number + 1 + len(jobs), shape.nodes)
                    jobs.append(job := Job(shape, empty.queue, name, site, empty.start_up))
                job.add(work)
    return jobs


def search_job(study: Study, snapshot: Snapshot, shape: Shape, defaults: list[Cell], part: SearchPart) -> Job:
    """For as much of `part` as one job holds."""
    (job, room), longest = _empty_job(study, snapshot, shape), _longest(study, shape)[0]
    if longest:
        _check_limit(study, part.case, shape.nodes, longest)
    job.search = (
        part._replace(seconds=min(part.seconds, room), time_limit=min(part.time_limit, room - PER_RUN))
        if room
        else part
    )
    job.work = [Work(cell, (), _NO_TIME) for cell in defaults]
    job.layouts = {(cell.ranks, cell.gpus) for cell in part.samples}
    job.busy = min(job.search.seconds + PER_LAYOUT * len(job.layouts), room or inf)
    return job


def _longest(study: Study, shape: Shape) -> tuple[int | None, str | None]:
    """The wall time that a job can have, and its queue."""
    longest, queue = study.site.limit_for(shape.nodes, study.queue) if study.site.has_queue else (None, None)
    return longest and longest // 60 * 60, queue


def _empty_job(study: Study, snapshot: Snapshot, shape: Shape) -> tuple[Job, int | None]:
    """With the seconds that it has for runs, if they are limited."""
    site, (longest, queue) = study.site, _longest(study, shape)
    start_up = _start_up(snapshot.start_up, longest)
    room = None if longest is None else longest - start_up - PER_LAYOUT
    if room is not None and room <= PER_RUN:
        raise UserError(f"{study.path}: {site.name} allows a {shape.nodes}-node job too little time to start up")
    return Job(shape, queue, "", site, start_up), room


def _start_up(measured: int, longest: int | None) -> int:
    """Slow modules or a large launch would else use up a short job."""
    return max(START_UP, min(60 + measured * 3 // 2, longest // 2 if longest else measured * 2))


def shape_of(study: Study, cell: Cell) -> Shape:
    site = study.site
    mps = site.has_queue and site.has_mps and bool(cell.gpus) and cell.ranks != cell.gpus
    if site.exclusive or not site.has_queue:
        return Shape(cell.nodes or 1, mps)
    layout = study.spec(cell).layout(cell.params)
    if not layout.gpus:
        return Shape(layout.nodes, mps, layout.cores_per_node)
    # Each GPU's whole share of the cores, so that one job serves every number of ranks per GPU.
    cores = (site.cores_per_node or 0) // site.gpus_per_node * layout.gpus_per_node
    return Shape(layout.nodes, mps, cores, layout.gpus_per_node)


def _check_limit(study: Study, case: str, nodes: int, longest: int) -> None:
    spec = study.cases[case].spec
    if spec.time_limit_given and spec.time_limit > longest:
        raise UserError(
            f"{study.path}: cases.{case}.time_limit: {clock(spec.time_limit)} does not fit in the "
            f"{clock(longest)} that {study.site.name} allows a {nodes}-node job; shorten it"
        )


@lru_cache(maxsize=256)
def _allowance(limit: int, estimate: Estimate, room: int | None, is_trial: bool) -> Allowance:
    """`room` is the seconds that the longest job has for runs."""
    reserved = limit if room is None else min(limit, room - PER_RUN)
    if not is_trial:
        limit = reserved  # there is no longer job to move on to
    elif room:
        reserved = min(reserved, LONGEST_TRIAL_RUN)
    seconds = (TRIAL_RUN if is_trial else limit) if estimate.seconds is None else estimate.seconds
    if estimate.is_measured:
        each = min(seconds * MARGIN, reserved) + PER_MEASURED_RUN
        return Allowance(estimate, limit, each, min(ceil(seconds), limit - 1), 0, PER_MEASURED_LAYOUT)
    each = min(seconds, reserved) + PER_RUN
    return Allowance(estimate, limit, each, reserved, reserved + PER_RUN - each, PER_LAYOUT)


def _pieces(work: Work, room: int | None) -> Iterator[Work]:
    """A cell's runs stay together, so that one failure spares the rest, unless no job could hold them."""
    most = int((room - work.time.slack) // work.time.each) if room else len(work.runs)
    if most >= len(work.runs):
        yield work
    else:
        yield from (replace(work, runs=work.runs[at : at + most]) for at in range(0, len(work.runs), most))
