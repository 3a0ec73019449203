"""The names that `--label` gives to attempts. They are in labels.json."""

import msgspec
from msgspec.structs import replace

from petscsweep.errors import UserError
from petscsweep.files import read_text, write_file
from petscsweep.model.cells import Cell, Manifest
from petscsweep.store.folder import Folder
from petscsweep.store.search import with_cells

NO_ATTEMPT = 10**9


class Labelled(msgspec.Struct, frozen=True):
    cell: Cell  # which the study may since have lost
    attempt: int


Labels = dict[str, dict[str, Labelled]]  # by label, and then by digest


def read_labels(folder: Folder) -> Labels:
    try:
        return msgspec.json.decode(read_text(folder.labels_file) or "{}", type=Labels)
    except msgspec.DecodeError as error:
        raise UserError(f"{folder.labels_file} is damaged ({error}); mend it, or remove it and its labels") from None


def write_labels(folder: Folder, labels: Labels) -> None:
    write_file(
        folder.labels_file, msgspec.json.encode({name: own for name, own in labels.items() if own}), durable=True
    )


def labelled_part(manifest: Manifest, label: dict[str, Labelled]) -> tuple[Manifest, dict[str, int]]:
    """The manifest with the label's cells for its own, and their attempts by digest."""
    named = [own for own in label.values() if own.cell.case in manifest.cases]
    if not named:
        raise UserError(f"{manifest.name} no longer has any case that this label names")
    # A search's first cell must be the one with the defaults, whether or not the label has it.
    firsts: dict[object, Cell] = {}
    for cell in (cell for cell in manifest.cells if cell.searched):
        firsts.setdefault(manifest.search_key(cell), cell)
    twins = {own.cell.axes_key: own.cell for own in named}
    defaults = filter(None, (firsts.get(manifest.search_key(own.cell)) for own in named))
    cells = [twins.get(cell.axes_key, cell) for cell in defaults]
    part = with_cells(replace(manifest, cells=[]), [*cells, *(own.cell for own in named)])
    return part, {cell.digest: NO_ATTEMPT for cell in cells} | {own.cell.digest: own.attempt for own in named}
