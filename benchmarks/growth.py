"""Time, memory and file-system calls of each command, from 100 to 100,000 cells. Calls are counted by strace."""

import argparse
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measure import measure, typical
from petscsweep.study.load import load_study
from sweeps import ONE_CELL, PETSCSWEEP, SNAKEMAKE, write_cluster_study, write_trivial_study

PLANNING = {
    "plan --write": [PETSCSWEEP, "plan", "study.yaml", "--write", "jobs"],
    "plan --json": [PETSCSWEEP, "plan", "study.yaml", "--json"],
    "snakemake -n": [*SNAKEMAKE, "-n"],
}
FIRST_TABLE = "table, reading every log"
FINISHED = {
    "status": [PETSCSWEEP, "status", "study.yaml"],
    "table": [PETSCSWEEP, "table", "study.yaml"],
    "rerun, one cell": [PETSCSWEEP, "rerun", "study.yaml", "--where", ONE_CELL],
    "run, nothing to do": [PETSCSWEEP, "run", "study.yaml"],
    "snakemake, nothing to do": SNAKEMAKE,
    "snakemake, rerun one cell": [*SNAKEMAKE, "--config", f"rerun={ONE_CELL}"],
    "report": [PETSCSWEEP, "report", "study.yaml"],
    "compare": [PETSCSWEEP, "compare", "study", "other"],
}
COUNTED_AT = 1_000


def finish_every_cell(folder):
    """One cell is really run, and the others get copies of its files."""
    measure([PETSCSWEEP, "run", "study.yaml", "--where", ONE_CELL], cwd=folder)
    (real,) = (folder / "results/study/cells").iterdir()
    files = {path.name: path.read_bytes() for path in real.iterdir()}
    for cell in load_study(folder / "study.yaml").manifest().cells:
        os.makedirs(real.parent / cell.id, exist_ok=True)
        for name, content in files.items():
            (real.parent / cell.id / name).write_bytes(content)


def second_side(folder):
    """The same logs as runs of another job, so that there is something to compare with."""
    other = folder / "results/other"
    shutil.copytree(
        folder / "results/study", other, copy_function=os.link, ignore=shutil.ignore_patterns(".*", "*.csv")
    )
    for info in other.glob("cells/*/*.info"):
        text = info.read_text()
        info.unlink()
        info.write_text(text.replace("\njob ", "\njob other-"))
    measure([PETSCSWEEP, "table", "other"], cwd=folder)


def file_calls(command, folder):
    if not shutil.which("strace"):
        return "-"
    measure(["strace", "-f", "-y", "-e", "trace=%file,%desc", "-o", folder / "trace", *command], cwd=folder)
    return (
        f"{sum('results/study' in line or 'jobs/' in line for line in (folder / 'trace').read_text().splitlines()):,}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100, 1_000, 10_000, 100_000])
    sizes = parser.parse_args().sizes
    costs, calls = defaultdict(list), defaultdict(lambda: "-")
    for cells in sizes:
        print(f"{cells:,} cells...", file=sys.stderr)
        for write, commands in ((write_cluster_study, PLANNING), (write_trivial_study, FINISHED)):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                write(folder, cells)
                if commands is FINISHED:
                    finish_every_cell(folder)
                    costs[FIRST_TABLE].append(measure(FINISHED["table"], cwd=folder))
                    second_side(folder)
                for label, command in commands.items():
                    costs[label].append(typical(lambda: measure(command, cwd=folder)))  # noqa: B023
                    if cells == COUNTED_AT:
                        calls[label] = file_calls(command, folder)
    columns = [*(f"{n:,} cells" for n in sizes), f"MB at {sizes[-1]:,}", f"file calls at {COUNTED_AT:,}"]
    print(f"\n| Seconds | {' | '.join(columns)} |")
    print("|---|" + "--:|" * (len(sizes) + 2))
    for label, row in costs.items():
        seconds = " | ".join(f"{cost.seconds:.3g}" for cost in row)
        print(f"| {label} | {seconds} | {row[-1].megabytes:.0f} | {calls[label]} |")


if __name__ == "__main__":
    main()
