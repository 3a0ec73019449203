"""A table as terminal text, CSV, JSON, Markdown or LaTeX. Text from logs and studies stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from petscsweep.model import as_text

Record = dict[str, Any]

_PERCENT = ("efficiency", "efficiency_per_iteration", "share_of_peak", "residual", "off_diagonal_share")
_CHANGE = ("change", "change_low", "change_high", "total_change")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "µ": r"$\mu$",
}


@dataclass
class Table:
    """`columns` are the ones shown to people. CSV and JSON hold every field of the records."""

    title: str
    columns: list[str]
    records: list[Record]
    notes: list[str] = field(default_factory=list)

    def cells(self) -> list[list[str]]:
        return [[shown(name, record.get(name)) for name in self.columns] for record in self.records]

    def numeric(self) -> list[bool]:
        return [any(type(record.get(name)) in (int, float) for record in self.records) for name in self.columns]


def shown(column: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        if column in _PERCENT or column in _CHANGE:
            return f"{value:.0%}" if column in _PERCENT else f"{value:+.1%}"
        return f"{value:.2f}" if column == "speedup" else f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.4g}"
    return one_line(as_text(value))


@lru_cache(maxsize=4096)
def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


@lru_cache(maxsize=4096, typed=True)
def csv_value(value: str | bool) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if (
        type(value) is str
        and value.lstrip(" ")[:1] in ("=", "+", "-", "@", "\t", "\r")
        and not _PLAIN_NUMBER.fullmatch(value)
    ):
        return f"'{value}"
    return as_text(value)


def csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [csv_value(value) if type(value) in (str, bool) else value for value in row] for row in rows
    )
    return text.getvalue()


def as_csv(tables: list[Table]) -> str:
    records = [record for table in tables for record in table.records]
    columns = list(dict.fromkeys(name for names in dict.fromkeys(map(tuple, records)) for name in names))
    return csv_lines([columns, *(list(map(record.get, columns)) for record in records)])


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n"


def _text(table: Table) -> list[str]:
    rows = [[one_line(name) for name in table.columns], *table.cells()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(table.numeric(), widths, strict=True)
    )
    return [
        one_line(table.title),
        *(layout.format(*row).rstrip() for row in rows),
        *map(one_line, table.notes),
    ]


def _markdown(table: Table) -> list[str]:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line(text))

    rule = ["--:" if right else "---" for right in table.numeric()]
    rows = [list(map(escaped, table.columns)), rule, *(list(map(escaped, row)) for row in table.cells())]
    notes = [f"- {escaped(note)}" for note in table.notes]
    return [
        f"**{escaped(table.title)}**",
        "",
        *(f"| {' | '.join(row)} |" for row in rows),
        *[""] * bool(notes),
        *notes,
    ]


def _latex(table: Table) -> list[str]:
    def line(row: list[str]) -> str:
        return " & ".join(one_line(text).translate(str.maketrans(_LATEX)) for text in row) + r" \\"

    alignment = "".join("r" if right else "l" for right in table.numeric())
    body = [line(table.columns), r"\hline", *map(line, table.cells())]
    comments = [f"% {one_line(text)}".replace("^^", "^ ^") for text in (table.title, *table.notes)]
    return [*comments, rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *body, r"\hline", r"\end{tabular}"]


def _each(lines: Callable[[Table], list[str]]) -> Callable[[list[Table]], str]:
    return lambda tables: "\n\n".join("\n".join(lines(table)) for table in tables) + "\n"


FORMATS: dict[str, Callable[[list[Table]], str]] = {
    "text": _each(_text),
    "csv": as_csv,
    "json": lambda tables: as_json([record for table in tables for record in table.records]),
    "markdown": _each(_markdown),
    "latex": _each(_latex),
}
