"""parse and diagnose, which need no study."""

import os
import shutil
import sys
import tempfile
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict, replace

from petscsweep.errors import describe
from petscsweep.logs.read import read_file
from petscsweep.logs.records import Report
from petscsweep.report.formats import FORMATS, Table, as_json
from petscsweep.text import one_line, printable
lazy from petscsweep.analysis.diagnose import diagnose as diagnose_reports

_EVENT_COLUMNS = "name count time time_ratio flop total_mflops gpu_mflops cpu_to_gpu_mb gpu_to_cpu_mb gpu_pct_flop"


def log_files(arguments: list[str]) -> Iterator[str]:
    for argument in arguments:
        if not os.path.isdir(argument):
            yield argument
        elif Path(argument, "study.json").is_file():
            yield from sorted(map(str, Path(argument).glob("cells/*/*.out")))
        else:
            for folder, inner, names in os.walk(argument):
                inner[:] = sorted(name for name in inner if not name.startswith("."))
                yield from (f"{folder}/{name}" for name in sorted(names) if not name.startswith("."))


def complain(text: str) -> None:
    print(f"petscsweep: {one_line(text)}", file=sys.stderr)


class _Reading:
    """A file that cannot be read is named, and stops no other. The exit status is then 1, or 2 if none could be."""

    def __init__(self, files: list[str]) -> None:
        self.files, self.read, self.unread = files, 0, 0

    @property
    def exit_status(self) -> int:
        return 2 if not self.read else 1 if self.unread else 0

    def reports(self) -> Iterator[Report]:
        for file in log_files(self.files):
            name = printable(file)
            try:
                if file == "-" or not os.path.isfile(file):  # a pipe cannot be looked into twice
                    with tempfile.NamedTemporaryFile() as copy, open(0 if file == "-" else file, "rb") as pipe:
                        shutil.copyfileobj(pipe, copy)
                        copy.flush()
                        log = read_file(copy.name)
                else:
                    log = read_file(file)
            except OSError as error:
                complain(describe(error))
                self.unread += 1
                continue
            if not log.reports:
                complain(f"{name}: no -log_view report: {log.contents()}")
            self.read, self.unread = self.read + bool(log.reports), self.unread + (not log.reports)
            for report in log.reports:
                for problem in report.problems:
                    complain(f"{name}:{problem.line}: {problem.message}: {problem.text}".removesuffix(": "))
                yield replace(report, file=name)


def parse(arguments: Namespace) -> int:
    reading = _Reading(arguments.files)
    if arguments.json:
        sys.stdout.write(as_json(list(reading.reports())))
        return reading.exit_status
    for report in reading.reports():
        known = {"PETSc {}": report.version, "{} rank(s)": report.ranks, "{:g} s": report.time}
        facts = [form.format(value) for form, value in known.items() if value]
        if not report.complete:
            facts.append("INCOMPLETE")
        print(one_line(f"{report.file}: {', '.join(facts)}"))
        for name in dict.fromkeys(event.stage for event in report.events):
            records = [asdict(event) for event in report.events if event.stage == name]
            stage = report.stage(name)
            title = f"Stage {name or 'not given'}" + (f": {stage.time:g} s" if stage and stage.time else "")
            table = Table(title, _EVENT_COLUMNS.split(), records)
            table.drop_empty_columns()
            print("\n" + FORMATS["text"]([table]), end="")
        print()
    return reading.exit_status


def diagnose(arguments: Namespace) -> int:
    reading = _Reading(arguments.files)
    results = diagnose_reports(reading.reports())
    if arguments.json:
        sys.stdout.write(
            as_json([{"file": file, **asdict(finding)} for file, findings in results for finding in findings])
        )
        return reading.exit_status
    for file, findings in results:
        print(one_line(file) + (":" if findings else ": nothing looks wrong"))
        for finding in findings:
            place = f" in stage {finding.stage!r}" if finding.stage else ""
            print(f"  {finding.severity}: {finding.code}{place}")
            print(textwrap.indent(textwrap.fill(one_line(finding.message), 96, break_on_hyphens=False), " " * 4))
    return reading.exit_status
