"""Searches played against a recorded sweep, in which a launch costs the seconds that it took then."""

import csv
from collections import defaultdict
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

import optuna

from petscsweep.model.states import Outcome
from petscsweep.plan.candidates import choose
from petscsweep.plan.race import Race
from petscsweep.plan.standings import Standing, Trial

CLOSE = 1.1
BETWEEN_RUNS = 0.1  # seconds that a live search takes to stop a run, read its log and choose the next
MOST_OPTUNA_TRIALS = 600


def setting_of(cell):
    return " ".join(f"{axis}={value}" for axis, value in sorted(cell.params.items()) if axis != "ranks")


class Recording:
    """On a shared machine a run is only ever slowed, so a solver's time is that of its fastest run."""

    def __init__(self, path):
        runs = defaultdict(list)
        with open(path, newline="") as stream:
            for row in csv.DictReader(stream):
                runs[row["solver"]].append((float(row["launch_seconds"]), float(row["metric_seconds"] or inf)))
        self.fastest = {solver: min(own, key=lambda run: run[1]) for solver, own in runs.items()}
        self.times = {solver: time for solver, (_, time) in self.fastest.items()}
        self.best = min(self.times.values())
        self.one_pass = sum(seconds for seconds, _ in self.fastest.values())

    def time_of(self, cell):
        return self.times[solver_of(cell)]

    def is_close(self, cell):
        return self.time_of(cell) <= CLOSE * self.best

    def count_close(self):
        return sum(time <= CLOSE * self.best for time in self.times.values())

    def launch(self, cell):
        """The seconds of its launch, and its metric, which is infinite if it did not converge."""
        return self.fastest[solver_of(cell)]


def solver_of(cell):
    """On one rank, PETSc's defaults are GMRES with ILU(0)."""
    return setting_of(cell) or "ksp_type=gmres pc_type=bjacobi sub_pc_factor_levels=0 sub_pc_type=ilu"


class Replayed(NamedTuple):
    seconds_to_close: float
    ends_close: bool


def replay_search(study, recording, seed, *, until_close=False):
    """With petscsweep's own race and choice. If the budget ends first, it is raised until the search comes close."""
    (case,) = study.cases.values()
    (space,) = case.spaces
    trials = {space.defaults.digest: Trial(space.defaults, Outcome.OPEN)}
    budget, first_close, ends_close = case.search.budget, inf, None
    while True:
        standing = Standing(case.search, list(trials.values()))
        is_close = bool(standing.ranking) and recording.is_close(standing.ranking[0].cell)
        first_close = min(first_close, standing.spent if is_close else inf)
        if until_close and is_close:
            return Replayed(first_close, ends_close=True)
        step = Race(space, standing, budget, budget - standing.spent).next_step(partial(choose, seed=seed))
        if not step:
            ends_close = is_close if ends_close is None else ends_close
            if first_close < inf or budget > 10 * recording.one_pass:
                return Replayed(first_close, ends_close)
            budget *= 2
            continue
        before = trials.get(step.cell.digest) or Trial(step.cell, Outcome.OPEN)
        trials[step.cell.digest] = _after(before, step, *recording.launch(step.cell))


def _after(trial, step, seconds, time):
    trial = replace(trial, spent=trial.spent + min(seconds, step.limit) + BETWEEN_RUNS)
    if seconds > step.limit:
        return replace(trial, outcome=Outcome.OUTRUN, stopped_at=step.limit) if step.can_be_outrun else trial
    if time == inf:
        return replace(trial, outcome=Outcome.FAILED, stopped_at=None)
    times, durations = [*trial.times, time], [*trial.durations, seconds]
    return replace(trial, outcome=Outcome.DONE, times=times, durations=durations, runs=len(times), stopped_at=None)


def replay_optuna(study, recording, seed):
    """Optuna as it comes, on the same space. A run that does not converge has an infinite time."""
    (space,) = next(iter(study.cases.values())).spaces
    model = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    spent = 0.0
    for _ in range(MOST_OPTUNA_TRIALS):
        trial = model.ask()
        cell = space.candidate(_suggested(trial, space.factors))
        seconds, time = recording.launch(cell)
        model.tell(trial, time)
        spent += seconds
        if recording.is_close(cell):
            break
    return spent


def _suggested(trial, factors):
    point = {}
    for factor in factors:
        (axis,) = factor[0].settings
        branches = {branch.settings[axis]: branch for branch in factor}
        branch = branches[trial.suggest_categorical(axis, list(branches))]
        point |= branch.settings | _suggested(trial, branch.inner)
    return point
