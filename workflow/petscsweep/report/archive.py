"""What goes into an archive for reviewers: the raw files without anyone's name, and all that follows from those."""

import pwd
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from petscsweep.analysis.rows import Row
from petscsweep.errors import UserError
from petscsweep.files import replacing, write_file
from petscsweep.logs.source import DamagedArchive, read_blocks
from petscsweep.measure.reader import Reader
from petscsweep.parallel import spread
from petscsweep.report import tables
from petscsweep.report.figures import save_figures
from petscsweep.report.formats import FORMATS
from petscsweep.report.methods import methods
from petscsweep.report.outputs import OUTPUTS, Outputs
from petscsweep.store.anonymous import Anonymiser
from petscsweep.store.folder import Folder
from petscsweep.text import joined

# A run's own folder is left out: it holds the program's files, which can be large and cannot be made anonymous.
_RAW_FILES = (
    "labels.json", "imports.json", "outputs.jsonl", "ingredients/*.json", "cells/*/attempt*.*", "jobs/*/*",
    "study/**/*",  # in an archive that was unpacked
)  # fmt: skip
_CONTENTS = """
## Contents

| Path | Holds |
|---|---|
| `report.html` | The summary, the plots and each cell's evidence. It needs no network. |
| `scaling.csv`, `scaling.tex`, `events.csv` | A row for each cell, and one for each event of each run |
| `figures/` | The plots, as SVG and PDF |
| `cells/`, `jobs/`, `ingredients/` | Each run's output and record, the job scripts, and hashes of what was run |
| `study/` | The study file and the site and options files that it names, unless the logs were imported |

In every file, a home directory is replaced by `/HOME`, a user name by `USER` and a mail address by `EMAIL`.
The tables and plots were made from these copies. `petscsweep table` and `petscsweep report` make them again, when given
this folder or its archive.
"""


def fill_archive(original: Outputs, study_files: list[Path], parent: Path) -> Folder:
    """Makes the archive's folder in `parent`."""
    source, manifest = original.folder.path, original.snapshot.manifest
    files = {path: str(path.relative_to(source)) for pattern in _RAW_FILES for path in source.glob(pattern)}
    files = {path: name for path, name in files.items() if path.is_file()}
    files |= {path: f"study/{name}" for path, name in zip(study_files, _names_of(study_files), strict=True)}
    # With no way to a study file, nothing is stale for a reviewer who lacks the program.
    stored = msgspec.json.encode(replace(manifest, study=None, expansion=None)).decode()

    anonymiser = Anonymiser(_owner_of(source))
    for text in chain([stored], *map(_blocks, files)):
        anonymiser.study(text)
    folder = Folder(parent / anonymiser.clean(source.name))
    write_file(folder.manifest_file, anonymiser.clean(stored))

    def copy_cleaned(path: Path) -> None:
        with replacing(folder.path / anonymiser.clean(f"/{files[path]}")[1:]) as stream:
            stream.writelines(anonymiser.clean(block).encode() for block in _blocks(path))

    list(spread(copy_cleaned, list(files)))

    copy = Outputs.read(Reader(folder, folder.read_manifest()))
    _check_alike(original.analysis.rows, copy.analysis.rows)
    copy.update(*OUTPUTS)
    save_figures(copy.plots.charts, folder.path / "figures")
    write_file(folder.path / "scaling.tex", FORMATS["latex"](tables.scaling(copy.analysis, copy.analysis.rows)))
    paragraphs = list(methods(copy.subject, copy.analysis.rows))
    if causes := [cause for row in original.analysis.rows for cause in row.stale_causes]:
        paragraphs.append(anonymiser.clean(f"Between some of the runs and this archive, {joined(causes)}."))
    text = "\n\n".join([f"# {copy.subject.name}", "## Methods", *paragraphs])
    write_file(folder.path / "methods.md", f"{text}\n{_CONTENTS}")
    shutil.rmtree(folder.derived)
    return folder


def _names_of(paths: list[Path]) -> Iterator[str]:
    """Those beside or under the study file keep their places, so that it still finds them."""
    for number, path in enumerate(paths):
        yield (
            str(path.relative_to(paths[0].parent))
            if path.is_relative_to(paths[0].parent)
            else f"other/{number}-{path.name}"
        )


def _owner_of(path: Path) -> list[str]:
    with suppress(KeyError):
        return [pwd.getpwuid(path.stat().st_uid).pw_name]
    return []


def _blocks(path: Path) -> Iterator[str]:
    """Decoded, since an imported log may be compressed or in UTF-16. A damaged one gives what can be read."""
    with suppress(DamagedArchive):
        yield from read_blocks(path)


def _check_alike(original: list[Row], copy: list[Row]) -> None:
    for one, other in zip(original, copy, strict=True):
        if (one.time, one.efficiency) != (other.time, other.efficiency):
            raise UserError(
                f"{one.cell.id} has another result once the user names are replaced, so nothing was written. "
                "Either its runs changed meanwhile, or a user's name is also a word that its logs depend on"
            )
