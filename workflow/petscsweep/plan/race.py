"""One search's next run, and how long that may take."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from statistics import median
from typing import NamedTuple

from petscsweep.model.cells import Cell, Params
from petscsweep.model.states import Outcome
from petscsweep.plan.standings import LAUNCH_JITTER, NOISE, Standing, Trial
from petscsweep.study.search import Space

MOST_LEADERS = 3
MOST_BROKEN = 8  # with no candidate that works, before the search gives up
SHORTEST_FIRST_RUN, GROWTH = 1.0, 1.5  # seconds, and their factor after each run that is stopped with no leader
# Times a leader's whole run, for a candidate whose time outside the metric cannot be foreseen.
UNFORESEEN = 4
SECOND_CHANCE = 2  # times the limit that it had
# Shares of a search's budget.
FIRST_RUN, FIRST_RUN_OF_A_LEADER, DEFAULTS_RUN, BEFORE_DEFAULTS = 0.02, 0.3, 0.12, 0.5


class Step(NamedTuple):
    cell: Cell
    limit: float  # seconds
    needs: float  # what it is likely to take at most
    can_be_outrun: bool  # else it is a leader's, and reaching the limit says nothing against it


class Race:
    """`share` is its part of the budget and `left` what it may still spend. `earlier` are other searches' leaders."""

    def __init__(self, space: Space, standing: Standing, share: float, left: float, earlier: Sequence[Params] = ()):
        self.space, self.standing, self.share, self.earlier = space, standing, share, earlier
        self.left = left - min(0.5 + share / 100, 10)  # stopping a run takes a moment too
        self.leader = standing.ranking[0] if standing.ranking else None
        self._by_digest = {trial.cell.digest: trial for trial in standing.trials}

    def next_step(self, choose: Callable[[Race], Cell | None]) -> Step | None:
        """`choose` gives a candidate for which `is_untried` holds, if there is any."""
        if self.left <= 0 or self.is_hopeless:
            return None
        if step := self._unfinished() or (self._defaults() if self._is_time_for_defaults() else None):
            return step
        room = self.left - self._kept_back()
        if room >= self._least_worth_trying() and (cell := choose(self)):
            limit = min(self.limit_for(cell), room)
            return Step(cell, limit, limit, can_be_outrun=True)
        return self._defaults() or self._second_chance(room) or self._repeat()

    @property
    def is_hopeless(self) -> bool:
        broken = sum(trial.is_broken for trial in self.standing.trials)
        return not self.leader and broken >= MOST_BROKEN and self.standing.defaults.outcome is not Outcome.OPEN

    # ---- Which candidates are left ----

    def is_untried(self, cell: Cell) -> bool:
        """One that was stopped before there was a leader to outrun it gets another chance."""
        if known := self._by_digest.get(cell.digest):
            is_own = cell.digest != self.space.defaults.digest
            return is_own and known.stopped_at is not None and known.stopped_at < self._sure_loss(cell)
        return not any(_without(cell.params, axes) in tried for axes, tried in self._settings_in_effect.items())

    @cached_property
    def _settings_in_effect(self) -> dict[Sequence[str], set[object]]:
        """A candidate that differs from a tried one only in options that PETSc did not read is that one again."""
        found: dict[Sequence[str], set[object]] = {}
        for trial in self.standing.trials:
            if trial.unread:
                found.setdefault(trial.unread, set()).add(_without(trial.cell.params, trial.unread))
        return found

    @cached_property
    def settled(self) -> list[Trial]:
        """The trials that say something of their candidates."""
        return [trial for trial in self.standing.trials if not self.is_untried(trial.cell)]

    def first_untried(self) -> Cell | None:
        return next(filter(self.is_untried, self.space.walk()), None)

    # ---- How long a run may take ----

    def limit_for(self, cell: Cell) -> float:
        """When a run can no longer win: once it has had the leader's time, and what runs spend outside the metric."""
        if not self.leader:
            stopped = sum(trial.stopped_at is not None for trial in self.standing.trials)
            first = self.share * (FIRST_RUN_OF_A_LEADER if self.earlier else FIRST_RUN)
            return max(first, SHORTEST_FIRST_RUN) * GROWTH ** min(stopped, 20)
        if not self.standing.is_foreseeable(cell, self.leader):
            return UNFORESEEN * median(self.leader.durations)
        return self.standing.most_outside_the_metric(cell) + NOISE * self.leader.time

    def _sure_loss(self, cell: Cell) -> float:
        return self.limit_for(cell) / (NOISE if self.leader else 4)

    def _least_worth_trying(self) -> float:
        return self.limit_for(self.leader.cell) if self.leader else self.limit_for(self.space.defaults) / 2

    # ---- The runs that are not left to chance ----

    def _unfinished(self) -> Step | None:
        """A run that a kill cut off, or a GPU cell's run for kernel times, without which its set-up is not known."""
        for trial in self.standing.all_trials:
            if trial.outcome is Outcome.OPEN and trial.runs and not trial.is_stale:
                return Step(trial.cell, self.left, min(2 * trial.spent, self.left), can_be_outrun=False)
            if trial.outcome is Outcome.OPEN and trial is not self.standing.defaults:
                limit = self.limit_for(trial.cell)
                if limit <= self.left:
                    return Step(trial.cell, limit, limit, can_be_outrun=True)
        return None

    def _is_time_for_defaults(self) -> bool:
        """They are often slow, so they wait until the search has something to show. Unless nothing else works."""
        return self.standing.spent > BEFORE_DEFAULTS * self.share or (not self.leader and len(self._by_digest) >= 4)

    def _defaults_limit(self) -> float:
        """They measure the gain, and so get longer than it takes them to lose. 0 if they have had that."""
        cell = self.space.defaults
        limit, known = max(self.limit_for(cell), DEFAULTS_RUN * self.share), self._by_digest.get(cell.digest)
        return limit if not known or (known.stopped_at is not None and known.stopped_at < limit / 2) else 0

    def _defaults(self) -> Step | None:
        limit = min(self._defaults_limit(), self.left - min(self._cost_of_repeats(), self.left / 2))
        known = self._by_digest.get(self.space.defaults.digest)
        is_worth_it = limit > max(2 * (known.stopped_at or 0) if known else 0, self._least_worth_trying() / 2)
        return Step(self.space.defaults, limit, limit, can_be_outrun=True) if is_worth_it else None

    def _second_chance(self, room: float) -> Step | None:
        """Once all else has been tried, for those whose being stopped may not have been their own fault."""
        steps = (
            Step(trial.cell, limit, limit, can_be_outrun=True)
            for trial in self.standing.trials
            if trial.stopped_at and 0 < (limit := self._longer_limit(trial.cell, trial.stopped_at)) <= room
        )
        return min(steps, key=lambda step: step.limit, default=None)

    def _longer_limit(self, cell: Cell, stopped_at: float) -> float:
        """0 if it has lost beyond doubt."""
        leader, standing = self.leader, self.standing
        if not leader:
            return SECOND_CHANCE * stopped_at
        if not standing.is_foreseeable(cell, leader):  # it may have been in a set-up that the metric leaves out
            return UNFORESEEN * stopped_at
        outside, limit = standing.most_outside_the_metric(cell), SECOND_CHANCE * self.limit_for(cell)
        is_noisy = max(leader.times) > NOISE * min(leader.times) or outside > leader.time
        is_unproven = stopped_at <= outside + leader.time
        return limit if is_unproven or (is_noisy and stopped_at * NOISE**2 < limit) else 0

    def _short_of_repeats(self) -> Iterator[Trial]:
        if self.leader:
            close = (trial for trial in self.standing.ranking if trial.time <= NOISE * self.leader.time)
            leaders = sorted(close, key=lambda trial: trial.time)[:MOST_LEADERS]
            yield from (trial for trial in leaders if trial.runs < self.standing.search.repeats)

    def _cost_of_repeats(self) -> float:
        wanted = self.standing.search.repeats
        return sum((wanted - trial.runs) * _cost(trial) for trial in self._short_of_repeats())

    def _kept_back(self) -> float:
        """For the defaults and the leaders' repeats, those of the next candidate among them."""
        if not self.leader:
            return 0
        repeats = self._cost_of_repeats() + (self.standing.search.repeats - 1) * _cost(self.leader)
        return min(repeats + self._defaults_limit(), self.share / 2)

    def _repeat(self) -> Step | None:
        """The leaders take turns, so that a slow spell falls on all, unless the budget has room for only the first."""
        trials = [trial for trial in self._short_of_repeats() if _cost(trial) <= self.left]
        if self._cost_of_repeats() <= self.left:
            trials.sort(key=lambda trial: trial.runs)
        trial = trials[0] if trials else None
        return Step(trial.cell, self.left, _cost(trial), can_be_outrun=False) if trial else None


def _cost(trial: Trial) -> float:
    return NOISE * median(trial.durations) + LAUNCH_JITTER


def _without(params: Params, axes: Sequence[str]) -> object:
    return frozenset(item for item in params.items() if item[0] not in axes)
