"""Whether a series' problem grows as the study's `scaling` says."""

from petscsweep.analysis.rows import Row
from petscsweep.model.findings import note, warning

# Where the unknowns are not stated, the work of vector kernels gives them: to within these factors.
EXACT_GROWTH, ROUGH_GROWTH = 1.15, 1.5


def check_growth(series: list[Row]) -> None:
    """Efficiency means one thing for a fixed problem and another for a growing one, so the study must be right."""
    wrong = [row for row in series[1:] if not _grows_as_stated(row, series[0])]
    for row in series if wrong and len(wrong) == len(series) - 1 else wrong:
        row.speedup = row.efficiency = row.efficiency_per_iteration = None


def _grows_as_stated(row: Row, base: Row) -> bool:
    """Adds a finding if it does not, and corrects a weak efficiency where the growth is known."""
    stated = bool(row.unknowns and base.unknowns)
    own, first = (cell.unknowns if stated else cell.measured.evidence.entries for cell in (row, base))
    if not (own and first and base.size and row.size > base.size):
        return True
    growth, scale = own / first, row.size / base.size
    is_exact = all(cell.measured.evidence.entries_are_exact for cell in (row, base))
    doubt = EXACT_GROWTH if is_exact else min(ROUGH_GROWTH, max(scale**0.8, 1.2))
    if row.case.scaling == "strong":
        if max(growth, 1 / growth) < doubt:
            return True
        cause = f"the problem is about {growth:.2g} times the baseline's. Set scaling: weak, or keep it fixed"
    elif growth <= (1 if stated else min(doubt, scale ** (1 / 3))):
        cause = "the problem does not grow with the size. Set scaling: strong, or zip the problem's size with it"
    elif stated or max(growth / scale, scale / growth) < doubt:
        return True
    elif is_exact:
        _correct_for_growth(row, growth, scale)
        return True
    else:
        cause = f"the problem grows about {growth:.2g} times for {scale:.3g} times the size. Give unknowns:"
    message = f"There is no {row.case.scaling}-scaling efficiency, because {cause}."
    row.findings.insert(0, warning("wrong-scaling", message))
    return False


def _correct_for_growth(row: Row, growth: float, scale: float) -> None:
    row.efficiency = row.efficiency and row.efficiency * growth / scale
    row.efficiency_per_iteration = row.efficiency_per_iteration and row.efficiency_per_iteration * growth / scale
    message = f"The problem grows {growth:.2g} times for {scale:.3g} times the size. The efficiency allows for that."
    row.findings.append(note("wrong-scaling", message))
