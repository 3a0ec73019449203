"""The names that `--label` gives to attempts. They are in labels.json."""

import msgspec

from petscsweep.errors import UserError
from petscsweep.files import read_text, write_file
from petscsweep.store.folder import Folder

Labels = dict[str, dict[str, int]]  # for each, an attempt by the digest of its cell


def read_labels(folder: Folder) -> Labels:
    try:
        return msgspec.json.decode(read_text(folder.labels_file) or "{}", type=Labels)
    except msgspec.DecodeError as error:
        raise UserError(f"{folder.labels_file} is damaged ({error}); mend it, or remove it and its labels") from None


def add_to_label(folder: Folder, label: str, attempts: dict[str, int]) -> None:
    labels = read_labels(folder)
    labels[label] = labels.get(label, {}) | attempts
    write_file(folder.labels_file, msgspec.json.encode(labels), durable=True)
