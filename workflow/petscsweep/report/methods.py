"""What the runs were made on and with, as the summary and a paper's methods paragraph state it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from petscsweep.analysis.rows import Row, group
from petscsweep.analysis.together import AXIS
from petscsweep.logs.records import Report
from petscsweep.model.cells import as_text
from petscsweep.model.states import Status
from petscsweep.report.series import is_beyond_baseline
from petscsweep.report.subject import Source, Subject
from petscsweep.report.words import listed
from petscsweep.store.ingredients import Ingredients
from petscsweep.text import counted, joined
from petscsweep.version import __version__

MOST_SETUPS = 12
_SOME_GPUS = "GPUs (model not recorded)"
_VENDORS = {"nvidia": "NVIDIA", "amd": "AMD", "intel": "Intel"}


class Setup(NamedTuple):
    """Cells that share one build, and one kind of node."""

    rows: list[Row]
    gpu: str | None
    processor: str | None
    modules: str
    made_of: Ingredients
    report: Report  # of one of them


def gpu_of(subject: Subject, row: Row) -> str | None:
    if not row.on_gpu:
        return None
    placement = subject.annex(row).placement
    if placement and placement.gpu_model:
        return placement.gpu_model
    vendor = _VENDORS.get((placement and placement.vendor) or row.machine.gpu_vendor or "")
    return f"{vendor} GPUs (model not recorded)" if vendor else _SOME_GPUS


def processor_of(subject: Subject, row: Row) -> str | None:
    placement = subject.annex(row).placement
    return placement.processor if placement else None


def hardware_in_words(subject: Subject, rows: list[Row]) -> str:
    """Briefly. Where some cells ran on the GPU, the processor is named only for those that did not."""
    names = (gpu_of(subject, row) or processor_of(subject, row) or "CPUs" for row in rows)
    return listed(sorted(_distinct(names), key=lambda name: not any(gpu_of(subject, row) == name for row in rows)))


def design_in_words(subject: Subject, rows: list[Row]) -> str:
    def values(axis: str) -> list[str]:
        return list(dict.fromkeys(as_text(row.cell.params[axis]) or "set" for row in rows if axis in row.cell.params))

    def in_words(axis: str) -> str:
        own = values(axis)
        return f"{axis} ({', '.join(own)})" if len(own) <= 5 else f"{axis} ({len(own):,} values)"

    search = rows[0].case.search
    varying = [axis for axis in subject.axes[rows[0].cell.case] if axis != AXIS or not subject.is_joined]
    fixed = [f"{axis}={values(axis)[0]}" for axis in rows[0].cell.params if axis not in (*varying, AXIS)]
    text = f"A search, with {counted(len(rows), 'cell')}" if search else counted(len(rows), "cell")
    if varying:
        text += f" over {listed(varying if search else list(map(in_words, varying)), 6)}"
    if fixed:
        text += f", at {listed(fixed)}"
    if rest := Counter(row.status for row in rows if row.status is not Status.DONE):
        text += f"; {listed([f'{count:,} {status}' for status, count in rest.items()])}"
    return f"{text}."


def methods(subject: Subject, rows: list[Row]) -> Iterator[str]:
    """Paragraphs. `rows` are those that may be looked at, of a study that may have more."""
    for own in subject.by_source(rows):
        source = subject.origin(own[0]).source
        timed = [row for row in own if row.run]
        setups = [_setup(subject, alike) for alike in group(timed, lambda row: _key(subject, row))[:MOST_SETUPS]]
        start = f"{source.name}: " if subject.is_joined else ""
        builds = list(_builds(setups))
        software = (which + _software(setup) for which, setup in builds)
        yield start + " ".join([*_machine(source, setups), *software, *_measurement(subject, source)])
        yield from (start + which + _configuration(setup) for which, setup in builds)


def _key(subject: Subject, row: Row) -> object:
    origin = subject.annex(row).origin
    return row.run and row.run.platform, row.build, gpu_of(subject, row), origin and origin.modules


def _setup(subject: Subject, rows: list[Row]) -> Setup:
    row = rows[0]
    source, cell = subject.origin(row)
    runs = source.reader.read_attempt(cell).counted
    modules = runs[0].record.modules if runs else ""
    made_of = source.snapshot.ingredients[row.run.ingredients if row.run else ""]
    report = runs[0].report if runs else Report()
    return Setup(rows, gpu_of(subject, row), processor_of(subject, row), modules, made_of, report)


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]


def _machine(source: Source, setups: list[Setup]) -> Iterator[str]:
    manifest = source.snapshot.manifest
    if manifest.is_imported:
        hosts = _distinct(setup.report.host for setup in setups)
        yield "The logs were imported" + (f" from runs on hosts such as {listed(hosts, 3)}." if hosts else ".")
    else:
        place = "one machine" if manifest.machine.name == "local" else f"the site {manifest.machine.name}"
        yield f"The runs were made on {place}."
    processors, gpus = _distinct(setup.processor for setup in setups), _distinct(setup.gpu for setup in setups)
    yield f"The processor was {listed(processors)}." if processors else "The processor was not recorded."
    if gpus:
        yield f"GPU runs used {listed(gpus)}." if gpus != [_SOME_GPUS] else "The GPUs' model was not recorded."


def _builds(setups: list[Setup]) -> Iterator[tuple[str, Setup]]:
    """Each with the words that tell it from the others."""
    builds = group(setups, lambda setup: (_software(setup), _configuration(setup)))
    for alike in builds:
        names = _distinct(row.build for setup in alike for row in setup.rows)
        yield f"For the cells whose build column is {listed(names)}: " if len(builds) > 1 else "", alike[0]


def _software(setup: Setup) -> str:
    report, made_of = setup.report, setup.made_of
    version = report.revision or report.version
    text = f"PETSc was version {version}." if version else "PETSc's version is not in the logs."
    signed = f", and its library is signed by {made_of.compilers}" if made_of.compilers else ""
    text += (
        f" Its C compiler was {report.compiler.split()[0]}{signed}."
        if report.compiler
        else " Its compiler is not in the logs."
    )
    text += (
        f" The MPI library calls itself {made_of.mpi}."
        if made_of.mpi
        else " The MPI library's version was not recorded."
    )
    if setup.modules:
        return f"{text} The modules were {', '.join(setup.modules.split(':'))}."
    return f"{text} No modules were loaded." if made_of.workdir else text


def _configuration(setup: Setup) -> str:
    """It can fill a page, so it has a paragraph of its own."""
    options, compiler = setup.report.configure_options, setup.report.compiler
    text = f"PETSc's configure options were `{options}`." if options else "The logs show no configure options."
    return f"{text} It was compiled with `{compiler}`." if compiler else text


def _measurement(subject: Subject, source: Source) -> Iterator[str]:
    rows = [subject.row_of[subject.id_of(source, cell.id)] for cell in source.cells]
    for own in group(rows, lambda row: row.cell.case):
        design = design_in_words(subject, own)
        yield f"The case {own[0].cell.case} has {design[0].lower()}{design[1:]}"
        if any(map(is_beyond_baseline, own)):
            yield f"Its efficiencies are those of {own[0].case.scaling} scaling."
        if any(row.run for row in own):
            yield f"Its time is that of {own[0].timed.name}, from {runs_in_words(own)}."
    yield "Times are from PETSc's -log_view, for the slowest rank of an event and the mean rank of a stage."
    if any(row.cell.kernel_run for row in rows):
        yield "The times of GPU kernels come from one more run of each cell, with -log_view_gpu_time."
    if any(row.fixed_work for row in rows):
        yield f"In {counted(sum(row.fixed_work for row in rows), 'cell')} the solver stopped at its iteration limit."
    if stale := [cause for row in rows if row.status is Status.STALE for cause in row.stale_causes]:
        yield f"Since some of these cells ran, {joined(stale)}."
    yield f"The logs were read by petscsweep {__version__}."


def runs_in_words(rows: list[Row]) -> str:
    counts = {len(row.measured.runs) for row in rows if row.run}
    if counts == {1}:
        return "one run of each cell"
    span = str(max(counts)) if len(counts) == 1 else f"{min(counts)} to {max(counts)}"
    return f"the median of {span} runs"
