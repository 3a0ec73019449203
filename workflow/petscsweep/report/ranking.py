"""A contest's outcome in words and columns."""

from petscsweep.analysis.best import Contest
from petscsweep.analysis.rows import Row, settings
from petscsweep.model.states import Status
from petscsweep.report.formats import Record
from petscsweep.text import joined


def outcome_record(contest: Contest) -> Record:
    winner, second, reuse = contest.winner, contest.runner_up, contest.with_reuse()
    return {
        "time": winner.row.time,
        "time_to_solution": winner.time if contest.counts_set_up else None,
        "setup_time": winner.row.setup_time,
        "converged": winner.row.converged,
        "runner_up": second and settings(second.row, contest.axes),
        "runner_up_time": second and second.time,
        "lead": _lead_in_words(contest),
        "with_reuse": reuse and f"{settings(reuse[0].row, contest.axes)} from {reuse[1]:,} solves",
        "reuse_solves": reuse and reuse[1],
        "left_out": left_out_in_words(contest),
    }


def _lead_in_words(contest: Contest) -> str:
    if not contest.is_decided:
        return "undecided: set-up was not timed"
    if not contest.runner_up:
        return "none: the options were not read" if len(contest.ranking) > 1 else "unopposed"
    return "clear" if contest.is_clear else "within noise"


def left_out_in_words(contest: Contest) -> str | None:
    def why(row: Row) -> str:
        if row.status is Status.FAILED:
            return f"failed ({row.result.reason})"
        if row.status is Status.DONE:
            return "did not converge" if row.fixed_work else "was not held to the same test"
        return f"is {row.status}"

    return joined(f"{settings(row, contest.axes)} {why(row)}" for row in contest.left_out) or None
