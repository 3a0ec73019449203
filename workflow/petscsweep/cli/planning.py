"""plan."""

import sys
from argparse import Namespace
from pathlib import Path

from petscsweep.cli.running import open_request
from petscsweep.files import write_file
from petscsweep.model.cells import Cell
from petscsweep.plan.packing import Job
from petscsweep.plan.summary import summary
from petscsweep.report.formats import as_json
from petscsweep.runner import Runner
from petscsweep.text import clock, joined


def plan(arguments: Namespace) -> int:
    runner, request = open_request(arguments, dry_run=not arguments.write)
    planned, cells = runner.plan(request), list(request.cells)
    if arguments.write and planned.jobs:
        runner.reserve(planned.jobs)
        for job in planned.jobs:
            write_file(path := Path(arguments.write, f"{job.name}.sh"), runner.scripts.render(job))
            path.chmod(0o755)
    if arguments.json:
        _print_records(runner, cells, planned.jobs)
        return 0
    print(summary(runner.study, runner.snapshot, request, planned))
    has_queue = runner.study.site.has_queue
    if runner.snapshot.job_of and has_queue and not arguments.write:
        print("`petscsweep status` asks the scheduler if the submitted jobs have ended")
    for job in planned.jobs:
        size = f"{job.nodes} node(s) for up to {clock(job.wall_time)}, " if has_queue else ""
        content = f"a search of {job.search.case}" if job.search else f"{len(job.work):,} cell(s)"
        heading = f"{job.name}: {size}{content}"
        print(heading if arguments.write else f"\n{heading}\n{runner.commands.launch_lines(job)}")
    if not arguments.write:
        _print_others(runner, cells, [*planned.jobs, *planned.later])
    elif planned.jobs:
        print(f"The scripts are in {arguments.write}")
        earlier = {path.stem for path in Path(arguments.write).glob("job*-n*.sh")} - {job.name for job in planned.jobs}
        if earlier:
            print(f"These there are from an earlier plan: {joined(sorted(earlier))}")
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
            print(f"# {cell.id} ({runner.snapshot.status(cell)})\n{runner.commands.launch(cell).shown()}")
