"""The names that `--label` gives to attempts. They are in labels.json."""

import msgspec

from petscsweep.errors import UserError
from petscsweep.files import read_text, write_file
from petscsweep.model.cells import Cell
from petscsweep.store.folder import Folder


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
