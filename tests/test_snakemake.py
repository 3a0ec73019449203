"""A Snakemake user's habits, on the workflow itself and on it as a module of their own."""

import os
import re
import signal
import sys

import pytest

from support import DIRECT, PROGRAM, is_running, wait_until

SNAKEMAKE = (sys.executable, "-m", "snakemake")
MODULE = """\
import petscsweep

module sweep:
    snakefile: petscsweep.SNAKEFILE
    config: {config}

use rule * from sweep as sweep_*

rule figure:
    input: "results/study/scaling.csv"
    output: "figure.txt"
    default_target: True
    shell: "wc -l < {{input}} > {{output}}"

rule app:
    input: "app.in"
    output: "bin/app"
    shell: "cp {{input}} {{output}} && chmod +x {{output}}"

rule mesh:
    output: "meshes/{{n}}.txt"
    shell: "echo {{wildcards.n}} > {{output}}"

rule deck:
    output: "deck.txt"
    shell: "echo 1 > {{output}}"

onsuccess:
    print("the user's own hook")
"""


def attempts(work):
    return [row["attempts"] for row in work.table()]


def jobs_in(output):
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE)}


def cell_path(work, index):
    return f"results/study/cells/{work.json('status', 'study.yaml')[index]['cell']}"


def as_module(work, config='{"study": "study.yaml"}'):
    (work.path / "Snakefile").write_text(MODULE.format(config=config))
    return lambda *arguments, status=0: work(*arguments, program=SNAKEMAKE, status=status)


def test_plain_snakemake_drives_the_same_dag(work):
    work.behaving("sleep:0.3", "b {{braces}}", "no", repeats=2)
    shown = work.snakemake("-n").out
    assert all(f"program.py {how} " in shown for how in ("sleep:0.3", "'b {braces}'", "no"))
    assert not work.results.parent.exists()
    work.snakemake("--cores", "4", "--config", "where=how != 'no'")
    first, second, *_ = work.launches()
    assert second["at"] - first["at"] > 0.3 and len(work.launched()) == 4
    work.run()
    assert "Nothing to be done" in work.snakemake("-n").out
    work.snakemake("--cores", "1", "--config", "rerun=how == 'no'")
    assert work.launched()[4:] == ["no"] * 4 and [row["attempts"] for row in work.table()] == ["1", "1", "2"]
    assert (work.results / "report.html").exists()


def test_plain_snakemake_tabulates_and_then_fails_when_a_cell_does(work):
    work.behaving("silent:3", "b")
    work.snakemake("--cores", "1", status=1)
    assert [row["status"] for row in work.table()] == ["failed", "done"]


def test_the_dag_shows_each_step_and_one_job_per_allocation(work):
    (work.path / "a.mtx").touch()
    sweep = {"ranks": [1, 2], "matrix": "a.mtx"}
    work.study(site="local", cases={"spmm": {"sweep": sweep}})
    rules = re.findall(r'label = "(\w+)', work.snakemake("--dag").out)
    assert sorted(rules) == [
        "all",
        "environment",
        "events",
        "job_script",
        "launch",
        "matrix",
        "parse",
        "report",
        "table",
    ]
    sweep = {"nodes": [1, 2, 4, 8], "-ksp_max_it": list(range(2500))}
    work.study(
        site={"extends": "slurm", "cores_per_node": 4, "max_wall_time": "300d"}, cases={"ex13": {"sweep": sweep}}
    )
    assert jobs_in(work.snakemake("-n", "--quiet", "rules").out)["job_script"] == 4
    one = jobs_in(work.snakemake("-n", cell_path(work, 77)).out)
    assert one["job_script"] == 1 and one["total"] < 10
    assert not work.results.exists()


def test_the_environment_and_a_matrix_are_prepared_by_their_rules(work, petsc):
    (work.path / "a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 3\n")
    work.study(site="local", repeats=1, cases={"spmm": {"sweep": {"ranks": 1, "matrix": "a.mtx"}}})
    assert {"environment", "matrix"} <= jobs_in(work.snakemake().err).keys()
    installed = (petsc.parent / "installed").stat().st_mtime_ns
    assert "Preparing" not in work.snakemake("--forceall").err
    assert attempts(work) == ["2"] and (petsc.parent / "installed").stat().st_mtime_ns == installed
    assert "Nothing to be done" in work.snakemake().err


def test_summary_and_report(work):
    work.behaving("a")

    def plans():
        rows = [line.split("\t") for line in work.snakemake("--summary").out.splitlines()[1:] if line]
        return {row[2]: (row[4], row[5]) for row in rows}

    rules = ("job_script", "launch", "parse", "table", "events", "report")
    assert plans() == dict.fromkeys(rules, ("missing", "update pending"))
    work.snakemake()
    assert plans() == dict.fromkeys(rules, ("ok", "no update"))
    assert "metadata" not in work.snakemake("--report", "workflow.html").err
    page = (work.path / "workflow.html").read_text()
    assert all(f'"rule": "{rule}"' in page for rule in rules) and "scaling.csv" in page
    assert work.launched() == ["a"]


@pytest.mark.parametrize("force", [["--forceall"], ["--forcerun", "launch"], ["--force", "launch"]], ids=" ".join)
def test_forcing_the_launch_starts_new_attempts(work, force):
    work.behaving("a", "b")
    work.run()
    assert "2 runs of 2 cells" in work.snakemake("-n", *force).out and len(work.launched()) == 2
    work.snakemake(*force)
    assert work.launched() == ["a", "b"] * 2
    work.snakemake()
    assert attempts(work) == ["2", "2"] and len(list(work.results.glob("cells/*/*.out"))) == 4


def test_nothing_else_launches_or_loses_a_finished_cell(work):
    work.behaving("a")
    work.snakemake()
    raw = {path: path.read_bytes() for path in work.results.glob("cells/*/*")}
    table = work.table()
    (work.path / "study.yaml").touch()
    for arguments in (
        [],
        ["--forcerun", "table", "parse"],
        ["--touch"],
        ["--delete-all-output", cell_path(work, 0)],
        [],
    ):
        work.snakemake(*arguments)
    assert work.launched() == ["a"] and work.table() == table
    assert raw == {path: path.read_bytes() for path in work.results.glob("cells/*/*")}


def test_each_table_is_a_target_that_is_never_left_out_of_date(work):
    work.behaving("a")
    work.snakemake("results/study/events.csv")
    assert work.table("events.csv") and not (work.results / "scaling.csv").exists()
    work.snakemake()
    work.behaving("a", repeats=2)
    os.utime(work.path / "study.yaml", (0, 0))
    work.snakemake("results/study/events.csv", "--rerun-triggers", "mtime")
    assert {row["run"] for row in work.table("events.csv")} == {"run1", "run2"}
    work.snakemake("results/study/scaling.csv")
    assert work.table()[0]["runs"] == "2" and len(work.launched()) == 2


def test_one_cell_is_run_or_forced_by_its_path(work):
    work.behaving("a", "b", "c")
    b = cell_path(work, 1)
    work.snakemake(b)
    work.snakemake(f"{b}/")
    assert work.launched() == ["b"]
    work.snakemake("--force", b)
    assert work.launched() == ["b", "b"] and attempts(work) == ["0", "2", "0"]
    work.snakemake("--forcerun", b)
    assert work.launched()[2:] == ["a", "b", "c"] and attempts(work) == ["1", "3", "1"]
    assert len(list((work.path / b).glob("*.out"))) == 3
    work.behaving("a", "b", "c", "pending")
    work.snakemake(b, "results/study/events.csv", "--forcerun", "launch")
    assert work.launched()[5:] == ["b"]
    assert "did you mean" in work.snakemake(b[:-2] + "zz", status=1).err


def test_a_cell_that_was_named_and_never_started_can_still_run(work):
    work.behaving("a", site=DIRECT | {"setup": ["test -e ready"]})
    work.snakemake(cell_path(work, 0), status=1)
    work.snakemake(cell_path(work, 0), "--touch")
    (work.path / "ready").touch()
    work.run()


def test_failed_cells_are_tried_again_when_asked(work):
    work.behaving("silent:3", "b")
    assert "rerun_failed=true" in work.snakemake(status=1).err
    work.snakemake("--config", "rerun_failed=true", status=1)
    assert work.launched() == ["silent:3", "b", "silent:3"]


def test_a_study_in_a_folder_with_an_odd_name(work):
    work.behaving("a")
    (work.path / "my st{u}dy").mkdir()
    study = (work.path / "study.yaml").rename(work.path / "my st{u}dy/study.yaml")
    work("-s", work.snakefile, "--configfile", study, program=SNAKEMAKE)
    assert work.table()[0]["status"] == "done"


def test_a_killed_snakemake_carries_on(work):
    work.behaving("a", "gate:open", "c")
    snakemake = work.start("-s", work.snakefile, "--configfile", "study.yaml", program=SNAKEMAKE)
    wait_until(lambda: len(work.launched()) == 2)
    os.killpg(snakemake.pid, signal.SIGKILL)
    wait_until(lambda: not is_running(work.launches()[1]["pid"]), 10)
    (work.path / "open").touch()
    work.snakemake()
    assert work.launched() == ["a", "gate:open", "gate:open", "c"]


def test_mistakes_are_named(work):
    work.study(site=DIRECT, cases={"app": {"command": ["./absent"], "sweep": {"ranks": 1}}})
    assert "did you mean where" in work.snakemake("--config", "were=true", status=1).err
    assert "no cell matches" in work.snakemake("--config", "where=ranks > 1", status=1).err
    work.snakemake("-n")
    assert "absent is missing or not executable" in work.snakemake(status=1).err
    work.behaving("a")
    work.snakemake()
    work.behaving("a", "b", max_node_hours=0.01)
    assert "max_node_hours" in work.snakemake(status=1).err  # though the tables exist
    assert 'config: {"study"' in as_module(work, "{}")("-n", status=1).err
    assert "did you mean where" in as_module(work, '{"study": "study.yaml", "were": "true"}')("-n", status=1).err


@pytest.mark.parametrize("cores", ["1", "4"])
def test_as_a_module_it_has_the_users_rules_build_first(work, cores):
    program = f'#!/bin/sh\ntest -s meshes/$2.txt && test -s $3 && exec {" ".join(PROGRAM)} "$@"\n'
    (work.path / "app.in").write_text(program)
    case = {
        "command": ["bin/app", "a", "{n}", "deck.txt"],
        "inputs": "meshes/{n}.txt",
        "sweep": {"ranks": 1, "n": [1, 2]},
    }
    work.study(site=DIRECT, repeats=1, cases={"app": case})
    snakemake = as_module(work)
    assert "the user's own hook" in snakemake("--cores", cores).out
    assert (work.path / "figure.txt").read_text() == "3\n" and attempts(work) == ["1", "1"]
    assert "Nothing to be done" in snakemake("--cores", cores).err
    (work.path / "app.in").write_text(f"{program}# another\n")
    snakemake("--cores", cores)
    assert attempts(work) == ["2", "2"] and {row["status"] for row in work.table()} == {"done"}


def test_as_a_module_it_is_forced_like_any_rule_and_fails_after_the_table(work):
    work.behaving("silent:3", "b")
    snakemake = as_module(work, '{"study": "study.yaml", "samples": 3}')
    for arguments, launches in (([], 2), ([], 2), (["--forcerun", "sweep_launch"], 4)):
        failed = snakemake("--cores", "2", *arguments, status=1)
        assert "are not done" in failed.err and "the user's own hook" not in failed.out
        assert [row["status"] for row in work.table()] == ["failed", "done"] and len(work.launched()) == launches


def test_as_a_module_it_runs_the_cells_of_an_options_file_that_a_rule_makes_anew(work):
    (work.path / "deck.txt").write_text("-pc_type jacobi")
    work.behaving("a", options={"-options_file": "deck.txt"})
    as_module(work)("--cores", "1", "--forcerun", "deck", "figure")
    assert work.launched() == ["a"] and work.table()[0]["status"] == "done"


def test_two_studies_as_two_modules(work):
    work.behaving("a")
    (work.path / "other.yaml").write_text((work.path / "study.yaml").read_text().replace('"a"', '"b"'))
    modules = "".join(
        f'module {name}:\n    snakefile: "{work.snakefile}"\n    config: {{"study": "{name}.yaml"}}\n'
        f"use rule * from {name} as {name}_*\n"
        for name in ("study", "other")
    )
    target = "rule all:\n    input: rules.study_table.output, rules.other_table.output\n    default_target: True\n"
    (work.path / "Snakefile").write_text(modules + target)
    work("--cores", "2", program=SNAKEMAKE)
    assert [row["how"] for row in work.table() + work.table(name="other")] == ["a", "b"]
