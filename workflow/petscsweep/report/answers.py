"""The questions that a study is run to answer, each in a few sentences."""

from collections import Counter

from petscsweep.analysis.rows import Row, group, settings, varying_axes
from petscsweep.analysis.scaling import scaling_series
from petscsweep.analysis.study import Analysis
from petscsweep.report.ranking import left_out_in_words
from petscsweep.report.tables import UNITS
from petscsweep.text import counted

GOOD_EFFICIENCY = 0.8


def answers(analysis: Analysis) -> dict[str, list[str]]:
    cases = group(analysis.rows, lambda row: row.cell.case)
    questions = {
        "Does it scale?": (_scaling, "No series has two finished sizes."),
        "Which configuration is best?": (_best, "No size was run in two ways, such as two backends or ranks per GPU."),
        "How small can the problem get?": (_latency, "This takes kernel times at three or more problem sizes."),
        "How near is the hardware's limit?": (_limit, "The logs hold no timed MatMult, SpMM or vector kernel."),
    }
    return {
        question: [f"{rows[0].cell.case}: {text}" for rows in cases if (text := answer(analysis, rows))] or [otherwise]
        for question, (answer, otherwise) in questions.items()
    }


def _where(row: Row, axes: list[str], *leaving_out: str) -> str:
    text = settings(row, [axis for axis in axes if axis not in leaving_out])
    return f" ({text})" if text else ""


def _scaling(analysis: Analysis, rows: list[Row]) -> str | None:
    series = sorted(
        (s for s in scaling_series(rows) if len(s) > 1 and s[-1].efficiency), key=lambda s: s[-1].efficiency or 0
    )
    if not series:
        return None
    axes = varying_axes(rows)

    def describe(line: list[Row]) -> str:
        where = _where(line[-1], axes, line[0].case.size_axis, *line[0].case.size_followers)
        first = counted(line[0].size, UNITS[line[0].case.size_axis])
        return f"{line[-1].efficiency:.0%} from {first} to {line[-1].size:,}{where}"

    kind = f"the {rows[0].case.scaling}-scaling efficiency of {rows[0].timed.name} is"
    noise = " Some of these cells are noisy." if any(row.noisy for row in (*series[0], *series[-1])) else ""
    if len(series) == 1:
        return f"{kind} {describe(series[0])}.{noise}"
    good = sum((line[-1].efficiency or 0) >= GOOD_EFFICIENCY for line in series)
    return (
        f"{good} of {len(series)} series keep {GOOD_EFFICIENCY:.0%} at their largest size. "
        f"At best, {kind} {describe(series[-1])}; at worst, {describe(series[0])}.{noise}"
    )


def _best(analysis: Analysis, rows: list[Row]) -> str | None:
    contests = [contest for contest in analysis.best(rows) if contest.is_decided]
    if not contests:
        return None
    axes, last = list(dict.fromkeys(axis for contest in contests for axis in contest.axes)), contests[-1]
    text = ""
    if len(contests) > 1:
        winner, wins = Counter(settings(contest.winner.row, axes) for contest in contests).most_common(1)[0]
        text = f"{winner} is fastest in {wins} of {len(contests)} sizes and problems. At the largest, "
    text += settings(last.winner.row, axes)
    if second := last.runner_up:
        text += (
            f" is {second.time / (last.winner.time or 1):.2f} times as fast as the next ({settings(second.row, axes)})"
        )
        text += ", set-up included" if last.counts_set_up and last.winner.row.setup_time else ""
        text += "." if last.is_clear else ", which these repeats cannot tell from noise."
    else:
        text += " has no rival that solved the problem in another way."
    if reuse := last.with_reuse():
        text += f" With its set-up reused, {settings(reuse[0].row, axes)} wins from {reuse[1]:,} solves."
    if left_out := left_out_in_words(last):
        text += f" Left out: {left_out}."
    return text


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.10g}"


def _latency(analysis: Analysis, rows: list[Row]) -> str | None:
    lines = [series for series in analysis.static_series(rows, of_kernels=True) if len(series) > 2]
    # The plainest case shows the hardware best: on a GPU, with the fewest ranks.
    series = min(lines, key=lambda line: (not line[0].on_gpu, line[0].cell.ranks or 0, -len(line)), default=[])
    sweeps = analysis.kernel_sweeps(series)
    if not sweeps:
        return None
    where = _where(series[0], varying_axes(rows), *analysis.problem_axes.get(rows[0].cell.case, []))
    telling = [s for s in sweeps if s.rates[0].kernel.event in ("MatMult", "SpMM", "VecAXPY")] or sweeps[:1]
    parts = []
    for rates, fit in telling:
        figures = [f"{fit.latency * 1e6:.3g} µs of latency per call"] if fit.latency else []
        figures += (
            [f"half its peak rate at {_rounded(fit.half_size)} unknowns per {rates[0].per}"] if fit.half_size else []
        )
        figures += [f"80% at {_rounded(fit.size_80)}"] if fit.size_80 else []
        has = f" has {', '.join(figures)}" if figures else " was measured"
        parts.append(f"{rates[0].kernel.event}{has}" + (f", but {fit.remark}" if fit.remark else ""))
    return f"{'. '.join(parts)}{where}."


def _limit(analysis: Analysis, rows: list[Row]) -> str | None:
    rates = [rate for row in rows for rate in analysis.kernel_rates(row)]
    rates = [rate for rate in rates if rate.row.on_gpu] or rates
    if not rates:
        return None
    # Small problems sit in a cache, where the memory's bandwidth is no limit.
    largest = max(rate.row.unknowns or 0 for rate in rates)
    main = max((r for r in rates if (r.row.unknowns or 0) == largest), key=lambda r: r.kernel.time / (r.row.time or 1))
    rate = max(
        (r for r in rates if r.kernel.event == main.kernel.event and (r.row.unknowns or 0) == largest),
        key=lambda r: r.gbs,
    )
    key = "gpu_bandwidth_gbs" if rate.row.on_gpu else "cpu_bandwidth_gbs"
    share = f", {rate.gbs / rate.peak:.0%} of the peak of {rate.peak:,.0f} GB/s" if rate.peak else ""
    hint = "" if rate.peak else f" Give the site {key} to see this as a share of the peak."
    where = _where(rate.row, varying_axes(rows))
    moved = f"{rate.kernel.event} moves up to {_rounded(rate.gbs)} GB/s per {rate.per}"
    return f"at the largest size, {moved}{share}{where}.{hint}"
