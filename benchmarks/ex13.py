"""The bundled ex13 beside PETSc's C program, on one rank.

python benchmarks/ex13.py --executable PATH                           against the local site's PETSc
python benchmarks/ex13.py --executable PATH --python python3 --cuda   the published run, on a GPU
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from measure import measure
from petscsweep import read_log
from petscsweep.machines import environment
from petscsweep.model.options import as_arguments
from petscsweep.paths import SCRIPTS
from petscsweep.study import ex13

SET_UP_ONLY = {"-benchmark_it": "0", "-ksp_max_it": "1"}
CUDA = {"-dm_vec_type": "cuda", "-dm_mat_type": "aijcusparse", "-use_gpu_aware_mpi": "0"}
PUBLISHED = {"-dm_refine": "5", "-ksp_max_it": "200", "-ksp_rtol": "1e-30"}
# Dimension, degree and refinement. These solves run to convergence.
SOLVES = [(3, 2, 3), (3, 2, 4), (3, 1, 5), (3, 3, 3), (2, 2, 7)]


def time_per_iteration(output):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log").write_text(output)
        report = read_log(Path(folder, "log"))[0]
    # The C program's MatMult count includes products that are not the solver's. CG has one VecAYPX less than steps.
    solve, updates = (report.event("Solve only", name) for name in ("KSPSolve", "VecAYPX"))
    return solve.time / (updates.count + solve.count)


def side_by_side(programs, title, options, pairs):
    """The programs take turns, so that a change in the machine's speed meets both."""
    arguments = as_arguments(ex13.DEFAULTS | {"-dm_plex_box_faces": "2,2,2", "-log_view": None} | options)
    costs = [[measure([*words, *arguments], env={"OMP_NUM_THREADS": "1"}) for words in programs] for _ in range(pairs)]
    quantities = {"s": lambda cost: cost.seconds, "MB": lambda cost: cost.megabytes}
    if options.get("-benchmark_it") != "0":
        quantities["ms per iteration"] = lambda cost: 1000 * time_per_iteration(cost.output)
    print(title)
    for unit, quantity in quantities.items():
        ours, theirs = ([quantity(cost) for cost in column] for column in zip(*costs, strict=True))
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        print(
            f"  {median(ours):.4g} against {median(theirs):.4g} {unit}: {median(ours) / median(theirs):.3f} "
            f"(pairs range from {min(ratios):.3f} to {max(ratios):.3f})",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--executable", required=True, help="snes/tests/ex13.c, built against the same PETSc")
    parser.add_argument("--python", help="default: the local site's")
    parser.add_argument("--cuda", action="store_true")
    arguments = parser.parse_args()
    if not arguments.python:
        environment.install()
    programs = [[arguments.python or environment.prefix() / "bin/python", SCRIPTS / "ex13.py"], [arguments.executable]]
    if arguments.cuda:
        side_by_side(programs, "refine 5, two solves of 200 iterations", PUBLISHED | CUDA, pairs=1)
        return
    for refine, pairs in (("4", 3), ("5", 1)):
        side_by_side(programs, f"refine {refine}, one iteration", SET_UP_ONLY | {"-dm_refine": refine}, pairs)
    for dim, degree, refine in SOLVES:
        mesh = {"-dm_plex_dim": dim, "-potential_petscspace_degree": degree, "-dm_refine": refine}
        title = f"{dim}-D, degree {degree}, refine {refine}, two solves"
        side_by_side(programs, title, {name: str(value) for name, value in mesh.items()}, pairs=7)


if __name__ == "__main__":
    main()
