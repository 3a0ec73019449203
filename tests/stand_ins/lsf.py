"""bsub, bjobs, bkill, lsid and jsrun, as far as petscsweep uses them, with LSF's documented messages. One node only."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

STATE = Path(os.environ["FAKE_LSF"])


def bsub(arguments):
    script = sys.stdin.read()
    directives = dict(re.findall(r"^#BSUB (-\w+) ?(.*)", script, re.MULTILINE))
    if "-nnodes" in directives and "-R" in directives:
        sys.exit("-R is not allowed with -nnodes. Job not submitted.")
    if directives.get("-q", "batch") != "batch":
        sys.exit(f"{directives['-q']}: No such queue. Job not submitted.")
    job = STATE / str(1000 + len(list(STATE.glob("1*"))))
    job.mkdir()
    (job / "script").write_text(script)
    (job / "name").write_text(directives["-J"])
    (job / "output").write_text(os.path.abspath(directives["-o"]))
    with open(directives["-o"], "a") as output:
        process = subprocess.Popen(
            ["bash", "-c", 'trap : TERM; bash "$0/script"; echo $? >"$0/status"', job],
            env=os.environ | {"LSB_JOBID": job.name},
            stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
        )  # fmt: skip
    (job / "pid").write_text(str(process.pid))
    print(f"Job <{job.name}> is submitted to default queue <batch>.")


def bjobs(arguments):
    if (STATE / "down").exists():
        sys.exit("LSF is down. Please wait ...")
    if "-o" in arguments:
        print("RUN 0:25 L")
        return
    jobs = [] if (STATE / "forget").exists() else sorted(path.parent for path in STATE.glob("*/pid"))
    if not jobs:
        sys.exit("No job found")
    print("JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME")
    for job in jobs:
        state = "RUN" if not (job / "status").exists() else "DONE" if (job / "status").read_text() == "0\n" else "EXIT"
        print(f"{job.name}    user    {state}   batch      login1      node1 {(job / 'name').read_text()} Jan  2 14:00")


def bkill(arguments):
    for number in arguments:
        job = STATE / number
        if (job / "status").exists():
            sys.exit(f"Job <{number}>: Job has already finished")
        with open((job / "output").read_text(), "a") as output:
            output.write(os.environ.get("FAKE_LSF_CAUSE", "TERM_OWNER: job killed by owner.") + "\n")
        os.killpg(int((job / "pid").read_text()), signal.SIGTERM)
        print(f"Job <{number}> is being terminated")


def lsid(arguments):
    print(f"IBM Spectrum LSF Standard 10.1.0.13\n\nMy cluster name is {os.environ.get('FAKE_LSF_CLUSTER', 'summit')}")


def jsrun(arguments):
    flags = {}
    while arguments[0].startswith("-"):
        flag = arguments.pop(0)
        flags[flag[1]] = flag[2:]
    bind = f'CUDA_VISIBLE_DEVICES=$((PMI_RANK / {flags["a"]})) exec "$@"'
    os.execvp("mpiexec", ["mpiexec", "-n", str(int(flags["n"]) * int(flags["a"])), "bash", "-c", bind, "-", *arguments])


{"bsub": bsub, "bjobs": bjobs, "bkill": bkill, "lsid": lsid, "jsrun": jsrun}[sys.argv[1]](sys.argv[2:])
