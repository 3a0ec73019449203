"""LSF, against stand-in commands (stand_ins/lsf.py), with real PETSc."""

import os
import signal
import sys

import pytest

from support import ROOT, wait_until


@pytest.fixture
def summit(work, petsc):
    (work.path / "lsf").mkdir()
    work.env = {"FAKE_LSF": str(work.path / "lsf"), "PATH": f"{petsc}:{os.environ['PATH']}"}
    for name in ("bsub", "bjobs", "bkill", "lsid", "jsrun"):
        work.command(name, f'exec {sys.executable} {ROOT}/tests/stand_ins/lsf.py {name} "$@"')
    yield {"extends": "summit", "python": str(petsc / "python"), "poll_interval": "1s"}
    work("cancel", "study.yaml")


def submitted(work):
    return len(list(work.path.glob("lsf/*/script")))


def test_summit_from_study_to_table(work, summit):
    work.study(site=summit, repeats=1, cases={"ex13": {"sweep": {"gpus": [1, 2], "refine": 1}}})
    assert "Job <1000> is submitted" in work.run().err
    assert [(row["ranks"], row["unknowns"]) for row in work.table()] == [("1", "343"), ("2", "343")]


def test_plain_lsf_from_study_to_table(work, summit):
    site = summit | {"extends": "lsf", "mpi": "mpich", "cores_per_node": 2, "gpus_per_node": 2}
    work.study(site=site, repeats=1, cases={"spmm": {"sweep": {"nodes": 1, "matrix": "poisson:6"}}})
    work.run()
    assert (work.table()[0]["gpus"], work.table()[0]["unknowns"]) == ("2", "216")


def test_reattaching_while_lsf_is_down(work, summit):
    work.behaving("gate:open", site=summit, sweep={"gpus": 1})
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    os.killpg(controller.pid, signal.SIGKILL)
    (work.path / "lsf" / "down").touch()
    assert "LSF is down" in work("status", "study.yaml").err
    again = work.start("run", "study.yaml")
    (work.path / "open").touch()
    assert again.wait() == 0 and submitted(work) == 1


def test_cancel(work, summit):
    work.behaving("gate:open", "b", site=summit, sweep={"gpus": 1})
    work.run("--detach")
    wait_until(work.launched)
    work("cancel", "study.yaml")
    assert work.states() == {"gate:open": ("failed", "cancelled"), "b": ("pending", None)}


def test_preemption_is_retried_a_bounded_number_of_times(work, summit):
    work.behaving("gate:open", site=summit, sweep={"gpus": 1})
    work.env["FAKE_LSF_CAUSE"] = "TERM_PREEMPT: job killed after preemption."
    controller = work.start("run", "study.yaml")
    for tries in (1, 2, 3):
        wait_until(lambda tries=tries: len(work.launched()) == tries)
        work(str(999 + tries), program=(work.path / "bin" / "bkill",))
    assert controller.wait() == 1 and submitted(work) == 3
    assert work.states() == {"gate:open": ("failed", "preempted")}


def test_a_rejection_shows_lsfs_own_words(work, summit):
    work.behaving("a", site=summit, sweep={"gpus": 1}, queue="nonesuch")
    assert "nonesuch: No such queue. Job not submitted." in work.run(status=2).err


def test_status_never_gives_up_a_job_that_is_not_listed(work, summit):
    work.behaving("gate:open", site=summit, sweep={"gpus": 1})
    work.run("--detach")
    wait_until(work.launched)
    (work.path / "lsf" / "forget").touch()
    for path in work.results.glob("jobs/*/*"):
        os.utime(path, (0, 0))
    assert "does not list" in work("status", "study.yaml").err and work.states() == {"gate:open": ("running", None)}
    (work.path / "lsf" / "forget").unlink()


def test_a_job_with_the_users_own_name_is_found_by_it_and_only_on_its_own_cluster(work, summit):
    work.behaving("gate:open", site=summit | {"submit_args": ["-J", "mine"]}, sweep={"gpus": 1})
    work.run("--detach")
    (work.results / "jobs/job001-n1/submit.out").write_text("")
    assert "Already submitted" in work.run("--detach").err and submitted(work) == 1
    work.env["FAKE_LSF_CLUSTER"] = "ascent"
    assert "submitted on summit, and this is ascent" in work.run(status=2).err
    del work.env["FAKE_LSF_CLUSTER"]


def test_here(work, summit):
    work.behaving("a", site=summit, sweep={"gpus": [1, 12]})
    work.env |= {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "batch1 1 h41n01 42"}
    assert "Job 7 has 1 node, 00:25:00 left" in work.run("--here").err and not submitted(work)
    assert work.states("gpus") == {1: ("done", None), 12: ("pending", None)}
