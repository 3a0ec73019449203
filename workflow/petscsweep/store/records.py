"""What is derived from a cell's raw files."""

from collections.abc import Iterable

from msgspec import Struct

from petscsweep.logs.records import Fact


class Finding(Struct, frozen=True, gc=False):
    code: str
    severity: str
    stage: str | None
    event: str | None
    message: str
    share: float | None = None  # of the timed section, where it can be told


def costliest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.severity != "warning", -(finding.share or 0)))


class Placement(Struct, frozen=True):
    summary: str
    ranks_per_gpu: int
    ranks_per_core: float
    vendor: str | None
    mps: bool | None


class Kernel(Struct, frozen=True, array_like=True, gc=False):
    """Sizes and traffic are those of the busiest rank."""

    event: str
    calls: int
    time: float
    bytes: float
    size: float | None  # entries or rows per call; None where calls of several sizes are summed


class Run(Struct, frozen=True, omit_defaults=True, gc=False):
    """A run that passed every check."""

    name: str
    time: float | None
    stage: str | None
    event: str | None
    build: str
    version: str | None
    gpu_timed: bool = False
    on_gpu: bool = False
    flop: float | None = None
    unknowns: int | None = None
    iterations: int | float | None = None  # per solve, or steps
    work_units: float | None = None  # iterations in all of `time`
    fixed_work: bool = False
    facts: dict[str, Fact] = {}


class CellState(Struct, frozen=True, omit_defaults=True, gc=False):
    """The newest attempt. `outcome` is done, failed or open."""

    outcome: str
    attempt: int = 1
    attempts: int = 0  # those in which a run has started
    missing: tuple[str, ...] = ()
    reason: str | None = None
    detail: str | None = None
    seconds: int | None = None  # the longest that one of its runs has taken
    runs: tuple[Run, ...] = ()
    findings: tuple[Finding, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    profile: dict[str, float] = {}
    placement: Placement | None = None
    provenance: dict[str, str] = {}
