"""The bundled drivers, on real PETSc and MPI."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from petscsweep import read_log
from petscsweep.logs.console import cause_of_death
from petscsweep.paths import SCRIPTS

SOLVER = (
    "-dm_plex_simplex 0 -snes_type ksponly -ksp_type cg -pc_type jacobi -ksp_norm_type unpreconditioned -ksp_rtol 1e-5"
)
BOX = f"{SOLVER} -dm_plex_dim 3 -dm_plex_box_faces 2,2,2 -potential_petscspace_degree 2 -dm_refine 2 -benchmark_it 1"

QUIET = {  # there may be more ranks than cores
    "OMP_NUM_THREADS": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "10",
}

# What PETSc's snes/tests/ex13.c gives: unknowns, nonzeros, iterations, residuals 0 and 3, and the norm of u.
REFERENCE = [
    ("3 2,2,2 1,1,1 2 1", 343, 12167, 8, 5.5612, 0.79165, 24.23),
    ("3 2,2,2 1,1,1 2 2", 3375, 166375, 19, 4.2614, 1.3431, 73.482),
    ("3 2,2,2 1,1,1 2 3", 29791, 1685159, 38, 3.8473, 1.0798, 214.77),
    ("3 2,2,2 1,1,1 1 3", 3375, 79507, 15, 2.7211, 0.88315, 73.485),
    ("3 2,2,2 1,1,1 3 2", 12167, 1225043, 38, 4.8645, 1.2528, 138),
    ("3 4,2,2 2,1,1 2 2", 6975, 359975, 31, 5.4967, 1.869, 105.07),
    ("2 2,2 1,1 2 4", 3969, 61009, 41, 16.159, 4.1328, 63.498),
]


@pytest.fixture
def drive(petsc):
    def run(name, ranks, options, fails=False):
        command = [petsc / "mpiexec", "-n", str(ranks), petsc / "python", SCRIPTS / f"{name}.py", *options.split()]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | QUIET)
        assert bool(result.returncode) == fails, result.stdout + result.stderr
        return result.stderr if fails else result.stdout

    return run


def facts(output):
    return json.loads(re.search(r"petscsweep: (\{.*)", output)[1])


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("reference", REFERENCE, ids=lambda reference: reference[0])
def test_ex13_matches_the_c_program(drive, ranks, reference):
    mesh, unknowns, nonzeros, iterations, *norms = reference
    names = "-dm_plex_dim {} -dm_plex_box_faces {} -dm_plex_box_upper {} -potential_petscspace_degree {} -dm_refine {}"
    output = drive("ex13", ranks, f"{SOLVER} {names.format(*mesh.split())} -benchmark_it 0 -ksp_monitor -ksp_view")
    residuals = [float(value) for value in re.findall(r"KSP Residual norm (\S+)", output)]
    assert f"Number equations N = {unknowns}\n" in output and f"total: nonzeros={nonzeros}," in output
    assert abs(facts(output)["iterations"] - iterations) <= 1
    assert [residuals[0], residuals[3], facts(output)["solution_norm"]] == pytest.approx(norms, rel=1e-4)


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (2, "-pc_type gamg"),
        (2, "-ksp_type gmres -pc_type bjacobi -dm_mat_type baij"),
        (1, "-dm_mat_type sbaij -pc_type icc"),
        (2, "-dm_mat_type sell"),
        (1, "-ksp_type preonly -ksp_norm_type none -pc_type lu"),
        (4, "-petscpartitioner_simple_node_grid 1,2,1 -petscpartitioner_simple_process_grid 1,1,2"),
    ],
)
def test_ex13_with_other_solvers_and_types(drive, ranks, options):
    assert facts(drive("ex13", ranks, f"{BOX} {options}"))["solution_norm"] == pytest.approx(73.482, rel=1e-4)


@pytest.mark.parametrize("refine", [0, 1, 2])
@pytest.mark.parametrize("faces", [[4, 3, 2], [3, 5]], ids=str)
def test_ex13_numbers_unknowns_as_dmplex_does_but_for_siblings(petsc, faces, refine):
    def ancestry(place):
        """The dimension of the entity and of each that it was cut from, and where the coarsest lies."""
        dimensions = [sum(along % 2 for along in place)]
        for _ in range(refine):
            place = [along // 4 * 2 + (along % 4 > 0) for along in place]
            dimensions.append(sum(along % 2 for along in place))
        return dimensions, place

    command = [petsc / "python", Path(__file__).with_name("plex_entities.py"), str(faces), str(refine)]
    theirs, ours = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(SCRIPTS)}))
    assert sorted(ours) == sorted(theirs)
    assert list(map(ancestry, ours)) == list(map(ancestry, theirs))


def test_ex13_takes_the_c_programs_iterations_where_the_order_matters(drive):
    assert facts(drive("ex13", 1, f"{BOX} -dm_refine 3 -pc_type sor"))["iterations"] == 20


@pytest.mark.parametrize(("dim", "degree", "ranks"), [(2, 1, 3), (2, 3, 4), (3, 3, 4)])
def test_ex13_solves_the_same_uneven_box_on_any_rank_count(drive, dim, degree, ranks):
    mesh = f"-dm_plex_dim {dim} -dm_plex_box_faces 3,1,2 -dm_refine 1 -potential_petscspace_degree {degree}"
    options = f"{BOX} {mesh} -dm_plex_box_upper 0.7,0.2,0.4 -ksp_rtol 1e-12"
    assert facts(drive("ex13", ranks, options))["solution_norm"] == pytest.approx(
        facts(drive("ex13", 1, options))["solution_norm"], rel=1e-9
    )


def test_ex13_assembles_columns_beyond_32_bits(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from assembly import Rows
    from plex_order import plex_order
    from poisson import Line

    box = [range(2, 5), range(3, 7)]
    rows = Rows([Line(4, 2, 0, 1, owned) for owned in box], plex_order(box, 2, 1), np.int64)
    ghosts = np.random.default_rng(1).permutation(len(rows.ghosts[0]))
    (_, columns, values), (_, far_columns, far_values) = (rows.off_diagonal_block(ghosts + n) for n in (0, 2**40))
    assert len(values) == 11 * 14 - 7 * 12  # along each axis: all entries, and those within the box
    assert (far_columns == columns + 2**40).all() and (far_values == values).all()


def test_ex13_with_more_ranks_than_points_along_an_axis(drive):
    options = f"{BOX} -dm_refine 0 -dm_plex_box_lower 0.1,0.2,0.3 -dm_plex_box_upper 0.4,0.6,0.7 -ksp_rtol 1e-12"
    assert facts(drive("ex13", 5, options))["solution_norm"] == pytest.approx(
        facts(drive("ex13", 1, options))["solution_norm"]
    )


def test_ex13_times_only_the_solves(drive, tmp_path):
    (tmp_path / "log").write_text(drive("ex13", 2, f"{BOX} -benchmark_it 2 -ksp_max_it 10 -log_view -options_left"))
    (report,) = read_log(tmp_path / "log")
    assert [report.event("Solve only", name).count for name in ("KSPSolve", "MatMult")] == [2, 20]
    assert report.output.fixed_work and not report.unused_options


def test_ex13_ranks_own_boxes_not_slabs(drive):
    assert "on a grid of [2, 2, 1] ranks" in drive("ex13", 4, f"{BOX} -dm_view")


def test_ex13_refuses_simplices(drive):
    assert re.search(
        "cannot honour -dm_plex_simplex 1.*executable:", drive("ex13", 2, f"{BOX} -dm_plex_simplex 1", fails=True)
    )


def test_a_refusal_is_recorded_with_its_cause(drive):
    failure = cause_of_death(drive("ex13", 1, f"{BOX} -petscpartitioner_simple_node_grid 2,1,1", fails=True))
    assert failure.reason == "refused" and failure.detail.startswith("the node grid [2, 1, 1]")


def test_ex13_notices_a_solve_that_only_claims_to_converge(drive):
    lying = "-ksp_type gmres -ksp_norm_type preconditioned -pc_type svd -pc_svd_zero_sing 1.0 -dm_refine 1"
    assert "wrong result" in drive("ex13", 1, f"{BOX} {lying}", fails=True)


@pytest.mark.parametrize("method", ["petsc", "resident"])
@pytest.mark.parametrize(
    ("matrix", "ranks", "expected"),
    [
        ("poisson:10", 2, {"unknowns": 1000, "nonzeros": 6400, "fetched_rows": 100, "off_diagonal_share": 200 / 6400}),
        (
            "saddle:10",
            2,
            {"unknowns": 2000, "nonzeros": 14800, "fetched_rows": 1000, "off_diagonal_share": 12800 / 14800},
        ),
        ("powerlaw:2000", 3, {"unknowns": 2000}),
    ],
)
def test_spmm(drive, tmp_path, method, matrix, ranks, expected):
    output = drive("spmm", ranks, f"-matrix {matrix} -method {method} -columns 5 -warmup 3 -n 7 -log_view")
    assert facts(output).items() >= expected.items() and facts(output)["error"] < 1e-13
    (tmp_path / "log").write_text(output)
    (report,) = read_log(tmp_path / "log")
    assert [report.event(stage, "MatMatMultNum").count for stage in ("Warmup", "Timed")] == [3, 7]
    if method == "resident":
        assert report.event("Timed", "VecScatterBegin").count == 7


def test_a_generated_matrix_is_the_same_on_any_rank_count(drive):
    assert len({facts(drive("spmm", ranks, "-matrix powerlaw:3000 -n 1"))["problem"] for ranks in (1, 3)}) == 1


def test_arkimex_is_third_order_and_both_assemblies_agree(drive):
    def error(ranks, assembly, step):
        found = facts(
            drive("arkimex", ranks, f"-grid 12 -assembly {assembly} -ts_adapt_type none -ts_time_step {step}")
        )
        assert found["iterations"] == round(0.2 / step) and found["jacobian_time"] > 0 and found["solve_time"] > 0
        return found["error"]

    coarse = error(1, "coo", 0.01)
    assert error(3, "setvalues", 0.01) == pytest.approx(coarse, rel=0.02)
    assert 5 < coarse / error(2, "coo", 0.005) < 11


def test_arkimex_notices_an_inaccurate_answer(drive):
    options = "-grid 8 -ts_adapt_type none -ts_time_step 0.25 -ts_max_time 0.5 -ts_arkimex_type 1bee"
    assert "wrong result" in drive("arkimex", 1, options, fails=True)
