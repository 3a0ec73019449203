"""Ranks that share a GPU or a core, which a single log cannot show: it takes placement, or a sibling run."""

from collections.abc import Iterator

from petscsweep.model.cells import Cell, Machine
from petscsweep.model.findings import Finding, Severity, warning
from petscsweep.store.ranks import Placement

# With MPS, or on AMD, a second rank on a GPU costs a little. Time-slicing costs a multiple.
KNOWN_SLOWDOWN = 1.5
# Where placement is unknown, communication alone can double a time, so the bar is higher.
SUSPECT_SLOWDOWN = 3.0
_REMEDY = "Use one rank per GPU, or turn MPS on."


def from_placement(placement: Placement | None, cell: Cell, machine: Machine) -> Iterator[Finding]:
    if not placement:
        return
    has_mps = machine.mps if placement.mps is None else placement.mps
    if (
        cell.on_gpu
        and placement.ranks_per_gpu > 1
        and (placement.vendor or machine.gpu_vendor) == "nvidia"
        and not has_mps
    ):
        message = f"{placement.ranks_per_gpu} ranks share each GPU without MPS, so their kernels take turns. {_REMEDY}"
        yield warning("gpu-sharing", message)
    if placement.ranks_per_core > 1:
        message = (
            f"There are {placement.ranks_per_core:.3g} ranks to a core, so the time shows how they take turns and not "
            "how the code scales. Use no more ranks than cores."
        )
        yield warning("oversubscribed", message, 1 - 1 / placement.ranks_per_core)


def from_sibling(
    stage: str | None, event: str | None, slow: tuple[int, float], fast: tuple[int, float], *, known: bool
) -> Finding | None:
    """`slow` and `fast` are ranks and seconds for one problem. `known`: both are known to use the same GPUs."""
    slowdown = slow[1] / fast[1] if fast[1] else 0
    if slow[0] <= fast[0] or slowdown < (KNOWN_SLOWDOWN if known else SUSPECT_SLOWDOWN):
        return None
    cause = (
        "The ranks share a GPU and take turns on it."
        if known
        else "The ranks probably share one GPU; check their binding."
    )
    timed = event or (f"The stage {stage}" if stage else "The run")
    message = (
        f"{timed} takes {slow[1]:.3g} s on {slow[0]} ranks, {slowdown:.1f} times its {fast[1]:.3g} s "
        f"on {fast[0]} for the same work. {cause} {_REMEDY}"
    )
    return Finding("gpu-sharing", Severity.WARNING, stage, event, message, 1 - 1 / slowdown)
