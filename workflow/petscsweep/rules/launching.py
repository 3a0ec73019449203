"""The launch as Snakemake foresees it, and as it is then carried out."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petscsweep.errors import UserError
from petscsweep.locate import find_cell
from petscsweep.plan.packing import Job
from petscsweep.plan.planner import Request, failed_cells
from petscsweep.plan.summary import summary
from petscsweep.rules.settings import Settings
from petscsweep.runner import Runner
from petscsweep.study.expression import select
from petscsweep.study.load import Study, load_study
from petscsweep.text import digest_of


class Preview:
    """What would be launched now. The launch plans again, since another rule may first rebuild a program."""

    def __init__(self, study: Study, settings: Settings, workflow: Any, launch_output: str) -> None:
        self.runner = runner = Runner(study, dry_run=True)
        cells = select(select(runner.manifest.cells, settings.where, "where"), settings.rerun, "rerun")
        if named := self.cells_among(workflow.dag_settings.targets):
            cells = [cell for cell in cells if cell.digest in named]
        forced_files = {*workflow.dag.forcefiles, *(file for rule in workflow.dag.forcerules for file in rule.output)}
        forced = self.cells_among(workflow.dag.forcefiles)
        if settings.rerun_failed:
            forced |= {cell.digest for cell in failed_cells(runner.snapshot, cells)}
        again = (c.digest for c in cells if launch_output in forced_files or settings.rerun or c.digest in forced)
        self.request = Request(cells, frozenset(again), settings.keep_stale)
        plan = runner.plan(self.request)
        self.jobs = {job_key(runner, job): job for job in plan.jobs}
        self.summary = summary(study, runner.snapshot, self.request, plan)
        self.is_settled = not plan.has_work and self.request.is_met(runner.snapshot, runner.snapshot)

    def cells_among(self, paths: Iterable[str]) -> set[str]:
        runner, digests = self.runner, set()
        for path in map(Path, paths):
            if Path(os.path.abspath(path)).parent == runner.folder.cells:
                cell = find_cell(path.name, runner.manifest.cells)
                if path.name != runner.snapshot.folder_of(cell):
                    raise UserError(f"{path}: name the cell's whole folder, {runner.snapshot.folder_of(cell)}")
                digests.add(cell.digest)
        return digests


def job_key(runner: Runner, job: Job) -> str:
    """The same for two jobs only if their scripts are."""
    work = [(work.cell.digest, work.runs) for work in job.work]
    return f"{job.name}.{digest_of((runner.study.document.data, runner.study.site, job.wall_time, work), 6)}"


@dataclass
class JobText:
    """Made only if a rule's message or template asks for it."""

    runner: Runner
    job: Job | None  # None for a job of an earlier launch

    @property
    def launch_lines(self) -> str:
        return self.runner.commands.launch_lines(self.job) if self.job else "It was submitted earlier."

    @property
    def script(self) -> str:
        return self.runner.scripts.render(self.job) if self.job else "# The script is in the results, under jobs/.\n"


@dataclass
class Order:
    """What the launch rule's process is told."""

    study: Path
    digests: list[str]
    again: frozenset[str]
    keep_stale: bool
    scripts: dict[str, str]  # files, by job key
    summary: str


def launch(order: Order) -> None:
    runner, chosen = Runner(load_study(order.study), dry_run=False), set(order.digests)
    request = Request([cell for cell in runner.manifest.cells if cell.digest in chosen], order.again, order.keep_stale)

    def script_of(job: Job) -> str:
        file = order.scripts.get(job_key(runner, job))
        return Path(file).read_bytes().decode() if file else runner.scripts.render(job)

    runner.launch(request, runner.plan(request), script_of=script_of)
