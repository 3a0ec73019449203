"""The findings in logs that belong to no study."""

from collections import defaultdict
from collections.abc import Iterable

from petscsweep.logs.records import Report
from petscsweep.measure.diagnoses import diagnose_focus
from petscsweep.measure.focus import foci
from petscsweep.measure.sharing import from_sibling
from petscsweep.model.findings import Finding, by_cost, note


def diagnose(reports: Iterable[Report]) -> list[tuple[str, list[Finding]]]:
    """Each report's file and findings. Reports of the same problem on one host are also set against each other."""
    results: list[tuple[str, list[Finding]]] = []
    siblings: defaultdict[tuple[str | None, str, object], list[tuple[int, int, float]]] = defaultdict(list)
    for report in reports:
        stages = foci(report)
        distinct: dict[object, Finding] = {}
        for finding in sorted((finding for focus in stages for finding in diagnose_focus(focus)), key=by_cost):
            distinct.setdefault((finding.code, finding.event), finding)
        if not report.complete and report.ranks:
            message = "The report is cut off or damaged, so these findings come from the part that could be read."
            distinct["incomplete"] = note("incomplete-log", message)
        main = stages[0]
        if main.on_gpu and main.event and main.time and report.ranks and report.host and report.flop:
            problem = (report.host, report.program, f"{report.flop:.1e}", report.has_gpu_times)
            siblings[main.stage, main.event.name, problem].append((report.ranks, len(results), main.time))
        results.append((report.file, list(distinct.values())))
    for (stage, event, _), runs in siblings.items():
        fewest, _, base = min(runs)
        for ranks, index, time in runs:
            if sharing := from_sibling(stage, event, (ranks, time), (fewest, base), known=False):
                results[index][1].append(sharing)
    return [(file, sorted(findings, key=by_cost)) for file, findings in results]
