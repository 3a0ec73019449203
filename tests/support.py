"""Driving petscsweep as a user does: in a folder, through its command line."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SHARED_LOGS = ROOT.parent / "shared" / "logs"
PROGRAM = [sys.executable, str(ROOT / "tests" / "stand_ins" / "program.py")]
# One rank started directly, so that tests of the bookkeeping need neither MPI nor PETSc.
DIRECT = {"extends": "local", "launcher": "none", "python": sys.executable}

needs_shared_logs = pytest.mark.usefixtures("shared_logs")


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("PETSCSWEEP_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(") ")[2][0] != "Z"


class Workspace:
    snakefile = ROOT / "Snakefile"

    def __init__(self, path):
        self.path, self.env, self.results = path, {}, path / "results" / "study"
        self.started = []

    def study(self, text=None, **keys):
        (self.path / "study.yaml").write_text(text or json.dumps(keys, ensure_ascii=False))

    def behaving(self, *behaviours, site=DIRECT, sweep=(), **keys):
        """A study of the stand-in program, with a cell for each behaviour."""
        case = {"command": [*PROGRAM, "{how}"], "sweep": (dict(sweep) or {"ranks": 1}) | {"how": list(behaviours)}}
        self.study(**{"site": site, "repeats": 1, "cases": {"app": case}} | keys)

    def start(self, *arguments, program=(sys.executable, "-m", "petscsweep")):
        process = subprocess.Popen(
            [*program, *map(str, arguments)],
            cwd=self.path, env=os.environ | self.env, text=True, errors="replace", start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip
        self.started.append(process)
        return process

    def __call__(self, *arguments, status=0, **settings):
        process = self.start(*arguments, **settings)
        process.out, process.err = process.communicate(timeout=400)
        assert process.returncode == status, process.out + process.err
        assert "Traceback" not in process.err
        return process

    def run(self, *arguments, status=0):
        return self("run", "study.yaml", *arguments, status=status)

    def snakemake(self, *arguments, status=0):
        program = (sys.executable, "-m", "snakemake", "-s", self.snakefile)
        return self(*arguments, "--configfile", "study.yaml", status=status, program=program)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).out)

    def states(self, by="how"):
        return {cell["params"][by]: (cell["status"], cell["reason"]) for cell in self.json("status", "study.yaml")}

    def table(self, file="scaling.csv", name="study"):
        with open(self.path / "results" / name / file, newline="", encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    def launches(self):
        record = self.path / "launches.jsonl"
        return [json.loads(line) for line in record.read_text().split("\n")[:-1]] if record.exists() else []

    def launched(self):
        return [launch["argv"][0] for launch in self.launches()]

    def jobs(self):
        return sorted(path.name for path in self.results.glob("jobs/job*"))

    def command(self, name, script):
        """Puts a shell script on this workspace's PATH."""
        folder = self.path / "bin"
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / name).chmod(0o755)
        self.env["PATH"] = f"{folder}:{self.env.get('PATH', os.environ['PATH'])}"

    def imported(self, logs, pattern, *arguments, name="old", status=0):
        folder = self.path / f"{name}-logs"
        folder.mkdir(exist_ok=True)
        for file, text in logs.items():
            (folder / file).write_text(text)
        self("import", name, "--pattern", pattern, folder, *arguments, status=status)
        return self.table(name=name)
