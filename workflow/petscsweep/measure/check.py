"""Whether a finished run counts: it ended well, ran as it was asked to, and did not diverge."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from petscsweep.logs.console import graver, is_aftermath
from petscsweep.logs.read import read_file
from petscsweep.logs.records import Log, Report
from petscsweep.logs.several import combine, final_reports
from petscsweep.measure.asked import asked_options, wrong_option
from petscsweep.measure.convergence import Convergence, convergence_of
from petscsweep.measure.device import did_gpu_work
from petscsweep.measure.stages import Stages
from petscsweep.model.cells import Case, Cell
from petscsweep.model.states import Converged, Failure, Reason
from petscsweep.store.runs import RunRecord
from petscsweep.text import digest_of

_NOTHING = Log([], None)
_platform_name = lru_cache(maxsize=64)(digest_of)
_WRONG_MPI = "the launcher and the program's MPI do not match (set launcher_args: [--mpi=pmi2] or mpiexec:)"


@dataclass
class CheckedRun:
    record: RunRecord
    report: Report
    machine: str | None
    parts: str | None = None  # how several reports were made into one

    @cached_property
    def stages(self) -> Stages:
        return Stages(self.report)

    @cached_property
    def convergence(self) -> Convergence:
        found = convergence_of(self.stages)
        is_partly_watched = found.converged is Converged.YES and "unwatched" in self.record.signs
        return found._replace(converged=Converged.UNKNOWN) if is_partly_watched else found

    @property
    def platform(self) -> str:
        report = self.report
        build = (report.version, report.revision, report.arch, report.configure_options, self.machine)
        return _platform_name(build, 4)

    @property
    def fingerprint(self) -> str:
        origin = self.record.source, self.record.report, self.record.job, self.record.host, self.record.started
        return digest_of(
            (origin, self.report.date, self.report.time, [event.time for event in self.report.events[:3]]), 8
        )

    @cached_property
    def on_gpu(self) -> bool:
        return did_gpu_work(self.report, uses_kokkos="_type kokkos" in self.record.command)

    @property
    def gpu_timed(self) -> bool:
        return self.on_gpu and self.report.has_gpu_times


def check_run(folder: str, record: RunRecord, cell: Cell, case: Case, by_host: bool) -> Failure | CheckedRun:
    """With `by_host`, runs on different hosts are of different machines. A cluster's nodes are not."""
    stem = f"{folder}/{record.name}"
    if record.stopped:
        return _why_it_hung(stem, record.stopped) if record.stopped.reason is Reason.TIMEOUT else record.stopped
    log, imported = _read(f"{stem}.out"), bool(record.source)
    reports = _imported_report(log, record) if imported else list(final_reports(log.reports).values())
    reports = [report for report in reports if report.ranks or imported]  # a program may print rows of its own
    usable = all(report.complete or (imported and report.events) for report in reports)
    if record.exit or not reports or not usable:
        return _why_it_died(stem, record, log, reports, cell)
    is_split = _is_split_world(reports, record.signs, cell) and not imported
    if not is_split and (failure := _wrong_rank_count(reports, cell)):
        return failure
    report = combine(reports, side_by_side=is_split)
    if report.options_garbled:  # by another rank's output, so the launch line must stand in for what is lost
        report = replace(report, options=asked_options(record.command) | (report.options or {}))
    machine = re.sub(r"\d+", "", report.host or "") if imported else record.host if by_host else None
    run = CheckedRun(record, report, machine, _in_words(reports, is_split, cell))
    return _fault_in(run, cell, case) or run


def _read(path: str) -> Log:
    try:
        return read_file(path)
    except FileNotFoundError:
        return _NOTHING


def _imported_report(log: Log, record: RunRecord) -> list[Report]:
    index = len(log.reports) - 1 if record.report is None else record.report
    return list(final_reports(log.reports[: index + 1]).values())[-1:] if index < len(log.reports) else []


def _is_split_world(reports: list[Report], signs: str, cell: Cell) -> bool:
    """Ranks under the wrong launcher also print a report each, so that takes proof from the job's recorder."""
    sizes = [report.ranks or 0 for report in reports]
    if not cell.ranks or max(sizes) >= cell.ranks:
        return False
    mpi_works = max(sizes) > 1 or "launcher-fits" in signs
    return mpi_works and (sum(sizes) == cell.ranks or (sum(sizes) < cell.ranks and "splits" in signs))


def _wrong_rank_count(reports: list[Report], cell: Cell) -> Failure | None:
    """A serial step before or after the main program is no fault."""
    most = max(report.ranks or 0 for report in reports)
    if not cell.ranks or most in (0, cell.ranks):
        return None
    hint = f"; {_WRONG_MPI}, unless it gives PETSc a communicator of one rank" if most == 1 else ""
    return Failure(Reason.WRONG_RANK_COUNT, f"PETSc ran on {most} rank(s), not {cell.ranks}{hint}")


def _in_words(reports: list[Report], is_split: bool, cell: Cell) -> str | None:
    if is_split:
        sizes = " + ".join(str(report.ranks) for report in reports[:8]) + (" + ..." if len(reports) > 8 else "")
        return f"PETSC_COMM_WORLD is split: PETSc ran on {sizes} of the {cell.ranks} ranks. The slowest part counts."
    return f"The output holds {len(reports)} reports, and their times are added." if len(reports) > 1 else None


def _why_it_hung(stem: str, timeout: Failure) -> Failure:
    """A longer limit would not help a run whose other ranks wait for one that has failed."""
    failure = _read(f"{stem}.err").failure
    if failure and failure.reason is Reason.PETSC_ERROR:
        return Failure(failure.reason, f"{failure.detail}; after that, {timeout.detail}")
    return timeout


def _why_it_died(stem: str, record: RunRecord, log: Log, reports: list[Report], cell: Cell) -> Failure:
    errors, status = _read(f"{stem}.err"), record.exit
    failure = graver(log.failure, errors.failure)
    # Its job lived to record the exit status, and so was not cancelled.
    if failure and not (is_aftermath(failure) and not record.source):
        hint = f"; {_WRONG_MPI}" if failure.reason is Reason.WRONG_RANK_COUNT else ""
        if failure.reason is Reason.OUT_OF_MEMORY and "here" in record.signs.split():
            hint = "; under --here it had only that allocation's memory, and `rerun --failed` asks for a job's"
        return Failure(failure.reason, failure.detail + hint)
    if diverged := log.diverged or errors.diverged:
        return Failure(Reason.DIVERGED, diverged)
    ending = f"; it last said {last!r}" if (last := errors.last_line or log.last_line) else ""
    damaged = next((report for report in reports if not report.complete), None)
    if reports and not damaged:
        return Failure(Reason.EXIT_STATUS, f"exit status {status}{ending}")
    if not damaged or status:
        return Failure(Reason.NO_REPORT, f"exit status {status} and no -log_view report{ending}")
    if len(log.reports) > 1 and (damaged.ranks or 0) < (cell.ranks or 0):
        if record.source or not _is_split_world(reports, f"{record.signs} splits", cell):
            return _wrong_rank_count(reports, cell) or Failure(Reason.NO_REPORT, "its reports are mixed up")
        return Failure(
            Reason.NO_REPORT,
            "PETSC_COMM_WORLD is split, and its parts printed their reports through one another; have the launcher "
            "label its output, with launcher_args: [-prepend-rank] (MPICH), [--tag-output] (Open MPI) or [-l] (srun)",
        )
    where = f" (line {damaged.problems[0].line}: {damaged.problems[0].message})" if damaged.problems else ""
    return Failure(Reason.NO_REPORT, f"the -log_view report is cut off or damaged{where}")


def _fault_in(run: CheckedRun, cell: Cell, case: Case) -> Failure | None:
    if detail := wrong_option(run.report, run.record.command, cell, case):
        return Failure(Reason.WRONG_OPTIONS, detail)
    if run.convergence.failure:
        return Failure(Reason.DIVERGED, run.convergence.failure)
    if cell.on_gpu and not run.on_gpu:
        on_host = any(event.gpu_pct_flop for event in run.report.events)
        cause = "this Kokkos was built for the host alone" if on_host else "the log shows no flop on the GPU"
        return Failure(Reason.NO_GPU_WORK, f"a GPU backend was asked for, but {cause}")
    return None
