"""Searches: on PETSc's tutorials, on a stand-in with chosen times, and replayed against recorded sweeps."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from statistics import median

import pytest

from petscsweep.study.load import load_study
from support import DIRECT, ROOT, wait_until

SOLVER = [sys.executable, str(ROOT / "tests" / "stand_ins" / "solver.py")]
# Where the launch is longer than the solve, one that a busy machine has delayed gets a second chance.
SLOW_TO_START = {"options": {"-start_up": "0.6"}}


def searching(work, kinds, budget="40s", *, axes=(), site=DIRECT, case=(), **keys):
    search = {"over": ["-pc_type", *(axis for axis in dict(axes) if axis[0] == "-")], "budget": budget}
    own = {"command": SOLVER, "sweep": {"ranks": 1, "-pc_type": kinds} | dict(axes), "search": search}
    work.study(**{"site": site, "cases": {"app": own | dict(case)}} | keys)


def rows(work, name="study.yaml"):
    return {row.get("pc_type"): row for row in work.json("table", name)}


def spent(work):
    """Seconds of all the launches, from their own records."""
    records = (path.read_text() for path in work.results.glob("cells/*/*.info"))
    return sum(int(number) for text in records for number in re.findall(r"\nmilliseconds (\d+)", text)) / 1000


@pytest.mark.xdist_group("tutorials")
def test_from_a_tutorial_to_its_best_options(work, tutorials, petsc):
    preconditioners = {"none": None, "jacobi": None, "nonesuch": None, "gamg": {"-pc_gamg_threshold": [0, "0.02"]}}
    case = {
        "command": [str(tutorials / "ksp2"), "-m", 350, "-n", 350],
        "options": {"-ksp_rtol": "1e-9", "-ksp_norm_type": "unpreconditioned"},
        "sweep": {"ranks": 1, "-ksp_type": ["cg", "gmres"], "-pc_type": preconditioners},
        "search": {"over": ["-ksp_type", "-pc_type"], "budget": "240s"},
    }
    work.study(site="local", cases={"app": case})
    said = work.run().out
    table = work.json("table", "study.yaml")
    (winner,) = (row for row in table if row["best"])
    records = work.results.glob(f"cells/{winner['cell']}/*.info")
    logs = [path.with_suffix(".out").read_text() for path in records if path.read_text().endswith("exit 0\n")]
    times = [sum(map(float, re.findall(r"^(?:PCSetUp|KSPSolve) +\d+ \S+ (\S+)", log, re.MULTILINE))) for log in logs]
    assert len(logs) == 3 and winner["time"] == pytest.approx(median(times), rel=0.02)
    assert len(table) == 11 and winner["time"] == min(row["time"] for row in table if row["runs"] == 3)
    states = {(row["ksp_type"], row["pc_type"]): (row["status"], row["reason"]) for row in table}
    assert states["gmres", "none"] == ("outrun", None) and states["cg", "nonesuch"] == ("failed", "petsc-error")
    assert re.search(r"Gain over the defaults: (over )?\d", said) and "which options mattered" in said

    (file,) = work.results.glob("best/*.opts")
    command = [tutorials / "ksp2", "-options_file", file, "-ksp_view"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (
        f"type: {winner['ksp_type']}" in shown and f"type: {winner['pc_type']}" in shown and "relative=1e-09" in shown
    )
    assert "Nothing new to launch" in work.run().err
    assert "which options mattered" in (work.results / "report.html").read_text()


def test_the_bundled_example_finds_a_winner_within_its_budget(work, petsc):
    work("init", "--example", "solver-search")
    study = work.path / "study.yaml"
    assert load_study(study).cases["solver"].sweep.count() == 204
    study.write_text(study.read_text().replace("budget: 2m", "budget: 45s").replace("refine: 3", "refine: 2"))
    assert "ranking by PCSetUp + KSPSolve" in work.run().out
    assert spent(work) <= 45


def test_only_a_converged_run_wins_and_losers_are_stopped(work):
    searching(work, ["diverges", "stalls", "crashes", "takes60", "takes0.3", "takes50"], "90s", case=SLOW_TO_START)
    work.run()
    found = rows(work)
    assert {kind: (row["status"], row["best"]) for kind, row in found.items() if kind} == {
        "diverges": ("failed", None), "stalls": ("done", None), "crashes": ("failed", None),
        "takes60": ("outrun", None), "takes0.3": ("done", True), "takes50": ("outrun", None),
    }  # fmt: skip
    assert (found["takes0.3"]["runs"], found["takes60"]["time"], found["takes60"]["reason"]) == (3, None, None)
    assert spent(work) < 50
    assert "nothing to rerun" not in work("rerun", "study.yaml", "--failed", "-n").out
    assert "takes60" not in work("rerun", "study.yaml", "--where", "true", "-n").out


def test_a_set_up_that_the_metric_leaves_out_loses_no_candidate(work):
    kinds = {"takes0.2": {"-pc_set_up_time": "0.1"}, "takes0.01": {"-pc_set_up_time": 3}}
    searching(work, kinds, "60s", case={"metric": {"event": "KSPSolve"}}, repeats=1)
    work.run()
    assert rows(work)["takes0.01"]["best"]


def test_a_rerun_gives_no_budget_back(work):
    searching(work, [f"takes0.0{n}" for n in range(100, 400)], "8s", repeats=1)
    assert "s of search" in work.snakemake("-n", "--forceall").out
    work.run()
    work("rerun", "study.yaml", "--where", "true")
    assert "Nothing new to launch" in work.run().err


def test_each_option_is_judged_by_changing_it_alone(work):
    searching(work, ["takes0.5", "takes0.51"], "90s", axes={"-extra_pc_time": [0, 30]}, case=SLOW_TO_START, repeats=1)
    work.run()
    records = work.json("table", "study", "--view", "search")
    assert {record["option"]: record["matters"] for record in records if "option" in record} == {
        "-extra_pc_time": True, "-pc_type": False,
    }  # fmt: skip
    assert records[0]["gain"] == 2 and "Gain over the defaults: 2.00x" in (work.results / "report.html").read_text()
    shutil.rmtree(work.results / "best")
    work("table", "study")
    assert next(work.results.glob("best/*")).read_text().endswith("\n-pc_type takes0.5\n-extra_pc_time 0\n")


def test_a_few_long_runs_are_given_longer_until_one_ends(work):
    searching(work, ["takes3"], case={"command": [*SOLVER, "-pc_type", "takes99"]}, repeats=1)
    work.run()
    assert rows(work)["takes3"]["best"]


def test_a_label_on_some_candidates_takes_none_for_the_defaults(work):
    searching(work, ["takes0.5", "takes0.51"], "90s", case=SLOW_TO_START, repeats=1)
    work.run("--label", "all")
    work("rerun", "study.yaml", "--where", "pc_type in ['takes0.5', 'takes0.51']", "--label", "some")
    assert "Gain over the defaults: 2.00x" in work("table", "study@all", "--view", "search").out
    assert "they have not run yet" in work("table", "study@some", "--view", "search").out


def test_a_lucky_run_does_not_win(work):
    searching(work, ["lucky", "takes0.1"])
    work.run()
    assert [kind for kind, row in rows(work).items() if row["best"]] == ["takes0.1"]


def test_the_budget_holds_and_a_larger_one_carries_on(work):
    kinds, axes = [f"takes0.1{n}" for n in range(100)], {"-extra_pc_time": [0, "0.1"]}
    searching(work, kinds, "8s", axes=axes)
    work.run()
    first = work.launches()
    assert spent(work) <= 8 and "Nothing new to launch" in work.run().err
    searching(work, kinds, "16s", axes=axes)
    work.run()
    assert spent(work) <= 16 and work.launches()[: len(first)] == first
    table = work.json("table", "study")
    assert table == work.json("table", "study.yaml") and len(work.launches()) > len(first)
    firsts = [path for path in work.results.glob("cells/*/*run1*.info") if path.read_text().endswith("exit 0\n")]
    assert len(firsts) == len({path.parent for path in firsts})


def test_the_next_size_starts_from_the_last_ones_leaders(work, petsc):
    searching(work, ["takes0.9", "takes0.7", "takes0.1", "takes0.8"], "60s", axes={"ranks": [2, 1]}, site="local")
    work.run()
    launched = [line.split()[1] for path in work.results.glob("jobs/*/progress") for line in path.read_text().splitlines() if line.startswith("start")]  # fmt: skip
    assert "ranks1" in launched[0] and "takes0.1" in next(name for name in launched if "ranks2" in name)
    assert len(list(work.results.glob("best/*.opts"))) == 2


def test_a_space_beyond_the_cell_limit_is_never_expanded(work):
    axes = {f"-pc_knob{n}": list(range(10)) for n in range(12)}
    searching(work, ["takes0.01"], "12s", axes=axes, case={"exclude": "pc_knob0 > 2"})
    work.run()
    knobs = [launch["options"]["-pc_knob0"] for launch in work.launches() if "-pc_knob0" in launch["options"]]
    assert len(knobs) > 2 and set(knobs) <= {"0", "1", "2"}


def test_a_kill_loses_only_the_run_in_flight(work):
    searching(work, ["takes0.1", "takes1.1", "takes1.2", "takes1.3", "takes1.4"], "60s", repeats=1)
    controller = work.start("run", "study.yaml")
    wait_until(lambda: len(work.launched()) == 3)
    os.killpg(controller.pid, signal.SIGKILL)
    work.run()
    records = [path.read_text() for path in work.results.glob("cells/*/*.info")]
    assert sum("stopped interrupted" in text for text in records) <= 1
    assert sum(text.endswith("exit 0\n") for text in records) == sum(bool(row["time"]) for row in rows(work).values())
    assert {row["status"] for row in rows(work).values()} <= {"done", "outrun"} and rows(work)["takes0.1"]["best"]


def test_after_a_rebuild_it_starts_again_from_its_leaders(work):
    for name in ("stand_ins/solver.py", "petsc_printer.py"):
        (work.path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "tests" / name, work.path / name)
    command = {"command": [sys.executable, "stand_ins/solver.py"]}
    searching(work, ["takes0.9", "takes0.7", "takes0.1"], case=command, repeats=1)
    work.run()
    before = len(work.launched())
    with open(work.path / "stand_ins/solver.py", "a") as stream:
        stream.write("# rebuilt\n")
    assert "Nothing new to launch" in work.run("--keep-stale").err
    assert "are stale" in work.run().err and work.launched()[before] == "takes0.1"
    assert {row["attempts"] for row in rows(work).values()} == {2}


def test_a_sweep_and_a_search_use_each_others_runs(work):
    kinds = ["takes0.1", "takes3"]
    work.study(site=DIRECT, repeats=1, cases={"app": {"command": SOLVER, "sweep": {"ranks": 1, "-pc_type": kinds[0]}}})
    work.run()
    searching(work, kinds, repeats=1)
    work.run()
    assert work.launched().count("takes0.1") == 1 and rows(work)["takes0.1"]["best"]
    work.study(site=DIRECT, repeats=1, cases={"app": {"command": SOLVER, "sweep": {"ranks": 1, "-pc_type": kinds}}})
    work.run()
    assert [row["time"] for row in rows(work).values()] == [0.1, 3]


def test_a_program_that_always_fails_does_not_use_up_the_budget(work):
    searching(work, ["a"], "10m", axes={"-pc_knob": list(range(500))}, case={"command": ["false"]})
    started = time.monotonic()
    assert "No winner: the program fails whatever the options" in work.run(status=1).out
    assert len(work.table()) < 12 and time.monotonic() - started < 100


def test_a_script_keeps_the_study_that_it_was_written_from(work):
    searching(work, ["takes0.1", "takes0.2"], repeats=1)
    work("plan", "study.yaml", "--write", "scripts")
    searching(work, ["takes0.3"], repeats=1)
    subprocess.run([next((work.path / "scripts").iterdir())], check=True)
    assert set(work.launched()) == {"takes0.1", "takes0.2", "takes1"} and set(rows(work)) == {None}


def test_a_search_through_snakemake(work):
    searching(work, ["takes0.1", "takes9", "crashes"], repeats=1)
    assert "Gain over the defaults" in work.snakemake("--cores", "1").out
    before = work.launched()
    assert "Nothing to be done" in work.snakemake("--cores", "1").err and work.launched() == before


def test_the_cost_of_every_job_is_stated_and_limited(work):
    site = {"extends": "slurm", "cores_per_node": 4, "max_wall_time": "1h"}
    searching(work, ["a", "b"], "3h", axes={"ranks": [4, 8]}, site=site)
    assert re.search(r"02:59:\d\d of search in 4 jobs .*at most 4\.\d\d node-hours", work("plan", "study.yaml").out)
    searching(work, ["a", "b"], "3h", site=site, time_limit="2h")
    assert "time_limit: 02:00:00 does not fit" in work("plan", "study.yaml", status=2).err
    searching(work, ["a", "b"], "3h", axes={"ranks": [4, 8]}, site=site, max_node_hours=3)
    assert "max_node_hours" in work("plan", "study.yaml", status=2).err


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"search": {"over": ["-pc_tpye"], "budget": "1m"}}, "did you mean pc_type"),
        ({"search": {"over": ["ranks"], "budget": "1m"}}, "ranks is a size"),
        ({"search": {"over": ["-pc_type"], "budget": 20}}, "does not say its unit"),
        ({"search": {"over": ["-pc_type"]}}, "budget: missing"),
        ({"search": {"over": ["-ksp_rtol"], "budget": "1m"}, "sweep": {"ranks": 1, "-ksp_rtol": ["1e-3"]}}, "loosest"),
        ({"include": [{"-pc_type": "c"}]}, "does not go with search"),
        ({"exclude": "ranks == 1"}, "leaves no cell"),
    ],
)
def test_mistakes_are_refused(work, case, message):
    searching(work, ["a", "b"], case=case)
    assert message in work("plan", "study.yaml", status=2).err


def test_where_cannot_choose_for_the_search(work):
    searching(work, ["a", "b"])
    assert "use exclude" in work.run("--where", "pc_type != 'a'", status=2).err


def test_the_recorded_sweeps_are_searched_in_a_fifteenth_of_their_time(work, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.chdir(work.path)
    import search

    for name in search.PROBLEMS:
        recording = search.Recording(search.RECORDED / f"{name}.csv")
        budget = search.REPEATS * recording.one_pass / 15
        studies = {seed: load_study(search.write_study(name, work.path, budget=budget, seed=seed)) for seed in range(9)}
        replays = [search.replay_search(study, recording, seed, until_close=True) for seed, study in studies.items()]
        assert median(replay.seconds_to_close for replay in replays) <= budget
