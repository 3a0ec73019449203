"""Kernels' least memory traffic, and a stage's time split into events that do not overlap."""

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

# Events that never contain one another, unless the matrix is a shell or a nest.
_PRODUCTS = ("MatMult", "MatMultAdd", "MatMultTranspose")
_LEAVES = (
    *VECTOR_KERNELS, *_PRODUCTS, "VecMDot", "VecMTDot", "VecDotNorm2", "VecMAXPY", "VecWAXPY", "VecAXPBYCZ",
    "VecScale", "VecCopy", "VecReduceArith", "MatSolve", "MatSOR", "MatMatMultNum", "MatLUFactorNum",
    "MatCholFctrNum", "MatLoad", "SNESJacobianEval",
)  # fmt: skip
# Inside a product, or else between kernels.
_HALO = (("VecScatterBegin", "VecScatterEnd"), ("SFBcastBegin", "SFBcastEnd", "SFReduceBegin", "SFReduceEnd"))
SHOWN_EVENTS = 7
ROUNDING = 1.06  # means come from whole percentages, and a few calls fall outside the timed event


class Units(NamedTuple):
    """Of one build. A log that does not print its sizes is taken to be of doubles and 32-bit indices."""

    scalar: int  # bytes
    integer: int
    flop: int  # what PETSc logs for one operation

    @classmethod
    def of(cls, report: Report) -> "Units":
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
            kernels.append(Kernel("SpMM", calls, time, traffic, rows))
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


def time_by_event(focus: Focus) -> dict[str, float]:
    """Mean seconds per rank. They add up to the timed event's time if they fit in it, else to the stage's."""
    parts = {name: focus.mean_time(focus.events[name]) for name in _LEAVES if name in focus.events}
    if not any(name in parts for name in (*_PRODUCTS, "SNESJacobianEval")):
        parts["halo exchange"] = sum(map(focus.mean_time, halo_events(focus)))
        if "MatMatMultNum" in parts and focus.report.output.facts.get("dense_columns") is None:
            del parts["halo exchange"]
    wholes = [time for time in (focus.time, None if focus.is_solve_only else focus.stage_time) if time]
    for without in ((), _PRODUCTS, (*_PRODUCTS, "SNESJacobianEval")):
        kept = {name: time for name, time in parts.items() if time and name not in without}
        for whole in wholes if kept else []:
            if sum(kept.values()) <= ROUNDING * whole:
                shown = dict(sorted(kept.items(), key=lambda item: -item[1])[:SHOWN_EVENTS])
                return shown | {"other": max(whole - sum(shown.values()), 0.0)}
    return {}
