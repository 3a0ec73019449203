"""One conversation with PBS and one with Flux: held with the real ones where they are installed, and replayed anywhere.

RECORD=1 writes what the real ones printed to data/conversations/.
"""

import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from clusters import sandbox
from petscsweep.errors import UserError
from petscsweep.machines.cluster import Node
from petscsweep.machines.job_files import JobFiles, Ticket
from petscsweep.machines.schedulers import SCHEDULERS, batch
from petscsweep.machines.schedulers.base import Allocation, QueueFull, Unreachable
from petscsweep.study.site_file import load_bundled_site
from support import DATA, wait_until

SHORT = {"pbs": "-l walltime=2", "flux": "-t 3s"}
HOLD = {"pbs": "-h", "flux": "--urgency=0"}
FORGET = {"pbs": ("qdel", "-x"), "flux": ("flux", "job", "purge", "--force")}
RUN, CALL = subprocess.run, subprocess.call


class Live:
    def __init__(self, folder):
        self.folder, self.said, self.is_listening = str(folder), [], True

    def run(self, command, **settings):
        done = RUN(command, **settings)
        self.note(command, done.returncode, done.stdout, done.stderr)
        return done

    def call(self, command, stdout, **settings):
        status = CALL(command, stdout=stdout, **settings)
        with open(stdout.name) as receipt:
            self.note(command, status, receipt.read(), "")
        return status

    def note(self, command, status, *streams):
        if self.is_listening:
            lines = (text.replace(self.folder, "/scratch").splitlines(keepends=True) for text in streams)
            out, err = ([line for line in own if "PBS_O_" not in line] for own in lines)  # the recording machine's PATH
            self.said.append({"command": " ".join(command), "status": status, "out": out, "err": err})

    def aside(self, action):
        """What the test does to bring a state about, which is no part of the conversation."""
        self.is_listening = False
        result = action()
        self.is_listening = True
        return result


class Replay:
    def __init__(self, said):
        self.said = said

    def run(self, command, **_):
        answer = self.said.pop(0)
        assert " ".join(command) == answer["command"]
        return subprocess.CompletedProcess(command, answer["status"], "".join(answer["out"]), "".join(answer["err"]))

    def call(self, command, stdout, **_):
        answer = self.run(command)
        os.write(stdout.fileno(), answer.stdout.encode())
        return answer.returncode

    def aside(self, action):
        return ""


def converse(kind, folder, talk, monkeypatch):
    monkeypatch.setattr(batch.subprocess, "run", talk.run)
    monkeypatch.setattr(batch.subprocess, "call", talk.call)
    scheduler, site, jobs = SCHEDULERS[kind](), replace(load_bundled_site(kind), cores_per_node=16), {}

    def submit(label, body, *flags, queue=None):
        job = JobFiles(folder / f"job{len(list(folder.glob('job*'))) + 1:03d}-n1")
        job.write_ticket(Ticket(f"petscsweep.study.0123abcd.{job.name}", [], scheduler.cluster_name()))
        wanted = Allocation(job.ticket.queue_name, job.output, 1, 600, None, queue, True, 4, 16, 4, False)
        directives = scheduler.directives(replace(site, submit_args=flags), wanted)
        job.script.write_text("\n".join(["#!/bin/bash", *directives, body, ""]))
        scheduler.submit(job, attached=False)
        jobs[label] = job

    def assert_states(**expected):
        def states():
            found = scheduler.states(list(jobs.values()))
            return {label: found[job.name].state for label, job in jobs.items() if job.name in found}

        talk.aside(lambda: wait_until(lambda: states() == expected))
        assert states() == expected

    submit("good", "true")
    submit("bad", "exit 3")
    submit("slow", "sleep 60", SHORT[kind])
    submit("running", f"echo $FLUX_URI >{folder}/started; sleep 200")
    submit("held", "true", HOLD[kind], queue={"pbs": "debug", "flux": "pdebug"}[kind])
    with pytest.raises(UserError, match=r"Unknown queue|Invalid queue"):
        submit("rejected", "true", queue="nonesuch")
    if kind == "pbs":
        with pytest.raises(QueueFull, match="per-user limit"):
            submit("second", "true", queue="debug")
    assert_states(good="finished", bad="failed", slow="timeout", running="alive", held="alive")
    jobs["held"].receipt.write_text("")  # from here on it is found by its name
    held = scheduler.states([jobs["held"]])[jobs["held"].name]
    assert "held" in held.reason and len(scheduler.alive()) == 2

    cluster = scheduler.cluster()
    debug = cluster.queues[{"pbs": "debug", "flux": "pdebug"}[kind]]
    assert (debug.nodes, debug.largest_job, debug.wall_time) == (Counter({Node(16, 4): 4}), 2, 3600)
    assert cluster.queues[cluster.default_queue].wall_time == 7200

    with monkeypatch.context() as inside:
        inside.setenv("PBS_JOBID", scheduler.job_id(jobs["running"]))
        inside.setenv("FLUX_URI", talk.aside((folder / "started").read_text).strip())
        room = SCHEDULERS[kind]().room(site)
    assert (room.job_id, room.nodes) == (scheduler.job_id(jobs["running"]), 1) and room.holds(1, 16, 4)
    assert room.seconds_left <= 600 and scheduler.room(site) is None

    scheduler.cancel(list(jobs.values()))
    jobs["held"].receipt.write_text(held.id)
    talk.aside(lambda: RUN([*FORGET[kind], scheduler.job_id(jobs["good"])], check=True, capture_output=True))
    assert_states(bad="failed", slow="timeout", running="cancelled", held="cancelled")
    return scheduler


@pytest.mark.parametrize("kind", ["pbs", "flux"])
def test_replayed(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", str)
    monkeypatch.setenv("LOGNAME", "root")
    for name in ("FLUX_URI", "PBS_JOBID"):
        monkeypatch.delenv(name, raising=False)
    talk = Replay(json.loads((DATA / "conversations" / f"{kind}.json").read_text()))
    with pytest.raises(Unreachable):
        converse(kind, tmp_path, talk, monkeypatch).states([])
    assert not talk.said


@pytest.mark.cluster
@pytest.mark.parametrize("kind", ["pbs", "flux"])
def test_live(kind, tmp_path, monkeypatch):
    talk = Live(tmp_path)
    with sandbox(kind) as env, monkeypatch.context() as patch:
        patch.setenv("PATH", env["PATH"])
        scheduler = converse(kind, tmp_path, talk, patch)
        if kind == "pbs":
            os.kill(int((Path(env["SB_DIR"]) / "pid/server").read_text()), signal.SIGKILL)
        else:
            patch.setenv("FLUX_URI", f"local://{tmp_path}/gone")
        with pytest.raises(Unreachable):
            scheduler.states([])
    if os.environ.get("RECORD"):
        (DATA / "conversations" / f"{kind}.json").write_text(json.dumps(talk.said, indent=1, ensure_ascii=False) + "\n")
