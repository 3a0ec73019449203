"""Whether a run solved its problem, and which run wins."""

import pytest

from petsc_printer import report, row
from support import DATA

LIMIT = "Linear solve did not converge due to DIVERGED_ITS iterations 20\n"
SOLVED = "Linear solve converged due to CONVERGED_RTOL iterations 9\n"
WATCHED = ["-options_left", "-ksp_converged_reason ::failed", "-snes_converged_reason ::failed"]


def log(printed="", *, set_up=1.0, solving=1.0, options=(), events=(), solves=1):
    rows = [row("PCSetUp", 1, set_up), row("KSPSolve", solves, solving), *events]
    return printed + report({"Main Stage": (999, rows)}, options=options)


NEWTON = {"events": [row("SNESSolve", 1, 5)], "solves": 4, "options": WATCHED}
STEPPING = {"events": [row("SNESSolve", 50, 5), row("TSStep", 40, 6)], "solves": 120}
NEWTON_FAILED = "Nonlinear solve did not converge due to DIVERGED_LINE_SEARCH iterations 3\n"
RUNS = {
    "silent": (log(), "done", "unknown"),
    "watched": (log(options=WATCHED), "done", "yes"),
    "unread": (log(options=WATCHED) + "Option left: name:-ksp_converged_reason\nOption left: name:-snes_converged_reason\n", "done", "unknown"),
    "to-a-file": (log(options=["-options_left", "-ksp_converged_reason :reasons.txt"]), "done", "unknown"),
    "prefixed": (log(SOLVED + LIMIT.replace("Linear", "Linear flow_")), "done", "no"),
    "smoother": (log(LIMIT.replace("Linear", "Linear fieldsplit_0_") + SOLVED), "done", "yes"),
    "shell": (log(LIMIT.replace("Linear", "Linear schur_") * 9 + SOLVED), "done", "yes"),
    "counted": (log(options=["-ksp_max_it 20"], events=[row("PCApply", 21, 0.5)]), "done", "no"),
    "no-norm": (log(options=[*WATCHED, "-ksp_norm_type none"]), "done", "no"),
    "preonly-in-code": (log(options=[*WATCHED, "-pc_type jacobi"], events=[row("PCApply", 1, 0.5)]), "done", "no"),
    "richardson": (log(options=[*WATCHED, "-ksp_type richardson", "-pc_type sor"]), "done", "no"),
    "richardson-mg": (log(options=[*WATCHED, "-ksp_type richardson", "-pc_type mg"]), "done", "unknown"),
    "limit-passes": (log(options=[*WATCHED, "-ksp_max_it 9", "-ksp_converged_maxits"], events=[row("PCApply", 10, 0.5)]), "done", "no"),
    "projection": ((DATA / "solvers/projection_diverged.log").read_text(), "failed", "no"),
    "beside-newton": (log(LIMIT.replace("Linear", "Linear p_"), **NEWTON) + "Option left: name:-p_snes_converged_reason\n", "done", "no"),
    "blown-up": (log("error (2 norm) = inf, at worst 1e200\n", **STEPPING, options=WATCHED), "failed", "no"),
    "inf-norm": (log("error (inf norm) = 1e-3\n", **STEPPING, options=WATCHED), "done", "yes"),
    "dtol": ((DATA / "cases/diverged/dtol.log").read_text(), "failed", "no"),
    "its": ((DATA / "cases/diverged/its.log").read_text(), "done", "no"),
    "newton": (log(NEWTON_FAILED, **NEWTON), "failed", "no"),
    "shorter-step": (log(NEWTON_FAILED, **STEPPING, options=WATCHED), "done", "yes"),
    "gave-up": (log(NEWTON_FAILED, **STEPPING, options=[*WATCHED, "-ts_error_if_step_fails 0"]), "failed", "no"),
    "said-so": (log("DIVERGED_NONLINEAR_SOLVE at time 0.1 after 3 steps\n", **STEPPING), "failed", "no"),
    "eigen": (log("Linear eigensolve did not converge due to DIVERGED_ITS; iterations 100\n", events=[row("EPSSolve", 1, 5)]), "failed", "no"),
}  # fmt: skip


@pytest.mark.parametrize("name", RUNS)
def test_convergence_is_read_from_what_was_printed_and_what_would_have_been(work, name):
    text, status, converged = RUNS[name]
    (only,) = work.imported({"1": text}, "{ranks}", status=int(status == "failed"))
    assert (only["status"], only["converged"]) == (status, converged)


def best(work, logs, pattern, status=0):
    work.imported(logs, pattern, status=status)
    return work.json("table", "old", "--view", "best")


def test_reuse_of_the_set_up_changes_the_winner_after_so_many_solves(work):
    logs = {"icc": log(set_up=0.1, solving=2), "cholesky": log(set_up=10, solving=0.1)}
    (contest,) = best(work, logs, "{pc_type}")
    # 0.1 + 2n passes 10 + 0.1n between 5 and 6.
    assert (contest["pc_type"], contest["time_to_solution"], contest["lead"]) == ("icc", 2.1, "clear")
    assert contest["with_reuse"] == "pc_type=cholesky from 6 solves"
    work("report", "old")
    assert "pc_type=cholesky wins from 6 solves" in (work.path / "results/old/report.html").read_text()


def test_backends_race_on_fixed_work_and_solvers_do_not(work):
    times = {"jacobi_cpu": 4, "jacobi_kokkos": 2, "sor_cpu": 1}
    (contest,) = best(work, {name: log(LIMIT, solving=time) for name, time in times.items()}, "{pc_type}_{backend}")
    assert (contest["pc_type"], contest["backend"], contest["runner_up_time"]) == ("jacobi", "kokkos", 5)


def test_one_newton_step_is_no_rival_to_a_converged_solve(work):
    one_step = log(options=[*WATCHED, "-snes_type ksponly"], events=[row("SNESSolve", 1, 2.5)])
    (contest,) = best(work, {"ksponly": one_step, "newtonls": log(**NEWTON)}, "{snes_type}")
    assert (contest["snes_type"], contest["left_out"]) == (
        "newtonls",
        "snes_type=ksponly was not held to the same test",
    )


def test_a_stepper_stopped_by_its_step_limit_is_no_rival_to_one_that_arrived(work):
    def stepping(steps, time):
        events = [row("SNESSolve", steps, 3), row("TSStep", steps, time)]
        return log(events=events, solves=30, options=[*WATCHED, "-ts_max_steps 10"])

    assert best(work, {"beuler": stepping(10, 4), "arkimex": stepping(9, 5)}, "{ts_type}")[0]["ts_type"] == "arkimex"


@pytest.mark.parametrize("steppers", [("beuler", "rk"), ("rosw", "rk")])
def test_steppers_that_got_to_different_times_have_no_winner(work, steppers):
    def stepping(name, time):
        return log(events=[row("TSStep", 10, time)], options=[*WATCHED, "-ts_max_steps 10", f"-ts_type {name}"])

    work.imported({name: stepping(name, time) for time, name in enumerate(steppers, 4)}, "{ts_type}")
    assert [own.get("best") for own in work.json("table", "old")] == [None, None]


def test_an_axis_of_the_users_own_is_a_rival_if_it_changes_only_the_solver(work):
    logs = {
        f"{mesh}_{setting}": log(solving=time * mesh, options=[f"-pc_type {pc}", f"-mesh {mesh}"])
        for mesh in (1, 2)
        for setting, pc, time in (("a", "ilu", 3), ("b", "gamg", 2))
    }
    assert [(c["mesh"], c["setting"]) for c in best(work, logs, "{mesh}_{setting}")] == [(1, "b"), (2, "b")]


def test_an_option_that_was_never_read_makes_no_rival(work):
    unread = "Option left: name:-pc_gamg_threshold\n"
    logs = {"jacobi_0": log(solving=1) + unread, "jacobi_1": log(solving=1.1) + unread, "gamg_0": log(solving=9)}
    assert best(work, logs, "{pc_type}_{pc_gamg_threshold}")[0]["runner_up_time"] == 10


def test_a_run_that_gave_up_has_no_speedup_over_one_that_converged(work):
    two = log(LIMIT, solving=0.2).replace("1 process,", "2 processes,")
    rows = work.imported({"1": log(SOLVED), "2": two}, "{ranks}")
    assert rows[1]["efficiency"] == "" and float(rows[1]["efficiency_per_iteration"]) == pytest.approx(20 / 9 / 0.4)


def test_the_bundled_ex13_is_ranked_with_its_factorisation(work, petsc):
    sweep = {"ranks": 1, "refine": 2, "-pc_type": ["jacobi", "cholesky"]}
    work.study(site="local", repeats=1, cases={"ex13": {"sweep": sweep}})
    work.run()
    jacobi, cholesky = work.json("table", "study")
    (contest,) = work.json("table", "study", "--view", "best")
    assert (jacobi["best"], cholesky["best"], cholesky["metric"]) == (True, False, "KSPSolve in stage 'Solve only'")
    assert contest["runner_up_time"] == pytest.approx(cholesky["setup_time"] + cholesky["time"] / 2)
