"""LSF, with and without IBM's CSM."""

import re
import subprocess

from petscsweep.machines.schedulers.base import Allocation, Unreachable
from petscsweep.machines.schedulers.batch import BatchScheduler, Listed, directive_lines
from petscsweep.machines.site import Site
from petscsweep.model.states import JobState

# UNKWN, ZOMBI and the suspended states may all run again. Why a job exited is in its output.
_ENDINGS = {"DONE": JobState.FAILED, "EXIT": JobState.EXITED}
_ROW = re.compile(r"^ *(\d+) +\S+ +([A-Z_]+) (?:.*?(petscsweep\.\S+))?", re.MULTILINE)
_NO_JOBS = re.compile(r"No (unfinished )?job found|is not found")


class Lsf(BatchScheduler):
    submit_command = ("bsub",)  # it reads #BSUB lines only from a script on its standard input
    query_command = ("bjobs", "-a", "-w")
    query_variables = "LSB_BJOBS_"
    job_id_in_shell = "${LSB_JOBID:-$$}"
    bookkeeping_flags = ("-B", "-G", "-H", "-J", "-N", "-P", "-U", "-W", "-b", "-e", "-o", "-q", "-t", "-u", "-w", "-x")
    cancel_command = "bkill"
    job_id = re.compile(r"Job <(\d+)> is submitted")
    queue_full = re.compile(r"(pending|job slot|submit\w*) (job )?(threshold|limit) reached", re.IGNORECASE)
    no_answer = re.compile(
        r"LSF is down|not responding|Cannot connect|timed out|Failed in an LSF library", re.IGNORECASE
    )

    @staticmethod
    def offers_mps(site: Site) -> bool:
        return bool(site.mps_args) or not site.csm

    @staticmethod
    def directives(site: Site, job: Allocation) -> list[str]:
        minutes = job.wall_time // 60
        arguments = ["-J", job.queue_name, "-W", f"{minutes // 60}:{minutes % 60:02d}", "-o", job.output, "-rn"]
        arguments += ["-P", job.account] if job.account else []
        arguments += ["-q", job.queue] if job.queue else []
        if site.csm:
            arguments += ["-nnodes", str(job.nodes)]
        else:
            cores = site.cores_per_node or 1
            arguments += ["-n", str(job.nodes * cores), "-R", f"span[ptile={cores}]", "-x"]
            if job.uses_gpus:
                # LSF merges each field with the queue's own, so all four are given.
                mps = "yes" if job.mps else "no"
                arguments += ["-gpu", f"num={site.gpus_per_node}:mode=shared:mps={mps}:j_exclusive=yes"]
        arguments += [*(site.mps_args if job.mps else ()), *site.submit_args]
        return directive_lines("#BSUB", _with_one_alloc_flags(arguments))

    def read_listing(self, result: subprocess.CompletedProcess[str]) -> list[Listed]:
        said = (result.stdout + result.stderr).strip()
        rows = _ROW.findall(result.stdout)
        if (result.returncode or not rows) and not _NO_JOBS.search(said):
            raise Unreachable(said)
        return [Listed(number, name, _ENDINGS.get(state, JobState.ALIVE)) for number, state, name in rows]


def _with_one_alloc_flags(arguments: list[str]) -> list[str]:
    """bsub keeps only one -alloc_flags, so several go into one string."""
    at = [index for index, argument in enumerate(arguments[:-1]) if argument == "-alloc_flags"]
    others = [argument for index, argument in enumerate(arguments) if index not in at and index - 1 not in at]
    return [*others, "-alloc_flags", " ".join(arguments[index + 1] for index in at)] if at else arguments
