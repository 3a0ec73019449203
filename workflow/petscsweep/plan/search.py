"""The planner of a case's search: which of its races are open, and the jobs that they need."""

from collections.abc import Container, Iterator
from itertools import groupby
from math import ceil

from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import Params
from petscsweep.plan.packing import Job, SearchPart, Shape, search_job, shape_of
from petscsweep.plan.race import MOST_LEADERS, Race
from petscsweep.plan.sizes import Sizes
from petscsweep.plan.standings import Standing, standings
from petscsweep.study.load import Study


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
        defaults, samples = [race.space.defaults for race in own], [cell for race in own for cell in race.space.samples]
        part = SearchPart(case, ceil(sum(race.left for race in own)), study.cases[case].spec.time_limit, samples)
        while part.seconds > 0:
            job = search_job(study, snapshot, shape, defaults, part)
            assert job.search
            part = part._replace(seconds=part.seconds - job.search.seconds)
            yield job


def _shape(study: Study, race: Race) -> Shape:
    """One that holds every candidate."""
    shapes = {shape_of(study, cell) for cell in race.space.samples}
    return Shape(*map(max, zip(*shapes, strict=True)))
