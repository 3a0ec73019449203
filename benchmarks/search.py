"""How soon a search comes within 10% of the best solver, beside a full sweep and plain Optuna.

python benchmarks/search.py                          replays the sweeps in benchmarks/recorded/, over 20 seeds
python benchmarks/search.py --record FOLDER [NAME]   runs those sweeps again, in about 20 minutes each
python benchmarks/search.py --live FOLDER [NAME]     runs one real search, with a fifteenth of the sweep's time

FOLDER holds the tutorials, compiled against the local site's PETSc, under the names in PROBLEMS.
"""

import argparse
import csv
import json
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from random import Random
from statistics import median

import yaml

from measure import measure
from petscsweep import load_results
from petscsweep.paths import STUDIES
from petscsweep.study.load import load_study
from search_replay import Recording, replay_optuna, replay_search, setting_of, solver_of

RECORDED = Path(__file__).parent / "recorded"
SEEDS = range(20)
REPEATS = 3
NEAR, REPEATS_NEAR = 2, 5  # times the best, in the first pass
# The method and its constants were chosen on the first two, with other seeds.
PROBLEMS = {
    "ksp45": "-da_grid_x 73 -da_grid_y 73 -da_grid_z 73",
    "ksp56": "-ne 23 -alpha 1e-3 -use_mat_nearnullspace",
    "snes5": "-da_grid_x 385 -da_grid_y 385",
}


def write_study(name, programs, *, budget=None, repeats=REPEATS, seed=None):
    """The bundled example's solvers, on a tutorial. `seed` shuffles their values, so that the order gives no hint."""
    example = yaml.load((STUDIES / "solver-search.yaml").read_text(), yaml.BaseLoader)["cases"]["solver"]
    sweep = {axis: values for axis, values in example["sweep"].items() if axis != "refine"}
    sweep = sweep if seed is None else shuffled(sweep, Random(seed))
    sweep["-pc_type"] = {value: inner or None for value, inner in sweep["-pc_type"].items()}
    options = {"-ksp_rtol": "1e-8", "-ksp_norm_type": "unpreconditioned"}
    case = {"command": [str(programs / name), *PROBLEMS[name].split()], "options": options, "sweep": sweep}
    case |= {"search": example["search"] | {"budget": f"{budget:.0f}s"}} if budget else {}
    path = Path(f"{name}.yaml")
    path.write_text(json.dumps({"site": "local", "time_limit": "30s", "repeats": repeats, "cases": {name: case}}))
    return path


def shuffled(axes, random):
    mixed = {}
    for axis, values in random.sample(list(axes.items()), len(axes)):
        order = values if isinstance(values, str) else random.sample(list(values), len(values))
        mixed[axis] = (
            {value: shuffled(values[value] or {}, random) for value in order} if isinstance(values, dict) else order
        )
    return mixed


def run(*arguments):
    return measure([sys.executable, "-m", "petscsweep", "run", *arguments], statuses=(0, 1))


def record(name, programs):
    """Every solver once. Those that could be near the best are then measured anew, taking turns."""
    run(write_study(name, programs, repeats=1))
    runs = recorded_runs(name)
    best = min(time for own in runs.values() for _, time in own if time)
    near = [solver for solver, ((_, time),) in runs.items() if time and time < NEAR * best]
    save(name, runs | measured_again(name, programs, near))


def measured_again(name, programs, solvers):
    study = write_study(name, programs, repeats=REPEATS_NEAR)
    digests = [cell.digest for cell in load_study(study).manifest().cells if setting_of(cell) in solvers]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run(
            write_study(name, programs, repeats=REPEATS_NEAR), "--where", " or ".join(f"'{d}' in cell" for d in digests)
        )
        return recorded_runs(name)


def recorded_runs(name):
    """By solver, the seconds of each launch and its metric. One that did not converge has no metric."""
    runs = {}
    for row in (row for row in load_results(name).rows if row.result.attempts):
        own = [(one.duration, round(one.time, 5)) for one in row.measured.runs if row.converged == "yes"]
        runs[setting_of(row.cell)] = own or [(launch_seconds(name, row.cell), None)]
    return runs


def save(name, runs):
    with open(RECORDED / f"{name}.csv", "w", newline="") as stream:
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(["solver", "launch_seconds", "metric_seconds"])
        table.writerows((solver, *one) for solver, own in runs.items() for one in own)


def launch_seconds(name, cell):
    info = Path("results", name, "cells", cell.id, "attempt1-run1.info").read_text()
    return int(info.partition("\nmilliseconds ")[2].split()[0]) / 1000


def replay(name):
    recording = Recording(RECORDED / f"{name}.csv")
    full = REPEATS * recording.one_pass
    studies = [load_study(write_study(name, Path("."), budget=full / 15, seed=seed)) for seed in SEEDS]
    ours = [replay_search(studies[seed], recording, seed) for seed in SEEDS]
    plain = median(replay_optuna(studies[seed], recording, seed) for seed in SEEDS)
    seconds = median(outcome.seconds_to_close for outcome in ours)
    print(
        f"{name}: {len(recording.times)} solvers, {recording.count_close()} within 10% of the best; "
        f"full sweep {full:.0f} s; plain Optuna {plain:.0f} s; "
        f"search {seconds:.1f} s, which is 1/{full / seconds:.0f} and 1/{plain / seconds:.1f} of those; "
        f"given a fifteenth, {sum(outcome.ends_close for outcome in ours)} of {len(ours)} end within 10%"
    )


def live(name, programs):
    recording = Recording(RECORDED / f"{name}.csv")
    budget, started = REPEATS * recording.one_pass / 15, time.monotonic()
    print(run(write_study(name, programs, budget=budget)).output)
    took = time.monotonic() - started
    winner = next(row for row in load_results(name).rows if row.best)
    ratio = recording.time_of(winner.cell) / recording.best
    pair = solver_of(winner.cell), min(recording.times, key=recording.times.get)
    again = measured_again(name, programs, pair)
    paired = median(ours / best for (_, ours), (_, best) in zip(*map(again.get, pair), strict=True))
    print(
        f"{name}: budget {budget:.0f} s, command {took:.0f} s; its winner takes {ratio:.2f} times the best in the "
        f"recording, and {paired:.2f} times when the two take turns"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag in ("--record", "--live"):
        parser.add_argument(flag, type=lambda text: Path(text).absolute(), metavar="FOLDER")
    parser.add_argument("names", nargs="*", default=list(PROBLEMS), metavar="NAME")
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            if arguments.record:
                record(name, arguments.record)
            elif arguments.live:
                live(name, arguments.live)
            else:
                replay(name)


if __name__ == "__main__":
    main()
