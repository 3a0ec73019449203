"""Options as a study gives them: with or without their dash, or in a file."""

import os
import re
from pathlib import Path

import yaml
from msgspec import Struct

from petscsweep.errors import UserError
from petscsweep.model.cells import as_text
from petscsweep.model.options import Options, is_option_name
from petscsweep.study.document import MAX_DEPTH, yaml_errors

MAX_ENTRIES = 10_000
_WORD = re.compile(r"""["]([^"]*)"|'([^']*)'(?!\S)|(\S+)""")
_NAME = re.compile(r"-?[A-Za-z][\w.:-]*")


def option_name(text: str) -> str:
    name = text.replace("\N{EN DASH}", "-")
    if not _NAME.fullmatch(name.removeprefix("-")) or ":" in name:
        raise UserError("not an option name; write `-name: value`, and put quotes round a value with commas")
    return name if name.startswith("-") else f"-{name}"


def option_value(value: object) -> str | None:
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    assert value is None or isinstance(value, int | str)
    return None if value is None else as_text(value)


class OptionsFile(Struct):
    """Its options go on the launch line, so editing the file cannot change a job that is in the queue."""

    options: Options = {}
    aliases: dict[str, str] = {}  # by the new name, in lower case
    paths: list[str] = []  # its own, and those that it includes


def read_options_file(name: str, folder: Path) -> OptionsFile:
    """As PETSc's PetscOptionsInsertFile reads it, when it runs in `folder`."""
    reader = _Reader(folder)
    reader.read(name)
    return reader.found


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.folder, self.found = folder, OptionsFile()
        self.prefixes: list[str] = []
        self.open_files: list[Path] = []
        self.entries = 0

    def read(self, name: str, *, is_yaml: bool = False) -> None:
        path = self.folder / os.path.expanduser(os.path.expandvars(name.removesuffix(":yaml")))
        if not path.is_file():
            raise UserError(f"there is no file {path}; a path is relative to the study file")
        if path.resolve() in self.open_files:
            raise UserError(f"{path} includes itself")
        self.open_files.append(path.resolve())
        self.found.paths.append(str(path))
        text = path.read_text("utf-8-sig", errors="replace")
        if is_yaml or name.lower().endswith((":yaml", ".yaml", ".yml", ".json")) or text.startswith(("%YAML ", "---")):
            self.read_yaml(path, text)
        else:
            self.read_lines(path, text)
        self.open_files.pop()

    def set(self, name: str, value: str | None) -> None:
        name = f"-{''.join(self.prefixes)}{name}"
        name = self.found.aliases.get(name.lower(), name)
        # To PETSc, names that differ in case are one.
        name = next((known for known in self.found.options if known.lower() == name.lower()), name)
        self.found.options[name] = value

    def read_lines(self, path: Path, text: str) -> None:
        lines = {}
        for number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1):
            words = ["".join(parts) for parts in _WORD.findall(line.partition("#")[0])]
            if any(word.startswith('"') for word in words):
                raise UserError(f"{path}:{number}: a quote is not closed; # starts a comment even inside one")
            if not words or words[0].lower() != "alias":
                lines[number] = words
            elif len(words) == 3 and all(map(is_option_name, words[1:])):
                self.found.aliases.setdefault(words[1].lower(), words[2])  # it holds for the lines above it too
            else:
                raise UserError(f"{path}:{number}: write an alias as: alias -new_name -petsc_name")
        for number, words in lines.items():
            while words:
                name = words.pop(0)
                if not is_option_name(name):
                    raise UserError(f"{path}:{number}: expected an option that starts with -, found {name!r}")
                self.take(path, name, words.pop(0) if words and not is_option_name(words[0]) else None)

    def take(self, path: Path, name: str, value: str | None) -> None:
        match name.lower():
            case "-prefix_push":
                self.prefixes.append(value or "")
            case "-prefix_pop":
                del self.prefixes[-1:]
            case "-options_file" | "-options_file_yaml":
                self.read(value or "", is_yaml=name.lower().endswith("_yaml"))
            case "-options_string_yaml":
                self.read_yaml(path, value or "")
            case _:
                self.set(name[1:], value)

    def read_yaml(self, path: Path, text: str) -> None:
        content = text.replace("\N{NO-BREAK SPACE}", " ").encode()
        with yaml_errors(path, content):
            for root in yaml.compose_all(content, Loader=yaml.CBaseLoader):
                if root.value:
                    self.read_mapping(path, root, depth=0)

    def read_mapping(self, path: Path, node: yaml.Node, depth: int, prefix: str = "") -> None:
        place = f"{path}:{node.start_mark.line + 1}"
        if not isinstance(node, yaml.MappingNode) or not all(_is_scalar(key) for key, _ in node.value):
            raise UserError(f"{place}: expected a mapping of options to values, such as `ksp_type: cg`")
        self.entries += len(node.value)
        if depth > MAX_DEPTH or self.entries > MAX_ENTRIES:
            raise UserError(f"{place}: over the limit of {MAX_DEPTH} levels or {MAX_ENTRIES:,} options")
        self.prefixes.append(prefix)
        for key, value in node.value:
            self.read_entry(path, key.value, value, depth + 1)
        self.prefixes.pop()

    def read_entry(self, path: Path, key: str, node: yaml.Node, depth: int) -> None:
        if key == "<<":
            for merged in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                self.read_mapping(path, merged, depth)
        elif key.startswith("$$"):  # a place for anchors and includes
            if node.tag.endswith("!include") and _is_scalar(node):
                self.read(node.value, is_yaml=True)
        elif not (any(self.prefixes) or _NAME.fullmatch(key)) or key.startswith("-"):
            raise UserError(
                f"{path}:{node.start_mark.line + 1}: {key!r} is no option's name; YAML takes it with no dash"
            )
        elif _is_scalar(node):
            self.set(key, node.value or None)
        elif isinstance(node, yaml.MappingNode):
            self.read_mapping(path, node, depth, f"{key}_")
        else:
            self.set(
                key, ",".join(filter(None, (self.read_item(path, key, item, depth) for item in node.value))) or None
            )

    def read_item(self, path: Path, key: str, item: yaml.Node, depth: int) -> str:
        """A list's item may be `name: options`, which stands for the name and sets those options."""
        if _is_scalar(item):
            return str(item.value)
        if not isinstance(item, yaml.MappingNode) or len(item.value) > 1:
            raise UserError(f"{path}:{item.start_mark.line + 1}: a list's item must be a value, or one `name: options`")
        name = str(item.value[0][0].value) if item.value else ""
        if name.startswith("$$"):
            return ""
        self.read_mapping(path, item, depth, f"{key}_")
        return name


def _is_scalar(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode)
