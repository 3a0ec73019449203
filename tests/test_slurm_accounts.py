"""A real Slurm with accounting."""

import pytest

from clusters import cluster_of, sandbox
from support import wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("slurm-accounts")]


@pytest.fixture(scope="module")
def with_accounts():
    with sandbox("slurm", "slurmdbd", "mariadbd", accounting=1) as env:
        yield env


@pytest.fixture
def cluster(work, with_accounts, petsc):
    with cluster_of("slurm", with_accounts, work, petsc) as cluster:
        yield cluster


def add_account(cluster, name, of_account="", of_user=""):
    cluster.shell(f"sacctmgr -i add account {name} {of_account}; sacctmgr -i add user root account={name} {of_user}")
    wait_until(
        lambda: cluster.shell("scontrol show assoc_mgr flags=assoc | grep Account=$1.UserName=root", name, check=False)
    )


@pytest.mark.parametrize(
    ("limits", "words"),
    [(("", "MaxSubmitJobs=2"), "AssocMaxSubmitJobLimit"), (("GrpSubmitJobs=2", ""), "AssocGrpSubmitJobsLimit")],
)
def test_a_submit_limit_makes_jobs_wait_their_turn(work, cluster, limits, words):
    add_account(cluster, words.lower(), *limits)
    work.behaving(*(f"sleep:1.{n}" for n in range(4)), site=cluster.site, pack=False, account=words.lower())
    assert words in work.run().err
    assert len(work.launched()) == len(cluster.submitted()) == 4


def test_an_account_that_may_submit_nothing_is_not_a_full_queue(work, cluster):
    add_account(cluster, "barred", of_user="MaxSubmitJobs=0")
    cluster.shell("sbatch --account=proj --hold --wrap=true")
    work.behaving("a", site=cluster.site, account="barred")
    assert "Check the study's `account`" in work.run(status=2).err and not work.jobs()


@pytest.mark.parametrize("limit", ["MaxSubmit", "GrpSubmit"])
def test_a_missing_account_is_not_a_full_queue(work, cluster, limit):
    cluster.shell("sacctmgr -i add user nobody account=proj", check=False)
    wait_until(
        lambda: cluster.shell("sbatch --uid=nobody -A proj --hold --wrap=true", check=False)
    )  # someone else's job
    cluster.shell(f"sacctmgr -i modify user root where account=root set {limit}Jobs=0")
    wait_until(lambda: cluster.shell(f"sbatch --test-only --wrap=true 2>&1 | grep {limit}", check=False))
    work.behaving("a", site=cluster.site)
    assert "Check the study's `account`" in work.run("--detach", status=2).err


@pytest.mark.parametrize("way", ["--clusters=sandbox", "SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
def test_a_job_sent_to_a_named_cluster_is_followed_there(work, cluster, way):
    """With one real cluster, the others' squeue and scancel are played by ones that know nothing."""
    for name in ("squeue", "scancel"):
        (real,) = cluster.shell("command -v $1", name)
        work.command(name, f'[[ $* == *--clusters=sandbox* || ! $ELSEWHERE ]] && exec {real} "$@"; exit 0')
    flags = [way] if way.startswith("--") else []
    work.behaving("a", site=cluster.site | {"submit_args": ["--hold", *flags]}, account="proj")
    plain = work.env
    work.env = plain | ({} if flags else {way: "sandbox"})
    work.run("--detach")
    work.env = plain | {"ELSEWHERE": "1"}
    assert "JobHeld" in work.json("status", "study.yaml")[0]["detail"]
    work("cancel", "study.yaml")
    work.env = plain
    assert len(cluster.submitted()) == 1 and not cluster.alive()
