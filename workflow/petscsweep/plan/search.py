"""The planner of a case's search: which of its races are open, and the jobs that they need."""

from collections.abc import Container, Iterator
from itertools import groupby
from math import ceil

from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Params
from petscsweep.plan.estimate import Basis, Estimate
from petscsweep.plan.packing import PER_LAYOUT, Allowance, Job, SearchPart, Shape, Work, empty_job, shape_of
from petscsweep.plan.race import MOST_LEADERS, Race
from petscsweep.plan.sizes import Sizes
from petscsweep.plan.standings import Standing, standings
from petscsweep.study.load import Study

_NO_RUNS = Allowance(Estimate(Basis.NOTHING), 0, 0, 0, 0, PER_LAYOUT)


def races(study: Study, snapshot: Snapshot, case: str, wanted: Container[str]) -> Iterator[Race]:
    """The smallest first. `wanted` has the digests of their cells with the defaults. Each has an equal share."""
    sizes = Sizes(study, snapshot.manifest.cases)
    everything = sorted(standings(snapshot, case), key=lambda standing: sizes.size(standing.defaults.cell)[::-1])
    budget = everything[0].search.budget
    share, unspent = budget / len(everything), budget - sum(standing.spent for standing in everything)
    for at, standing in enumerate(everything):
        space = study.cases[case].space_of(standing.defaults.cell)
        if space and space.defaults.digest in wanted:
            earlier = _leaders_before(standing, everything[:at], sizes)
            yield Race(space, standing, share, min(share - standing.spent, unspent), earlier)


def _leaders_before(standing: Standing, earlier: list[Standing], sizes: Sizes) -> list[Params]:
    """Those of the last size, with the same other axes if there is one."""
    own = sizes.configuration(standing.defaults.cell)
    decided = [other for other in earlier if other.ranking]
    alike = [other for other in decided if sizes.configuration(other.defaults.cell) == own] or decided
    return [trial.cell.params for trial in alike[-1].ranking[:MOST_LEADERS]] if alike else []


def search_jobs(study: Study, snapshot: Snapshot, case: str, wanted: Container[str]) -> Iterator[Job]:
    """To run one after another. They have no names yet."""
    unfinished = (race for race in races(study, snapshot, case, wanted) if race.next_step(Race.first_untried))
    for shape, group in groupby(unfinished, lambda race: _shape(study, race)):
        own = list(group)
        seconds = sum(race.left for race in own)
        while seconds > 0:
            job, room = empty_job(study, snapshot, shape)
            samples = [cell for race in own for cell in race.space.samples]
            for cell in samples:
                job.add(Work(cell, (), _NO_RUNS))
            job.work = [Work(race.space.defaults, (), _NO_RUNS) for race in own]
            part = min(seconds, room or seconds)
            job.search, job.busy = SearchPart(case, ceil(part), samples), min(job.busy + part, room or float("inf"))
            seconds -= part
            yield job


def _shape(study: Study, race: Race) -> Shape:
    """One that holds every candidate."""
    shapes = {shape_of(study, cell) for cell in race.space.samples}
    return Shape(*map(max, zip(*shapes, strict=True)))
