"""Each centre's site against the example in its guide, and a site's flags against the built-in ones."""

import re
import subprocess
import sys

import pytest

from clusters import cluster_of, gpu_loads, ranks_of, sandbox
from petscsweep.text import numbers_in
from support import ROOT


def one_cell(work, site, sweep, **keys):
    work.study(site=site, cases={"app": {"command": ["PROGRAM"], "sweep": sweep}}, **keys)
    (cell,) = work.json("plan", "study.yaml")
    return cell["command"][: cell["command"].index("PROGRAM")]


def directives(work, *arguments):
    work("plan", "study.yaml", "--write", "jobs", *arguments)
    text = max(work.path.glob("jobs/*")).read_text()
    return re.findall(r"^#(?:SBATCH|BSUB|PBS|flux:) (.*)", text, re.MULTILINE)


def under_pals(work, site, sweep, variable="CUDA_VISIBLE_DEVICES", **env):
    """Each rank's cores and GPU."""
    _, *flags = one_cell(work, site, sweep)
    show = ["sh", "-c", f"echo $STAND_IN_CORES ${variable}"]
    command = [sys.executable, ROOT / "tests/stand_ins/pals.py", *flags, *show]
    return subprocess.check_output(command, text=True, env={"PATH": "/usr/bin:/bin", **env}).splitlines()


def test_polaris(work):
    line = " ".join(one_cell(work, "polaris", {"nodes": 2}, account="Catalyst", time_limit="10s"))
    assert line.startswith("mpiexec -n 8 --ppn 4 --depth=8 --cpu-bind depth ")
    documented = [
        "-A Catalyst",
        "-l select=2:system=polaris",
        "-l place=scatter",
        "-l filesystems=home:eagle",
        "-k doe",
    ]
    assert {*documented, "-q debug", "-l walltime=00:05:00"} <= set(directives(work))
    assert under_pals(work, "polaris", {"nodes": 2}) == ["0-7 3", "8-15 2", "16-23 1", "24-31 0"] * 2
    # The guide's own wrapper would pick far GPUs here.
    shared = under_pals(work, "polaris", {"gpus": 2, "ranks_per_gpu": 3})
    assert shared == ["0-1 3", "2-3 3", "4-5 3", "8-9 2", "10-11 2", "12-13 2"]


@pytest.mark.parametrize(("nodes", "queue"), [(2, "debug"), (3, "debug-scaling"), (10, "prod"), (496, "prod")])
def test_polaris_chooses_its_queue_by_size(work, nodes, queue):
    one_cell(work, "polaris", {"nodes": nodes})
    assert f"-q {queue}" in directives(work)


def test_aurora(work):
    cores = "1-8:9-16:17-24:25-32:33-40:41-48:53-60:61-68:69-76:77-84:85-92:93-100"
    assert one_cell(work, "aurora", {"nodes": 1})[:6] == [
        "mpiexec",
        "-n",
        "12",
        "--ppn",
        "12",
        f"--cpu-bind=list:{cores}",
    ]
    assert {"-l select=1", "-l place=scatter", "-l filesystems=flare"} <= set(directives(work))
    tiles = [f"{gpu}.{tile}" for gpu in range(6) for tile in range(2)]
    for hierarchy, devices in (("COMPOSITE", tiles), ("", tiles), ("FLAT", range(12))):
        found = under_pals(work, "aurora", {"nodes": 1}, "ZE_AFFINITY_MASK", ZE_FLAT_DEVICE_HIERARCHY=hierarchy)
        assert found == [f"{own} {device}" for own, device in zip(cores.split(":"), devices, strict=True)]


def test_derecho(work):
    assert under_pals(work, "derecho", {"nodes": 2}) == ["0-15 0", "16-31 1", "32-47 2", "48-63 3"] * 2
    assert {"-l select=2:ncpus=64:mpiprocs=4:ngpus=4", "-q main"} <= set(directives(work))


def on_sandbox(work, petsc, kind, site, queue, sweep=(), **shape):
    with sandbox(kind, "gcc", nodes=1, affinity=1, **shape) as env, cluster_of(kind, env, work, petsc):
        site |= {"python": str(petsc / "python"), "poll_interval": "2s"}
        site["setup"] = [f"export LD_PRELOAD={env['SB_DIR']}/affinity.so"]  # so that ranks see the pretended binding
        work.behaving("a", site=site, queue=queue, sweep={"nodes": 1, **dict(sweep)})
        work.run()
    return [ranks_of(work, row) for row in work.table()]


@pytest.mark.cluster
def test_tuolumne(work, petsc):
    one_cell(work, "tuolumne", {"nodes": 2}, account="guests")
    assert {"--nodes=2", "--exclusive", "--queue=pbatch", "--setattr=bank=guests"} <= set(directives(work))
    work.path /= "run"
    work.path.mkdir()
    work.results = work.path / "results/study"
    alone, shared = on_sandbox(
        work, petsc, "flux", {"extends": "tuolumne"}, "pbatch", {"ranks_per_gpu": [1, 2]}, cores=96
    )
    assert [rank["gpu"] for rank in alone + shared] == list("0123" + "00112233")
    for rank in alone + shared:
        assert all(core // 24 == int(rank["gpu"]) and core % 8 for core in rank["cores"])
    assert [len(rank["cores"]) for rank in alone + shared] == [21] * 4 + [10] * 8


@pytest.mark.cluster
def test_lumi(work, petsc):
    order = "4,5,2,3,6,7,0,1"
    sweep = {"ranks_per_gpu": [1, 2]}
    alone, shared = on_sandbox(
        work, petsc, "slurm", {"extends": "lumi"}, "batch", sweep, gpus=8, cores=64, gpu_order=order
    )
    first_cores = numbers_in("49,57,17,25,1,9,33,41")  # of GPUs 0 to 7, as the guide maps them
    assert {int(rank["gpu"]): rank["cores"][0] for rank in alone} == dict(enumerate(first_cores))
    assert all(core // 8 == first_cores[int(rank["gpu"])] // 8 for rank in shared for core in rank["cores"])
    one_cell(work, "lumi", {"nodes": 2}, name="other")
    assert {"--partition=standard-g", "--gpus-per-node=8"} <= set(directives(work))


@pytest.mark.cluster
def test_alps(work, petsc):
    (ranks,) = on_sandbox(work, petsc, "slurm", {"extends": "alps", "submit_args": ["--mem=0"]}, "batch", cores=288)
    assert [(rank["cores"][0], rank["gpu"]) for rank in ranks] == [(0, "0"), (72, "1"), (144, "2"), (216, "3")]


@pytest.mark.cluster
def test_frontier(work, petsc):
    shape = {"gpus": 8, "cores": 56, "threads": 2, "gpu_order": "4,5,2,3,6,7,0,1"}
    sweep = {"ranks_per_gpu": [1, 2, 3, 4, 7]}
    for ranks in on_sandbox(work, petsc, "slurm", {"extends": "frontier"}, "batch", sweep, **shape):
        assert [rank["gpu"] for rank in ranks[:8]] == list("45236701")  # as OLCF documents
    for row in work.table():
        assert list(gpu_loads(work, row).values()) == [int(row["ranks_per_gpu"])] * 8


@pytest.mark.parametrize(
    ("site", "own", "line"),
    [
        ({"extends": "local", "mpiexec": "mpiexec", "mpi": "openmpi"}, "--map-by socket --bind-to hwthread", "mpiexec -n 2 OWN"),
        ({"extends": "pbs"}, "-genv A 1 -genv B 2 --bind-to none", "mpiexec -n 2 -ppn 2 OWN"),
        ({"extends": "pbs", "mpi": "pals"}, "--cpu-bind=none -d 2", "mpiexec -n 2 --ppn 2 OWN"),
        ({"extends": "slurm"}, "--cpus-per-task 2 -K0 --mem=1G", "srun -n2 -N1 --ntasks-per-node=2 OWN"),
        ({"extends": "slurm"}, "--mpi=pmi2 ./wrap -n 5", "srun -n2 -N1 -c1 --ntasks-per-node=2 --mem=0 --kill-on-bad-exit=1 OWN"),
        ({"extends": "slurm"}, "--overlap numactl -N 0", "srun -n2 -N1 -c1 --ntasks-per-node=2 --mem=0 --kill-on-bad-exit=1 OWN"),
        ({"extends": "slurm"}, "--cpus-per-gpu=2 --ntasks-per-node=2 --gpus-per-task=1", "srun -n2 -N1 --mem=0 --kill-on-bad-exit=1 OWN"),
        ({"extends": "flux"}, "-ocpu-affinity=off -o pmi=pmix --setopt=mpibind=on", "flux run -N1 -n2 -c1 OWN"),
        ({"extends": "summit"}, "-b rs", "jsrun -n2 -r2 -a1 -g0 -c1 -dpacked OWN"),
    ],
)  # fmt: skip
def test_a_sites_launcher_flag_replaces_the_built_in_one(work, site, own, line):
    site |= {"cores_per_node": 4, "launcher_args": own.split()}
    assert " ".join(one_cell(work, site, {"ranks": 2})) == line.replace("OWN", own)


@pytest.mark.parametrize(
    ("site", "keys", "present", "absent"),
    [
        ({"extends": "perlmutter"}, {}, "--qos=regular", "partition"),
        ({"extends": "perlmutter"}, {"queue": "debug"}, "--qos=debug", "regular|partition"),
        ({"extends": "perlmutter", "submit_args": ["-q debug", "-C", "gpu&hbm80g"]}, {}, '-C "gpu&hbm80g"', "regular|--constraint"),
        ({"extends": "frontier"}, {"queue": "debug"}, "--qos=debug", "--partition=debug"),
        ({"extends": "frontier", "submit_args": ["-Atheirs"]}, {"account": "ours"}, "--account=ours", "theirs"),
        ({"extends": "frontier", "submit_args": ["--mem-per-gpu=8G", "--gres=gpu:mi250:8"]}, {}, "--mem-per-gpu=8G", "--mem=|--gpus"),
        ({"extends": "lassen"}, {"account": "guests"}, "-G guests", "-P"),
        ({"extends": "summit", "submit_args": ["-W", "0:30"]}, {}, "-W 0:30", "-W (?!0:30)"),
        ({"extends": "polaris", "submit_args": ["-l filesystems=home,place=free"]}, {}, "-l filesystems=home", "eagle|place=scatter"),
        ({"extends": "polaris", "queue": "preemptable"}, {}, "-q preemptable", "-q debug"),
        ({"extends": "polaris", "queue": "R1234"}, {}, "-q R1234", "-q debug"),
        ({"extends": "polaris", "max_wall_time": "6h"}, {"repeats": 10}, "-l walltime=00:53:00", "-q prod"),
        ({"extends": "tuolumne", "submit_args": ["-q", "pdebug", "--bank=b"]}, {"account": "a"}, "-q pdebug", "pbatch|bank=b"),
    ],
)  # fmt: skip
def test_the_study_beats_the_site_and_the_site_the_built_in_directives(work, site, keys, present, absent):
    one_cell(work, site, {"nodes": 1}, **keys)
    lines = directives(work)
    assert present in lines and not [line for line in lines if re.match(f"(\\S* ?)?({absent})", line)]


def test_one_gpu_in_perlmutters_shared_queue(work):
    site = {"extends": "perlmutter", "submit_args": ["--qos=shared"], "exclusive": False}
    assert "--gpus-per-node=1" in one_cell(work, site, {"gpus": 1, "backend": "kokkos"})
    lines = directives(work)
    assert {"--qos=shared", "--gpus-per-node=1", "--ntasks-per-node=16"} <= set(lines)
    assert not {"--exclusive", "--qos=regular", "--mem=0"} & set(lines)


@pytest.mark.parametrize(
    ("site", "flags"),
    [("frontier", "--time=90"), ("frontier", "-t 0-1:30"), ("summit", "-W 1:30"), ("polaris", "-l walltime=5400"), ("tuolumne", "-t1.5h")],
)  # fmt: skip
def test_a_sites_own_wall_time_is_the_one_that_is_stated_and_kept_to(work, site, flags):
    one_cell(work, {"extends": site, "submit_args": [flags]}, {"nodes": 2})
    assert "at most 3.00 node-hours" in work("plan", "study.yaml", "--write", "jobs").out
    assert "\nwall_time=5400 " in (work.path / "jobs/job001-n2.sh").read_text()


def test_a_named_queue_has_its_own_limits(work):
    one_cell(work, "alps", {"nodes": 2}, repeats=9)
    assert "--time=01:33:00" in directives(work)
    assert "in 5 jobs" in work("plan", "study.yaml", "--queue", "debug").out
    one_cell(work, "alps", {"nodes": 3})
    assert (
        "more than the 2 that alps allows in the queue debug"
        in work("plan", "study.yaml", "--queue", "debug", status=2).err
    )


@pytest.mark.parametrize(
    ("site", "words"),
    [
        ({"extends": "frontier", "submit_args": ["--array=0-2"]}, "several times"),
        ({"extends": "summit", "submit_args": ["-J", "mine[1-3]"]}, "several times"),
        ({"extends": "polaris", "submit_args": ["-J 0-2"]}, "several times"),
        ({"extends": "polaris", "submit_args": ["-lselect=2"]}, "the site's `select`"),
        ({"extends": "polaris", "gpu_cores": ["0-7"]}, "must list 4 blocks"),
        ({"extends": "polaris", "gpu_cores": ["0-7"] * 4}, "a core twice"),
        ({"extends": "aurora", "gpu_tiles": 5}, "must divide"),
        ({"extends": "summit", "exclusive": False}, "only whole nodes"),
    ],
)
def test_a_site_that_cannot_work_is_refused(work, site, words):
    work.study(site=site, cases={"ex13": {"sweep": {"nodes": 1}}})
    assert words in work("plan", "study.yaml", status=2).err
