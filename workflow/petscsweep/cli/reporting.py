"""report."""

import re
from argparse import Namespace
from pathlib import Path

from petscsweep.analysis.study import Analysis
from petscsweep.cli.arguments import metric_of
from petscsweep.cli.results import open_results
from petscsweep.cli.sides import StudySide, time_alike
from petscsweep.errors import UserError
from petscsweep.files import write_file
from petscsweep.locate import is_archive
from petscsweep.report.figures import save_figures
from petscsweep.report.outputs import REPORT
from petscsweep.report.page.render import render_page
from petscsweep.report.plots import Plots, plots_of
from petscsweep.report.subject import Source, Subject
from petscsweep.text import counted, digest_of, printable

MOST_RESULTS = 8


def report(arguments: Namespace) -> int:
    page = arguments.output and Path(arguments.output)
    if page and (page.is_dir() or page.suffix.lower() not in (".html", ".htm")):
        raise UserError(f"--output: {page} must name a file that ends in .html")
    if len(arguments.studies) > 1:
        subject = Subject(_sources(arguments), _restriction(arguments))
        return _write(
            subject, page or Path(f"{_file_name('-and-'.join(own.name for own in subject.sources), subject)}.html")
        )

    name = arguments.studies[0] if arguments.studies else None
    outputs, analysis = open_results(name, arguments)
    reader, folder = outputs.reader, outputs.folder.path
    _require_results(analysis, folder)
    is_whole = reader.is_default_view and not arguments.where
    if is_whole and not (page or is_archive(name)):
        outputs.write(REPORT)
        return _save_figures(outputs.plots, folder / REPORT, folder / "figures")
    label = name.rpartition("@")[2] if name and reader.attempt is not None and not arguments.attempt else None
    analysis.rank_again()
    source = Source(analysis.manifest.name, reader, outputs.snapshot, analysis)
    subject = Subject([source], _restriction(arguments, label, source))
    if page and not is_whole and page.resolve() == (folder / REPORT).resolve():
        raise UserError(f"--output: {page} is the report of the whole study; give this part another name")
    if is_archive(name):
        return _write(subject, page or Path(f"{_file_name(f'{source.name}-report', subject)}.html"))
    return _write(subject, page or folder / f"{_file_name('report', subject)}.html")


def _require_results(analysis: Analysis, folder: Path) -> None:
    if not analysis.has_results:
        raise UserError(f"nothing has run yet in {folder}; `petscsweep run` comes first")


def _sources(arguments: Namespace) -> list[Source]:
    if len(arguments.studies) > MOST_RESULTS:
        raise UserError(f"one report takes at most {MOST_RESULTS} results")
    if arguments.attempt:
        raise UserError(f"with several results, write NAME@{arguments.attempt} in place of --attempt")
    sides = [StudySide(name, arguments.where) for name in arguments.studies]
    views = [(side.folder.path.resolve(), side.attempt) for side in sides]
    if twice := next(
        (name for name, view in zip(arguments.studies, views, strict=True) if views.count(view) > 1), None
    ):
        raise UserError(f"{twice} is given twice; name other results, or NAME@LABEL for other attempts")
    time_alike(sides, metric_of(arguments))
    sources = []
    for name, side in zip(_names(arguments.studies, sides), sides, strict=True):
        analysis = Analysis(side.snapshot).only(side.cells)
        _require_results(analysis, side.folder.path)
        analysis.rank_again()
        sources.append(Source(name, side.reader, side.snapshot, analysis))
    return sources


def _names(given: list[str], sides: list[StudySide]) -> list[str]:
    """The shortest that tell them apart. One study that ran on two machines is known by its sites."""
    labels = [
        "" if side.attempt is None else "@" + text.rpartition("@")[2] for text, side in zip(given, sides, strict=True)
    ]
    for names in ([side.folder.path.name for side in sides], [side.manifest.machine.name for side in sides]):
        if len(set(labelled := [name + label for name, label in zip(names, labels, strict=True)])) == len(sides):
            return list(map(printable, labelled))
    return list(map(printable, given))


def _restriction(arguments: Namespace, label: str | None = None, source: Source | None = None) -> str:
    parts = []
    if arguments.where:
        of_all = (
            f"{len(source.cells):,} of {counted(len(source.snapshot.manifest.cells), 'cell')}"
            if source
            else "the cells"
        )
        parts.append(f"{of_all}, where {printable(arguments.where)}")
    if attempt := arguments.attempt or label:
        parts.append(f"attempt {attempt}" if str(attempt).isdecimal() else f"the attempts labelled {attempt}")
    if timed := [*(arguments.event or ()), *(arguments.stage or ())]:
        parts.append(f"the time of {', '.join(timed)}")
    return f"Only {'; '.join(parts)}" if parts else ""


def _file_name(stem: str, subject: Subject) -> str:
    """A part is named after what was chosen, so that it replaces neither the whole nor another part."""
    chosen = re.sub(r"^Only ([\d,]+ of [\d,]+ cells?, )?", "", subject.restriction)
    words = re.sub(r"[^\w@]+", "-", f"{stem} {chosen}").strip("-")[:80]
    return f"{words}-{digest_of(chosen, 2)}" if chosen else words


def _write(subject: Subject, page: Path) -> int:
    plots = plots_of(subject)
    write_file(page, render_page(subject, plots, page.absolute().parent).encode(errors="replace"))
    return _save_figures(plots, page, page.with_name(f"{page.stem}-figures"))


def _save_figures(plots: Plots, page: Path, folder: Path) -> int:
    save_figures(plots.charts, folder)
    print(f"Wrote {page}, and {len(plots.charts)} plots as SVG and PDF in {folder}")
    return 0
