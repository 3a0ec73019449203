"""Runs gathered into allocations, within the site's wall-time limits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import ceil

from msgspec import Struct

from petscsweep.errors import UserError
from petscsweep.measure.results import CellResult
from petscsweep.model.cells import Cell
from petscsweep.store.jobs import job_name
from petscsweep.study.load import Study
from petscsweep.text import clock, counted

START_UP = 120  # seconds allowed for a job's own set-up
PER_RUN = 10  # for starting and clearing up each run
PER_LAYOUT = 15  # for each placement probe
MARGIN = 1.25  # on a measured time


class Work(Struct, frozen=True, gc=False):
    """Runs of one cell."""

    cell: Cell
    runs: tuple[str, ...]
    limit: int
    estimate: int
    measured: bool


@dataclass
class Job:
    nodes: int
    mps: bool
    queue: str | None
    name: str = ""
    work: list[Work] = field(default_factory=list)
    layouts: set[tuple[int | None, ...]] = field(default_factory=set)
    busy: int = 0
    slack: int = 0  # lets the last run use all of its limit

    def length_with(self, work: Work) -> int:
        new_layout = (work.cell.ranks, work.cell.gpus) not in self.layouts
        busy = self.busy + len(work.runs) * (work.estimate + PER_RUN) + (PER_LAYOUT if new_layout else 0)
        return START_UP + busy + max(self.slack, work.limit - work.estimate)

    def add(self, work: Work) -> None:
        length = self.length_with(work)
        self.slack = max(self.slack, work.limit - work.estimate)
        self.busy = length - START_UP - self.slack
        self.layouts.add((work.cell.ranks, work.cell.gpus))
        self.work.append(work)

    @property
    def wall_time(self) -> int:
        return ceil((START_UP + self.busy + self.slack) / 60) * 60

    @property
    def uses_gpus(self) -> bool:
        return any(gpus for _, gpus in self.layouts)

    @property
    def digests(self) -> set[str]:
        return {work.cell.digest for work in self.work}

    def rounds(self) -> Iterator[list[tuple[Work, str]]]:
        """Every cell's first run, then every cell's second, so that a slow spell does not fall on one cell."""
        for turn in range(max(len(work.runs) for work in self.work)):
            yield [(work, work.runs[turn]) for work in self.work if turn < len(work.runs)]


def pack(study: Study, cells: Iterable[tuple[Cell, CellResult]], first_number: int) -> list[Job]:
    site = study.site
    groups: defaultdict[tuple[int, bool], list[tuple[Cell, CellResult]]] = defaultdict(list)
    for cell, result in cells:
        shares_gpu = site.has_mps and bool(cell.gpus) and cell.ranks != cell.gpus
        groups[cell.nodes or 1, shares_gpu and site.has_queue].append((cell, result))
    jobs: list[Job] = []
    for (nodes, mps), members in sorted(groups.items()):
        longest, queue = site.limit_for(nodes) if site.has_queue else (None, None)
        longest = longest and longest // 60 * 60
        job: Job | None = None
        for cell, result in members:
            for work in _pieces(study, cell, result, longest):
                full = bool(job and longest and job.length_with(work) > longest)
                if not job or full or (site.has_queue and not study.pack):
                    job = Job(nodes, mps, study.queue or queue, job_name(first_number + len(jobs), nodes))
                    jobs.append(job)
                job.add(work)
    return jobs


def _pieces(study: Study, cell: Cell, result: CellResult, longest: int | None) -> Iterator[Work]:
    """A cell's runs stay together, so that one failure spares the rest, unless no job could hold them."""
    spec = study.spec(cell)
    limit, most = spec.time_limit, len(result.missing)
    if longest:
        room = longest - START_UP - PER_LAYOUT
        if (limit > longest and spec.time_limit_given) or room <= PER_RUN:
            raise UserError(
                f"{study.path}: cases.{cell.case}.time_limit: {clock(limit)} and {START_UP + PER_LAYOUT} s of start-up "
                f"do not fit in the {clock(longest)} that {study.site.name} allows a {cell.nodes}-node job; shorten it"
            )
        limit = min(limit, room - PER_RUN)
    guess = int(result.seconds * MARGIN) + 1 if result.seconds is not None else spec.expected_time or limit
    estimate = min(guess, limit)
    if longest:
        most = (room - (limit - estimate)) // (estimate + PER_RUN)
    for start in range(0, len(result.missing), most):
        yield Work(cell, result.missing[start : start + most], limit, estimate, result.seconds is not None)


def node_hours(jobs: list[Job]) -> float:
    """The most that they can be charged."""
    return sum(job.nodes * job.wall_time for job in jobs) / 3600


def state_cost(study: Study, jobs: list[Job]) -> str:
    work = [work for job in jobs for work in job.work]
    runs, cells = sum(len(w.runs) for w in work), len({w.cell.id for w in work})
    what = f"{counted(runs, 'run')} of {counted(cells, 'cell')} in {counted(len(jobs), 'job')}"
    measured = len({w.cell.id for w in work if w.measured})
    basis = f"earlier runs' times for {counted(measured, 'cell')}" if measured else "time_limit or expected_time"
    return f"{what} on {study.site.name}: at most {node_hours(jobs):,.2f} node-hours (from {basis})"


def check_budget(study: Study, jobs: list[Job]) -> None:
    if study.max_node_hours is not None and node_hours(jobs) > study.max_node_hours:
        raise UserError(
            f"{study.path}: max_node_hours: {state_cost(study, jobs)}, which is over {study.max_node_hours:g}; "
            "raise it, shorten time_limit, give expected_time, or select cells with --where"
        )
