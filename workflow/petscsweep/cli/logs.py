"""parse, diagnose and import: the commands that need no study."""

import os
import shutil
import sys
import tempfile
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict, replace

from petscsweep.cli.arguments import metric_of
from petscsweep.errors import describe
from petscsweep.logs.records import Report
from petscsweep.model import Machine, Manifest, Metric
from petscsweep.report.formats import FORMATS, Table, as_json, one_line
from petscsweep.text import printable

_EVENT_COLUMNS = "name count time time_ratio flop total_mflops gpu_mflops cpu_to_gpu_mb gpu_to_cpu_mb gpu_pct_flop"


def _files(arguments: list[str]) -> Iterator[str]:
    for argument in arguments:
        if not os.path.isdir(argument):
            yield argument
        elif Path(argument, "study.json").is_file():
            yield from sorted(map(str, Path(argument).glob("cells/*/*.out")))
        else:
            for folder, inner, names in os.walk(argument):
                inner[:] = sorted(name for name in inner if not name.startswith("."))
                yield from (f"{folder}/{name}" for name in sorted(names) if not name.startswith("."))


def _complain(text: str) -> None:
    print(f"petscsweep: {one_line(text)}", file=sys.stderr)


class _Reading:
    """A file that cannot be read is named, and stops no other. The exit status is then 1, or 2 if none could be."""

    def __init__(self, files: list[str]) -> None:
        self.files, self.read, self.unread = files, 0, 0

    @property
    def exit_status(self) -> int:
        return 2 if not self.read else 1 if self.unread else 0

    def reports(self) -> Iterator[Report]:
        from petscsweep.logs.read import read_file

        for file in _files(self.files):
            name = printable(file)
            try:
                if file == "-" or not os.path.isfile(file):  # a pipe cannot be looked into twice
                    with (
                        tempfile.NamedTemporaryFile() as copy,
                        open(0 if file == "-" else file, "rb") as pipe,
                    ):
                        shutil.copyfileobj(pipe, copy)
                        copy.flush()
                        log = read_file(copy.name)
                else:
                    log = read_file(file)
            except OSError as error:
                _complain(describe(error))
                self.unread += 1
                continue
            if not log.reports:
                _complain(f"{name}: no -log_view report: {log.contents()}")
            self.read, self.unread = self.read + bool(log.reports), self.unread + (not log.reports)
            for report in log.reports:
                for problem in report.problems:
                    _complain(f"{name}:{problem.line}: {problem.message}: {problem.text}".removesuffix(": "))
                yield replace(report, file=name)


def parse(arguments: Namespace) -> int:
    reading = _Reading(arguments.files)
    if arguments.json:
        sys.stdout.write(as_json(list(reading.reports())))
        return reading.exit_status
    for report in reading.reports():
        known = {"PETSc {}": report.version, "{} rank(s)": report.ranks, "{:g} s": report.time}
        facts = [form.format(value) for form, value in known.items() if value] + ["INCOMPLETE"] * (not report.complete)
        print(one_line(f"{report.file}: {', '.join(facts)}"))
        for name in dict.fromkeys(event.stage for event in report.events):
            records = [asdict(event) for event in report.events if event.stage == name]
            columns = [column for column in _EVENT_COLUMNS.split() if any(r[column] is not None for r in records)]
            stage = report.stage(name)
            title = f"Stage {name or 'not given'}" + (f": {stage.time:g} s" if stage and stage.time else "")
            print("\n" + FORMATS["text"]([Table(title, columns, records)]), end="")
        print()
    return reading.exit_status


def diagnose(arguments: Namespace) -> int:
    from petscsweep.analysis.diagnose import diagnose as diagnose_reports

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
            print(
                textwrap.fill(
                    one_line(finding.message),
                    100,
                    initial_indent=" " * 4,
                    subsequent_indent=" " * 4,
                    break_on_hyphens=False,
                )
            )
    return reading.exit_status


def import_logs(arguments: Namespace) -> int:
    from petscsweep.report.outputs import Outputs
    from petscsweep.store.folder import Folder, check_name
    from petscsweep.store.importer import Importer, Request
    from petscsweep.store.ledger import Ledger
    from petscsweep.store.pattern import Pattern

    check_name(arguments.name)
    folder, machine = Folder.named(arguments.name), _machine(arguments.site)
    folder.check_holds(Manifest(name=arguments.name, machine=machine, scheduler=None, cases={}, cells=[]))
    if folder.path.exists():
        folder.lock()
    metric = metric_of(arguments) or Metric()
    importer = Importer(
        folder,
        Request(Pattern(arguments.pattern), metric, arguments.scaling, machine, arguments.ignore_option),
    )
    importer.read(_files(arguments.files))
    for file in importer.unmatched:
        _complain(f"not imported, because it does not match the pattern: {file}")
    folder.lock()
    manifest = importer.store()
    if parting := [axis for axis in importer.new_axes if axis not in importer.request.pattern.names]:
        _complain(
            f"{', '.join(parting)} differ(s) between logs of one series, and so parts it. "
            "If an option does not matter, give --ignore-option NAME; if the problem grows, --scaling weak"
        )
    outputs = Outputs(Ledger(folder, manifest))
    outputs.write_tables()
    print(outputs.overview(manifest.cells))
    print(f"`petscsweep report {arguments.name}` draws the plots.")
    return 0 if all(row.status == "done" for row in outputs.analysis.rows) else 1


def _machine(site: str | None) -> Machine:
    if site is None:
        return Machine("imported")
    from petscsweep.study.document import Document
    from petscsweep.study.site import load_site

    return load_site(Document(Path("--site"), None, {}), site).machine
