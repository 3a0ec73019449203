"""Existing logs as a results folder."""

import shutil

import pytest

from petsc_printer import solve
from petscsweep import load_results
from petscsweep.locate import find_results
from petscsweep.measure.reader import Reader
from support import DATA, SHARED_LOGS, needs_shared_logs


@needs_shared_logs
def test_the_perlmutter_series(work):
    logs = sorted(SHARED_LOGS.glob("public/rdycore_perlmutter_cuda*"))
    result = work(
        "import", "rdycore", "--pattern", "rdycore_perlmutter_cuda_{nodes}node.log", "--event", "TSStep", *logs
    )
    assert "cudabuild_cpurun" in result.err and "strong scaling of TSStep" in result.out
    rows = work.table(name="rdycore")
    assert [(row["nodes"], row["ranks"]) for row in rows] == [("1", "4"), ("2", "8"), ("4", "16")]
    assert (
        float(rows[1]["efficiency"]) == pytest.approx(631.91 / 525.81 / 2) and "no-gpu-aware-mpi" in rows[1]["findings"]
    )


def test_a_timed_log_becomes_its_untimed_twins_kernel_run(work):
    logs = sorted(DATA.glob("h200/ex13_cuda_*"))
    work("import", "h200", "--pattern", "ex13_{backend}_refine{refine}_ranks{ranks}*.txt", *logs)
    rows = {(row["refine"], row["ranks"]): row for row in work.table(name="h200")}
    assert (rows["4", "1"]["time"], rows["4", "1"]["runs"], rows["4", "1"]["unknowns"]) == ("0.075363", "1", "250047")
    assert (
        rows["4", "4"]["baseline"] == rows["4", "4"]["cell"]
    )  # it was slowed by -log_view_gpu_time, and its sibling not
    kernels = work.json("table", "h200", "--view", "kernels", "--where", "refine == 4 and ranks == 1")
    calls = {kernel["event"]: kernel["time_per_call"] for kernel in kernels}
    assert (
        calls["VecAXPY"] == pytest.approx(1.1309e-2 / 802) and calls["MatMult"] is None
    )  # DMPlex's products are in it


def test_sharing_is_found_among_imported_siblings(work):
    work("import", "h200", "--pattern", "ex13_cuda_refine4_ranks{ranks}.txt", DATA / "h200")
    assert ["gpu-sharing" in row["findings"] for row in work.table(name="h200")] == [False, True]


def test_a_changed_log_starts_an_attempt_and_a_new_one_joins_it(work):
    logs = {"r1_a.txt": solve(8), "r2_a.txt": solve(5, ranks=2)}
    work.imported(logs, "r{ranks}_{repeat}.txt")
    assert {path.name: path.read_text() for path in (work.path / "old-logs").iterdir()} == logs
    (work.path / "old-logs/r1_a.txt").unlink()
    rows = work.imported({"r1_b.txt": solve(10), "r2_a.txt": solve(4.5, ranks=2)}, "r{ranks}_{repeat}.txt")
    assert [(row["time"], row["runs"], row["attempts"]) for row in rows] == [("9.0", "2", "1"), ("4.5", "1", "2")]
    assert [float(event["time"]) for event in work.table("events.csv", "old")] == [8, 10, 4.5]
    assert work.json("table", "old", "--attempt", "1")[1]["time"] == 5


def test_an_option_that_differs_becomes_an_axis(work):
    logs = {
        f"{ranks}.log": solve(1, ranks=ranks, options=[f"-pc_type {pc}"])
        for ranks, pc in ((1, "ilu"), (2, "ilu"), (4, "gamg"))
    }
    rows = work.imported(logs, "{ranks}.log")
    assert [(row["pc_type"], row["efficiency"]) for row in rows] == [("ilu", "1.0"), ("ilu", "0.5"), ("gamg", "1.0")]
    assert work.imported(logs, "{ranks}.log", "--ignore-option", "pc_type", name="lax")[2]["efficiency"] == "0.25"


def test_failed_runs_stay_visible(work):
    logs = {
        "1.log": solve(1),
        "2.log": solve(1, ranks=1),
        "4.log": "slurmstepd: *** JOB 1 CANCELLED DUE TO TIME LIMIT ***\n",
    }
    rows = work.imported(logs, "{ranks}.log", status=1)
    assert [row["reason"] for row in rows] == ["", "wrong-rank-count", "timeout"]


@pytest.mark.parametrize(
    ("name", "pattern", "message"),
    [("x", "{nodes}.txt", "no file matches"), ("x", "{a b}.log", "plain name"), ("../x", "{ranks}.log", "cannot name")],
)
def test_bad_requests_write_nothing(work, name, pattern, message):
    (work.path / "1.log").write_text(solve(1))
    assert message in work("import", name, "--pattern", pattern, "1.log", status=2).err
    assert not (work.path / "results").exists()


def test_frames_match_the_files(work):
    work.imported({"1.log": solve(8, unknowns=50), "2.log": solve(5, ranks=2, unknowns=50)}, "{ranks}.log")
    results = load_results(work.path / "results/old")
    assert results.scaling.efficiency.tolist() == [1, 0.8] and results.rows[1].speedup == 1.6
    assert list(results.events.columns) == list(work.table("events.csv", "old")[0])
    assert results.events.groupby("ranks").time.sum().to_dict() == {1: 8, 2: 5}


@pytest.mark.parametrize("archive", sorted(DATA.glob("results-format-*.tar.gz")), ids=lambda path: path.name)
def test_results_of_every_released_format_open_whole(work, archive):
    shutil.unpack_archive(archive, work.path / "results", filter="data")
    (folder,) = (work.path / "results").iterdir()
    stored = work.table(name=folder.name)
    (folder / "scaling.csv").unlink()
    work("table", folder.name)
    for now, then in zip(work.table(name=folder.name), stored, strict=True):
        assert (now["cell"], now["status"]) == (then["cell"], then["status"])
        numbers = ("unknowns", "iterations", "runs", "time", "time_min", "time_max", "efficiency")
        assert [float(now[key]) for key in numbers] == [float(then[key]) for key in numbers]


def test_the_study_that_ran_on_an_h200(work):
    shutil.unpack_archive(DATA / "results-format-1.tar.gz", work.path / "results", filter="data")
    rows = {(row.cell.case, *row.cell.params.values()): row for row in load_results(work.path / "results/h200").rows}
    codes = {key: {f.code for f in row.findings if f.severity == "warning"} for key, row in rows.items()}
    assert codes["spmm", 1, "poisson:100", 2, "petsc", "cuda"] == {"gpu-copies", "gpu-sharing"}
    assert codes["spmm", 1, "poisson:100", 1, "petsc", "cuda"] == codes["ex13", 1, 5, 1, "cuda"] == set()
    reader = Reader(*find_results(str(work.path / "results/h200")))
    reader.snapshot()
    assert reader.annex(rows["ex13", 1, 4, 4, "cuda"].cell).placement.summary.count("GPU 0000:00:06.0") == 4
    fits = {
        fit["event"]: fit for fit in work.json("table", "h200", "--view", "latency", "--where", "case == 'kernels'")
    }
    assert 5e-6 < fits["VecAXPY"]["latency"] < 30e-6 and 1e6 < fits["VecAXPY"]["half_size"] < 4e6
