"""Wall time and peak memory of a command."""

import os
import subprocess
import tempfile
import time
from statistics import median
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure(command, *, cwd=None, env=None, limit=None, statuses=(0,)):
    """Returns None if the command is still running after `limit` seconds."""
    words = [*(["timeout", "--signal=KILL", str(limit)] if limit else []), *map(str, command)]
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=cwd, env=os.environ | (env or {}), stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(output.tell() - 200_000, 0))
        text = output.read().decode(errors="replace")
    if limit and seconds >= limit:
        return None
    if process.returncode not in statuses:
        raise SystemExit(f"{' '.join(words[:12])} ended with status {process.returncode}:\n{text[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024, text)


def typical(run, repeats=3, slow=10):
    """The median of a few calls of `run`. One is enough where it takes more than `slow` seconds."""
    costs = [run()]
    if costs[0] and costs[0].seconds < slow:
        costs += (run() for _ in range(repeats - 1))
    return median_cost(costs)


def median_cost(costs):
    """The first cost, with the median time of those that finished. None if the first did not."""
    return costs[0] and costs[0]._replace(seconds=median(cost.seconds for cost in costs if cost))
