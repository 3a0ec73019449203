"""What can become of a run, a cell, a job and a comparison. Each value is the word that users see."""

from enum import StrEnum, auto

from msgspec import Struct


class _Words(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return name.lower().replace("_", "-")


class Outcome(_Words):
    """Of a cell's attempt, from its own files."""

    OPEN = auto()
    DONE = auto()
    FAILED = auto()
    OUTRUN = auto()


class Status(_Words):
    """The outcome, in the light of the jobs that are under way and of the files that have changed."""

    PENDING = auto()
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    STALE = auto()
    OUTRUN = auto()  # stopped by a search, because it could no longer win


class Reason(_Words):
    """Why a run does not count. docs/results.md explains each."""

    INTERRUPTED = auto()  # no fault of the run's, so it is launched again
    OUTRUN = auto()  # no fault either, and never shown as a reason
    TIMEOUT = auto()
    CANCELLED = auto()
    OUT_OF_MEMORY = auto()
    NODE_FAILURE = auto()
    PREEMPTED = auto()
    PETSC_ERROR = auto()
    DIVERGED = auto()
    WRONG_RANK_COUNT = auto()
    WRONG_PLACEMENT = auto()
    WRONG_OPTIONS = auto()
    WRONG_RESULT = auto()
    REFUSED = auto()
    DAMAGE = auto()
    NO_REPORT = auto()
    EXIT_STATUS = auto()
    OUTPUT_LIMIT = auto()
    NO_METRIC = auto()
    NO_GPU_WORK = auto()
    MISSING_BACKEND = auto()

    @classmethod
    def _missing_(cls, _: object) -> Reason:
        return cls.DAMAGE


class JobState(_Words):
    ALIVE = auto()
    ELSEWHERE = auto()  # it was submitted on another cluster, whose scheduler cannot be asked from here
    FINISHED = auto()  # its script reached the end
    FAILED = auto()
    EXITED = auto()  # only its output says why
    LOST = auto()  # the scheduler does not list it, and it shows no sign of life
    INTERRUPTED = auto()
    TIMEOUT = auto()
    CANCELLED = auto()
    OUT_OF_MEMORY = auto()
    NODE_FAILURE = auto()
    PREEMPTED = auto()

    @classmethod
    def _missing_(cls, _: object) -> JobState:
        return cls.FAILED


class Converged(_Words):
    """The worst first."""

    NO = auto()
    UNKNOWN = auto()
    YES = auto()


class Verdict(StrEnum):
    FASTER = auto()
    SLOWER = auto()
    SAME = auto()
    UNSURE = auto()
    # The rest say why a cell's two sides cannot be compared.
    ONLY = auto()
    PENDING = auto()
    FAILED = auto()
    OUTRUN = auto()
    DIVERGED = auto()
    NOT_CONVERGED = "not converged"
    TOO_SHORT = "too short to time"
    SAME_RUNS = "same runs"


class Failure(Struct, frozen=True):
    reason: Reason
    detail: str
