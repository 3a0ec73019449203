"""The display of a sweep under way: a bar on a terminal, and a line for each finished run."""

import sys
import time
from collections.abc import Callable, Sequence

from tqdm import tqdm

from petscsweep.measure.results import CellResult
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import DIGEST_LENGTH, Cell
from petscsweep.model.findings import Severity
from petscsweep.store.jobs import JobRecord, Step
from petscsweep.text import joined

tqdm.monitor_interval = 0  # its thread would keep logs from being read on several cores


class Progress:
    def __init__(self, cells: Sequence[Cell], snapshot: Snapshot, look_at: Callable[[Cell], CellResult]) -> None:
        self.cells, self.look_at = {cell.digest: cell for cell in cells}, look_at
        self.left = left = {digest: len(own) for digest in self.cells if (own := snapshot.results[digest].missing)}
        self.unfinished, self.runs_left = len(left), sum(left.values())
        self.read_up_to: dict[str, int] = {}
        self.untold: list[Step] = []  # runs that have ended, and whose files have yet to show
        self.first_start: float | None = None
        self.runs_seen = 0
        self.bar = tqdm(
            total=self.runs_left,
            disable=None,
            leave=False,
            bar_format="{percentage:3.0f}%|{bar:12}| {desc}",
            dynamic_ncols=True,
        )

    def say(self, text: str) -> None:
        self.bar.write(text, file=sys.stderr)

    def follow(self, jobs: list[JobRecord], is_whole: Callable[[Step], bool]) -> None:
        current = []
        for job in jobs:
            steps, self.read_up_to[job.name] = job.steps(self.read_up_to.get(job.name, 0))
            for step in steps:
                self.first_start = self.first_start or time.monotonic()
                if step.has_ended:
                    self.untold.append(step)
            if running := job.run_in_flight():
                current.append(running.cell)
        ended, self.untold = self.untold, []
        for step in ended:
            if not is_whole(step):
                self.untold.append(step)
            elif self.left.get(digest := step.cell[-DIGEST_LENGTH:]):
                self.run_ended(self.cells[digest], step.run)
        now = f"now {joined(current, 1)}" if current else "waiting"
        self.bar.set_description_str(f"{self.summary()}, {now}")

    def summary(self) -> str:
        text = f"{len(self.cells) - self.unfinished}/{len(self.cells)} cells"
        if self.runs_seen and self.first_start:
            seconds = (time.monotonic() - self.first_start) / self.runs_seen * self.runs_left
            text += f", {tqdm.format_interval(seconds)} left"
        return text

    def run_ended(self, cell: Cell, run: str) -> None:
        result, before = self.look_at(cell), self.left[cell.digest]
        after = self.left[cell.digest] = len(result.missing)
        self.runs_seen += 1
        self.runs_left -= before - after
        if not after:
            self.unfinished -= 1
        self.bar.update(before - after)
        news = f"ran {run}" if after else "done"
        if result.reason:
            news = f"FAILED, {result.reason}: {result.detail}"
        elif after and result.length and result.length.was_cut:
            news = f"stopped {run}, since its job had no more time; it stays pending"
        self.say(f"[{self.summary()}] {cell.id} {news}")
        for finding in result.measurement().findings:
            if finding.severity is Severity.WARNING:
                self.say(f"    {finding.code}: {finding.message}")

    def close(self) -> None:
        self.bar.close()
