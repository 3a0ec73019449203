"""What is particular to Slurm, on a real one with fake GPUs. test_schedulers.py has what all schedulers share."""

import os
import shutil
import signal
import sys
import time

import pytest

from building import SOLVER, build_tutorials, compile_c
from clusters import cluster_of, gpu_loads, ranks_of, sandbox
from support import PROGRAM, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("slurm-own")]  # one worker, and so one cluster


@pytest.fixture(scope="module")
def four_nodes():
    with sandbox("slurm", mem_per_cpu=200) as env:
        yield env


@pytest.fixture
def cluster(work, four_nodes, petsc):
    with cluster_of("slurm", four_nodes, work, petsc) as cluster:
        yield cluster


@pytest.fixture
def site(cluster):
    return cluster.site


def test_ranks_per_gpu_and_part_of_a_node_share_one_job(work, cluster, site):
    work.behaving("a", site=site, sweep={"gpus": [1, 2], "ranks_per_gpu": [1, 2, 4]})
    work.run()
    for row in work.table():
        assert list(gpu_loads(work, row).values()) == [int(row["ranks_per_gpu"])] * int(row["gpus"])
    assert len(cluster.submitted()) == 1


def test_the_wrapper_gives_each_rank_the_gpu_that_the_site_names(work, site):
    work.behaving(
        "a", site=site | {"gpu_binding": "wrapper", "gpu_order": [3, 2, 1, 0]}, sweep={"nodes": 2, "ranks_per_gpu": 2}
    )
    work.run()
    assert [rank["gpu"] for rank in ranks_of(work, work.table()[0])] == list("33221100" * 2)


def test_a_missing_pmi_flag_is_a_wrong_rank_count(work, site):
    del site["launcher_args"]
    hello = "import sys, petsc4py; petsc4py.init(sys.argv); from petsc4py import PETSc"
    own = {"command": ["{python}", "-c", hello], "sweep": {"ranks": 2}}
    work.study(site=site, repeats=2, cases={"ex13": {"sweep": {"ranks": 2}}, "own": own})
    assert "--mpi=pmi2" in work.run(status=1).out
    assert [(row["reason"], row["time"]) for row in work.table()] == [("wrong-rank-count", "")] * 2
    assert len(list(work.results.glob("cells/*/*.out"))) == 2


def test_all_ranks_on_one_gpu_is_a_wrong_placement(work, site):
    site["launcher_args"].append("--gpu-bind=map_gpu:0")
    work.behaving("a", site=site, sweep={"nodes": 1})
    work.run(status=1)
    assert work.table()[0]["reason"] == "wrong-placement" and "got 4 on n1 GPU 0" in work.table()[0]["detail"]
    assert not work.launched()


@pytest.mark.parametrize(
    "script", ['kill -9 $PPID; sleep 2; {} "$@"', '{} "$@" >/dev/null; kill -9 $PPID'], ids=["before", "id-lost"]
)
def test_a_kill_in_the_middle_of_submitting_makes_no_duplicate(work, cluster, site, script):
    work.behaving("sleep:4", site=site)
    work.command("sbatch", script.format(shutil.which("sbatch", path=work.env["PATH"])))
    work.run(status=-9)
    (work.path / "bin" / "sbatch").unlink()
    work.run()
    assert len(work.launched()) == len(cluster.submitted()) == 1


def test_detach_then_collect(work, cluster, site):
    work.behaving("gate:open", site=site, sweep={"nodes": [1, 4]})
    work.run("--detach")
    work.run("--detach")
    assert {status for status, _ in work.states("nodes").values()} <= {"queued", "running"}
    (work.path / "open").touch()
    wait_until(lambda: not cluster.alive())
    assert "Nothing new to launch" in work.run().err and len(cluster.submitted()) == 2


def test_a_rank_that_works_on_quietly_after_its_report_is_left_alone(work, site):
    case = {"command": ["sh", "-c", f"{' '.join(PROGRAM)} a; sleep 17"], "sweep": {"ranks": 1}}
    work.study(site=site, repeats=1, cases={"app": case})
    work.run()
    assert work.table()[0]["status"] == "done"


def test_a_node_failure_is_retried(work, cluster, site):
    work.behaving("gate:open", site=site)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    (node,) = cluster.shell("squeue -h -o %N")
    cluster.shell("scontrol update nodename=$1 state=down reason=test", node)
    wait_until(lambda: len(work.launched()) == 2)
    cluster.shell("scontrol update nodename=$1 state=resume", node, check=False)  # unless it is back already
    (work.path / "open").touch()
    assert controller.wait() == 0 and work.json("status", "study.yaml")[0]["attempts"] == 1


@pytest.mark.parametrize(
    "answer", ["echo 'Unable to contact slurm controller' >&2; exit 1", "exit 0"], ids=["down", "forgot"]
)
def test_a_scheduler_that_cannot_say_fails_nothing(work, site, answer):
    work.behaving("sleep:20", site=site, sweep={"nodes": [1, 2]})
    work.command("squeue", f"echo >>{work.path}/queries; {answer}")
    work.run()
    assert len(work.launched()) == len(work.jobs()) == 2
    assert len((work.path / "queries").read_text()) < 20  # one for both jobs, no more often than poll_interval


def test_a_written_script_can_be_submitted_by_hand(work, cluster, site):
    work.behaving("a", site=site)
    work("plan", "study.yaml", "--write", "jobs")
    cluster.submit("jobs/job001-n1.sh", "--wait")
    assert work.states() == {"a": ("done", None)}


def test_a_split_world_and_a_stale_input(work, site, petsc):
    source = SOLVER.replace("BEFORE", "MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &PETSC_COMM_WORLD)")
    compile_c(petsc, source.replace("AFTER", ""), work.path / "app")
    (work.path / "deck").write_text("1")
    work.study(site=site, repeats=1, cases={"app": {"command": ["./app", "deck"], "sweep": {"ranks": 4}}})
    work.run()
    (work.path / "deck").write_text("2")
    assert "1 cell(s) are stale: deck has changed" in work.run().err
    (row,) = work.table()
    assert (row["status"], row["attempts"], row["converged"]) == ("done", "2", "yes")
    assert "several-reports" in row["findings"]


@pytest.mark.parametrize(
    "variables",
    [{"SBATCH_JOB_NAME": "mine", "SCANCEL_STATE": "RUNNING"}, {"SBATCH_ARRAY_INX": "0-2", "SQUEUE_STATES": "R"}],
    ids=["name", "array"],
)
def test_the_shells_variables_neither_multiply_nor_hide_a_job(work, cluster, site, variables):
    work.behaving("a", site=site | {"submit_args": ["--hold"]})
    plain, work.env = work.env, work.env | variables
    work.run("--detach")
    assert "Already submitted" in work.run("--detach").err
    assert "Cancelled job001-n1" in work("cancel", "study.yaml").out
    work.env = plain
    assert len(cluster.shell("squeue -h -r -t all -j $1 -o %i", *cluster.submitted())) == 1 and not cluster.alive()


def test_a_script_submitted_by_hand_under_another_name_is_found(work, cluster, site):
    work.behaving("a", site=site)
    work("plan", "study.yaml", "--write", "jobs")
    cluster.submit("jobs/job001-n1.sh", "--hold", "--job-name=mine", "--array=0-1")
    assert "Already submitted" in work.run("--detach").err
    work("cancel", "study.yaml")
    assert not cluster.alive()


@pytest.mark.parametrize(("keys", "charged"), [({"account": "ours"}, "ours"), ({}, "shells")])
def test_the_studys_account_beats_the_shells(work, cluster, site, keys, charged):
    work.behaving("a", site=site | {"submit_args": ["--hold"]}, **keys)
    work.env["SBATCH_ACCOUNT"] = "shells"
    work.run("--detach")
    assert cluster.shell("squeue -h -o %a") == [charged]


@pytest.mark.parametrize("key", ["submit_args", "launcher_args"])
def test_export_none_leaves_the_studys_env(work, site, key):
    site[key] = [*site.get(key, []), "--export=NONE"]
    work.behaving("a", site=site | {"setup": [f"PATH={work.env['PATH']}"]}, env={"GREETING": "hello"})
    work.run()
    assert work.launches()[0]["env"] == {"GREETING": "hello", "OMP_NUM_THREADS": "1", "PETSC_OPTIONS": None}


def test_a_cancel_that_does_nothing_is_not_reported_as_done(work, site):
    work.behaving("a", site=site | {"submit_args": ["--hold"]})
    work.run("--detach")
    work.command("scancel", "exit 0")
    said = work("cancel", "study.yaml", status=1)
    assert "Cancelled" not in said.out and "had not ended" in said.err


def test_one_rank_has_the_whole_nodes_memory(work, cluster, site):
    hungry = f"import subprocess, time; held = b'x' * 400_000_000; time.sleep(2.5); subprocess.run({[*PROGRAM, 'a']})"
    case = {"command": ["{python}", "-c", hungry], "sweep": {"ranks": 1}}
    work.study(site=site, repeats=1, cases={"app": case})
    work.run()
    assert cluster.shell("scontrol show job $1 | grep -o 'mem=[^,]*'", *cluster.submitted()) == ["mem=62.50G"]
    work.study(site=site | {"launcher_args": ["--mem-per-cpu=200"]}, repeats=1, cases={"app": case})
    work.run(status=1)
    assert work.table()[0]["reason"] == "out-of-memory"


def test_a_gpu_aware_run_is_not_bound_by_slurm(work, site):
    work.behaving("a", site=site | {"gpu_aware_mpi": True}, sweep={"gpus": [2, 8], "ranks_per_gpu": 2})
    assert all("--gpu-bind=none" in cell["command"] for cell in work.json("plan", "study.yaml"))
    work.run()
    assert [[rank["gpu"] for rank in ranks_of(work, row)] for row in work.table()] == [
        list("0011"),
        list("00112233" * 2),
    ]


def test_a_local_study_inside_a_job_stays_on_its_node_and_cancels_only_itself(work, cluster, petsc):
    local = {"extends": "local", "python": str(petsc / "python"), "mpiexec": str(petsc / "mpiexec")}
    work.behaving("gate:never", site=local, sweep={"ranks": 2})
    lines = """sleep 60 & bystander=$!
        export SLURM_JOB_ID=$bystander
        petscsweep run study.yaml --detach
        until [[ -e launches.jsonl ]] || grep -qs finished results/*/jobs/*/ended; do sleep 0.1; done
        petscsweep cancel study.yaml && kill $bystander"""
    cluster.inside(lines, nodes=2)
    assert work.states() == {"gate:never": ("failed", "cancelled")}


def test_here_from_an_interactive_step_with_part_of_a_node(work, cluster, site):
    work.behaving("a", site=site | {"gpu_aware_mpi": True}, sweep={"gpus": [1, 2, 4], "ranks_per_gpu": 2})
    step = "srun -n1 -c8 petscsweep run study.yaml --here"
    said = cluster.inside(step, nodes=1, flags="-n1 -c8 --gpus-per-task=2 --mem=4G -t5")
    assert "1 node, 8 cores and 2 GPUs on each" in said
    assert work.states("gpus") == {1: ("done", None), 2: ("done", None), 4: ("pending", None)}
    work.run()
    assert ["split-series" in row["findings"] for row in work.table()] == [False, False, True]


def test_a_detached_rerun_reaches_its_last_cells_and_repeats_none(work, cluster, site):
    work.behaving("a", "b", "c", site=site | {"max_jobs": 2}, pack=False)
    work.run()
    assert "1 more job must wait" in work("rerun", "study.yaml", "--where", "true", "--detach").out
    wait_until(lambda: not cluster.alive())
    assert "`petscsweep run study.yaml` waits" in work("rerun", "study.yaml", "--where", "true", "--detach").out
    wait_until(lambda: not cluster.alive())
    work.run()
    assert sorted(work.launched()) == list("aabbcc")


def test_a_study_named_from_another_directory_is_not_submitted_again(work, cluster, site):
    work.behaving("a", site=site | {"submit_args": ["--hold"]})
    home = work.path
    for name in ("one", "two"):
        work.path = home / name
        work.path.mkdir()
        said = work("run", "../study.yaml", "--detach")
    assert f"results are in {home}/one/results/study" in said.err and "Already submitted" in said.err
    assert work.json("status", "../study.yaml")[0]["status"] == "queued" and not list(work.path.iterdir())
    snakemake = (sys.executable, "-m", "snakemake", "-s", work.snakefile)
    assert f"--directory {home}/one" in work("--configfile", "../study.yaml", program=snakemake, status=1).err
    assert len(cluster.submitted()) == 1


def test_a_study_seen_from_another_cluster_is_not_submitted_again(work, cluster, site):
    work.behaving("a", site=site | {"submit_args": ["--hold"]})
    work.run("--detach")
    first = work.env
    with sandbox("slurm", nodes=1) as work.env:
        assert "submitted on sandbox" in work.run(status=2).err
        assert work.states() == {"a": ("queued", None)} and not cluster.ever()
        assert "stops as soon as it starts" in work("cancel", "study.yaml").out
    work.env = first
    cluster.release()
    wait_until(lambda: not cluster.alive())
    assert work.states() == {"a": ("pending", None)} and not work.launched()


@pytest.mark.parametrize("late", ["jobs/job001-n1/ended", "cells/*/*.out"])
def test_a_file_that_appears_late_fails_nothing(work, cluster, site, late):
    """The job hides the file as it ends, and the test shows it 8 s later."""
    hide = f"""eval "real_$(declare -f finish)"
        finish() {{ if [[ $job != job001* ]]; then real_finish; return; fi
            local file=$(echo $results/{late}); echo $file >late
            if [[ -e $file ]]; then mv $file hidden; real_finish; else here=$PWD real_finish; mv ended hidden; fi; }}"""
    work.behaving("a", "b", site=site | {"setup": [hide], "max_jobs": 1}, pack=False)
    controller = work.start("run", "study.yaml")
    wait_until((work.path / "hidden").exists)
    time.sleep(8)
    assert work.states()["b"] == ("pending", None) and len(cluster.submitted()) == 1
    (work.path / "hidden").rename((work.path / "late").read_text().strip())
    assert "FAILED" not in controller.communicate()[1] and controller.returncode == 0
    assert work.launched() == ["a", "b"]


@pytest.mark.parametrize("ending", ["setup", "scancel"])
def test_a_job_that_is_forgotten_as_it_ends_is_not_taken_for_a_node_failure(work, cluster, site, ending):
    """As under a PBS that keeps no history."""
    work.command("squeue", f'exec {shutil.which("squeue", path=work.env["PATH"])} "${{@/#--states=all/--states=PD,R}}"')
    quiet = ["--output=/dev/null"]  # else Slurm's own last words would tell
    setup = ["false"] if ending == "setup" else []
    work.behaving("gate:never", "b", site=site | {"setup": setup, "submit_args": quiet})
    controller = work.start("run", "study.yaml")
    if ending == "scancel":
        wait_until(work.launched)
        cluster.cancel_all()
    said = controller.communicate()[1]
    assert f"ended early ({'failed' if setup else 'cancelled'})" in said and len(cluster.submitted()) == 1


def test_a_job_that_names_no_partition_may_fit_another_than_the_default(work, cluster, site):
    cluster.shell("scontrol create partitionname=long nodes=n[1-2] maxtime=600")
    work.behaving("a", site=site | {"max_wall_time": "9h"}, time_limit="5h")
    said = work.run(status=2).err
    cluster.shell("scontrol delete partitionname=long")
    assert "sbatch rejected" in said and "contradicts" not in said  # a centre's plug-in would have moved it


def test_an_salloc_that_is_cancelled_fails_no_cell(work, cluster, site):
    work.behaving("gate:never", "b", site=site)
    inside = f"(until [ -e launches.jsonl ]; do sleep 0.1; done; scancel $SLURM_JOB_ID) & {sys.executable} -m petscsweep run study.yaml --here"
    cluster.shell('salloc -N1 --exclusive -t5 bash -c "$1"', inside, check=False)
    assert work.states() == {"gate:never": ("pending", None), "b": ("pending", None)} and len(work.launched()) == 1


def test_jobs_of_cells_that_the_study_has_lost_are_named(work, site):
    for how in "ab":
        work.behaving(how, site=site | {"submit_args": ["--hold"]})
        said = work.run("--detach").err
    assert "no longer has any cell of job001-n1." in said and "job001-n1" in work("status", "study.yaml").err


def test_a_search_decides_inside_its_job_and_outlives_kills(work, cluster, site, petsc):
    build_tutorials(petsc, work.path, ["ksp2"])
    sweep = {"ranks": 2, "-ksp_type": ["cg", "gmres"], "-pc_type": ["jacobi", "bjacobi", "gamg", "hypre"]}
    search = {"over": ["-ksp_type", "-pc_type"], "budget": "4m"}
    work.study(
        site=site, repeats=2, cases={"app": {"command": "./ksp2 -m 150 -n 150", "sweep": sweep, "search": search}}
    )

    def started():
        return sorted(work.results.glob("cells/*/*.info"))

    controller = work.start("run", "study.yaml")
    wait_until(started)
    os.killpg(controller.pid, signal.SIGKILL)
    wait_until(lambda: len(started()) >= 4)  # with nothing on the login node
    cluster.cancel_all()
    before = {path: path.read_text() for path in started() if path.read_text().endswith("exit 0\n")}
    assert "Gain over the defaults" in work.run().out
    rows = work.table()
    assert len(rows) == 9 and {row["status"] for row in rows} <= {"done", "outrun"} and len(cluster.submitted()) == 2
    assert [row["runs"] for row in rows if row["best"] == "true"] == ["2"]
    assert before and all(path.read_text() == text for path, text in before.items())
    assert sum("stopped cancelled" in path.read_text() for path in started()) <= 1


@pytest.mark.parametrize("end", ["cancel", "setup"])
def test_a_search_whose_job_is_cancelled_or_fails_submits_no_more(work, cluster, site, end):
    case = {"command": [*PROGRAM, "gate:open"], "sweep": {"nodes": [1, 2], "-pc_type": ["a", "b"]}}
    site["setup"] = ["false"] if end == "setup" else []
    work.study(site=site, cases={"app": case | {"search": {"over": "-pc_type", "budget": "30m"}}})
    controller = work.start("run", "study.yaml")
    if end == "cancel":
        wait_until(work.launched)
        work("cancel", "study.yaml")
    assert controller.wait() == 1 and len(cluster.submitted()) == 1


def test_a_search_in_the_present_allocation(work, cluster, site):
    solver = [sys.executable, PROGRAM[1].replace("program.py", "solver.py")]
    case = {"command": solver, "sweep": {"nodes": [1, 2], "-pc_type": ["takes0.1", "takes99"]}}
    work.study(site=site, repeats=1, cases={"app": case | {"search": {"over": "-pc_type", "budget": "2m"}}})
    assert "Left pending as too large" in cluster.inside("petscsweep run study.yaml --here", nodes=1)
    assert [(row["nodes"], row["pc_type"]) for row in work.table() if row["best"] == "true"] == [("1", "takes0.1")]
    assert len(cluster.submitted()) == 1


def test_two_builds_and_standard_input_share_one_job(work, cluster, site, petsc):
    say = 'char word[9] = ""; if (!rank && scanf("%8s", word)) printf("%s %s\\n", word, getenv("FLAVOUR"))'
    compile_c(petsc, SOLVER, work.path / "app", f"-DBEFORE={say}", "-DAFTER=")
    (work.path / "in.txt").write_text("hello\n")
    builds = {name: {"setup": f"export FLAVOUR={name}"} for name in ("old", "new")}
    case = {"command": "./app", "stdin": "in.txt", "workdir": "per-run", "sweep": {"ranks": 2, "build": list(builds)}}
    work.study(site=site, repeats=1, builds=builds, cases={"app": case})
    work.run()
    for row in work.table():
        assert (
            f"hello {row['axis_build']}\n" in (work.results / "cells" / row["cell"] / "attempt1-run1.out").read_text()
        )
    assert len(cluster.submitted()) == 1
