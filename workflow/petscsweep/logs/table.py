"""The event table: stage headings, rows, and whatever else was printed among them."""

import re
from collections.abc import Collection

from petscsweep.logs.records import Event, Problem
from petscsweep.logs.rows import CORE, Columns, name_in_field, read_plain_rows, read_row

STAGE_HEADING = re.compile(r"-{0,3} ?Event\s+Stage\s+\d+:[ \t]*([^\n]{0,300})")
MAX_PROBLEMS = 100

_SCIENTIFIC = re.compile(r"\d\.\d{1,4}e[+-]\d\d")
# Mail programs collapse blanks, in the heading as in the rows.
_ALIGNED_HEADING = "\nEvent                Count "
# A time or flop with its ratio, or the three message columns. Other ranks print numbers too, but not like this.
_PART_OF_ROW = re.compile(r"e[+-]\d\d *\d+\.\d +\d\.\d\d?e[+-]\d\d|(?: \d\.\de[+-]\d\d){3}")
_TIMER_WARNING = re.compile(r"Warning -- total time of .{0,80}?timer")
_RANK_LABEL = re.compile(r"(?:\[\d+(?:,\d+)?\](?:<std\w+>)?:?|\d+:) +")
_PETSC_EVENT = re.compile(r"(?:Mat|Vec|KSP|PC|SNES|TS|SF|DM|Tao|EPS|SVD|PEP|NEP)[A-Z]\w+")


class EventTable:
    def __init__(self, text: str, first_line: int, columns: Columns | None, stages: Collection[str]) -> None:
        self.text, self.columns, self.known_stages = text, columns, stages
        self.events: list[Event] = []
        self.headings: list[str] = []
        self.problems: list[Problem] = []
        self.stage: str | None = None
        self.last_row_end = 0
        self.is_aligned = bool(columns) and _ALIGNED_HEADING in text
        self._counted, self._line = 0, first_line

    def read(self, start: int, end: int) -> None:
        text, position = self.text, start
        while core := CORE.search(text, position, end):
            if core[2] and len(core[2]) > 4 and float(core[2]) > int(core[1]):
                # No ratio exceeds its count: this is the number that ends a name, then a count fused to its ratio.
                core = CORE.match(text, core.start(2), end) or core
            gap = text[position : core.start()]
            name = gap.strip()
            if " " in name or "\n" in name:
                name = self.name_after(gap, position)
            if self.is_aligned and _PETSC_EVENT.fullmatch(fitted := name_in_field(text, core)):
                name = fitted
            row = name and read_row(core, self.stage, name, position + gap.rfind(name), self.columns)
            if row:
                self.events.append(row[0])
                position = self.last_row_end = row[1]
                if row[0].count is None:
                    self.report(core.start(), "the count and its ratio run together and cannot be told apart")
                if self.columns and not (self.columns.memory or self.columns.energy):
                    events, position = read_plain_rows(text, position, end, self.stage, self.columns.gpu)
                    self.events += events
            else:
                self.report(core.start(), "cannot read this row")
                position = _end_of_row(text, core.end())
        self.between_rows(text[position:end], position)

    def name_after(self, gap: str, position: int) -> str:
        """The last line of the text before a row's numbers. What precedes it may change the stage."""
        earlier, _, name = gap.rstrip().rpartition("\n")
        self.between_rows(earlier, position)
        if "Event" in name and (headings := list(STAGE_HEADING.finditer(name.replace(" ---", "\n---")))):
            for heading in headings[:-1]:
                self.enter(heading[1])
            name = self.enter_from_one_line(headings[-1][1].strip())
        if "timer" in name:
            name = _TIMER_WARNING.sub("", name)
        name = name.strip()
        if _SCIENTIFIC.search(name):
            return ""
        if self.columns is None:
            name = name[label.end() :] if (label := _RANK_LABEL.match(name)) else name
            words = name.split()
            if not self.events and len(words) > 2 and _PETSC_EVENT.fullmatch(words[-1]):
                return words[-1]  # a sentence runs into the first row
        return name if len(name) <= 300 else ""

    def enter_from_one_line(self, text: str) -> str:
        fitting = [stage for stage in [*self.known_stages, "Main Stage"] if text.startswith(f"{stage} ")]
        stage = max(fitting, key=len, default=text.rpartition(" ")[0])
        self.enter(stage)
        return text[len(stage) :]

    def enter(self, stage: str) -> None:
        self.stage = stage.strip()
        self.headings.append(self.stage)

    def between_rows(self, text: str, position: int) -> None:
        for line in text.split("\n"):
            if "Event" in line and (heading := STAGE_HEADING.search(line)):
                self.enter(heading[1].partition(" -----")[0])
            elif "." in line and _PART_OF_ROW.search(line, 0, 400) and "%" not in line:
                self.report(position, "cannot read this row")
            position += len(line) + 1

    def report(self, position: int, message: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self._line += self.text.count("\n", self._counted, position)
            self._counted = position
            start = max(self.text.rfind("\n", max(position - 60, 0), position) + 1, position - 60)
            excerpt = self.text[start : start + 200].partition("\n")[0]
            self.problems.append(Problem(self._line, message, excerpt.strip()))


def _end_of_row(text: str, position: int) -> int:
    line_end = text.find("\n", position, position + 160)
    return line_end if line_end > 0 and not CORE.search(text, position, line_end) else position
