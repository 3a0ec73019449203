"""A comparison's outcome as a table."""

from petscsweep.analysis.compare import Difference
from petscsweep.model.states import Verdict
from petscsweep.report.formats import Table

UNTIMED_CHANGE = 0.2  # of the whole run, worth a note if the metric does not show it


def difference_table(differences: list[Difference], a: str, b: str) -> Table:
    records = [
        {
            "cell": each.label,
            "time_a": each.time_a,
            "time_b": each.time_b,
            "change": each.change,
            "change_low": each.low,
            "change_high": each.high,
            "verdict": each.verdict_in_words,
            "total_change": each.total_change,
            "events": ", ".join(f"{name} {seconds:+.3g} s" for name, seconds in each.events) or None,
            "unlike_in": ", ".join(each.unlike) or None,
            "metric": each.metric,
        }
        for each in differences
    ]
    metrics = list(dict.fromkeys(each.metric for each in differences))
    columns, notes = list(records[0]), []
    if any(each.verdict is Verdict.UNSURE for each in differences):
        notes.append("unsure: these runs can neither show a change nor rule one out. Add repeats.")
    if any((each.total_change or 0) - max(each.change or 0, 0) > UNTIMED_CHANGE for each in differences):
        notes.append("total_change: the whole run has grown by more than what is timed.")
    if any(each.unlike for each in differences):
        notes.append("unlike_in: the two sides differ in this, which changes the time by itself.")
    else:
        columns.remove("unlike_in")
    title = f"From A = {a} to B = {b}, in seconds"
    if len(metrics) == 1:
        columns.remove("metric")
        title += f" of {metrics[0]}"
    return Table(title, columns, records, notes)
