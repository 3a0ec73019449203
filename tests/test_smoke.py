"""Smoke tests, and wall times from what earlier runs took."""

import re

import pytest

from clusters import cluster_of, sandbox
from petscsweep.text import seconds_in
from support import DIRECT, PROGRAM, wait_until

START_UP = 120  # the allowance that docs/clusters.md states


@pytest.fixture(scope="module")
def slurm():
    with sandbox("slurm") as env:
        yield env


@pytest.fixture
def cluster(work, slurm, petsc):
    with cluster_of("slurm", slurm, work, petsc) as cluster:
        yield cluster


def test_each_configuration_runs_once_at_its_smallest_and_counts(work):
    sweep = {"ranks": 1, "n": [40, 20], "-da_refine": [3, 1], "how": ["a", "b"]}
    case = {"command": [*PROGRAM, "{how}", "{n}"], "unknowns": "n ** 2 * 4 ** da_refine", "sweep": sweep}
    work.study(site=DIRECT, repeats=2, cases={"app": case})
    assert "2 runs of 2 cells" in work("plan", "study.yaml", "--smoke").out
    assert "2 of 2 configurations ran" in work.run("--smoke").out
    assert [launch["argv"][:4] for launch in work.launches()] == [[how, "20", "-da_refine", "1"] for how in "ab"]
    assert "Nothing new" in work.run("--smoke").err
    assert "14 runs of 8 cells" in work("plan", "study.yaml").out


def test_a_smoke_test_shows_each_kind_of_typo(work, petsc):
    sweep = {"ranks": [1, 2], "refine": [1, 5]}
    cases = {
        "value": {"program": "ex13", "sweep": sweep | {"-pc_type": ["jacobi", "jacoby"]}},
        "option": {"program": "ex13", "sweep": sweep, "options": {"-ksp_tpye": "gmres"}},
        "metric": {"program": "ex13", "sweep": sweep, "metric": {"stage": "Slove only"}},
    }
    work.study(site="local", cases=cases)
    said = work.run("--smoke", status=1).out
    assert "2 of 4 configurations ran" in said and "PC type jacoby" in said and "Slove only" in said
    assert re.search("unused-option.*-ksp_tpye", said)


def test_the_expected_time_is_stated_beside_the_bound(work):
    assert "at most 3.00 node-hours; expected: about 36 s of runs" in work("plan").out
    work.study(site="frontier", expected_time="1m", cases={"ex13": {"sweep": {"nodes": 20}}})
    assert "expected: about 00:03:00 of runs and 1.00 node-hours" in work("plan", "study.yaml").out


@pytest.mark.cluster
@pytest.mark.parametrize(
    "sizes", [{"ranks": 1, "refine": [2, 3, 4]}, {"ranks": [1, 2, 4], "refine": 3}], ids=["refine", "ranks"]
)
def test_after_a_smoke_test_jobs_ask_for_at_most_twice_what_they_use(work, cluster, sizes):
    work.study(site=cluster.site, cases={"ex13": {"sweep": sizes}})
    work.run("--smoke", "--queue", "batch")
    assert "runs at other sizes" in work.run().err
    for job in sorted(cluster.submitted(), key=int)[1:]:
        state, asked, used = cluster.shell("squeue -h -t all -o '%T %l %M' -j $1", job)
        assert state in ("COMPLETED", "COMPLETING", "RUNNING") and seconds_in(asked) <= START_UP + 2 * seconds_in(used)
    assert not list(work.results.glob("cells/*/*-try2*"))


@pytest.mark.cluster
def test_a_run_that_outlasts_its_estimate_is_stopped_in_time_and_gets_a_longer_job(work, cluster):
    # The first line takes most of each job's time, as far as its script can tell.
    site = cluster.site | {"setup": ["((wall_time > 200)) || SECONDS=$((wall_time - 20))"]}
    (work.path / "open").touch()
    work.behaving("gate:open", site=site, repeats=2)
    work.run("--smoke")
    (work.path / "open").unlink()
    controller = work.start("run", "study.yaml")
    assert any("its job had no more time" in line for line in controller.stderr)
    (work.path / "open").touch()
    assert controller.wait() == 0 and work.table()[0]["runs"] == "2"
    jobs = sorted(cluster.submitted(), key=int)
    limits = [seconds_in(*cluster.shell("squeue -h -t all -o %l -j $1", job)) for job in jobs]
    assert len(limits) == 3 and limits[1] == 120 and limits[2] > 600


def test_a_smoke_test_is_short_whatever_the_time_limit(work):
    work.study(
        site="perlmutter", time_limit="90m", cases={"ex13": {"sweep": {"nodes": [1, 8], "-pc_type": ["a", "b"]}}}
    )
    assert "1 node(s) for up to 00:13:00, 2 cell(s)" in work("plan", "study.yaml", "--smoke", "--queue", "debug").out


@pytest.mark.cluster
def test_a_slow_start_is_allowed_for(work, cluster):
    work.behaving("a", site=cluster.site | {"setup": ["SECONDS=200"]}, repeats=2)
    work.run("--smoke")
    assert "for up to 00:06:00" in work("plan", "study.yaml").out


@pytest.mark.cluster
def test_a_wall_time_that_comes_before_the_script_expects_it_fails_no_estimated_run(work, cluster):
    (work.path / "open").touch()
    work.behaving("gate:open", site=cluster.site, repeats=2)
    work.run("--smoke")
    (work.path / "open").unlink()
    controller = work.start("run", "study.yaml")
    wait_until(lambda: len(work.launched()) == 2)
    cluster.end_soon(*cluster.alive())
    wait_until(lambda: len(work.launched()) == 3)
    (work.path / "open").touch()
    assert controller.wait() == 0 and work.table()[0]["runs"] == "2"
