"""python -m petscsweep.searcher JOB_FOLDER: a search's loop, which its job starts and asks for each next run.

A question is a line with the seconds that the job has left. The answer is shell lines and a NUL.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from petscsweep.errors import UserError, describe
from petscsweep.execute.commands import Commands, quote
from petscsweep.execute.run_lines import RunLines
from petscsweep.execute.search_order import SearchOrder
from petscsweep.locate import with_candidates
from petscsweep.machines.job_files import JobFiles
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Cell, as_text
from petscsweep.model.states import Converged, Outcome, Reason
from petscsweep.plan.candidates import choose
from petscsweep.plan.fit import within
from petscsweep.plan.race import Race, Step
from petscsweep.plan.search import races
from petscsweep.store.folder import Folder, folder_name
from petscsweep.store.runs import attempt_mark
from petscsweep.store.search import Entry, with_cells, write_entry
from petscsweep.study.load import thaw_study

TO_WIND_UP = 15  # a job's last seconds, in which no run may be under way. job_functions.sh stops runs at 10.


class Searcher:
    def __init__(self, job: JobFiles) -> None:
        self.job, self.folder = job, Folder(job.path.parent.parent)
        self.order = order = msgspec.convert(json.loads((job.path / "search-order.json").read_bytes()), SearchOrder)
        study = thaw_study(order.study)
        study = replace(study, cases={order.case: study.cases[order.case]})
        self.study = within(study, order.room) if order.room else study
        manifest = msgspec.structs.replace(study.manifest(), study=self.folder.way_to(study.path))
        self.reader = Reader(self.folder, with_candidates(study, manifest, self.folder))
        self.snapshot = self.reader.snapshot([])
        commands, is_here = Commands(self.study, self.folder), bool(order.room)
        self.lines = RunLines(commands, self.snapshot.cell_folders, order.wave, is_here=is_here)
        search = manifest.cases[order.case].search
        assert search
        self.search = search
        self.launched: set[str] = set()
        self.seconds_left = 0.0  # of the job
        self.uncharged = time.monotonic()  # since when
        self.loop = self._answers()

    def _answers(self) -> Iterator[str]:
        while step := self._next_step():
            time_limit = self.order.time_limit
            self.lines.prepare(step.cell, time_limit, needs=0)
            if probes := list(self.lines.new_layouts()):
                started = time.monotonic()
                yield "\n".join(probes)
                self.uncharged += time.monotonic() - started  # like the job's start-up, it is no part of the search
            room = self.seconds_left - TO_WIND_UP
            if room < (min(step.needs, time_limit) if self.launched or self.order.room else 1):
                return
            entry = Entry(step.cell, self.search.mark, self._next_run(step.cell), time.time(), min(step.limit, room))
            write_entry(self.job, entry)
            stop = _stop(step, entry.limit, time_limit)
            yield "\n".join([*self.lines.new_abouts(), stop, self.lines.run(step.cell, entry.run)])
            self._close(entry)

    def _races(self) -> Iterator[Race]:
        return races(self.study, self.snapshot, self.order.case, self.order.defaults)

    def _next_step(self) -> Step | None:
        while True:
            if changed := self.launched.intersection(self.snapshot.stale):
                raise UserError(f"the search stops, because {self.snapshot.stale[changed.pop()][0]} while it ran")
            step = next(filter(None, (race.next_step(choose) for race in self._races())), None)
            if not step or step.cell.digest in self.snapshot.results:
                return step
            self._look_at(step.cell)
            if not self.snapshot.result(step.cell).attempts:
                return step
            write_entry(self.job, Entry(step.cell, self.search.mark, seconds=0))  # an earlier sweep has run it

    def _look_at(self, cell: Cell) -> None:
        self.reader.manifest = with_cells(self.reader.manifest, [cell])
        self.reader.forget([cell.digest])
        self.snapshot = self.reader.snapshot([])

    def _next_run(self, cell: Cell) -> str:
        if cell.digest in self.snapshot.stale:
            mark = attempt_mark(self.snapshot.result(cell).attempt + 1)
            Path(self.folder.cells, folder_name(cell, self.snapshot.cell_folders), mark).touch()
        return self.reader.read_attempt(cell).next_run()

    def _close(self, entry: Entry) -> None:
        cell = entry.cell
        self.launched.add(cell.digest)
        self._look_at(cell)
        seconds, self.uncharged = time.monotonic() - self.uncharged, time.monotonic()
        write_entry(
            self.job, msgspec.structs.replace(entry, seconds=seconds, news=f"{self._name(cell)}: {self._fate(cell)}")
        )
        self.snapshot = self.reader.snapshot([])

    def _name(self, cell: Cell) -> str:
        fixed = [f"{axis}={as_text(value)}" for axis, value in cell.params.items() if axis not in self.search.over]
        settings = self.snapshot.manifest.cases[cell.case].searched_settings(cell)
        return " ".join([cell.digest, cell.case, *fixed, settings or "(the defaults)"])

    def _fate(self, cell: Cell) -> str:
        result = self.snapshot.result(cell)
        if result.reason:
            return f"failed, {result.reason}: {result.detail}"
        if result.outcome is not Outcome.DONE:
            unfinished = "ran, and its set-up is timed next" if result.repeats else "was cut short"
            return "outrun" if result.outcome is Outcome.OUTRUN else unfinished
        for race in self._races():
            for place, trial in enumerate(race.standing.ranking, 1):
                if trial.cell.digest == cell.digest:
                    runs = f" over {len(trial.times)} runs" if len(trial.times) > 1 else ""
                    return f"took {trial.time:.4g} s{runs}, and " + ("leads" if place == 1 else f"is number {place}")
        verdicts = {run.converged for run in result.measurement().runs}
        return (
            "did not converge" if Converged.NO in verdicts else "is not known to have met the same test as the others"
        )


def _stop(step: Step, limit: float, time_limit: int) -> str:
    """The shell's settings for stopping the run before its own time limit."""
    if limit >= time_limit:
        return "stop_after=''"
    if step.can_be_outrun and limit == step.limit:
        because = f"{Reason.OUTRUN} it was still running after {limit:.3g} s"
    else:
        because = f"{Reason.INTERRUPTED} the search had no more time"
    return f"stop_after={max(limit, 0.01):.2f} stop_because={quote(because)}"


def main(job_folder: str) -> None:
    to_job, sys.stdout = sys.stdout.buffer, sys.stderr
    searcher = None
    for question in sys.stdin:
        searcher = searcher or Searcher(JobFiles(Path(job_folder)))
        searcher.seconds_left = int(question)
        to_job.write(os.fsencode(next(searcher.loop, "")) + b"\0")
        to_job.flush()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (UserError, OSError) as error:
        sys.exit(f"petscsweep: {describe(error)}")
