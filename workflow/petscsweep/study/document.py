"""YAML read as typed: no `no` turned to False, no `010` to 8, and every key's line kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from petscsweep.errors import UserError
from petscsweep.model.cells import typed

MAX_BYTES = 4_000_000
MAX_VALUES = 1_000_000
MAX_DEPTH = 30

Key = tuple[str | int, ...]
_NULLS = ("", "~", "null", "Null", "NULL")
_ODD_SPACE = re.compile("[\u00a0\u2007\u202f\u200b]")


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    lines: dict[Key, int]

    def error(self, key: Key, message: str) -> UserError:
        line = next((self.lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self.lines), None)
        place = f"{self.path}:{line}" if line else str(self.path)
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
        return UserError(f"{place}: {name}: {message}" if name else f"{place}: {message}")

    @contextmanager
    def blaming(self, key: Key) -> Iterator[None]:
        """Gives an error in a value the place of its key."""
        try:
            yield
        except UserError as error:
            raise self.error(key, str(error)) from None


def read_document(path: Path) -> Document:
    with open(path, "rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes; is this a study file?")
    with yaml_errors(path, content):
        return _Builder(path, yaml.parse(content, Loader=yaml.CBaseLoader)).document()


@contextmanager
def yaml_errors(path: Path, content: bytes) -> Iterator[None]:
    try:
        yield
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text ({error.reason}); save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines = content.splitlines()
        # One in an indentation shows only on a later line.
        for at, own in enumerate(lines[: line + 1]):
            if odd := _ODD_SPACE.search(own.decode(errors="ignore").partition("#")[0]):
                raise UserError(f"{path}:{at + 1}: not valid YAML: {_odd_space(odd[0])}") from None
        text = b"".join(lines[line : line + 1])
        raise UserError(f"{path}:{line + 1}: not valid YAML: {error.problem}{_remedy(text)}") from None


def _odd_space(character: str) -> str:
    kind = "zero-width" if character == "\u200b" else "non-breaking"
    return (
        f"this line has a {kind} space (U+{ord(character):04X}), perhaps from a web page or a mail; "
        "type a plain one, or put quotes round the text that needs it"
    )


def _remedy(line: bytes) -> str:
    if b"\t" in line:
        return "; this line has a tab, and YAML is indented with spaces only"
    if line.startswith(b"```"):
        return "; remove the Markdown fence"
    if b"[" in line or b"{" in line:
        return "; inside [ ] or { }, put quotes round a value that holds { } [ ] or a comma"
    return "; check the indentation, and put quotes round a value that holds ': '"


class _Builder:
    """Builds plain values from parser events, counting what aliases would expand to."""

    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self.events = events
        self.located = Document(path, None, {})
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def document(self) -> Document:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        roots = [root for _ in starts if (root := self.value(next(self.events), ())) is not None]
        if len(roots) != 1:
            raise self.located.error((), "holds several YAML documents; keep one" if roots else "is empty")
        return Document(self.located.path, roots[0], self.located.lines)

    def value(self, event: Any, key: Key) -> Any:
        if len(key) > MAX_DEPTH:
            raise self.located.error(key[:3], f"nested more than {MAX_DEPTH} levels deep")
        before = self.values
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.located.error(key, f"*{event.anchor} has no &{event.anchor} above it")
            value, size = self.anchors[event.anchor]
            self.count(size, key)
            return value
        self.count(1, key)
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.entry(item, (*key, index)) for index, item in enumerate(self.members())]
        else:
            value = self.mapping(key)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - before)
        return value

    def scalar(self, event: Any, key: Key) -> Any:
        if "\0" in event.value:
            raise self.located.error(key, "holds a NUL character, which no program can be given")
        self.check_spaces(event)
        return None if not event.style and event.value in _NULLS else typed(event.value)

    def check_spaces(self, event: Any) -> None:
        """YAML takes one for a letter, so it would become an unseen part of a key or a value."""
        if not event.style and (odd := _ODD_SPACE.search(event.value)):
            raise UserError(f"{self.located.path}:{event.start_mark.line + 1}: {_odd_space(odd[0])}")

    def count(self, size: int, key: Key) -> None:
        self.values += size
        if self.values > MAX_VALUES:
            raise self.located.error(key, f"aliases expand to more than the limit of {MAX_VALUES:,} values")

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def locate(self, event: Any, key: Key) -> None:
        self.located.lines[key] = event.start_mark.line + 1

    def entry(self, event: Any, key: Key) -> Any:
        self.locate(event, key)
        return self.value(event, key)

    def mapping(self, key: Key) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self.members():
            if not isinstance(event, yaml.ScalarEvent):
                raise self.located.error(key, "a key must be text; put quotes round a {placeholder}")
            self.check_spaces(event)
            name, lines = event.value, self.located.lines
            first = lines.get((*key, name))
            self.locate(event, (*key, name))
            if name in own:
                remedy = "inside { }, put quotes round a value with commas" if name.isdigit() else "keep one"
                raise self.located.error((*key, name), f"duplicate key (also on line {first}); {remedy}")
            own[name] = self.value(next(self.events), (*key, name))
        merged = own.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self.located.error((*key, "<<"), "only mappings can be merged")
            own = source | own
        return own
