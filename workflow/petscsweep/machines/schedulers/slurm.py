"""Slurm. Only squeue is asked, so accounting is not needed."""

import re
import subprocess

from petscsweep.machines.schedulers.base import Allocation, Unreachable
from petscsweep.machines.schedulers.batch import BatchScheduler, Listed, directive_lines
from petscsweep.machines.site import Site
from petscsweep.model.states import JobState
from petscsweep.text import clock

_ENDINGS = {
    "BOOT_FAIL": JobState.NODE_FAILURE,
    "CANCELLED": JobState.CANCELLED,
    "COMPLETED": JobState.FAILED,  # a script that reaches its end says so itself
    "DEADLINE": JobState.TIMEOUT,
    "FAILED": JobState.FAILED,
    "NODE_FAIL": JobState.NODE_FAILURE,
    "OUT_OF_MEMORY": JobState.OUT_OF_MEMORY,
    "PREEMPTED": JobState.PREEMPTED,
    "TIMEOUT": JobState.TIMEOUT,
}


class Slurm(BatchScheduler):
    submit_command = ("sbatch", "--parsable", "job.sh")
    query_command = ("squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%T|%j")
    query_variables = "SQUEUE_"
    job_id_in_shell = "${SLURM_JOB_ID:-$$}"
    bookkeeping_flags = (
        "--account", "--begin", "--comment", "--deadline", "--dependency", "--error", "--exclude", "--hold",
        "--job-name", "--mail-type", "--mail-user", "--nice", "--no-requeue", "--output", "--partition", "--qos",
        "--requeue", "--reservation", "--time", "--time-min", "--wckey",
        "-A", "-H", "-J", "-b", "-d", "-e", "-o", "-p", "-q", "-t", "-x",
    )  # fmt: skip
    cancel_command = "scancel"
    job_id = re.compile(r"^(?:Submitted batch job )?(\d+)(?:;\S+)?$", re.MULTILINE)
    queue_full = re.compile(r"MaxSubmit|job queue full|temporarily unable", re.IGNORECASE)
    no_answer = re.compile(r"Unable to contact|timed out|Zero Bytes|connect failure|Connection re", re.IGNORECASE)

    @staticmethod
    def refusal(submit_args: tuple[str, ...]) -> str | None:
        if not any(word.startswith(("-M", "--cluster=", "--clusters")) for word in submit_args):
            return None
        remedy = "export SLURM_CLUSTERS=NAME instead, so that squeue and scancel ask the same cluster"
        return f"a job sent to another cluster could not be found again; {remedy}"

    @staticmethod
    def directives(site: Site, job: Allocation) -> list[str]:
        arguments = [f"--job-name={job.queue_name}", f"--nodes={job.nodes}", f"--time={clock(job.wall_time)}"]
        arguments += [f"--account={job.account}"] if job.account else []
        arguments += [f"--partition={job.queue}"] if job.queue else []
        arguments += [f"--gpus-per-node={site.gpus_per_node}"] if job.uses_gpus else []
        # Slurm must not start it again by itself: only the runs that are left go into a new job.
        arguments += ["--exclusive", "--threads-per-core=1", "--no-requeue", f"--output={job.output}"]
        return directive_lines("#SBATCH", [*arguments, *(site.mps_args if job.mps else ()), *site.submit_args])

    def read_listing(self, result: subprocess.CompletedProcess[str]) -> list[Listed]:
        if result.returncode:
            raise Unreachable(result.stderr.strip())
        rows = [line.strip().split("|", 2) for line in result.stdout.splitlines() if line.count("|") >= 2]
        return [Listed(number, name, _ENDINGS.get(state, JobState.ALIVE)) for number, state, name in rows]
