"""The candidate that a search tries next, from the results so far."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import sqrt
from random import Random

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution

from petscsweep.model.cells import Cell, Params
from petscsweep.plan.race import MOST_LEADERS, Race
from petscsweep.study.space import Branch, Factor, count, is_taken, nearest_point, variations

optuna.logging.set_verbosity(optuna.logging.ERROR)

LONGEST_OPENING = 12  # trials
MODEL_EVERY = 3  # of this many choices, one is the model's and the rest start from the leader
MOST_DRAWS = 20
MOST_ASKS = 4  # of the model, which often names a candidate that has been tried
MOST_TRIALS = 150  # that it learns from, since it is built anew for each choice


def choose(race: Race, seed: int = 0) -> Cell | None:
    """It depends on nothing but the results, so a search that was killed goes on as it would have."""
    random = Random(f"{seed} {len(race.standing.all_trials)} {race.standing.spent:.0f}")
    cells = filter(None, map(race.space.candidate, _points(race, random)))
    return next(filter(race.is_untried, cells), None) or race.first_untried()


def _points(race: Race, random: Random) -> Iterator[Params]:
    """The most promising first."""
    standing, factors = race.standing, race.space.factors
    former = standing.ranked([trial for trial in standing.all_trials if trial.is_stale])[:MOST_LEADERS]
    for params in (*(trial.cell.params for trial in former), *race.earlier):
        yield nearest_point(factors, params)
    if len(race.settled) < LONGEST_OPENING:
        yield from _opening(race, random)
    ways = [_near_the_leader, _least_explored, _from_model]
    for way in ways if len(standing.trials) % MODEL_EVERY else reversed(ways):
        yield from way(race, random)
    yield from _at_random(factors, random)


def _at_random(factors: Sequence[Factor], random: Random) -> Iterator[Params]:
    return (_draw(factors, lambda _, size: random.randrange(size)) for _ in range(MOST_DRAWS))


def _opening(race: Race, random: Random) -> Iterator[Params]:
    """Each value of the outermost axes once, since the choice of a method decides more than its settings do."""
    factors, tried = race.space.factors, [trial.cell.params for trial in race.settled]
    unseen = [[branch for branch in own if not any(is_taken(branch, point) for point in tried)] for own in factors]
    if any(unseen):
        yield from _at_random([new or every for new, every in zip(unseen, factors, strict=True)], random)


def _near_the_leader(race: Race, random: Random) -> list[Params]:
    """With one choice changed. These also show which options matter."""
    near = list(variations(race.space.factors, race.leader.cell.params)) if race.leader else []
    return random.sample(near, len(near))


def _least_explored(race: Race, random: Random) -> Iterator[Params]:
    """The leader with another method, under settings that are new. A method may have lost only through its settings."""
    factors, tried = race.space.factors, [trial.cell.params for trial in race.settled]
    leader = race.leader.cell.params if race.leader else {}

    def priority(branch: Branch) -> tuple[float, float]:
        """A method with few settings is soonest ruled out."""
        return sum(is_taken(branch, point) for point in tried) * sqrt(count(branch.inner)), random.random()

    for branch in sorted((branch for factor in factors for branch in factor if branch.inner), key=priority):
        for inner in _at_random(branch.inner, random):
            yield nearest_point(factors, leader | branch.settings | inner)


def _draw(factors: Sequence[Factor], pick: Callable[[str, int], int], path: str = "") -> Params:
    """`pick` is given a name for each choice that is met on the way down, and the number of its branches."""
    point: Params = {}
    for at, factor in enumerate(factors):
        index = pick(f"{path}{at}", len(factor))
        point |= factor[index].settings | _draw(factor[index].inner, pick, f"{path}{at}={index} ")
    return point


def _choices(factors: Sequence[Factor], params: Params, path: str = "") -> Iterator[tuple[str, int, int]]:
    """The reverse of `_draw`: each choice's name, the number of its branches, and the one that is taken."""
    for at, factor in enumerate(factors):
        for index, branch in enumerate(factor):
            if is_taken(branch, params):
                yield f"{path}{at}", len(factor), index
                yield from _choices(branch.inner, params, f"{path}{at}={index} ")
                break


def _from_model(race: Race, random: Random) -> Iterator[Params]:
    """Optuna's tree-structured Parzen estimator, which needs only the order of the results."""
    factors, ranking = race.space.factors, race.standing.ranking
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=random.getrandbits(32))
    model = optuna.create_study(sampler=sampler)
    losers = [trial for trial in reversed(race.settled) if trial not in ranking]
    for rank, trial in enumerate([*ranking, *losers][:MOST_TRIALS]):
        choices = list(_choices(factors, trial.cell.params))
        ranges: dict[str, BaseDistribution] = {name: CategoricalDistribution(range(size)) for name, size, _ in choices}
        taken = {name: index for name, _, index in choices}
        model.add_trial(optuna.trial.create_trial(params=taken, distributions=ranges, value=rank))
    for _ in range(MOST_ASKS):
        yield _draw(factors, partial(_suggestion, model.ask()))


def _suggestion(asked: optuna.Trial, name: str, size: int) -> int:
    return asked.suggest_categorical(name, range(size))
