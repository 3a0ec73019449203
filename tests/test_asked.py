"""A run is the one that its cell asked for, and a good run is not thrown away."""

import random
import re

import pytest

from building import SOLVER, compile_c
from petsc_printer import report, row, solve
from petscsweep import read_log
from petscsweep.logs.source import BLOCK, read_blocks
from support import DATA, DIRECT


@pytest.fixture
def app(work, petsc):
    def run(before="", after="", *, command=("./app",), site="local", repeats=1, status=0, sweep=(), **case):
        compile_c(petsc, SOLVER.replace("BEFORE", before).replace("AFTER", after), work.path / "app")
        case = {"command": command, "sweep": {"ranks": 1} | dict(sweep), **case}
        work.study(site=site, repeats=repeats, cases={"app": case})
        work.run(status=status)
        return work.json("table", "study")

    return run


def reports_of(work, row):
    return read_log(next(work.results.glob(f"cells/{row['cell']}/*run1.out")))


def to_solution(report):
    return sum(report.event("Main Stage", name).time for name in ("PCSetUp", "KSPSolve"))


def test_an_axis_beats_an_options_file_which_beats_a_drivers_default(work, petsc):
    (work.path / "base.opts").write_text("-pc_type jacobi\n-ksp_rtol 1e-9\n")
    case = {"options": {"-options_file": "base.opts"}, "sweep": {"ranks": 1, "refine": 1, "-pc_type": ["sor", "gamg"]}}
    work.study(site="local", repeats=1, cases={"ex13": case})
    work.run()
    options = [reports_of(work, row)[0].options for row in work.table()]
    assert [(ran["-pc_type"], ran["-ksp_rtol"]) for ran in options] == [("sor", "1e-9"), ("gamg", "1e-9")]


def test_the_users_own_converged_reason_is_kept(work, app):
    (work.path / "base.opts").write_text("-ksp_converged_reason\n")
    (row,) = app(command=["./app", "-options_file", "base.opts"])
    assert (row["iterations"], row["converged"]) == (1, "yes")


def test_a_program_linked_to_an_old_petsc_is_not_given_a_format_that_it_lacks(work, petsc):
    library = work.path / "libpetsc_real.so.3.13"
    compile_c(petsc, "void old(void) {}", library, "-shared", "-fPIC")
    source = SOLVER.replace("BEFORE", "void old(void); old()").replace("AFTER", "")
    compile_c(petsc, source, work.path / "app", "-x", "none", library)
    work.study(site="local", repeats=1, cases={"app": {"command": ["./app"], "sweep": {"ranks": 1}}})
    work.run()
    (row,) = work.table()
    assert reports_of(work, row)[0].options["-ksp_converged_reason"] is None and row["converged"] == "yes"


def test_a_swept_options_file_beats_the_options(work, app):
    (work.path / "a.opts").write_text("-pc_type none\n")
    (row,) = app(sweep={"-options_file": "a.opts"}, options={"-pc_type": "jacobi"})
    assert reports_of(work, row)[0].options["-pc_type"] == "none"


@pytest.mark.parametrize(
    ("wrapper", "expected", "words"),
    [
        ('exec ./app "$@" -pc_type jacobi', [None, "wrong-options"], "ran with -pc_type jacobi, not none"),
        ("exec ./app -log_view", ["wrong-options"] * 2, "-pc_type none never reached PETSc"),
    ],
)
def test_a_run_whose_option_table_is_not_its_cells_fails(work, app, wrapper, expected, words):
    work.command("wrapper", wrapper)
    rows = app(command=["bin/wrapper"], sweep={"-pc_type": ["jacobi", "none"]}, status=1)
    assert [row["reason"] for row in rows] == expected and words in rows[1]["detail"]


def test_values_that_need_quoting_pass_the_check(app):
    assert len(app(sweep={"-ksp_label": ["a b", "1,2", "it's", "größe", "-1", "", None, "a\\b"]})) == 8


def test_what_setup_exports_is_honoured_and_an_axis_still_wins(work):
    work.env |= {"OMP_NUM_THREADS": "16", "PETSC_OPTIONS": "-from_the_shell"}
    site = DIRECT | {"setup": ["export OMP_NUM_THREADS=3", 'export PETSC_OPTIONS="$PETSC_OPTIONS -ksp_rtol 1e-9"']}
    for sweep in ({"ranks": 1}, {"ranks": 1, "threads": 1}):
        work.behaving(str(len(sweep)), site=site, sweep=sweep)
        work.run()
    seen = [(launch["env"]["OMP_NUM_THREADS"], launch["env"]["PETSC_OPTIONS"].strip()) for launch in work.launches()]
    assert seen == [("3", "-ksp_rtol 1e-9"), ("1", "-ksp_rtol 1e-9")]
    work.study(site=site, cases={"ex13": {"sweep": {"ranks": 1}}})
    assert "setup exports -ksp_rtol" in work("plan", "study.yaml", status=2).err


def test_a_report_printed_in_mid_run_is_not_counted_twice(work, app):
    (row,) = app(after="PetscLogView(PETSC_VIEWER_STDOUT_WORLD); solve()")
    _, last = reports_of(work, row)
    assert row["time"] == pytest.approx(to_solution(last)) and "several-reports" not in row["findings"]
    work("import", "old", "--pattern", "attempt1-run{ranks}.out", work.results / "cells" / row["cell"])
    assert [(cell["runs"], cell["time"]) for cell in work.json("table", "old")] == [(1, row["time"])]


def test_programs_that_run_in_turn_add_up(work, app):
    work.command("twice", './app "$@" && ./app "$@"')
    (row,) = app(command=["bin/twice"], site=DIRECT)
    assert row["time"] == pytest.approx(sum(map(to_solution, reports_of(work, row))))
    assert "several-reports" in row["findings"] and len(reports_of(work, row)) == 2


def test_a_split_world_takes_as_long_as_its_slowest_part(work, app):
    (row,) = app("MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &PETSC_COMM_WORLD)", sweep={"ranks": 2}, repeats=4)
    assert (row["status"], row["runs"]) == ("done", 4) and "several-reports" in row["findings"]
    first = max(map(to_solution, reports_of(work, row)))
    assert row["time_min"] * 0.999 <= first <= row["time_max"] * 1.001


def test_ranks_under_a_launcher_that_does_not_fit_still_fail(work, app, petsc):
    work.command("mpiexec", f'exec {petsc}/mpiexec "$1" "$2" env -u PMI_FD -u PMI_PORT -u PMI_SIZE "${{@:3}}"')
    site = {"extends": "local", "mpiexec": "bin/mpiexec"}
    (row,) = app(site=site, sweep={"ranks": 2}, repeats=3, status=1)
    assert row["reason"] == "wrong-rank-count" and len(list(work.results.glob("cells/*/*.out"))) == 1


def test_rank_labels_at_the_end_of_rows(work):
    work("import", "old", "--pattern", "run_{ranks}.log", DATA / "cases/rank-labels")
    assert float(work.table(name="old")[1]["time"]) == pytest.approx(0.57782 + 0.00010162 + 0.00011835)
    (labelled,) = read_log(DATA / "cases/rank-labels/run_2.log")
    assert labelled.complete and "[0]" not in labelled.configure_options


CHATTER = ["rank 1 is done\n", "1: step 7\n", "res 1.234e-05 2.345e-06 3.456e-07\n", "no line end ", "cut in a wor"]


@pytest.mark.parametrize("name", ["h200/ex13_cpu_refine4_ranks8.txt", "cases/mg-log-stage/run_1.log"])
def test_another_ranks_output_in_the_event_table_loses_no_time(tmp_path, name):
    text, draw = (DATA / name).read_text(), random.Random(name)
    (whole,) = read_log(DATA / name)
    start = text.index("--- Event Stage")
    # PETSc writes a row and its line end apart, so other output lands on either side of the latter.
    ends = [at for at in range(text.index("\n", start) + 1, text.index("Object Type") - 130) if text[at] == "\n"]
    ends = [at for at in ends if text[at - 1].isdigit()]
    for _ in range(300):
        at, chatter = draw.choice(ends) + draw.randrange(2), draw.choice(CHATTER)
        if not re.match(r"\n|(Mat|Vec|KSP|PC|SF)[A-Z]\w{1,11}  ", text[at:]) and not chatter.endswith("\n"):
            continue  # only the start of one of PETSc's own short names can be told from other text
        (tmp_path / "log").write_text(text[:at] + chatter + text[at:])
        (read,) = read_log(tmp_path / "log")
        assert read.complete, text[at - 130 : at] + chatter
        assert [(e.stage, e.name, e.count, e.time) for e in read.events] == [(e.stage, e.name, e.count, e.time) for e in whole.events]  # fmt: skip


def test_another_ranks_output_in_the_footer_costs_no_run_and_no_verdict(work):
    clean = solve(1, options=[f"{name} # (source: command line)" for name in ("-options_left", "-ksp_converged_reason ::failed")])  # fmt: skip
    (work.path / "0").write_text(clean)
    (work.path / "1").write_text(clean.replace("::failed", "::failedrank 1\n").replace("debugging=0", "debugging=0rank 1\n"))  # fmt: skip
    work.command("app", "echo >>count; cat $(($(wc -l <count) % 2))")
    work.study(site=DIRECT, repeats=2, cases={"app": {"command": ["bin/app"], "sweep": {"ranks": 1}}})
    work.run()
    assert [work.table()[0][name] for name in ("runs", "converged", "findings")] == ["2", "yes", ""]


@pytest.mark.parametrize(
    ("naming", "prefix"),
    [('PetscStrncpy(name, "aux_", 20)', "aux_"), ('snprintf(name, 20, "species%d_", 2)', "species2_"), ("name[0] = 'q'; name[1] = 0", None)],
)  # fmt: skip
def test_a_solver_whose_prefix_only_the_program_knows_does_not_fail_unseen(app, naming, prefix):
    another = f"""char name[20]; Mat A; Vec x, b; KSP ksp; {naming};
      MatCreateSeqAIJ(PETSC_COMM_SELF, 2, 2, 2, NULL, &A); MatSetValue(A, 0, 0, 1, INSERT_VALUES);
      MatSetValue(A, 1, 1, 0, INSERT_VALUES); MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY);
      MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY); MatCreateVecs(A, &x, &b); VecSet(b, 1);
      KSPCreate(PETSC_COMM_SELF, &ksp); KSPSetOptionsPrefix(ksp, name); KSPSetOperators(ksp, A, A);
      KSPSetType(ksp, KSPPREONLY); PC pc; KSPGetPC(ksp, &pc); PCSetType(pc, PCLU);
      KSPSetFromOptions(ksp); KSPSolve(ksp, b, x)"""
    (row,) = app(after=another, status=1 if prefix else 0)
    expected = ("no", f"DIVERGED_PC_FAILED in the solver {prefix}") if prefix else ("unknown", None)
    assert (row["converged"], row["detail"]) == expected


def test_stage_4000_of_5000_has_its_time(work):
    stages = {f"Step {n}": (n + 1.0, [row("KSPSolve", 1, 0.5)] + [row(f"Event{k}") for k in range(30)]) for n in range(5000)}  # fmt: skip
    (only,) = work.imported({"1": report(stages)}, "{ranks}")
    assert float(only["time"]) == 2500 and work.json("table", "old", "--stage", "Step 4000")[0]["time"] == 4001


def test_output_after_a_report_is_not_held_in_memory(tmp_path):
    (tmp_path / "log").write_text(solve(1) + "residual 1e-3\n" * 1_000_000)
    assert max(map(len, read_blocks(tmp_path / "log"))) < 2 * BLOCK
