"""What a STUDY argument means: a study file, a bundled study, the name of a results folder, or an archive."""

import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from petscsweep.errors import UserError, suggest
from petscsweep.files import list_folder, read_text, write_file
from petscsweep.model.cells import DIGEST_LENGTH, Cell, Manifest
from petscsweep.paths import DEMO, RESULTS, STUDIES, cache_folder
from petscsweep.store.folder import Folder
from petscsweep.store.jobs import search_entries
from petscsweep.store.labels import labelled_part, read_labels
from petscsweep.store.search import with_cells
from petscsweep.text import digest_of
lazy from petscsweep.store.archive import unpacked
lazy from petscsweep.study.load import Study, load_study

DEFAULT_STUDY = Path("config/config.yaml")
ARCHIVE_ENDINGS = (".tar.gz", ".tgz")


def find_study(argument: str | None) -> Path:
    if argument is None:
        if DEFAULT_STUDY.is_file():
            return DEFAULT_STUDY
        print(f"No study was given and there is no {DEFAULT_STUDY}, so this is the bundled demo", file=sys.stderr)
        return DEMO
    if is_archive(argument):
        raise UserError(f"{argument} holds results; this command needs the study file, which is in its folder study/")
    for path in (Path(argument), Path(f"{argument}.yaml"), STUDIES / f"{argument}.yaml"):
        if path.is_file():
            return path
    if (RESULTS / argument).is_dir():
        raise UserError(f"{argument} names results; this command needs the study file itself")
    nearby = [name for name in list_folder(Path(argument).parent) if name.endswith((".yaml", ".yml"))]
    bundled = [path.stem for path in STUDIES.glob("*.yaml")]
    raise UserError(f"{argument}: no such study file; {suggest(Path(argument).name, nearby + bundled)}")


def is_archive(argument: str | None) -> bool:
    """Also for FILE@LABEL."""
    names = (argument, argument.rpartition("@")[0]) if argument else ()
    return any(name.endswith(ARCHIVE_ENDINGS) and Path(name).is_file() for name in names)


def find_results(argument: str | None) -> tuple[Folder, Manifest]:
    """By name or path, the cells are those that were stored. By study file, they are the study's present ones."""
    if is_archive(argument):
        argument = str(unpacked(Path(str(argument))))
    if argument is not None and not Path(argument).is_file():
        for folder in (Folder(RESULTS / argument), Folder(Path(argument))):
            if folder.manifest_file.exists():
                return folder, _with_later_candidates(folder.read_manifest(), folder)
    try:
        path = find_study(argument)
    except UserError:
        names = [name for name in list_folder(RESULTS) if (RESULTS / name / "study.json").exists()]
        raise UserError(
            f"{argument}: no such study file or folder in results/; {suggest(str(argument), names)}"
        ) from None
    study = load_study(path)
    folder = folder_of(study)
    return folder, manifest_of(study, folder)


def find_attempts(argument: str | None) -> tuple[Folder, Manifest, int | dict[str, int] | None]:
    """For NAME@LABEL, the cells and the attempts that have that label, and for NAME@NUMBER that number."""
    name, _, text = (argument or "").rpartition("@")
    if not (argument and name and text) or Path(argument).exists() or (RESULTS / argument).exists():
        return *find_results(argument), None
    folder, manifest = find_results(name)
    labels = read_labels(folder)
    if text in labels:
        return folder, *labelled_part(manifest, labels[text])
    if text.isdecimal() and 0 < int(text) < 10**9:
        return folder, manifest, int(text)
    raise UserError(f"{name} has no label {text!r}; {suggest(text, labels)}")


def folder_of(study: Study) -> Folder:
    """results/NAME, unless that is not there and the study has been sent to a queue from another directory."""
    here = Folder.named(study.name)
    if here.path.exists() or not _is_followed(study):
        return here
    above = (folder / RESULTS / study.name for folder in study.path.resolve().parents)
    for folder in map(Folder, (Path(read_text(_pointer(study))), *above)):
        with suppress(OSError):  # a folder on the way may be someone else's
            if folder.path.name == study.name and folder.is_of(study.path, study.site.name):
                print(
                    f"This study's results are in {folder.shown}; `mkdir -p {here.shown}` starts new ones",
                    file=sys.stderr,
                )
                return folder
    return here


def remember_folder(study: Study, folder: Folder) -> None:
    if _is_followed(study):
        with suppress(OSError):  # a home that is full or read-only must not stop a sweep
            write_file(_pointer(study), str(folder.path))


def _is_followed(study: Study) -> bool:
    """A bundled study is everyone's, and a local one costs no allocation."""
    return not study.site.is_this_machine and not study.path.is_relative_to(STUDIES)


def _pointer(study: Study) -> Path:
    return cache_folder() / "studies" / digest_of((str(study.path.resolve()), study.name, study.site.name), 12)


def manifest_of(study: Study, folder: Folder) -> Manifest:
    """Refused if the folder is another study's."""
    stored = folder.earlier_manifest()
    manifest = msgspec.structs.replace(study.manifest(stored), study=folder.way_to(study.path))
    folder.check_holds(stored, manifest)
    return with_candidates(study, manifest, folder)


def with_candidates(study: Study, manifest: Manifest, folder: Folder) -> Manifest:
    """Those that the study's searches have tried, and that it still allows."""
    if not manifest.has_search:
        return manifest
    known = {cell.digest for cell in manifest.cells}
    tried = {entry.cell.digest: entry.cell for entry in search_entries(folder) if entry.cell.digest not in known}
    renewed = (study.cases[cell.case].renewed(cell) for cell in tried.values() if cell.case in study.cases)
    return with_cells(manifest, filter(None, renewed))


def _with_later_candidates(manifest: Manifest, folder: Folder) -> Manifest:
    """Those that jobs have tried since the manifest was stored."""
    if not manifest.has_search:
        return manifest
    marks = {(label, case.search.mark) for label, case in manifest.cases.items() if case.search}
    return with_cells(manifest, (e.cell for e in search_entries(folder) if (e.cell.case, e.mark) in marks))


def find_cell(name: str, cells: list[Cell]) -> Cell:
    """By its folder, its name, its hash, or a start of its name that only it has."""
    word = Path(name).name
    matches = [cell for cell in cells if cell.digest == word[-DIGEST_LENGTH:]]
    matches = matches or [cell for cell in cells if cell.id.startswith(word)]
    if len(matches) > 1:
        raise UserError(
            f"{name} starts the names of {len(matches)} cells, such as {matches[0].id}; give more of it, or use --where"
        )
    if not matches:
        raise UserError(f"the study has no cell {name}; {suggest(word, [cell.id for cell in cells[:2000]])}")
    return matches[0]
