"""What a search has found: its ranking, the gain over the defaults, and which options mattered."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from petscsweep.analysis.best import Contest, Entry
from petscsweep.analysis.rows import Row
from petscsweep.model.cells import Value
from petscsweep.model.states import Outcome
from petscsweep.plan.standings import NOISE, Standing, Trial, apart_from_the_solver


class Ratio(NamedTuple):
    """Of a candidate's time to the winner's."""

    value: float
    is_bound: bool  # the candidate was outrun, so the true one is larger


class Effect(NamedTuple):
    """The least that was lost by giving one axis another value than the winner's, whatever the other axes had."""

    axis: str
    tried: int  # candidates with another value
    best_other: Value | None
    loss: Ratio | None  # None if none of them converged


@dataclass(frozen=True)
class SearchResult:
    standing: Standing
    rows: dict[str, Row]  # by digest

    def row(self, trial: Trial) -> Row:
        return self.rows[trial.cell.digest]

    @cached_property
    def ranking(self) -> list[Trial]:
        """Once all its times are stale, they still stand until the search is run again."""
        return self.standing.ranking or self.standing.ranked(self.standing.all_trials)

    @property
    def trials(self) -> list[Trial]:
        is_all_stale = self.ranking and not self.standing.ranking
        return [trial for trial in self.standing.all_trials if trial.is_stale] if is_all_stale else self.standing.trials

    def contest(self) -> Contest:
        entries = [Entry(self.row(trial), list(trial.times)) for trial in self.ranking]
        return Contest(entries, [], list(self.standing.search.over), self.ranking[0].counts_set_up, is_decided=True)

    def ratio(self, trial: Trial) -> Ratio | None:
        winner = self.ranking[0]
        if trial in self.ranking:
            return Ratio(trial.time / winner.time, is_bound=False) if winner.time else None
        if trial.outcome is not Outcome.OUTRUN or trial not in self.trials:
            return None
        # All that is known of it is the length of its launch, which holds start-up as well.
        stopped_at = trial.stopped_at or 0
        bound = stopped_at / median(winner.durations)
        is_alike = apart_from_the_solver(winner.cell) == apart_from_the_solver(trial.cell)
        if is_alike and winner.counts_set_up and winner.time:
            outside = max(seconds for other in self.ranking for seconds in other.outside_the_metric)
            bound = max(bound, (stopped_at - outside) / winner.time)
        return Ratio(bound, is_bound=True)

    def effects(self) -> list[Effect]:
        """The largest first."""
        winner = self.ranking[0].cell.params
        effects = []
        for axis in (axis for axis in self.standing.search.over if axis in winner):
            others = [trial for trial in self.trials if trial.cell.params.get(axis, winner[axis]) != winner[axis]]
            ratios = [(ratio, trial) for trial in others if (ratio := self.ratio(trial))]
            if not ratios:
                effects += [Effect(axis, len(others), None, None)] if others else []
                continue
            loss, trial = min(ratios, key=lambda pair: pair[0])
            effects.append(Effect(axis, len(others), None if loss.is_bound else trial.cell.params[axis], loss))
        return sorted(effects, key=lambda effect: -(effect.loss.value if effect.loss else float("inf")))


def matters(effect: Effect) -> bool:
    return not effect.loss or effect.loss.value >= NOISE
