"""A cell's result, worked out from the raw files of one attempt."""

from collections.abc import Container, Iterator

import msgspec
from msgspec.structs import replace

from petscsweep.machines.schedulers import scheduler_of
from petscsweep.measure.check import CheckedRun, check_run
from petscsweep.measure.choice import Choice, Outline, choose
from petscsweep.measure.diagnoses import diagnose_focus
from petscsweep.measure.focus import focus_of
from petscsweep.measure.kernels import kernels_of
from petscsweep.measure.profile import profile_of
from petscsweep.measure.repeats import Repeats, evidence_of
from petscsweep.measure.results import CellResult, Length, Measurement
from petscsweep.measure.sharing import from_placement
from petscsweep.measure.timing import NoTime
from petscsweep.model.cells import Cell, Manifest, Metric
from petscsweep.model.findings import Finding, by_cost, note, warning
from petscsweep.model.states import Failure, Outcome, Reason
from petscsweep.store.folder import Folder
from petscsweep.store.ingredients import UNKNOWN, read_ingredients, vintages, written_by_runs
from petscsweep.store.ranks import Placement, read_placement
from petscsweep.store.runs import KERNELS, MAX_TRIES, RunName, RunRecord, read_run, run_labels, run_names

# A run that ends for one of these is launched again, unasked.
MACHINE_FAULTS = (Reason.NODE_FAILURE, Reason.PREEMPTED)


class Attempt:
    """Reads and checks the runs of one attempt of a cell, by default the newest. `files` are those in `path`."""

    def __init__(self, folder: Folder, manifest: Manifest, cell: Cell, path: str, files: list[str], number: int | None):
        self.folder, self.manifest, self.cell, self.case = folder, manifest, cell, manifest.cases[cell.case]
        names = run_names(files)
        self.newest = names[-1].attempt if names else 1
        self.number = number or self.newest
        self.records = {name: read_run(path, str(name)) for name in names if name.label}  # of all attempts
        self.last_try = {name.label: name for name in self.records if name.attempt == self.number}
        self.passed: dict[str, CheckedRun] = {}
        self.failures: dict[str, Failure] = {}
        self._check(path)
        # The extra run only adds kernel times, so losing it does not lose the cell.
        self.failed_label = next((label for label in self.failures if label != KERNELS), None)
        self.missing = () if self.failed_label else self._missing()
        self.pool = None if self.failed_label or self.missing else self._pool()

    def _check(self, path: str) -> None:
        faults: dict[str, int] = {}
        by_host = scheduler_of(self.manifest).is_this_machine
        # A search that is cancelled loses no candidate, and a full sweep needs the time of one that was outrun.
        passed_over = Reason.INTERRUPTED, (Reason.CANCELLED if self.cell.searched else Reason.OUTRUN)
        for (attempt, label, _), record in self.records.items():
            if attempt != self.number or label in self.passed or not record.has_ended:
                continue
            checked = check_run(path, record, self.cell, self.case, by_host)
            if not isinstance(checked, Failure):
                self.passed[label] = checked
                self.failures.pop(label, None)
            elif checked.reason not in passed_over:
                faults[label] = faults.get(label, 0) + 1
                if checked.reason not in MACHINE_FAULTS or faults[label] >= MAX_TRIES or record.source:
                    self.failures[label] = checked

    def _missing(self) -> tuple[str, ...]:
        # An earlier attempt will get no more runs, whatever the study now asks for.
        if self.number < self.newest and self.passed.keys() - {KERNELS}:
            return ()
        wanted = run_labels(self.cell.repeats, self.cell.kernel_run)
        ended = {*self.passed, *self.failures}
        return tuple(self._next_try(label) for label in wanted if label not in ended)

    def _next_try(self, label: str) -> str:
        last = self.last_try.get(label)
        return str(RunName(self.number, label, last.number_of_try + 1 if last else 1))

    def next_run(self) -> str:
        """For a search, which may want more runs than the cell needs."""
        labels = run_labels(len(self.passed) + 1, kernel_run=False)
        return self.missing[0] if self.missing else self._next_try(next(x for x in labels if x not in self.passed))

    def _pool(self) -> tuple[list[CheckedRun], CheckedRun | None]:
        """The repeats that are like the newest, and the run with kernel times if it is."""
        repeats = [run for label, run in self.passed.items() if label != KERNELS]
        if len(self.passed) == 1:
            return repeats, None
        _mend_configure_options(list(self.passed.values()))
        results = str(self.folder.path)
        made_of = {name: read_ingredients(results, name) for name in (r.record.made_of for r in self.passed.values())}
        vintage = vintages(made_of, written_by_runs(results) if len(made_of) > 1 else ())

        def build(run: CheckedRun) -> tuple[str, str]:
            return run.platform, vintage[run.record.made_of]

        def conditions(run: CheckedRun) -> object:
            return build(run), run.gpu_timed, run.report.output.unknowns, run.report.output.facts.get("problem")

        timed = self.passed.get(KERNELS)
        alike = [run for run in repeats if conditions(run) == conditions(repeats[-1])]
        return alike, timed if timed and build(timed) == build(repeats[-1]) else None

    @property
    def counted(self) -> list[CheckedRun]:
        pooled, timed = self.pool or ([], None)
        return [*pooled, timed] if timed else pooled

    @property
    def kernel_run(self) -> str | None:
        return self.pool[1].record.name if self.pool and self.pool[1] else None

    @property
    def deciding_run(self) -> RunRecord | None:
        """The one that failed, else the last that passed."""
        if self.failed_label:
            return self.records[self.last_try[self.failed_label]]
        return next((run.record for run in reversed(self.passed.values())), None)

    def last_file(self, files: Container[str]) -> str:
        """The one to watch beside the folder. Empty while a run is to come or under way."""
        run = self.deciding_run
        if self.missing or not run or not all(record.has_ended for record in self.records.values()):
            return ""
        return f"{run.name}.out" if f"{run.name}.out" in files else f"{run.name}.info"

    def measure(self, metric: Metric, choice: Choice | None) -> tuple[CellResult, Outline | None, RunRecord | None]:
        """Also gives the typical run, or the one that failed. Without the case's `choice`, its own logs decide."""
        if not self.pool:
            return self._result(self.failures.get(self.failed_label or "")), None, self.deciding_run
        repeats = Repeats(*self.pool, metric, on_gpu=_names_a_gpu(self.cell))
        choice = choice or choose(repeats.outline)
        try:
            runs = repeats.runs(choice)
            typical = repeats.typical(runs)
            detailed = repeats.timed or typical
            timing = repeats.timing(detailed, choice)
            focus = focus_of(detailed.report, timing)
        except NoTime as error:
            return self._result(Failure(Reason.NO_METRIC, str(error))), repeats.outline, repeats.pooled[-1].record
        focus.is_untimed_on_purpose = not self.manifest.is_imported
        focus.has_set_up_on_purpose = metric.is_default and not choice.benchmark
        placement = self.placement(typical.record)
        findings = [
            *self._findings(repeats.pooled),
            *from_placement(placement, self.cell, self.manifest.machine),
            *diagnose_focus(focus),
        ]
        measurement = Measurement(
            runs,
            evidence_of(detailed.report, self.cell, self.case),
            tuple(sorted(findings, key=by_cost)),
            tuple(kernels_of(focus, self.cell.unknowns)),
            {} if repeats.watches[detailed.record.name].is_unsynchronised else profile_of(detailed.stages, timing),
        )
        return self._result(None, measurement), repeats.outline, typical.record

    def _result(self, failure: Failure | None, timed: Measurement | None = None) -> CellResult:
        passed = [run.record for run in self.passed.values()]
        if failure and failure.reason is Reason.OUTRUN and (stopped := self.deciding_run):
            length, made_of = Length(stopped.duration or 0, was_cut=True), (stopped.made_of,)
            attempts = len({name.attempt for name in self.records})
            return CellResult(
                Outcome.OUTRUN, self.number, attempts, (), length, made_of, stopped.started, detail=failure.detail
            )
        return CellResult(
            Outcome.FAILED if failure else Outcome.DONE if timed else Outcome.OPEN,
            attempt=self.number,
            attempts=len({name.attempt for name in self.records}),
            missing=self.missing,
            length=self._length(),
            ingredients=tuple({record.made_of: None for record in passed if record.made_of}),
            started=passed[0].started if passed else "",
            reason=failure.reason if failure else None,
            detail=failure.detail if failure else None,
            repeats=len(self.passed.keys() - {KERNELS}),
            packed=msgspec.Raw(msgspec.msgpack.encode(timed)),
        )

    def _length(self) -> Length | None:
        """A run that crashed says nothing of how long a whole one takes."""
        timed = [record for record in self.records.values() if record.exit == 0 or _ran_out_of_time(record)]
        if not timed:
            return None
        was_cut = _ran_out_of_time(timed[-1])
        durations = (record.duration for record in timed if was_cut or record.exit == 0)
        longest = max((seconds for seconds in durations if seconds is not None), default=None)
        growing = max(map(_growing_seconds, self.passed.values()), default=None)
        return None if longest is None else Length(longest, growing, was_cut)

    def placement(self, record: RunRecord | None) -> Placement | None:
        return read_placement(f"{self.folder.path}/{record.placement}") if record and record.placement else None

    def _findings(self, pooled: list[CheckedRun]) -> Iterator[Finding]:
        repeats = len(self.passed.keys() - {KERNELS})
        if len(pooled) < repeats:
            yield warning(
                "mixed-builds",
                f"The program, PETSc, machine or input changed between repeats, so {repeats - len(pooled)} of "
                f"{repeats} runs are left out of the median. Rerun the cell for a full set.",
            )
        if failure := self.failures.get(KERNELS):
            cause = f"{failure.reason}: {failure.detail}"
            yield warning("gpu-untimed", f"The run for kernel times failed ({cause}). Rerun the cell to have them.")
        if pooled[-1].parts:
            yield note("several-reports", pooled[-1].parts)
        if pooled[-1].record.ingredients == UNKNOWN:
            message = "Its job could not record what it ran and read, and says why in its output. Rerun the cell."
            yield warning("unrecorded", message)


def _mend_configure_options(runs: list[CheckedRun]) -> None:
    """Another rank's output can land on the configure line, and must not make the build look like another."""
    shortest = min(filter(None, (run.report.configure_options for run in runs)), key=len, default="")
    for run in runs:
        own = run.report.configure_options or ""
        if own != shortest and own.startswith(shortest) and not own[len(shortest) :].startswith(" -"):
            run.report = replace(run.report, configure_options=shortest)


def _names_a_gpu(cell: Cell) -> bool:
    """All that is known of an imported log in a format with no GPU columns."""
    return cell.params.get("backend") in ("cuda", "hip") or (bool(cell.gpus) and cell.params.get("backend") != "cpu")


def _growing_seconds(run: CheckedRun) -> float:
    """Most of a small run is start-up, which a larger one has only once. On a GPU that is so of its events too."""
    longest = max((event.time or 0 for event in run.report.events), default=0)
    return min(run.report.time or 0, longest if run.on_gpu else 3 * longest)


def _ran_out_of_time(record: RunRecord) -> bool:
    is_stopped = record.stopped is not None and record.stopped.reason in (Reason.TIMEOUT, Reason.INTERRUPTED)
    return is_stopped and record.seconds is not None
