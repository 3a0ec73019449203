"""plan, run and rerun."""

import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from petscsweep.errors import UserError
from petscsweep.files import write_file
from petscsweep.locate import find_cell, find_study
from petscsweep.model.cells import Cell
from petscsweep.plan.packing import Job
from petscsweep.plan.planner import Request, failed_cells
from petscsweep.plan.summary import summary
from petscsweep.report.formats import as_json
from petscsweep.runner import Runner
from petscsweep.study.expression import select
from petscsweep.study.load import load_study
from petscsweep.text import clock

if TYPE_CHECKING:
    from petscsweep.analysis.study import Analysis


def _open(arguments: Namespace, *, dry_run: bool) -> tuple[Runner, list[Cell]]:
    runner = Runner(load_study(find_study(arguments.study)), dry_run=dry_run)
    return runner, select(runner.manifest.cells, arguments.where)


def plan(arguments: Namespace) -> int:
    runner, cells = _open(arguments, dry_run=True)
    request = Request(cells, keep_stale=arguments.keep_stale)
    planned = runner.plan(request)
    for job in planned.jobs if arguments.write else ():
        write_file(path := Path(arguments.write, f"{job.name}.sh"), runner.scripts.render(job))
        path.chmod(0o755)
    if arguments.json:
        _print_records(runner, cells, planned.jobs)
        return 0
    print(summary(runner.study, runner.snapshot, request, planned))
    has_queue = runner.study.site.has_queue
    if runner.snapshot.job_of and has_queue:
        print("`petscsweep status` asks the scheduler if the submitted jobs have ended")
    for job in planned.jobs:
        size = f"{job.nodes} node(s) for up to {clock(job.wall_time)}, " if has_queue else ""
        heading = f"{job.name}: {size}{len(job.work):,} cell(s)"
        print(heading if arguments.write else f"\n{heading}\n{runner.commands.launch_lines(job)}")
    if not arguments.write:
        _print_others(runner, cells, planned.jobs)
    elif planned.jobs:
        print(f"The scripts are in {arguments.write}")
    return 0


def _print_records(runner: Runner, cells: list[Cell], jobs: list[Job]) -> None:
    job_of = {**runner.snapshot.job_of, **{digest: job.name for job in reversed(jobs) for digest in job.digests}}
    records = [
        {
            "cell": cell.id,
            "case": cell.case,
            "params": cell.params,
            "nodes": cell.nodes,
            "ranks": cell.ranks,
            "gpus": cell.gpus,
            "job": job_of.get(cell.digest),
            "command": (launch := runner.commands.launch(cell)).argv,
            "env": launch.env,
        }
        for cell in cells
    ]
    sys.stdout.write(as_json(records))


def _print_others(runner: Runner, cells: list[Cell], jobs: list[Job]) -> None:
    planned = {digest for job in jobs for digest in job.digests}
    if others := [cell for cell in cells if cell.digest not in planned]:
        print("\nNot to be launched:")
        for cell in others:
            print(f"# {cell.id} ({runner.snapshot.status(cell)})\n{runner.commands.launch(cell).shell_line()}")


def run(arguments: Namespace) -> int:
    runner, cells = _open(arguments, dry_run=arguments.dry_run)
    return _carry_out(runner, Request(cells, keep_stale=arguments.keep_stale), arguments)


def rerun(arguments: Namespace) -> int:
    if not (arguments.cells or arguments.where or arguments.failed):
        raise UserError("say which cells: rerun STUDY CELL..., --where EXPR or --failed (`--where true` takes all)")
    runner, cells = _open(arguments, dry_run=arguments.dry_run)
    if arguments.cells:
        named = {find_cell(name, runner.manifest.cells).digest for name in arguments.cells}
        cells = [cell for cell in cells if cell.digest in named]
    if arguments.failed:
        cells = failed_cells(runner.snapshot, cells)
    if not cells:
        cause = "has failed" if arguments.failed else "matches --where"
        print(f"No chosen cell {cause}, so there is nothing to rerun")
        return 0
    return _carry_out(runner, Request(cells, again=frozenset(cell.digest for cell in cells)), arguments)


def _carry_out(runner: Runner, request: Request, arguments: Namespace) -> int:
    """The steps of the Snakefile's rules, in their order."""
    planned = runner.plan(request)
    if arguments.dry_run:
        lines = map(runner.commands.launch_lines, planned.jobs)
        print(summary(runner.study, runner.snapshot, request, planned), *lines, sep="\n")
        return 0
    from petscsweep.report.overview import overview

    before = runner.snapshot
    try:
        runner.launch(request, planned, detach=arguments.detach)
    except (UserError, OSError):
        if runner.snapshot is not before and any(result.attempts for result in runner.snapshot.results.values()):
            with suppress(OSError):  # what has run so far is still tabulated
                print(overview(_write_outputs(runner).only(request.cells), runner.folder))
        raise
    analysis = _write_outputs(runner)
    if arguments.detach and planned.has_work:
        print("Submitted. Follow with `petscsweep status`; the same command without --detach waits and tabulates.")
        return 0
    print(overview(analysis.only(request.cells), runner.folder))
    return 0 if request.is_met(runner.snapshot, before.stale) else 1


def _write_outputs(runner: Runner) -> "Analysis":
    from petscsweep.report.outputs import OUTPUTS, Outputs

    outputs = Outputs(runner.reader, runner.snapshot)
    outputs.update(*OUTPUTS)
    return outputs.analysis
