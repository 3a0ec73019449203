"""What --smoke ends with."""

from collections.abc import Sequence

from msgspec import structs

from petscsweep.analysis.study import Analysis
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Cell
from petscsweep.model.states import Outcome
from petscsweep.report.overview import overview
from petscsweep.runner import Runner
from petscsweep.text import counted


def report_smoke_test(runner: Runner, cells: Sequence[Cell]) -> int:
    """Each cell is shown as if its one run were all that it needs, so that the run is timed and diagnosed."""
    single = [structs.replace(cell, repeats=1, kernel_run=False) for cell in cells]
    view = Reader(runner.folder, structs.replace(runner.manifest, cells=single)).snapshot(runner.tracker.jobs)
    print(overview(Analysis(view), runner.folder, as_search=False))
    passed = sum(view.result(cell).outcome is Outcome.DONE for cell in single)
    print(f"Smoke test: {passed:,} of {counted(len(single), 'configuration')} ran. These runs count toward the study.")
    if unfinished := sum(view.result(cell).outcome is Outcome.OPEN for cell in single):
        print(f"{unfinished:,} did not end in a smoke test's time, or lost their job. A plain `run` takes them up.")
    if all(cell.ranks == 1 for cell in cells) and any(cell.ranks != 1 for cell in runner.manifest.cells):
        print("All had one rank. To try the launcher with this MPI too, add --where 'ranks > 1'.")
    return 0 if passed == len(single) else 1
