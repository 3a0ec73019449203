"""What a sweep survives, with nothing lost."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from petscsweep.store.runs import read_run
from reports import Page
from support import DIRECT, is_running, require, wait_until


def raw_files(work):
    return {path.relative_to(work.results): path.read_bytes() for path in work.results.glob("cells/*/*")}


def finished_runs(work):
    infos = [path for path in work.results.glob("cells/*/*.info") if read_run(path.parent, path.stem).exit == 0]
    return sorted((path.parent.name, path.stem.partition("-try")[0]) for path in infos)


def job_pid(work):
    return int((work.results / "jobs" / work.jobs()[-1] / "progress").read_text().split()[1])


def test_fifty_kills_at_random_moments(work):
    work.behaving(*(f"sleep:0.0{n:02d}" for n in range(30, 80)), repeats=4)
    moments = random.Random(2027)
    for kill in range(50):
        launched = len(work.launched())
        controller = work.start("run", "study.yaml")
        if kill % 2:  # while runs are under way; the others fall anywhere from start-up on
            wait_until(lambda: len(work.launched()) > launched or controller.poll() is not None)  # noqa: B023
        time.sleep(moments.uniform(0, 0.2 if kill % 2 else 1.2))
        if controller.poll() is None:
            os.killpg(controller.pid, signal.SIGKILL)
        assert "Traceback" not in controller.communicate()[1]
    before = finished_runs(work)
    work.run()
    runs = finished_runs(work)
    assert 0 < len(before) < 200, "the kills should fall within the sweep"
    assert len(runs) == len(set(runs)) == 200 and len(work.launched()) <= 250
    assert [(row["status"], row["runs"], row["time"]) for row in work.table()] == [("done", "4", "8.0")] * 50


def test_the_job_script_itself_is_killed(work):
    work.behaving("gate:open", "b")
    controller = work.start("run", "study.yaml")
    wait_until(work.launched)
    os.killpg(os.getpgid(job_pid(work)), signal.SIGKILL)
    assert "ended early" in controller.communicate()[1] and controller.returncode == 1
    assert not is_running(work.launches()[0]["pid"])
    (work.path / "open").touch()
    work.run()
    assert work.launched() == ["gate:open", "gate:open", "b"]


@pytest.fixture
def small_disk(work):
    (work.path / "results").mkdir()
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=6m", "none", work.path / "results"], capture_output=True
    )
    require(not mounted.returncode, "root, to mount a small file system")
    yield work.path / "results"
    subprocess.run(["umount", "--lazy", work.path / "results"], check=True)


def test_a_full_disk(work, small_disk):
    work.behaving("a", "gate:open", "c")
    controller = work.start("run", "study.yaml")
    wait_until(lambda: len(work.launched()) == 2)
    subprocess.run(f"cat /dev/zero > {small_disk}/ballast", shell=True, capture_output=True)
    (work.path / "open").touch()
    errors = controller.communicate()[1]
    assert controller.returncode == 2 and "No space left" in errors and "Traceback" not in errors
    (small_disk / "ballast").unlink()
    work.run()
    assert work.launched() == ["a", "gate:open", "gate:open", "c"]


def test_a_read_only_results_folder(work, small_disk):
    work.behaving("a")
    work.run()
    shutil.rmtree(work.results / ".derived")
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert work.states() == {"a": ("done", None)}
    assert work.json("table", "study")[0]["time"] == 8.0
    assert "Read-only file system" in work("rerun", "study.yaml", "--where", "true", status=2).err
    assert len(work.launched()) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b.replace(b"@ ", b"A "), lambda b: b"\xff" * 99]
)
def test_damaged_state_files(work, damage):
    work.behaving("a", "b")
    work.run()
    table, events, raw = work.table(), work.table("events.csv"), raw_files(work)
    derived = [*work.results.glob(".derived/*"), *work.results.glob("*.csv"), *work.results.glob("jobs/*/job.json")]
    for path in [*derived, work.results / "study.json", *work.results.glob("jobs/*/ended")]:
        path.write_bytes(damage(path.read_bytes()))
    work.run()
    assert (work.table(), work.table("events.csv"), raw_files(work)) == (table, events, raw)


def test_a_half_written_run_record_costs_that_run_and_keeps_its_log(work):
    work.behaving("a", "b")
    work.run()
    record = next(work.results.glob("cells/app-ranks1-b-*/*.info"))
    record.write_text(record.read_text()[:-1])
    shutil.rmtree(work.results / ".derived")  # as after a crash, when nothing has seen the whole record
    raw = raw_files(work)
    work.run()
    assert work.launched() == ["a", "b", "b"] and raw_files(work).items() > raw.items()


def test_results_from_a_newer_release_are_left_alone(work):
    work.behaving("a")
    work.run()
    (work.results / "study.json").write_text('{"format": 2}')
    assert "newer petscsweep" in work.run(status=2).err


def test_results_moved_to_a_machine_without_the_study(work, tmp_path_factory):
    work.behaving("a", "silent:1")
    work.run(status=1)
    expected = work.json("table", "study.yaml")
    laptop = tmp_path_factory.mktemp("laptop")
    shutil.copytree(work.results, laptop / "renamed", copy_function=shutil.copyfile)
    shutil.rmtree(work.path / "results")
    work.path = laptop
    assert work.json("table", "renamed") == expected
    work("report", "renamed")
    assert all("rank 0: " in own["placement"] for own in Page(laptop / "renamed/report.html").evidence().values())


@pytest.mark.parametrize("skew", [86400, -86400])
def test_clock_skew(work, skew):
    work.behaving("a")
    work.run()
    for path in work.results.rglob("*"):
        os.utime(path, (time.time() + skew,) * 2)
    work.behaving("a", "b")
    work.snakemake("--cores", "1")
    assert work.launched() == ["a", "b"] and [row["status"] for row in work.table()] == ["done", "done"]


def test_two_controllers_started_together_launch_each_run_once(work):
    work.behaving("sleep:0.5", "b", repeats=2)
    both = [work.start("run", "study.yaml") for _ in range(2)]
    errors = [process.communicate()[1] for process in both]
    assert 0 in [process.returncode for process in both] and "Traceback" not in "".join(errors)
    assert work.launched() == ["sleep:0.5", "b"] * 2


def test_a_program_that_floods_its_output(work):
    work.behaving("flood", "b")
    work.env["PETSCSWEEP_MAX_OUTPUT"] = "1000000"
    work.run(status=1)
    assert work.states() == {"flood": ("failed", "output-limit"), "b": ("done", None)}


@pytest.mark.parametrize("site", [DIRECT, "local"], ids=["direct", "mpiexec"])
def test_children_left_behind_are_ended_and_do_not_fail_the_run(work, petsc, site):
    work.behaving("orphan", site=site, time_limit="60s")
    work.run()
    assert not is_running(int((work.path / "orphan.pid").read_text()))


def test_an_interrupted_petsc_install(work, petsc):
    work.env["PETSCSWEEP_CACHE"] = str(work.path / "cache")
    work.study(site="local", repeats=1, cases={"ex13": {"sweep": {"ranks": 1}}})
    controller = work.start("run", "study.yaml")
    wait_until(lambda: list(work.path.glob("cache/petsc-*/lib")))
    os.killpg(controller.pid, signal.SIGKILL)
    controller.wait()
    assert not list(work.path.glob("cache/petsc-*/installed"))
    work.run()
    assert work.table()[0]["status"] == "done"
    shutil.rmtree(work.path / "cache")


def test_no_secret_of_the_environment_is_recorded(work, petsc):
    work.env["ACCESS_TOKEN"] = "hunter2-hunter2"
    work.study(site="local", repeats=1, cases={"ex13": {"sweep": {"ranks": 2}}})
    work.run()
    files = [path for path in work.path.rglob("*") if path.is_file()]
    assert len(files) > 10 and not [path for path in files if b"hunter2" in path.read_bytes()]


def test_a_python_that_cannot_run_is_named(work):
    work.behaving("a", site=DIRECT | {"python": "no-such-python"})
    assert "set python: in the site" in work.run(status=1).err and not work.launched()
    work.behaving("a", site=DIRECT | {"python": sys.executable})
    work.run()


def test_results_of_a_scheduler_that_is_not_known_here_can_be_read(work):
    work.behaving("a")
    work.run()
    manifest = work.results / "study.json"
    manifest.write_text(manifest.read_text().replace('"scheduler":"local"', '"scheduler":"another"'))
    assert work.json("table", "study")[0]["time"] == 8.0 and "1 done" in work("status", "study").out


def test_a_run_that_hangs_after_an_error_shows_the_error(work):
    said = ["--------------------- Error Message ---", "Argument out of range", "#1 main()"]
    script = "".join(f"echo '[1]PETSC ERROR: {line}' >&2; " for line in said) + "sleep 200"
    work.study(site=DIRECT, time_limit="2s", cases={"app": {"command": ["sh", "-c", script], "sweep": {"ranks": 1}}})
    work.run(status=1)
    assert (
        work.table()[0]["reason"] == "petsc-error" and "Argument out of range; after that" in work.table()[0]["detail"]
    )
