"""A table as a LaTeX float that fits the page. It needs the packages booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from textwrap import wrap

from petscsweep.model.states import Status
from petscsweep.report.formats import PROPORTIONS, Table, shown
from petscsweep.report.words import heading
from petscsweep.text import one_line

LINES_PER_TABLE = 36  # a float cannot break across pages
LONGEST_LINE = 28  # letters of a text, beyond which its column wraps
_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    '"': r"\texttt{\char34}",
    "*": "{*}",
    "µ": r"$\mu$",
}
_KNOWN_TO_PDFLATEX = "ßæÆøØłŁœŒ°±×–—‘’“”"  # noqa: RUF001
_GREEK = re.compile(
    "GREEK (?:SMALL LETTER (?!OMICRON|FINAL)"
    "|CAPITAL LETTER (?=GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA))([A-Z]+)"
)
_OPENING_QUOTE = re.compile(r"(?<!\S)'")
# They help at the terminal, and not in a paper.
_WORKING_COLUMNS = ("findings",)
_FOR_THE_CAPTION = ("status", "converged", "runs", "unknowns", "iterations", "per", "nodes", "ranks", "gpus")


def as_latex(table: Table) -> Iterator[str]:
    columns, shared = _columns(table)
    caption = table.title + "."
    if shared:
        first = table.records[0]
        caption += f" In every row: {', '.join(f'{name} {_in_words(name, first[name])}' for name in shared)}."
    is_number = dict(zip(table.columns, table.numeric(), strict=True))
    texts = {name: [_entry(name, record.get(name)) for record in table.records] for name in columns}
    sides = "".join("r" if is_number[name] else _text_column(texts[name]) for name in columns)
    heads = " & ".join(_stacked(heading(name), "r" if is_number[name] else "l") for name in columns)

    yield from (f"% {one_line(text)}".replace("^^", "^ ^") for text in (table.title, *table.notes))
    yield r"% Needs \usepackage{booktabs,graphicx}"
    for number, rows in enumerate(_pages(zip(*texts.values(), strict=True))):
        yield from (r"\begin{table}[htbp]", r"\centering\small\setlength{\tabcolsep}{4pt}")
        yield rf"\caption{{{_escaped(f'{table.title} (continued).' if number else caption)}}}"
        yield r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield from (rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\toprule", heads + r" \\", r"\midrule")
        yield from (" & ".join(row) + r" \\" for row in rows)
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _pages(rows: Iterable[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    page: list[tuple[str, ...]] = []
    used = 0
    for row in rows:
        lines = max(len(wrap(text, LONGEST_LINE)) for text in row)
        if page and used + lines > LINES_PER_TABLE:
            yield page
            page, used = [], 0
        page.append(row)
        used += lines
    if page:
        yield page


def _columns(table: Table) -> tuple[list[str], list[str]]:
    """Those of the table, and those with one value in all its rows, which go into the caption."""
    if table.has_chosen_columns:
        return table.columns, []
    dropped = list(_WORKING_COLUMNS)
    if all(record.get("runs", 0) <= 1 for record in table.records):
        dropped += ["time_min", "time_max"]
    shared = [
        name
        for name in table.columns
        if name in _FOR_THE_CAPTION and len(table.records) > 1 and len({r.get(name) for r in table.records}) == 1
    ]
    kept = [name for name in table.columns if name not in (*dropped, *shared)]
    return kept, [name for name in shared if table.records[0][name] != Status.DONE]


def _in_words(name: str, value: object) -> str:
    return f"{value:,}" if type(value) is int else shown(name, value)


def _entry(name: str, value: object) -> str:
    if value is None or value == "":
        return "--"
    if name in ("best", "matters"):
        return "yes" if value else "no"
    if isinstance(value, float) and name not in (*PROPORTIONS, "speedup"):
        return _number(value, is_count=name == "iterations")
    if type(value) is int:
        return f"{value:,}".replace(",", r"\,") if abs(value) >= 10_000 else str(value)
    return _escaped(shown(name, value))


def _number(value: float, *, is_count: bool) -> str:
    """Three digits."""
    if is_count or not value:
        return f"{value:.10g}"
    digits, _, power = f"{value:.2e}".partition("e")
    if -3 <= int(power) < 4:
        return f"{float(f'{digits}e{power}'):.{max(2 - int(power), 0)}f}"
    return rf"${digits}\times10^{{{int(power)}}}$"


def _text_column(texts: list[str]) -> str:
    if max(map(len, texts), default=0) <= LONGEST_LINE:
        return "l"
    longest_word = max(len(word) for text in texts for word in text.split())
    return f"p{{{max(15, 0.7 * longest_word):.0f}em}}"


def _stacked(title: str, side: str) -> str:
    lines = [_escaped(line) for line in wrap(title, 11, break_long_words=False, break_on_hyphens=False)]
    stack = r"\\".join(lines)
    return stack if len(lines) < 2 else rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"


def _escaped(text: str) -> str:
    plain = unicodedata.normalize("NFC", one_line(text)).translate(str.maketrans(_ESCAPES))
    return _OPENING_QUOTE.sub("`", plain if plain.isascii() else "".join(map(_printable, plain)))


def _printable(character: str) -> str:
    """pdflatex stops at a character that it has no glyph for."""
    parts = unicodedata.normalize("NFD", character)
    letter = parts[0]
    is_accented = letter.isascii() and character <= "ž" and "\N{COMBINING OGONEK}" not in parts
    if is_accented or character in _KNOWN_TO_PDFLATEX:
        return character
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        name = greek[1].lower().replace("lamda", "lambda")
        return rf"$\{name.capitalize() if character.isupper() else name}$"
    return letter if letter.isascii() else f"(U+{ord(character):04X})"
