"""ex13's box and partition, from the size of a cell."""

from functools import lru_cache
from math import prod

from petscsweep.errors import UserError
from petscsweep.machines.site import Layout
from petscsweep.model.options import Options
from petscsweep.study.arithmetic import split_box

MAX_IMBALANCE = 1.02

DEFAULTS: Options = {
    "-dm_plex_dim": "3",
    "-dm_plex_simplex": "0",
    "-dm_refine": "0",
    "-potential_petscspace_degree": "2",
    "-petscpartitioner_type": "simple",
    "-snes_type": "ksponly",
    "-snes_lag_jacobian": "-2",
    "-snes_max_linear_solve_fail": "10",
    "-ksp_type": "cg",
    "-ksp_norm_type": "unpreconditioned",
    "-ksp_rtol": "1e-5",
    "-ksp_converged_reason": None,
    "-pc_type": "jacobi",
    "-benchmark_it": "2",
}
_GRIDS = {"-petscpartitioner_simple_node_grid", "-petscpartitioner_simple_process_grid"}


def mesh_options(options: Options, layout: Layout, copies: int, compiled: bool) -> Options:
    """`copies` of the box are set side by side: the size axis under weak scaling, else 1."""
    may_partition = options["-petscpartitioner_type"] == "simple" and not _GRIDS & options.keys()
    box = [options.get(f"-dm_plex_{name}") for name in ("dim", "box_faces", "box_lower", "box_upper")]
    refinements = options["-dm_refine"], options.get("-dm_refine_pre", "0")
    corners_only = options["-potential_petscspace_degree"] == "1" and refinements == ("0", "0")
    return _mesh_options(tuple(box), options["-dm_refine"], layout, copies, compiled, may_partition, corners_only)


@lru_cache(maxsize=4096)
def _mesh_options(
    box: tuple[str | None, ...],
    refine: str | None,
    layout: Layout,
    copies: int,
    compiled: bool,
    partition: bool,
    corners_only: bool,
) -> Options:
    if box[0] not in ("2", "3"):
        raise UserError(f"-dm_plex_dim is {box[0]}; ex13's box has 2 or 3 dimensions")
    if not (refine or "").isdecimal() or int(refine or 0) > 20:
        raise UserError(f"refine is {refine!r}; expected a whole number from 0 to 20")
    dim = int(box[0])
    given = _per_dimension("faces", box[1], dim, 2)
    faces = [int(n) for n in given]
    lower, upper = _per_dimension("lower", box[2], dim, 0), _per_dimension("upper", box[3], dim, 1)
    if min(faces) < 1 or faces != given:
        raise UserError(f"-dm_plex_box_faces is {box[1]}; each must be a whole number, at least 1")
    if any(low >= high for low, high in zip(lower, upper, strict=True)):
        raise UserError(
            f"-dm_plex_box_upper is {_joined(upper)}; each must be above the lower corner, {_joined(lower)}"
        )
    growth = split_box(copies, (1.0,) * dim)
    faces = [n * times for n, times in zip(faces, growth, strict=True)]
    upper = [low + (high - low) * times for low, high, times in zip(lower, upper, growth, strict=True)]
    if min(faces) == 1 and corners_only and not compiled:
        raise UserError(f"a box of {_joined(faces)} cells of degree 1 has no interior unknown; raise refine")
    options: Options = {"-dm_plex_box_faces": _joined(faces), "-dm_plex_box_upper": _joined(upper)}
    if partition:
        options |= _partition(faces, int(refine or 0), layout, compiled)
    return options


def _partition(faces: list[int], refine: int, layout: Layout, compiled: bool) -> Options:
    nodes = split_box(layout.nodes, tuple(faces))
    processes = split_box(layout.ranks_per_node, tuple(n / cuts for n, cuts in zip(faces, nodes, strict=True)))
    cells_per_rank = {n / (a * b) for n, a, b in zip(faces, nodes, processes, strict=True)}
    # PETSc's grid partitioner takes only a coarse mesh of exactly 2^k cells per rank in each direction.
    if not compiled or any(cells_per_rank == {2**k} for k in range(20)):
        return {
            "-petscpartitioner_simple_node_grid": _joined(nodes),
            "-petscpartitioner_simple_process_grid": _joined(processes),
        }
    # Otherwise refine first, until equal chunks exist. Children are numbered together, so chunks are compact.
    early, cells = 0, prod(faces)
    while early < refine and -(-cells // layout.ranks) * layout.ranks > MAX_IMBALANCE * cells:
        early, cells = early + 1, cells * 2 ** len(faces)
    if cells < layout.ranks:
        raise UserError(f"the mesh has {cells} cells for {layout.ranks} ranks; raise refine")
    return {"-dm_refine_pre": str(early), "-dm_refine": str(refine - early)} if early else {}


def _per_dimension(name: str, text: str | None, dim: int, default: float) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")] if text else [default] * dim
    except ValueError:
        numbers = []
    if len(numbers) < dim or not all(abs(number) < 1e15 for number in numbers):
        raise UserError(f"-dm_plex_box_{name} is {text!r}; expected {dim} numbers in quotes, like '2,2,2'")
    return numbers[:dim]


def _joined(numbers: list[int] | list[float] | tuple[int, ...]) -> str:
    return ",".join(f"{number:.15g}" for number in numbers)
