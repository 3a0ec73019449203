"""Real multi-node schedulers with fake GPUs, each in a sandbox (*-sandbox.sh)."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from petscsweep.paths import script_module
from support import ROOT, require, wait_until

PREFIXES = {"flux": "/opt/flux", "pbs": "/opt/pbs"}


@contextmanager
def sandbox(kind, *programs, **settings):
    """Gives the environment in which its commands work."""
    if kind in PREFIXES and not (os.path.isdir(PREFIXES[kind]) and os.geteuid() == 0):
        pytest.skip(f"needs root, and {kind} in {PREFIXES[kind]}; Debian has no package of it")
    require(os.geteuid() == 0, "root, for the Slurm sandbox")
    for program in ("slurmctld", "munged", "ip", *programs) if kind == "slurm" else ():
        require(shutil.which(program), f"{program}, for the Slurm sandbox (.ci/run lists the packages)")
    script = ROOT / "tests" / f"{kind}-sandbox.sh"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        env = os.environ | {
            f"SB_{name.upper()}": str(value) for name, value in (settings | {"dir": f"{folder}/s"}).items()
        }
        try:
            started = subprocess.run([script, "start"], env=env, capture_output=True, text=True)
            if "first run: apt-get" in started.stderr:
                pytest.skip(started.stderr)
            assert not started.returncode, started.stderr
            exported = subprocess.check_output(["bash", "-c", 'eval "$("$0" env)"; env -0', script], env=env, text=True)
            yield dict(pair.split("=", 1) for pair in exported.split("\0") if pair)
        finally:
            subprocess.run([script, "stop"], env=env, check=True, capture_output=True)


class Cluster:
    """What a user would type at the scheduler itself."""

    def __init__(self, kind, work, petsc):
        self.kind, self.work = kind, work
        self.site = {
            "extends": kind, "cores_per_node": 16, "gpus_per_node": 4, "python": str(petsc / "python"),
            "poll_interval": "2s",
        }  # fmt: skip
        # MPICH's mpiexec would bind ranks to cores that the nodes only pretend to have.
        hydra = {"mpiexec": str(petsc / "mpiexec"), "launcher_args": ["-bind-to", "none"]}
        self.site |= self.choose({"launcher_args": ["--mpi=pmi2"]}, hydra, {})
        self.hold = self.choose("--hold", "-h", "--urgency=0")
        self.earlier = set(self.ever())

    def choose(self, slurm, pbs, flux):
        return {"slurm": slurm, "pbs": pbs, "flux": flux}[self.kind]

    def shell(self, line, *arguments, check=True):
        done = subprocess.run(
            ["bash", "-c", line, "-", *map(str, arguments)],
            env=self.work.env, cwd=self.work.path, capture_output=True, text=True,
        )  # fmt: skip
        assert not (check and done.returncode), done.stderr
        return done.stdout.split()

    def alive(self):
        return self.shell(self.choose("squeue -h -o %i", "qselect", "flux jobs -no {id}"))

    def ever(self):
        return self.shell(self.choose("squeue -h -t all -o %i", "qselect -x", "flux jobs -a -c0 -no {id}"))

    def submitted(self):
        """Since the test began."""
        return [job for job in self.ever() if job not in self.earlier]

    def cancel_all(self):
        if jobs := self.alive():
            self.shell(self.choose("scancel", "qdel", "flux cancel") + ' "$@"', *jobs, check=False)
        wait_until(lambda: not self.alive())

    def release(self):
        release = self.choose("scontrol release $job", "qrls $job", "flux job urgency $job default")
        self.shell(f"for job; do {release}; done", *self.alive())

    def end_soon(self, job):
        """Brings a running job's time limit forward."""
        end = self.choose(
            "scontrol update jobid=$1 endtime=now+2",
            "qalter -l walltime=2 $1",
            "flux update $1 duration=$(($(flux jobs -no '{runtime:.0f}' $1) + 4))s",
        )
        self.shell(end, job)

    def submit(self, script, *flags):
        self.shell(self.choose("sbatch", "qsub", "flux batch") + ' "$@"', *flags, script)

    def start_inside(self, lines, *, nodes, minutes=10, flags=None):
        """Runs shell lines in an allocation of whole nodes. `petscsweep` works there, and the output goes to inside.out."""
        script, path = self.work.path / "inside.sh", self.work.path
        head = f"cd {path}; exec >inside.out 2>&1; PATH={os.path.dirname(sys.executable)}:{self.work.env['PATH']}"
        script.write_text(f"#!/bin/bash\n{head}\n{lines}\necho $? >inside.status\n")
        whole = self.choose(
            f"-N{nodes} --exclusive --gpus-per-node=4 -t{minutes}",
            f"-lselect={nodes}:ncpus=16:ngpus=4 -lplace=scatter -lwalltime={minutes}:00",
            f"-N{nodes} --exclusive -t{minutes}m",
        )
        self.submit(script, *(flags or whole).split())

    def inside(self, lines, *, status=0, **allocation):
        self.start_inside(lines, **allocation)
        ended = self.work.path / "inside.status"
        wait_until(lambda: ended.exists() and ended.read_text(), 200)
        said = (self.work.path / "inside.out").read_text()
        assert int(ended.read_text()) == status and "Traceback" not in said, said
        return said


@contextmanager
def cluster_of(kind, env, work, petsc):
    work.env = env | {"PETSCSWEEP_CACHE": str(work.path / "cache")}
    cluster = Cluster(kind, work, petsc)
    yield cluster
    work.env = env
    cluster.cancel_all()


def ranks_of(work, row):
    info = next(work.results.glob(f"cells/{row['cell']}/*.info")).read_text()
    record = work.results / info.partition("\nplacement ")[2].partition("\n")[0]
    return script_module("placement").read_ranks(record.read_text())


def gpu_loads(work, row):
    return Counter((rank["host"], rank["visible"]["CUDA_VISIBLE_DEVICES"]) for rank in ranks_of(work, row))


def kill_host(daemon):
    """Ends every process on the virtual node that this daemon of a sandbox serves."""
    host = os.readlink(f"/proc/{daemon}/ns/uts")
    assert host != os.readlink("/proc/self/ns/uts")
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/ns/uts") == host:
                os.kill(int(pid), signal.SIGKILL)
