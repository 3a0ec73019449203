"""`table --columns` and `--sort`."""

from petscsweep.errors import UserError, suggest
from petscsweep.model.cells import as_text
from petscsweep.report.formats import Table

_DIRECTIONS = {"": False, "asc": False, "desc": True}


def with_columns(tables: list[Table], text: str) -> list[Table]:
    """A case's table leaves out the axes that only other cases have."""
    names = [_column(tables, "--columns", word) for word in _words("--columns", text)]
    return [
        Table(
            table.title,
            [name for name in names if any(record.get(name) is not None for record in table.records)] or names,
            [{name: record.get(name) for name in names} for record in table.records],
            table.notes,
            has_chosen_columns=True,
        )
        for table in tables
    ]


def sort(tables: list[Table], text: str) -> None:
    """Rows with no value go last, in either direction."""
    for word in reversed(_words("--sort", text)):
        name, colon, direction = word.rpartition(":")
        if not colon or direction not in _DIRECTIONS:
            name, direction = word, ""
        name = _column(tables, "--sort", name)
        for table in tables:
            table.records.sort(key=lambda record: _order(record.get(name)), reverse=_DIRECTIONS[direction])
            table.records.sort(key=lambda record: record.get(name) in (None, ""))


def _order(value: int | float | str | None) -> tuple[bool, float, str]:
    """An axis keeps 1e-8 as text, as it was typed."""
    try:
        return False, float(value), ""  # type: ignore[arg-type]
    except TypeError, ValueError:
        return True, 0, as_text(value)  # type: ignore[arg-type]


def _words(flag: str, text: str) -> list[str]:
    if not (words := [word.strip() for word in text.split(",") if word.strip()]):
        raise UserError(f"{flag}: name a column, or several with commas between them")
    return list(dict.fromkeys(words))


def _column(tables: list[Table], flag: str, word: str) -> str:
    known = set().union(*{tuple(record) for table in tables for record in table.records})
    if (name := word.lstrip("-")) not in known:
        raise UserError(f"{flag}: {word} is not a column; {suggest(name, known)}")
    return name
