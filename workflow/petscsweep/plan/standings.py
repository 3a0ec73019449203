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
LAUNCH_NOISE, LAUNCH_JITTER = 1.25, 0.05  # by how much a launch may be slower than most: a factor, and seconds
_FAULTS_OF_A_SOLVER = (Reason.DIVERGED, Reason.TIMEOUT)


@dataclass(frozen=True, eq=False)
class Trial:
    """What is known of one candidate."""

    cell: Cell
    outcome: Outcome
    times: Sequence[float] = ()  # of the metric; none unless it converged
    durations: Sequence[float] = ()  # of those runs, from launch to end
    runs: int = 0  # that have passed. On a GPU, some metrics have a time only from the extra run.
    stopped_at: float | None = None  # if it was outrun
    spent: float = 0
    doubt: int = 0
    counts_set_up: bool = True  # so that the rest of a run does not depend on the solver
    unread: Sequence[str] = ()  # axes
    is_stale: bool = False
    is_broken: bool = False  # it says nothing of the solver: the program failed, or did not show if it converged

    @cached_property
    def time(self) -> float:
        return median(self.times)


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

    def is_foreseeable(self, cell: Cell, leader: Trial) -> bool:
        """Whether its time outside the metric is known, so that a long run must mean a long time in the metric."""
        return leader.counts_set_up and apart_from_the_solver(cell) in self._outside_the_metric

    def most_outside_the_metric(self, cell: Cell) -> float:
        """It is not taken from the longest so far, which may be of a cold first launch."""
        seconds = self._outside_the_metric[apart_from_the_solver(cell)]
        return LAUNCH_NOISE * seconds[len(seconds) * 3 // 4] + LAUNCH_JITTER

    @cached_property
    def _outside_the_metric(self) -> dict[object, list[float]]:
        """The seconds that runs have spent on start-up, assembly and the like, shortest first."""
        seen = defaultdict(list)
        for trial in self.ranking or self.all_trials:
            for duration, time in zip(trial.durations, trial.times, strict=True):
                seen[apart_from_the_solver(trial.cell)].append(max(duration - time, 0))
        return {key: sorted(seconds) for key, seconds in seen.items()}

    def ranked(self, trials: Sequence[Trial]) -> list[Trial]:
        """One with fewer runs than another may have been lucky, and must be clearly faster to come before it."""
        timed = [trial for trial in trials if trial.times]
        least_doubt = min((trial.doubt for trial in timed), default=0)
        most_runs = min(max((trial.runs for trial in timed), default=0), self.search.repeats)
        rivals = (trial for trial in timed if trial.doubt == least_doubt)
        return sorted(rivals, key=lambda trial: trial.time * (NOISE if trial.runs < most_runs else 1))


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
        runs=result.repeats,
        stopped_at=result.length.seconds if result.outcome is Outcome.OUTRUN and result.length else None,
        spent=snapshot.spent.get(cell.digest, 0),
        doubt=max((run.doubt for run in runs), default=0),
        counts_set_up=all(run.time >= 0.95 * (run.time_to_solution or float("inf")) for run in runs)
        and not snapshot.outlines[cell.case].benchmark,
        unread=measured.evidence.unread,
        is_stale=cell.digest in snapshot.stale,
        is_broken=Converged.UNKNOWN in verdicts or result.reason not in (None, *_FAULTS_OF_A_SOLVER),
    )
