"""Slurm. Accounting is never asked, so it is not needed."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import ClassVar

from petscsweep.files import read_text
from petscsweep.machines.cluster import Cluster, ClusterQueue, Node
from petscsweep.machines.flags import Flag, Spelling, submit_flags
from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.launchers.srun import OTHER_GPU_COUNTS
from petscsweep.machines.schedulers.base import Allocation, Listed, Unreachable
from petscsweep.machines.schedulers.batch import BatchScheduler, queue_name_in
from petscsweep.machines.site import Room, Site
from petscsweep.model.states import JobState
from petscsweep.text import clock, digest_of, numbers_in, seconds_in

_ENDINGS = {
    "BOOT_FAIL": JobState.NODE_FAILURE,
    "CANCELLED": JobState.CANCELLED,
    "COMPLETED": JobState.FINISHED,
    "DEADLINE": JobState.TIMEOUT,
    "FAILED": JobState.FAILED,
    "NODE_FAIL": JobState.NODE_FAILURE,
    "OUT_OF_MEMORY": JobState.OUT_OF_MEMORY,
    "PREEMPTED": JobState.PREEMPTED,
    "TIMEOUT": JobState.TIMEOUT,
}
# sbatch lets these beat a script's directives. They are passed on where the script has none.
_DEFAULTS = ("account", "partition", "qos", "reservation", "constraint", "wckey", "network", "export", "clusters")
_SUBMIT_LIMIT = re.compile(r"\w*(Max|Grp)Submit\w*")
_GPUS = re.compile(r"gpu:(?:([^:(,]+):)?(\d+)")


class Slurm(BatchScheduler):
    directive = "#SBATCH"
    spelling = Spelling(
        (
            "--account -A", "--array -a", "--clusters --cluster -M", "--comment", "--constraint -C", "--export",
            "--exclusive", "--gpus-per-node", "--job-name -J", "--mem --mem-per-cpu --mem-per-gpu", "--network",
            "--no-requeue --requeue", "--nodes -N", "--ntasks-per-node", "--output -o", "--partition -p", "--qos -q",
            "--reservation", "--threads-per-core", "--time -t", "--wckey",
        ),
        rivals=(
            ("--oversubscribe|-s", "--exclusive"),
            ("--hint", "--threads-per-core"),
            ("--ntasks[= ]|-n|--ntasks-per-gpu|--cpus-per-|-c", "--ntasks-per-node"),
            (OTHER_GPU_COUNTS, "--gpus-per-node"),
        ),
    )  # fmt: skip
    time_flag = "--time"
    account_flag, queue_flag, output_flag, name_flag = "--account", "--partition", "--output", "--comment"
    refused_flags: ClassVar = {"--array": "would run each job several times; `repeats` does that"}
    special_in_path = re.compile(r"[%\\]")
    job_id_in_shell = "${SLURM_JOB_ID:-$$}"
    host_variables = ("SLURM_JOBID", "SLURM_JOB_ID", "SLURM_NODELIST", "SLURM_JOB_NODELIST")
    bookkeeping_flags = (
        "--account", "--begin", "--comment", "--deadline", "--dependency", "--error", "--exclude", "--hold",
        "--job-name", "--mail-type", "--mail-user", "--nice", "--no-requeue", "--output", "--partition", "--qos",
        "--requeue", "--reservation", "--time", "--time-min", "--wckey",
        "-A", "-H", "-J", "-b", "-d", "-e", "-o", "-p", "-q", "-t", "-x",
    )  # fmt: skip
    submit_command = ("sbatch", "--parsable", "job.sh")
    cancel_command = ("scancel",)
    ignored_variables = re.compile(r"S(BATCH|CANCEL|CONTROL|QUEUE|RUN|LURM)_(?!CONF|JWT|MPI_TYPE|SPANK|UENV)\w*")
    receipt_id = re.compile(r"^(?:Submitted batch job )?(\d+)(?:;(\S+))?$", re.MULTILINE)
    queue_full = re.compile(rf"{_SUBMIT_LIMIT.pattern}|MaxJobCount|job queue full|temporarily unable", re.IGNORECASE)
    no_answer = re.compile(r"Unable to contact|timed out|Zero Bytes|connect failure|Connection re", re.IGNORECASE)
    has_ended = re.compile(r"already (finished|complet)")

    @classmethod
    def flags(cls, site: Site, job: Allocation) -> list[Flag]:
        # The comment still tells whose job it is when something else has named it.
        words = [f"--job-name={job.queue_name}", f"--comment={job.queue_name}"]
        words += [f"--nodes={job.nodes}", f"--time={clock(job.wall_time)}"]
        if job.gpus_per_node:
            words += [f"--gpus-per-node={job.gpus_per_node}"]
        words += ["--exclusive", "--mem=0"] if site.exclusive else [f"--ntasks-per-node={job.cores_per_node}"]
        # Slurm must not start it again by itself: only the runs that are left go into a new job.
        return [[word] for word in (*words, "--threads-per-core=1", "--no-requeue")]

    @staticmethod
    def read_time(text: str) -> int | None:
        """A lone number is minutes, and after days it is hours."""
        if "-" in text:
            return seconds_in(text + ":00" * (2 - text.count(":")))
        return seconds_in(text if ":" in text else f"{text}:00")

    @staticmethod
    def prologue(*, here: bool) -> list[str]:
        lines = [
            "# srun would take these for flags. The launch lines say all that there is to say.",
            "unset ${!SLURM_NTASKS@} ${!SLURM_CPUS_PER@} ${!SLURM_GPUS_PER@} ${!SLURM_TRES@} ${!SLURM_MEM_PER@}",
            "unset ${!SLURM_CPU_BIND@} ${!SLURM_STEP@} ${!SRUN_@} SLURM_NPROCS SLURM_GPUS SLURM_GPU_BIND",
            "export SLURM_EXPORT_ENV=ALL",
        ]
        if not here:
            return lines
        # The user's shell may be a step that holds the cores, and their allocation may count hardware threads.
        lines += ["unset SLURM_HINT", "export SLURM_OVERLAP=1 SLURM_THREADS_PER_CORE=1"]
        # After salloc the shell is on a login node, where nothing ends it.
        return [*lines, 'has_allocation() { scontrol show job "$SLURM_JOB_ID" | grep -q JobState=RUNNING; }']

    def submission(self, job: JobFiles) -> tuple[Sequence[str], dict[str, str]]:
        given = self._directives_of(job)
        env = self.environment()
        for name in _DEFAULTS:
            if (value := _default(name)) and self.spelling.value_of(f"--{name}", given) is None:
                env[f"SBATCH_{name.upper()}"] = value
        return self.submit_command, env

    def _directives_of(self, job: JobFiles) -> list[Flag]:
        return submit_flags(re.findall(r"^#SBATCH (.*)", read_text(job.script), re.MULTILINE))

    def queues_for(self, site: Site, job: Allocation, cluster: Cluster) -> list[ClusterQueue]:
        flags = self.all_flags(site, job, "")
        partition, qos, reservation = (
            self.spelling.value_of(f"--{name}", flags) or _default(name) for name in ("partition", "qos", "reservation")
        )
        queues = cluster.open_to(partition)
        # Either of these can lift a partition's limits.
        return [queue._replace(max_nodes=None, wall_time=None) for queue in queues] if qos or reservation else queues

    def target(self, site: Site) -> str:
        return self.spelling.value_of("--clusters", submit_flags(site.submit_args)) or _default("clusters")

    def target_of(self, job: JobFiles) -> str:
        receipt = self.receipt_id.search(read_text(job.receipt))
        return (receipt and receipt[2]) or super().target_of(job)

    def identity(self) -> str:
        # Many clusters keep the name that the example configuration gives.
        settings = dict(re.findall(r"^(\w+) += (.*)", self.ask("scontrol", "show", "config"), re.MULTILINE))
        return f"{settings.get('ClusterName')} ({digest_of(settings.get('StateSaveLocation'), 3)})"

    def listing(self, target: str, ids: list[str]) -> list[Listed]:
        form = "--format=%i|%T|%r|%j|%k"
        said = self.ask("squeue", *_on(target), "--me", "--all", "--states=all", "--noheader", form)
        rows = [line.strip().split("|", 3) for line in said.splitlines() if line.count("|") >= 3]
        return [
            Listed(_ENDINGS.get(state, JobState.ALIVE), number, queue_name_in(names), _why(state, reason))
            for number, state, reason, names in rows
        ]

    def is_held_up(self, job: JobFiles, words: str) -> bool:
        if not (limit := _SUBMIT_LIMIT.search(words)):
            return True  # the whole cluster's queue is full
        kind = "qos" if limit[0].startswith("QOS") else "account"
        name = self.spelling.value_of(f"--{kind}", self._directives_of(job)) or _default(kind)
        whose = [f"--{kind}={name}"] if name else []
        # Other users' jobs count only where they are known to share the limit.
        if not (name and re.search("Grp|PerAccount", limit[0])):
            whose.append("--me")
        return bool(self.ask("squeue", *_on(self.target_of(job)), *whose, "--all", "--noheader", "--format=%i").strip())

    def cancellation(self, target: str, ids: list[str]) -> Sequence[str]:
        return [*self.cancel_command, *_on(target), *ids]

    def room(self, site: Site) -> Room | None:
        if not (job_id := os.environ.get("SLURM_JOB_ID")):
            return None
        result = self.attempt("scontrol", "--details", "show", "job", job_id)
        if result.returncode and "Invalid job id" not in result.stderr:
            raise Unreachable(result.stderr.strip())
        job = _fields(result.stdout)
        if job.get("JobState") != "RUNNING":
            return None  # the variable has outlived its job
        shares = re.findall(r"^ +Nodes=\S+ CPU_IDs=(\S+) .*GRES=(\S*)", result.stdout, re.MULTILINE)
        node = _fields(self.ask("scontrol", "show", "node", job["NodeList"]))
        limit, used = seconds_in(job["TimeLimit"]), seconds_in(job["RunTime"])
        return Room(
            job_id,
            int(job["NumNodes"]),
            limit and limit - (used or 0),
            min((len(numbers_in(cpus)) // int(node["ThreadsPerCore"]) for cpus, _ in shares), default=None),
            min((_gpu_count(gres) for _, gres in shares), default=None),
        )

    def cluster(self) -> Cluster:
        nodes: defaultdict[str, Counter[Node]] = defaultdict(Counter)
        for node in map(_fields, self.ask("scontrol", "--all", "--oneliner", "show", "node").splitlines()):
            for own in node["Partitions"].split(",") if "Partitions" in node else ():
                nodes[own][_node(node)] += 1
        partitions = map(_fields, self.ask("scontrol", "--all", "--oneliner", "show", "partition").splitlines())
        queues, default = {}, None
        for partition in partitions:
            if (name := partition.get("PartitionName", "")) in nodes:
                most = int(partition["MaxNodes"]) if partition["MaxNodes"].isdecimal() else None
                queues[name] = ClusterQueue(name, nodes[name], most, seconds_in(partition["MaxTime"]))
                default = name if partition["Default"] == "YES" else default
        return Cluster(self.identity().split()[0], queues, default)


def _default(name: str) -> str:
    fallback = os.environ.get("SLURM_CLUSTERS", "") if name == "clusters" else ""
    return os.environ.get(f"SBATCH_{name.upper()}", fallback)


def _on(target: str) -> list[str]:
    return [f"--clusters={target}"] if target else []


def _why(state: str, reason: str) -> str:
    return reason if state in ("PENDING", "REQUEUE_HOLD", "SPECIAL_EXIT") and reason != "None" else ""


def _fields(text: str) -> dict[str, str]:
    """The first value of each name."""
    return dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", text)))


def _gpu_count(gres: str) -> int:
    return sum(int(count) for _, count in _GPUS.findall(gres))


def _node(fields: dict[str, str]) -> Node:
    cores = int(fields.get("CPUEfctv") or fields["CPUTot"])
    if int(fields["CPUTot"]) > int(fields["Sockets"]) * int(fields["CoresPerSocket"]):  # it counts threads
        cores //= int(fields["ThreadsPerCore"])
    gres = fields.get("Gres", "")
    models = " ".join(model for model, _ in _GPUS.findall(gres)).strip()
    return Node(cores, _gpu_count(gres), models or fields.get("AvailableFeatures", ""))
