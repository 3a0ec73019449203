"""What the report says and plots, and which files it writes."""

import random
import subprocess

import pytest

from building import build
from petsc_printer import report, row, solve
from reports import Page, h200
from support import DIRECT


def reported(work, logs, pattern, *arguments, status=0):
    work.imported(logs, pattern, *arguments, status=status)
    work("report", "old")
    return Page(work.path / "results/old/report.html")


def test_a_real_gpu_study(work):
    folder = h200(work)
    work("report", "h200")
    page = Page(folder / "report.html")
    assert "a fit takes" not in page.text and "No series" not in page.text
    assert "NVIDIA GPUs (model not recorded) and CPUs, with PETSc 3.25.6. Timed: stage 'Timed'" in page.section(
        "case-3"
    )
    assert "ranks_per_gpu=1 takes 0.0376 s for its set-up and one solve of 200 iterations" in page.section("case-1")
    assert {f"{case}-ranks-per-gpu-1" for case in ("ex13", "spmm", "arkimex")} <= page.specs.keys()
    assert "SpMM moves 660 GB/s per GPU, 14% of the hardware's peak" in page.section("bandwidth")
    # A product's time has the rows that it fetches, whichever method fetches them.
    rates = work.json("table", "h200", "--view", "kernels", "--where", "method == 'resident'")
    assert rates[0]["gbs"] > 4 * rates[2]["gbs"]
    assert "peak" not in page.section("latency") and "One of 8 cells" in page.section("findings")
    fit = work.json("table", "h200", "--view", "latency", "--where", "case == 'kernels'")[0]
    mark = page.specs["kernels-latency-1"]["layer"][1]["data"]["values"][0]
    assert (round(mark["x"]), mark["y"]) == (fit["size_80"], pytest.approx(5e6 * fit["latency"]))


def test_the_ideal_lines_and_how_far_it_scales(work):
    def log(ranks, time):
        return solve(time, ranks=ranks, events=[row("MatMult", 10, 8 / ranks), row("VecNorm", 10, time - 8 / ranks)])

    page = reported(work, {str(ranks): log(ranks, time) for ranks, time in ((1, 9), (2, 5), (8, 3))}, "{ranks}")
    assert "38% efficient from 1 rank to 8 in strong scaling, a speedup of 3. It keeps 80% up to 2 ranks." in page.text
    assert [(p["x"], p["y"], p["ideal"]) for p in page.points("old-time-1")] == [(1, 9, 9), (2, 5, 4.5), (8, 3, 1.125)]
    assert [(p["y"], p["ideal"]) for p in page.points("old-speedup-1")] == [(1, 1), (1.8, 2), (3, 8)]
    events = page.points("old-events-1")
    assert [[p["y"] for p in events if p["series"] == name] for name in ("MatMult", "VecNorm")] == [
        [8, 4, 1],
        [1, 1, 2],
    ]


def test_a_part_has_a_file_of_its_own_and_says_what_it_is(work):
    reported(work, {str(nodes): solve(time, ranks=nodes) for nodes, time in ((1, 10), (2, 9), (4, 8))}, "{nodes}")
    folder = work.path / "results/old"
    whole = {path: path.read_bytes() for path in (folder / "report.html", *folder.glob("figures/*"))}
    for choice in (["--where", "nodes > 1"], ["--where", "nodes < 4"], ["--attempt", "1"], ["--stage", "Solve only"]):
        work("report", "old", *choice)
    assert {path: path.read_bytes() for path in (folder / "report.html", *folder.glob("figures/*"))} == whole
    parts = {path: Page(path) for path in folder.glob("report-*.html")}
    ((path, part),) = [item for item in parts.items() if "Only 2 of 3 cells, where nodes > 1" in item[1].text]
    assert len(parts) == 4 and "31% efficient from 1 node to 4" in part.text
    assert "where nodes &gt; 1" in (folder / f"{path.stem}-figures/old-time-1.svg").read_text()
    for output in (folder / "report.html", folder / "scaling.csv"):
        assert "--output" in work("report", "old", "--where", "nodes > 1", "--output", output, status=2).err


def test_the_winner_leads_in_the_whole_and_in_a_part(work):
    times = {"1_gamg": 3, "4_gamg": 2, "1_jacobi": 120, "2_jacobi": 60, "4_jacobi": 30, "4_none": 90}
    logs = {name: solve(time, ranks=int(name[0]), iterations=5) for name, time in times.items()}
    summary = reported(work, logs, "{ranks}_{pc_type}").section("case-1")
    assert "38% efficient from 1 rank to 4" in summary and "Poor scaling: 38% at ranks=4, pc_type=gamg" in summary
    work("report", "old", "--where", "pc_type != 'gamg'", "--output", "part.html")
    cells = Page(work.path / "part.html").data["cells"].values()
    assert [name for _, _, name, words in cells if words.get("fastest") == "true"] == ["ranks=4, pc_type=jacobi"]


def test_no_speed_is_claimed_over_another_problem(work):
    for name, grid in (("large", 200), ("small", 50)):
        axpy = row("VecAXPY", 10, 0.1, flop=20 * grid**2)
        work.imported({"1": solve(grid, events=[axpy], options=[f"-da_grid_x {grid}"])}, "{ranks}", name=name)
    work("report", "large", "small")
    summary = Page(work.path / "large-and-small.html").section("case-1")
    assert "solve problems of different sizes" in summary and "as fast" not in summary
    assert work.json("compare", "large", "small")[0]["unlike_in"] == "unknowns"


def test_any_axis_name_and_any_folder_give_a_report(work):
    work.path = work.path / "two\nlines"
    work.path.mkdir()
    work.results = work.path / "results/study"
    (work.path / "log").write_text(solve(1))
    case = {"command": ["sh", "-c", "cat log", "{pair}"], "sweep": {"ranks": 1, "pair": [1, "no\u00a0break"]}}
    work.study(site=DIRECT, repeats=1, cases={"app": case})
    work.run()
    commands = [own["commands"][0]["text"] for own in Page(work.results / "report.html").evidence().values()]
    assert len(commands) == 2 and any("'no\u00a0break'" in text for text in commands)
    assert "Performance Summary" in subprocess.check_output(["bash", "-c", commands[0]], text=True)


def test_each_error_is_a_finding_of_its_own(work):
    errors = {"a": "Zero pivot in row 3", "b": "Unknown type", "c": "Unknown type"}
    logs = {f"1_{tag}": f"[0]PETSC ERROR: {text}\n" for tag, text in errors.items()} | {"1_d": solve(1)}
    page = reported(work, logs, "{ranks}_{tag}", status=1)
    assert "3 of 4 cells failed in 2 ways. The commonest is petsc-error: Unknown type." in page.text
    assert "Unknown type One of 2 cells" in page.text and "Zero pivot in row 3 In tag=a" in page.text


@pytest.mark.parametrize(
    ("slower", "words"), [(5.7, "is 5.70 times as fast as the next"), (1.2, "cannot tell it from")]
)
def test_single_runs_show_a_large_lead_and_no_small_one(work, slower, words):
    logs = {"1_gamg": solve(1, iterations=5), "1_none": solve(slower, iterations=50)}
    assert words in reported(work, logs, "{ranks}_{pc_type}").section("case-1")


def test_the_ranking_parts_set_up_from_solve(work):
    def log(set_up, solving):
        return report({"Main Stage": (99, [row("PCSetUp", 1, set_up), row("KSPSolve", 1, solving)])})

    page = reported(work, {"lu": log(8, 1), "icc": log(1, 4)}, "{pc_type}")
    assert [(p["bar"], p["part"], p["seconds"]) for p in page.points("old-ranking-1")] == [
        ("pc_type=icc", "set-up", 1), ("pc_type=icc", "solve", 4), ("pc_type=lu", "set-up", 8), ("pc_type=lu", "solve", 1),
    ]  # fmt: skip


@pytest.mark.xdist_group("tutorials")
def test_every_bar_is_the_whole_metric_with_little_left_unnamed(work, tutorials):
    kinds = {"ranks": 1, "-pc_type": ["jacobi", "bjacobi", "gamg", "hypre"]}
    cases = {
        "linear": {"command": [str(tutorials / "ksp45")], "options": {"-da_refine": 2}, "sweep": kinds},
        "newton": {"command": [str(tutorials / "snes19")], "options": {"-da_refine": 3}, "sweep": kinds},
    }
    work.study(site="local", repeats=1, cases=cases)
    work.run()
    evidence = Page(work.results / "report.html").evidence()
    for cell in work.table():
        parts, events = (
            evidence[cell["cell"]]["profile"],
            {own[1]: float(own[3]) for own in evidence[cell["cell"]]["events"]},
        )
        assert sum(parts.values()) == pytest.approx(float(cell["time"])) and parts["other"] < 0.4 * float(cell["time"])
        assert parts["PCApply"] == pytest.approx(events["PCApply"], rel=0.1)
        assert ("MatMult" in parts) == (cell["pc_type"] != "gamg") and ("Jacobian" in parts) == (
            cell["case"] == "newton"
        )


def test_two_machines_share_their_axes(work):
    for name, scale in (("alpha", 1), ("beta", 3)):
        logs = {str(nodes): solve(scale * 8 / nodes, ranks=nodes, host=name) for nodes in (1, 2)}
        work.imported(logs, "{nodes}", name=name)
    assert "Wrote alpha-and-beta.html" in work("report", "alpha", "beta").out
    page = Page(work.path / "alpha-and-beta.html")
    assert [(p["series"], p["x"], p["y"]) for p in page.points("alpha_and_beta-time-1")] == [
        ("results=alpha", 1, 8), ("results=alpha", 2, 4), ("results=beta", 1, 24), ("results=beta", 2, 12),
    ]  # fmt: skip
    assert "alpha is 3.00 times as fast as beta at nodes=2" in page.text and "beta is slower in 2" in page.text
    links = [work.path / own["logs"][0]["url"] for own in page.evidence().values()]
    assert len(set(links)) == 4 and all(link.exists() for link in links)
    assert not (work.path / "results/alpha/report.html").exists()
    work.imported({"4": solve(7, ranks=4)}, "{nodes}", name="gamma")
    work("report", "alpha", "gamma")
    assert [p["x"] for p in Page(work.path / "alpha-and-gamma.html").points("alpha_and_gamma-time-1")] == [1, 2, 4]
    assert "given twice" in work("report", "alpha", "results/alpha", status=2).err


def test_the_trend_has_each_labelled_attempt_once(work):
    work.command("app", "cat log")
    work.study(site=DIRECT, repeats=1, cases={"app": {"command": "app", "sweep": {"ranks": 1}}})
    (work.path / "log").write_text(solve(3))
    work.run("--label", "zebra")
    work.run("--label", "same-again", "--keep-stale")
    (work.path / "log").write_text(solve(5))
    work("rerun", "study.yaml", "--where", "ranks == 1", "--label", "ant")
    assert [(p["x"], p["y"]) for p in Page(work.results / "report.html").points("app-trend-1")] == [
        ("zebra", 3),
        ("ant", 5),
    ]
    work("report", "study@zebra", "study@ant", "--output", "both.html")
    assert [(p["series"], p["x"]) for p in Page(work.path / "both.html").points("app-results-1")] == [
        ("study@zebra", 3),
        ("study@ant", 5),
    ]


def test_a_big_study_links_to_its_logs(work):
    noise = random.Random(0)
    logs = {f"1_{n}": noise.randbytes(100_000).hex() + "\n" + solve(1) for n in range(25)}
    logs = [own["logs"][0] for own in reported(work, logs, "{ranks}_{tag}").evidence().values()]
    assert 0 < sum(own["text"] is None for own in logs) < 25
    assert all((work.path / "results/old" / own["url"]).exists() for own in logs)


SAYS = r"""
char line[99] = "", deck[99] = ""; fgets(line, 99, stdin); fgets(deck, 99, fopen("deck.txt", "r"));
FILE *said = fopen(getenv("SAID"), "a");
fprintf(said, "%s|%s|%s|%s|%s|%s", getenv("SITE"), getenv("BUILD"), getenv("OWN"), getenv("OMP_NUM_THREADS"), line, deck);
fclose(said)
"""


def test_the_command_repeats_a_run_and_leaves_the_results_alone(work, petsc):
    work.path = work.path / "it's $ü"
    work.results = work.path / "results/study"
    build(petsc, work.path / "app", SAYS)
    for name in ("deck.txt", "answers"):
        (work.path / name).write_text(name)
    case = {
        "command": "./app deck.txt", "stdin": "answers", "workdir": "per-run",
        "env": {"OWN": "a 'b'\tc", "SAID": "{run_dir}/said"}, "sweep": {"ranks": 1, "build": ["old", "new"]},
    }  # fmt: skip
    builds = {name: {"setup": [f"export BUILD={name}"]} for name in ("old", "new")}
    work.study(site={"extends": "local", "setup": ["export SITE=ours"]}, builds=builds, repeats=1, cases={"app": case})
    work.run()
    before = {path: path.stat().st_mtime_ns for path in work.results.rglob("*")}
    (cell,) = [own for own in Page(work.results / "report.html").evidence().values() if "build=new" in own["settings"]]
    by_hand, again = (own["text"] for own in cell["commands"])
    printed = subprocess.check_output(
        ["bash", "-c", by_hand], cwd="/", env={"PATH": "/usr/bin:/bin", "OMP_NUM_THREADS": "7"}, text=True
    )
    (said,) = work.path.glob("repeat.*/said")
    assert "PETSc Performance Summary" in printed and said.read_text() == "ours|new|a 'b'\tc|1|answers|deck.txt"
    assert {path: path.stat().st_mtime_ns for path in work.results.rglob("*")} == before

    work.command("petscsweep", f'exec {DIRECT["python"]} -m petscsweep "$@"')
    work("-c", f"cd /; {again}", program=("bash",))
    assert [own["attempts"] for own in work.table()] == ["1", "2"]
