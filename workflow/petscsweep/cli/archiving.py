"""archive."""

import tempfile
from argparse import Namespace
from pathlib import Path

from petscsweep.errors import UserError
from petscsweep.locate import ARCHIVE_ENDINGS, find_results, is_archive
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Manifest
from petscsweep.report.archive import fill_archive
from petscsweep.report.outputs import Outputs
from petscsweep.store.archive import write_archive
from petscsweep.store.folder import Folder
from petscsweep.study.load import load_study
from petscsweep.text import counted


def archive(arguments: Namespace) -> int:
    if is_archive(arguments.study):
        raise UserError(f"{arguments.study} is an archive already; name a study file or its results")
    folder, manifest = find_results(arguments.study)
    target = Path(arguments.output or f"{folder.path.name}.tar.gz")
    if not target.name.endswith(ARCHIVE_ENDINGS):
        raise UserError(f"--output: {target} must end in .tar.gz")
    outputs = Outputs.read(Reader(folder, manifest))
    if not outputs.analysis.has_results:
        raise UserError(f"nothing has run yet in {folder.path}; `petscsweep run` comes first")
    if outputs.snapshot.job_of:
        raise UserError(
            f"{folder.shown} has jobs that have not ended; `petscsweep run` collects them, and `cancel` ends them"
        )
    study_files = _study_files(folder, manifest)
    with tempfile.TemporaryDirectory() as draft:
        write_archive(fill_archive(outputs, study_files, Path(draft)).path, target)
    print(f"Wrote {target}: {counted(len(manifest.cells), 'cell')}, {target.stat().st_size / 1e6:.1f} MB")
    if not (study_files or manifest.is_imported or (folder.path / "study").is_dir()):
        print("It lacks the study file, which these results do not lead to. Give that file in place of their name.")
    return 0


def _study_files(folder: Folder, manifest: Manifest) -> list[Path]:
    """The study file first."""
    path = manifest.study and folder.study_file(manifest.study)
    if not (path and path.is_file()):
        return []
    try:
        return load_study(path).files()
    except UserError:  # it has been edited since, or is on another machine
        return [path]
