"""Stocking a run's own folder with what it reads. Needs only the standard library of Python 3.6 or later."""

import os
import shutil

from contents import LARGE, matches_of
from ingredients import is_python
from run_record import DATA, Run, is_named_like_output


def stock(run: Run) -> None:
    """A file that is only named may be an earlier run's output, and through a link this run would overwrite it."""
    declared = set(matches_of(run.about["inputs"], run.workdir, run.results))
    for name in filter(is_inside, run.survey.folders[1:]):
        if run.follows_output_option(name) or is_named_like_output(name):
            os.makedirs(os.path.join(run.stem, name), exist_ok=True)
        else:
            bring(name, os.path.join(run.stem, name), link=True)
    for name, (path, kind) in run.existing.items():
        target = os.path.join(run.stem, name)
        if not is_inside(name):
            continue
        if name in declared or kind not in DATA or is_python(path):
            bring(path, target, link=True)
        elif not run.outputs.is_as_written(None, name):
            is_small = os.path.getsize(path) < LARGE
            if is_small or not (run.follows_output_option(name) or is_named_like_output(name)):
                bring(path, target, link=not is_small)
    # A file that is yet to be written needs its folder.
    for folder in filter(is_inside, map(os.path.dirname, run.survey.names)):
        if os.path.isdir(folder):
            os.makedirs(os.path.join(run.stem, folder), exist_ok=True)


def is_inside(name: str) -> bool:
    return bool(name) and not os.path.isabs(name) and ".." not in name.split("/")


def bring(source: str, target: str, link: bool) -> None:
    if os.path.lexists(target):
        return
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if link:
        os.symlink(os.path.abspath(source), target)
    else:
        shutil.copy(source, target)
