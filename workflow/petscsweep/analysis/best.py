"""Which way of solving a problem is fastest: who the rivals are, who may win, and by how much."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import floor
from statistics import median

from petscsweep.analysis.medians import BEYOND_NOISE, median_if_known, median_interval
from petscsweep.analysis.rows import Row, group, varying_axes
from petscsweep.logs.stage_names import is_benchmark
from petscsweep.measure.results import ADAPTED_STEPS, Evidence
from petscsweep.model.cells import SIZE_AXES
from petscsweep.model.options import is_bystander, is_goal, is_layout, is_solver_option
from petscsweep.model.states import Status

SAME_PROBLEM = 1.25  # the most that two rough counts of its unknowns may differ


@dataclass(frozen=True)
class Entry:
    row: Row
    times: list[float]

    @property
    def time(self) -> float:
        return median(self.times)

    @property
    def one_solve(self) -> float | None:
        return median_if_known([run.one_solve for run in self.row.measured.runs])


@dataclass(frozen=True)
class Contest:
    """One problem at one size."""

    ranking: list[Entry]
    left_out: list[Row]  # rivals that failed, stopped short, or have not run
    axes: list[str]
    counts_set_up: bool
    is_decided: bool

    @property
    def winner(self) -> Entry:
        return self.ranking[0]

    @property
    def counts_one_solve(self) -> bool:
        """A benchmark's time is that of several, so the ranking's times are not the table's."""
        row = self.winner.row
        return self.counts_set_up and bool(row.run and is_benchmark(row.run.stage) and self.winner.one_solve)

    @property
    def runner_up(self) -> Entry | None:
        """A cell that differs only in options which PETSc never read is the winner over again."""
        own = _settings_in_effect(self.winner.row)
        return next((entry for entry in self.ranking[1:] if _settings_in_effect(entry.row) != own), None)

    @property
    def is_clear(self) -> bool:
        first, second = self.winner, self.runner_up
        if not second:
            return False
        if min(len(first.times), len(second.times)) == 1:
            return min(second.times) > BEYOND_NOISE * max(first.times)
        return median_interval(first.times)[1] < median_interval(second.times)[0]

    def with_reuse(self) -> tuple[Entry, int] | None:
        """The rival that overtakes the winner soonest when one set-up serves many solves, and after how many."""
        own, own_set_up = self.winner.one_solve, self.winner.row.setup_time or 0
        overtaking = []
        for entry in self.ranking[1:]:
            solve, set_up = entry.one_solve, entry.row.setup_time or 0
            if own and solve is not None and solve < 0.9 * own and set_up > own_set_up:
                overtaking.append((entry, floor((set_up - own_set_up) / (own - solve)) + 1))
        return min(overtaking, key=lambda pair: (pair[1], pair[0].one_solve), default=None)


def contests(rows: list[Row]) -> list[Contest]:
    """Of one case, the smallest problem first."""
    choices = _choice_axes(rows)
    if not choices:
        return []
    layouts = [axis for axis in choices if is_layout(axis) or is_bystander(axis)]
    found = []
    for rivals in group(rows, lambda row: row.others(*choices)):
        timed = [row for row in rivals if row.time]
        for alike in group(timed, lambda row: (row.unknowns, row.status is Status.STALE)) if len(rivals) > 1 else []:
            found += _contests_among(alike, rivals, layouts)
    return sorted(found, key=lambda contest: (contest.winner.row.size, contest.winner.row.unknowns or 0))


def _contests_among(timed: list[Row], rivals: list[Row], layouts: list[str]) -> list[Contest]:
    if timed[0].status is Status.STALE and any(row.status is Status.DONE for row in rivals):
        return []
    others = [
        row for row in rivals if not row.time or (row.status is Status.STALE) != (timed[0].status is Status.STALE)
    ]
    if doubts := {row.cell.id: max(run.doubt for run in row.measured.runs) for row in timed if not row.fixed_work}:
        least = min(doubts.values())
        solved = [row for row in timed if doubts.get(row.cell.id) == least]
        if least and not _stopped_alike(solved, len(doubts)):
            return []
        left_out = [row for row in timed if doubts.get(row.cell.id) != least] + others
        return [_contest(solved, left_out, layouts)] if len(solved) + len(left_out) > 1 else []
    # The same iterations of the same solver are still a fair race between backends.
    races = (
        (same, [row for row in others if row.others(*layouts) == same[0].others(*layouts)])
        for same in group(timed, lambda row: row.others(*layouts))
    )
    return [_contest(same, left_out, layouts) for same, left_out in races if len(same) + len(left_out) > 1]


def _stopped_alike(rows: list[Row], rivals: int) -> bool:
    """For cells none of which was held to the problem's goal."""
    if len(rows) == 1:
        return rivals == 1
    steppers = {tuple(value for axis, value in row.cell.params.items() if axis.endswith("ts_type")) for row in rows}
    return len(steppers) == 1 or all(run.doubt < ADAPTED_STEPS for row in rows for run in row.measured.runs)


def _contest(rows: list[Row], left_out: list[Row], layouts: list[str]) -> Contest:
    has_set_up = all(run.time_to_solution is not None for row in rows for run in row.measured.runs)
    entries = [
        Entry(row, [(run.time_to_solution or 0) if has_set_up else run.time for run in row.measured.runs])
        for row in rows
    ]
    one_solver = set(varying_axes(rows)) <= set(layouts) and all(row.run and row.run.event for row in rows)
    ranking = sorted(entries, key=lambda entry: entry.time)
    return Contest(ranking, left_out, varying_axes(rows + left_out), has_set_up, has_set_up or one_solver)


def _settings_in_effect(row: Row) -> Hashable:
    return row.others(*row.measured.evidence.unread)


def _choice_axes(rows: list[Row]) -> list[str]:
    """Those that change how a problem is solved, and not which problem it is."""
    solver = rows[0].timed.event
    sizes = (*SIZE_AXES, *rows[0].case.size_followers)
    timed = [row for row in rows if row.time]
    has_several_methods = len(set(map(_method, timed))) > 1

    def is_choice(axis: str) -> bool:
        if is_layout(axis) or is_solver_option(axis) or is_bystander(axis):
            return not is_goal(axis, solver)
        return has_several_methods and _logs_show_a_choice(axis, timed)

    return [axis for axis in varying_axes(rows) if axis not in sizes and is_choice(axis)]


def _logs_show_a_choice(axis: str, timed: list[Row]) -> bool:
    """For an axis of the user's own: it changes the solver's options or the build, and nothing else that shows."""
    lines = [line for line in group(timed, lambda row: row.others(axis)) if len(line) > 1]
    if lines:
        return any(len(set(map(_method, line))) > 1 for line in lines) and all(map(_is_one_problem, lines))
    # It is zipped with other axes, so no two cells differ in it alone.
    methods = [set(map(_method, own)) for own in group(timed, lambda row: row.cell.params.get(axis))]
    is_telling = len(methods) > 1 and sum(map(len, methods)) == len(set().union(*methods))
    return is_telling and all(map(_is_one_problem, group(timed, lambda row: row.size)))


def _method(row: Row) -> Hashable:
    return row.measured.evidence.method, row.build


def lengths_differ(evidence: Iterable[Evidence]) -> bool:
    """Those of the vectors, where they are known."""
    entries = [own.entries for own in evidence if own.entries]
    return bool(entries) and max(entries) > SAME_PROBLEM * min(entries)


def _is_one_problem(rows: list[Row]) -> bool:
    if lengths_differ(row.measured.evidence for row in rows):
        return False
    return len({(row.measured.evidence.problem, row.unknowns) for row in rows}) == 1
