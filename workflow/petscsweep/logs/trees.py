"""The XML and flamegraph formats, which hold a call tree, summed here by event."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from petscsweep.logs.records import Event, Problem, Report, Stage
from petscsweep.logs.stage_names import is_known_stage
from petscsweep.model.events import SET_UP_EVENTS, SOLVERS

_FREE_TEXT = re.compile(r"(<(name|executable|architecture|hostname|user)\b[^<>]*>)([^\n]{0,1000}?)(</\2>)")
_FLAME_LINE = re.compile(r"(\S[^\n]{0,20000}) (\d{1,18})")
_FLAME_SIGN = re.compile(r"\S;\w|^(?:Mat|Vec|KSP|SNES|TS)[A-Z]\w+ \d+$", re.MULTILINE)
_NOT_EVENTS = ("self", "other")
_SOLVING = frozenset((*SOLVERS, *SET_UP_EVENTS))


@dataclass
class _Sum:
    time: float = 0.0
    count: float = 0.0
    flop: float | None = 0.0


class _Tree:
    """Neither format says which frames are stages, so only those with a stage's usual name are taken for one."""

    def __init__(self) -> None:
        self.sums: defaultdict[tuple[str | None, str], _Sum] = defaultdict(_Sum)
        self.outermost: defaultdict[tuple[str | None, str], _Sum] = defaultdict(_Sum)
        self.stages: defaultdict[str, float] = defaultdict(float)

    def add(self, path: list[str], time: float, count: float = 0.0, flop: float | None = None) -> None:
        *outer, name = path
        if name in outer:  # a recursive call is inside its caller's time already
            return
        if is_known_stage(name):
            self.stages[name] += time
            return
        key = next(filter(is_known_stage, reversed(outer)), None), name
        is_outermost = name in _SOLVING and _SOLVING.isdisjoint(outer)
        for entry in (self.sums[key], self.outermost[key]) if is_outermost else (self.sums[key],):
            entry.time += time
            entry.count += count
            entry.flop = None if flop is None or entry.flop is None else entry.flop + flop

    def records(self) -> dict[str, Any]:
        stages = [Stage(name, time) for name, time in self.stages.items()]
        return {"stages": stages, "events": _events(self.sums), "outermost": _events(self.outermost)}


def _events(sums: dict[tuple[str | None, str], _Sum]) -> list[Event]:
    return [Event(*key, count=_whole(entry.count), time=entry.time, flop=entry.flop) for key, entry in sums.items()]


def _whole(count: float) -> int | None:
    return round(count) if 0.99 < count < 1e18 and abs(count - round(count)) < 1e-4 * count else None


def is_flamegraph(text: str) -> bool:
    lines = [line for line in text[:200_000].split("\n") if line.strip()]
    matching = [line for line in lines if _FLAME_LINE.fullmatch(line.rstrip())]
    return len(matching) > 0.6 * len(lines) and bool(_FLAME_SIGN.search("\n".join(matching)))


def read_flamegraph(lines: Iterable[str]) -> list[Report]:
    tree, problems, total = _Tree(), [], 0.0
    for number, line in enumerate(lines, 1):
        if row := _FLAME_LINE.fullmatch(line.rstrip()):
            frames = row[1].split(";")
            total += int(row[2]) / 1e6
            for depth in range(len(frames)):
                tree.add(frames[: depth + 1], int(row[2]) / 1e6)
        elif ";" in line:
            problems.append(Problem(number, "cannot read this row", line[:200].strip()))
        if line.strip() and not line.endswith("\n"):
            problems.append(Problem(number, "the file ends inside this row, which may be cut", line[:200]))
    return [Report(format="flamegraph", complete=not problems, time=total or None, problems=problems, **tree.records())]


def read_xml(lines: Iterable[str]) -> list[Report]:
    text = "".join(lines)
    reports, line = [], text[: text.find("<petscroot")].count("\n")
    for part in text.split("<petscroot")[1:]:
        body, closing, _ = part.partition("</petscroot>")
        # PETSc does not escape names.
        escaped = _FREE_TEXT.sub(lambda found: found[1] + escape(found[3]) + found[4], body)
        try:
            reports.append(_xml_report(ElementTree.fromstring(f"<petscroot{escaped}{closing}")))
        except (ElementTree.ParseError, ValueError, RecursionError) as error:
            at = line + getattr(error, "position", (1,))[0]
            reports.append(Report(format="xml", problems=[Problem(at, f"the XML is cut off or damaged: {error}")]))
        line += part.count("\n")
    return reports


def _xml_report(root: ElementTree.Element) -> Report:
    if any((node.tail or "").strip() or (len(node) and (node.text or "").strip()) for node in root.iter()):
        raise ValueError("there is other text among its elements")
    tree = _Tree()
    total = float(root.findtext("timertree/totaltime", ""))

    def walk(events: Iterable[ElementTree.Element], outer: list[str], outer_calls: float) -> None:
        for event in events:
            name = event.findtext("name", "")
            if name not in _NOT_EVENTS:
                time = float(event.findtext("time/value") or event.findtext("time/maxvalue", "")) * total / 100
                calls = outer_calls * float(event.findtext("ncalls/value") or event.findtext("ncalls/maxvalue", 1))
                rate = event.findtext("mflops/value")
                tree.add([*outer, name], time, calls, float(rate) * 1e6 * time if rate else None)
                walk(event.findall("events/event"), [*outer, name], calls)

    walk(root.findall("timertree/event"), [], 1.0)
    version = re.search(r"(?:Version |: v)(\d+\.\d+\.\d+)", root.findtext("runspecification/petscrelease", ""))
    return Report(
        format="xml",
        complete=True,
        version=version[1] if version else None,
        ranks=int(root.findtext("runspecification/nprocesses", "")),
        time=float(root.findtext("globalperformance/time/max", "")),
        flop=float(root.findtext("globalperformance/mflop/total", "")) * 1e6,
        program=root.findtext("runspecification/executable") or None,
        arch=root.findtext("runspecification/architecture") or None,
        host=root.findtext("runspecification/hostname") or None,
        date=root.findtext("runspecification/date") or None,
        **tree.records(),
    )
