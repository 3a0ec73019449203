"""This checkout beside an earlier commit, on the same finished study. The two take turns."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from growth import finish_every_cell
from measure import measure, median_cost
from sweeps import ROOT, write_trivial_study

RELEASE_0_2_0 = "583f244"
# The first `status` brings the files' dates into memory, and the median leaves it out.
COMMANDS = {"table, reading every log": ("table", 1), "status": ("status", 5), "table": ("table", 3)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default=RELEASE_0_2_0)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, earlier = Path(name), Path(name, "earlier")
        subprocess.run(["git", "clone", "-q", ROOT, earlier], check=True)
        subprocess.run(["git", "-C", earlier, "checkout", "-q", arguments.commit], check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", earlier / "workflow", ROOT / "workflow"], check=True)
        write_trivial_study(folder, arguments.cells)
        finish_every_cell(folder)
        costs = defaultdict(list)
        for checkout in (earlier, ROOT) * arguments.rounds:
            shutil.rmtree(folder / "results/study/.derived")
            for label, (command, times) in COMMANDS.items():
                line, env = (
                    [sys.executable, "-m", "petscsweep", command, "study.yaml"],
                    {"PYTHONPATH": f"{checkout}/workflow"},
                )
                costs[label, checkout] += [measure(line, cwd=folder, env=env) for _ in range(times)]
    print(f"\n| Seconds at {arguments.cells:,} cells | {arguments.commit} | Now | Ratio |\n|---|--:|--:|--:|")
    for label in COMMANDS:
        then, now = (median_cost(costs[label, checkout]).seconds for checkout in (earlier, ROOT))
        print(f"| {label} | {then:.3g} | {now:.3g} | {then / now:.2f} |")


if __name__ == "__main__":
    main()
