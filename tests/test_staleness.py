"""A cell goes stale when, and only when, something that it ran or read has changed."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from building import compile_c
from petscsweep.paths import script_module
from support import DATA, DIRECT, PROGRAM, ROOT, wait_until

APP = """
#include <petsc.h>
int answer(void);
int main(int argc, char **argv) {
  PetscInitialize(&argc, &argv, NULL, NULL);
  PetscPrintf(PETSC_COMM_WORLD, "petscsweep: {\\"answer\\": %d}\\n", answer() + OFFSET);
  return PetscFinalize();
}
"""
PYTHON_APP = """
import sys, petsc4py
petsc4py.init(sys.argv)
from petsc4py import PETSc
from model.parts import ANSWER
PETSc.Sys.Print('petscsweep: {"answer": %d}' % (ANSWER + OFFSET))
"""


def study(work, command, site=DIRECT, repeats=1, **case):
    work.study(site=site, repeats=repeats, cases={"app": {"command": command, "sweep": {"ranks": 1}} | case})


def statuses(work):
    return [cell["status"] for cell in work.json("status", "study.yaml")]


def check_renewed(work, cause, answer=None):
    (cell,) = work.json("status", "study")
    assert cell["status"] == "stale" and cause in cell["detail"]
    assert f"1 cell(s) are stale: {cause}" in work.run().err
    (row,) = work.json("table", "study.yaml")
    assert (row["status"], row["attempts"], row.get("answer")) == ("done", cell["attempts"] + 1, answer)


@pytest.fixture
def build(work, petsc):
    def library(answer):
        (work.path / "lib").mkdir(exist_ok=True)
        compile_c(petsc, f"int answer(void) {{ return {answer}; }}", work.path / "lib/libown.so", "-shared", "-fPIC")

    def program(offset, path="app", rpath=True):
        (work.path / path).parent.mkdir(exist_ok=True)
        flags = [
            f"-DOFFSET={offset}",
            f"-L{work.path}/lib",
            "-lown",
            *([f"-Wl,-rpath,{work.path}/lib"] if rpath else []),
        ]
        compile_c(petsc, APP, work.path / path, *flags)

    library(1)
    return library, program


@pytest.mark.parametrize(
    ("command", "wrapper"),
    [
        (["./build/app"], None),
        (["env", "A=1", "build/app"], None),
        (["sh", "-c", 'exec build/app "$@"', "sh"], None),
        (["bin/wrapper"], 'name=a; export LD_LIBRARY_PATH=$PWD/lib; cd build && ./${name}pp "$@"'),
    ],
)
def test_a_rebuilt_program_or_library(work, build, command, wrapper):
    library, program = build
    program(0, "build/app", rpath=not wrapper)
    work.command("wrapper", wrapper or "")
    study(work, command)
    work.run()
    program(10, "build/app", rpath=not wrapper)
    check_renewed(work, "build/app has changed", 11)
    library(2)
    check_renewed(work, "lib/libown.so has changed", 12)
    assert "build (libown.so)" in work("compare", "study@2", "study@3").out
    library(2)
    assert "Nothing new to launch" in work.run().err


@pytest.mark.parametrize("words", [["-u", "app.py"], ["-m", "app"]])
def test_an_edited_python_program_or_a_module_of_it(work, petsc, words):
    (work.path / "model").mkdir()
    files = {"app.py": PYTHON_APP.replace("OFFSET", "0"), "model/__init__.py": "", "model/parts.py": "ANSWER = 1"}
    for name, text in files.items():
        (work.path / name).write_text(text)
    study(work, ["{python}", *words], site="local")
    work.run()
    (work.path / "model/unrelated.py").write_text("ANSWER = 5")
    assert statuses(work) == ["done"]
    (work.path / "app.py").write_text(PYTHON_APP.replace("OFFSET", "10"))
    check_renewed(work, "app.py has changed", 11)
    (work.path / "model/parts.py").write_text("ANSWER = 20")
    check_renewed(work, "model/parts.py has changed", 30)
    files = json.loads(next(work.results.glob("ingredients/*")).read_text())["files"]
    assert any(path.endswith("/libpetsc.so") for path in files) and not any(p.startswith("/usr/lib") for p in files)


@pytest.mark.parametrize(
    ("command", "case"),
    [
        ([*PROGRAM, "a", "data/deck"], {}),
        ([*PROGRAM, "a", "--input=data/deck"], {}),
        ([*PROGRAM, "a"], {"options": {"-mat_load": "binary:data/deck"}}),
        ([*PROGRAM, "a"], {"options": {"-options_file_yaml": "data/deck"}}),
        ([*PROGRAM, "a"], {"options": {"-options_file": "names.opts"}}),
        ([*PROGRAM, "a"], {"env": {"DECK": "data/deck"}}),
        ([*PROGRAM, "a"], {"inputs": ["data/*"]}),
        ([*PROGRAM, "a"], {"inputs": "data"}),
        (["sh", "-c", f"cd data; exec {shlex.join(PROGRAM)} a deck"], {}),
        (["bin/container", "exec", "data/deck", *PROGRAM, "a"], {}),
    ],
)
def test_an_edited_input(work, command, case):
    deck = work.path / "data/deck"
    deck.parent.mkdir()
    deck.write_text("1")
    (work.path / "names.opts").write_text("-f data/deck\n")
    work.command("container", 'shift 2; exec "$@"')
    study(work, command, **case)
    work.run()
    before = deck.stat()
    deck.write_text("1")
    assert statuses(work) == ["done"]
    deck.write_text("2")
    os.utime(deck, ns=(before.st_atime_ns, before.st_mtime_ns))
    check_renewed(work, "data/deck has changed")


def test_inputs_that_come_and_go(work):
    (work.path / "1_a.h5").touch()
    study(work, [*PROGRAM, "a"], inputs=["{ranks}_*.h5"])
    work.run()
    (work.path / "1_b.h5").touch()
    check_renewed(work, "1_b.h5 is new")
    (work.path / "1_a.h5").unlink()
    check_renewed(work, "1_a.h5 is gone")
    study(work, [*PROGRAM, "b"], inputs=["meshes/*"])
    assert "no file matches meshes/*" in work.run(status=2).err


def test_an_edited_matrix(work, petsc):
    def matrix(value):
        text = f"%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 {value}\n2 2 1\n"
        (work.path / "a.mtx").write_text(text)

    matrix(1)
    work.study(site="local", repeats=1, cases={"spmm": {"sweep": {"ranks": 1, "matrix": "a.mtx"}}})
    work.run()
    matrix(3)
    check_renewed(work, "a.mtx has changed")


def test_what_a_run_writes_is_no_input(work):
    work.command("app", f'date +%N >"$1"; exec {shlex.join(PROGRAM)} a')
    study(work, ["bin/app", "solution.out"], repeats=2)
    work.run()
    (work.path / "solution.out").write_text("from another cell")
    assert "Nothing new to launch" in work.run().err and work.table()[0]["runs"] == "2"


def test_an_output_among_the_inputs_or_written_by_other_cells_only(work):
    (work.path / "data").mkdir()
    (work.path / "data/deck").write_text("1")
    work.command("app", f'date +%N >"data/$1.out"; [ "$1" = b ] || date +%N >"$2"; exec {shlex.join(PROGRAM)} a')
    sweep = {"ranks": 1, "how": ["a", "b"]}
    study(work, ["bin/app", "{how}", "view.txt"], repeats=2, inputs=["data"], sweep=sweep)
    work.run()
    assert [(row["status"], row["runs"]) for row in work.table()] == [("done", "2")] * 2
    (work.path / "data/deck").write_text("2")
    assert statuses(work) == ["stale"] * 2


@pytest.mark.parametrize(("repeats", "cells"), [(2, 1), (1, 2)])
def test_an_output_that_was_there_before_the_first_run(work, repeats, cells):
    (work.path / "field").write_text("from a run by hand")
    work.command("app", f'date +%N | dd status=none of="$1"; exec {shlex.join(PROGRAM)} a')
    study(work, ["bin/app", "field"], repeats=repeats, sweep={"ranks": 1, "-n": list(range(cells))})
    work.run()
    assert [(row["status"], row["runs"]) for row in work.table()] == [("done", str(repeats))] * cells


def test_what_a_failed_run_left_is_not_the_next_ones_input(work):
    work.command("app", f'date +%N | dd status=none of=field; exec {shlex.join(PROGRAM)} "$1" field')
    (work.path / "launches.jsonl").touch()  # which only the program's own text names
    study(work, ["bin/app", "{how}"], sweep={"ranks": 1, "how": ["silent:1", "b"]})
    work.run(status=1)
    assert statuses(work) == ["failed", "done"]


def test_inputs_that_cover_the_results_or_have_odd_names(work):
    odd = work.path / os.fsdecode(b"caf\xe9 au lait.json")
    odd.write_text("1")
    study(work, [*PROGRAM, "a"], inputs=["**/*.json"])
    work.run()
    assert statuses(work) == ["done"]
    odd.write_text("2")
    check_renewed(work, "caf\\xe9 au lait.json has changed")


def test_a_setup_that_changes_folder_and_shell(work):
    (work.path / "run").mkdir()
    (work.path / "run/deck").write_text("1")
    (work.path / "env.sh").write_text("IFS=$'\\n'; cd run\n")
    study(work, [*PROGRAM, "a", "deck"], DIRECT | {"setup": [f"export TOP={work.path}", "source $TOP/env.sh"]})
    work.run()
    for name in ("run/deck", "env.sh"):
        with open(work.path / name, "a") as stream:
            stream.write("\n")
        check_renewed(work, f"{name} has changed")


def test_a_cell_that_lacks_a_new_metric_is_stale_once_the_program_has_changed(work):
    (work.path / "deck").write_text("1")
    study(work, [*PROGRAM, "a", "deck"])
    work.run()
    study(work, [*PROGRAM, "a", "deck"], metric={"stage": "New"})
    assert statuses(work) == ["failed"]
    (work.path / "deck").write_text("2")
    assert statuses(work) == ["stale"]


def test_what_a_python_program_finds_by_itself(work):
    files = {
        "app.py": f"import sys; sys.path[:0] = ['lib', {str(ROOT / 'tests')!r}]\ntry: import near\nfinally: pass\n"
        "import petsc_printer; __import__(sys.argv[1]); open('fixed.opts'); print(petsc_printer.solve(1))\n",
        "lib/near.py": "",
        "chosen.py": "",
        "fixed.opts": "",
    }
    (work.path / "lib").mkdir()
    for name, text in files.items():
        (work.path / name).write_text(text)
    study(work, ["{python}", "app.py", "chosen"])
    work.run()
    for name in ("lib/near.py", "chosen.py", "fixed.opts"):
        (work.path / name).write_text("# edited")
        check_renewed(work, f"{name} has changed")


def test_site_settings(work):
    (work.path / "env.sh").write_text("export GREETING=1\n")
    site = DIRECT | {"setup": ["source env.sh"]}
    study(work, [*PROGRAM, "a"], site)
    work.run()
    study(work, [*PROGRAM, "a"], site | {"gpu_binding": "wrapper", "max_jobs": 2, "submit_args": ["--qos", "debug"]})
    assert statuses(work) == ["done"]
    (work.path / "env.sh").write_text("export GREETING=2\n")
    check_renewed(work, "env.sh has changed")
    for key, value in (("setup", ["true"]), ("launcher_args", ["-v"])):
        site |= {key: value}
        study(work, [*PROGRAM, "a"], site)
        assert f"stale: the site's {key} has changed" in work.run().err
    assert len(work.launched()) == 4


def test_stale_cells_can_be_kept_and_then_join_no_series(work, petsc):
    (work.path / "deck").write_text("1")
    study(work, [*PROGRAM, "a", "deck"], site="local", sweep={"ranks": [1, 2]})
    work.run("--where", "ranks == 1")
    (work.path / "deck").write_text("2")
    assert "1 cell(s) are stale" in work("plan", "study.yaml", "--where", "ranks == 2").out
    assert "Stale: 1 cell(s)" in work.run("--keep-stale").out
    assert [(row["status"], row["time"], row["efficiency"]) for row in work.table()] == [("stale", "8.0", ""), ("done", "4.0", "")]  # fmt: skip
    assert "1 run of 1 cell" not in work.snakemake("-n", "--config", "keep_stale=true").out
    work.snakemake("--cores", "1")
    assert [(row["status"], row["efficiency"]) for row in work.table()] == [("done", "1.0")] * 2


def test_an_input_for_each_size_parts_no_series(work, petsc):
    for ranks in (1, 2):
        (work.path / f"mesh{ranks}").write_text(str(ranks))
    study(work, [*PROGRAM, "a", "mesh{ranks}"], site="local", sweep={"ranks": [1, 2]})
    work.run()
    assert [row["speedup"] for row in work.table()] == ["1.0", "2.0"]


@pytest.mark.parametrize("inputs", [["deck"], []])
def test_a_change_between_repeats_is_never_pooled(work, inputs):
    (work.path / "deck").write_text("1")
    study(work, [*PROGRAM, "gate:open", "deck"], repeats=3, inputs=inputs)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    (work.path / "deck").write_text("2")
    (work.path / "open").touch()
    assert controller.wait() == 1
    (row,) = work.table()
    assert (row["status"], row["runs"]) == ("stale", "2") and "mixed-builds" in row["findings"]


def test_a_cell_that_another_build_began_starts_over(work):
    work.command("app", f"exec {shlex.join(PROGRAM)} old")
    study(work, ["bin/app"])
    work.run()
    study(work, ["bin/app"], repeats=2)
    work.command("app", f"exec {shlex.join(PROGRAM)} new")
    assert "2 runs of 1 cell" in work.run().err
    assert work.launched() == ["old", "new", "new"] and work.table()[0]["findings"] == ""


def test_a_failed_cell_waits_for_rerun(work):
    work.command("app", "exit 1")
    study(work, ["bin/app"])
    work.run(status=1)
    work.command("app", "exit 2")
    assert statuses(work) == ["failed"]


def test_a_copy_is_judged_by_its_own_files(work, build, tmp_path_factory):
    _, program = build
    program(0)
    (work.path / "deck").write_text("1")
    study(work, ["./app", "deck"])
    work.run()
    original, copy = work.path, tmp_path_factory.mktemp("copy") / "project"
    shutil.copytree(original, copy, copy_function=shutil.copy)
    work.path = copy
    (original / "deck").write_text("2")
    assert statuses(work) == ["done"]
    program(5)
    assert statuses(work) == ["stale"]
    for record in copy.glob("results/study/ingredients/*"):  # as if it had come from another machine
        record.write_text(json.dumps(json.loads(record.read_text()) | {"host": "workstation"}))
    assert statuses(work) == ["done"]
    (copy / "app").unlink()
    (copy / "deck").unlink()
    assert statuses(work) == ["done"]


def test_a_large_file_is_read_once(tmp_path, monkeypatch):
    contents, large = script_module("contents"), tmp_path / "mesh"
    with open(large, "wb") as stream:
        stream.truncate(contents.LARGE)
    reads, read = [], contents._sha256
    monkeypatch.setattr(contents, "_sha256", lambda path: reads.append(path) or read(path))
    digests = {contents.Hashes(str(tmp_path / "memory")).of(str(large)) for _ in range(3)}
    assert len(reads) == 1 and digests == {subprocess.check_output(["sha256sum", large], text=True).split()[0]}


def test_large_files_are_read_before_the_job_is_submitted(work):
    with open(work.path / "mesh", "wb") as stream:
        stream.truncate(script_module("contents").LARGE)
    (work.path / "base.opts").write_text("-f mesh\n")
    work.command("sbatch", "echo refused; exit 1")
    study(work, ["app", "-options_file", "base.opts"], {"extends": "slurm", "cores_per_node": 4})
    work.run(status=2)
    assert str(work.path / "mesh") in (work.results / ".derived/hashes").read_text()


def test_a_results_folder_belongs_to_one_study(work):
    study(work, [*PROGRAM, "a"])
    for name in ("coarse", "fine"):
        (work.path / name).mkdir()
        shutil.copy(work.path / "study.yaml", work.path / name)
    work("run", "coarse/study.yaml")
    for command in ("run", "table", "plan"):
        assert "holds the runs of" in work(command, "fine/study.yaml", status=2).err
    manifest = work.results / "study.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"study": None}))  # as 0.2.0 left it
    assert "coarse/study.yaml, not of" in work("run", "fine/study.yaml", status=2).err
    (work.path / "coarse").rename(work.path / "moved")
    assert "Nothing new to launch" in work("run", "moved/study.yaml").err


def test_results_of_an_earlier_release_are_stale_only_where_the_driver_has_changed(work):
    shutil.unpack_archive(DATA / "results-format-1.tar.gz", work.path / "results", filter="data")
    (work.path / "results/h200").rename(work.path / "results/gpu")
    cells = work.json("status", ROOT / "benchmarks/gpu.yaml")
    expected = {("ex13", "stale"), ("kernels", "stale"), ("spmm", "done"), ("arkimex", "done")}  # ex13's revision 1
    assert {(cell["case"], cell["status"]) for cell in cells} == expected


def test_results_of_0_2_0_stay_finished_and_share_a_series_with_new_runs(work, petsc):
    shutil.unpack_archive(DATA / "project-0.2.0.tar.gz", work.path, filter="data")
    for info in work.results.glob("cells/*/*.info"):
        info.write_text(info.read_text().replace("\nhost host\n", f"\nhost {os.uname().nodename}\n"))
    assert set(statuses(work)) == {"done", "pending"}
    assert "1 run of 1 cell" in work.run().err
    assert [row["speedup"] for row in work.table() if row["case"] == "app"] == ["1.0", "2.0"]
    text = (work.path / "study.yaml").read_text()
    work.study(text.replace("site: local", "site: {extends: local, setup: [export OMP_NUM_THREADS=4]}"))
    assert set(statuses(work)) == {"stale"}
    work.study(text)
    with open(work.path / "app.sh", "a") as script:
        script.write("# edited\n")
    assert [cell["status"] for cell in work.json("status", "study.yaml", "--where", "case == 'app'")] == ["stale"] * 2


def test_keep_stale_does_not_excuse_a_cell_that_goes_stale_as_it_runs(work):
    (work.path / "deck").write_text("1")
    study(work, [*PROGRAM, "gate:open", "deck"], inputs=["deck"])
    controller = work.start("run", "study.yaml", "--keep-stale")
    wait_until(work.launched)
    (work.path / "deck").write_text("2")
    (work.path / "open").touch()
    assert controller.wait() == 1 and statuses(work) == ["stale"]
