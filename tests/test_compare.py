"""Comparisons: their test and its power, their metric, and what they refuse."""

import random
import shutil
from collections import Counter

import numpy as np
import pytest
from scipy.stats import ttest_ind

from petsc_printer import report, row, solve
from petscsweep.analysis.significance import changes
from support import DATA


def side(times, slow=0):
    return [solve(time, events=[row("MatMult", 1, time - 1 - slow), row("VecNorm", 1, 1 + slow)]) for time in times]


def import_sides(work, before, after, status=0):
    for name, cells in (("a", before), ("b", after)):
        logs = {f"1_{tag}_{n}": log for tag, runs in cells.items() for n, log in enumerate(runs)}
        work.imported(logs, "{ranks}_{tag}_{repeat}", name=name, status=status if name == "b" else 0)


def test_compare_two_studies(work):
    tight = side([10, 10.1, 10.2])
    cells = {
        "same": (tight, side([10.05, 10.1, 10.3]), "same"),
        "slow": (tight, side([13, 13.13, 13.2], slow=3), "slower"),
        "outlier": (tight, side([20, 20.2, 31]), "slower"),
        "wide": (side([8, 11, 14]), side([7, 11.2, 16]), "unsure"),
        "once": (side([10]), side([8]), "unsure"),
        "tenfold": (side([30]), side([3]), "faster"),
        "gone": (side([5]), [], "only in A"),
        "broke": (side([5]), ["[0]PETSC ERROR: Out of memory.\n"], "failed in B"),
    }
    import_sides(work, *({tag: cell[n] for tag, cell in cells.items()} for n in (0, 1)), status=1)
    found = {record["cell"][4:]: record for record in work.json("compare", "a", "b")}
    assert {tag: record["verdict"] for tag, record in found.items()} == {tag: cell[2] for tag, cell in cells.items()}
    slow = found["slow"]
    interval = ttest_ind(np.log([13, 13.13, 13.2]), np.log([10, 10.1, 10.2])).confidence_interval(0.9)
    assert [slow["change"], slow["change_low"], slow["change_high"]] == pytest.approx([0.3, *np.expm1(interval)])
    assert slow["events"] == "VecNorm +3 s" and slow["metric"] == "KSPSolve in stage 'Solve only'"
    gates = [("slow", "10%", 1), ("slow", "35%", 0), ("outlier", "10%", 1), ("same", "1%", 0), ("broke", "50%", 1)]
    for tag, threshold, status in gates:
        work("compare", "a", "b", "--where", f"tag == '{tag}'", "--fail-above", threshold, status=status)


def simulate(factor, cells_at_once, noise=lambda draw: 0.05, repeats=3):
    """The share of each verdict among 10,000 cells."""
    draw, verdicts = random.Random(11), Counter()
    for _ in range(10_000 // cells_at_once):
        spreads = [noise(draw) for _ in range(cells_at_once)]
        pairs = [[[mean * draw.lognormvariate(0, s) for _ in range(repeats)] for mean in (1, factor)] for s in spreads]
        verdicts.update(change.verdict for change in changes(pairs))
    return Counter({verdict: count / 10_000 for verdict, count in verdicts.items()})


@pytest.mark.parametrize("cells_at_once", [1, 10, 100])
def test_power_and_false_alarms_at_five_percent_noise_and_three_runs(cells_at_once):
    regressed, unchanged = simulate(1.2, cells_at_once), simulate(1, cells_at_once)
    assert regressed["slower"] >= 0.9 and regressed["same"] < 0.001
    assert unchanged["slower"] + unchanged["faster"] <= 0.05


def test_quiet_cells_do_not_make_alarms_of_noisy_ones():
    unchanged = simulate(1, 50, noise=lambda draw: draw.choice([0.005, 0.02, 0.1]))
    assert unchanged["slower"] + unchanged["faster"] <= 0.05


def test_a_regression_in_a_stage_with_no_flop(work):
    logs = [DATA / f"cases/stage-by-flop/{name}.log" for name in ("before", "after")]
    assert "all of stage 'Pressure'" in work("compare", *logs, "--fail-above", "10%", status=1).out
    (record,) = work.json("compare", *logs)
    assert (record["verdict"], record["events"]) == ("slower", "stage Pressure +1.95 s")
    assert record["total_change"] == pytest.approx(2.541 / 0.6324 - 1)


def test_the_metric_is_chosen_from_the_logs_of_both_sides(work):
    before = report({"Main Stage": (9, []), "Poisson": (4, [row("KSPSolve", 1, 3)])})
    import_sides(work, {"x": [before]}, {"x": [report({"Main Stage": (9, []), "Poisson": (6, [])})]})
    (record,) = work.json("compare", "a", "b")
    assert (record["time_a"], record["time_b"], record["metric"]) == (4, 6, "stage 'Poisson'")
    assert work.json("table", "a")[0]["time"] == 3


def test_a_solver_that_stops_converging_is_no_speedup(work):
    stopped = "Linear solve did not converge due to DIVERGED_ITS iterations 5\n" + solve(1)
    import_sides(work, {"x": [solve(9, iterations=40)]}, {"x": [stopped]})
    assert work.json("compare", "a", "b", "--fail-above", "10%", status=1)[0]["verdict"] == "not converged in B"


def test_compare_attempts_and_logs(work):
    work.imported({"1": solve(10)}, "{ranks}")
    work.imported({"1": solve(15)}, "{ranks}")
    assert work.json("compare", "old@1", "old@2")[0]["change"] == 0.5
    one, two = (DATA / f"h200/spmm_cuda_ranks{ranks}.txt" for ranks in (1, 2))
    (record,) = work.json("compare", one, two, "--fail-above", "10%", status=1)
    assert record["change"] == pytest.approx(0.22991 / 0.030679 - 1) and record["events"].startswith("MatDenseCopyFrom")


def test_runs_are_not_compared_with_themselves(work):
    work.behaving("a", "b")
    work.run()
    shutil.copytree(work.results, work.path / "results/copy")
    log = next(work.results.glob("cells/*/*.out"))
    for pair in (("study", "study"), ("study", "study.yaml"), ("study@1", "study"), ("study", "copy"), (log, log)):
        assert "both the same runs" in work("compare", *pair, status=2).err
    work("rerun", "study.yaml", "--where", "how == 'b'")
    assert [record["verdict"] for record in work.json("compare", "study@1", "study")] == ["same runs", "unsure"]


def test_more_repeats_do_not_reopen_an_earlier_attempt(work):
    work.behaving("a")
    work.run()
    work("rerun", "study.yaml", "--where", "true")
    work.behaving("a", repeats=2)
    work.run()
    assert work.json("compare", "study@1", "study@2")[0]["change"] == 0


def test_a_gate_that_compared_nothing_does_not_pass(work):
    work.imported({"1": "[0]PETSC ERROR: Out of memory.\n"}, "{ranks}", name="a", status=1)
    work.imported({"1": solve(1)}, "{ranks}", name="b")
    assert "no cell has a time on both sides" in work("compare", "a", "b", "--fail-above", "10%", status=2).err


def test_compare_says_when_the_runs_are_unlike(work):
    logs = [DATA / f"h200/ex13_cuda_{name}.txt" for name in ("refine5_ranks1", "refine4_ranks1_untimed")]
    assert work.json("compare", *logs)[0]["unlike_in"] == "unknowns, -log_view_gpu_time"
    import_sides(work, {"x": [solve(1, version="3.24.0")]}, {"x": [solve(1)]})
    assert work.json("compare", "a", "b")[0]["unlike_in"] == "build (PETSc 3.24.0 and 3.25.6)"
