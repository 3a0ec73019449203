"""The display of a sweep under way: a bar on a terminal, and a line for each finished run."""

import sys
from collections.abc import Callable

from tqdm import tqdm

from petscsweep.measure.results import CellResult
from petscsweep.model.cells import DIGEST_LENGTH, Cell
from petscsweep.model.findings import Severity
from petscsweep.plan.estimate import Estimator
from petscsweep.plan.planner import Request
from petscsweep.store.jobs import JobRecord, Step
from petscsweep.store.search import read_journal
from petscsweep.text import joined, one_line

tqdm.monitor_interval = 0  # its thread would keep logs from being read on several cores


class Progress:
    def __init__(self, request: Request, estimator: Estimator, look_at: Callable[[Cell], CellResult]) -> None:
        snapshot, cells, searches = estimator.snapshot, request.cells, request.searches
        self.cells, self.look_at = {cell.digest: cell for cell in cells}, look_at
        self.told: set[tuple[str, str]] = set()  # of a search's runs
        self.has_search = bool(searches)
        swept = [digest for digest, cell in self.cells.items() if cell.case not in searches]
        self.total = len(swept)
        self.left = left = {digest: len(own) for digest in swept if (own := snapshot.results[digest].missing)}
        self.unfinished = len(left)
        self.read_up_to: dict[str, int] = {}
        self.untold: list[Step] = []  # runs that have ended, and whose files have yet to show
        # Seconds for each of a cell's runs. Where that is not known, the mean of those so far stands in.
        estimates = {digest: estimator.estimate(self.cells[digest], snapshot.results[digest]) for digest in left}
        self.each = {digest: own.seconds for digest, own in estimates.items() if own.seconds is not None}
        self.known_seconds = sum(seconds * left[digest] for digest, seconds in self.each.items())
        self.unknown_runs = sum(count for digest, count in left.items() if digest not in self.each)
        self.runs_seen, self.seconds_seen = 0, 0.0
        self.bar = tqdm(
            total=sum(left.values()),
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
            self.untold += [step for step in steps if step.has_ended]
            if self.has_search:
                self.follow_search(job)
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

    def follow_search(self, job: JobRecord) -> None:
        spent = 0.0
        for entry in read_journal(job):
            spent += entry.seconds or 0
            if entry.news and (entry.cell.digest, entry.run) not in self.told:
                self.told.add((entry.cell.digest, entry.run))
                self.say(one_line(f"[search, {spent:,.0f} s] {entry.news}"))

    def summary(self) -> str:
        text = f"{self.total - self.unfinished}/{self.total} cells" if self.total else "searching"
        if self.runs_seen:
            seconds = max(self.known_seconds, 0) + self.unknown_runs * self.seconds_seen / self.runs_seen
            text += f", {tqdm.format_interval(seconds)} left"
        return text

    def run_ended(self, cell: Cell, run: str) -> None:
        result, before = self.look_at(cell), self.left[cell.digest]
        after = self.left[cell.digest] = len(result.missing)
        self._estimate_again(cell.digest, before, after, result.length.seconds if result.length else 0)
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

    def _estimate_again(self, digest: str, before: int, after: int, seconds: float) -> None:
        if digest not in self.each:
            self.unknown_runs -= before
        self.known_seconds += after * seconds - before * self.each.get(digest, 0)
        self.each[digest] = seconds
        self.runs_seen += 1
        self.seconds_seen += seconds

    def close(self) -> None:
        self.bar.close()
