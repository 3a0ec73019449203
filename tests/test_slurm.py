"""A real multi-node Slurm with fake GPUs (slurm-sandbox.sh), and real PETSc."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager

import pytest

from building import SOLVER, compile_c
from petscsweep.paths import script_module
from support import PROGRAM, ROOT, require, wait_until

SANDBOX = ROOT / "tests" / "slurm-sandbox.sh"
pytestmark = [pytest.mark.slurm, pytest.mark.xdist_group("slurm")]  # one worker, and so one cluster


@contextmanager
def sandbox(*programs, **settings):
    require(os.geteuid() == 0, "root, for the Slurm sandbox")
    for program in ("slurmctld", "munged", "ip", *programs):
        require(shutil.which(program), f"{program}, for the Slurm sandbox (.ci/run lists the packages)")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        env = (
            os.environ | {"SB_DIR": f"{folder}/slurm"} | {f"SB_{name.upper()}": str(v) for name, v in settings.items()}
        )
        try:
            subprocess.run([SANDBOX, "start"], env=env, check=True, capture_output=True)
            exported = subprocess.check_output(
                ["bash", "-c", 'eval "$("$0" env)"; env -0', SANDBOX], env=env, text=True
            )
            yield dict(pair.split("=", 1) for pair in exported.split("\0") if pair)
        finally:
            subprocess.run([SANDBOX, "stop"], env=env, check=True, capture_output=True)


@pytest.fixture(scope="module")
def four_nodes():
    with sandbox() as env:
        yield env


@pytest.fixture
def site(work, four_nodes, petsc):
    work.env = dict(four_nodes)
    hardware = {"cores_per_node": 16, "gpus_per_node": 4, "python": str(petsc / "python")}
    yield {"extends": "slurm", "launcher_args": ["--mpi=pmi2"], "poll_interval": "2s", **hardware}
    subprocess.run(["scancel", "--partition=batch"], env=four_nodes)
    wait_until(lambda: not subprocess.check_output(["squeue", "-h"], env=four_nodes))


def slurm(work, *command):
    return subprocess.check_output(command, env=work.env, text=True).split()


def job_ids(work):
    names = slurm(work, "squeue", "-h", "--states=all", "--format=%i|%Z")
    return [line.partition("|")[0] for line in names if str(work.path) + "/" in line]


def ranks_of(work, row):
    info = next(work.results.glob(f"cells/{row['cell']}/*.info")).read_text()
    record = work.results / info.partition("\nplacement ")[2].partition("\n")[0]
    return script_module("placement").read_ranks(record.read_text())


def gpu_loads(work, row):
    return Counter((rank["host"], rank["visible"]["CUDA_VISIBLE_DEVICES"]) for rank in ranks_of(work, row))


def test_one_two_and_four_nodes(work, site):
    work.study(site=site, repeats=1, cases={"ex13": {"scaling": "weak", "sweep": {"nodes": [1, 2, 4], "refine": 1}}})
    assert "3 runs of 3 cells in 3 jobs" in work.run().err
    rows = work.table()
    assert [(row["ranks"], row["unknowns"]) for row in rows] == [("4", "343"), ("8", "735"), ("16", "1575")]
    assert [len({rank["host"] for rank in ranks_of(work, row)}) for row in rows] == [1, 2, 4]
    assert len(job_ids(work)) == 3


def test_ranks_per_gpu_and_part_of_a_node_share_one_job(work, site):
    sweep = {"gpus": [1, 2], "ranks_per_gpu": [1, 2, 4], "refine": 1}
    work.study(site=site, repeats=1, cases={"ex13": {"sweep": sweep}})
    work.run()
    for row in work.table():
        assert list(gpu_loads(work, row).values()) == [int(row["ranks_per_gpu"])] * int(row["gpus"])
    assert len(job_ids(work)) == 1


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


def test_kill_and_reattach(work, site):
    work.behaving("gate:open", "b", site=site)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    os.killpg(controller.pid, signal.SIGKILL)
    assert work.states() == {"gate:open": ("running", None), "b": ("queued", None)}
    again = work.start("run", "study.yaml")
    assert "Already submitted" in again.stderr.readline() + again.stderr.readline()
    (work.path / "open").touch()
    assert again.wait() == 0 and work.launched() == ["gate:open", "b"] and len(job_ids(work)) == 1


@pytest.mark.parametrize(
    "script", ['kill -9 $PPID; sleep 2; {} "$@"', '{} "$@" >/dev/null; kill -9 $PPID'], ids=["before", "id-lost"]
)
def test_a_kill_in_the_middle_of_submitting_makes_no_duplicate(work, site, script):
    work.behaving("sleep:4", site=site)
    work.command("sbatch", script.format(shutil.which("sbatch", path=work.env["PATH"])))
    work.run(status=-9)
    (work.path / "bin" / "sbatch").unlink()
    work.run()
    assert len(work.launched()) == len(job_ids(work)) == 1


def test_detach_then_collect(work, site):
    work.behaving("gate:open", site=site, sweep={"nodes": [1, 4]})
    work.run("--detach")
    work.run("--detach")
    assert {status for status, _ in work.states("nodes").values()} <= {"queued", "running"}
    (work.path / "open").touch()
    wait_until(lambda: not slurm(work, "squeue", "-h"))
    assert "Nothing new to launch" in work.run().err and len(job_ids(work)) == 2


@pytest.mark.parametrize("by", ["scancel", "cancel"])
def test_cancelling_fails_the_run_in_flight_and_leaves_the_rest_pending(work, site, by):
    work.behaving("a", "gate:open", "c", site=site)
    controller = work.start("run", "study.yaml")
    wait_until(lambda: len(work.launched()) == 2)
    slurm(work, "scancel", *job_ids(work)) if by == "scancel" else work("cancel", "study.yaml")
    assert controller.wait() == 1 and len(job_ids(work)) == 1
    assert work.states() == {"a": ("done", None), "gate:open": ("failed", "cancelled"), "c": ("pending", None)}
    (work.path / "open").touch()
    work.run(status=1)
    work("rerun", "study.yaml", "--failed")
    assert work.launched() == ["a", "gate:open", "c", "gate:open"]


def test_a_rank_that_works_on_quietly_after_its_report_is_left_alone(work, site):
    case = {"command": ["sh", "-c", f"{' '.join(PROGRAM)} a; sleep 17"], "sweep": {"ranks": 1}}
    work.study(site=site, repeats=1, cases={"app": case})
    work.run()
    assert work.table()[0]["status"] == "done"


def test_a_hang_costs_one_run(work, site):
    work.behaving("sleep:600", "b", site=site, time_limit="8s")
    work.run(status=1)
    assert work.states() == {"sleep:600": ("failed", "timeout"), "b": ("done", None)} and len(job_ids(work)) == 1


def test_what_a_timed_out_job_never_reached_goes_into_a_new_one(work, site):
    work.behaving("gate:open", "b", site=site)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    slurm(work, "scontrol", "update", f"jobid={job_ids(work)[0]}", "endtime=now+2")
    assert controller.wait() == 1
    assert work.states() == {"gate:open": ("failed", "timeout"), "b": ("done", None)} and len(job_ids(work)) == 2


def test_a_node_failure_is_retried(work, site):
    work.behaving("gate:open", site=site)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    (node,) = slurm(work, "squeue", "-h", "--format=%N")
    slurm(work, "scontrol", "update", f"nodename={node}", "state=down", "reason=test")
    wait_until(lambda: len(work.launched()) == 2)
    subprocess.run(
        ["scontrol", "update", f"nodename={node}", "state=resume"], env=work.env
    )  # unless it is back already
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


def test_a_rejection_shows_slurms_own_words(work, site):
    work.behaving("a", site=site, queue="nonesuch")
    assert "invalid partition specified: nonesuch" in work.run(status=2).err
    assert work.states() == {"a": ("pending", None)} and not work.jobs()


def test_a_written_script_can_be_submitted_by_hand(work, site):
    work.behaving("a", site=site)
    work("plan", "study.yaml", "--write", "jobs")
    subprocess.run(["sbatch", "--wait", "job001-n1.sh"], cwd=work.path / "jobs", env=work.env, check=True)
    assert work.states() == {"a": ("done", None)}


def test_a_submit_limit_makes_jobs_wait_their_turn(work, petsc):
    with sandbox("slurmdbd", "mariadbd", accounting=1, max_submit=2) as work.env:
        site = {"extends": "slurm", "cores_per_node": 16, "python": str(petsc / "python"), "poll_interval": "2s"}
        work.behaving(*(f"sleep:1.{n}" for n in range(5)), site=site, pack=False, account="proj")
        assert "AssocMaxSubmitJobLimit" in work.run().err
        assert len(work.launched()) == len(job_ids(work)) == 5


def test_frontiers_shape_puts_exactly_k_ranks_on_each_gpu(work, petsc):
    shape = {"nodes": 1, "gpus": 8, "cores": 56, "threads": 2, "affinity": 1, "gpu_order": "4,5,2,3,6,7,0,1"}
    with sandbox("gcc", **shape) as work.env:
        site = {"extends": "frontier", "python": str(petsc / "python")}
        work.behaving("a", site=site, sweep={"nodes": 1, "ranks_per_gpu": [1, 2, 3, 4, 7]})
        work.run()
    for row in work.table():
        assert list(gpu_loads(work, row).values()) == [int(row["ranks_per_gpu"])] * 8
        assert [rank["gpu"] for rank in ranks_of(work, row)[:8]] == list("45236701")  # as OLCF documents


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
