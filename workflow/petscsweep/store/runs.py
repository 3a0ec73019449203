"""The raw files in a cell's folder. docs/results.md gives their format."""

import re
from typing import Any, NamedTuple

from msgspec import Struct

from petscsweep.files import read_text
from petscsweep.model.states import Failure, Reason
from petscsweep.store.ingredients import ONLY_BINARY

KERNELS = "kernels"
FIRST_RUN = "attempt1-run1"
MAX_TRIES = 3  # of a run that a node failure or pre-emption ends
_FILE = re.compile(
    r"attempt([1-9]\d{0,8})(?:-(run[1-9]\d{0,8}|kernels)(?:-try([1-9]\d{0,8}))?)?\.(?:info|out|err|open)"
)


class RunName(NamedTuple):
    attempt: int
    label: str  # run1, run2, ... or kernels; empty for the mark that opens an attempt
    number_of_try: int = 1

    def __str__(self) -> str:
        again = f"-try{self.number_of_try}" if self.number_of_try > 1 else ""
        return f"attempt{self.attempt}-{self.label}{again}"


def run_names(files: list[str]) -> list[RunName]:
    found = filter(None, map(_FILE.fullmatch, files))
    names = {RunName(int(file[1]), file[2] or "", int(file[3] or 1)) for file in found}
    return sorted(names, key=lambda name: (name.attempt, name.label == KERNELS, len(name.label), name))


def attempt_in(run: str) -> int:
    found = re.match(r"attempt(\d+)", run)
    return int(found[1]) if found else 0


def repeat_of(run: str) -> int:
    """From 1. The extra run for kernel times has 0."""
    found = re.search(r"-run(\d+)", run)
    return int(found[1]) if found else 0


def attempt_mark(attempt: int) -> str:
    return f"attempt{attempt}.open"


def run_labels(repeats: int, kernel_run: bool) -> list[str]:
    labels = [f"run{n + 1}" for n in range(repeats)]
    return [*labels, KERNELS] if kernel_run else labels


def run_names_of(attempt: int, repeats: int, kernel_run: bool) -> tuple[str, ...]:
    return tuple(str(RunName(attempt, label)) for label in run_labels(repeats, kernel_run))


class RunRecord(Struct, frozen=True, array_like=True, gc=False):
    """A run's .info file."""

    name: str
    job: str = ""
    host: str = ""
    started: str = ""
    binary: str = ""
    modules: str = ""
    placement: str = ""  # a file, from the results folder
    command: str = ""  # the launch line, in the shell's quoting
    folder: str = ""  # "made" if it had one of its own, and "entered" if it also started there
    input: str = ""  # the file on its standard input, in the same quoting
    ingredients: str = ""
    signs: str = ""
    source: str = ""  # the file that it was imported from
    report: int | None = None  # which of that file's
    estimate: int | None = None  # its seconds, if its job did not hold its whole time limit for it
    seconds: int | None = None
    milliseconds: int | None = None
    bytes: int | None = None  # of its standard output
    exit: int | None = None
    stopped: Failure | None = None

    @property
    def has_ended(self) -> bool:
        return self.exit is not None or self.stopped is not None

    @property
    def duration(self) -> float | None:
        return self.seconds if self.milliseconds is None else self.milliseconds / 1000

    @property
    def made_of(self) -> str:
        """The name to read its ingredients by. Empty for an imported log."""
        return self.ingredients or (self.binary and ONLY_BINARY + self.binary)


def read_run(folder: str, name: str) -> RunRecord:
    """A `key value` line each. A last line with no line end was cut off, and does not count."""
    fields: dict[str, Any] = {}
    for line in read_text(f"{folder}/{name}.info").split("\n")[:-1]:
        key, _, value = line.partition(" ")
        if key in ("report", "estimate", "seconds", "milliseconds", "bytes", "exit"):
            fields[key] = int(value) if value.isdecimal() else None
        elif key == "stopped":
            reason, _, detail = value.partition(" ")
            fields[key] = Failure(Reason(reason), detail)
        elif key in RunRecord.__struct_fields__[1:]:
            fields[key] = value
    return RunRecord(name, **fields)


def mark_stopped(folder: str, name: str, failure: Failure) -> None:
    """For a run whose job died before it could say so."""
    record = read_run(folder, name)
    if not record.job or record.has_ended:
        return
    ending = f"stopped {failure.reason} {failure.detail}"
    if failure.reason is Reason.TIMEOUT and record.estimate is not None:  # which was at fault, and not the run
        ending = f"seconds {record.estimate}\nstopped {Reason.INTERRUPTED} {failure.detail}"
    with open(f"{folder}/{name}.info", "a") as stream:
        stream.write(f"\n{ending}\n")
