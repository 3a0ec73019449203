"""Whole sweeps on this machine."""

import os
import re
import shutil
import signal
import subprocess
from statistics import median

import pytest

from petscsweep import read_log
from petscsweep.machines.schedulers.base import is_locked
from support import DATA, DIRECT, PROGRAM, is_running, wait_until


def test_real_ex13_and_spmm_from_study_to_table(work, petsc):
    cases = {"ex13": {"sweep": {"ranks": [1, 2], "refine": 2}}, "spmm": {"sweep": {"ranks": 2, "matrix": "poisson:8"}}}
    work.study(site="local", repeats=3, cases=cases)
    (work.path / ".petscrc").write_text("-ksp_max_it 2\n")
    work.env["PETSC_OPTIONS"] = "-ksp_max_it 3"
    assert "efficiency" in work.run().out
    one, two, spmm = work.table()
    logs = sorted(work.results.glob(f"cells/{two['cell']}/*.out"))
    times = [read_log(log)[0].event("Solve only", "KSPSolve").time for log in logs]
    assert [float(two[column]) for column in ("time", "time_min", "time_max")] == [
        median(times),
        min(times),
        max(times),
    ]
    assert float(two["efficiency"]) == pytest.approx(float(one["time"]) / median(times) / 2)
    assert (two["unknowns"], two["iterations"], two["runs"], two["baseline"]) == ("3375", "19", "3", one["cell"])
    assert spmm["status"] == "done" and "unused-option" not in one["findings"] + spmm["findings"]
    solves = [
        e
        for e in work.table("events.csv")
        if (e["cell"], e["stage"], e["event"]) == (two["cell"], "Solve only", "KSPSolve")
    ]
    assert [float(event["time"]) for event in solves] == times


def test_a_backend_that_petsc_lacks_fails_once(work, petsc):
    sweep = {"gpus": 1, "refine": [1, 2], "backend": ["cuda", "cpu"]}
    work.study(site={"extends": "local", "gpus_per_node": 1}, repeats=2, cases={"ex13": {"sweep": sweep}})
    work.run(status=1)
    rows = work.table()
    assert [row["reason"] for row in rows] == ["petsc-error", "", "missing-backend", ""]
    assert all("Unknown vector type: cuda" in row["detail"] for row in rows[::2])
    assert len(list(work.results.glob("cells/*cuda*/*.out"))) == 1


def test_a_users_petsc4py_program_and_a_diverged_solve(work, petsc):
    (work.path / "my app.py").write_text(
        "import sys, petsc4py\npetsc4py.init(sys.argv)\nfrom petsc4py import PETSc\n"
        "A = PETSc.Mat().createConstantDiagonal((8, 8), float(sys.argv[1]))\nx, b = A.createVecs()\nb.set(1)\n"
        "ksp = PETSc.KSP().create()\nksp.setOperators(A)\nksp.setFromOptions()\nksp.solve(b, x)\n"
    )
    case = {"command": ["{python}", "my app.py", "{value}"], "sweep": {"ranks": 2, "value": [2, "nan"]}}
    work.study(
        site="local", repeats=1, options={"-ksp_converged_reason": None, "-pc_type": "none"}, cases={"mine": case}
    )
    work.run(status=1)
    assert [(row["event"], row["reason"]) for row in work.table()] == [("KSPSolve", ""), ("", "diverged")]


def test_only_what_is_missing_is_launched(work):
    work.behaving("a", "b", repeats=2)
    work.run()
    assert work.launched() == ["a", "b", "a", "b"]
    work.run()
    assert len(work.launched()) == 4
    work.behaving("a", "b", "c", repeats=3)
    work.run("--where", "how != 'b'")
    assert work.launched()[4:] == ["a", "c", "c", "c"]
    assert [row["status"] for row in work.table()] == ["done", "pending", "done"]
    shutil.rmtree(work.results / "cells" / work.table()[0]["cell"])
    work.run()
    assert work.launched()[8:] == ["a", "b", "a", "a"]


def test_a_new_axis_keeps_the_runs_of_the_cell_that_it_leaves_unchanged(work):
    case = {"command": [*PROGRAM, "a"], "sweep": {"ranks": 1}, "options": {"-pc_type": "jacobi"}}
    work.study(site=DIRECT, repeats=1, cases={"app": case})
    work.run()
    work.study(
        site=DIRECT,
        repeats=1,
        cases={"app": case | {"options": {}, "sweep": {"ranks": 1, "-pc_type": ["jacobi", "ilu"]}}},
    )
    work.run()
    assert [launch["argv"][2] for launch in work.launches()] == ["jacobi", "ilu"]


def test_rerun_launches_only_that_cell_and_keeps_the_earlier_attempt(work):
    work.behaving("a", "b")
    work.run()
    cell = work.table()[1]["cell"]
    before = {path: path.read_bytes() for path in (work.results / "cells" / cell).iterdir()}
    work("rerun", "study.yaml", cell)
    assert work.launched() == ["a", "b", "b"]
    assert [record["attempts"] for record in work.json("status", "study.yaml")] == [1, 2]
    assert [row["attempts"] for row in work.table()] == ["1", "2"]
    assert all(path.read_bytes() == content for path, content in before.items())
    assert "say which cells" in work("rerun", "study.yaml", status=2).err
    assert "did you mean" in work("rerun", "study.yaml", cell[:-3] + "zzz", status=2).err


def test_text_reaches_the_program_as_one_literal_argument(work):
    work.path = work.path / "it's $(here) {too}"
    work.path.mkdir()
    nasty = ["two words", "it's", '"q"', "$(touch pwned)", "`touch pwned`; *", "line\nbreak", "größe", "=1+1", ""]
    case = {"command": [*PROGRAM, "x{text}"], "sweep": {"ranks": 1, "text": nasty}, "options": {"-label": "<{text}>"}}
    work.study(name="étude 1", site=DIRECT, repeats=1, env={"GREETING": "$HOME {text}"}, cases={"été": case})
    work.run()
    assert [launch["argv"][:3] for launch in work.launches()] == [[f"x{text}", "-label", f"<{text}>"] for text in nasty]
    assert [launch["env"]["GREETING"] for launch in work.launches()] == [f"$HOME {text}" for text in nasty]
    assert [row["text"] for row in work.table(name="étude 1")] == [*nasty[:7], "'=1+1", ""]
    assert not list(work.path.rglob("pwned"))


def test_one_thread_per_rank_unless_asked(work):
    work.behaving("a", sweep={"ranks": 1, "threads": [1, 2]})
    work.env["OMP_NUM_THREADS"] = "16"
    work.run()
    assert [launch["env"]["OMP_NUM_THREADS"] for launch in work.launches()] == ["1", "2"]


def test_each_failure_has_its_reason_and_stops_no_other_cell(work):
    expected = {
        "sleep:60": "timeout",
        f"replay:{DATA / 'h200/fail_gpu_aware_mpi.txt'}": "petsc-error",
        "silent:0": "no-report",
        "silent:124": "no-report",
        "exit:3": "exit-status",
        "say:Linear solve did not converge due to DIVERGED_DTOL iterations 4": "diverged",
        "say:Linear solve did not converge due to DIVERGED_ITS iterations 4": None,
        "fine": None,
    }
    work.behaving(*expected, time_limit="6s")
    assert "your MPI is not GPU-aware" in work.run(status=1).out
    assert work.states() == {how: ("failed" if reason else "done", reason) for how, reason in expected.items()}
    assert all(bool(row["time"]) == (row["status"] == "done") for row in work.table())
    work.run(status=1)
    assert len(work.launched()) == 8
    work("rerun", "study.yaml", "--failed", "--where", "'silent' in how or how == 'fine'", status=1)
    assert work.launched()[8:] == ["silent:0", "silent:124"]


def test_a_failed_repeat_spares_the_rest(work):
    work.behaving("silent:1", repeats=3)
    work.run(status=1)
    assert len(work.launched()) == 1


def test_a_gpu_cell_that_did_no_gpu_work_fails(work):
    work.behaving("a", site=DIRECT | {"gpus_per_node": 1}, sweep={"gpus": 1, "backend": "cuda"})
    work.run(status=1)
    assert work.states() == {"a": ("failed", "no-gpu-work")}


def test_ranks_on_the_wrong_gpus_are_not_launched(work, petsc):
    site = {"extends": "local", "gpus_per_node": 2}
    work.behaving("a", site=site, sweep={"gpus": [1, 2]}, env={"CUDA_VISIBLE_DEVICES": "3,3"})
    work.run(status=1)
    assert work.states("gpus") == {1: ("done", None), 2: ("failed", "wrong-placement")}
    assert len(work.launched()) == 1 and re.search("got 2 on .* GPU 3", work.table()[1]["detail"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_loses_only_the_run_in_flight(work, number):
    work.behaving("a", "gate:open", "c")
    controller = work.start("run", "study.yaml")
    wait_until(lambda: len(work.launched()) == 2)
    assert work.states() == {"a": ("done", None), "gate:open": ("running", None), "c": ("queued", None)}
    assert "already working" in work.run(status=2).err
    os.killpg(controller.pid, number)
    assert "Traceback" not in controller.communicate()[1]
    wait_until(lambda: not is_running(work.launches()[1]["pid"]), 10)
    (work.path / "open").touch()
    work.run()
    assert work.launched() == ["a", "gate:open", "gate:open", "c"]


def test_a_killed_rerun_is_carried_on_not_started_over(work):
    (work.path / "open").touch()
    work.behaving("a", "gate:open")
    work.run()
    (work.path / "open").unlink()
    controller = work.start("rerun", "study.yaml", "--where", "true")
    wait_until(lambda: len(work.launched()) == 4)
    controller.kill()
    wait_until(lambda: not is_running(work.launches()[3]["pid"]), 10)
    (work.path / "open").touch()
    work("rerun", "study.yaml", "--where", "true")
    assert work.launched()[2:] == ["a", "gate:open", "gate:open"]
    assert [row["attempts"] for row in work.table()] == ["2", "2"]


def test_detach_and_cancel(work):
    work.behaving("gate:open", "b")
    work.run("--detach")
    wait_until(work.launched)
    work("cancel", "study.yaml")
    assert work.states() == {"gate:open": ("failed", "cancelled"), "b": ("pending", None)}


def test_a_detached_rerun_takes_the_earlier_time_out_of_the_table(work):
    (work.path / "open").touch()
    work.behaving("gate:open")
    work.run()
    (work.path / "open").unlink()
    work("rerun", "study.yaml", "--where", "true", "--detach")
    assert work.table()[0]["time"] == ""
    work("cancel", "study.yaml")


def test_a_written_script_can_be_run_by_hand_and_twice(work):
    work.behaving("a", "b")
    work("plan", "study.yaml", "--write", "by hand")
    for _ in range(2):
        subprocess.run(next((work.path / "by hand").iterdir()), check=True)
    work.run()
    assert work.launched() == ["a", "b"] and [row["time"] for row in work.table()] == ["8.0", "8.0"]


def test_earlier_times_shrink_the_estimate(work):
    work.behaving("a", repeats=1)
    work.run()
    work.behaving("a", repeats=31)
    said = work("plan", "study.yaml").out
    assert re.search(r"at most 5.00 node-hours; expected: about \d+ s of runs \(from earlier runs", said)


def test_missing_inputs_are_refused_before_anything_runs(work):
    work.study(site=DIRECT, cases={"app": {"command": ["./absent"], "sweep": {"ranks": 1}}})
    assert "absent is missing or not executable" in work.run(status=2).err
    assert not work.results.exists()


def test_a_setup_line_that_fails_is_shown_and_not_retried(work):
    work.behaving("a", site=DIRECT | {"setup": ["echo loading", "false"]})
    assert "this setup line failed: false" in work.run(status=1).err
    assert len(work.jobs()) == 1 and work.states() == {"a": ("pending", None)}


def test_runs_of_another_site_do_not_pass_for_this_ones(work):
    work.behaving("a")
    work.run()
    work.behaving("a", site="frontier")
    assert "holds runs from site local" in work.run(status=2).err


def test_a_script_running_by_hand_is_waited_for(work):
    work.behaving("gate:open", "b")
    work("plan", "study.yaml", "--write", "jobs")
    work.start(program=(work.path / "jobs/job001-n1.sh",))
    wait_until(work.launched)
    assert work.states() == {"gate:open": ("running", None), "b": ("queued", None)}
    controller = work.start("run", "study.yaml")
    assert "Nothing new" in controller.stderr.readline()
    (work.path / "open").touch()
    assert controller.wait() == 0 and work.launched() == ["gate:open", "b"]


def test_a_sourced_file_may_hold_commands_that_fail(work):
    (work.path / "env.sh").write_text("unalias absent 2>/dev/null\nexport GREETING=hello\n")
    work.behaving("a", site=DIRECT | {"setup": ["source ./env.sh"]})
    work.run()
    assert work.launches()[0]["env"]["GREETING"] == "hello"


def test_dry_runs_after_a_kill_show_what_is_left_and_write_nothing(work):
    work.behaving("a", "gate:open", "c")
    controller = work.start("run", "study.yaml")
    wait_until(lambda: "gate:open" in work.launched())
    assert "Already submitted" in work("plan", "study.yaml").out
    controller.kill()
    wait_until(lambda: not is_locked(work.results / "jobs/job001-n1/job001-n1.out"))
    before = {path: path.stat().st_mtime_ns for path in work.results.rglob("*")}
    for shown in (work("plan", "study.yaml"), work.run("-n"), work.snakemake("-n")):
        assert "2 runs of 2 cells" in shown.out and "Already submitted" not in shown.out
    assert before == {path: path.stat().st_mtime_ns for path in work.results.rglob("*")}


def test_comparing_attempts_after_a_partial_rerun(work):
    work.behaving("a", "b")
    work.run()
    work("rerun", "study.yaml", "--where", "how == 'b'")
    verdicts = [record["verdict"] for record in work.json("compare", "study@1", "study@2", "--fail-above", "1%")]
    assert verdicts == ["only in A", "unsure"]
    assert work("diagnose", work.results).out.count("nothing looks wrong") == 3


def test_a_python_solver_with_a_prefix_that_no_option_names(work, petsc):
    (work.path / "app.py").write_text(
        "import sys, petsc4py\npetsc4py.init(sys.argv)\nfrom petsc4py import PETSc\n"
        "A = PETSc.Mat().createConstantDiagonal((8, 8), float('nan'))\nx, b = A.createVecs()\nb.set(1)\n"
        "ksp = PETSc.KSP().create()\nksp.setOptionsPrefix('flow_')\nksp.setOperators(A)\nksp.setFromOptions()\n"
        "ksp.solve(b, x)\n"
    )
    work.study(site="local", repeats=1, cases={"mine": {"command": ["{python}", "app.py"], "sweep": {"ranks": 1}}})
    assert "in the solver flow_" in work.run(status=1).out


def test_failed_cells_can_be_rerun_while_a_detached_rerun_of_others_is_under_way(work):
    (work.path / "open").touch()
    work.behaving("gate:open", "silent:1")
    work.run(status=1)
    (work.path / "open").unlink()
    work("rerun", "study.yaml", "--where", "how == 'gate:open'", "--detach")
    controller = work.start("rerun", "study.yaml", "--failed")
    assert "1 run of 1 cell" in controller.stderr.readline()
    (work.path / "open").touch()
    assert controller.wait() == 1 and work.launched() == ["gate:open", "silent:1"] * 2
