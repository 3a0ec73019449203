"""petscsweep beside Maestro, ReFrame, JUBE and job-per-cell Snakemake, on one sweep, in one run.

Maestro and ReFrame are installed into the user's cache on first use. JUBE is timed if it is on PATH.
"""

import argparse
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import measure, median_cost, typical
from petscsweep.machines import environment
from petscsweep.paths import cache_folder
from sweeps import BIN, ONE_CELL, PETSCSWEEP, SNAKEMAKE, write_cluster_study, write_trivial_study

PEERS = Path(__file__).parent / "peers"
VENV = cache_folder() / "peers"
MAESTRO = [VENV / "bin/maestro", "run", "-y", "-fg", "-s", "1", "--pgen", PEERS / "maestro/pgen.py", "-o", "out"]
REFRAME = [VENV / "bin/reframe", "-C", PEERS / "reframe/settings.py", "-c", PEERS / "reframe/sweep.py"]
REFRAME_LOCAL = [*REFRAME, "--system", "box:local", "--exec-policy", "serial"]
PER_CELL = [BIN / "snakemake", "-s", PEERS / "snakemake/idiomatic.smk", "-c1"]


def planners(reps):
    return {
        "petscsweep plan --write": [PETSCSWEEP, "plan", "study.yaml", "--write", "jobs"],
        "petscsweep: snakemake -n": [*SNAKEMAKE, "-n"],
        "Maestro --dry": [*MAESTRO, "--dry", PEERS / "maestro/slurm.yaml"],
        "job-per-cell snakemake -n": [*PER_CELL, "-n", "-p", "--config", f"reps={reps}", "mpi=srun"],
        "ReFrame --dry-run": [*REFRAME, "--system", "box:slurm", "--dry-run"],
        "JUBE": ["jube", "run", "sweep.xml", "--tag", "gen"],
    }


# For each tool: the sweep, then on its results: nothing to do, rerun one cell, the table, status.
RUNNERS = {
    "petscsweep": [
        [PETSCSWEEP, "run", "study.yaml"],
        [PETSCSWEEP, "run", "study.yaml"],
        [PETSCSWEEP, "rerun", "study.yaml", "--where", ONE_CELL],
        [PETSCSWEEP, "table", "study.yaml"],
        [PETSCSWEEP, "status", "study.yaml"],
    ],
    "petscsweep: snakemake": [SNAKEMAKE, SNAKEMAKE, [*SNAKEMAKE, "--config", f"rerun={ONE_CELL}"]],
    "petscsweep, through mpiexec": [[PETSCSWEEP, "run", "study.yaml"]],
    "job-per-cell Snakemake": [
        [*PER_CELL, "--config", "reps=2"],
        [*PER_CELL, "--config", "reps=2"],
        [*PER_CELL, "--forcerun", "logs/n2_r3_g1_cuda_0.log", "--config", "reps=2"],
        [*PER_CELL, "--forcerun", "table", "--config", "reps=2"],
    ],
    "ReFrame": [
        [*REFRAME_LOCAL, "-r"],
        [*REFRAME_LOCAL, "--restore-session", "--failed", "-r"],
        [*REFRAME_LOCAL, "-n", "Sweep@0", "-r"],
        [*REFRAME[:3], "--system", "box:local", "--list-stored-testcases", "now-1d:now/mean:/"],
    ],
    "JUBE": [["jube", "run", "sweep.xml"], ["jube", "continue", "out"], None, ["jube", "result", "-a", "out"]],
    "Maestro (reads no output)": [[*MAESTRO, PEERS / "maestro/local.yaml"]],
}


class Bench:
    def __init__(self, limit):
        self.limit = limit

    def time(self, command, folder, cells):
        env = {"REPS": str(cells // 100), "HOME": folder, "PETSCSWEEP_CACHE": str(cache_folder())}
        return measure(command, cwd=folder, env=env, limit=self.limit)

    def in_new_folder(self, command, cells, write_study):
        with new_folder(cells, write_study) as folder:
            return self.time(command, folder, cells)

    def planning(self, sizes):
        heading("Planning, seconds", [f"{cells:,} cells" for cells in sizes])
        for name in filter(is_installed, planners(1)):
            entries = []
            for cells in sizes:
                command = planners(cells // 100)[name]
                cost = typical(lambda: self.in_new_folder(command, cells, write_cluster_study), slow=5)  # noqa: B023
                entries.append(shown(cost, self.limit))
                if not cost or cost.seconds * 8 > self.limit:  # the next size would pass the limit
                    break
            print_row(name, entries, len(sizes))

    def running(self):
        heading("200 trivial cells, seconds", ["study to table", "nothing to do", "rerun one", "table", "status"])
        sweeps, later = {}, {}
        for name in filter(is_installed, RUNNERS):
            sweep, *others = RUNNERS[name]
            with new_folder(200, trivial_study(name)) as folder:
                sweeps[name] = [self.time(sweep, folder, 200)]
                later[name] = [self.after_sweep(command, folder) if command else "-" for command in others]
        quick = [name for name, (first,) in sweeps.items() if first and first.seconds < 20]
        # The tools take turns, so that a change in the machine's speed meets them all.
        for name in quick * 4:
            sweeps[name].append(self.in_new_folder(RUNNERS[name][0], 200, trivial_study(name)))
        for name, costs in sweeps.items():
            print_row(name, [shown(median_cost(costs), self.limit), *later[name]], 5)

    def after_sweep(self, command, folder):
        return shown(typical(partial(self.time, command, folder, 200), slow=5), self.limit)


@contextmanager
def new_folder(cells, write_study):
    with tempfile.TemporaryDirectory() as folder:
        write_study(folder, cells)
        repeats = ",".join(map(str, range(cells // 100)))
        Path(folder, "sweep.xml").write_text((PEERS / "jube/sweep.xml").read_text().replace("@REPLIST@", repeats))
        shutil.copy(PEERS / "jube/job.in", folder)
        yield folder


def trivial_study(name):
    return partial(write_trivial_study, launcher="mpiexec" if "mpiexec" in name else "none")


def is_installed(name):
    return name != "JUBE" or shutil.which("jube")


def shown(cost, limit):
    return f"{cost.seconds:.3g}" if cost else f"over {limit}"


def heading(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")


def print_row(name, entries, width):
    print(f"| {name} | {' | '.join(entries + ['-'] * (width - len(entries)))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=60, help="seconds after which a command is given up")
    parser.add_argument("--only", choices=("planning", "running"))
    parser.add_argument("--python", default="/usr/bin/python3", help="for Maestro and ReFrame; Maestro fails on 3.15")
    arguments = parser.parse_args()
    if not (VENV / "bin/reframe").exists():
        subprocess.run([arguments.python, "-m", "venv", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "-q", "maestrowf==1.2.1", "reframe-hpc==4.10.4"], check=True)
    environment.install()
    bench = Bench(arguments.limit)
    if arguments.only != "running":
        bench.planning([100, 1_000, 10_000, 100_000])
    if arguments.only != "planning":
        bench.running()


if __name__ == "__main__":
    main()
