"""Flux. A job is a Flux instance of its own, so from inside one the outermost instance is asked."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from petscsweep.machines.cluster import Cluster, ClusterQueue, Node
from petscsweep.machines.flags import Flag, Spelling
from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.schedulers.base import Allocation, Listed, Unreachable
from petscsweep.machines.schedulers.batch import BatchScheduler, queue_name_in
from petscsweep.machines.site import Room, Site
from petscsweep.model.states import JobState
from petscsweep.text import numbers_in

_ENDINGS = {
    "COMPLETED": JobState.FINISHED,
    "FAILED": JobState.FAILED,
    "CANCELED": JobState.CANCELLED,
    "TIMEOUT": JobState.TIMEOUT,
}
_EXCEPTIONS = {"node-failure": JobState.NODE_FAILURE, "preempt": JobState.PREEMPTED}
_COLUMNS = "{id.f58plain}|{status}|{urgency}|{exception.type}|{dependencies}|{sched.reason_pending}|{name}"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NO_LIMIT = 2**31 - 1  # seconds; `flux job timeleft` prints at least this where there is none


class Flux(BatchScheduler):
    directive = "#flux:"
    spelling = Spelling(
        (
            "--bank -B", "--cores-per-slot -c", "--exclusive -x", "--gpus-per-slot -g", "--job-name", "--nodes -N",
            "--nslots -n", "--output", "--queue -q", "--time-limit -t", "--setattr -S",
        ),
        keyed=("--setattr",),
    )  # fmt: skip
    account_flag, queue_flag, output_flag, name_flag = "--setattr=bank", "--queue", "--output", "--job-name"
    time_flag = "--time-limit"
    special_in_path = re.compile(r"""[{}"']""")
    job_id_in_shell = '$(flux job id --to=f58plain "$(flux getattr jobid)" 2>/dev/null || echo $$)'
    bookkeeping_flags = (
        "--bank", "--begin-time", "--dependency", "--error", "--job-name", "--output", "--queue", "--time-limit",
        "--urgency", "-B", "-q", "-t",
    )  # fmt: skip
    submit_command = ("flux", "batch", "job.sh")
    cancel_command = ("cancel",)
    ignored_variables = re.compile(r"FLUX_(JOBS_\w+|JOB_\w+|TASK_\w+|KVS_NAMESPACE|F58_FORCE_ASCII)")
    receipt_id = re.compile(r"^(f[1-9A-HJ-NP-Za-km-z]+)$", re.MULTILINE)
    queue_full = re.compile(r"max active jobs")  # from flux-accounting
    no_answer = re.compile(r"Unable to connect|Connection re|timed out|Broken pipe", re.IGNORECASE)
    has_ended = re.compile(r"job is inactive")

    @classmethod
    def flags(cls, site: Site, job: Allocation) -> list[Flag]:
        words = [f"--job-name={job.queue_name}", f"--nodes={job.nodes}", f"--time-limit={job.wall_time // 60}m"]
        if site.exclusive:
            words += ["--exclusive"]
        else:
            words += [f"--nslots={job.nodes}", f"--cores-per-slot={job.cores_per_node}"]
            words += [f"--gpus-per-slot={job.gpus_per_node}"] if job.gpus_per_node else []
        return [[word] for word in words]

    @classmethod
    def combined(cls, flags: list[Flag]) -> list[Flag]:
        """Only newer versions have --bank, so the study's account is given as an attribute, which must win."""
        has_attribute = cls.spelling.value_of("--setattr bank", flags)
        return [flag for flag in flags if not (has_attribute and cls.spelling.read(flag)[0] == "--bank")]

    @staticmethod
    def read_time(text: str) -> int | None:
        return _seconds(text if text[-1].isalpha() else f"{text}m")

    @staticmethod
    def quoted(text: str) -> str:
        """Three quote marks in a row would open a string of several lines, so each stands outside, escaped."""
        return re.sub(r"[^\w./=:,+@%-]", r"\\\g<0>", text)

    @staticmethod
    def prologue(*, here: bool) -> list[str]:
        # A job goes on when one of its nodes fails, and every later run would fail in it.
        count = "$(flux resource list --states=up --no-header -o '{nnodes}')"
        return [f"nodes_at_start={count}", f"has_allocation() {{ [[ {count} -ge $nodes_at_start ]]; }}"]

    @cached_property
    def _enclosing_job(self) -> str | None:
        if "FLUX_URI" not in os.environ:
            return None
        result = self.attempt("flux", "getattr", "jobid")
        return None if result.returncode else result.stdout.strip()

    @property
    def _flux(self) -> tuple[str, ...]:
        return ("flux", "--root") if self._enclosing_job else ("flux",)

    def environment(self) -> dict[str, str]:
        return super().environment() | {"FLUX_F58_FORCE_ASCII": "1"}  # else an id's first letter depends on the locale

    def submission(self, job: JobFiles) -> tuple[Sequence[str], dict[str, str]]:
        return [*self._flux, *self.submit_command[1:]], self.environment()

    def cancellation(self, target: str, ids: list[str]) -> Sequence[str]:
        return [*self._flux, *self.cancel_command, *ids]

    def identity(self) -> str:
        return re.split(r"[\[,]", self.ask(*self._flux, "getattr", "hostlist").strip())[0]  # its first host

    def listing(self, target: str, ids: list[str]) -> list[Listed]:
        query = (*self._flux, "jobs", "--no-header", f"--format={_COLUMNS}")
        alive = _read_jobs(self.ask(*query, "--count=0"))
        if ended := sorted(set(ids) - {entry.id for entry in alive}):
            result = self.attempt(*query, *ended)
            # It fails alike for a job that it has forgotten and for an instance that is down.
            if result.returncode and "unknown" not in result.stderr:
                raise Unreachable(result.stderr.strip())
            return alive + _read_jobs(result.stdout)
        return alive

    def room(self, site: Site) -> Room | None:
        if not self._enclosing_job:
            return None
        nodes, left = _nodes(self._json("flux", "resource", "R")), int(float(self.ask("flux", "job", "timeleft")))
        cores, gpus = min(node.cores for node in nodes), min(node.gpus for node in nodes)
        is_busy = self.ask("flux", "jobs", "--no-header", "--format={id}").strip()
        obstacle = (
            "a job holds some of its cores; end that, and do not start petscsweep with `flux run`" if is_busy else ""
        )
        return Room(self._enclosing_job, nodes.total(), left if left < _NO_LIMIT else None, cores, gpus, obstacle)

    def _json(self, *command: str) -> Any:
        return msgspec.json.decode(self.ask(*command))

    def cluster(self) -> Cluster:
        settings, resources = self._json(*self._flux, "config", "get"), self._json(*self._flux, "resource", "R")
        queues = {}
        for name, queue in (settings.get("queues") or {"": {}}).items():
            duration, most = (
                _at(queue, f"policy.limits.{path}") or _at(settings, f"policy.limits.{path}")
                for path in ("duration", "job-size.max.nnodes")
            )
            if nodes := _nodes(resources, queue.get("requires", ())):
                queues[name] = ClusterQueue(name, nodes, most if most and most > 0 else None, _seconds(duration))
        default = _at(settings, "policy.jobspec.defaults.system.queue") or ""
        return Cluster(self.identity().rstrip("0123456789-") or "flux", queues, default)


def _read_jobs(text: str) -> list[Listed]:
    jobs = []
    for line in text.splitlines():
        if line.count("|") < _COLUMNS.count("|"):
            continue
        job_id, status, urgency, exception, dependencies, pending, name = line.split("|", _COLUMNS.count("|"))
        state = _EXCEPTIONS.get(exception, _ENDINGS[status]) if status in _ENDINGS else JobState.ALIVE
        waits = {"DEPEND": f"waits for {dependencies}", "SCHED": "held" if urgency == "0" else pending}
        jobs.append(Listed(state, job_id, queue_name_in(name), waits.get(status, "")))
    return jobs


def _nodes(resources: Any, properties: Sequence[str] = ()) -> Counter[Node]:
    """Those of a resource set (Flux's RFC 20) that have all the properties."""
    nodes: Counter[Node] = Counter()
    having = resources["execution"].get("properties", {})
    for group in resources["execution"]["R_lite"]:
        ranks = set(numbers_in(group["rank"])).intersection(*(numbers_in(having.get(name, "")) for name in properties))
        cores, gpus = (len(numbers_in(group["children"].get(kind, ""))) for kind in ("core", "gpu"))
        nodes[Node(cores, gpus)] += len(ranks)
    return +nodes


def _at(settings: Any, path: str) -> Any:
    for key in path.split("."):
        settings = (settings or {}).get(key)
    return settings


def _seconds(duration: object) -> int | None:
    found = re.fullmatch(r"([\d.]+)(ms|[smhd])?", str(duration))
    return (int(float(found[1]) * _UNITS[found[2] or "s"]) or None) if found else None
