"""Logs and results as typed records and pandas frames, for notebooks."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import astuple

from petscsweep.analysis.diagnose import diagnose
from petscsweep.analysis.scaling import Row
from petscsweep.analysis.study import Analysis
from petscsweep.errors import UserError
from petscsweep.locate import find_results
from petscsweep.logs.read import read_file
from petscsweep.logs.records import Event, Report, Stage
from petscsweep.model import Metric
from petscsweep.report import events, tables
from petscsweep.store.ledger import Ledger
from petscsweep.store.records import Finding

if TYPE_CHECKING:
    import pandas

__all__ = ["Reports", "Results", "UserError", "load_results", "read_log"]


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

    _ledger: Ledger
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
        cells = self._ledger.manifest.cells
        axes = tables.axis_columns(cells)
        rows = [
            (*start, *astuple(event))
            for cell in cells
            for start, report in events.runs_of(self._ledger, cell, axes)
            for event in report.events
        ]
        return _frame(rows, events.columns(cells[0], axes))


def load_results(
    name: str | os.PathLike[str],
    *,
    stage: str | Sequence[str] | None = None,
    event: str | Sequence[str] | None = None,
    attempt: int | None = None,
) -> Results:
    """By name in results/, by the path of a results folder, or by study file. Several stages or events are added."""
    folder, manifest = find_results(os.fspath(name))
    stage_names, event_names = ([names] if isinstance(names, str) else names or () for names in (stage, event))
    ledger = Ledger(folder, manifest, Metric.of(stage_names, event_names) if stage or event else None, attempt)
    return Results(ledger, Analysis(ledger))


def _frame(rows: list[Any], columns: list[str] | None = None) -> pandas.DataFrame:
    import pandas

    frame = pandas.DataFrame(rows, columns=columns)
    unknown = [name for name in frame.columns if frame[name].isna().all()]
    return frame.astype(dict.fromkeys(unknown, float))  # so that arithmetic on them gives NaN, not an error
