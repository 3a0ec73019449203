"""A cell's state, worked out from the raw files of one attempt."""

from collections import Counter
from typing import Any

from petscsweep.analysis.diagnose import diagnose_focus
from petscsweep.analysis.focus import find_focus
from petscsweep.analysis.kernels import kernels_of, time_by_event
from petscsweep.analysis.sharing import from_placement
from petscsweep.logs.records import Failure, Report
from petscsweep.model import Cell, Manifest, Metric
from petscsweep.store.check import check_run
from petscsweep.store.folder import Folder
from petscsweep.store.placement import read_placement
from petscsweep.store.records import CellState, Finding, Run, costliest_first
from petscsweep.store.runs import (
    INTERRUPTED,
    KERNELS,
    MACHINE_FAULTS,
    MAX_TRIES,
    RunName,
    has_ended,
    read_info,
    run_names,
)

Passed = tuple[Run, Report]
_PROVENANCE = ("job", "host", "started", "binary", "modules", "source", "command")


class Examination:
    def __init__(self, folder: Folder, manifest: Manifest, cell: Cell, metric: Metric) -> None:
        self.folder, self.manifest, self.cell, self.metric = folder, manifest, cell, metric
        self.path = f"{folder.cells}/{folder.cell_name(cell)}"
        self.infos: dict[str, dict[str, str]] = {}
        self.passed: dict[str, Passed] = {}
        self.failures: dict[str, Failure] = {}
        self.counted: list[Passed] = []

    def state(self, files: list[str], attempt: int | None) -> CellState:
        names = run_names(files)
        started = [name for name in names if name.label]
        attempt = attempt or max((name.attempt for name in names), default=1)
        self.infos = {str(name): read_info(f"{self.path}/{name}.info") for name in started}
        last_try = self.check([name for name in started if name.attempt == attempt])
        wanted = [f"run{n + 1}" for n in range(self.cell.repeats)] + [KERNELS] * self.cell.kernel_run
        missing = [label for label in wanted if label not in self.passed and label not in self.failures]
        lengths = [int(info["seconds"]) for info in self.infos.values() if _shows_length(info)]
        common: dict[str, Any] = {
            "attempt": attempt,
            "attempts": len({name.attempt for name in started}),
            "seconds": max(lengths, default=None),
        }
        # The extra run only adds kernel times, so losing it does not lose the cell.
        if label := next((label for label in self.failures if label != KERNELS), None):
            failure, info = self.failures[label], self.infos[str(last_try[label])]
            return CellState("failed", reason=failure.reason, detail=failure.detail, **common, **self.origin(info))
        if missing:
            again = [
                RunName(attempt, label, last_try[label].number_of_try + 1 if label in last_try else 1)
                for label in missing
            ]
            so_far = [self.infos[run.name] for run, _ in self.passed.values()]
            provenance = _provenance(so_far[-1]) if so_far else {}
            return CellState("open", missing=tuple(map(str, again)), provenance=provenance, **common)
        return self.done(common)

    def check(self, names: list[RunName]) -> dict[str, RunName]:
        faults = Counter[str]()
        for name in names:
            info = self.infos[str(name)]
            if name.label in self.passed or not has_ended(info):
                continue
            result = check_run(f"{self.path}/{name}", info, self.cell, self.metric, self.manifest.scheduler == "local")
            if not isinstance(result, Failure):
                self.passed[name.label] = result
                self.failures.pop(name.label, None)
            elif result.reason != INTERRUPTED:
                faults[name.label] += 1
                if result.reason not in MACHINE_FAULTS or faults[name.label] >= MAX_TRIES or "source" in info:
                    self.failures[name.label] = result
        return {name.label: name for name in names}

    def done(self, common: dict[str, Any]) -> CellState:
        repeats = [passed for label, passed in self.passed.items() if label != KERNELS]
        newest = _conditions(repeats[-1][0])
        pooled = [passed for passed in repeats if _conditions(passed[0]) == newest]
        timed = self.passed.get(KERNELS)
        timed = timed if timed and timed[0].build == repeats[-1][0].build else None
        self.counted = [*pooled, timed] if timed else pooled
        if any(run.time is None for run, _ in pooled):
            if not timed or timed[0].time is None:
                detail = f"{pooled[0][0].event} has no time: on a GPU it needs -log_view_gpu_time"
                return CellState("failed", reason="no-metric", detail=detail, **common)
            pooled = [timed]
        typical = sorted(pooled, key=lambda passed: passed[0].time or 0)[len(pooled) // 2]
        detailed = (timed or typical)[1]
        run = (timed or typical)[0]
        focus = find_focus(detailed, Metric(run.stage, run.event))
        origin = self.origin(self.infos[typical[0].name])
        findings = [
            *self.own_findings(repeats, len([1 for run, _ in repeats if _conditions(run) != newest])),
            *from_placement(origin["placement"], self.cell, self.manifest.machine),
            *diagnose_focus(focus, untimed_on_purpose=self.manifest.scheduler is not None),
        ]
        return CellState(
            "done",
            runs=tuple(run for run, _ in pooled),
            findings=tuple(costliest_first(findings)),
            kernels=tuple(kernels_of(focus, self.cell.unknowns)),
            profile=time_by_event(focus),
            **common,
            **origin,
        )

    def own_findings(self, repeats: list[Passed], left_out: int) -> list[Finding]:
        findings = []
        if left_out:
            message = (
                f"The program, PETSc, machine or input changed between repeats, so {left_out} of {len(repeats)} "
                "runs are left out of the median. Rerun the cell for a full set."
            )
            findings.append(Finding("mixed-builds", "warning", None, None, message))
        if failure := self.failures.get(KERNELS):
            message = (
                f"The run for kernel times failed ({failure.reason}: {failure.detail}). Rerun the cell to have them."
            )
            findings.append(Finding("gpu-untimed", "warning", None, None, message))
        return findings

    def origin(self, info: dict[str, str]) -> dict[str, Any]:
        record = info.get("placement")
        return {
            "placement": read_placement(f"{self.folder.path}/{record}") if record else None,
            "provenance": _provenance(info),
        }


def _provenance(info: dict[str, str]) -> dict[str, str]:
    return {key: info[key] for key in _PROVENANCE if info.get(key)}


def _conditions(run: Run) -> tuple[object, ...]:
    return run.build, run.unknowns, run.facts.get("problem"), run.stage, run.event


def _shows_length(info: dict[str, str]) -> bool:
    """A run that crashed early says nothing of how long a whole one takes."""
    whole = info.get("exit") == "0" or info.get("stopped", "").startswith("timeout")
    return whole and info.get("seconds", "").isdecimal()
