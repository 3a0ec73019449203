"""How many iterations, or steps, a time is for."""

from petscsweep.logs.stage_names import is_benchmark
from petscsweep.measure.stages import Stages
from petscsweep.measure.timing import PRODUCT, Timing


def iterations_of(stages: Stages, timing: Timing) -> tuple[float | None, float | None]:
    """Per solve (or in steps), and in the whole of the time."""
    output, main = stages.report.output, timing.main
    name = main.event.name if main and main.event else None
    solves = [part for part in timing.parts if not part.is_set_up]
    calls = sum(part.event.count or 0 for part in solves if part.event and part.event.name == name)
    stated = output.facts.get("iterations")
    if name == "TSStep" and calls:
        return calls, calls
    if isinstance(stated, int | float) and name in (None, "KSPSolve", PRODUCT):
        return stated, stated * calls if name == "KSPSolve" else stated
    only_linear = all(part.event and part.event.name == "KSPSolve" for part in solves)
    if not (main and calls and only_linear) or len(output.iterations) < calls:
        return None, None
    # The solves are printed in order, so the timed ones are known only if they are all, the last, or all alike.
    solving = sum("KSPSolve" in stage.events for stage in stages.outer)
    if solving > len(solves) and not is_benchmark(main.stage.name) and len(set(output.iterations)) > 1:
        return None, None
    total = sum(output.iterations[-calls:])
    return total // calls if total % calls == 0 else total / calls, total
