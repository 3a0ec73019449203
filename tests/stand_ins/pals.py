"""The mpiexec of HPE's PALS, as far as petscsweep uses it. It runs the ranks in turn, and only says their cores."""

import argparse
import os
import subprocess

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("-n", "--ppn", "--depth"):
    parser.add_argument(flag, type=int)
parser.add_argument("--cpu-bind")
parser.add_argument("program", nargs=argparse.REMAINDER)
given = parser.parse_args()
for rank in range(given.n):
    local = rank % given.ppn
    if given.cpu_bind == "depth":
        cores = f"{local * given.depth}-{(local + 1) * given.depth - 1}"
    else:
        cores = given.cpu_bind.split(":")[1 + local]
    told = {"PALS_RANKID": str(rank), "PALS_LOCAL_RANKID": str(local), "STAND_IN_CORES": cores}
    subprocess.run(given.program, env=os.environ | told, check=True)
