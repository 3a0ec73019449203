"""PETSc's own tutorials, swept with no metric. Each expected value is read from the raw log by this file's own code."""

import re
from statistics import median

import pytest

pytestmark = pytest.mark.xdist_group("tutorials")  # one worker builds them
LINEAR = ("PCSetUp", "KSPSolve")


@pytest.fixture
def sweep(work, tutorials):
    def run(program, axes, options=(), *, status=0, repeats=1, **keys):
        case = {"command": [str(tutorials / program)], "sweep": {"ranks": 1} | axes, "options": dict(options), **keys}
        work.study(site="local", repeats=repeats, cases={program: case})
        work.run(status=status)
        rows = work.json("table", "study.yaml")
        for row in rows:
            row["logs"] = [path.read_text() for path in sorted(work.results.glob(f"cells/{row['cell']}/*.out"))]
        return rows

    return run


def total(log):
    return float(re.search(r"Time \(sec\): +(\S+)", log)[1])


def seconds(row, *events):
    """The median over the repeats of these events' times, in whatever stages. A sum never exceeds its run."""
    pattern = rf"^(?:{'|'.join(events)}) +\d+ +\S+ +(\S+)"
    return median(min(sum(map(float, re.findall(pattern, log, re.MULTILINE))), total(log)) for log in row["logs"])


def check_times(rows, *events):
    for row in rows:
        assert row["time"] == pytest.approx(seconds(row, *events))
        assert row["total_time"] == median(map(total, row["logs"]))


def check_winner(rows, *events):
    solved = [row for row in rows if row["converged"] == "yes"]
    assert [row["cell"] for row in rows if row["best"]] == [min(solved, key=lambda row: seconds(row, *events))["cell"]]


def column(rows, name):
    return [row[name] for row in rows]


def test_a_solver_stopped_at_its_limit_scales_but_does_not_win(work, sweep):
    rows = sweep("ksp45", {"-pc_type": ["jacobi", "gamg"], "ranks": [1, 2]}, {"-da_refine": 2, "-ksp_max_it": 20})
    check_times(rows, *LINEAR)
    for row in rows:
        residual = float(re.search(r"Residual norm (\S+)", row["logs"][0])[1])
        assert (row["converged"], row["best"]) == (("yes", True) if residual < 1e-3 else ("no", False))
        assert row["status"] == "done" and row["efficiency"] and row["metric"] == "PCSetUp + KSPSolve"
    assert column(rows, "converged") == ["no", "no", "yes", "yes"]
    best = work.json("table", "study", "--view", "best")
    assert [(row["pc_type"], row["left_out"]) for row in best] == [("gamg", "pc_type=jacobi did not converge")] * 2


def test_a_factorisation_is_counted_and_its_reuse_is_pointed_out(work, sweep):
    options = {"-da_refine": 2, "-ksp_type": "gmres"}
    sor, lu = rows = sweep("ksp45", {"-pc_type": ["sor", "lu"]}, options, repeats=3)
    check_times(rows, *LINEAR)
    assert lu["setup_time"] == pytest.approx(seconds(lu, "PCSetUp")) and lu["setup_time"] > 5 * seconds(lu, "KSPSolve")
    assert column(rows, "best") == [True, False]
    check_winner([sor, lu], *LINEAR)


def test_the_blocks_of_the_default_parallel_preconditioner_are_set_up_too(sweep):
    (row,) = rows = sweep("ksp2", {"ranks": 2}, {"-m": 150, "-n": 150, "-sub_pc_type": "lu"})
    check_times(rows, *LINEAR, "PCSetUpOnBlocks")
    assert row["setup_time"] == pytest.approx(seconds(row, "PCSetUp") + seconds(row, "PCSetUpOnBlocks"))


def test_one_application_of_an_inexact_preconditioner_solves_nothing(sweep):
    axes = {"-ksp_type": ["cg", "preonly"], "-pc_type": ["jacobi", "cholesky"]}
    rows = sweep("ksp2", axes, {"-m": 60, "-n": 60})
    errors = [float(re.search(r"Norm of error (\S+)", row["logs"][0])[1]) for row in rows]
    assert (
        column(rows, "converged") == ["yes" if error < 0.1 else "no" for error in errors] == ["yes", "yes", "no", "yes"]
    )
    check_winner(rows, *LINEAR)


def test_set_up_and_solve_in_stages_of_their_own(sweep):
    rows = sweep("ksp56", {"-pc_type": ["lu", "gamg"], "-log_stages": ["true", "false"]}, {"-ne": 7})
    check_times(rows, *LINEAR)
    assert len(set(column(rows, "metric"))) == 1 and set(column(rows, "converged")) == {"yes"}


def test_a_benchmark_that_names_its_own_steps(sweep):
    rows = sweep("bench", {"-pc_type": ["jacobi", "icc"]}, {"-n": 16, "-split_ksp": None})
    check_times(rows, *LINEAR)
    check_winner(rows, *LINEAR)


def test_a_solver_with_a_prefix_is_watched_even_if_no_option_names_it(sweep):
    (row,) = sweep("ksp43", {}, {"-mx": 10, "-my": 10})
    assert row["converged"] == "yes" and "-stokes_ksp_converged_reason" in row["logs"][0]
    assert "unused-option" not in row["findings"]


def test_an_indefinite_system_fails_cg(work, sweep):
    axes = {"-stokes_ksp_type": ["cg", "gmres"]}
    cg, gmres = sweep("ksp43", axes, {"-mx": 10, "-my": 10, "-stokes_pc_type": "none"}, status=1)
    assert "DIVERGED_INDEFINITE_MAT" in cg["logs"][0] and "DIVERGED_INDEFINITE_MAT" in cg["detail"]
    assert [cg[name] for name in ("status", "reason", "converged", "time")] == ["failed", "diverged", "no", None]
    assert gmres["best"] and "stokes_ksp_type=cg failed (diverged)" in work("table", "study", "--view", "best").out


def test_newton_with_multigrid_in_petscs_own_stage(sweep):
    rows = sweep("snes5", {"-pc_type": ["ilu", "mg"]}, {"-da_refine": 4, "-pc_mg_log": None})
    assert "MG Apply" in rows[1]["logs"][0] and column(rows, "converged") == ["yes", "yes"]
    check_times(rows, "SNESSolve")
    check_winner(rows, "SNESSolve")


def test_a_failed_nonlinear_solve_fails_its_cell(sweep):
    short, long = sweep("snes19", {"-ksp_max_it": [3, 1000]}, {"-da_refine": 3}, status=1)
    assert "DIVERGED_LINEAR_SOLVE" in short["logs"][0] and "DIVERGED" not in long["logs"][0]
    assert (short["status"], short["detail"], long["converged"]) == ("failed", "DIVERGED_LINEAR_SOLVE", "yes")
    check_times([long], "SNESSolve")


def test_newton_may_get_by_on_linear_solves_that_stop_short(sweep):
    options = {"-da_refine": 2, "-ksp_max_it": 8, "-snes_max_linear_solve_fail": 50}
    (row,) = sweep("snes19", {}, options)
    assert "DIVERGED_ITS" in row["logs"][0] and (row["converged"], row["fixed_work"]) == ("yes", False)


def test_a_long_time_integration_is_watched_in_silence(sweep):
    options = {"-ts_max_steps": 3000, "-ts_max_time": 1000, "-ts_adapt_type": "none"}
    rows = sweep("ts13", {"-pc_type": ["ilu", "lu"]}, options)
    check_times(rows, "TSStep")
    check_winner(rows, "TSStep")
    assert all(row["iterations"] == 3000 and row["logs"][0].count("\n") < 300 for row in rows)


def test_an_optimiser(sweep):
    axes = {"-tao_type": ["nls", "lmvm"], "-tao_max_it": [1, 2000]}
    rows = sweep("torsion", axes, {"-mx": 20, "-my": 20, "-tao_gatol": "1e-5"}, status=1)
    solved = ["TAO solve converged" in row["logs"][0] for row in rows]
    assert column(rows, "converged") == ["yes" if each else "no" for each in solved] and solved[3] and not solved[2]
    check_times([row for row in rows if row["converged"] == "yes"], "TaoSolve")
    check_winner(rows, "TaoSolve")


def test_thresholds_of_one_preconditioner_are_rivals_and_tolerances_are_not(sweep):
    axes = {"-pc_gamg_threshold": [0, "0.05"], "-ksp_rtol": ["1e-2", "1e-9"]}
    rows = sweep("ksp45", axes, {"-da_refine": 1, "-pc_type": "gamg"})
    for tolerance in axes["-ksp_rtol"]:
        check_winner([row for row in rows if row["ksp_rtol"] == tolerance], *LINEAR)


@pytest.mark.parametrize(("scaling", "sizes", "right"), [
    ("strong", [60, 60], True), ("weak", [60, 120], True), ("weak", [60, 60], False), ("strong", [60, 120], False),
])  # fmt: skip
def test_efficiency_is_given_only_for_the_kind_of_scaling_that_was_run(sweep, scaling, sizes, right):
    one, two = rows = sweep("ksp2", {"ranks": [1, 2], "-n": sizes}, {"-m": 60}, scaling=scaling, zip=["ranks", "-n"])
    expected = one["time"] / two["time"] / (2 if scaling == "strong" else 1)
    assert column(rows, "efficiency") == ([1, pytest.approx(expected)] if right else [None, None])
    assert ("wrong-scaling" in two["findings"]) != right


def test_a_weak_series_made_through_include(sweep):
    one, two = sweep("ksp2", {"-n": 60}, {"-m": 60}, scaling="weak", include=[{"ranks": 2, "-n": 120}])
    assert two["baseline"] == one["cell"] and two["efficiency"] == pytest.approx(one["time"] / two["time"])


def test_a_weak_efficiency_allows_for_the_growth_that_the_log_shows(sweep):
    one, two = sweep("ksp2", {"ranks": [1, 2], "-n": [60, 180]}, {"-m": 60}, scaling="weak", zip=["ranks", "-n"])
    assert two["efficiency"] == pytest.approx(one["time"] / two["time"] * 3 / 2, rel=0.02)
