"""The launch as Snakemake foresees it, and as it is then carried out."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petscsweep.errors import UserError
from petscsweep.execute.script import ScriptWriter
from petscsweep.locate import find_cell
from petscsweep.model.cells import Manifest
from petscsweep.plan.packing import Job
from petscsweep.plan.planner import Request, cells_to_run, failed_cells, searches_among, without_losers
from petscsweep.plan.summary import summary
from petscsweep.report.outputs import OUTPUTS, Outputs
from petscsweep.rules.settings import Settings
from petscsweep.runner import Runner
from petscsweep.store.folder import folder_name
from petscsweep.study.expression import select
from petscsweep.study.load import Study, load_study
from petscsweep.text import digest_of


class Preview:
    """What would be launched now. The launch plans again, since another rule may first rebuild a program."""

    def __init__(self, study: Study, settings: Settings, workflow: Any, launch_output: str, script_file: str) -> None:
        runner = Runner(study, dry_run=True)
        # The runner itself is not kept: its snapshot is large, and out of date after the launch.
        self.writer, self.cells = runner.scripts, runner.manifest.cells
        cells = select(cells_to_run(runner.manifest, settings.where, "where"), settings.rerun, "rerun")
        if named := self.cells_among(workflow.dag_settings.targets):
            cells = [cell for cell in cells if cell.digest in named]
        forced_files = {*workflow.dag.forcefiles, *(file for rule in workflow.dag.forcerules for file in rule.output)}
        forced = self.cells_among(workflow.dag.forcefiles)
        if settings.rerun_failed:
            forced |= {cell.digest for cell in failed_cells(runner.snapshot, cells)}
        if launch_output in forced_files or settings.rerun:
            forced |= {cell.digest for cell in without_losers(runner.snapshot, cells)}
        again = frozenset(cell.digest for cell in cells if cell.digest in forced)
        chosen = again | named
        swept = searches_among([cell for cell in cells if cell.digest in chosen])
        cells = [cell for cell in cells if cell.case not in swept or cell.digest in chosen]
        searches = searches_among(cells) - swept
        self.request = Request(cells, again, settings.keep_stale, searches, label=settings.label)
        plan = runner.plan(self.request)
        self.jobs = {job_key(runner, job): job for job in plan.jobs}
        digests = {cell.digest for cell in cells} if len(cells) < len(runner.manifest.cells) else None
        scripts = {key: script_file.replace("{job}", key) for key in self.jobs}
        cost = summary(study, runner.snapshot, self.request, plan)
        self.order = Order(study.path, digests, again, settings.keep_stale, searches, settings.label, scripts, cost)
        self.stale = runner.snapshot.stale
        self.is_settled = not (plan.has_work or settings.label) and self.request.is_met(runner.snapshot, self.stale)
        outputs = Outputs(runner.reader, runner.snapshot)
        self.outdated = [name for name in OUTPUTS if self.is_settled and not outputs.is_current(name)]

    def cells_among(self, paths: Iterable[str]) -> set[str]:
        digests = set()
        for path in map(Path, paths):
            if Path(os.path.abspath(path)).parent == self.writer.folder.cells:
                cell = find_cell(path.name, self.cells)
                if path.name != (whole := folder_name(cell, self.writer.cell_folders)):
                    raise UserError(f"{path}: name the cell's whole folder, {whole}")
                digests.add(cell.digest)
        return digests


def job_key(runner: Runner, job: Job) -> str:
    """The same for two jobs only if their scripts are."""
    work = [(work.cell.digest, work.runs) for work in job.work]
    return f"{job.name}.{digest_of((runner.study.document.data, runner.study.site, job.wall_time, work), 6)}"


@dataclass
class JobText:
    """Made only if a rule's message or template asks for it."""

    writer: ScriptWriter
    job: Job | None  # None for a job of an earlier launch

    @property
    def launch_lines(self) -> str:
        return self.writer.commands.launch_lines(self.job) if self.job else "It was submitted earlier."

    @property
    def script(self) -> str:
        return self.writer.render(self.job) if self.job else "# The script is in the results, under jobs/.\n"


@dataclass
class Order:
    """What the launch rule's process is told. It names cells by digest, since it reads the study again."""

    study: Path
    digests: set[str] | None  # None for all, which may be other cells once a rule has made an options file anew
    again: frozenset[str]
    keep_stale: bool
    searches: frozenset[str]
    label: str | None
    scripts: dict[str, str]  # files, by job key
    summary: str

    def request(self, manifest: Manifest) -> Request:
        cells = [cell for cell in manifest.cells if self.digests is None or cell.digest in self.digests]
        if self.digests and len(cells) < len(self.digests):
            raise UserError(f"the chosen cells of {self.study} have changed since Snakemake started; run it again")
        again = self.again.intersection(cell.digest for cell in cells)
        return Request(cells, again, self.keep_stale, self.searches, label=self.label)


def launch(order: Order) -> None:
    runner = Runner(load_study(order.study), dry_run=False)
    request = order.request(runner.manifest)

    def script_of(job: Job) -> str:
        file = order.scripts.get(job_key(runner, job))
        return Path(file).read_bytes().decode() if file else runner.scripts.render(job)

    runner.launch(request, runner.plan(request), script_of=script_of)
