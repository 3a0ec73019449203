"""The first screen: for each case what was run, what came of it, and the plot that shows it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from petscsweep.analysis.compare import Difference, compare
from petscsweep.analysis.rows import Row
from petscsweep.analysis.samples import Sample, samples_of_study
from petscsweep.analysis.together import AXIS
from petscsweep.errors import UserError
from petscsweep.model.states import Verdict
from petscsweep.report import claims
from petscsweep.report.claims import Claim
from petscsweep.report.methods import design_in_words, hardware_in_words, runs_in_words
from petscsweep.report.plots import Chart
from petscsweep.report.problems import FAILED, is_serious, problems
from petscsweep.report.subject import Source, Subject
from petscsweep.report.words import listed, seconds
from petscsweep.text import counted

TOPICS = ("Compared", "Winner", "Scaling", "Main problem")
LOOKED_AT = 200  # cells of a case, for their hardware


class Comparison(NamedTuple):
    """Of the first results with another, in one case. The differences name their cells as the report does."""

    case: str
    a: str
    b: str
    differences: list[Difference]


class Summary(NamedTuple):
    case: str
    ran: str
    on: list[str]
    claims: dict[str, list[Claim]]  # by topic
    chart: Chart | None

    @property
    def cells(self) -> list[str]:
        return [cell for own in self.claims.values() for claim in own for cell in claim.cells]


def summary(subject: Subject, case: str, charts: list[Chart], compared: list[Comparison]) -> Summary:
    rows = subject.cases[case]
    answers = [
        [claim for own in compared if own.case == case and (claim := _between(subject, own))],
        by_results(subject, rows, lambda own: [claims.winner(subject, own)]),
        by_results(subject, rows, lambda own: [claims.scaling(subject, own)]),
        list(_main_problem(subject, rows)),
    ]
    topics = {topic: own for topic, own in zip(TOPICS, answers, strict=True) if own}
    on = [text for own in subject.by_source(rows) if (text := _on(subject, own))]
    own_charts = [chart for chart in charts if chart.case == case]
    return Summary(case, design_in_words(subject, rows), on, topics, _lead(rows, own_charts))


def by_results(subject: Subject, rows: list[Row], make: Callable[[list[Row]], Iterable[Claim | None]]) -> list[Claim]:
    return [
        claim._replace(lead=_prefix(subject, own[0]) + claim.lead)
        for own in subject.by_source(rows)
        for claim in make(own)
        if claim
    ]


def _prefix(subject: Subject, row: Row) -> str:
    return f"{subject.origin(row).source.name}: " if subject.is_joined else ""


def _on(subject: Subject, rows: list[Row]) -> str:
    if not (timed := [row for row in rows if row.run]):
        return ""
    some = timed[:: len(timed) // LOOKED_AT + 1]
    versions = sorted({row.run.version for row in timed if row.run and row.run.version})
    text = _prefix(subject, rows[0]) + hardware_in_words(subject, some)
    text += f", with PETSc {listed(versions)}." if versions else "."
    return f"{text} Timed: {timed[0].timed.name}, from {runs_in_words(timed)}."


def _main_problem(subject: Subject, rows: list[Row]) -> Iterator[Claim]:
    found = problems(rows)
    failures = [problem for problem in found if problem.severity == FAILED]
    if failures:
        first, failed = failures[0], sum(len(problem.rows) for problem in failures)
        ways = f"in {len(failures):,} ways. The commonest is {first.code}" if len(failures) > 1 else f"as {first.code}"
        lead = f"{failed:,} of {counted(len(rows), 'cell')} failed"
        yield Claim(lead, f"{ways}: {first.message.rstrip('.')}.", (first.rows[0].cell.id,))
    elif found and is_serious(first := found[0]):
        row = first.rows[0]
        place = f"at {subject.name_of(row)}" if len(rows) > 1 else ""
        more = f" and in {counted(len(first.rows) - 1, 'more cell')}" if len(first.rows) > 1 else ""
        yield Claim(first.code, f"{place}{more}: {first.message}".lstrip(": "), (row.cell.id,))
    elif any(row.run for row in rows):
        notes = f"Lesser notes: {listed([problem.code for problem in found])}." if found else ""
        yield claims.poor_scaling(subject, rows) or Claim("None was found.", notes)


def _lead(rows: list[Row], charts: list[Chart]) -> Chart | None:
    """Time against size shows both the winner and the scaling. Without a series of sizes, the ranking says more."""
    has_sizes = len({row.size for row in rows if row.time}) > 1 and not rows[0].case.search
    is_joined = len({row.cell.params.get(AXIS) for row in rows}) > 1
    kinds = ("time", "results", "ranking") if has_sizes or is_joined else ("ranking", "time")
    firsts = {chart.kind: chart for chart in reversed(charts)}
    return next((firsts[kind] for kind in (*kinds, "trend", "ranks-per-gpu", "time-by-event") if kind in firsts), None)


def comparisons(subject: Subject) -> Iterator[Comparison]:
    for case, rows in subject.cases.items() if subject.is_joined else ():
        first, *others = subject.by_source(rows)
        a = subject.origin(first[0]).source
        for own in others:
            b = subject.origin(own[0]).source
            with suppress(UserError):  # they have no cell in common, and can still share a plot
                yield Comparison(case, a.name, b.name, compare(_samples(subject, a, first), _samples(subject, b, own)))


def _samples(subject: Subject, source: Source, rows: list[Row]) -> list[Sample]:
    """Without their logs: the page shows the events behind a change for any two cells."""
    samples = samples_of_study(source.snapshot, [subject.origin(row).cell for row in rows], lambda _: [])
    return [replace(sample, cell=row.cell.id) for sample, row in zip(samples, rows, strict=True)]


def _between(subject: Subject, found: Comparison) -> Claim | None:
    measured = [each for each in found.differences if each.cells]
    if not measured:
        return None

    def size(each: Difference) -> tuple[int, int, float]:
        row = subject.row_of[each.cells[0]]
        return row.unknowns or 0, row.size, -(row.time or 0)

    largest = max(measured, key=size)
    assert largest.time_a and largest.time_b
    slow, fast = (found.b, found.a) if largest.verdict is Verdict.SLOWER else (found.a, found.b)
    ratio = max(largest.time_a, largest.time_b) / min(largest.time_a, largest.time_b)
    lead = {
        Verdict.SAME: f"{found.a} and {found.b} take the same time",
        Verdict.UNSURE: f"These runs cannot tell {found.a} from {found.b}",
    }.get(largest.verdict, f"{fast} is {ratio:.2f} times as fast as {slow}")
    place = claims.where(subject, subject.row_of[largest.cells[1]])
    text = f"at {place}" if place else "in their one common cell"
    text += f": {found.a} takes {seconds(largest.time_a)}, and {found.b} {seconds(largest.time_b)}."
    if len(alike := [each for each in measured if "unknowns" not in each.unlike]) > 1:
        text += f" {_tally(found.b, alike)}"
    if "unknowns" in largest.unlike:
        lead = f"{found.a} and {found.b} solve problems of different sizes"
    return Claim(lead, text, largest.cells)


def _tally(name: str, measured: list[Difference]) -> str:
    counts = Counter(each.verdict for each in measured)
    unsure = counts.pop(Verdict.UNSURE, 0)
    known = [f"{'the same' if verdict is Verdict.SAME else verdict} in {count:,}" for verdict, count in counts.items()]
    parts = [f"{name} is {listed(known)}" if known else "", f"{unsure:,} need more repeats to tell" if unsure else ""]
    return f"Of the {len(measured):,} cells that are alike in both, {'; '.join(filter(None, parts))}."
