"""A table as terminal text, CSV, JSON, Markdown or LaTeX. Text from logs and studies stays text in each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import msgspec
lazy from tabulate import tabulate

from petscsweep.model.cells import as_text
from petscsweep.text import csv_lines, one_line
lazy from petscsweep.report.latex import as_latex

Record = dict[str, Any]

_PERCENT = ("efficiency", "efficiency_per_iteration", "share_of_peak", "residual", "off_diagonal_share")
_CHANGE = ("change", "change_low", "change_high", "total_change")
PROPORTIONS = (*_PERCENT, *_CHANGE)


@dataclass
class Table:
    """`columns` are the ones shown to people. CSV and JSON hold every field of the records."""

    title: str
    columns: list[str]
    records: list[Record]
    notes: list[str] = field(default_factory=list)
    has_chosen_columns: bool = False  # by the user

    def cells(self) -> list[list[str]]:
        """Column by column."""
        return [[shown(name, record.get(name)) for record in self.records] for name in self.columns]

    def drop_empty_columns(self) -> None:
        self.columns = [name for name in self.columns if any(r.get(name) not in (None, "") for r in self.records)]

    def numeric(self) -> list[bool]:
        return [any(type(record.get(name)) in (int, float) for record in self.records) for name in self.columns]


def shown(column: str, value: Any) -> str:
    if isinstance(value, str):
        return value if value.isprintable() else one_line(value)
    if value is None:
        return "-"
    if isinstance(value, float):
        if column in PROPORTIONS:
            return f"{value:.0%}" if column in _PERCENT else f"{value:+.1%}"
        return f"{value:.2f}" if column == "speedup" else f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.4g}"
    return as_text(value)


def as_csv(tables: list[Table]) -> str:
    records = [record for table in tables for record in table.records]
    columns = list(dict.fromkeys(name for names in dict.fromkeys(map(tuple, records)) for name in names))
    return csv_lines([columns, *(list(map(record.get, columns)) for record in records)])


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n"


def _text(table: Table) -> list[str]:
    """Padded with str methods: a table library takes seconds over the 100,000 rows that a study can have."""
    columns = []
    for name, texts, is_number in zip(table.columns, table.cells(), table.numeric(), strict=True):
        texts = [one_line(name), *texts]
        columns.append(map(str.rjust if is_number else str.ljust, texts, repeat(max(map(len, texts)))))
    rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    return [one_line(table.title), *rows, *map(one_line, table.notes)]


def _markdown(table: Table) -> list[str]:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line(text))

    rows = [list(map(escaped, row)) for row in (table.columns, *zip(*table.cells(), strict=True))]
    sides = ["right" if is_number else "left" for is_number in table.numeric()]
    lines = [
        f"**{escaped(table.title)}**",
        "",
        tabulate(rows, "firstrow", "pipe", colalign=sides, disable_numparse=True),
    ]
    return [*lines, "", *(f"- {escaped(note)}" for note in table.notes)] if table.notes else lines


def _latex(table: Table) -> list[str]:
    return list(as_latex(table))


def _each(lines: Callable[[Table], list[str]]) -> Callable[[list[Table]], str]:
    return lambda tables: "\n\n".join("\n".join(lines(table)) for table in tables) + "\n"


FORMATS: dict[str, Callable[[list[Table]], str]] = {
    "text": _each(_text),
    "csv": as_csv,
    "json": lambda tables: as_json([record for table in tables for record in table.records]),
    "markdown": _each(_markdown),
    "latex": _each(_latex),
}
