"""A cell's state, worked out from the raw files of one attempt."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from petscsweep.analysis.diagnose import diagnose_focus
from petscsweep.analysis.focus import focus_of
from petscsweep.analysis.kernels import kernels_of, time_by_event
from petscsweep.analysis.sharing import from_placement
from petscsweep.logs.records import Failure
from petscsweep.measure.choice import Choice, choose
from petscsweep.measure.timing import NoTime
from petscsweep.model import Cell, Manifest, Metric
from petscsweep.store.check import Passed, check_run
from petscsweep.store.folder import Folder
from petscsweep.store.ingredients import UNKNOWN, name_in, vintages
from petscsweep.store.placement import read_placement
from petscsweep.store.records import CellState, Finding, costliest_first
from petscsweep.store.repeats import Repeats, evidence_of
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

_PROVENANCE = ("job", "host", "started", "binary", "ingredients", "modules", "source", "command")


class Examination:
    """`choice` is the case's way to the time to solution. Without one, the cell's own logs decide."""

    def __init__(self, folder: Folder, manifest: Manifest, cell: Cell, metric: Metric, choice: Choice | None) -> None:
        self.folder, self.manifest, self.cell, self.metric, self.choice = folder, manifest, cell, metric, choice
        self.case = manifest.cases[cell.case]
        self.path = f"{folder.cells}/{folder.cell_name(cell)}"
        self.infos: dict[str, dict[str, str]] = {}
        self.passed: dict[str, Passed] = {}
        self.failures: dict[str, Failure] = {}
        self.counted: list[Passed] = []

    def state(self, files: list[str], attempt: int | None) -> CellState:
        names = run_names(files)
        started = [name for name in names if name.label]
        newest = max((name.attempt for name in names), default=1)
        attempt = attempt or newest
        self.infos = {str(name): read_info(f"{self.path}/{name}.info") for name in started}
        last_try = self.check([name for name in started if name.attempt == attempt])
        wanted = [f"run{n + 1}" for n in range(self.cell.repeats)] + [KERNELS] * self.cell.kernel_run
        missing = [label for label in wanted if label not in self.passed and label not in self.failures]
        lengths = [int(info["seconds"]) for info in self.infos.values() if _shows_length(info)]
        so_far = [run.info for run in self.passed.values()]
        common: dict[str, Any] = {
            "attempt": attempt,
            "attempts": len({name.attempt for name in started}),
            "seconds": max(lengths, default=None),
            "ingredients": tuple(dict.fromkeys(filter(None, map(name_in, so_far)))),
            "started": so_far[0].get("started") if so_far else None,
        }
        # The extra run only adds kernel times, so losing it does not lose the cell.
        if label := next((label for label in self.failures if label != KERNELS), None):
            failure, info = self.failures[label], self.infos[str(last_try[label])]
            return CellState("failed", reason=failure.reason, detail=failure.detail, **common, **self.origin(info))
        # An earlier attempt will get no more runs, whatever the study now asks for.
        if missing and not (attempt < newest and self.passed.keys() - {KERNELS}):
            again = [
                RunName(attempt, label, last_try[label].number_of_try + 1 if label in last_try else 1)
                for label in missing
            ]
            provenance = _provenance(so_far[-1]) if so_far else {}
            return CellState("open", missing=tuple(map(str, again)), provenance=provenance, **common)
        return self.done(common)

    def check(self, names: list[RunName]) -> dict[str, RunName]:
        faults = Counter[str]()
        for name in names:
            info = self.infos[str(name)]
            if name.label in self.passed or not has_ended(info):
                continue
            result = check_run(f"{self.path}/{name}", info, self.cell, self.case, self.manifest.scheduler == "local")
            if not isinstance(result, Failure):
                self.passed[name.label] = result
                self.failures.pop(name.label, None)
            elif result.reason != INTERRUPTED:
                faults[name.label] += 1
                if result.reason not in MACHINE_FAULTS or faults[name.label] >= MAX_TRIES or "source" in info:
                    self.failures[name.label] = result
        return {name.label: name for name in names}

    def pool(self) -> tuple[list[Passed], Passed | None]:
        """The repeats that are like the newest, and the run with kernel times if it is."""
        _mend_configure_options(list(self.passed.values()))
        vintage = vintages(str(self.folder.path), (name_in(run.info) for run in self.passed.values()))

        def made_of(run: Passed) -> tuple[str, str]:
            return run.platform, vintage[name_in(run.info)]

        def conditions(run: Passed) -> object:
            return made_of(run), run.gpu_timed, run.report.output.unknowns, run.report.output.facts.get("problem")

        repeats = [run for label, run in self.passed.items() if label != KERNELS]
        timed = self.passed.get(KERNELS)
        alike = [run for run in repeats if conditions(run) == conditions(repeats[-1])]
        return alike, timed if timed and made_of(timed) == made_of(repeats[-1]) else None

    def done(self, common: dict[str, Any]) -> CellState:
        pooled, timed = self.pool()
        self.counted = [*pooled, timed] if timed else pooled
        repeats = Repeats(pooled, timed, self.metric, on_gpu=_names_a_gpu(self.cell))
        choice = self.choice or choose(repeats.outline)
        common |= {"outline": repeats.outline, "choice": choice}
        try:
            runs = repeats.runs(choice)
            detailed = timed or repeats.typical(runs)
            focus = focus_of(detailed.report, repeats.timing(detailed, choice))
        except NoTime as error:
            origin = self.origin(pooled[-1].info)
            return CellState("failed", reason="no-metric", detail=str(error), **common, **origin)
        origin = self.origin(repeats.typical(runs).info)
        diagnosed = diagnose_focus(focus, untimed_on_purpose=self.manifest.scheduler is not None)
        if self.metric.is_default and not choice.benchmark:  # then set-up is timed on purpose
            diagnosed = [found for found in diagnosed if (found.code, found.severity) != ("no-warmup", "note")]
        findings = [
            *self.own_findings(pooled),
            *from_placement(origin["placement"], self.cell, self.manifest.machine),
            *diagnosed,
        ]
        return CellState(
            "done",
            runs=runs,
            evidence=evidence_of(detailed.report, self.cell, self.case),
            findings=tuple(costliest_first(findings)),
            kernels=tuple(kernels_of(focus, self.cell.unknowns)),
            profile=time_by_event(focus),
            **common,
            **origin,
        )

    def own_findings(self, pooled: list[Passed]) -> list[Finding]:
        findings = []
        repeats = len(self.passed.keys() - {KERNELS})
        if len(pooled) < repeats:
            message = (
                f"The program, PETSc, machine or input changed between repeats, so {repeats - len(pooled)} of "
                f"{repeats} runs are left out of the median. Rerun the cell for a full set."
            )
            findings.append(Finding("mixed-builds", "warning", None, None, message))
        if failure := self.failures.get(KERNELS):
            message = (
                f"The run for kernel times failed ({failure.reason}: {failure.detail}). Rerun the cell to have them."
            )
            findings.append(Finding("gpu-untimed", "warning", None, None, message))
        if parts := pooled[-1].parts:
            findings.append(Finding("several-reports", "note", None, None, parts))
        if pooled[-1].info.get("ingredients") == UNKNOWN:
            message = "Its job could not record what it ran and read, and says why in its output. Rerun the cell."
            findings.append(Finding("unrecorded", "warning", None, None, message))
        return findings

    def origin(self, info: dict[str, str]) -> dict[str, Any]:
        record = info.get("placement")
        return {
            "placement": read_placement(f"{self.folder.path}/{record}") if record else None,
            "provenance": _provenance(info),
        }


def _mend_configure_options(runs: list[Passed]) -> None:
    """Another rank's output can land at the end of that line, and must not make the build look like another."""
    shortest = min(filter(None, (run.report.configure_options for run in runs)), key=len, default="")
    for run in runs:
        own = run.report.configure_options or ""
        if own != shortest and own.startswith(shortest) and not own[len(shortest) :].startswith(" -"):
            run.report = replace(run.report, configure_options=shortest)


def _provenance(info: dict[str, str]) -> dict[str, str]:
    return {key: info[key] for key in _PROVENANCE if info.get(key)}


def _names_a_gpu(cell: Cell) -> bool:
    """All that is known of an imported log in a format with no GPU columns."""
    return cell.params.get("backend") in ("cuda", "hip") or (bool(cell.gpus) and cell.params.get("backend") != "cpu")


def _shows_length(info: dict[str, str]) -> bool:
    """A run that crashed early says nothing of how long a whole one takes."""
    whole = info.get("exit") == "0" or info.get("stopped", "").startswith("timeout")
    return whole and info.get("seconds", "").isdecimal()
