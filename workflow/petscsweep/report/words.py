"""Plain words, with units, for columns and amounts. CSV, JSON and the terminal keep the columns' own names."""

from petscsweep.text import counted

UNITS = {"nodes": "node", "gpus": "GPU", "ranks": "rank"}
SIZE_TITLES = {"nodes": "Nodes", "gpus": "GPUs", "ranks": "MPI ranks"}

_HEADINGS = {
    "status": "Status",
    "reason": "Why it failed",
    "converged": "Converged",
    "unknowns": "Unknowns",
    "unknowns_per_gpu": "Unknowns per GPU",
    "iterations": "Iterations",
    "runs": "Runs",
    "time": "Time (s)",
    "time_min": "Shortest (s)",
    "time_max": "Longest (s)",
    "time_low": "Interval from (s)",
    "time_high": "Interval to (s)",
    "time_per_iteration": "Time per iteration (s)",
    "setup_time": "Set-up (s)",
    "total_time": "Whole run (s)",
    "jacobian_time": "Jacobian (s)",
    "solve_time": "Linear solves (s)",
    "speedup": "Speedup",
    "efficiency": "Efficiency",
    "efficiency_per_iteration": "Efficiency per iteration",
    "rate": "Unknowns per second",
    "rate_per_gpu": "Unknowns per second per GPU",
    "best": "Fastest",
    "findings": "Findings",
    "event": "Event",
    "calls": "Calls",
    "size": "Unknowns per call",
    "time_per_call": "Time per call (s)",
    "gbs": "Bandwidth (GB/s)",
    "per": "Per",
    "share_of_peak": "Of the hardware's peak",
    "span": "Problems",
    "sizes": "Sizes fitted",
    "latency": "Latency (s)",
    "half_size": "Unknowns for half the rate",
    "size_80": "Unknowns for 80% of it",
    "residual": "Error of the fit",
    "remark": "Remark",
    "time_to_solution": "Time to solution (s)",
    "runner_up": "Next fastest",
    "runner_up_time": "Its time (s)",
    "lead": "The lead is",
    "with_reuse": "With one set-up for many solves",
    "left_out": "Left out",
    "rank": "Place",
    "options": "Options",
    "option": "Option",
    "winner": "The winner's value",
    "matters": "Matters",
    "others_tried": "Others tried",
    "best_other": "Best other value",
    "slower_by": "Which is slower by",
    "cell": "Cell",
    "severity": "Severity",
    "code": "Finding",
    "message": "What was seen",
    "time_a": "Time of A (s)",
    "time_b": "Time of B (s)",
    "change": "Change",
    "change_low": "At least",
    "change_high": "At most",
    "verdict": "Verdict",
    "total_change": "Change of the whole run",
    "events": "Events behind it",
    "unlike_in": "Also differs in",
    "metric": "Timed",
}


def heading(column: str) -> str:
    """An axis keeps its name, which is the word that the study, --where and the report's filter know it by."""
    return _HEADINGS.get(column, column)


def rounded(number: float) -> str:
    """To three digits, with no exponent."""
    number = float(f"{number:.3g}")
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.12f}".rstrip("0").rstrip(".")


def seconds(time: float) -> str:
    return f"{rounded(time)} s" if time >= 1e-3 or not time else f"{rounded(time * 1e6)} µs"


def size_in_words(size: int, axis: str) -> str:
    return counted(size, UNITS[axis])


def listed(texts: list[str], most: int = 5) -> str:
    """As in a sentence: a, b and c."""
    if len(texts) > most:
        return f"{', '.join(texts[: most - 1])} and {len(texts) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
