"""Efficiencies, fits and comparisons, against values worked out by hand or by numpy and scipy."""

import csv
import io
import random

import numpy as np
import pytest
from scipy.stats import binom

from petsc_printer import report, row, solve
from petscsweep.analysis.latency import fit_latency
from petscsweep.analysis.medians import median_interval
from reports import Page
from support import DATA

DEAD = "[0]PETSC ERROR: Out of memory.\n"


def numbers(rows, column):
    return [float(row[column]) if row[column] else None for row in rows]


def test_strong_scaling_from_the_smallest_size_that_finished(work):
    logs = {
        "1_a": DEAD,
        "2_a": solve(10, ranks=2),
        "2_b": solve(12, ranks=2),
        "2_c": solve(20, ranks=2),
        "8_a": solve(4, ranks=8),
    }
    rows = work.imported(logs, "{ranks}_{repeat}", status=1)
    assert numbers(rows, "time") == [None, 12, 4] and numbers(rows, "speedup") == [None, 1, 3]
    assert numbers(rows, "efficiency") == [None, 1, 0.75]
    assert {row["baseline"] for row in rows} == {rows[1]["cell"]}
    assert [row["noisy"] for row in rows] == ["", "true", "false"]


def test_weak_scaling_is_corrected_for_the_true_size_and_given_per_iteration(work):
    logs = {"1": solve(2, unknowns=1000, iterations=10), "8": solve(5, ranks=8, unknowns=10_000, iterations=20)}
    rows = work.imported(logs, "{ranks}", "--scaling", "weak")
    # (10000 / (5 x 8)) / (1000 / 2) = 0.5, and each iteration takes 0.25 s against 0.2.
    assert numbers(rows, "efficiency") == [1, 0.5] and numbers(rows, "efficiency_per_iteration") == pytest.approx(
        [1, 1]
    )
    assert numbers(
        work.imported({"1": solve(2), "8": solve(5, ranks=8)}, "{ranks}", "--scaling", "weak", name="w"), "efficiency"
    ) == [1, 0.4]


@pytest.mark.parametrize("difference", [{"version": "3.24.0"}, {"host": "frontier7"}, {"unknowns": 99}], ids=str)
def test_a_series_never_mixes_builds_machines_or_problems(work, difference):
    logs = {
        "1": solve(8, unknowns=10),
        "2": solve(4, ranks=2, unknowns=10, host="node2"),
        "4": solve(1, ranks=4, **{"unknowns": 10} | difference),
    }
    rows = work.imported(logs, "{ranks}")
    assert numbers(rows, "speedup") == [1, 2, 1] and "split-series" in rows[2]["findings"]


def test_any_stage_or_event_can_be_the_metric(work):
    work.imported(
        {"1": solve(8, events=[row("MatMult", 4, 6)]), "2": solve(5, ranks=2, events=[row("MatMult", 4, 2)])}, "{ranks}"
    )
    assert [r["speedup"] for r in work.json("table", "old", "--event", "MatMult")] == [1, 3]
    assert [r["time"] for r in work.json("table", "old", "--stage", "Main Stage")] == [1, 1]
    assert "did you mean MatMult" in work("table", "old", "--event", "MatMul", status=2).err
    assert numbers(work.table(name="old"), "time") == [8, 5]


@pytest.fixture
def grid(work):
    times = {(4, 1): 3, (4, 2): 2, (5, 1): 20, (5, 2): 25, (6, 1): 90}
    logs = {
        f"1_{r}_{k}_{n}": solve(t + n / 10, ranks=k, unknowns=8**r) for (r, k), t in times.items() for n in (-1, 0, 1)
    }
    work.imported(logs | {"1_6_2_0": DEAD}, "{gpus}_{refine}_{ranks_per_gpu}_{repeat}", status=1)


def test_pivot_best_and_static_views(work, grid):
    pivot = work.json("table", "old", "--pivot", "refine", "ranks_per_gpu")
    assert [[r["refine"], r["ranks_per_gpu=1"], r["ranks_per_gpu=2"]] for r in pivot] == [
        [4, 3, 2],
        [5, 20, 25],
        [6, 90, "out-of-memory"],
    ]
    assert [(r["refine"], r["ranks_per_gpu"], r["lead"]) for r in work.json("table", "old", "--view", "best")] == [
        (4, 2, "clear"),
        (5, 1, "clear"),
        (6, 1, "unopposed"),
    ]
    static = work.json("table", "old", "--view", "static")
    assert [r["rate_per_gpu"] for r in static if r["ranks_per_gpu"] == 1] == [8**4 / 3, 8**5 / 20, 8**6 / 90]


def test_text_stays_text_in_every_format(work):
    work.imported({"1_=cmd|a_b&{c}%$": solve(1), "1_plain": solve(2)}, "{ranks}_{tag}")
    assert r"=cmd\textbar{}a\_b\&\{c\}\%\$ &" in work("table", "old", "--format", "latex").out
    assert r"| =cmd\|a_b\&{c}%\$ |" in work("table", "old", "--format", "markdown").out
    assert next(csv.DictReader(io.StringIO(work("table", "old", "--format", "csv").out)))["tag"] == "'=cmd|a_b&{c}%$"
    assert work.table("events.csv", "old")[0]["tag"].startswith("'=") and work.json("table", "old")[0]["tag"][0] == "="


@pytest.mark.parametrize("count", range(1, 40))
def test_the_interval_of_a_median(count):
    outside = max((k for k in range(count) if binom.cdf(k, count, 0.5) <= 0.025), default=0)
    assert median_interval(range(count)) == (outside, count - 1 - outside)


def test_the_fit_is_least_squares_on_relative_residuals():
    draw = random.Random(5)
    points = [(n, (1e-5 + n / 1e11) * draw.uniform(0.9, 1.1)) for n in (1e3, 1e4, 1e5, 1e6, 1e7, 1e8)]
    slope, latency = np.polyfit(*zip(*points, strict=True), 1, w=[1 / time for _, time in points])
    fit = fit_latency(points)
    assert [fit.latency, fit.rate, fit.half_size, fit.size_80] == pytest.approx(
        [latency, 1 / slope, latency / slope, 4 * latency / slope]
    )


@pytest.mark.parametrize(
    ("points", "remark"),
    [
        ([(1e3, 1e-5), (1e8, 1e-3)], "3 or more sizes"),
        ([(n, 1e-5 + n / 1e11) for n in (1e2, 1e3, 1e4)], "add larger"),
        ([(n, 1e-5 + n / 1e11) for n in (1e8, 1e9, 1e10)], "add smaller"),
        ([(1e3, 1e-5), (1e4, 9e-4), (1e5, 2e-5), (1e6, 1e-2)], "do not follow"),
    ],
)
def test_a_fit_is_not_stretched_past_its_data(points, remark):
    fit = fit_latency(points)
    assert remark in fit.remark and fit.half_size is None and fit.size_80 is None


def test_kernel_rates_and_the_latency_view(work):
    def log(n):
        gpu = (1000, 0, 0, 0, 0, 100)
        axpy = row("VecAXPY", 100, 100 * (1e-5 + n / 5e10), flop=200 * n, gpu=gpu)
        product = row("MatMult", 50, 50 * (2e-5 + n / 1e10), flop=50 * 13 * n, gpu=gpu)  # seven nonzeros a row
        return solve(100, unknowns=n, events=[axpy, product], gpu=True)

    work.imported({f"1_{level}": log(10**level) for level in (3, 4, 5, 6, 7)}, "{gpus}_{refine}", "--site", "frontier")
    product, axpy = work.json("table", "old", "--view", "kernels", "--where", "refine == 7")
    assert [axpy["time_per_call"], axpy["gbs"], axpy["share_of_peak"]] == pytest.approx(
        [2.1e-4, 0.24 / 2.1e-4, 0.24 / 2.1e-4 / 1600]
    )
    assert product["gbs"] == pytest.approx((12 * 7 + 12 + 8) * 1e7 / 1.02e-3 / 1e9)
    fit = work.json("table", "old", "--view", "latency")[1]
    assert [fit[key] for key in ("latency", "gbs", "half_size", "size_80")] == pytest.approx(
        [1e-5, 1200, 5e5, 2e6], rel=1e-3
    )


def profile_in(work, log):
    work.imported({"1": log}, "{ranks}")
    work("report", "old")
    (cell,) = Page(work.path / "results/old/report.html").evidence().values()
    return {name: round(seconds, 3) for name, seconds in cell["profile"].items() if seconds > 1e-9}


@pytest.mark.parametrize(
    ("events", "parts"),
    [
        (
            {"SNESSolve": 10, "KSPSolve": 5, "MatMult MF": 3, "SNESFunctionEval": 3, "SNESJacobianEval": 1, "PCSetUp": 4, "PCApply": 4.5},
            {"PCSetUp": 4, "Jacobian": 1, "PCApply": 4.5, "rest of KSPSolve": 0.5},
        ),
        ({"KSPSolve": 10, "PCApply": 10, "PCSetUp": 9}, {"PCSetUp": 9, "PCApply": 1}),
        ({"TaoSolve": 10, "TaoTermHessEval": 6, "TaoTermObjGrad": 1}, {"Hessian": 6, "objective and gradient": 1, "other": 3}),
        ({"KSPSolve": 10, "MatMult": 9, "VecAXPY": 6}, {}),
    ],
    ids=["matrix-free", "set up on first use", "optimiser", "a shell matrix that calls kernels"],
)  # fmt: skip
def test_the_parts_of_a_time_count_nested_events_once(work, events, parts):
    rows = [row(name, 1, time) for name, time in events.items()]
    assert profile_in(work, report({"Main Stage": (10, rows)})) == parts


def test_the_parts_of_a_real_gpu_solve(work):
    parts = profile_in(work, (DATA / "h200/ex13_cuda_refine5_ranks1.txt").read_text())
    # The log's kernels add up to 3% more than its KSPSolve, so MatMult's 0.22748 s is scaled down with the rest.
    assert sum(parts.values()) == pytest.approx(0.31386, abs=0.001) and parts["MatMult"] == 0.22
