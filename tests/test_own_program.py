"""Real programs as they are: their folders, standard input, prefixes, builds and labels."""

import os
import re
import subprocess
import sys

import pytest

from building import SOLVER, build, compile_c
from support import DIRECT, ROOT

# Copies the files that it is given, the mesh and its standard input to result.txt and to the file after -o.
COPIES = """
  char line[99]; FILE *from, *to = fopen("result.txt", "w");
  for (int at = 1; argv[at][0] != '-'; at++) { from = fopen(argv[at], "r"); fputs(fgets(line, 99, from), to); }
  fputs(fgets(line, 99, fopen("meshes/a.h5", "r")), to); fputs(fgets(line, 99, stdin), to); fclose(to);
  PetscOptionsGetString(NULL, NULL, "-o", line, 99, NULL); to = fopen(line, "w"); fputs(getenv("WHO"), to); fclose(to)
"""


def test_each_run_has_a_folder_with_its_inputs(work, petsc):
    work.path, outside = work.path / "project", work.path
    work.results = work.path / "results" / "study"
    build(petsc, work.path / "app", COPIES)
    files = {"deck.txt": "deck\n", "../far.txt": "far\n", "meshes/a.h5": "mesh\n", "in1.txt": "yes\n", "out/who": "old"}
    for name, text in files.items():
        (work.path / name).parent.mkdir(exist_ok=True)
        (work.path / name).write_text(text)
    case = {
        "command": "./app deck.txt ../far.txt -o out/who", "inputs": ["meshes/*.h5"], "stdin": "in{ranks}.txt",
        "workdir": "per-run", "env": {"WHO": "{cell} {repeat} {run_dir}"}, "sweep": {"ranks": 1, "-pc_type": ["none", "jacobi"]},
    }  # fmt: skip
    work.study(site="local", repeats=2, cases={"app": case})
    assert re.search(r"cd \S+/attempt1-run1 && .* < \S+/in1.txt", work("plan", "study.yaml").out)
    work.run()
    for row in work.table():
        for repeat in (1, 2):
            folder = work.results / "cells" / row["cell"] / f"attempt1-run{repeat}"
            assert (folder / "result.txt").read_text() == "deck\nfar\nmesh\nyes\n"
            assert (folder / "out/who").read_text() == f"{row['cell']} {repeat} {folder}"
            assert (folder / "meshes/a.h5").is_symlink() and row["runs"] == "2"
    assert (work.path / "out/who").read_text() == "old" and not (work.path / "result.txt").exists()
    assert "Nothing new to launch" in work.run().err
    for name in ("in1.txt", "deck.txt", "meshes/a.h5", "../far.txt"):
        (work.path / name).write_text("other\n")
        assert all(os.path.basename(name) in cell["detail"] for cell in work.json("status", "study.yaml"))
        (work.path / name).write_text(files[name])
    assert sorted(path.name for path in outside.iterdir()) == ["far.txt", "project"]


def test_a_run_cannot_write_over_a_file_beside_its_options_file(work, petsc):
    build(petsc, work.path / "app", 'fclose(fopen("input/state.dat", "w")); fclose(fopen(getenv("OTHER"), "w"))')
    (work.path / "input").mkdir()
    for name, text in {"opts": "-ksp_type cg", "state.dat": "kept", "other": "kept"}.items():
        (work.path / "input" / name).write_text(text)
    case = {"command": "./app", "options": {"-options_file": "input/opts"}, "workdir": "per-run", "sweep": {"ranks": 1}}
    work.study(site={"extends": "local", "setup": "export OTHER=input/other"}, repeats=1, cases={"app": case})
    work.run()
    assert [(work.path / "input" / name).read_text() for name in ("state.dat", "other")] == ["kept", "kept"]


def test_a_prefix_stands_between_the_launcher_and_each_rank(work, petsc):
    build(petsc, work.path / "app")
    (work.path / "profile").write_text('#!/bin/sh\necho "$2" > "$1.$PMI_RANK"; shift; exec "$@"\n')
    (work.path / "profile").chmod(0o755)
    case = {"command": "./app", "prefix": ["./profile", "{run_dir}/trace"], "sweep": {"ranks": 2}}
    work.study(site="local", repeats=2, cases={"app": case, "ex13": {"prefix": case["prefix"], "sweep": {"ranks": 1}}})
    work.run()
    traces = sorted(work.results.glob("cells/app*/*/trace.*"))
    assert [f"{path.parent.name[-4:]} {path.name}" for path in traces] == [
        "run1 trace.0", "run1 trace.1", "run2 trace.0", "run2 trace.1",
    ]  # fmt: skip
    assert traces[0].read_text() == f"{work.path}/app\n" and len(list(work.results.glob("cells/ex13*/*/trace.0"))) == 2
    assert [row["runs"] for row in work.table()] == ["2", "2"] and "Nothing new to launch" in work.run().err


@pytest.mark.parametrize(("key", "message"), [("stdin", "stdin: there is no file"), ("prefix", "absent is missing")])
def test_a_missing_file_is_found_before_the_launch(work, key, message):
    work.study(site="local", cases={"ex13": {key: "./absent", "sweep": {"ranks": 1}}})
    assert message in work.run(status=2).err and not work.jobs()


def test_builds_take_turns_in_one_job_each_with_its_own_environment(work, petsc):
    for name in ("old", "new"):
        (work.path / name).mkdir()
        library = f'const char *flavour(void) {{ return "{name}"; }}'
        compile_c(petsc, library, work.path / name / "libflavour.so", "-shared", "-fPIC")
    say = 'extern char *flavour(void); printf("is %s %s %s\\n", flavour(), getenv("ONLY_OLD"), getenv("NOTE"))'
    compile_c(petsc, SOLVER.replace("AFTER", say), work.path / "app", "-DBEFORE=", f"-L{work.path}/old", "-lflavour")
    builds = {
        "old": {"setup": ["export LD_LIBRARY_PATH=$PWD/old ONLY_OLD='a b'", "echo once >> setups"]},
        "new": {"setup": ["export LD_LIBRARY_PATH=$PWD/new"], "env": {"NOTE": "{ranks}"}},
    }
    study = {"site": "local", "repeats": 2, "builds": builds}
    study["cases"] = {"app": {"command": "./app", "sweep": {"ranks": 1, "build": ["old", "new"]}}}
    work.study(**study)
    work.run()
    (progress,) = work.results.glob("jobs/*/progress")
    assert re.findall(r"start \S+-(old|new)-", progress.read_text()) == ["old", "new", "old", "new"]
    said = [
        re.findall("^is .*", path.read_text(), re.MULTILINE) for path in sorted(work.results.glob("cells/*/*2.out"))
    ]
    assert said == [["is new (null) 1"], ["is old a b (null)"]] and (work.path / "setups").read_text() == "once\n"
    assert sorted(row["best"] for row in work.table()) == ["false", "true"]
    assert "axis_build=old  axis_build=new" in work("table", "study", "--pivot", "ranks", "build").out

    compile_c(petsc, library.replace("new", "newer"), work.path / "new/libflavour.so", "-shared", "-fPIC")
    assert work.states("build") == {"old": ("done", None), "new": ("stale", None)}
    work.run()
    builds["old"]["setup"].append("export MORE=1")
    work.study(**study)
    assert work.states("build") == {"old": ("stale", None), "new": ("done", None)}


def test_a_build_can_bring_its_own_python(work, petsc):
    work.command("python", f'echo "$@" >> {work.path}/calls; exec {petsc}/python "$@"')
    builds = {"plain": None, "own": {"python": "bin/python", "mpiexec": str(petsc / "mpiexec")}}
    work.study(site="local", repeats=1, builds=builds, cases={"ex13": {"sweep": {"ranks": 1, "build": list(builds)}}})
    work.run()
    assert (work.path / "calls").read_text().count("ex13.py -dm_plex_dim") == 1


def test_a_builds_failing_line_ends_the_job_before_any_run(work):
    builds = {"good": None, "bad": {"setup": ["true", "nonesuch load petsc", "true"]}}
    work.behaving("a", sweep={"ranks": 1, "build": list(builds)}, builds=builds)
    assert "this setup line failed: nonesuch load petsc" in work.run(status=1).err and not work.launched()


def test_labels_name_attempts(work):
    work.behaving("a", "b")
    work.run("--label", "v1.0")
    work("rerun", "study.yaml", "--where", "how == 'b'", "--label", "20270105")
    assert "also names the runs that 2 cells had" in work.run("--label", "both").out and len(work.launched()) == 3
    verdicts = [row["verdict"] for row in work.json("compare", "study@v1.0", "study.yaml@both")]
    assert verdicts[0] == "same runs" and verdicts[1] != "same runs"
    assert [row["how"] for row in work.json("table", "study@20270105")] == ["b"]
    assert "did you mean v1.0" in work("compare", "study@v1.1", "study", status=2).err
    assert "v1.0 names attempt 1" in work("rerun", "study.yaml", "--where", "true", "--label", "v1.0", status=2).err
    assert "cannot be a label" in work.run("--label", "2", status=2).err and len(work.launched()) == 3
    work.behaving("a", "b", options={"-ksp_type": "cg"})
    assert "had other options" in work.run("--label", "both", status=2).err
    work.run("--label", "cg")
    assert [row["change"] for row in work.json("compare", "study@both", "study@cg")] == [0, 0]


def test_a_label_never_names_another_builds_runs(work):
    work.behaving("a", site=DIRECT | {"setup": ["false"]})
    work.run("--label", "never", status=1)
    work.behaving("a")
    work.run()
    assert "has no label 'never'" in work("table", "study@never", status=2).err
    work.behaving("a", site=DIRECT | {"setup": "export NEW=1"})
    work.run("--keep-stale", "--label", "before")
    work.run("--label", "after")
    assert [work.json("table", f"study@{label}")[0]["build"] for label in ("before", "after")] == [
        work.json("table", "study", "--attempt", number)[0]["build"] for number in (1, 2)
    ]


def test_the_manuals_nightly_check_finds_a_regression(work, petsc):
    (recipe,) = re.findall(r"```bash\n(#!.*?)```", (ROOT / "docs/measuring.md").read_text(), re.DOTALL)
    (work.path / "nightly.sh").write_text(recipe)
    work.command("petscsweep", f'exec {sys.executable} -m petscsweep "$@"')
    work.command("make", "true")
    work.study(site="local", cases={"app": {"command": "./app", "metric": {"stage": "Work"}, "sweep": {"ranks": 1}}})

    def night(date, seconds):
        stage = 'PetscLogStage s; PetscLogStageRegister("Work", &s); PetscLogStagePush(s)'
        build(petsc, work.path / "app", f"{stage}; PetscSleep({seconds}); PetscLogStagePop()")
        work.command("date", f"echo {date}")
        return subprocess.run(["bash", "nightly.sh"], cwd=work.path, env=os.environ | work.env, capture_output=True)

    nights = [night("2027-01-01", 1), night("2027-01-02", 1), night("2027-01-03", 2), night("2027-01-04", 2)]
    assert [done.returncode for done in nights] == [0, 0, 1, 1], nights
    assert re.search(rb"A = study@2027-01-02 to B = study@2027-01-04.*slower", nights[3].stdout, re.DOTALL)
