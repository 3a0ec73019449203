"""run and rerun."""

import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace

from petscsweep.cli.here import what_fits, what_was_reached
from petscsweep.errors import UserError
from petscsweep.locate import find_cell, find_study
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell, checked_label
from petscsweep.model.states import Status
from petscsweep.plan.planner import (
    JobPlan,
    Request,
    cells_to_run,
    failed_cells,
    plan_smoke,
    plan_sweep,
    searches_among,
    without_losers,
)
from petscsweep.plan.sizes import Sizes
from petscsweep.plan.summary import summary
from petscsweep.runner import Runner
from petscsweep.study.expression import select
from petscsweep.study.load import load_study
from petscsweep.text import counted
lazy from petscsweep.analysis.study import Analysis
lazy from petscsweep.cli.smoke import report_smoke_test
lazy from petscsweep.report.outputs import OUTPUTS, Outputs
lazy from petscsweep.report.overview import overview


def _open(arguments: Namespace, *, dry_run: bool) -> Runner:
    study = load_study(find_study(arguments.study))
    study = replace(study, queue=arguments.queue or study.queue)
    return Runner(study, dry_run=dry_run, planner=plan_smoke if arguments.smoke else plan_sweep, here=arguments.here)


def open_request(arguments: Namespace, *, dry_run: bool) -> tuple[Runner, Request]:
    """Of `run` and `plan`."""
    runner = _open(arguments, dry_run=dry_run)
    study, cells = runner.study, cells_to_run(runner.manifest, arguments.where)
    if arguments.smoke:
        defaults = {space.defaults.digest for case in study.cases.values() for space in case.spaces}
        cells = Sizes(study, runner.manifest.cases).smallest(c for c in cells if c.digest in defaults or not c.searched)
    searches = searches_among([] if arguments.smoke else cells)
    return runner, Request(cells, keep_stale=arguments.keep_stale, searches=searches)


def run(arguments: Namespace) -> int:
    return _carry_out(*open_request(arguments, dry_run=arguments.dry_run), arguments)


def rerun(arguments: Namespace) -> int:
    if not (arguments.cells or arguments.where or arguments.failed):
        raise UserError("say which cells: rerun STUDY CELL..., --where EXPR or --failed (`--where true` takes all)")
    runner = _open(arguments, dry_run=arguments.dry_run)
    cells = select(runner.manifest.cells, arguments.where)
    if arguments.cells:
        named = {find_cell(name, runner.manifest.cells).digest for name in arguments.cells}
        cells = [cell for cell in cells if cell.digest in named]
    else:
        cells = without_losers(runner.snapshot, cells)
    if arguments.failed:
        cells = failed_cells(runner.snapshot, cells)
    if not cells:
        cause = "has failed" if arguments.failed else "matches --where"
        print(f"No chosen cell {cause}, so there is nothing to rerun")
        return 0
    return _carry_out(runner, Request(cells, again=frozenset(cell.digest for cell in cells)), arguments)


def _carry_out(runner: Runner, request: Request, arguments: Namespace) -> int:
    """The steps of the Snakefile's rules, in their order."""
    request = replace(request, label=None if arguments.label is None else checked_label(arguments.label))
    if runner.room:
        request = what_fits(runner, runner.room, request)
    planned = runner.plan(request)
    if arguments.queue and any(cell.digest in runner.snapshot.job_of for cell in request.cells):
        print(
            "Note: --queue moves no job that is submitted already; for that, `petscsweep cancel` first", file=sys.stderr
        )
    if arguments.dry_run:
        lines = map(runner.commands.launch_lines, planned.jobs)
        print(summary(runner.study, runner.snapshot, request, planned), *lines, sep="\n")
        return 0
    before = runner.snapshot
    try:
        runner.launch(request, planned, detach=arguments.detach)
    except UserError, OSError:
        if runner.snapshot is not before and any(result.attempts for result in runner.snapshot.results.values()):
            with suppress(OSError):  # what has run so far is still tabulated
                print(overview(_write_outputs(runner).only(request.with_candidates(runner.manifest)), runner.folder))
        raise
    analysis = _write_outputs(runner)
    if arguments.detach and planned.has_work:
        print(_after_detaching(runner, request, planned, arguments))
        return 0
    if arguments.smoke:
        return report_smoke_test(runner, request.cells)
    shown = analysis.only(request.with_candidates(runner.manifest))
    print(overview(shown, runner.folder, as_search=bool(request.searches)))
    if request.label and (same := sum(_is_as_it_was(cell, before, runner.snapshot) for cell in request.cells)):
        print(f"{request.label} also names the runs that {counted(same, 'cell')} had already; `rerun` makes new ones.")
    if runner.room and not runner.has_failed_job:
        request = what_was_reached(runner, request)
    return 0 if request.is_met(runner.snapshot, before.stale) else 1


def _is_as_it_was(cell: Cell, before: Snapshot, now: Snapshot) -> bool:
    return before.status(cell) is Status.DONE and before.result(cell).attempt == now.result(cell).attempt


def _after_detaching(runner: Runner, request: Request, plan: JobPlan, arguments: Namespace) -> str:
    """A finished rerun would start over if its command were given again, so that is not advised."""
    study = shlex.quote(str(arguments.study or runner.study.path))
    if runner.unsubmitted:
        return f"{counted(runner.unsubmitted, 'more job')} must wait for room in the queue; run this again later."
    if plan.later:
        return (
            f"Submitted. The search has {counted(len(plan.later), 'more job')}; run this again when this one has ended."
        )
    then = "the same command without --detach waits and tabulates"
    if request.again:
        is_all = all(runner.snapshot.status(c) not in (Status.PENDING, Status.STALE) for c in runner.manifest.cells)
        then = f"`petscsweep run {study}` waits and tabulates" if is_all else f"`petscsweep table {study}` tabulates"
    return f"Submitted. Follow with `petscsweep status {study}`; {then}."


def _write_outputs(runner: Runner) -> Analysis:
    outputs = Outputs(runner.reader, runner.snapshot)
    outputs.update(*OUTPUTS)
    return outputs.analysis
