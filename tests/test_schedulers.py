"""What holds alike on real Slurm, OpenPBS and Flux, with real PETSc."""

import os
import random
import re
import signal
import time
from pathlib import Path

import pytest

from clusters import cluster_of, gpu_loads, kill_host, ranks_of, sandbox
from support import PROGRAM, wait_until

KINDS = [pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in ("slurm", "pbs", "flux")]
pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module", params=KINDS)
def running(request):
    with sandbox(request.param) as env:
        yield request.param, env


@pytest.fixture
def cluster(running, work, petsc):
    with cluster_of(*running, work, petsc) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("gpus", "case"), [(4, {"command": [*PROGRAM, "a"]}), (1, {"program": "ex13"})], ids=["all", "petsc"]
)
def test_one_two_and_four_nodes_with_one_and_two_ranks_per_gpu(work, cluster, gpus, case):
    """Real MPI takes one GPU of each node, since 32 of its ranks would take minutes on a few cores."""
    sweep = {"nodes": [1, 2, 4], "ranks_per_gpu": [1, 2]}
    work.study(site=cluster.site | {"gpus_per_node": gpus}, repeats=1, cases={"app": case | {"sweep": sweep}})
    assert "6 runs of 6 cells in 3 jobs" in work.run().err
    for row in work.table():
        nodes, each = int(row["nodes"]), int(row["ranks_per_gpu"])
        ranks = ranks_of(work, row)
        assert row["status"] == "done" and len({rank["host"] for rank in ranks}) == nodes
        assert [rank["gpu"] for rank in ranks] == [str(gpu) for gpu in range(gpus) for _ in range(each)] * nodes
    assert len(cluster.submitted()) == 3


def test_kill_and_reattach(work, cluster):
    work.behaving("gate:open", "b", site=cluster.site)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    os.killpg(controller.pid, signal.SIGKILL)
    assert work.states() == {"gate:open": ("running", None), "b": ("queued", None)}
    again = work.start("run", "study.yaml")
    assert "Already submitted" in again.stderr.readline() + again.stderr.readline()
    (work.path / "open").touch()
    assert again.wait() == 0 and work.launched() == ["gate:open", "b"] and len(cluster.submitted()) == 1


def test_fifty_kills_at_random_moments_make_no_duplicate(work, cluster):
    cells = [f"c{n}" for n in range(30)]
    work.behaving(*cells, site=cluster.site | {"max_jobs": 8}, pack=False)
    moments = random.Random(13)
    for kill in range(50):
        controller = work.start("run", "study.yaml")
        controller.stderr.readline()  # it has said what it will submit
        if kill % 5 == 0:  # on to its next news, so that the sweep advances however slow the machine is
            next((line for line in controller.stderr if line.startswith(("Submitted", "["))), None)
        time.sleep(moments.uniform(0, 0.15))
        if controller.poll() is None:
            os.killpg(controller.pid, signal.SIGKILL)
        assert "Traceback" not in controller.communicate()[1]
    assert cluster.submitted()
    work.run()
    assert sorted(work.launched()) == sorted(cells) and len(cluster.submitted()) == len(cells)


@pytest.mark.parametrize("by", ["scheduler", "petscsweep"])
def test_cancelling_fails_the_run_in_flight_and_leaves_the_rest_pending(work, cluster, by):
    work.behaving("a", "gate:open", "c", site=cluster.site)
    controller = work.start("run", "study.yaml")
    wait_until(lambda: len(work.launched()) == 2)
    cluster.cancel_all() if by == "scheduler" else work("cancel", "study.yaml")
    assert controller.wait() == 1 and len(cluster.submitted()) == 1
    assert work.states() == {"a": ("done", None), "gate:open": ("failed", "cancelled"), "c": ("pending", None)}
    (work.path / "open").touch()
    work("rerun", "study.yaml", "--failed")
    assert work.launched() == ["a", "gate:open", "gate:open"]


def test_what_a_timed_out_job_never_reached_goes_into_a_new_one(work, cluster):
    work.behaving("gate:open", "b", site=cluster.site)
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    cluster.end_soon(*cluster.alive())
    assert controller.wait() == 1 and len(cluster.submitted()) == 2
    assert work.states() == {"gate:open": ("failed", "timeout"), "b": ("done", None)}


def test_a_hang_costs_one_run(work, cluster):
    work.behaving("sleep:600", "b", site=cluster.site, time_limit="6s", sweep={"nodes": 1})
    work.run(status=1)
    assert work.states() == {"sleep:600": ("failed", "timeout"), "b": ("done", None)} and len(cluster.submitted()) == 1


def test_a_rejection_shows_the_schedulers_own_words(work, cluster):
    work.behaving("a", site=cluster.site, queue="nonesuch")
    words = cluster.choose("invalid partition specified: nonesuch", "Unknown queue", "Invalid queue 'nonesuch'")
    assert words in work.run(status=2).err
    assert work.states() == {"a": ("pending", None)} and not work.jobs()


def test_a_held_job_with_the_users_own_name_is_one_job_that_says_why_it_waits(work, cluster):
    name = cluster.choose(["--job-name=mine"], ["-N", "mine"], ["--job-name", "mine"])
    work.behaving("a", site=cluster.site | {"submit_args": [cluster.hold, *name]})
    controller = work.start("run", "study.yaml")
    said = next(line for line in controller.stderr if "waits" in line)
    assert re.search("job001-n1 waits: (JobHeld|held)", said)
    os.killpg(controller.pid, signal.SIGKILL)
    (work.results / "jobs/job001-n1/submit.out").write_text("")  # as if its id had been lost
    work.run("--detach")
    (cell,) = work.json("status", "study.yaml")
    assert cell["status"] == "queued" and "held" in cell["detail"].lower() and len(cluster.submitted()) == 1
    assert "Cancelled job001-n1" in work("cancel", "study.yaml").out and not cluster.alive()


def test_scripts_submitted_by_hand_are_seen_while_they_wait(work, cluster):
    work.behaving("a", "b", "c", site=cluster.site)
    for how in ("a", "b", "b"):
        work("plan", "study.yaml", "--where", f"how == '{how}'", "--write", "jobs")
    scripts = sorted(path.name for path in work.path.glob("jobs/*"))
    assert scripts == ["job001-n1.sh", "job002-n1.sh"]
    assert set(work.states().values()) == {("pending", None)}
    for script in scripts:
        cluster.submit(f"jobs/{script}", cluster.hold)
    assert work.states() == {"a": ("queued", None), "b": ("queued", None), "c": ("pending", None)}
    controller = work.start("run", "study.yaml")
    wait_until(lambda: work.launched() == ["c"] and len(cluster.alive()) == 2)
    cluster.release()
    assert controller.wait() == 0 and sorted(work.launched()) == ["a", "b", "c"] and len(cluster.submitted()) == 3


def test_a_cancelled_jobs_script_can_be_submitted_again_by_hand(work, cluster):
    work.behaving("a", site=cluster.site | {"submit_args": [cluster.hold]})
    work.run("--detach")
    work("cancel", "study.yaml")
    cluster.submit(work.results / "jobs/job001-n1/job.sh")
    assert work.states() == {"a": ("queued", None)}
    cluster.release()
    work.run()
    assert work.launched() == ["a"] and len(cluster.submitted()) == 2


@pytest.mark.parametrize("folder", ["100%j back\\slash {{id}} a:b", 'it\'s "so"', "with blank"])
def test_any_path_and_any_text_in_a_directive(work, cluster, folder):
    work.path /= folder
    work.path.mkdir()
    work.results, text = work.path / "results" / "study", 'a "b" c\'s #d \\e'
    flag = cluster.choose([f"--comment={text}"], ["-A", text], [f"--setattr=user.note={text}"])
    work.behaving("a", site=cluster.site | {"submit_args": flag, "setup": ["echo said by the job"]})
    work.run()
    assert "said by the job" in (work.results / "jobs/job001-n1/job001-n1.out").read_text()
    show = cluster.choose("squeue -h -t all -o %k -j", "qstat -x -f -w", "flux job info")
    shown = " ".join(cluster.shell(f"{show} $1 {'jobspec' * (cluster.kind == 'flux')}", *cluster.submitted()))
    assert text in shown.replace('\\"', '"').replace("\\\\", "\\").replace("\\'", "'")


def test_a_crash_on_one_rank_shows_petscs_error(work, cluster):
    crash = (
        "import os, sys, time, petsc4py; petsc4py.init(sys.argv); from petsc4py import PETSc; "
        "PETSc.Sys.pushErrorHandler('traceback'); PETSc.COMM_WORLD.barrier(); "
        "PETSc.COMM_WORLD.rank == 1 and {how}; time.sleep(60)"
    )
    sweep = {"ranks": 2, "how": ["PETSc.Vec().create(PETSc.COMM_SELF).setType('nonesuch')", "os._exit(3)"]}
    script = crash.replace("PETSc.COMM_WORLD.rank", "sys.excepthook = lambda *_: os._exit(1); PETSc.COMM_WORLD.rank")
    site = cluster.site | cluster.choose({}, {}, {"launcher_args": ["-o", "exit-timeout=3s"]})
    work.study(site=site, repeats=1, cases={"app": {"command": ["{python}", "-c", script], "sweep": sweep}})
    work.run(status=1)
    error, silent = work.json("status", "study.yaml")
    assert error["reason"] == "petsc-error" and "Unknown vector type: nonesuch" in error["detail"]
    assert silent["reason"] == "no-report"


def test_one_gpu_of_a_shared_node(work, cluster):
    site = cluster.site | {"exclusive": False, "gpu_aware_mpi": True}
    work.behaving("gate:open", site=site, sweep={"gpus": [1, 2], "ranks_per_gpu": [1, 2]})
    controller = work.start("run", "study.yaml")
    at_once = cluster.choose(2, 1, 2)  # under PBS two would take the same GPU
    wait_until(lambda: len(work.launched()) == at_once)
    assert len(cluster.submitted()) == at_once
    (work.path / "open").touch()
    assert controller.wait() == 0
    loads = [gpu_loads(work, row) for row in work.table()]
    assert sorted(sorted(load.values()) for load in loads) == [[1], [1, 1], [2], [2, 2]]
    if cluster.kind != "pbs":  # which only counts GPUs, unless a centre's hook assigns them
        assert len({place for load in loads for place in load}) == 3
    if cluster.kind != "flux":  # which may spread them
        assert len({host for load in loads for host, _ in load}) == 1


def test_here_uses_the_allocation_and_leaves_what_is_too_large(work, cluster):
    work.behaving("a", site=cluster.site, sweep={"nodes": [1, 2, 4]})
    assert "in no running" in work.run("--here", status=2).err
    said = cluster.inside("petscsweep run study.yaml --here", nodes=2)
    assert re.search(r"has 2 nodes, 00:(09|10):\d\d left. Left pending as too large: 1 cell", said)
    assert work.states("nodes") == {1: ("done", None), 2: ("done", None), 4: ("pending", None)}
    assert [len(gpu_loads(work, row)) for row in work.table()[:2]] == [4, 8] and len(cluster.submitted()) == 1
    work.run()
    assert [row["efficiency"] for row in work.table()] == ["1.0"] * 3 and len(
        {row["baseline"] for row in work.table()}
    ) == 1


def test_here_ends_before_the_allocation_does(work, cluster):
    work.behaving("a", "gate:never", "c", site=cluster.site)
    said = cluster.inside("petscsweep run study.yaml --here", nodes=1, minutes=1)
    assert "2 cells did not fit in the time" in said and work.launched() == ["a", "gate:never"]
    assert work.states() == {"a": ("done", None), "gate:never": ("pending", None), "c": ("pending", None)}


def test_a_run_here_is_seen_and_cancelled_from_the_login_node(work, cluster):
    work.behaving("gate:never", site=cluster.site)
    cluster.start_inside("petscsweep run study.yaml --here; sleep 100", nodes=1)
    wait_until(work.launched)
    assert work.states() == {"gate:never": ("running", None)}
    work("cancel", "study.yaml")
    wait_until(lambda: work.states() == {"gate:never": ("failed", "cancelled")})
    assert len(cluster.alive()) == 1


def test_here_from_a_task_of_the_allocation(work, cluster):
    work.behaving("a", site=cluster.site, sweep={"nodes": 1})
    task, status = cluster.choose(("srun -n1", 0), ("", 0), ("flux run -n1", 2))
    said = cluster.inside(f"{task} petscsweep run study.yaml --here", nodes=1, status=status)
    assert work.launched() == ["a"] if status == 0 else "do not start petscsweep with `flux run`" in said


def test_a_plain_run_inside_an_allocation_says_so_and_works(work, cluster):
    work.behaving("a", site=cluster.site, sweep={"gpus": [1, 8], "ranks_per_gpu": 2})
    step = cluster.choose("srun -n1 -c3 --gpus-per-task=1 --mem-per-cpu=500 --cpu-bind=none", "", "")
    said = cluster.inside(f"{step} petscsweep run study.yaml", nodes=1)
    assert re.search(r"inside job \S+, whose 1 node .* `--here`", said) and len(cluster.submitted()) == 3
    assert [list(gpu_loads(work, row).values()) for row in work.table()] == [[2], [2] * 8]


def test_a_detected_site_runs(work, cluster):
    detected = work("sites", "--detect").out
    assert f"extends: {cluster.kind}\n" in detected and "cores_per_node: 16\ngpus_per_node: 4\n" in detected
    assert f"queue: {cluster.choose('batch', 'workq', 'pbatch')}\n" in detected
    assert "{max_nodes: 4, wall_time: '02:00:00'}" in detected
    assert cluster.kind == "slurm" or "debug: {max_nodes: 2, wall_time: '01:00:00'}" in detected
    (work.path / "ours.yaml").write_text(detected)
    own = {key: value for key, value in cluster.site.items() if "per_node" not in key}
    work.behaving("a", site=own | {"extends": "ours.yaml"}, sweep={"nodes": 1})
    work.run()
    assert work.table()[0]["gpus"] == "4"


@pytest.mark.parametrize(
    ("wrong", "keys", "words"),
    [
        ({"gpus_per_node": 8}, {}, "gpus_per_node is 8, but the nodes of the queue .* have at most 4"),
        ({"cores_per_node": 64}, {}, "cores_per_node is 64, but .* at most 16"),
        ({}, {"sweep": {"nodes": 9}}, "needs 9 nodes, but the queue .* allows 4"),
        ({"max_wall_time": "9h"}, {"time_limit": "5h"}, "allows 02:00:00; set max_wall_time"),
    ],
)
def test_a_site_that_contradicts_the_scheduler_is_refused(work, cluster, wrong, keys, words):
    work.behaving("a", site=cluster.site | wrong, **{"sweep": {"nodes": 1}} | keys)
    assert re.search(words, work.run(status=2).err) and not cluster.submitted()


@pytest.mark.xdist_group("pbs")
def test_a_pbs_that_drops_a_job_or_keeps_no_history(work, petsc):
    with sandbox("pbs", nodes=1) as env, cluster_of("pbs", env, work, petsc) as cluster:
        work.command("pbsnodes", "exit 1")  # else the job would be refused before it is submitted
        work.behaving("a", site=cluster.site | {"submit_args": ["-l walltime=5:00:00"]}, queue="prod")
        assert work.run(status=1).err.count("The scheduler dropped") == 1 and len(work.jobs()) == 1
        cluster.shell("qmgr -c 'set server job_history_enable=false'")
        work.behaving("a", site=cluster.site | {"setup": ["false"]})
        assert "ended early (failed)" in work.run(status=1).err and len(work.jobs()) == 2
        work.behaving("a", site=cluster.site)
        work.run()


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_runs_of_a_job_that_loses_a_node_go_into_another(work, petsc, kind):
    with sandbox(kind, nodes=3) as env, cluster_of(kind, env, work, petsc) as cluster:
        work.behaving("gate:open", "b", site=cluster.site | {"gpus_per_node": 1}, sweep={"nodes": 2}, time_limit="15s")
        controller = work.start("run", "study.yaml")
        wait_until(work.launched)
        daemon = Path(env["SB_DIR"], "pid", cluster.choose(None, "mom-n2", "broker-n2"))
        kill_host(int(daemon.read_text()))
        time.sleep(3)
        (work.path / "open").touch()
        said = controller.communicate()[1]
        assert controller.returncode == 0 and "ended early (node-failure)" in said, said
