"""The text report: header, stage summary, event table, options and build."""

import re
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from petscsweep.logs.records import Event, Problem, Report, Stage
from petscsweep.logs.rows import CORE, Columns
from petscsweep.logs.table import STAGE_HEADING, EventTable

_NUMBER = r"\d\.\d{3,4}e[+-]\d\d"
_RUN = re.compile(
    r"on\s+a\s+(\S{0,200}?)\s*named\s+(\S{0,200})\s+with\s+(\d{1,9})\s+process\S*"
    r"(?:\s+and\s+(\w+)\s+architecture\s+\S+)?(?:\s+by\s+\S+\s+(?:on\s+)?(\w{3}\s+\w{3}\s+\d+\s+[\d:]+\s+\d{4}))?"
)
_VERSION = re.compile(
    r"Using\s+P(?:etsc|ETSc)\s+(?:Release\s+Version\s+(\d+\.\d+\.\d+)[,\s]"
    r"|Development\s+\w+\s+[Rr]evision:\s+((?:v(\d+\.\d+(?:\.\d+)?))?\S*)\s)"
)
_THREADS = re.compile(r"Using\s+(\d{1,9})\s+OpenMP\s+threads")
_TIME = re.compile(rf"Time\s+\(sec\):\s+({_NUMBER})\s")
_FLOP = re.compile(rf"Flops?:\s+{_NUMBER}\s+\S+\s+{_NUMBER}\s+({_NUMBER})\s")
_SHARE = r"\s+(-?\d\.\d{3,4}e[+-]\d\d)\s*[-\d.a-z]+%"
_STAGE = re.compile(rf"(?<!\S)\d{{1,9}}:\s++([^%]{{0,300}}?|[^\n]{{0,300}}?)\s*+:{_SHARE * 5}")
_HEADING = re.compile(r"Event\s+Count\s+Time\s+\(sec\)(.{0,600}?)(?:-{30}|--- Event Stage)", re.DOTALL)
_ROW_SIGN = re.compile(r"e[+-]\d\d\s+-?\d\.\de[+-]\d\d")
_TABLE_ENDS = ("Object Type", "Memory usage is given", "Average time to get", "PETSc Option Table entries")
_OPTIONS = re.compile(r"#(?:No PETSc Option Table entries|PETSc\s+Option\s+Table\s+entries:)")
_OPTIONS_END = re.compile(r"#End\s+of?\s+PETSc\s+Option\s+Table\s+entries")
_SOURCE = re.compile(r"#\s+\(source:\s+[\w\s]{1,30}\)")
_FOREIGN_LINE = re.compile(r"^[ \t]*+(?!-+[A-Za-z_])\S", re.MULTILINE)
_WHOLE_ENTRY = re.compile(r"^-\S[^\n]* # \(source: [\w ]+\)$", re.MULTILINE)
_UNUSED = re.compile(r"Option\s+left:\s+name:(-\S+)(?:[^\n]{0,2000}?\ssource:\s+(command line|\w+))?")
_CONFIGURE = re.compile(r"Configure options: ?([^\n]*)\n")
_COMPILER = re.compile(r"Using C compiler: ([^\n]*)\n")
_SIZES = re.compile(r"sizeof\(PetscScalar\)\s+(\d\d?)\s(?:\s*sizeof\(PetscInt\)\s+(\d)\s)?")
_PRECISION = re.compile(r"Compiled with (single|128 bit) precision PetscScalar")
_BANNERS = {
    "debug": "compiled with a debugging",
    "gpu-time": "run with -log_view_gpu_time",
    "no-gpu-aware-mpi": "-use_gpu_aware_mpi 0",
    "log-sync": "-log_sync",
}


def read_text_reports(text: str, first_line: int, *, events: bool = True) -> list[Report]:
    """The report that `text` starts with, and any tables pasted after it without a banner."""
    reports: list[Report] = []
    while True:
        report, end = _read_report(text, first_line, events)
        reports += _split_pasted_runs(report) if report.ranks is None else [report]
        if not CORE.search(text, _first_row_sign(text, end)):
            return reports
        first_line += text.count("\n", 0, end)
        text = text[end:]


def has_rows(text: str) -> bool:
    return bool(CORE.search(text, _first_row_sign(text, 0)))


def _first_row_sign(text: str, start: int) -> int:
    """Skips, far faster than the row pattern can, the text that cannot hold a row."""
    found = _ROW_SIGN.search(text, start)
    return max(start, found.start() - 200) if found else len(text)


def _read_report(text: str, first_line: int, with_events: bool) -> tuple[Report, int]:
    first_row = CORE.search(text, _first_row_sign(text, 0))
    before_rows = first_row.start() if first_row else len(text)
    heading = _HEADING.search(text, 0, before_rows)
    if heading:
        start = heading.end(1)
    elif (mention := text.find("Event Stage", 0, before_rows)) >= 0 and STAGE_HEADING.search(text, mention):
        start = max(mention - 4, 0)
    else:
        start = text.rfind("\n", 0, max(len(text[:before_rows].rstrip()), 0)) + 1
    search_from = start if heading else before_rows
    end = len(text)
    for mark in _TABLE_ENDS:
        end = at if (at := text.find(mark, search_from, end)) >= 0 else end
    header = _read_header(text[:start])
    columns = heading and Columns("Malloc" in heading[1], "CpuToGpu" in heading[1], "Joule" in heading[1])
    table = EventTable(text, first_line, columns, [stage.name for stage in header["stages"]])
    if with_events:
        table.read(start, end)
    footer, closed_at = _read_footer(text, end)
    problems = table.problems
    if heading and table.events and table.last_row_end == len(text):
        table.events.pop()
        table.report(end, "the file ends inside this row")
    if with_events and end < len(text):
        problems += _missing_stages(header["stages"], table.headings, first_line)
    whole_header = header.get("ranks") and header["time"] is not None and header["stages"] and heading
    listed = {stage.name for stage in header["stages"]}
    header["stages"] += [Stage(name) for name in dict.fromkeys(table.headings) if name not in listed]
    complete = bool(whole_header and closed_at and not problems)
    report = Report(**header, **footer, complete=complete, problems=problems, events=table.events)
    return report, closed_at or max(end, before_rows + 1)


def _missing_stages(stages: list[Stage], headings: list[str], line: int) -> list[Problem]:
    """Without its heading, a stage's rows would pass for those of the stage before."""
    seen = {" ".join(name.split()) for name in [*headings]}
    lost = [stage.name for stage in stages if " ".join(stage.name.split()) not in seen]
    return [Problem(line, f"the stage {name!r} has no heading in the event table") for name in lost]


def _read_header(text: str) -> dict[str, Any]:
    summary_at = text.find("Summary of Stages")
    summary = text[summary_at:].partition("Phase summary info")[0]
    stages = _STAGE.findall(summary) if summary_at >= 0 else []
    time, flop, threads = _TIME.search(text), _FLOP.search(text), _THREADS.search(text)
    header: dict[str, Any] = {
        "time": time and float(time[1]),
        "flop": flop and float(flop[1]),
        "threads": threads and int(threads[1]),
        "banners": tuple(name for name, words in _BANNERS.items() if words in text),
        "stages": [Stage(name.strip(), float(t), float(f), float(m), float(r)) for name, t, f, m, _, r in stages],
    }
    if run := _RUN.search(text):
        program = text[max(run.start() - 1000, 0) : run.start()].rstrip().rpartition("\n")[2]
        header |= {
            "program": re.split(r"[-#]{10,}", program)[-1].strip() or None,
            "arch": run[1] or None,
            "host": run[2] or None,
            "ranks": int(run[3]),
            "device": run[4],
            "date": run[5] and " ".join(run[5].split()),
        }
    if version := _VERSION.search(text):
        header |= {"version": version[1] or version[3], "revision": version[2]}
    return header


def _read_footer(text: str, start: int) -> tuple[dict[str, Any], int | None]:
    """Also where the options table closes, which is how a report is known not to be cut off."""
    opening = _OPTIONS.search(text, max(start - 4, 0))
    if not opening:
        return {}, None
    closing = opening if opening[0].startswith("#No") else _OPTIONS_END.search(text, opening.end())
    body = text[opening.end() : closing.start() if closing else text.rfind("\n")]
    after = text[closing.end() :] if closing else ""
    unused = [found for found in _UNUSED.finditer(after) if "ERROR" not in after[found.start() - 12 : found.start()]]
    is_garbled = bool(_FOREIGN_LINE.search(body))
    if is_garbled and _SOURCE.search(body):  # -options_left prints the table again, so each entry has two chances
        body = "\n".join(_WHOLE_ENTRY.findall(text, opening.end())) or body
    footer = {
        "options": _read_options(body),
        "options_garbled": is_garbled,
        "unused_options": {found[1]: found[2] for found in unused},
    }
    return footer | _read_build(after), closing and closing.end()


@lru_cache(maxsize=16)  # the logs of a study mostly end alike
def _read_build(text: str) -> dict[str, Any]:
    configure, sizes = _CONFIGURE.search(text), _SIZES.search(text)
    configure_options = configure and " ".join(configure[1].split())
    compiler = _COMPILER.search(text)
    build = {"configure_options": configure_options, "compiler": compiler and " ".join(compiler[1].split())}
    if not sizes:
        return build
    precision = _PRECISION.search(text)
    real_bytes = 8 if not precision else 4 if precision[1] == "single" else 16
    scalar_bytes = int(sizes[1])
    return build | {
        "scalar_bytes": scalar_bytes,
        "int_bytes": sizes[2] and int(sizes[2]),
        "is_complex": scalar_bytes == 2 * real_bytes or "scalar-type=complex" in str(configure_options),
    }


def _read_options(body: str) -> dict[str, str | None]:
    lines = _SOURCE.sub("\n", body).split("\n")
    if len(lines) == 1:
        lines = re.split(r"\s(?=-[A-Za-z])", body)
    pairs = [line.split(None, 1) for line in lines if line.lstrip().startswith("-")]
    return {pair[0]: pair[1].strip() if len(pair) > 1 else None for pair in pairs}


def _split_pasted_runs(report: Report) -> list[Report]:
    """Mail often quotes the same rows of two runs. An event seen again starts the next."""
    runs: list[dict[tuple[str | None, str], Event]] = [{}]
    for event in report.events:
        if (event.stage, event.name) in runs[-1]:
            runs.append({})
        runs[-1][event.stage, event.name] = event
    names = [Stage(stage.name) for stage in report.stages]
    later = [Report(stages=names, events=list(run.values())) for run in runs[1:]]
    return [replace(report, events=list(runs[0].values())), *later]
