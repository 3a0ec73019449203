"""What a case has shown, in a few sentences, each with the cells that bear it out."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from petscsweep.analysis.best import Contest
from petscsweep.analysis.rows import Row, settings, varying_axes
from petscsweep.analysis.search import SearchResult
from petscsweep.analysis.together import AXIS
from petscsweep.report import series
from petscsweep.report.plots.kernels import fitted
from petscsweep.report.ranking import left_out_in_words
from petscsweep.report.search import gain_in_words, options_of, why_no_winner
from petscsweep.report.subject import Subject
from petscsweep.report.words import rounded, seconds, size_in_words

GOOD_EFFICIENCY = 0.8
POOR_EFFICIENCY = 0.5
NO_CLEAR_LEAD = "no clear lead"
WORTH_TELLING = 0.1  # between the efficiency and that per iteration


class Claim(NamedTuple):
    lead: str  # the answer itself
    text: str
    cells: tuple[str, ...] = ()  # one to look at, or two to compare
    link: str = ""  # its words, where the usual ones would mislead
    aside: str = ""  # what the overview, which shows only the lead, must add to it


def where(subject: Subject, row: Row, *leaving_out: str) -> str:
    """The settings that tell this row's part of its case from the others."""
    return settings(row, [axis for axis in subject.axes[row.cell.case] if axis not in (AXIS, *leaving_out)])


def _bracketed(text: str) -> str:
    return f" ({text})" if text else ""


# ---- The winner ----


def winner(subject: Subject, rows: list[Row]) -> Claim | None:
    if searches := [own for own in subject.searches_in(rows) if own.trials]:
        return _searched(subject, max(searches, key=lambda own: own.row(own.standing.defaults).size), len(searches))
    ids = {row.cell.id for row in rows}
    contests = [own for own in subject.analysis.best(subject.cases[rows[0].cell.case]) if own.winner.row.cell.id in ids]
    decided = [contest for contest in contests if contest.is_decided]
    if not decided:
        return Claim("None can be named.", "The solvers' set-up was not timed.") if contests else None
    last = decided[-1]
    first, second = last.winner, last.runner_up
    name = settings(first.row, last.axes)
    place = where(subject, first.row, *last.axes)
    text = f"takes {seconds(first.time)}{_basis(last)}" + (f" at {place}" if place else "")
    text += _lead_in_words(last)
    if len(decided) > 1:
        wins = Counter(settings(contest.winner.row, last.axes) for contest in decided)[name]
        text += f" It is fastest in {wins} of {len(decided)} sizes and problems."
    if reuse := last.with_reuse():
        text += f" With its set-up reused, {settings(reuse[0].row, last.axes)} wins from {reuse[1]:,} solves."
    if left_out := left_out_in_words(last):
        text += (
            f" Left out: {left_out}."
            if len(last.left_out) < 3
            else f" {len(last.left_out)} rivals failed, stopped short or have not run."
        )
    if not second:
        return Claim(name, text, (first.row.cell.id,))
    cells = first.row.cell.id, second.row.cell.id
    return Claim(name, text, cells, "Compare with the next", "" if last.is_clear else NO_CLEAR_LEAD)


def _basis(contest: Contest) -> str:
    row = contest.winner.row
    if contest.counts_one_solve:
        return " for its set-up and one solve" + (
            f" of {row.iterations:,.0f} iterations" if row.fixed_work and row.iterations else ""
        )
    if row.fixed_work:
        return " for a fixed number of iterations"
    return " with its set-up" if contest.counts_set_up and row.setup_time else ""


def _lead_in_words(contest: Contest) -> str:
    first, second = contest.winner, contest.runner_up
    if not second:
        return ", and has no rival that solved the problem in another way."
    rival = settings(second.row, varying_axes([first.row, second.row])) or "the defaults"
    if contest.is_clear:
        return f", and is {second.time / first.time:.2f} times as fast as the next, {rival}."
    return f". These runs cannot tell it from {rival} ({seconds(second.time)})."


def _searched(subject: Subject, search: SearchResult, count: int) -> Claim:
    if not search.ranking:
        return Claim("None:", why_no_winner(search))
    best, defaults = search.row(search.ranking[0]), search.row(search.standing.defaults)
    place = where(subject, best, *search.standing.search.over) if count > 1 else ""
    text = f"takes {seconds(search.ranking[0].time)}" + (f" at {place}" if place else "")
    text += f", the best of {len(search.trials):,} tried. {gain_in_words(search)}"
    contest = search.contest()
    if is_close := contest.runner_up and not contest.is_clear:
        text += " These runs cannot tell it from the second."
    claim = Claim(options_of(search, best), text, (best.cell.id,), aside=NO_CLEAR_LEAD if is_close else "")
    if defaults.time and defaults is not best:
        return claim._replace(cells=(best.cell.id, defaults.cell.id), link="Compare with the defaults")
    return claim


# ---- How far it scales ----


def scaling(subject: Subject, rows: list[Row]) -> Claim | None:
    """Of the series that is fastest on the largest problem."""
    if not (lines := _scaled_lines(rows)):
        return _growth(subject, rows)
    line, last = lines[0], lines[0][-1]
    axis = last.case.size_axis
    good = list(takewhile(lambda row: (row.efficiency or 0) >= GOOD_EFFICIENCY, line))
    lead = f"{last.efficiency:.0%} efficient from {size_in_words(last.baseline_size, axis)} to {last.size:,}"
    text = f"in {last.case.scaling} scaling{_bracketed(_series_name(subject, last))}"
    text += f", a speedup of {rounded(last.speedup or 0)}." if last.case.scaling == "strong" else "."
    if good and good[-1] is not last:
        text += f" It keeps {GOOD_EFFICIENCY:.0%} up to {size_in_words(good[-1].size, axis)}."
    if (each := last.efficiency_per_iteration) and abs(each - (last.efficiency or 0)) > WORTH_TELLING:
        text += f" The iterations change: per iteration it is {each:.0%}."
    if last.fixed_work:
        text += " Its solves stop at their iteration limit."
    if any(row.noisy for row in line):
        text += " Its times are noisy."
    if others := sorted(own[-1].efficiency or 0 for own in lines[1:]):
        span = " to ".join(dict.fromkeys(f"{value:.0%}" for value in (others[0], others[-1])))
        text += (
            f" The other series ends at {span}." if len(others) == 1 else f" The {len(others):,} others end at {span}."
        )
    aside = "" if last.best else _series_name(subject, last)
    return Claim(lead, text, (last.baseline or "", last.cell.id), "Compare the ends", aside)


def poor_scaling(subject: Subject, rows: list[Row]) -> Claim | None:
    """The main problem, where no diagnosis has found one."""
    ends = [lines[0][-1] for own in subject.by_source(rows) if (lines := _scaled_lines(own))]
    last = min(ends, key=lambda row: row.efficiency or 0, default=None)
    if not last or (last.efficiency or 0) >= POOR_EFFICIENCY:
        return None
    text = f"{last.efficiency:.0%} at {subject.name_of(last)}, and no diagnosis explains it."
    return Claim("Poor scaling:", text, (last.baseline or "", last.cell.id), "See which events grow")


def _scaled_lines(rows: list[Row]) -> list[list[Row]]:
    """Each without its baseline."""
    lines = series.by_machine(rows, least=1).lines
    return [own for line in lines if (own := list(filter(series.is_beyond_baseline, line)))]


def _series_name(subject: Subject, row: Row) -> str:
    return where(subject, row, row.case.size_axis, *row.case.size_followers)


def _growth(subject: Subject, rows: list[Row]) -> Claim | None:
    """Where only the problem grows."""
    found = series.by_problem(subject.analysis, [row for row in rows if row.unknowns])
    if not found.lines:
        return None
    first, last = found.lines[0][0], found.lines[0][-1]
    assert first.unknowns and last.unknowns and first.time and last.time
    growth, slowdown = rounded(last.unknowns / first.unknowns), rounded(last.time / first.time)
    lead = f"{growth} times the unknowns take {slowdown} times as long"
    text = f"from {first.unknowns:,} to {last.unknowns:,}{_bracketed(where(subject, last, *found.along))}."
    if first.iterations and last.iterations and first.iterations != last.iterations:
        text += f" The iterations go from {first.iterations:,.0f} to {last.iterations:,.0f}."
    return Claim(lead, text, (first.cell.id, last.cell.id), "Compare the ends")


# ---- The kernels ----


def latency(subject: Subject, rows: list[Row]) -> Iterator[Claim]:
    line, sweeps = next(fitted(subject, rows), ([], []))
    for rates, fit in sweeps:
        text = f"has {seconds(fit.latency or 0)} of latency per call. It reaches half of its fitted rate at "
        text += f"{rounded(fit.half_size or 0)} unknowns per {rates[0].per}, and 80% "
        text += f"at {rounded(fit.size_80)}" if fit.size_80 else "only beyond the largest size"
        along = subject.analysis.problem_axes[line[0].cell.case]
        yield Claim(rates[0].kernel.event, f"{text}{_bracketed(where(subject, line[0], *along))}.", (line[-1].cell.id,))


def bandwidth(subject: Subject, rows: list[Row]) -> Iterator[Claim]:
    """The main kernel of the fastest cell at the largest size. Small problems sit in a cache."""
    measured = [row for row in rows if row.measured.kernels]
    if not measured:
        return
    row = min(measured, key=lambda row: (not row.on_gpu, -(row.unknowns or 0), -row.size, row.time))
    rate = max(subject.analysis.kernel_rates(row), key=lambda rate: rate.kernel.time)
    text = f"moves {rounded(rate.gbs)} GB/s per {rate.per}"
    if rate.peak:
        text += f", {rate.gbs / rate.peak:.0%} of the hardware's peak of {rate.peak:,.0f} GB/s,"
    kind = "GPU cell" if row.on_gpu else "cell"
    text += f" in the largest and fastest {kind} that has kernel times{_bracketed(where(subject, row))}."
    yield Claim(rate.kernel.event, text, (row.cell.id,))
