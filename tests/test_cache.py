"""What is remembered between commands: it costs little to check, and is never out of date."""

import os
import shutil
import sys
import time

import pytest

from petscsweep.locate import find_results, manifest_of
from petscsweep.measure.reader import Reader
from petscsweep.store.folder import Folder
from petscsweep.study.expansion import Expansion
from petscsweep.study.load import load_study
from support import DIRECT, PROGRAM, ROOT


def times(work):
    return [row["time"] for row in work.json("table", "study")]


def test_a_finished_cell_costs_two_file_calls(work, monkeypatch):
    work.behaving("a", "silent:1", repeats=3)
    work.run(status=1)
    time.sleep(0 if work.results.stat().st_ctime_ns % 10**9 else 2.1)  # a tick of the file system's clock
    work("status", "study")
    calls = []
    for module, name in ((os, "stat"), (os, "listdir"), (sys.modules["builtins"], "open")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda path, *a, real=real, **k: calls.append(str(path)) or real(path, *a, **k)
        )
    snapshot = Reader(*find_results(str(work.results))).snapshot()
    assert [result.outcome for result in snapshot.results.values()] == ["done", "failed"]
    assert len([path for path in calls if "app-ranks1" in path]) == 4


@pytest.mark.parametrize("how", ["the last log, in place", "an earlier log, by an editor", "a removed run"])
def test_a_changed_file_is_noticed(work, how):
    work.behaving("a", repeats=2)
    work.run()
    assert times(work) == times(work) == [8.0]
    first, last = sorted(work.results.glob("cells/*/*.out"))
    slower = first.read_text().replace("8.0000e+00", "9.0000e+00")
    if "in place" in how:
        last.write_text(slower)
    elif "editor" in how:
        first.with_suffix(".new").write_text(slower)
        first.with_suffix(".new").replace(first)
    else:
        first.with_suffix(".info").unlink()
    assert times(work) == [None if "removed" in how else 8.5]
    assert {row["time"] for row in work.table("events.csv")} == (set() if "removed" in how else {"8", "9"})


def test_a_new_diagnosis_reaches_cells_that_are_in_the_cache(work):
    work.behaving("a")
    work.run()
    code = work.path / "checkout"
    for part in ("workflow", "scripts", "config"):
        shutil.copytree(ROOT / part, code / part, ignore=shutil.ignore_patterns("__pycache__"))
    with open(code / "workflow/petscsweep/measure/diagnoses/__init__.py", "a") as registry:
        registry.write(
            "from petscsweep.model.findings import note\nDIAGNOSES += (lambda _: [note('new', 'It is.')],)\n"
        )
    work.env["PYTHONPATH"] = str(code / "workflow")
    assert work.json("table", "study")[0]["findings"] == work.table()[0]["findings"] == "new"


def test_damaged_rows_in_the_cache_are_read_again(work):
    work.behaving("a", "b")
    work.run()
    events, cache = work.table("events.csv"), work.results / ".derived/cache"
    cache.write_bytes(cache.read_bytes().replace(b"KSPSolve,1,1,8,", b"KSPSolve,1,1,7,"))
    assert b"KSPSolve,1,1,7," in cache.read_bytes()
    (work.results / "events.csv").write_text("saved over by a spreadsheet")
    work("table", "study")
    assert work.table("events.csv") == events


def test_stored_cells_are_used_only_while_the_study_would_make_the_same(work, monkeypatch):
    monkeypatch.chdir(work.path)
    case = {"command": [*PROGRAM, "a"], "sweep": {"ranks": 1}, "options_file": "solver.opts"}
    (work.path / "solver.opts").write_text("-pc_type jacobi")
    work.study(site=DIRECT, repeats=1, cases={"app": case})
    work.run()
    expansions, expand = [], Expansion.cells
    monkeypatch.setattr(Expansion, "cells", lambda self: expansions.append(self) or expand(self))

    def cell():
        return manifest_of(load_study(work.path / "study.yaml"), Folder(work.results)).cells[0]

    first = cell()
    assert not expansions
    manifest = work.results / "study.json"
    manifest.write_text(manifest.read_text().replace('"repeats":1', '"repeats":2'))
    assert cell() == first
    work.run()
    (work.path / "solver.opts").write_text("-pc_type ilu")
    assert cell().id != first.id
