"""Logs and results as typed records and pandas frames, for notebooks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import astuple
lazy import pandas

from petscsweep.analysis.diagnose import diagnose
from petscsweep.analysis.rows import Row
from petscsweep.analysis.study import Analysis
from petscsweep.errors import UserError
from petscsweep.locate import find_attempts
from petscsweep.logs.read import read_file
from petscsweep.logs.records import Event, Report, Stage
from petscsweep.measure.event_rows import EVENT_COLUMNS, run_columns
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Metric
from petscsweep.model.findings import Finding
from petscsweep.report import tables
from petscsweep.report.outputs import Outputs


class Reports(list[Report]):
    """The reports of one file, in order."""

    @property
    def events(self) -> pandas.DataFrame:
        rows = [(index, *astuple(event)) for index, report in enumerate(self) for event in report.events]
        return _frame(rows, ["report", *Event.__struct_fields__])

    @property
    def stages(self) -> pandas.DataFrame:
        rows = [(index, *astuple(stage)) for index, report in enumerate(self) for stage in report.stages]
        return _frame(rows, ["report", *Stage.__struct_fields__])

    @property
    def findings(self) -> list[Finding]:
        return [finding for _, findings in diagnose(self) for finding in findings]


def read_log(path: str | os.PathLike[str]) -> Reports:
    """Every report in a file of any of PETSc's log formats. Raises UserError, saying why, if there is none."""
    log = read_file(path)
    if not log.reports:
        raise UserError(f"{path}: no -log_view report: {log.contents()}")
    return Reports(log.reports)


@dataclass
class Results:
    """A study's results. `rows` are typed records; the rest are frames with the columns of the CSV files."""

    _reader: Reader
    _analysis: Analysis

    @property
    def rows(self) -> list[Row]:
        return self._analysis.rows

    def _view(self, name: str) -> pandas.DataFrame:
        return _frame([record for table in tables.VIEWS[name](self._analysis, self.rows) for record in table.records])

    @cached_property
    def scaling(self) -> pandas.DataFrame:
        return self._view("scaling")

    @cached_property
    def kernels(self) -> pandas.DataFrame:
        return self._view("kernels")

    @cached_property
    def latency(self) -> pandas.DataFrame:
        return self._view("latency")

    @cached_property
    def findings(self) -> pandas.DataFrame:
        return self._view("findings")

    @cached_property
    def events(self) -> pandas.DataFrame:
        cells = self._reader.manifest.cells
        axes, rows = tables.axis_columns(cells), []
        for cell in cells:
            attempt = self._reader.read_attempt(cell)
            for run in attempt.counted:
                start = *tables.identity(cell, axes).values(), *run_columns(attempt.number, run)
                rows += [(*start, *astuple(event)) for event in run.report.events]
        return _frame(rows, [*tables.identity(cells[0], axes), *EVENT_COLUMNS])


def load_results(
    name: str | os.PathLike[str],
    *,
    stage: str | Sequence[str] | None = None,
    event: str | Sequence[str] | None = None,
    attempt: int | None = None,
) -> Results:
    """By name in results/, by the path of a results folder, or by study file. Several stages or events are added."""
    folder, manifest, named = find_attempts(os.fspath(name))
    stage_names, event_names = ([names] if isinstance(names, str) else names or () for names in (stage, event))
    metrics = dict.fromkeys(manifest.cases, Metric.of(stage_names, event_names)) if stage or event else None
    reader = Reader(folder, manifest, metrics, attempt or named)
    return Results(reader, Outputs.read(reader).analysis)


def _frame(rows: list[Any], columns: list[str] | None = None) -> pandas.DataFrame:
    frame = pandas.DataFrame(msgspec.to_builtins(rows), columns=columns)  # with enums as plain text
    unknown = [name for name in frame.columns if frame[name].isna().all()]
    return frame.astype(dict.fromkeys(unknown, float))  # so that arithmetic on them gives NaN, not an error
