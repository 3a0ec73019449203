"""The CSV and Python (ascii_info_detail) formats, which list every rank. Both are read as text."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from petscsweep.logs.records import Event, Problem, Report, Stage

CSV_HEADING = "Stage Name,Event Name,Rank,"
_DETAIL_SIZE = re.compile(r"size = (\d{1,9})$")
_DETAIL_TOTAL = re.compile(r"Local(Times|Flops?)\[\d+\] = (\S+)$")
_DETAIL_ROW = re.compile(r'Stages\["(.{0,300}?)"\]\["(.{0,300}?)"\]\[(\d{1,9})\] = \{(.*)\}$')
_DETAIL_FIELD = re.compile(r'"(\w+)" : ([^,\s]+)')
_DETAIL_NAMES = ("count", "time", "numMessages", "messageLength", "numReductions", "flop")
_COUNT, _TIME, _MESSAGES, _LENGTH, _REDUCTIONS, _FLOP = range(6)


@dataclass
class _Spread:
    """Count, time, messages, length, reductions and flop, over the ranks seen so far."""

    ranks: int = 0
    least: list[float] = field(default_factory=lambda: [math.inf] * 6)
    most: list[float] = field(default_factory=lambda: [0.0] * 6)
    total: list[float] = field(default_factory=lambda: [0.0] * 6)

    def add(self, words: Iterable[str]) -> None:
        values = list(map(float, words))
        if len(values) != 6 or not math.isfinite(sum(values)):
            raise ValueError
        self.ranks += 1
        self.least = list(map(min, self.least, values, strict=True))
        self.most = list(map(max, self.most, values, strict=True))
        self.total = list(map(sum, zip(self.total, values, strict=True)))

    def ratio(self, column: int) -> float:
        return self.most[column] / self.least[column] if self.least[column] else 0.0


class _Collector:
    def __init__(self, format_name: str) -> None:
        self.format = format_name
        self.ranks: int | None = None
        self.counted = True
        self.spreads: defaultdict[tuple[str, str, int], _Spread] = defaultdict(_Spread)
        self.latest: dict[tuple[str, str], tuple[str, int]] = {}
        self.problems: list[Problem] = []

    def add(self, stage: str, name: str, rank: str, words: Iterable[str]) -> None:
        # Two events can have one name. A rank lists them in the same order as every other.
        last_rank, namesakes = self.latest.get((stage, name), (None, 0))
        namesakes = namesakes + 1 if rank == last_rank else 0
        self.latest[stage, name] = rank, namesakes
        self.spreads[stage, name, namesakes].add(words)

    def unreadable(self, number: int, line: str) -> None:
        if len(self.problems) < 100:
            self.problems.append(Problem(number, "cannot read this row", line[:200].strip()))

    def report(self, time: float | None = None, flop: float | None = None) -> Report:
        # A maximum over some of the ranks would be a wrong number.
        whole = {key: spread for key, spread in self.spreads.items() if spread.ranks == self.ranks}
        stages = {
            stage: Stage(stage, s.total[_TIME] / s.ranks, s.total[_FLOP], s.total[_MESSAGES], s.most[_REDUCTIONS])
            for (stage, name, _), s in whole.items()
            if name == "summary"
        }
        events = [
            self.event(stage, name, spread)
            for (stage, name, _), spread in whole.items()
            if name != "summary" and spread.most[_COUNT if self.counted else _TIME]
        ]
        self.problems += [
            Problem(1, f"left out: given for {spread.ranks} of {self.ranks} ranks", f"{key[0]}: {key[1]}")
            for key, spread in self.spreads.items()
            if key not in whole
        ][:10]
        # Neither format marks its end, but every stage lists the same events.
        names: defaultdict[str, set[str]] = defaultdict(set)
        for stage, name, _ in whole:
            names[stage].add(name)
        even = len({len(listed) for listed in names.values()}) == 1 or not any(map(_never_called, whole.values()))
        return Report(
            format=self.format,
            complete=bool(stages) and even and not self.problems,
            ranks=self.ranks,
            time=time,
            flop=flop,
            stages=list(stages.values()),
            events=events,
            problems=self.problems,
        )

    def event(self, stage: str, name: str, spread: _Spread) -> Event:
        time, messages = spread.most[_TIME], spread.total[_MESSAGES]
        return Event(
            stage,
            name,
            count=int(spread.most[_COUNT]) if self.counted else None,
            count_ratio=spread.ratio(_COUNT) if self.counted else None,
            time=time,
            time_ratio=spread.ratio(_TIME),
            flop=spread.most[_FLOP],
            flop_ratio=spread.ratio(_FLOP),
            messages=messages / 2,
            message_length=spread.total[_LENGTH] / messages if messages else 0.0,
            reductions=spread.total[_REDUCTIONS] / spread.ranks,
            total_mflops=spread.total[_FLOP] / time / 1e6 if time else 0.0,
        )


def _never_called(spread: _Spread) -> bool:
    return not any(spread.most)


def read_csv(lines: Iterable[str]) -> list[Report]:
    collectors: list[_Collector] = []
    stage = ""
    for number, line in enumerate(lines, 1):
        if line.startswith(CSV_HEADING):
            collectors.append(_Collector("csv"))
            last = line.strip().rpartition(",")[2]
            collectors[-1].ranks = int(last) if last.isdecimal() and len(last) < 10 else None
            collectors[-1].counted = ",Count," in line
        elif collectors and line.count(",") > 1:
            collector = collectors[-1]
            # Names are not quoted, so the numbers are taken from the right and the stage from its summary row.
            names, *numbers = _csv_fields(line, 7 if collector.counted else 6)
            stage = names.removesuffix(",summary") if names.endswith(",summary") else stage
            try:
                if not (line.endswith("\n") and names.startswith(f"{stage},")):
                    raise ValueError
                rank, *values = numbers
                collector.add(stage, names[len(stage) + 1 :], rank, values if collector.counted else ["0", *values])
            except ValueError:
                collector.unreadable(number, line)
    return [collector.report() for collector in collectors]


def _csv_fields(line: str, numbers: int) -> list[str]:
    fields = line.rstrip().rsplit(",", numbers + 16)
    # An event with degrees of freedom set has sixteen more fields.
    extended = len(fields) == numbers + 17 and fields[1].isdecimal()
    return fields[: numbers + 1] if extended else line.rstrip().rsplit(",", numbers)


def read_detail(lines: Iterable[str]) -> list[Report]:
    collector = _Collector("python")
    totals: dict[str, list[float]] = {"Time": [], "Flop": []}
    declared: set[str] = set()
    for number, line in enumerate(lines, 1):
        text = line.strip()
        try:
            if row := _DETAIL_ROW.match(text):
                fields = {name.replace("flops", "flop"): value for name, value in _DETAIL_FIELD.findall(row[4])}
                fields = {"count": "1"} | fields if row[2] == "summary" else fields
                collector.add(row[1], row[2], row[3], [fields[name] for name in _DETAIL_NAMES])
            elif total := _DETAIL_TOTAL.match(text):
                totals[total[1][:4]].append(float(total[2]))
            elif size := _DETAIL_SIZE.match(text):
                collector.ranks = int(size[1])
            elif text.endswith("= {}"):
                declared.add(text)
            elif text.startswith("Stages["):
                raise ValueError
        except ValueError, KeyError:
            collector.unreadable(number, line)
    declared -= {f'Stages["{stage}"]["{name}"] = {{}}' for stage, name in collector.latest}
    collector.problems += [Problem(1, "declared but never given", text) for text in sorted(declared) if "][" in text]
    whole = len(totals["Time"]) == len(totals["Flop"]) == collector.ranks and collector.ranks > 0
    return [collector.report(max(totals["Time"]), sum(totals["Flop"])) if whole else collector.report()]
