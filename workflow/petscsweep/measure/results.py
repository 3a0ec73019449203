"""What a cell's raw files come to."""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Raw, Struct

from petscsweep.logs.records import Fact
from petscsweep.model.cells import Cell
from petscsweep.model.findings import Finding
from petscsweep.model.states import Converged, Outcome, Reason
from petscsweep.store.ranks import Placement
from petscsweep.store.runs import RunRecord, run_names_of


class Kernel(Struct, frozen=True, array_like=True, gc=False):
    """Sizes and traffic are those of the busiest rank."""

    event: str
    calls: int
    time: float
    bytes: float
    size: float | None  # entries or rows per call; None where calls of several sizes are summed


ADAPTED_STEPS = 2  # the doubt of a stepper that chose its own steps, and stopped at their limit


class TimedRun(Struct, frozen=True, array_like=True, gc=False):
    """A run that passed every check, and has a time."""

    name: str
    time: float
    stage: str | None  # where most of that time is, which is what is diagnosed
    event: str | None
    platform: str  # a hash of PETSc's build and the machine
    version: str | None
    fingerprint: str  # tells this run from any other, wherever it has been copied
    ingredients: str = ""
    converged: Converged = Converged.UNKNOWN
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
    duration: float | None = None  # from its launch to its end


class Evidence(Struct, frozen=True, array_like=True, gc=False):
    """What a log shows of the problem and the method, whatever the study calls them."""

    method: str = ""  # a hash of the solver's options
    problem: str = ""  # and one of all the others
    entries: float | None = None  # roughly the unknowns, from the work of vector kernels
    entries_are_exact: bool = False
    unread: tuple[str, ...] = ()  # axes whose option PETSc never looked at


class Measurement(Struct, frozen=True, array_like=True, gc=False):
    runs: tuple[TimedRun, ...] = ()
    evidence: Evidence = Evidence()
    findings: tuple[Finding, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    profile: dict[str, float] = {}


class Annex(Struct, frozen=True, array_like=True, gc=False):
    """The bulk of what is known of a cell, which only the report and events.csv need. It is in no snapshot."""

    origin: RunRecord | None = None  # the typical run, or the one that failed
    placement: Placement | None = None
    event_rows: bytes = b""
    kernel_run: str | None = None  # the name of the extra run, if it counts


class Length(Struct, frozen=True, array_like=True, gc=False):
    """How long one of a cell's runs takes."""

    seconds: float  # the longest so far
    growing: float | None = None  # the part of them that depends on the size
    was_cut: bool = False  # the last one, by a time limit, so a whole run takes longer


_MEASUREMENTS = msgspec.msgpack.Decoder(Measurement | None)
_NOT_MEASURED = Measurement()
_NOTHING = Raw(msgspec.msgpack.encode(None))


class CellResult(Struct, frozen=True, array_like=True, gc=False):
    """Of one attempt, by default the newest."""

    outcome: Outcome
    attempt: int = 1
    attempts: int = 0  # those in which a run has started
    missing: tuple[str, ...] = ()
    length: Length | None = None
    ingredients: tuple[str, ...] = ()  # of the runs that have passed
    started: str = ""  # the first of those
    reason: Reason | None = None
    detail: str | None = None
    repeats: int = 0  # that have passed, whether or not they count in its time
    packed: Raw = _NOTHING  # the measurement, which planning and `status` never need to decode

    def measurement(self) -> Measurement:
        return _MEASUREMENTS.decode(self.packed) or _NOT_MEASURED

    def next_attempt(self, cell: Cell) -> CellResult:
        missing = run_names_of(self.attempt + 1, cell.repeats, cell.kernel_run)
        return CellResult(Outcome.OPEN, self.attempt + 1, self.attempts, missing, self.length)


def has_runs_to_come(results: Mapping[str, CellResult], digests: Iterable[str]) -> bool:
    """The study may have lost some of these cells."""
    return any(results[digest].missing for digest in digests if digest in results)
