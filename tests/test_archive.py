"""An archive for reviewers: whole, anonymous, and still results."""

import gzip
import io
import json
import os
import re
import tarfile

import pytest

from building import build
from petsc_printer import solve
from petscsweep import load_results
from petscsweep.store.anonymous import Anonymiser
from reports import Page, h200


def contents(work, name):
    """All its text, with what the report has packed."""
    with tarfile.open(work.path / name) as tar:
        assert {(entry.uname, entry.gname, entry.uid) for entry in tar} == {("", "", 0)}
        tar.extractall(work.path / "opened", filter="data")
    files = {
        str(path.relative_to(work.path / "opened")): path
        for path in (work.path / "opened").rglob("*")
        if path.is_file()
    }
    texts = {name: path.read_text(errors="replace") for name, path in files.items() if not name.endswith(".pdf")}
    (report,) = (name for name in files if name.endswith("report.html"))
    page = Page(files[report])
    return texts | {report: page.text + json.dumps([page.data["cells"], page.specs, page.evidence()])}


def test_a_real_study_goes_without_its_owners_name_and_opens_as_results(work, petsc):
    home = work.path / "people" / "wanda"
    work.path = home / "wanda_runs"
    work.env |= {"HOME": str(home), "LOGNAME": "wanda", "USER": "wanda", "PETSCSWEEP_CACHE": str(petsc.parent.parent)}
    build(petsc, work.path / "app")
    (work.path / "app.opts").write_text("-ksp_type cg # ask w.maximoff@example.org\n")
    site = {"extends": "local", "setup": ["export LOADEDMODULES=gcc/13:mpich/4 SCRATCH=/scratch/wanda/x"]}
    (work.path / "ours.yaml").write_text(json.dumps(site))
    case = {"command": "./app", "options_file": "app.opts", "sweep": {"ranks": [1, 2], "-owner": "wanda"}}
    work.study(site="ours.yaml", repeats=2, cases={"app": case})
    work.run()
    work("archive", "study", "--output", "paper.tar.gz")

    texts = contents(work, "paper.tar.gz")
    assert [name for name, text in texts.items() if re.search(f"wanda|maximoff|{home.parent}", name + text)] == []
    wanted = [
        "study/study.yaml",
        "study/ours.yaml",
        "study/app.opts",
        "scaling.csv",
        "scaling.tex",
        "events.csv",
        "figures/app-time-1.svg",
    ]
    assert {f"study/{name}" for name in wanted} <= texts.keys() and sum(
        name.endswith(("run1.out", "run2.out")) for name in texts
    ) == 4
    for fact in (
        r"The processor was \w",
        r"signed by GCC: ",
        r"--with-debugging=0",
        r"MPICH Version: \d",
        "gcc/13, mpich/4",
        r"2 cells over ranks \(1, 2\).* strong scaling",
        r"PCSetUp \+ KSPSolve, from the median of 2 runs",
    ):
        assert re.search(fact, texts["study/methods.md"]), fact

    def numbers(name):
        return [(row["ranks"], row["status"], row["time"], row["efficiency"]) for row in work.json("table", name)]

    assert numbers("paper.tar.gz") == numbers("opened/study") == numbers("study")
    assert "Wrote study-report.html" in work("report", "paper.tar.gz").out
    assert "an archive already" in work("archive", "paper.tar.gz", status=2).err
    work("archive", "opened/study", "--output", "again.tar.gz")
    assert "study/study/study.yaml" in contents(work, "again.tar.gz")
    assert "holds results" in work("run", "paper.tar.gz", status=2).err


def test_other_peoples_names_go_from_imported_logs_however_they_were_saved(work):
    def log(user, time):
        text = solve(
            time, options=["-ksp_max_it 20", f"-mesh /global/homes/{user[0]}/{user}/m.h5"], host=f"{user}-laptop"
        )
        return text.replace("./app", f"/lustre/{user}/app").replace("by user", f"by {user}")

    (work.path / "1_a").write_bytes(gzip.compress(log("max", 4).encode()))
    (work.path / "1_b").write_text(log("jkowalski", 2), encoding="utf-16")
    work("import", "old", "--pattern", "{ranks}_{tag}", "1_a", "1_b")
    work("archive", "old")
    texts = contents(work, "old.tar.gz")
    assert [name for name, text in texts.items() if re.search(r"kowalski|/max\b|by max|max-laptop", text)] == []
    logs = [text for name, text in texts.items() if name.endswith(".out")]
    assert len(logs) == 2 and all("-ksp_max_it 20\n-mesh /HOME/m.h5" in text for text in logs)
    assert [row["time"] for row in work.json("table", "old.tar.gz")] == [4, 2]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("jdoe_run2 JDOE run-jdoe2 jdoe@login1 /scratch/jdoe2", "USER_run2 USER run-USER2 USER@login1 /scratch/USER2"),
        ("/p/home/jusers/weber/x /home/users/carol/m /home/staff/bobby/d", "/HOME/x /HOME/m /HOME/d"),
        ("/home/grp42/ysato/a /autofs/nccs-svm1_home1/vbrown/a ~fgreen/x", "/HOME/a /HOME/a /HOME/x"),
        ("/home/conda/build /usr/local/src/conda/petsc", "/HOME/build /usr/local/src/conda/petsc"),
        ("smoother processed by gamg\n-pc_type gamg", "smoother processed by gamg\n-pc_type gamg"),
        ("by mg Sun Mar 10 20:28:00 2024\n-pc_type mg -f /data/mg/a", "by USER Sun Mar 10 20:28:00 2024\n-pc_type mg -f /data/USER/a"),
        ("by abe on Sun Mar 10 20:28:00 2024, 3abe4 abe_1", "by USER on Sun Mar 10 20:28:00 2024, 3abe4 USER_1"),
        ('<username desc="Username">kim</username> kim.log', '<username desc="Username">USER</username> USER.log'),
    ],
)  # fmt: skip
def test_names_go_and_words_stay(text, left):
    anonymiser = Anonymiser(["jdoe"])
    anonymiser.study(text)
    assert anonymiser.clean(text) == left


def test_results_of_an_earlier_release_can_be_archived(work, monkeypatch):
    folder = h200(work)
    work("archive", "h200")
    monkeypatch.setenv("PETSCSWEEP_CACHE", str(work.path / "cache"))
    times = [[row.time for row in load_results(path).rows] for path in (folder, work.path / "h200.tar.gz")]
    assert times[0] == times[1] and len(times[0]) == 32


def test_a_damaged_or_foreign_archive_is_refused_and_writes_nothing_outside(work):
    work.env["PETSCSWEEP_CACHE"] = str(work.path / "cache")
    with tarfile.open(work.path / "other.tar.gz", "w:gz") as tar:
        for name in ("../../../../escaped", str(work.path / "escaped"), "notes"):
            entry = tarfile.TarInfo(name)
            entry.size = 9999
            tar.addfile(entry, io.BytesIO(os.urandom(9999)))
    assert "not an archive of results" in work("table", "other.tar.gz", status=2).err
    (work.path / "cut.tar.gz").write_bytes((work.path / "other.tar.gz").read_bytes()[:-4])
    assert "cut off or damaged" in work("table", "cut.tar.gz", status=2).err
    assert not list(work.path.rglob("escaped"))
    work.imported({"1": solve(1)}, "{ranks}")
    assert "must end in .tar.gz" in work("archive", "old", "--output", "old.zip", status=2).err
