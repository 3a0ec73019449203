"""run and rerun."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from petscsweep.errors import UserError
from petscsweep.locate import find_cell, find_study
from petscsweep.machines.site import Room
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Cell
from petscsweep.model.states import Outcome, Status
from petscsweep.plan.fit import fits_in
from petscsweep.plan.planner import Request, failed_cells, plan_smoke, plan_sweep
from petscsweep.plan.sizes import Sizes
from petscsweep.plan.summary import summary
from petscsweep.runner import Runner
from petscsweep.study.expression import select
from petscsweep.study.load import load_study
from petscsweep.text import clock, counted

if TYPE_CHECKING:
    from petscsweep.analysis.study import Analysis


def open_study(arguments: Namespace, *, dry_run: bool) -> tuple[Runner, list[Cell]]:
    study = load_study(find_study(arguments.study))
    study = replace(study, queue=arguments.queue or study.queue)
    runner = Runner(study, dry_run=dry_run, planner=plan_smoke if arguments.smoke else plan_sweep, here=arguments.here)
    cells = select(runner.manifest.cells, arguments.where)
    return runner, Sizes(study, runner.manifest.cases).smallest(cells) if arguments.smoke else cells


def run(arguments: Namespace) -> int:
    runner, cells = open_study(arguments, dry_run=arguments.dry_run)
    return _carry_out(runner, Request(cells, keep_stale=arguments.keep_stale), arguments)


def rerun(arguments: Namespace) -> int:
    if not (arguments.cells or arguments.where or arguments.failed):
        raise UserError("say which cells: rerun STUDY CELL..., --where EXPR or --failed (`--where true` takes all)")
    runner, cells = open_study(arguments, dry_run=arguments.dry_run)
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
    if runner.room:
        request = _what_fits(runner, runner.room, request)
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
        print(_after_detaching(runner, request, arguments))
        return 0
    if arguments.smoke:
        return _report_smoke_test(runner, request.cells)
    print(overview(analysis.only(request.cells), runner.folder))
    if runner.room and not runner.has_failed_job:
        left = [cell for cell in request.cells if runner.snapshot.status(cell) is Status.PENDING]
        if left:
            print(f"{counted(len(left), 'cell')} did not fit in the time that was left; another `run` takes them up")
        request = replace(request, cells=[c for c in request.cells if runner.snapshot.status(c) is not Status.PENDING])
    return 0 if request.is_met(runner.snapshot, before.stale) else 1


def _what_fits(runner: Runner, room: Room, request: Request) -> Request:
    """Cells that are in the queue are not waited for, since the allocation would stand idle."""
    snapshot, ours = runner.snapshot, {job.name for job in runner.tracker.jobs if job.runs_here}
    free = [cell for cell in request.cells if snapshot.job_of.get(cell.digest) in (None, *ours)]
    is_due = {digest for job in runner.plan(replace(request, cells=free)).jobs for digest in job.digests}
    too_large = {cell.digest for cell in free if cell.digest in is_due and not fits_in(room, runner.study, cell)}
    held = [counted(room.nodes, "node")]
    if not runner.study.site.exclusive and room.cores_per_node is not None:
        held.append(f"{counted(room.cores_per_node, 'core')} and {counted(room.gpus_per_node or 0, 'GPU')} on each")
    if room.seconds_left is not None:
        held.append(f"{clock(max(room.seconds_left, 0))} left")
    said = f"Job {room.job_id} has {', '.join(held)}"
    if too_large and too_large == is_due:
        raise UserError(f"--here: {said}. Every cell that is left needs more; `petscsweep plan` shows how much")
    print(
        said + (f". Left pending as too large: {counted(len(too_large), 'cell')}" if too_large else ""), file=sys.stderr
    )
    cells = [cell for cell in free if cell.digest not in too_large]
    if not cells:
        raise UserError("--here: these cells are in the queue already; `petscsweep cancel` takes them out")
    return replace(request, cells=cells, again=request.again & {cell.digest for cell in cells})


def _after_detaching(runner: Runner, request: Request, arguments: Namespace) -> str:
    """A finished rerun would start over if its command were given again, so that is not advised."""
    study = shlex.quote(str(arguments.study or runner.study.path))
    if runner.unsubmitted:
        return f"{counted(runner.unsubmitted, 'more job')} must wait for room in the queue; run this again later."
    then = "the same command without --detach waits and tabulates"
    if request.again:
        is_all = all(runner.snapshot.status(c) not in (Status.PENDING, Status.STALE) for c in runner.manifest.cells)
        then = f"`petscsweep run {study}` waits and tabulates" if is_all else f"`petscsweep table {study}` tabulates"
    return f"Submitted. Follow with `petscsweep status {study}`; {then}."


def _report_smoke_test(runner: Runner, cells: Sequence[Cell]) -> int:
    """Each cell is shown as if its one run were all that it needs, so that the run is timed and diagnosed."""
    from petscsweep.analysis.study import Analysis
    from petscsweep.report.overview import overview

    single = [structs.replace(cell, repeats=1, kernel_run=False) for cell in cells]
    view = Reader(runner.folder, structs.replace(runner.manifest, cells=single)).snapshot(runner.tracker.jobs)
    print(overview(Analysis(view), runner.folder))
    passed = sum(view.result(cell).outcome is Outcome.DONE for cell in single)
    print(f"Smoke test: {passed:,} of {counted(len(single), 'configuration')} ran. These runs count toward the study.")
    return 0 if passed == len(single) else 1


def _write_outputs(runner: Runner) -> "Analysis":
    from petscsweep.report.outputs import OUTPUTS, Outputs

    outputs = Outputs(runner.reader, runner.snapshot)
    outputs.update(*OUTPUTS)
    return outputs.analysis
