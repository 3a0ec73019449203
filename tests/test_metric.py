"""What is timed: one metric for all the logs of a case, and by default the time to solution."""

import json
import re

import pytest

from petsc_printer import report, row, solve
from support import DATA, DIRECT

CASES = DATA / "cases"
GPU = (1000, 0, 0, 0, 0, 100)


@pytest.fixture
def table(work):
    def of(logs, *arguments, pattern="{tag}", status=0):
        work.imported(logs, pattern, *arguments, status=status)
        return work.json("table", "old")

    return of


def times(rows):
    return pytest.approx([row["time"] for row in rows], rel=1e-3)


@pytest.mark.parametrize(
    ("case", "expected", "setup", "metric"),
    [
        ("mixed-stages", [0.054678 + 0.36758, 0.051228 + 0.03807 + 0.000488], 0.03807, "PCSetUp + KSPSolve in stages 'Main Stage', 'Pressure'"),
        ("mg-log-stage", [0.086683 + 0.043863], 0.086683, "PCSetUp + KSPSolve"),
        ("cold-stage", [0.015071], 0.11656, "KSPSolve in stage 'Hot Solve'"),
        ("eps-solve", [10], None, "EPSSolve"),
    ],
)  # fmt: skip
def test_the_default_is_the_time_to_solution(work, case, expected, setup, metric):
    shown = work("import", "old", "--pattern", "run_{tag}.log", CASES / case).out
    rows = work.json("table", "old")
    assert times(rows) == expected and rows[-1]["setup_time"] == (setup and pytest.approx(setup, rel=1e-3))
    assert {row["metric"] for row in rows} == {metric} and f"scaling of {metric}, in seconds" in shown
    assert "no-warmup" not in rows[0]["findings"]


def test_iterations_are_the_outer_solvers_and_their_time_leaves_out_set_up(work):
    work("import", "old", "--pattern", "run_{ranks}.log", CASES / "mg-log-stage")
    (row,) = work.json("table", "old")
    assert (row["iterations"], row["time_per_iteration"]) == (15, pytest.approx(0.043863 / 15))


def test_the_stage_with_most_flop_does_not_invert_a_table(table):
    def log(residuals, linear, flop):
        stages = {"Main Stage": (5, []), "Warm up: Linear solve": (99, [row("SNESSolve", 2, 99, flop=1e9)])}
        stages["Residuals"] = (residuals, [row("SNESSolve", 200, residuals, flop=1e6)])
        stages["Linear solve"] = (linear, [row("KSPSolve", 100, linear - 1), row("SNESSolve", 100, linear, flop=flop)])
        return report(stages)

    rows = table({"gmres": log(16, 1468, 1e3), "hybrid": log(17, 390, 1e9)}, pattern="{solver}")
    assert times(rows) == [1484, 407] and [row["best"] for row in rows] == [False, True]


def test_a_log_that_lacks_the_metric_has_no_time(table):
    newton = report({"Main Stage": (9, [row("KSPSolve", 3, 2), row("SNESSolve", 1, 5)])})
    logs = {
        "a": newton,
        "b": report({"Main Stage": (9, [row("KSPSolve", 3, 2)])}),
        "c": report({"Main Stage": (9, [])}),
    }
    rows = table(logs, status=1)
    assert [(row["time"], row["reason"]) for row in rows] == [(5, None), (None, "no-metric"), (None, "no-metric")]
    assert "timed by SNESSolve" in rows[1]["detail"]


def test_the_metric_follows_the_logs_as_they_are_added(work, table):
    plain = report({"Main Stage": (9, [row("KSPSolve", 1, 2)])})
    assert times(table({"a": plain})) == [2]
    assert [row["time"] for row in table({"b": solve(1)}, status=1)] == [None, 1]
    assert [cell["status"] for cell in work.json("status", "old")] == ["failed", "done"]


def test_a_stage_that_another_library_solves_in_some_logs_is_timed_whole_in_all(work, table):
    own = report({"Main Stage": (9, []), "Poisson": (4, [row("KSPSolve", 1, 3)])})
    other = report({"Main Stage": (9, []), "Poisson": (2, [])})
    rows = table({"gamg": own, "other": other})
    assert times(rows) == [4, 2] and rows[0]["metric"] == "stage 'Poisson'"
    rivals = work.imported({"cpu": own, "cuda": other}, "{backend}", name="rivals")
    assert [row["best"] for row in rivals] == ["false", "false"]  # the other library's set-up could be anywhere


def test_assembly_and_output_are_no_part_of_a_solve(table):
    stages = {"Main Stage": (9, []), "Read mesh": (3, []), "Fill": (2, [row("MatAssemblyEnd", 1, 1)])}
    stages |= {"Solve": (4, [row("PCSetUp", 1, 1), row("KSPSolve", 1, 2.5)]), "Output": (7, [])}
    assert times(table({"a": report(stages)})) == [3.5]


@pytest.mark.parametrize("calls", [1, 40])
def test_a_stage_pushed_inside_a_solve_is_not_added_to_it(table, calls):
    stages = {"Main Stage": (1, []), "Outer": (2, [row("KSPSolve", 1, 10)]), "Schur": (8, [row("KSPSolve", calls, 7)])}
    assert times(table({"a": report(stages)})) == [10]


@pytest.mark.parametrize(("version", "expected"), [("3.14.5", 3), ("3.15.4", 4)])
def test_old_releases_have_the_set_up_inside_kspsolve(table, version, expected):
    log = report({"Main Stage": (9, [row("PCSetUp", 1, 1), row("KSPSolve", 1, 3)])}, version=version)
    assert times(table({"a": log})) == [expected]


@pytest.mark.parametrize(
    ("name", "metric", "events"),
    [
        ("projection.log", "PCSetUp + TSStep + KSPSolve", ["PCSetUp", "TSStep", "KSPSolve"]),
        ("adjoint.log", "TSStep + TSAdjointStep", ["TSStep", "TSAdjointStep"]),
        ("eps_set_up_first.log", "EPSSetUp + EPSSolve", ["EPSSetUp", "EPSSolve"]),
        ("eps_set_up_inside.log", "EPSSolve", ["EPSSolve"]),
        ("newton_and_lu.log", "stage 'Main Stage'", ["0:      Main Stage:"]),
    ],
)
def test_solvers_that_run_one_after_another(table, name, metric, events):
    log = (DATA / "solvers" / name).read_text()
    (only,) = table({"a": log})
    expected = sum(float(re.search(rf"(?m)^ ?{event} .*?(\d\.\d{{4}}e\S+)", log)[1]) for event in events)
    assert (only["metric"], only["time"]) == (metric, pytest.approx(expected))


def test_a_flamegraph_shows_what_lies_outside_the_solver(table):
    log = (DATA / "solvers/newton_and_lu.flame").read_text()
    solving = [line for line in log.splitlines() if re.search("SNESSolve|KSPSolve|PCSetUp", line)]
    assert times(table({"a": log})) == [sum(int(line.split()[-1]) for line in solving) / 1e6]


def test_a_product_in_passing_is_not_the_metric(table):
    (only,) = table({"a": "Interpolate 9000000\nInterpolate;MatMatMultNum 1000\n"})
    assert (only["metric"], only["time"]) == ("the whole run", pytest.approx(9.001))


def test_an_unnumbered_release_does_not_count_the_blocks_set_up_twice(table):
    rows = [row("PCSetUp", 2, 4), row("PCSetUpOnBlocks", 1, 3.9), row("KSPSolve", 1, 1)]
    assert table({"a": report({"Main Stage": (9, rows)}, version="unknown")})[0]["setup_time"] == 4


def test_maxima_of_different_ranks_never_add_up_to_more_than_the_run(table):
    rows = [row("PCSetUp", 1, 8, ratios=(1, 4, 1)), row("KSPSolve", 1, 7, ratios=(1, 7, 1))]
    assert times(table({"a": report({"Main Stage": (9, rows)}, ranks=2)})) == [9]


def test_with_no_solver_it_is_the_whole_run(table):
    (only,) = table({"a": report({"Main Stage": (9, [row("MatMult", 1, 2)])})})
    assert (only["time"], only["metric"], only["converged"]) == (9, "the whole run", "unknown")


@pytest.mark.parametrize(
    ("metric", "expected", "name"),
    [
        ({"events": ["PCSetUp", "KSPSolve"]}, 0.089789, "PCSetUp + KSPSolve in stages 'Main Stage', 'Pressure'"),
        ({"events": ["PCSetUp", "KSPSolve"], "stage": "Pressure"}, 0.038558, "PCSetUp + KSPSolve in stage 'Pressure'"),
        ({"stages": ["Main Stage", "Pressure"]}, 0.52598, "stages 'Main Stage', 'Pressure'"),
        ({"event": "KSPSolve"}, 0.051716, "KSPSolve in stages 'Main Stage', 'Pressure'"),
    ],
)
def test_a_metric_can_be_a_sum(work, metric, expected, name):
    command = ["sh", "-c", 'cat "$0"', str(CASES / "mixed-stages/run_lu.log")]
    work.study(site=DIRECT, repeats=1, cases={"app": {"command": command, "metric": metric, "sweep": {"ranks": 1}}})
    work.run()
    (only,) = work.json("table", "study")
    assert times([only]) == [expected] and only["metric"] == name
    assert times(work.json("table", "study", "--event", "KSPSolve", "--event", "PCApply", "--stage", "Pressure")) == [
        0.00096872
    ]
    assert "did you mean PCSetUp" in work("table", "study", "--event", "KSPSolve", "--event", "PCSetup", status=2).err


def test_a_stage_keeps_the_time_that_petsc_moved_to_its_own(work):
    work("import", "old", "--pattern", "run_{ranks}.log", CASES / "mg-log-stage", "--stage", "Main Stage")
    assert times(work.json("table", "old")) == [0.4945]
    assert times(work.json("table", "old", "--event", "KSPSolve")) == [0.043863]


def on_gpu(solving, set_up=None, product=None):
    rows = [row("MatMult", 9, product, flop=1e6, gpu=GPU), row("PCSetUp", 1, set_up, gpu=GPU)]
    options = ["-log_view_gpu_time"] if set_up else []
    return report({"Main Stage": (1, []), "Solve": (6, [*rows, row("KSPSolve", 1, solving, gpu=GPU)])}, gpu=True, options=options)  # fmt: skip


def test_on_a_gpu_the_set_up_comes_from_the_run_that_timed_it(work, table):
    (cell,) = table({"a_1": on_gpu(2), "a_2": on_gpu(3, set_up=1.5, product=1)}, pattern="{tag}_{repeat}")
    assert (cell["time"], cell["setup_time"]) == (3.5, 1.5)
    assert times(work.json("table", "old", "--event", "MatMult")) == [1]


def test_with_no_such_run_the_metric_says_so_and_no_solver_wins(work, table):
    rows = table({"gamg": on_gpu(1), "jacobi": on_gpu(2)}, pattern="{pc_type}")
    assert times(rows) == [1, 2] and "without set-up" in rows[0]["metric"] and not any(row["best"] for row in rows)
    assert "-log_view_gpu_time" in work("table", "old", "--stage", "Solve", status=2).err


def test_a_printed_time_that_did_not_wait_for_the_gpu_is_refused(work):
    log = CASES / "async-gpu-times/run.log"
    work("import", "old", "--pattern", "{tag}.log", log)
    assert "-log_view_gpu_time" in work("table", "old", "--event", "MatMult", status=2).err
    work("import", "csv", "--pattern", "odd_names.{format}", DATA / "formats/odd_names.csv")
    (work.path / "cuda.csv").write_text((DATA / "formats/odd_names.csv").read_text())
    assert "-log_view_gpu_time" in work("import", "gpu", "--pattern", "{backend}.csv", "cuda.csv", status=1).out


@pytest.mark.parametrize(
    ("metric", "timed"),
    [({}, False), ({"stage": "Solve"}, True), ({"events": ["PCSetUp", "KSPSolve"]}, False), ({"events": ["MatMult"]}, True)],
)  # fmt: skip
def test_every_gpu_run_waits_for_its_kernels_only_if_the_metric_needs_it(work, metric, timed):
    case = {"command": ["app"], "metric": metric, "sweep": {"gpus": 1, "backend": "hip"}}
    work.study(site="frontier", cases={"app": case})
    assert ("-log_view_gpu_time" in work.json("plan", "study.yaml")[0]["command"]) == timed


@pytest.mark.parametrize("device", [True, False])
def test_kokkos_without_a_device_is_no_gpu_run(work, device):
    log = (DATA / "kokkos/ex13_kokkos_ranks1_gputime.txt").read_text()
    if not device:
        log = re.sub(r" and CUDA architecture 90| --with-cuda\S*", "", log)
        log = re.sub(r"(?m)( +\d+ \S+e[+-]\d\d){2}( +\d+)$", r"    0 0.00e+00    0 0.00e+00\2", log)
    (work.path / "log").write_text(log)
    case = {"command": ["sh", "-c", "cat log"], "sweep": {"gpus": 1, "backend": "kokkos"}}
    work.study(site=DIRECT | {"gpus_per_node": 1}, repeats=1, cases={"app": case})
    work.run(status=0 if device else 1)
    assert work.table()[0]["reason"] == ("" if device else "no-gpu-work")


@pytest.mark.parametrize(
    ("build", "scalar", "index", "flop"),
    [("", 8, 4, 1), ("", 8, 8, 1), ("", 16, 4, 4), ("single", 4, 4, 1), ("single", 8, 4, 4), ("128 bit", 16, 8, 1)],
)
def test_rates_follow_the_sizes_that_the_log_prints(work, table, build, scalar, index, flop):
    n = 10**6
    kernels = [row("VecAXPY", 10, 1, flop=20 * n * flop), row("MatMult", 10, 1, flop=130 * n * flop)]
    footer = f"Compiled with {build} precision PetscScalar and PetscReal\n" if build else ""
    table({"a": solve(9, events=kernels) + footer + f"sizeof(PetscScalar) {scalar} sizeof(PetscInt) {index}\n"})
    product, axpy = work.json("table", "old", "--view", "kernels")
    assert (axpy["size"], axpy["gbs"]) == (n, pytest.approx(0.03 * scalar))
    assert product["gbs"] == pytest.approx(0.01 * (7 * (scalar + index) + index + 2 * scalar))


def test_a_programs_own_fact_does_not_hide_behind_a_column_of_ours(table):
    (only,) = table({"a": f"petscsweep: {json.dumps({'setup_time': 7})}\n{solve(1)}"})
    assert (only["setup_time"], only["program_setup_time"]) == (None, 7)
