"""What --here adds to run and rerun."""

import sys
from dataclasses import replace

from petscsweep.errors import UserError
from petscsweep.machines.site import Layout, Room
from petscsweep.model.states import Status
from petscsweep.plan.fit import fits_in
from petscsweep.plan.planner import Request
from petscsweep.runner import Runner
from petscsweep.text import clock, counted


def what_fits(runner: Runner, room: Room, request: Request) -> Request:
    """Cells that are in the queue are not waited for, since the allocation would stand idle."""
    snapshot, ours = runner.snapshot, {job.name for job in runner.tracker.jobs if job.runs_here}
    free = [cell for cell in request.cells if snapshot.job_of.get(cell.digest) in (None, *ours)]
    plan = runner.plan(replace(request, cells=free))
    is_due, too_large = set(), set()
    for job in (*plan.jobs, *plan.later):
        is_due |= job.digests
        misfits = {cell.digest for cell in job.cells if not fits_in(room, runner.study, cell)}
        too_large |= job.digests if misfits and job.search else misfits
    held = [counted(room.nodes, "node")]
    if not runner.study.site.exclusive and room.cores_per_node is not None:
        held.append(f"{counted(room.cores_per_node, 'core')} and {counted(room.gpus_per_node or 0, 'GPU')} on each")
    if room.seconds_left is not None:
        held.append(f"{clock(max(room.seconds_left, 0))} left")
    said = f"Job {room.job_id} has {', '.join(held)}"
    if too_large and too_large == is_due:
        least = min((runner.study.spec(c).layout(c.params) for c in free if c.digest in too_large), key=_size)
        needs = f"{counted(least.nodes, 'node')} with {least.cores_per_node} cores and {least.gpus_per_node} GPUs each"
        raise UserError(f"--here: {said}, and the smallest cell that is left needs {needs}")
    if too_large:
        said += f". {'Not rerun' if request.again else 'Left pending'} as too large: {counted(len(too_large), 'cell')}"
    print(said, file=sys.stderr)
    cells = [cell for cell in free if cell.digest not in too_large]
    if not cells:
        raise UserError("--here: these cells are in the queue already; `petscsweep cancel` takes them out")
    return replace(request, cells=cells, again=request.again & {cell.digest for cell in cells})


def _size(layout: Layout) -> tuple[int, int, int]:
    return layout.nodes, layout.gpus_per_node, layout.cores_per_node


def what_was_reached(runner: Runner, request: Request) -> Request:
    """A cell for which no time was left has not failed."""
    reached = [cell for cell in request.cells if cell.searched or runner.snapshot.status(cell) is not Status.PENDING]
    if left := len(request.cells) - len(reached):
        print(f"{counted(left, 'cell')} did not fit in the time that was left; another `run` takes them up")
    return replace(request, cells=reached)
