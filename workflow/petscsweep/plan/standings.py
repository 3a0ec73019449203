"""How each search stands: what has been tried, and who leads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Cell, Search
from petscsweep.model.options import is_solver_option
from petscsweep.model.states import Converged, Outcome, Reason

NOISE = 1.15  # candidates that are closer than this may change places when they are run again
_FAULTS_OF_A_SOLVER = (Reason.DIVERGED, Reason.TIMEOUT)


@dataclass(frozen=True)
class Trial:
    """What is known of one candidate."""

    cell: Cell
    outcome: Outcome
    times: Sequence[float] = ()  # of the metric; none unless it converged
    durations: Sequence[float] = ()  # of those runs, from launch to end
    stopped_at: float | None = None  # if it was outrun
    spent: float = 0
    doubt: int = 0
    counts_set_up: bool = True  # so that the rest of a run does not depend on the solver
    unread: Sequence[str] = ()  # axes
    is_started: bool = True  # an open one has a run that passed
    is_stale: bool = False
    is_broken: bool = False  # it says nothing of the solver: the program failed, or did not show if it converged

    @cached_property
    def time(self) -> float:
        return median(self.times)

    @property
    def outside_the_metric(self) -> list[float]:
        """For each run: start-up, assembly and the like."""
        return [duration - time for duration, time in zip(self.durations, self.times, strict=True)]


def apart_from_the_solver(cell: Cell) -> object:
    """The same for candidates that should spend alike outside the metric, which another backend or build need not."""
    return frozenset(item for item in cell.params.items() if not is_solver_option(item[0]))


@dataclass(frozen=True)
class Standing:
    """One search: the cells that agree in all the axes that are not searched."""

    search: Search
    all_trials: Sequence[Trial]  # the first has the defaults

    @property
    def defaults(self) -> Trial:
        return self.all_trials[0]

    @cached_property
    def trials(self) -> list[Trial]:
        """Those that have a result which still holds."""
        return [trial for trial in self.all_trials if trial.outcome is not Outcome.OPEN and not trial.is_stale]

    @cached_property
    def spent(self) -> float:
        return sum(trial.spent for trial in self.all_trials if not trial.is_stale)

    @cached_property
    def ranking(self) -> list[Trial]:
        return self.ranked(self.trials)

    def ranked(self, trials: Sequence[Trial]) -> list[Trial]:
        """One with fewer runs than another may have been lucky, and must be clearly faster to come before it."""
        timed = [trial for trial in trials if trial.times]
        least_doubt = min((trial.doubt for trial in timed), default=0)
        most_runs = min(max((len(trial.times) for trial in timed), default=0), self.search.repeats)
        rivals = (trial for trial in timed if trial.doubt == least_doubt)
        return sorted(rivals, key=lambda trial: trial.time * (NOISE if len(trial.times) < most_runs else 1))


def standings(snapshot: Snapshot, case: str) -> list[Standing]:
    search = snapshot.manifest.cases[case].search
    if not search:
        return []
    rivals = defaultdict(list)
    for cell in snapshot.manifest.cells:
        if cell.case == case:
            rivals[search.key(cell)].append(_trial(snapshot, cell))
    return [Standing(search, trials) for trials in rivals.values()]


def _trial(snapshot: Snapshot, cell: Cell) -> Trial:
    result = snapshot.result(cell)
    measured = result.measurement()
    verdicts = {run.converged for run in measured.runs}
    runs = measured.runs if verdicts == {Converged.YES} else ()
    return Trial(
        cell,
        result.outcome,
        times=[run.time for run in runs],
        durations=[run.duration or run.total_time or run.time for run in runs],
        stopped_at=result.length.seconds if result.outcome is Outcome.OUTRUN and result.length else None,
        spent=snapshot.spent.get(cell.digest, 0),
        doubt=max((run.doubt for run in runs), default=0),
        counts_set_up=all(run.time >= 0.95 * (run.time_to_solution or float("inf")) for run in runs)
        and not snapshot.outlines[cell.case].benchmark,
        unread=measured.evidence.unread,
        is_started=bool(result.started),
        is_stale=cell.digest in snapshot.stale,
        is_broken=Converged.UNKNOWN in verdicts or result.reason not in (None, *_FAULTS_OF_A_SOLVER),
    )
