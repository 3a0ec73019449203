"""The shell commands that repeat a finished run by hand. They come from its job's script, not from today's study."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from petscsweep.execute.commands import quote
from petscsweep.files import read_text
from petscsweep.measure.asked import words_of
from petscsweep.store.runs import RunRecord

_SET_UP = re.compile(r"^# ---- This job\. ----\n(.*?)\n\n# (?:layout NAME|Each launch line)", re.M | re.S)
_BUILD = re.compile(
    r"^# The build ([^\n]*)\nenvironments\[\d+\]=\$\(\{\n(.*?)\n\} >&2; [^\n]*\nrequire_build \d+", re.M | re.S
)
# The user's lines stand between two traps. Of ours, only those that change a run's environment are wanted.
_WANTED = re.compile(r"^trap '[^\n]* ERR\n(.*?)\ntrap - ERR$|^((?:export |unset PETSC_|unset \$)[^\n]*)", re.M | re.S)
_QUOTED = r"""(?:'[^']*'|"'"|\S)+"""
# The links and folders that the run was given, and the study's own copy of each file. What the run wrote stays behind.
_STOCK = """\
find "$old" -mindepth 1 -printf '%P\\n' | while IFS= read -r name; do
  if [ -L "$old/$name" ]; then cp -P "$old/$name" "$run/$name"
  elif [ -d "$old/$name" ]; then mkdir "$run/$name"
  elif [ -f "$name" ]; then cp -- "$name" "$run/$name"; fi
done"""


class _Script(NamedTuple):
    results: str
    workdir: str
    set_up: str


def repeat_command(results: Path, cell_folder: str, run: RunRecord, build: str) -> str:
    """Empty for a run that no job launched. It is in a subshell, so that pasting it changes nothing in the user's."""
    script = _read_script(results / "jobs" / run.job.partition(" ")[0] / "job.sh") if run.job and run.command else None
    if not script:
        return ""
    set_up = _BUILD.sub(lambda found: found[2] if found[1] == build else "", script.set_up)
    lines = [f"cd {quote(script.workdir)} || exit", *(own or ours for own, ours in _WANTED.findall(set_up))]
    lines += _launch(run, f"{script.results}/cells/{cell_folder}/{run.name}")
    return "\n".join(["(", *lines, ")"])


def _launch(run: RunRecord, run_dir: str) -> Iterator[str]:
    """A run that had a folder gets a new one, so that nothing in the results is overwritten."""
    words = words_of(run.command)
    if run.folder:
        yield 'run=$(mktemp -d "$PWD/repeat.XXXXXX") || exit'
    if run.folder == "entered":
        yield from (f"old={quote(run_dir)}", _STOCK, 'cd "$run" || exit')
    line = " ".join('"$run"'.join(part and quote(part) for part in word.split(run_dir)) or "''" for word in words)
    if "=" in words[0]:
        line = f"env {line}"
    yield f"{line} < {run.input}" if run.input else line


@lru_cache(maxsize=64)
def _read_script(path: Path) -> _Script | None:
    text = read_text(path)
    places = [re.search(rf"^{name}=({_QUOTED})", text, re.M) for name in ("results", "workdir")]
    set_up = _SET_UP.search(text)
    if not (set_up and places[0] and places[1]):
        return None
    results, workdir = ("".join(shlex.split(place[1])) for place in places if place)
    return _Script(results, workdir, set_up[1])
