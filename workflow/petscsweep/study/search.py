"""A case's `search`: the axes that it is over, and the candidates that it may try."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from petscsweep.errors import UserError, suggest
from petscsweep.model.cells import SIZE_AXES, Cell, Params
from petscsweep.model.options import is_goal
from petscsweep.study.programs import GROWTH
from petscsweep.study.recipe import CaseSpec
from petscsweep.study.space import Factor, all_factors, axes_in, is_taken, nearest_point, points, variations
from petscsweep.study.sweep import Sweep

LONGEST_WALK = 20_000  # points looked at in a row, before the rest are taken to be excluded as well
_TIME_STEP = re.compile(r"(\w+_)?ts_(dt|time_step|max_time|max_steps|[ar]tol)")
_OUTER_SOLVERS = {"snes": "SNESSolve", "ts": "TSStep", "tao": "TaoSolve", "eps": "EPSSolve"}


@dataclass(frozen=True)
class Space:
    """The candidates for one combination of the axes that are not searched."""

    fixed: Params
    factors: Sequence[Factor]
    defaults: Cell  # with none of the searched options set
    cell: Callable[[Params], Cell | None]  # None for a point that is excluded, or cannot be laid out

    def candidate(self, point: Params) -> Cell | None:
        return self.cell(self.fixed | point)

    def walk(self) -> Iterator[Cell]:
        return filter(None, map(self.cell, walk(self.fixed, self.factors)))

    @cached_property
    def samples(self) -> list[Cell]:
        """Cells that show which layouts, builds and files the search can need."""
        return [self.defaults, *filter(None, map(self.candidate, sample_points(self.factors)))]


def walk(fixed: Params, factors: Sequence[Factor]) -> Iterator[Params]:
    return (fixed | point for point in islice(points(factors), LONGEST_WALK))


def sample_points(factors: Sequence[Factor]) -> list[Params]:
    """Between them they have every value of every axis."""
    first = nearest_point(factors, {})
    return [first, *variations(factors, first, deep=True)]


def searched_axes(over: Sequence[str], sweep: Sweep, spec: CaseSpec) -> tuple[str, ...]:
    """Those that are named, with all that are zipped with them or lie under them."""
    column_of = {option: column for column, option in sweep.options.items()}
    axes = {column_of.get(name, name) for name in over}
    for axis in sorted(axes - set(sweep.columns)):
        raise UserError(f"{axis} is not an axis of sweep; {suggest(axis.lstrip('-'), sweep.columns)}")
    factors = list(all_factors(sweep.main))
    while more := set(axes_in([own for own in factors if axes & own[0].settings.keys()])) - axes:
        axes |= more
    for axis in sorted(axes):
        if axis in SIZE_AXES or spec.axis_options.get(axis) in GROWTH | spec.program.growth:
            raise UserError(f"{axis} is a size, and times at two sizes are not rivals; the search is made for each")
        if _TIME_STEP.fullmatch(axis):
            raise UserError(f"{axis} says how accurate the answer is, so its coarsest value would win; leave it out")
        if is_goal(axis, _outer_solver(spec)):
            raise UserError(
                f"{axis} says how good the answer must be, so its loosest value would win; leave it out "
                "(if it is an inner solver's, name the outer one, as with -snes_type under options:)"
            )
    return tuple(column for column in sweep.columns if column in axes)


def _outer_solver(spec: CaseSpec) -> str | None:
    """As far as the study shows one around the linear solver."""
    words = {word for name in (*spec.command, *spec.options, *spec.axis_options.values()) for word in _words(name)}
    events = spec.case.metric.all_events
    return next((event for word, event in _OUTER_SOLVERS.items() if word in words or event in events), None)


def _words(argument: str) -> list[str]:
    return argument[1:].split("_") if argument.startswith("-") else []


def defaults_of(factors: Sequence[Factor], allowed: Params, options: Collection[str]) -> Params:
    """These options are left unset. Any other axis has no default, and keeps its value in `allowed`."""
    point: Params = {}
    for branch in (branch for factor in factors for branch in factor if is_taken(branch, allowed)):
        if not all(axis in options for axis in axes_in([[branch]])):
            point |= branch.settings | defaults_of(branch.inner, allowed, options)
    return point
