"""PETSc's snes/tests/ex13.c on a box of hexahedra: the same problem and options, assembled with numpy."""

from __future__ import annotations

from math import pi, prod, sqrt
from typing import Any

import numpy as np

import driver
import poisson
from assembly import Rows
from boxes import Indices, Partition
from driver import MPI, OPTIONS, WORLD, PETSc
from plex_order import plex_order

# The problem is linear and its matrix is assembled once, which is all that these can ask for.
IMPLIED_OPTIONS = (
    "dm_plex_shape", "dm_plex_simplex", "petscpartitioner_type", "snes_lag_jacobian", "snes_lag_jacobian_persists",
    "snes_max_it", "snes_max_linear_solve_fail", "snes_rtol", "snes_type", "strong",
)  # fmt: skip


def per_axis(name: str, dim: int, default: list[Any]) -> list[Any]:
    given = OPTIONS.getString(name, "").split(",") if OPTIONS.hasName(name) else []
    return [type(value)(given[axis]) if axis < len(given) else value for axis, value in enumerate(default[:dim])]


def discretise() -> tuple[list[poisson.Line], Partition, Indices]:
    dim = OPTIONS.getInt("dm_plex_dim", 2)
    degree = OPTIONS.getInt("potential_petscspace_degree", 1)
    refine = OPTIONS.getInt("dm_refine", 0) + OPTIONS.getInt("dm_refine_pre", 0)
    cells = [faces << refine for faces in per_axis("dm_plex_box_faces", dim, [4 - dim] * dim)]
    lower, upper = (per_axis("dm_plex_box_lower", dim, [0.0] * dim), per_axis("dm_plex_box_upper", dim, [1.0] * dim))
    nodes = per_axis("petscpartitioner_simple_node_grid", dim, [1] * dim)
    balanced = MPI.Compute_dims(max(WORLD.size // prod(nodes), 1), dim)
    processes = per_axis("petscpartitioner_simple_process_grid", dim, balanced)
    if prod(nodes) * prod(processes) != WORLD.size:
        driver.stop(f"refused: the node grid {nodes} times the process grid {processes} is not {WORLD.size} ranks")
    points = [count * degree - 1 for count in cells]
    if not 0 < prod(points) <= np.iinfo(PETSc.IntType).max:
        driver.stop(f"refused: {prod(points)} unknowns is none, or more than this PETSc's indices can count")
    partition = Partition(points, nodes, processes)
    ranges = partition.box(WORLD.rank).ranges
    lines = [poisson.Line(cells[d], degree, lower[d], upper[d], ranges[d]) for d in range(dim)]
    if WORLD.allreduce(poisson.local_nonzeros(lines), MPI.MAX) > np.iinfo(PETSc.IntType).max:
        driver.stop("refused: a rank would have more nonzeros than this PETSc's indices can count; use more ranks")
    if OPTIONS.hasName("dm_view"):
        grid = [a * b for a, b in zip(nodes, processes)]
        driver.say(f"Box of {cells} cells of degree {degree}, on a grid of {grid} ranks")
    return lines, partition, plex_order(ranges, degree, refine)


def renumbered(wanted: Indices, own: Indices, starts: Indices) -> Indices:
    """New numbers for the `wanted` points of other ranks, each of which has the new numbers of its `own`."""
    owners = np.searchsorted(starts, wanted, side="right") - 1
    forest = PETSc.SF().create()
    forest.setGraph(len(own), None, np.column_stack((owners, wanted - starts[owners])).astype(PETSc.IntType))
    found = np.empty_like(wanted)
    exchange = MPI.INT64_T, own + starts[WORLD.rank], found, MPI.REPLACE
    forest.bcastBegin(*exchange)
    forest.bcastEnd(*exchange)
    return found


def assemble(lines: list[poisson.Line], partition: Partition, order: Indices, starts: Indices, mat_type: str) -> Any:
    rows = Rows(lines, order, PETSc.IntType)
    blocks: Any = rows.diagonal_block()
    if WORLD.size > 1:
        blocks = (blocks, rows.off_diagonal_block(renumbered(partition.numbers(rows.ghosts), rows.numbers, starts)))
    matrix = PETSc.Mat().createAIJWithArrays(((len(order), None), (len(order), None)), blocks)
    for option in (PETSc.Mat.Option.SPD, PETSc.Mat.Option.SYMMETRY_ETERNAL):
        matrix.setOption(option, True)
    return driver.converted(matrix, mat_type)


def check(ksp: Any, lines: list[poisson.Line], order: Indices, rhs: Any, solution: Any) -> float:
    """The root-mean-square error, which the mesh and the residual that is left must account for."""
    work = rhs.duplicate()
    ksp.getOperators()[0].mult(solution, work)
    work.axpy(-1.0, rhs)
    residual, scale = work.norm(), sqrt(rhs.getSize())
    work.setArray(poisson.exact_solution(lines)[order])
    work.axpy(-1.0, solution)
    error: float = work.norm() / scale
    from_mesh = sum((pi * line.width) ** (line.degree + 1) for line in lines) / lines[0].degree ** 2
    lowest_mode = sum((pi * line.degree / (line.width * (line.interior + 1))) ** 2 for line in lines)
    from_solver = residual / scale / (lowest_mode * prod(line.width / line.degree for line in lines))
    if not error <= from_mesh + 2 * from_solver:
        driver.stop(
            f"wrong result: the error is {error:.3g}, where mesh and residual allow {from_mesh + 2 * from_solver:.3g}"
        )
    by_tolerance = ksp.getConvergedReason() == PETSc.KSP.ConvergedReason.CONVERGED_RTOL
    if by_tolerance and residual > max(sqrt(ksp.getTolerances()[0]), 1e-3) * 10 * rhs.norm():
        driver.stop(
            f"wrong result: the solver claims convergence at a relative residual of {residual / rhs.norm():.3g}"
        )
    return error


def main() -> None:
    for name in IMPLIED_OPTIONS:
        OPTIONS.hasName(name)
    vec_type, mat_type = OPTIONS.getString("dm_vec_type", "standard"), OPTIONS.getString("dm_mat_type", "aij")
    lines, partition, order = discretise()
    rhs = driver.new_vector(len(order), vec_type)
    driver.require_mat_type(mat_type)
    driver.say(f"Number equations N = {rhs.getSize()}")
    rhs.setArray(poisson.right_hand_side(lines)[order])
    solution = rhs.duplicate()
    solution.setName("potential")
    ksp = PETSc.KSP().create()
    ksp.setOperators(assemble(lines, partition, order, rhs.getOwnershipRanges(), mat_type))
    ksp.setFromOptions()
    ksp.solve(rhs, solution)  # the warm-up, which also moves everything to the device

    if solves := OPTIONS.getInt("benchmark_it", 10):
        with driver.stage("Solve only", driver.is_device_type(vec_type)):
            for _ in range(solves):
                solution.zeroEntries()
                ksp.solve(rhs, solution)

    reason = ksp.getConvergedReason()
    fixed_work = reason == PETSc.KSP.ConvergedReason.DIVERGED_MAX_IT
    if reason < 0 and not fixed_work:
        names = {value: name for name, value in vars(PETSc.KSP.ConvergedReason).items() if name.isupper()}
        driver.stop(f"the solve failed due to {names.get(reason, 'DIVERGED_UNKNOWN')}")
    driver.report(
        iterations=ksp.getIterationNumber(),
        fixed_work=fixed_work,
        nonzeros=WORLD.allreduce(poisson.local_nonzeros(lines)),
        solution_norm=solution.norm(),
        error=None if fixed_work else check(ksp, lines, order, rhs, solution),
    )
    solution.viewFromOptions("-potential_view")


if __name__ == "__main__":
    driver.run("ex13", main)
