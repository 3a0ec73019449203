"""Any file that PETSc's logging wrote, as records."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from petscsweep.logs.console import Console, last_words
from petscsweep.logs.paste import clean
from petscsweep.logs.records import Log, Report
from petscsweep.logs.source import BANNER, DamagedArchive, read_blocks
from petscsweep.logs.text import has_rows, read_text_reports
from petscsweep.model.states import Failure, Reason
lazy from petscsweep.logs import per_rank, trees

FormatReader = Callable[[Iterable[str]], list[Report]]


def read_file(path: str | os.PathLike[str], *, events: bool = True) -> Log:
    """`events=False` skips the event tables of text reports, which is most of the work."""
    try:
        blocks = read_blocks(path)
        first = next(blocks)
        if reader := _other_format(first):
            log = Log(reader(_lines(chain([first], blocks))), None)
        else:
            log = _read_text(chain([first], blocks), events)
    except DamagedArchive as error:
        return Log([], Failure(Reason.DAMAGE, f"the compressed file is cut off or corrupt ({error})"))
    return replace(log, reports=[replace(report, file=os.fspath(path)) for report in log.reports])


def _other_format(start: str) -> FormatReader | None:
    if BANNER in start and "<petscroot" not in start:
        return None
    if "<petscroot" in start:
        return trees.read_xml
    if per_rank.CSV_HEADING in start:
        return per_rank.read_csv
    if "LocalTimes = {}" in start:
        return per_rank.read_detail
    return trees.read_flamegraph if trees.is_flamegraph(start) else None


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        *whole, rest = block.split("\n")
        yield from (line + "\n" for line in whole)
        if rest:
            yield rest


def _read_text(blocks: Iterable[str], events: bool) -> Log:
    console = Console()
    reports: list[Report] = []
    line, last_line = 1, ""
    for index, block in enumerate(blocks):
        # Pasted text is short, so the bulk of a huge file is spared the search for it.
        may_hold_rows = index == 0 or BANNER in block or "Event Stage" in block
        text = clean(block) if may_hold_rows else block
        for position, piece in enumerate(text.split(BANNER)):
            if position or (may_hold_rows and has_rows(piece)):
                if not position:
                    console.feed(piece)
                first, *others = read_text_reports(piece, line, events=events)
                reports += [replace(first, output=console.take_output()), *others]
                if position:
                    console.feed(piece)
            else:
                console.feed(piece)
            line += piece.count("\n")
        if not (reports and reports[-1].complete and "ERROR" not in text):
            console.look_for_death(text)
            last_line = last_words(text) or last_line
    diverged = next((report.output.diverged for report in reports if report.output.diverged), None)
    if not diverged and (console.endings or console.other_divergences):
        diverged = console.take_output().diverged
    return Log(reports, console.failure, last_line, diverged)
