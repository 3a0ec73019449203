"""What a results folder is about: its cases and cells. Stored as study.json."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import Struct

from petscsweep.errors import UserError

FORMAT = 1
SIZE_AXES = ("nodes", "gpus", "ranks")
DIGEST_LENGTH = 12

# Text is turned into int or bool only where it prints back the same, so `010` and `1e-12` stay as typed.
Value = int | bool | str | None
Params = dict[str, Value]
Scaling = Literal["strong", "weak"]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Metric(Struct, frozen=True):
    """What the user asked to have timed. Stages alone are timed whole. With nothing, it is the time to solution."""

    stage: str | None = None
    event: str | None = None
    stages: tuple[str, ...] = ()
    events: tuple[str, ...] = ()

    @classmethod
    def of(cls, stages: Sequence[str], events: Sequence[str]) -> Metric:
        return cls(stages=tuple(dict.fromkeys(stages)), events=tuple(dict.fromkeys(events)))

    @property
    def all_stages(self) -> tuple[str, ...]:
        return self.stages if self.stage is None else (self.stage,)

    @property
    def all_events(self) -> tuple[str, ...]:
        return self.events if self.event is None else (self.event,)

    @property
    def is_default(self) -> bool:
        return not (self.all_stages or self.all_events)


class Search(Struct, frozen=True):
    over: tuple[str, ...]  # the axes whose best values are sought, with those that lie under them
    budget: int  # seconds
    repeats: int  # for the leaders
    size: int  # the most candidates that one of its searches has, with those that are excluded
    mark: str  # a hash of all that the candidates are made from

    def key(self, cell: Cell) -> object:
        """The same for the cells that are rivals in one search."""
        return frozenset(item for item in cell.params.items() if item[0] not in self.over)


class Case(Struct, frozen=True):
    program: str
    scaling: Scaling
    size_axis: str
    metric: Metric
    size_followers: tuple[str, ...] = ()  # axes that move with the size, and so do not split a series
    command: tuple[str, ...] = ()  # with its placeholders, as are the inputs
    inputs: tuple[str, ...] = ()
    axis_options: dict[str, str] = {}  # axis -> the PETSc option that it sets
    fixed_options: tuple[str, ...] = ()  # the names of the other options that the study gives
    setup_exports: bool = False  # PETSC_OPTIONS or a thread count, which 0.2.0 dropped
    settings: dict[str, str] = {}  # site key -> a hash of its value, for the keys that can change a time
    build_settings: dict[str, dict[str, str]] = {}  # the same, for each of the study's builds
    search: Search | None = None

    def searched_settings(self, cell: Cell) -> str:
        """Options are written as they are typed, so that they can be copied."""
        words = []
        for axis, value in cell.params.items():
            if self.search and axis in self.search.over:
                option = self.axis_options.get(axis)
                words.append(f"{option} {as_text(value)}".strip() if option else f"{axis}={as_text(value)}")
        return " ".join(words)


class Cell(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    case: str
    params: Params
    nodes: int | None
    ranks: int | None
    gpus: int | None
    repeats: int
    on_gpu: bool = False
    kernel_run: bool = False
    unknowns: int | None = None
    searched: bool = False  # a search decides if it runs, and how often

    @property
    def digest(self) -> str:
        return self.id[-DIGEST_LENGTH:]

    @property
    def axes_key(self) -> object:
        """The same for the cell that takes its place when the study's options change."""
        return self.case, frozenset(self.params.items())

    def variables(self) -> Params:
        """The names that an expression can use."""
        layout: Params = {"nodes": self.nodes, "ranks": self.ranks, "gpus": self.gpus}
        return {"case": self.case, "cell": self.id, **layout, **self.params}


class Machine(Struct, frozen=True):
    name: str
    gpu_vendor: str | None = None
    gpu_bandwidth_gbs: float | None = None
    cpu_bandwidth_gbs: float | None = None
    mps: bool = False


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    machine: Machine
    scheduler: str | None  # None for imported logs
    cases: dict[str, Case]
    cells: list[Cell]
    study: str | None = None  # the study file, from the results folder
    expansion: str | None = None  # shows if `cases` and `cells` are still what the study file expands to

    @property
    def is_imported(self) -> bool:
        return self.scheduler is None

    def search_key(self, cell: Cell) -> object:
        """The same for the cells of one search, and None for a cell of none."""
        search = self.cases[cell.case].search
        return search and (cell.case, search.key(cell))

    @property
    def has_search(self) -> bool:
        return any(case.search for case in self.cases.values())


def typed(text: str) -> int | bool | str:
    if _INTEGER.fullmatch(text):
        return int(text)
    return text == "true" if text in ("true", "false") else text


def as_text(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def cell_id(case: str, params: Params, computation: object) -> str:
    """A readable slug, and a hash of everything that decides what the cell computes."""
    words = [_word(name, params[name]) for name in _slug_order(tuple(params))]
    slug = "-".join([_word("backend", case), *words]).encode()[:120].decode(errors="ignore")
    identity = msgspec.json.encode((case, computation), order="sorted")
    return f"{slug}-{blake2b(identity, digest_size=DIGEST_LENGTH // 2).hexdigest()}"


@lru_cache(maxsize=256)
def _slug_order(names: tuple[str, ...]) -> list[str]:
    return sorted(names, key=lambda name: (name not in SIZE_AXES, name))


@lru_cache(maxsize=4096, typed=True)
def _word(name: str, value: Value) -> str:
    text = as_text(value).rpartition("/")[2]
    if name != "backend" and (isinstance(value, bool) or not text[:1].isalpha()):
        text = name.replace("ranks_per_gpu", "rpg") + ("_" if isinstance(value, bool) else "") + text
    return re.sub(r"[^\w.]+", "_", text)[:32].lstrip(".") or "_"


def check_name(name: str) -> None:
    if not re.fullmatch(r"[^./\\{}\x00-\x1f][^/\\{}\x00-\x1f]*", name) or len(name.encode()) > 200:
        raise UserError(
            f"{name!r} cannot name a folder in results/: use up to 200 bytes, with no / \\ {{ }} or leading dot"
        )


def checked_label(text: str) -> str:
    if not (text and text.isprintable()) or "@" in text or re.fullmatch(r"\d{1,3}", text):
        raise UserError(f"{text!r} cannot be a label; use text with no @ that is not an attempt's number")
    return text


def axis_names(cells: Iterable[Cell]) -> list[str]:
    return list({axis: None for names in dict.fromkeys(tuple(cell.params) for cell in cells) for axis in names})
