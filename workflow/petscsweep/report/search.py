"""A search's outcome as tables, and its winner as an options file."""

from collections import Counter
from collections.abc import Iterator

from petscsweep.analysis.rows import Row, settings
from petscsweep.analysis.search import Ratio, SearchResult
from petscsweep.analysis.study import Analysis
from petscsweep.measure.asked import asked_options
from petscsweep.model.cells import DIGEST_LENGTH, Cell, as_text, cell_id
from petscsweep.model.options import is_bystander, is_layout, is_solver_option
from petscsweep.model.states import Converged, Status
from petscsweep.plan.race import MOST_BROKEN
from petscsweep.plan.standings import Trial
from petscsweep.report.formats import Record, Table
from petscsweep.text import about_seconds, counted, joined, one_line

MOST_RANKED = 10
FOLDER = "best"


def search_tables(analysis: Analysis, rows: list[Row]) -> list[Table]:
    tables = []
    for result in (result for result in analysis.searches_in(rows) if result.trials or result.ranking):
        tables.append(_ranking(result))
        if result.ranking and (effects := _effects(result)).records:
            tables.append(effects)
    return tables


def _subject(result: SearchResult) -> str:
    row = result.row(result.standing.defaults)
    return f"{row.cell.case} ({settings(row, [a for a in row.cell.params if a not in result.standing.search.over])})"


def options_of(result: SearchResult, row: Row) -> str:
    words = ["(the defaults)"] if row.cell.digest == result.standing.defaults.cell.digest else []
    return " ".join(filter(None, [*words, row.case.searched_settings(row.cell)]))


def _times(ratio: Ratio | None) -> str | None:
    return ratio and f"{'over ' if ratio.is_bound else ''}{ratio.value:.2f}x"


def _ranking(result: SearchResult) -> Table:
    records: list[Record] = []
    for rank, trial in enumerate(result.ranking[:MOST_RANKED], 1):
        row = result.row(trial)
        times = {"time": row.time, "time_min": row.time_min, "time_max": row.time_max, "setup_time": row.setup_time}
        counts = {"iterations": row.iterations, "runs": len(trial.times), "options": options_of(result, row)}
        records.append({"case": row.cell.case, "cell": row.cell.id, "rank": rank, **times, **counts})
    if records and (gain := result.ratio(result.standing.defaults)):
        records[0] |= {"gain": gain.value, "gain_is_bound": gain.is_bound}
    timed = result.row(result.standing.defaults).timed.name
    columns = ["rank", "time", "time_min", "time_max", "setup_time", "iterations", "runs", "options"]
    table = Table(f"{_subject(result)}: the search's ranking by {timed}, in seconds", columns, records)
    table.notes = list(_notes(result))
    table.drop_empty_columns()
    return table


def _notes(result: SearchResult) -> Iterator[str]:
    standing, rows = result.standing, list(map(result.row, result.trials))
    fates = ", ".join(
        f"{count:,} {fate}" for fate, count in Counter(_fate(result, trial) for trial in result.trials).most_common()
    )
    spent = about_seconds(sum(trial.spent for trial in result.trials))
    size = f" of {standing.search.size:,}" if standing.search.size < 10**18 else ""
    tried = sum(trial is not standing.defaults for trial in result.trials)
    defaults = " and the defaults" if standing.defaults in result.trials else ""
    yield f"Tried {tried:,}{size} candidates{defaults} in {spent}: {fates}."
    for axis in result.unread_axes():
        option = rows[0].case.axis_options.get(axis, axis)
        yield f"PETSc never read {option}, so its values were not compared. Is it misspelt?"
    if failures := [f"{row.result.reason}: {row.result.detail}" for row in rows if row.result.reason]:
        yield f"Failures: {joined(failures, 2)}"
    if not result.ranking:
        yield f"No winner: {why_no_winner(result)}"
        return
    if not standing.ranking:
        yield "These times are stale. `run` searches again, and starts from these leaders."
    yield gain_in_words(result)
    if unsure := result.unsure:
        yield (
            f"{counted(len(unsure), 'candidate')} had to be stopped too soon to show a loss in the metric. "
            "With more budget they are given longer."
        )
    contest, runs = result.contest(), result.ranking[0].runs
    if runs < standing.search.repeats:
        yield f"The winner has had {runs} of its {standing.search.repeats} runs; `run` with more budget confirms it."
    elif contest.runner_up and not contest.is_clear:
        yield "These runs cannot tell the first from the second."


def _fate(result: SearchResult, trial: Trial) -> str:
    row = result.row(trial)
    if row.result.reason:
        return "failed"
    if not row.time:
        return str(Status.OUTRUN)
    if trial.times:
        return "converged" if trial in result.ranking else "not held to the same test"
    return "did not converge" if row.converged is Converged.NO else "not known to have converged"


def why_no_winner(result: SearchResult) -> str:
    rows = list(map(result.row, result.trials))
    if any(row.converged is Converged.UNKNOWN for row in rows):
        return "the logs do not show if the solver converged. Give -ksp_converged_reason, with its prefix, in options."
    if sum(trial.is_broken for trial in result.trials) >= MOST_BROKEN:
        return "the program fails whatever the options. Once that is mended, `rerun --failed` and `run` go on."
    return "no candidate converged in the time that it had. A larger budget carries on from here."


def gain_in_words(result: SearchResult) -> str:
    defaults = result.standing.defaults
    row, ratio = result.row(defaults), result.ratio(defaults)
    if defaults is result.ranking[0]:
        is_beaten = any(result.ratio(trial) for trial in result.trials if trial is not defaults)
        return "No candidate beat the defaults." if is_beaten else "No candidate could be compared with the defaults."
    if defaults in result.trials and defaults.stopped_at is not None:
        stopped = f"were stopped after {defaults.stopped_at:.3g} s"
        if not ratio or ratio.value <= 1:
            return f"Gain over the defaults: not known, since they {stopped}."
        return f"Gain over the defaults: {_times(ratio)}, since they {stopped}."
    if ratio:
        return f"Gain over the defaults: {_times(ratio)}, from {defaults.time:.4g} s."
    if defaults not in result.trials:
        return "Gain over the defaults: not known, since they have not run yet."
    cause = f"failed ({row.result.reason})" if row.result.reason else "are not known to have converged"
    return (
        f"The defaults {'did not converge' if row.converged is Converged.NO else cause}, so there is no gain to give."
    )


def _effects(result: SearchResult) -> Table:
    winner = result.row(result.ranking[0])

    def values(cell: Cell, axes: tuple[str, ...]) -> str:
        return ", ".join(as_text(cell.params[axis]) for axis in axes)

    records = [
        {
            "case": winner.cell.case,
            "cell": winner.cell.id,
            "option": ", ".join(winner.case.axis_options.get(axis, axis) for axis in effect.axes),
            "winner": values(winner.cell, effect.axes),
            "matters": effect.matters,
            "others_tried": effect.tried,
            "best_other": effect.best_other and values(effect.best_other, effect.axes),
            "slower_by": _times(effect.loss) or ("none converged" if effect.matters else "not known"),
            "ratio": effect.loss and effect.loss.value,
            "ratio_is_bound": effect.loss and effect.loss.is_bound,
        }
        for effect in result.effects()
    ]
    columns = ["option", "winner", "matters", "others_tried", "best_other", "slower_by"]
    return Table(f"{_subject(result)}: which options mattered, when only they were changed", columns, records)


def file_name(result: SearchResult) -> str:
    cell = result.standing.defaults.cell
    fixed = {axis: value for axis, value in cell.params.items() if axis not in result.standing.search.over}
    return f"{cell_id(cell.case, fixed, sorted(map(repr, fixed.items())))[: -DIGEST_LENGTH + 4]}.opts"


def options_file(result: SearchResult, command: str) -> str:
    """`command` is a launch line of the winner's, from which its other solver options and its types are taken too."""
    row, over = result.row(result.ranking[0]), result.standing.search.over
    searched = {option for axis, option in row.case.axis_options.items() if axis in over}
    lines = [f"# The winner for {_subject(result)}: {row.cell.id}"]
    if others := settings(row, [axis for axis in over if axis not in row.case.axis_options]):
        lines.append(f"# It also has {others}")
    for name, value in asked_options(command).items():
        is_method = is_solver_option(name) or is_layout(name[1:]) or name.startswith(("-mat_", "-vec_"))
        if name in searched or (is_method and not (is_bystander(name) or name.startswith("--"))):
            lines.append(name if value is None else f'{name} "{value}"' if " " in value else f"{name} {value}")
    return "".join(f"{one_line(line)}\n" for line in lines)
