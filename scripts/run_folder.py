"""Stocking a run's own folder with what it reads. Needs only the standard library of Python 3.6 or later."""

import os
import shutil

from contents import LARGE, matches_of
from ingredients import is_python
from run_record import DATA, Run, is_named_like_output


def stock(run: Run) -> None:
    declared = set(matches_of(run.about["inputs"], run.workdir, run.results))
    for name, (path, kind) in run.existing.items():
        if is_inside(name) and (name in declared or kind not in DATA or is_python(path)):
            link(path, os.path.join(run.stem, name))
        elif is_inside(name):
            bring(run, name, path)
    # A file that is yet to be written needs its folder.
    for folder in filter(is_inside, [*map(os.path.dirname, run.survey.names), *run.survey.folders[1:]]):
        if os.path.isdir(folder):
            os.makedirs(os.path.join(run.stem, folder), exist_ok=True)
    for folder in filter(is_inside, run.survey.folders[1:]):
        for entry in [] if looks_like_output(run, folder) else os.scandir(folder):
            if entry.is_dir():
                link(entry.path, os.path.join(run.stem, entry.path))
            elif entry.is_file():
                bring(run, entry.path, entry.path)


def bring(run: Run, name: str, path: str) -> None:
    """A file that is only named may be an earlier run's output, and through a link this run would overwrite it."""
    target = os.path.join(run.stem, name)
    if os.path.lexists(target) or run.outputs.is_as_written(None, name):
        return
    if os.path.getsize(path) < LARGE:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copy(path, target)
    elif not looks_like_output(run, name):
        link(path, target)


def looks_like_output(run: Run, name: str) -> bool:
    return run.follows_output_option(name) or is_named_like_output(name)


def is_inside(name: str) -> bool:
    return bool(name) and not os.path.isabs(name) and ".." not in name.split("/")


def link(source: str, target: str) -> None:
    if not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.symlink(os.path.abspath(source), target)
