"""What a search has found: its ranking, the gain over the defaults, and which options mattered."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from petscsweep.analysis.best import Contest, Entry
from petscsweep.analysis.rows import Row
from petscsweep.model.cells import Cell
from petscsweep.model.states import Outcome
from petscsweep.plan.standings import NOISE, Standing, Trial


class Ratio(NamedTuple):
    """Of a candidate's time to the winner's."""

    value: float
    is_bound: bool  # the candidate was outrun, so the true one is larger


class Effect(NamedTuple):
    """What the winner lost when just these axes were changed: one, unless they are zipped or were not tried apart."""

    axes: tuple[str, ...]
    tried: int
    best_other: Cell | None  # the fastest, if it finished
    loss: Ratio | None
    matters: bool | None  # None if that is not known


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
        if not (winner.time and self.standing.is_foreseeable(trial.cell, winner)):
            return None
        # All that is known of it is the length of its launch, which holds start-up as well.
        outside = self.standing.most_outside_the_metric(trial.cell)
        bound = ((trial.stopped_at or 0) - outside) / winner.time
        return Ratio(bound, is_bound=True) if bound > 1 else None

    @cached_property
    def unsure(self) -> list[Trial]:
        """Those that were stopped, but not shown to be slower in the metric."""
        stopped = (trial for trial in self.trials if trial.outcome is Outcome.OUTRUN)
        return [trial for trial in stopped if not self.ratio(trial)]

    def effects(self) -> list[Effect]:
        """The largest first. A new value brings the axes under it, so those are no further change."""
        winner = self.ranking[0].cell.params
        changed = defaultdict(list)
        for trial in self.trials:
            changed[tuple(a for a, value in winner.items() if trial.cell.params.get(a, value) != value)].append(trial)
        effects: list[Effect] = []
        for axes in sorted(filter(None, changed), key=len):
            if not any(axis in effect.axes for effect in effects for axis in axes):
                effects.append(self._effect(axes, changed[axes]))
        return sorted(effects, key=lambda effect: (not effect.matters, -effect.loss.value if effect.loss else -inf))

    def _effect(self, axes: tuple[str, ...], others: list[Trial]) -> Effect:
        ratios = [(ratio, trial) for trial in others if (ratio := self.ratio(trial))]
        is_sure = not any(trial in self.unsure for trial in others)
        if not ratios:
            return Effect(axes, len(others), None, None, is_sure or None)
        loss, trial = min(ratios, key=lambda pair: pair[0])
        if loss.is_bound:
            return Effect(axes, len(others), None, loss, is_sure or None)
        is_large = loss.value >= NOISE and min(trial.times) > max(self.ranking[0].times)
        return Effect(axes, len(others), trial.cell, loss, (is_sure or None) if is_large else False)

    def unread_axes(self) -> list[str]:
        """Those that PETSc read in no candidate that had them, as when they are misspelt."""
        finished = [trial for trial in self.trials if trial.outcome is Outcome.DONE]
        read = {axis for trial in finished for axis in trial.cell.params if axis not in trial.unread}
        return sorted({axis for trial in finished for axis in trial.unread} - read)
