"""Whether what a cell's runs were made of has changed since, which makes the cell stale."""

import os
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from petscsweep.machines.schedulers import scheduler_of
from petscsweep.measure.results import CellResult
from petscsweep.model.cells import Case, Cell, Manifest
from petscsweep.model.states import Reason
from petscsweep.paths import script_module
from petscsweep.store.folder import Folder
from petscsweep.store.ingredients import CHANGED, DATA, FILE, MODULE, Ingredients, read_ingredients
from petscsweep.study.placeholders import filled_for
from petscsweep.study.programs import code_file
from petscsweep.study.settings import PART_OF_A_NODE, settings_of
from petscsweep.text import printable


class Change(NamedTuple):
    cause: str
    when: float | None = None  # if given, it counts only for runs that started before then


class Freshness:
    """Nothing is stale where the study file is not at hand, or through a file that is not."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self._results, self._cases, self._scheduler = str(folder.path), manifest.cases, scheduler_of(manifest)
        study = manifest.study and folder.study_file(manifest.study)
        self._workdir = str(study.parent) if study and study.is_file() else ""
        self._contents = script_module("contents")
        self.hashes = self._contents.Hashes(str(folder.derived / "hashes"), remember=False)
        self._outputs = self._contents.Outputs(self._results, self._workdir).read()
        self._changes: dict[object, list[Change]] = {}
        self._matches = cache(lambda pattern: self._contents.matches_of([pattern], self._workdir, self._results))
        self._hash_of = cache(lambda path: self.hashes.of(os.path.join(self._workdir, path)))

    def causes(self, cell: Cell, result: CellResult) -> list[str]:
        """Empty unless the cell is stale. A failed cell waits for `rerun`, since its next run may fail as dearly."""
        if not self._workdir or (result.reason and result.reason is not Reason.NO_METRIC):
            return []
        case = self._cases[cell.case]
        inputs = case.inputs and filled_for(cell, case.inputs)
        causes: list[str] = []
        for name in result.ingredients:
            made_of = read_ingredients(self._results, name)
            command = () if made_of.workdir else filled_for(cell, case.command[:2])
            key = name, cell.case, bool(cell.gpus), cell.params.get("build"), inputs, command
            if key not in self._changes:
                self._changes[key] = self._compare(made_of, case, cell, inputs, command)
            for cause, when in self._changes[key]:
                if when is None or when > _started(result):
                    causes.append(printable(cause))
        return causes

    def _compare(
        self, made_of: Ingredients, case: Case, cell: Cell, inputs: tuple[str, ...], command: tuple[str, ...]
    ) -> list[Change]:
        changes = []
        if made_of.driver and made_of.driver[1] != script_module("revisions").REVISIONS.get(made_of.driver[0], 1):
            changes.append(Change(f"the bundled {made_of.driver[0]} has changed"))
        if not made_of.workdir:
            if case.setup_exports and (made_of.command or made_of.driver):
                changes.append(Change("what setup exports now reaches the run"))
            return changes + self._changed_command(made_of, command)
        now = settings_of(case, cell)
        keys = sorted((now.keys() | made_of.settings.keys()) - {PART_OF_A_NODE})
        owner = "the site's or the build's" if case.build_settings else "the site's"
        changes += [Change(f"{owner} {k} has changed") for k in keys if now.get(k) != made_of.settings.get(k)]
        return changes + self._changed_files(made_of, cell.case) + self._changed_inputs(made_of, cell.case, inputs)

    def _changed_command(self, made_of: Ingredients, command: tuple[str, ...]) -> list[Change]:
        """Runs from 0.2.0 recorded one file."""
        if not (made_of.command and command and self._scheduler.is_at_hand()):
            return []
        code = code_file(command)
        is_system = self._contents.is_system_file(os.path.join(self._workdir, code))
        return [] if is_system or self._hash_of(code) in (None, made_of.command) else [Change(f"{code} has changed")]

    def _changed_files(self, made_of: Ingredients, case: str) -> list[Change]:
        elsewhere = self._is_elsewhere(made_of)
        changes = []
        for path, (kind, digest) in made_of.files.items():
            is_outside = os.path.isabs(path)
            is_source = kind in (*DATA, MODULE) or path.endswith(".py")
            if (elsewhere and (is_outside or not is_source)) or self._hash_of(path) in (None, digest):
                continue
            is_output = self._outputs.was_written if digest == CHANGED else self._outputs.is_as_written
            if kind in DATA and is_output(case if kind == FILE else None, path):
                continue
            # A compute node can have its own file at this path. Then the one seen here was there before the run.
            may_be_another = is_outside and not self._scheduler.is_this_machine
            changes.append(Change(f"{path} has changed", _last_change(path) if may_be_another else None))
        return changes

    def _changed_inputs(self, made_of: Ingredients, case: str, inputs: tuple[str, ...]) -> list[Change]:
        changes = []
        for pattern in inputs:
            present = self._matches(pattern)
            recorded = made_of.inputs.get(pattern)
            unknown = (path for path in present if path not in made_of.files)
            for path in (path for path in unknown if not self._outputs.was_written(None, path)):
                if recorded is not None:
                    changes.append(Change(f"{path} is new"))
                else:  # the study did not name it then, so only its date can tell
                    changes.append(Change(f"{path} has changed", Path(self._workdir, path).stat().st_mtime))
            if present and recorded and not self._is_elsewhere(made_of):
                changes += [Change(f"{path} is gone") for path in sorted(set(recorded) - set(present))]
        return changes

    def _is_elsewhere(self, made_of: Ingredients) -> bool:
        """A copy on another machine, whose programs and libraries have nothing to do with these runs."""
        if made_of.workdir == os.path.realpath(self._workdir):
            return False
        return made_of.host != os.uname().nodename if made_of.host else not self._scheduler.is_at_hand()


def _started(result: CellResult) -> float:
    try:
        return datetime.fromisoformat(result.started).timestamp() + 1  # it is given in whole seconds
    except ValueError:
        return 0.0


def _last_change(path: str) -> float:
    """Of the file, or of a link on the way to it."""
    links = [place for place in (Path(path), *Path(path).parents) if place.is_symlink()]
    return max([os.stat(path).st_ctime, *(link.lstat().st_ctime for link in links)])
