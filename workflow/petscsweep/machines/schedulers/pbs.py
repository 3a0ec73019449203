"""OpenPBS and PBS Professional."""

import getpass
import os
import re
import shlex
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, ClassVar

import msgspec

from petscsweep.machines.cluster import Cluster, ClusterQueue, Node
from petscsweep.machines.flags import Flag, Spelling, submit_flags
from petscsweep.machines.schedulers.base import Allocation, Listed, Unreachable
from petscsweep.machines.schedulers.batch import BatchScheduler, queue_name_in
from petscsweep.machines.site import Room, Site
from petscsweep.model.states import JobState
from petscsweep.text import clock, seconds_in

SELECT = "ncpus={cores}:mpiprocs={ranks}:ngpus={gpus}"
_DELETED = "91"  # a substate
# By Exit_status. Below zero it is PBS's own reason.
_ENDINGS = {
    "0": JobState.FINISHED,
    "-4": JobState.NODE_FAILURE,
    "-14": JobState.NODE_FAILURE,
    "-20": JobState.NODE_FAILURE,
    "-26": JobState.OUT_OF_MEMORY,
    "-27": JobState.OUT_OF_MEMORY,
    "-28": JobState.TIMEOUT,
    "-29": JobState.TIMEOUT,
    "-30": JobState.NODE_FAILURE,
}
_HOLDS = {"u": "held by the user", "o": "held by an operator", "s": "held by the system"}
_FORGOTTEN = re.compile(r"Unknown Job Id|Job has finished")


class Pbs(BatchScheduler):
    shebang = "#!/bin/bash -l"  # for `module`, since a job starts with none of the submitting shell's environment
    assigns_gpus = False
    directive = "#PBS"
    spelling = Spelling(("-A", "-I", "-J", "-N", "-P", "-j", "-k", "-l", "-o", "-q", "-r"), keyed=("-l",))
    account_flag, queue_flag, output_flag, name_flag = "-A", "-q", "-o", "-N"
    time_flag = "-l walltime"
    refused_flags: ClassVar = {
        "-I": "would wait for a terminal; inside such a job, use `petscsweep run --here`",
        "-J": "would run each job several times; `repeats` does that",
        "-l select": "would give every job the same size; put what each node needs in the site's `select`",
    }
    special_in_path = re.compile(r"""[^\w./+=@ -]""")
    job_id_in_shell = "${PBS_JOBID:-$$}"
    host_variables = ("PBS_JOBID", "PBS_NODEFILE", "PBS_ENVIRONMENT")
    bookkeeping_flags = ("-A", "-M", "-N", "-P", "-a", "-e", "-h", "-j", "-k", "-m", "-o", "-p", "-q", "-r")
    submit_command = ("qsub", "-f", "job.sh")  # without -f it leaves a process behind, which holds the receipt open
    cancel_command = ("qdel",)
    ignored_variables = re.compile(r"PBS_(DPREFIX|JOB\w+|NODE\w+|O_\w+|QUEUE|ARRAY\w+|ENVIRONMENT)|TMPDIR")
    receipt_id = re.compile(r"^(\d+\.\S+)$", re.MULTILINE)
    queue_full = re.compile(r"would exceed|Maximum number of jobs")
    no_answer = re.compile(r"cannot connect|Connection re|Communication failure|timed out|End of File", re.IGNORECASE)
    has_ended = _FORGOTTEN

    @classmethod
    def flags(cls, site: Site, job: Allocation) -> list[Flag]:
        chunk = _select(site)
        if not job.gpus_per_node:
            chunk = re.sub(r":?ngpus=\{gpus\}", "", chunk)  # a cluster without GPUs does not know the resource
        chunk = chunk.format(cores=job.cores_per_node, ranks=job.ranks_per_node, gpus=job.gpus_per_node)
        return [
            ["-N", job.queue_name],
            ["-l", f"select={job.nodes}:{chunk.lstrip(':')}".rstrip(":")],
            ["-l", "place=scatter:excl" if site.exclusive else "place=scatter"],
            ["-l", f"walltime={clock(job.wall_time)}"],
            ["-r", "n"],  # PBS must not start it again by itself: only the runs that are left go into a new job
            ["-j", "oe"],
            ["-k", "doe"],  # else the output appears only at the end
        ]

    @classmethod
    def own_flags(cls, words: Iterable[str]) -> list[Flag]:
        """One -l may hold several resources."""
        flags = []
        for flag in submit_flags(words):
            resources = re.split(r",(?=\w+=)", "".join(flag)[2:]) if flag[0].startswith("-l") else []
            flags += [["-l", resource] for resource in resources] or [flag]
        return flags

    @staticmethod
    def read_time(text: str) -> int | None:
        return seconds_in(text if ":" in text else f"0:{text}")

    @staticmethod
    def quoted(text: str) -> str:
        return shlex.quote(text)  # qsub knows no escapes within quotes

    @staticmethod
    def prologue(*, here: bool) -> list[str]:
        # -V would bring the rest too, but shows it to every user in `qstat -f`, tokens and all.
        path = [] if here else ['export PATH=${PBS_O_PATH:+$PBS_O_PATH:}"$PATH"']
        # PBS takes minutes to end a job that has lost a node, in which every run would fail.
        down = "pbsnodes -l 2>/dev/null | grep -E '^[^ ]+ +[^ ]*(down|state-unknown)'"
        return [*path, f'has_allocation() {{ ! {down} | grep -qwFf <(cut -d. -f1 "$PBS_NODEFILE"); }}']

    def identity(self) -> str:
        return str(self._json("qstat", "-B", "-f")["pbs_server"])

    def listing(self, target: str, ids: list[str]) -> list[Listed]:
        alive = self.ask("qselect", "-u", getpass.getuser()).split()
        return [_listed(job_id, job) for job_id, job in self._jobs([*dict.fromkeys([*alive, *ids])]).items()]

    def _jobs(self, ids: list[str]) -> dict[str, dict[str, str]]:
        """Not as JSON, in which OpenPBS 23 prints only the first job."""
        if not ids:
            return {}
        result = self.attempt("qstat", "-x", "-f", "-w", *ids)
        if "not configured to maintain job history" in result.stderr:
            result = self.attempt("qstat", "-f", "-w", *ids)
        if result.returncode and not all(map(_FORGOTTEN.search, result.stderr.splitlines() or [""])):
            raise Unreachable(result.stderr.strip())
        records = re.split(r"^Job Id: ", result.stdout, flags=re.MULTILINE)[1:]
        return {text.split()[0]: dict(re.findall(r"^ +(\S+) = (.*)", text, re.MULTILINE)) for text in records}

    def _json(self, *command: str) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.ask(*command, "-F", "json"), type=dict[str, Any])
        except msgspec.DecodeError as error:
            raise Unreachable(f"{command[0]} printed no JSON: {error}") from None

    def room(self, site: Site) -> Room | None:
        job_id = os.environ.get("PBS_JOBID", "")
        job = next(iter(self._jobs([job_id] if job_id else []).values()), {})
        if job.get("job_state") != "R":
            return None
        hosts: dict[str, Counter[str]] = {}
        for host, chunk in zip(job["exec_host"].split("+"), re.findall(r"\((.*?)\)", job["exec_vnode"]), strict=False):
            for name, count in re.findall(r":(ncpus|ngpus)=(\d+)", chunk):
                hosts.setdefault(host.partition("/")[0], Counter())[name] += int(count)
        limit = seconds_in(job.get("Resource_List.walltime", ""))
        left = limit and int(time.mktime(time.strptime(job["stime"])) + limit - time.time())
        # A site that asks for no cores is given whole nodes.
        if "excl" in job.get("Resource_List.place", "") or "{cores}" not in _select(site):
            return Room(job_id, len(hosts), left)
        cores, gpus = (min(held[name] for held in hosts.values()) for name in ("ncpus", "ngpus"))
        return Room(job_id, len(hosts), left, cores, gpus)

    def cluster(self) -> Cluster:
        ((name, server),) = self._json("qstat", "-B", "-f")["Server"].items()
        queues, vnodes = self._json("qstat", "-Q", "-f")["Queue"], self._json("pbsnodes", "-a")["nodes"].values()
        described = {own: _queue(own, queues, server, vnodes) for own in queues if queues[own].get("enabled") == "True"}
        with_nodes = {own: queue for own, queue in described.items() if queue.nodes}
        return Cluster(name.partition(".")[0], with_nodes, server.get("default_queue"))


def _select(site: Site) -> str:
    return SELECT if site.select is None else site.select


def _listed(job_id: str, job: dict[str, str]) -> Listed:
    name, state, comment = queue_name_in(job.get("Job_Name", "")), job.get("job_state"), job.get("comment", "")
    if state not in ("F", "X"):
        reason = (comment or _HOLDS.get(job.get("Hold_Types", "")[:1], "")) if state in ("Q", "H", "W") else ""
        return Listed(JobState.ALIVE, job_id, name, reason)
    if job.get("substate") == _DELETED:
        return Listed(JobState.PREEMPTED if "preempt" in comment.lower() else JobState.CANCELLED, job_id, name)
    return Listed(_ENDINGS.get(job.get("Exit_status", ""), JobState.FAILED), job_id, name, comment)


def _queue(name: str, queues: dict[str, Any], server: dict[str, Any], vnodes: Any) -> ClusterQueue:
    """A routing queue allows what the most generous of its destinations does."""
    routes = [route for route in queues[name].get("route_destinations", "").split(",") if route in queues] or [name]

    def most(resource: str) -> list[Any]:
        layers = ([queues[name], queues[route], server] for route in routes)
        return [next(filter(None, (one.get("resources_max", {}).get(resource) for one in own)), None) for own in layers]

    counts, times = most("nodect"), [seconds_in(text or "") for text in most("walltime")]
    jobs = re.search(r"u:PBS_GENERIC=(\d+)", queues[name].get("max_queued", ""))
    own = [vnode for vnode in vnodes if vnode.get("queue") in routes] or [v for v in vnodes if "queue" not in v]
    return ClusterQueue(
        name,
        _nodes(own),
        max(map(int, counts)) if all(counts) else None,
        max(filter(None, times)) if all(times) else None,
        int(jobs[1]) if jobs else None,
    )


def _nodes(vnodes: list[dict[str, Any]]) -> Counter[Node]:
    """A host may be split into several vnodes."""
    hosts: dict[str, Node] = {}
    for vnode in vnodes:
        held = vnode["resources_available"]
        cores, gpus, model = hosts.get(held["host"], Node(0, 0))
        model = model or str(held.get("gpu_type") or held.get("gputype") or "")
        hosts[held["host"]] = Node(cores + int(held.get("ncpus", 0)), gpus + int(held.get("ngpus", 0)), model)
    return Counter(node for node in hosts.values() if node.cores)
