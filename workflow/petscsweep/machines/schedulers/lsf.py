"""LSF, with and without IBM's CSM."""

import os
import re

from petscsweep.machines.flags import Flag, Spelling, submit_flags
from petscsweep.machines.schedulers.base import Allocation, Listed, Unreachable
from petscsweep.machines.schedulers.batch import BatchScheduler, queue_name_in
from petscsweep.machines.site import Room, Site
from petscsweep.model.states import JobState
from petscsweep.text import seconds_in

# UNKWN, ZOMBI and the suspended states may all run again. Why a job exited is in its output.
_ENDINGS = {"DONE": JobState.FINISHED, "EXIT": JobState.EXITED}
_WAITS = {"PSUSP": "held", "USUSP": "suspended by a user", "SSUSP": "suspended by LSF"}
_ROW = re.compile(r"^ *(\d+) +\S+ +([A-Z_]+) (.*)", re.MULTILINE)
_NO_JOBS = re.compile(r"No (unfinished )?job found|is not found")


class Lsf(BatchScheduler):
    directive = "#BSUB"
    spelling = Spelling(
        ("-G", "-J", "-P", "-W", "-gpu", "-n", "-nnodes", "-o -oo", "-q", "-rn -r", "-x"), joins_values=False
    )
    account_flag, queue_flag, output_flag, name_flag = "-P", "-q", "-o", "-J"
    time_flag = "-W"
    special_in_path = re.compile(r"""[%\\"'$`]""")
    job_id_in_shell = "${LSB_JOBID:-$$}"
    host_variables = ("LSB_JOBID", "LSB_MCPU_HOSTS")
    bookkeeping_flags = ("-B", "-G", "-H", "-J", "-N", "-P", "-U", "-W", "-b", "-e", "-o", "-q", "-t", "-u", "-w", "-x")
    submit_command = ("bsub",)  # it reads #BSUB lines only from a script on its standard input
    cancel_command = ("bkill",)
    ignored_variables = re.compile(
        r"LSB_(BJOBS_\w*|JOB(ID|INDEX|NAME)|(MCPU_)?HOSTS|\w+_(HOST|RANK)FILE)|JSM_NAMESP\w*"
    )
    receipt_id = re.compile(r"Job <(\d+)> is submitted")
    queue_full = re.compile(r"(pending|job slot|submit\w*) (job )?(threshold|limit) reached", re.IGNORECASE)
    no_answer = re.compile(
        r"LSF is down|not responding|Cannot connect|timed out|Failed in an LSF library", re.IGNORECASE
    )
    has_ended = re.compile(r"already finished")

    @staticmethod
    def offers_mps(site: Site) -> bool:
        return bool(site.mps_args) or not site.csm

    @classmethod
    def refusal(cls, submit_args: tuple[str, ...]) -> str | None:
        name = cls.spelling.value_of("-J", submit_flags(submit_args)) or ""
        return f"-J {name} would run each job several times; `repeats` does that" if "[" in name else None

    @classmethod
    def flags(cls, site: Site, job: Allocation) -> list[Flag]:
        minutes = job.wall_time // 60
        flags = [["-J", job.queue_name], ["-W", f"{minutes // 60}:{minutes % 60:02d}"], ["-rn"]]
        if site.csm:
            return [*flags, ["-nnodes", str(job.nodes)]]
        flags.append(["-n", str(job.nodes * job.cores_per_node)])
        if "span[" not in " ".join(site.submit_args):
            flags.append(["-R", f"span[ptile={job.cores_per_node}]"])
        if site.exclusive:
            flags.append(["-x"])
        if job.gpus_per_node:
            # LSF merges each field with the queue's own, so all four are given.
            mps = "yes" if job.mps else "no"
            flags.append(["-gpu", f"num={job.gpus_per_node}:mode=shared:mps={mps}:j_exclusive=yes"])
        return flags

    @classmethod
    def combined(cls, flags: list[Flag]) -> list[Flag]:
        """bsub keeps only one -alloc_flags, so several go into one string."""
        values = [word for flag in flags if flag[0] == "-alloc_flags" for word in flag[1:]]
        others = [flag for flag in flags if flag[0] != "-alloc_flags"]
        return [*others, ["-alloc_flags", " ".join(values)]] if values else flags

    @staticmethod
    def read_time(text: str) -> int | None:
        return seconds_in(f"{text}:00")  # [hours:]minutes

    @staticmethod
    def quoted(text: str) -> str:
        return f"'{text}'" if '"' in text else f'"{text}"'

    def identity(self) -> str:
        found = re.search(r"My cluster name is (\S+)", self.ask("lsid"))
        return found[1] if found else ""

    def listing(self, target: str, ids: list[str]) -> list[Listed]:
        result = self.attempt("bjobs", "-a", "-w")
        said = (result.stdout + result.stderr).strip()
        rows = _ROW.findall(result.stdout)
        if (result.returncode or not rows) and not _NO_JOBS.search(said):
            raise Unreachable(said)
        return [
            Listed(_ENDINGS.get(state, JobState.ALIVE), number, queue_name_in(rest), _WAITS.get(state, ""))
            for number, state, rest in rows
        ]

    def room(self, site: Site) -> Room | None:
        job_id, hosts = os.environ.get("LSB_JOBID"), os.environ.get("LSB_MCPU_HOSTS", "").split()
        if not (job_id and hosts):
            return None
        said = self.ask("bjobs", "-noheader", "-o", "stat time_left", job_id)
        if not said.startswith("RUN"):
            return None
        left = re.search(r"(\d+):(\d+)", said)
        seconds = int(left[1]) * 3600 + int(left[2]) * 60 if left else None
        slots = [int(count) for count in hosts[1::2]]
        if site.csm:
            return Room(job_id, len(slots) - 1, seconds)  # the first host only launches
        return Room(job_id, len(slots), seconds, min(slots))
