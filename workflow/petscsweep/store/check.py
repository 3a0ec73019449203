"""Whether a finished run counts, and what it measured."""

import os
import re
from hashlib import blake2b

from petscsweep.analysis.focus import Focus, did_gpu_work, find_focus
from petscsweep.errors import UserError
from petscsweep.logs.console import graver
from petscsweep.logs.read import read_file
from petscsweep.logs.records import Failure, Log, Report
from petscsweep.model import Cell, Metric
from petscsweep.store.records import Run

_NOTHING = Log([], None)
_WRONG_MPI = "; the launcher and the program's MPI do not match (set launcher_args: [--mpi=pmi2] or mpiexec:)"


def check_run(stem: str, info: dict[str, str], cell: Cell, metric: Metric, local: bool) -> Failure | tuple[Run, Report]:
    """`stem` is the path of the run's files, less their endings."""
    if "stopped" in info:
        reason, _, detail = info["stopped"].partition(" ")
        return Failure(reason, detail)
    log = _read(f"{stem}.out")
    index = int(info["report"]) if info.get("report", "").isdecimal() else len(log.reports) - 1
    report = log.reports[index] if 0 <= index < len(log.reports) else None
    imported = "source" in info
    if info["exit"] != "0" or not report or not (report.complete or (imported and report.events)):
        return _why_it_died(stem, info["exit"], log, report)
    if failure := _fault_in(report, cell):
        return failure
    try:
        focus = find_focus(report, metric)
    except UserError as error:
        return Failure("no-metric", str(error))
    machine = re.sub(r"\d+", "", report.host or "") if imported else info.get("host") if local else None
    return _measure(os.path.basename(stem), report, focus, info.get("binary"), machine), report


def _read(path: str) -> Log:
    try:
        return read_file(path)
    except FileNotFoundError:
        return _NOTHING


def _why_it_died(stem: str, status: str, log: Log, report: Report | None) -> Failure:
    errors = _read(f"{stem}.err")
    if failure := graver(log.failure, errors.failure):
        return Failure(failure.reason, failure.detail + _WRONG_MPI * (failure.reason == "wrong-rank-count"))
    if diverged := log.diverged or errors.diverged:
        return Failure("diverged", diverged)
    ending = f"; it last said {last!r}" if (last := errors.last_line or log.last_line) else ""
    if report and report.complete:
        return Failure("exit-status", f"exit status {status}{ending}")
    if report and status == "0":
        where = f" (line {report.problems[0].line}: {report.problems[0].message})" if report.problems else ""
        return Failure("no-report", f"the -log_view report is cut off or damaged{where}")
    return Failure("no-report", f"exit status {status} and no -log_view report{ending}")


def _fault_in(report: Report, cell: Cell) -> Failure | None:
    if cell.ranks and report.ranks and report.ranks != cell.ranks:
        hint = _WRONG_MPI if report.ranks == 1 else ""
        return Failure("wrong-rank-count", f"PETSc ran on {report.ranks} rank(s), not {cell.ranks}{hint}")
    diverged = report.output.diverged
    # A time stepper answers a failed solve with a shorter step, and says so itself when it gives up.
    if diverged and (diverged.startswith("TS") or not any(event.name == "TSStep" for event in report.events)):
        return Failure("diverged", diverged)
    if cell.on_gpu and not did_gpu_work(report):
        return Failure("no-gpu-work", "a GPU backend was asked for, but the log shows no flop on the GPU")
    return None


def _measure(name: str, report: Report, focus: Focus, binary: str | None, machine: str | None) -> Run:
    build = (binary, report.version, report.revision, report.arch, report.configure_options, machine)
    on_gpu = did_gpu_work(report)
    iterations, work_units = focus.iterations()
    return Run(
        name=name,
        time=focus.time,
        stage=focus.stage,
        event=focus.event_name,
        build=blake2b(repr(build).encode(errors="replace"), digest_size=4).hexdigest(),
        version=report.version,
        gpu_timed=on_gpu and report.has_gpu_times,
        on_gpu=on_gpu,
        flop=report.flop,
        unknowns=report.output.unknowns,
        iterations=iterations,
        work_units=work_units,
        fixed_work=report.output.fixed_work,
        facts={key: value for key, value in report.output.facts.items() if key not in Run.__struct_fields__},
    )
