"""plan, run and rerun."""

import sys
from argparse import Namespace
from pathlib import Path

from petscsweep.errors import UserError, suggest
from petscsweep.files import write_file
from petscsweep.launch.script import shell_line
from petscsweep.launch.tracker import settle
from petscsweep.locate import find_study
from petscsweep.model import DIGEST_LENGTH, Cell
from petscsweep.report.formats import as_json
from petscsweep.store.folder import Folder
from petscsweep.store.jobs import Activity
from petscsweep.study.expression import select
from petscsweep.study.load import load_study
from petscsweep.study.values import clock
from petscsweep.sweep import Sweep


def _open(arguments: Namespace, *, acting: bool) -> tuple[Sweep, list[Cell]]:
    study = load_study(find_study(arguments.study))
    cells = select(study.manifest.cells, arguments.where)
    folder = Folder.named(study.manifest.name)
    if acting and folder.path.exists():
        folder.lock()  # before its state is read
    sweep = Sweep(study, folder)
    if acting:
        settle(sweep.tracker)
    else:
        sweep.tracker.leave_out_dead()
    return sweep, cells


def plan(arguments: Namespace) -> int:
    sweep, cells = _open(arguments, acting=False)
    sweep.select(cells, keep_stale=arguments.keep_stale)
    if arguments.write:
        for job in sweep.jobs:
            write_file(path := Path(arguments.write, f"{job.name}.sh"), sweep.script(job))
            path.chmod(0o755)
    if arguments.json:
        _print_records(sweep)
    else:
        _print_plan(sweep, launch_lines=not arguments.write)
        if arguments.write and sweep.jobs:
            print(f"The scripts are in {arguments.write}")
    return 0


def _print_records(sweep: Sweep) -> None:
    job_of = Activity(sweep.tracker.jobs).job_of | {
        w.cell.digest: job.name for job in reversed(sweep.jobs) for w in job.work
    }
    records = [
        {
            "cell": cell.id,
            "case": cell.case,
            "params": cell.params,
            "nodes": cell.nodes,
            "ranks": cell.ranks,
            "gpus": cell.gpus,
            "job": job_of.get(cell.digest),
            "command": (launch := sweep.commands.launch(cell)).argv,
            "env": launch.env,
        }
        for cell in sweep.cells
    ]
    sys.stdout.write(as_json(records))


def _print_plan(sweep: Sweep, *, launch_lines: bool) -> None:
    print(sweep.summary())
    if sweep.tracker.jobs and not sweep.study.site.is_local:
        print("`petscsweep status` asks the scheduler if the submitted jobs have ended")
    for job in sweep.jobs:
        size = "" if sweep.study.site.is_local else f"{job.nodes} node(s) for up to {clock(job.wall_time)}, "
        print("\n" * launch_lines + f"{job.name}: {size}{len(job.work):,} cell(s)")
        if launch_lines:
            print(sweep.launch_lines(job))
    planned = {work.cell.id for job in sweep.jobs for work in job.work}
    if launch_lines and (others := [cell for cell in sweep.cells if cell.id not in planned]):
        activity = Activity(sweep.tracker.jobs)
        print("\nNot to be launched:")
        for cell in others:
            status = activity.status(cell, sweep.state(cell), bool(sweep.ledger.stale_causes(cell)))
            print(f"# {cell.id} ({status})\n{shell_line(sweep.commands.launch(cell))}")


def _carry_out(sweep: Sweep, arguments: Namespace) -> int:
    if arguments.dry_run:
        print(sweep.summary(), *map(sweep.launch_lines, sweep.jobs), sep="\n")
        return 0
    from petscsweep import dag

    return dag.execute(dag.Steps(sweep, detach=arguments.detach))


def run(arguments: Namespace) -> int:
    sweep, cells = _open(arguments, acting=not arguments.dry_run)
    sweep.select(cells, keep_stale=arguments.keep_stale)
    return _carry_out(sweep, arguments)


def rerun(arguments: Namespace) -> int:
    if not (arguments.cells or arguments.where or arguments.failed):
        raise UserError("say which cells: rerun STUDY CELL..., --where EXPR or --failed (`--where true` takes all)")
    sweep, cells = _open(arguments, acting=not arguments.dry_run)
    if arguments.cells:
        named = {_digest(name, sweep.study.manifest.cells) for name in arguments.cells}
        cells = [cell for cell in cells if cell.digest in named]
    if arguments.failed:
        cells = sweep.interrupted_rerun(cells) or [cell for cell in cells if sweep.state(cell).outcome == "failed"]
    if not cells:
        print(
            "No chosen cell has failed, so there is nothing to rerun"
            if arguments.failed
            else "No cell is chosen by both"
        )
        return 0
    sweep.select(cells, again=True)
    return _carry_out(sweep, arguments)


def _digest(name: str, cells: list[Cell]) -> str:
    """A cell is named by its folder, its name, its hash, or a start of its name that only it has."""
    word = Path(name).name
    matches = [cell for cell in cells if cell.digest == word[-DIGEST_LENGTH:]] or [
        c for c in cells if c.id.startswith(word)
    ]
    if len(matches) > 1:
        raise UserError(
            f"{name} starts the names of {len(matches)} cells, such as {matches[0].id}; give more of it, or use --where"
        )
    if not matches:
        raise UserError(f"the study has no cell {name}; {suggest(word, [cell.id for cell in cells[:2000]])}")
    return matches[0].digest
