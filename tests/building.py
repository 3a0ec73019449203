"""Compiling C programs, PETSc's tutorials among them, against the PETSc that the local site installs."""

import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from petscsweep.paths import cache_folder
from support import require

TUTORIALS = {
    "ksp2": "ksp/ksp/tutorials/ex2",
    "ksp43": "ksp/ksp/tutorials/ex43",
    "ksp45": "ksp/ksp/tutorials/ex45",
    "ksp56": "ksp/ksp/tutorials/ex56",
    "bench": "ksp/ksp/tutorials/bench_kspsolve",
    "snes5": "snes/tutorials/ex5",
    "snes19": "snes/tutorials/ex19",
    "ts13": "ts/tutorials/ex13",
    "torsion": "tao/unconstrained/tutorials/eptorsion2",
}
# A linear solve, with places for a test to put statements of its own.
SOLVER = """
#include <petscksp.h>
static void solve(void) {
  Mat A; Vec x, b; KSP ksp;
  MatCreateConstantDiagonal(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, 9000, 9000, 2, &A);
  MatCreateVecs(A, &x, &b); VecSet(b, 1);
  KSPCreate(PETSC_COMM_WORLD, &ksp); KSPSetOperators(ksp, A, A); KSPSetFromOptions(ksp); KSPSolve(ksp, b, x);
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv); MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  BEFORE;
  PetscInitialize(&argc, &argv, NULL, NULL);
  solve();
  AFTER;
  PetscFinalize();
  return MPI_Finalize();
}
"""


def compile_c(petsc, source, target, *flags):
    """`petsc` is the bin folder of the installation."""
    require(shutil.which("cc"), "a C compiler, cc")
    home = petsc.parent
    linking = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lpetsc", "-lmpi", "-lm"]
    command = ["cc", f"-I{home}/include", "-x", "c", "-", "-o", target, *flags, *linking]
    subprocess.run(command, input=source, text=True, check=True)


def build(petsc, target, after=""):
    """SOLVER, with these statements after its solve."""
    target.parent.mkdir(parents=True, exist_ok=True)
    compile_c(petsc, SOLVER.replace("AFTER", after), target, "-DBEFORE=")


def build_tutorials(petsc, folder, names=TUTORIALS):
    require(shutil.which("cc"), "a C compiler, cc")
    header = (petsc.parent / "include/petscversion.h").read_text()
    version = ".".join(re.findall(r"#define PETSC_VERSION_(?:MAJOR|MINOR|SUBMINOR) +(\d+)", header))
    archive = cache_folder() / "sources" / f"petsc-{version}.tar.gz"
    if not archive.exists():
        download = ["download", "-q", "--no-deps", "--no-binary", "petsc", "-d", archive.parent, f"petsc=={version}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    places = {name: Path(f"petsc-{version}/src/{TUTORIALS[name]}.c") for name in names}
    wanted = tuple({f"{place.parent}/" for place in places.values()})
    with tarfile.open(archive) as sources:
        code = (member for member in sources if member.name.startswith(wanted) and member.name.endswith((".c", ".h")))
        sources.extractall(folder, code, filter="data")
    for name, place in places.items():
        compile_c(petsc, (folder / place).read_text(), folder / name, f"-I{folder / place.parent}")
