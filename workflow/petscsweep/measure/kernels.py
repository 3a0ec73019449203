"""Kernels' least memory traffic."""

from typing import NamedTuple

from petscsweep.logs.records import Event, Report
from petscsweep.measure.focus import Focus
from petscsweep.measure.results import Kernel

# Operations, and scalars moved, per entry.
VECTOR_KERNELS = {
    "VecAXPY": (2, 3),
    "VecAYPX": (2, 3),
    "VecPointwiseMult": (1, 3),
    "VecDot": (2, 2),
    "VecTDot": (2, 2),
    "VecNorm": (2, 1),
}
SAME_SIZE = 1.25

# Inside a product, or else between kernels.
_HALO = (("VecScatterBegin", "VecScatterEnd"), ("SFBcastBegin", "SFBcastEnd", "SFReduceBegin", "SFReduceEnd"))


class Units(NamedTuple):
    """Of one build. A log that does not print its sizes is taken to be of doubles and 32-bit indices."""

    scalar: int  # bytes
    integer: int
    flop: int  # what PETSc logs for one operation

    @classmethod
    def of(cls, report: Report) -> Units:
        return cls(report.scalar_bytes or 8, report.int_bytes or 4, 4 if report.is_complex else 1)

    def operations(self, event: Event) -> float:
        return (event.flop or 0) / self.flop

    def entries_per_call(self, event: Event) -> float:
        return self.operations(event) / VECTOR_KERNELS[event.name][0] / (event.count or 1)

    def bytes_per_entry(self, name: str) -> int:
        return VECTOR_KERNELS[name][1] * self.scalar

    def bytes_per_flop(self, name: str) -> float:
        return self.bytes_per_entry(name) / (VECTOR_KERNELS[name][0] * self.flop)

    def product_bytes(self, nonzeros: float, rows: float, columns: int = 1) -> float:
        """A square sparse matrix with its row starts, and one dense matrix in and one out."""
        return (self.scalar + self.integer) * nonzeros + rows * (self.integer + 2 * self.scalar * columns)


def total_entries(report: Report) -> tuple[float | None, bool]:
    """The length of the longest vectors over all ranks, and whether they are all of that length.

    Multigrid's coarse levels make it too small, by up to a few times.
    """
    units = Units.of(report)
    lengths = [
        units.entries_per_call(event) * (1 + 1 / event.flop_ratio) / 2  # between the busiest rank and the idlest
        for event in report.events
        if event.name in VECTOR_KERNELS and event.flop and event.flop_ratio
    ]
    if not (lengths and report.ranks):
        return None, False
    has_levels = any(event.name in ("MatResidual", "MatMultAdd") for event in report.events)
    return max(lengths) * report.ranks, not has_levels and max(lengths) < 1.03 * min(lengths)


def kernels_of(focus: Focus, stated_unknowns: int | None = None) -> list[Kernel]:
    report, units = focus.report, Units.of(focus.report)
    usable = {name: event for name, event in focus.events.items() if event.time and event.flop and event.count}
    unknowns = report.output.unknowns or stated_unknowns
    lengths = [units.entries_per_call(usable[name]) for name in VECTOR_KERNELS if name in usable]
    rows = unknowns / report.ranks if unknowns and report.ranks else max(lengths, default=None)
    kernels = []
    for name, event in usable.items():
        calls, flop, time = event.count or 1, event.flop or 0, event.time or 0
        if name in VECTOR_KERNELS:
            size = units.entries_per_call(event)
            size = rows if rows and abs(size / rows - 1) < 0.01 else size  # flop is printed with three digits
            uniform = rows and size * SAME_SIZE > rows  # multigrid's coarse levels bring the mean down
            kernels.append(Kernel(name, calls, time, flop * units.bytes_per_flop(name), size if uniform else None))
        elif name == "MatMult" and rows:
            kernels.append(_matrix_vector(focus, event, rows, units))
        elif name == "MatMatMultNum" and rows and isinstance(columns := report.output.facts.get("dense_columns"), int):
            traffic = units.product_bytes(units.operations(event) / (2 * columns), calls * rows, columns)
            # The stage holds only products. `method: resident` fetches its rows outside the event.
            kernels.append(Kernel("SpMM", calls, max(time, focus.stage_time or 0), traffic, rows))
    return sorted(kernels, key=lambda kernel: kernel.event)


def _matrix_vector(focus: Focus, event: Event, rows: float, units: Units) -> Kernel:
    """For z nonzeros and n rows, PETSc counts 2z - n operations, or 2z with Kokkos."""
    calls = event.count or 1
    applied = focus.events.get("PCApply")
    # A Krylov step has about one product per preconditioner application. Far more are of other matrices:
    # coarse levels, or the tiny ones that DMPlex multiplies.
    solver_calls = applied.count if applied and applied.count and calls > 2 * applied.count else None
    all_rows = rows * (solver_calls or calls)
    is_kokkos = "aijkokkos" in (focus.report.options or {}).values()
    nonzeros = (units.operations(event) + (0 if is_kokkos else all_rows)) / 2
    traffic = units.product_bytes(nonzeros, all_rows)
    return Kernel("MatMult", calls, event.time or 0, traffic, None if solver_calls else rows)


def halo_events(focus: Focus) -> list[Event]:
    """A scatter is made of star-forest operations, so only one of the two is counted."""
    groups = ([focus.events[name] for name in names if name in focus.events] for names in _HALO)
    return max(groups, key=lambda events: sum(event.time or 0 for event in events))
