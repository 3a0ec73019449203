"""The tables that a study's results can be shown as."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import asdict

from petscsweep.analysis.rows import Row, group, settings, varying_axes
from petscsweep.analysis.study import Analysis, KernelSweep
from petscsweep.errors import UserError, suggest
from petscsweep.model.cells import SIZE_AXES, Cell, as_text, axis_names
from petscsweep.model.findings import Finding, by_cost
from petscsweep.model.states import Status
from petscsweep.report.formats import Record, Table, shown
from petscsweep.report.ranking import outcome_record
from petscsweep.report.search import search_tables
from petscsweep.text import joined

# Names that an axis or a program's fact must not take from a column of ours.
RESERVED = {
    "case", "cell", "status", "reason", "detail", "unknowns", "iterations", "fixed_work", "runs", "attempts",
    "time", "time_min", "time_max", "time_low", "time_high", "noisy", "time_per_iteration", "rate", "rate_per_gpu",
    "speedup", "efficiency", "efficiency_per_iteration", "baseline", "findings", "stage", "event", "version",
    "build", "attempt", "run", "gpu_timed", "count", "flop", "calls", "size", "per", "setup_time", "total_time",
    "converged", "best", "metric",
}  # fmt: skip
MOST_NOTES = 20
_OWN_FACTS = ("jacobian_time", "solve_time")


def column_of(axis: str) -> str:
    return f"axis_{axis}" if axis in RESERVED else axis


def axis_columns(cells: Iterable[Cell]) -> dict[str, str]:
    """Column by axis. The size axes come with the layout, so they are not among these."""
    return {axis: column_of(axis) for axis in axis_names(cells) if axis not in SIZE_AXES}


def identity(cell: Cell, axes: dict[str, str]) -> Record:
    # An option that is a bare flag must look different from one that is absent.
    values = {
        column: cell.params.get(axis, None) if cell.params.get(axis, 0) is not None else True
        for axis, column in axes.items()
    }
    return {"case": cell.case, "cell": cell.id, **values, "nodes": cell.nodes, "ranks": cell.ranks, "gpus": cell.gpus}


def scaling_record(row: Row, axes: dict[str, str]) -> Record:
    run, rate = row.run, row.rate
    record = identity(row.cell, axes)
    record.update(
        status=row.status,
        unknowns=row.unknowns,
        iterations=row.iterations,
        runs=len(row.measured.runs),
        time=row.time,
        time_min=row.time_min,
        time_max=row.time_max,
        setup_time=row.setup_time,
        total_time=row.total_time,
        converged=row.converged,
        best=row.best,
        speedup=row.speedup,
        efficiency=row.efficiency,
        baseline=row.baseline,
        findings=" ".join(dict.fromkeys(finding.code for finding in row.findings)),
        reason=row.result.reason,
        detail=row.detail,
        time_low=row.time_low,
        time_high=row.time_high,
        noisy=run and row.noisy,
        time_per_iteration=row.time_per_iteration,
        efficiency_per_iteration=row.efficiency_per_iteration,
        rate=rate,
        rate_per_gpu=rate / row.cell.gpus if rate and row.cell.gpus else None,
        fixed_work=run and row.fixed_work,
        attempts=row.result.attempts,
        metric=row.timed.name,
        stage=run and row.timed.stage,
        event=run and row.timed.event,
        version=run and run.version,
        build=row.build,
    )
    for name, value in row.facts().items():
        record[f"program_{name}" if name in record else name] = value
    return record


def at_most(rows: list[Row], most: int) -> list[Row]:
    """Cells that are done are the first to be left out."""
    return rows if len(rows) <= most else sorted(rows, key=lambda row: row.status is Status.DONE)[:most]


def findings_by_code(rows: list[Row]) -> list[list[tuple[Finding, Row]]]:
    """The costliest first, among the codes and within each."""
    pairs = sorted(((finding, row) for row in rows for finding in row.findings), key=lambda pair: by_cost(pair[0]))
    return group(pairs, lambda pair: pair[0].code)


def _with_settings(title: str, row: Row, axes: list[str]) -> str:
    return f"{title} ({settings(row, axes)})" if axes else title


def _per_case(rows: list[Row], what: str, build: Callable[[list[Row], list[str]], Table | None]) -> list[Table]:
    tables = []
    for own in group(rows, lambda row: row.cell.case):
        size = own[0].case.size_axis
        varying = [axis for axis in varying_axes(own) if axis != size]
        if table := build(own, [*map(column_of, varying), size]):
            constant = [axis for axis in own[0].cell.params if axis not in (*varying, size)]
            subject = what.format(scaling=own[0].case.scaling, timed=own[0].timed.name)
            table.title = _with_settings(f"{own[0].cell.case}: {subject}", own[0], constant)
            table.drop_empty_columns()
            tables.append(table)
    return tables


def _in_series_order(rows: list[Row]) -> list[Row]:
    families = group(rows, Row.family)
    return [row for family in families for row in sorted(family, key=lambda row: row.size)]


def _notes(rows: list[Row]) -> list[str]:
    failed = [f"{row.cell.id} failed, {row.result.reason}: {row.result.detail}" for row in rows if row.result.reason]
    notes = failed[:MOST_NOTES]
    if len(failed) > MOST_NOTES:
        notes.append(f"and {len(failed) - MOST_NOTES} more failures")
    if reopened := [row.result.attempt for row in rows if row.result.missing and row.result.attempt > 1]:
        notes.append(
            f"{len(reopened)} cell(s) await a rerun; `table --attempt {reopened[0] - 1}` shows what came before."
        )
    if stale := [row for row in rows if row.status is Status.STALE]:
        causes = joined(cause for row in stale for cause in row.stale_causes)
        notes.append(f"Stale: {len(stale):,} cell(s) were run before a change ({causes}). `run` renews them.")
    if fixed := sum(row.fixed_work for row in rows):
        notes.append(
            f"Fixed work: in {fixed} of {len(rows)} cells the solves stop short of convergence, as at -ksp_max_it."
        )
    return notes


def _shown_records(rows: list[Row]) -> list[Record]:
    axes = axis_columns(row.cell for row in rows)
    return [scaling_record(row, axes) for row in rows]


def scaling(analysis: Analysis, rows: list[Row]) -> list[Table]:
    def build(own: list[Row], axes: list[str]) -> Table:
        records = _shown_records(_in_series_order(own))
        columns = [*axes, "status", "reason", "converged", "unknowns", "iterations", "runs"]
        columns += ["time", "time_min", "time_max", "setup_time", "total_time", *_OWN_FACTS]
        if any(record["baseline"] not in (None, record["cell"]) for record in records):
            columns += ["speedup", "efficiency"]
        if any(
            shown("efficiency", r["efficiency_per_iteration"]) not in ("-", shown("efficiency", r["efficiency"]))
            for r in records
        ):
            columns.append("efficiency_per_iteration")
        if any(record["best"] for record in records):
            columns.append("best")
        return Table("", [*columns, "findings"], records, _notes(own))

    return _per_case(rows, "{scaling} scaling of {timed}, in seconds", build)


def static(analysis: Analysis, rows: list[Row]) -> list[Table]:
    def build(own: list[Row], axes: list[str]) -> Table:
        done = [row for series in analysis.static_series(own) for row in series]
        records = _shown_records(done + [row for row in own if not row.time])
        for record in records:
            unknowns, gpus = record["unknowns"], record["gpus"]
            record["unknowns_per_gpu"] = unknowns / gpus if unknowns and gpus else None
        columns = ["status", "unknowns", "unknowns_per_gpu", "time", "time_per_iteration", "rate", "rate_per_gpu"]
        return Table("", [*axes, *columns], records, _notes(own))

    return _per_case(rows, "static scaling of {timed}; rate is unknowns per second", build)


def kernels(analysis: Analysis, rows: list[Row]) -> list[Table]:
    def build(own: list[Row], axes: list[str]) -> Table | None:
        names = axis_columns(row.cell for row in own)
        records = [
            identity(row.cell, names)
            | {
                "event": rate.kernel.event,
                "calls": rate.kernel.calls,
                "size": rate.size and round(rate.size),
                "time_per_call": rate.time_per_call,
                "gbs": rate.gbs,
                "per": rate.per,
                "share_of_peak": rate.peak and rate.gbs / rate.peak,
            }
            for row in own
            for rate in analysis.kernel_rates(row)
        ]
        mixed = any(record["size"] is None for record in records)
        notes = ["A kernel with no size sums calls of several sizes, so it has no time per call."] if mixed else []
        columns = [*axes, "event", "calls", "size", "time_per_call", "gbs", "per", "share_of_peak"]
        return Table("", columns, records, notes + _notes(own)) if records else None

    return _per_case(rows, "kernels; time in seconds, and gbs in GB/s of least memory traffic", build)


def fit_record(sweep: KernelSweep) -> Record:
    fit, largest = sweep.fit, sweep.rates[-1]
    bytes_per_entry = largest.kernel.bytes / largest.kernel.calls / (largest.kernel.size or 1)
    return {
        "event": largest.kernel.event,
        "sizes": fit.sizes,
        "latency": fit.latency,
        "rate": fit.rate,
        "gbs": fit.rate and fit.rate * bytes_per_entry / 1e9,
        "half_size": fit.half_size and round(fit.half_size),
        "size_80": fit.size_80 and round(fit.size_80),
        "per": largest.per,
        "residual": fit.residual,
        "remark": fit.remark,
    }


def latency(analysis: Analysis, rows: list[Row]) -> list[Table]:
    def build(own: list[Row], axes: list[str]) -> Table | None:
        swept = analysis.problem_axes.get(own[0].cell.case, [])
        names = {axis: column for axis, column in axis_columns(row.cell for row in own).items() if axis not in swept}
        records = [
            identity(series[-1].cell, names) | {"span": _span(series, swept)} | fit_record(sweep)
            for series in analysis.static_series(own, of_kernels=True)
            for sweep in analysis.kernel_sweeps(series)
        ]
        columns = ["span", "event", "sizes", "latency", "gbs", "half_size", "size_80", "per", "residual", "remark"]
        return Table("", [*axes, *columns], records) if records else None

    return _per_case(rows, "T = latency + n / rate per call, with the sizes for 50% and 80% of that fitted rate", build)


def _span(series: list[Row], axes: list[str]) -> str:
    ends = dict.fromkeys(settings(row, axes) for row in (series[0], series[-1]))
    return " to ".join(ends)


def best(analysis: Analysis, rows: list[Row]) -> list[Table]:
    def build(own: list[Row], axes: list[str]) -> Table | None:
        names = axis_columns(row.cell for row in own)
        records = [identity(contest.winner.row.cell, names) | outcome_record(contest) for contest in analysis.best(own)]
        columns = ["time_to_solution", "setup_time", "runner_up", "runner_up_time", "lead", "with_reuse", "left_out"]
        return Table("", [*axes, *columns], records, _notes(own)) if records else None

    return _per_case(
        rows, "the fastest for each size, in seconds to solution: {timed}, and any set-up outside it", build
    )


def findings(analysis: Analysis, rows: list[Row]) -> list[Table]:
    records = [{"cell": row.cell.id, **asdict(finding)} for row in rows for finding in row.findings]
    return [Table("Findings", ["cell", "severity", "code", "message"], records)] if records else []


def pivot(rows: list[Row], down: str, across: str, value: str) -> list[Table]:
    records = _shown_records(rows)
    axes = down.lstrip("-").removeprefix("axis_"), across.lstrip("-").removeprefix("axis_")
    down, across = column_of(down.lstrip("-")), column_of(across.lstrip("-"))
    known = {name for record in records for name in record}
    for name in (down, across, value):
        if name not in known:
            raise UserError(f"--pivot: {name} is not a column; {suggest(name, known)}")
    record_of = {record["cell"]: record for record in records}
    tables = []
    usable = [row for row in rows if None not in (record_of[row.cell.id][down], record_of[row.cell.id][across])]
    for own in group(usable, lambda row: row.others(down, across, *axes)):
        lines: dict[Any, Record] = {}
        fixed = [axis for axis in own[0].cell.params if axis not in (down, across, *axes)]
        for row in own:
            record = record_of[row.cell.id]
            start = {"case": row.cell.case, **{axis: row.cell.params[axis] for axis in fixed}, down: record[down]}
            entry = record.get(value) if row.status is Status.DONE else row.result.reason or row.status
            lines.setdefault(record[down], start)[f"{across}={as_text(record[across])}"] = entry
        heads = dict.fromkeys(f"{across}={as_text(record_of[row.cell.id][across])}" for row in own)
        title = _with_settings(f"{own[0].cell.case}: {value} of {own[0].timed.name}", own[0], fixed)
        tables.append(Table(title, [down, *heads], list(lines.values())))
    return tables


VIEWS: dict[str, Callable[[Analysis, list[Row]], list[Table]]] = {
    "scaling": scaling,
    "static": static,
    "kernels": kernels,
    "latency": latency,
    "best": best,
    "search": search_tables,
    "findings": findings,
}
