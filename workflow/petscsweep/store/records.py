"""What is derived from a cell's raw files."""

from collections.abc import Iterable

from msgspec import Struct

from petscsweep.logs.records import Fact
from petscsweep.measure.choice import Choice, Outline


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
    """A run that passed every check, and has a time."""

    name: str
    time: float
    stage: str | None  # where most of that time is, which is what is diagnosed
    event: str | None
    platform: str  # a hash of PETSc's build and the machine
    version: str | None
    fingerprint: str  # tells this run from any other, wherever it has been copied
    ingredients: str = ""
    converged: str = "unknown"
    fixed_work: bool = False
    doubt: int = 0
    setup_time: float | None = None
    total_time: float | None = None
    time_to_solution: float | None = None
    one_solve: float | None = None  # a linear solve without its set-up
    gpu_timed: bool = False
    on_gpu: bool = False
    flop: float | None = None
    unknowns: int | None = None
    iterations: int | float | None = None  # per solve, or steps
    time_per_iteration: float | None = None
    facts: dict[str, Fact] = {}


class Evidence(Struct, frozen=True, array_like=True, gc=False):
    """What a log shows of the problem and the method, whatever the study calls them."""

    method: str = ""  # a hash of the solver's options
    problem: str = ""  # and one of all the others
    entries: float | None = None  # roughly the unknowns, from the work of vector kernels
    entries_are_exact: bool = False
    unread: tuple[str, ...] = ()  # axes whose option PETSc never looked at


class CellState(Struct, frozen=True, omit_defaults=True, gc=False):
    """The newest attempt. `outcome` is done, failed or open."""

    outcome: str
    attempt: int = 1
    attempts: int = 0  # those in which a run has started
    missing: tuple[str, ...] = ()
    reason: str | None = None
    detail: str | None = None
    seconds: int | None = None  # the longest that one of its runs has taken
    ingredients: tuple[str, ...] = ()  # of the runs that have passed
    started: str | None = None  # the first of those
    outline: Outline | None = None  # once all its runs have passed, even if they lack the metric
    choice: Choice | None = None  # under which `runs` were timed
    runs: tuple[Run, ...] = ()
    evidence: Evidence = Evidence()
    findings: tuple[Finding, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    profile: dict[str, float] = {}
    placement: Placement | None = None
    provenance: dict[str, str] = {}
