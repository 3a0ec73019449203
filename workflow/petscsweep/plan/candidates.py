"""The candidate that a search tries next, from the results so far."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution

from petscsweep.model.cells import Cell, Params
from petscsweep.plan.race import MOST_LEADERS, Race
from petscsweep.study.space import Factor, is_taken, nearest_point

optuna.logging.set_verbosity(optuna.logging.ERROR)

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
    yield from _from_model(race, random)
    for _ in range(100):
        yield _draw(factors, lambda _, count: random.randrange(count))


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
    losers = [trial for trial in reversed(race.standing.trials) if trial not in ranking]
    for rank, trial in enumerate([*ranking, *losers][:MOST_TRIALS]):
        choices = list(_choices(factors, trial.cell.params))
        ranges: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(range(count)) for name, count, _ in choices
        }
        taken = {name: index for name, _, index in choices}
        model.add_trial(optuna.trial.create_trial(params=taken, distributions=ranges, value=rank))
    for _ in range(MOST_ASKS):
        yield _draw(factors, partial(_suggestion, model.ask()))


def _suggestion(asked: optuna.Trial, name: str, count: int) -> int:
    return asked.suggest_categorical(name, range(count))
