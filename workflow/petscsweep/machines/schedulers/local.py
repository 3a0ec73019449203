"""This machine. A job is a process, which lives as long as its output file is locked."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from petscsweep.files import read_text, write_file
from petscsweep.machines.job_files import JobFiles
from petscsweep.machines.schedulers.base import Listed, Scheduler, is_locked
from petscsweep.model.states import JobState

# Its input is a pipe from the controller. When that closes, even through kill -9, the job is stopped.
_WITH_LIFELINE = "exec 3<&0; (read -r _ <&3; kill -TERM 0) >/dev/null 2>&1 & exec bash job.sh </dev/null 3<&-"


class Local(Scheduler):
    has_queue = False
    is_this_machine = True
    job_id_in_shell = "$$"

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    @classmethod
    def is_at_hand(cls) -> bool:
        return True

    def submit(self, job: JobFiles, *, attached: bool) -> None:
        self.leave()
        with open(job.output, "ab") as output:
            fcntl.flock(output, fcntl.LOCK_EX)
            write_file(job.receipt, f"started on {os.uname().nodename}\n")
            self.process = subprocess.Popen(
                ["bash", "-c", _WITH_LIFELINE] if attached else ["bash", "job.sh"],
                cwd=job.path,
                stdin=subprocess.PIPE if attached else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def leave(self) -> str:
        """Stops an attached job, if it still runs."""
        if self.process and self.process.stdin:
            self.process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
        self.process = None
        return "Stopped"

    def states(self, jobs: Sequence[JobFiles]) -> dict[str, Listed]:
        ours = (job for job in jobs if job.receipt.exists())  # one started by hand holds no lock
        return {job.name: Listed(JobState.ALIVE if is_locked(job.output) else JobState.INTERRUPTED) for job in ours}

    def cancel(self, jobs: Sequence[JobFiles]) -> None:
        for job in jobs:
            if _started_on_this_host(job) and is_locked(job.output):
                with suppress(ProcessLookupError, ValueError):
                    os.kill(int(job.own_id() or ""), signal.SIGTERM)

    def pause(self, seconds: float) -> None:
        if self.process and self.process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(seconds)
        else:
            super().pause(min(seconds, 0.1))

    def after_death(self, job: JobFiles) -> None:
        subprocess.run(["bash", job.script, "--clean-up"], stdin=subprocess.DEVNULL, capture_output=True)


class Here(Local):
    """The allocation that this shell is in. From another host, its jobs show only by their heartbeat."""

    def states(self, jobs: Sequence[JobFiles]) -> dict[str, Listed]:
        return super().states([job for job in jobs if _started_on_this_host(job)])


def _started_on_this_host(job: JobFiles) -> bool:
    return read_text(job.receipt).split()[-1:] == [os.uname().nodename]
