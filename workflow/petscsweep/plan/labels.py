"""Which attempts a command's label comes to name."""

from petscsweep.errors import UserError
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.states import Outcome
from petscsweep.plan.planner import JobPlan, Request
from petscsweep.store.labels import Labelled, Labels


def check_label(label: str, labels: Labels, snapshot: Snapshot, request: Request, plan: JobPlan) -> None:
    """A label that moved would no longer lead to the runs that it was given for."""
    by_axes = {own.cell.axes_key: own for own in labels.get(label, {}).values()}
    for cell in request.cells:
        if not (named := by_axes.get(cell.axes_key)):
            continue
        if named.cell.digest != cell.digest:
            raise UserError(f"--label: {label} names {named.cell.id}, which had other options; choose another")
        result = snapshot.result(cell)
        is_renewed = cell.digest in plan.new_attempts or (cell.digest in snapshot.stale and cell.searched)
        if named.attempt < result.attempt or (is_renewed and result.outcome is Outcome.DONE):
            raise UserError(f"--label: {label} names attempt {named.attempt} of {cell.id} already; choose another")


def relabelled(label: str, labels: Labels, snapshot: Snapshot, request: Request, *, is_final: bool) -> Labels:
    """An attempt with no run may yet get the runs of another build, so it has a label only while a command wants it."""
    labels = {name: dict(labels.get(name, {})) for name in (*labels, label)}
    for cell in request.with_candidates(snapshot.manifest):
        digest, result = cell.digest, snapshot.result(cell)
        is_empty = result.outcome is Outcome.OPEN and not result.started and digest not in snapshot.job_of
        for own in labels.values() if is_empty else ():
            if digest in own and own[digest].attempt == result.attempt:
                del own[digest]
        if not (is_empty and is_final) and (digest not in snapshot.stale or request.keep_stale):
            labels[label][digest] = Labelled(cell, result.attempt)
    return labels
