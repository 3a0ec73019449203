"""What a STUDY argument means: a study file, a bundled study, or the name of a results folder."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from petscsweep.errors import UserError, suggest
from petscsweep.files import list_folder
from petscsweep.model.cells import DIGEST_LENGTH, Cell, Manifest
from petscsweep.paths import DEMO, RESULTS, STUDIES
from petscsweep.store.folder import Folder

if TYPE_CHECKING:
    from petscsweep.study.load import Study

DEFAULT_STUDY = Path("config/config.yaml")


def find_study(argument: str | None) -> Path:
    if argument is None:
        if DEFAULT_STUDY.is_file():
            return DEFAULT_STUDY
        print(f"No study was given and there is no {DEFAULT_STUDY}, so this is the bundled demo", file=sys.stderr)
        return DEMO
    for path in (Path(argument), Path(f"{argument}.yaml"), STUDIES / f"{argument}.yaml"):
        if path.is_file():
            return path
    if (RESULTS / argument).is_dir():
        raise UserError(f"{argument} names results; this command needs the study file itself")
    nearby = [name for name in list_folder(Path(argument).parent) if name.endswith((".yaml", ".yml"))]
    bundled = [path.stem for path in STUDIES.glob("*.yaml")]
    raise UserError(f"{argument}: no such study file; {suggest(Path(argument).name, nearby + bundled)}")


def find_results(argument: str | None) -> tuple[Folder, Manifest]:
    """By name or path, the cells are those that were stored. By study file, they are the study's present ones."""
    if argument is not None and not Path(argument).is_file():
        for folder in (Folder(RESULTS / argument), Folder(Path(argument))):
            if folder.manifest_file.exists():
                return folder, folder.read_manifest()
    from petscsweep.study.load import load_study

    try:
        path = find_study(argument)
    except UserError:
        names = [name for name in list_folder(RESULTS) if (RESULTS / name / "study.json").exists()]
        raise UserError(
            f"{argument}: no such study file or folder in results/; {suggest(str(argument), names)}"
        ) from None
    study = load_study(path)
    return Folder.named(study.name), manifest_of(study)


def manifest_of(study: "Study") -> Manifest:
    """Refused if the results folder of the study's name is another's."""
    folder = Folder.named(study.name)
    stored = folder.earlier_manifest()
    manifest = msgspec.structs.replace(study.manifest(stored), study=folder.way_to(study.path))
    folder.check_holds(stored, manifest)
    return manifest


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
