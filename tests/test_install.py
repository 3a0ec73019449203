"""petscsweep as pip installs it, with nothing but the dependencies that it declares."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT, require


@pytest.mark.timeout(900)  # it downloads every dependency
def test_a_wheel_and_a_git_url_install_the_same_and_it_runs_in_an_empty_folder(work, petsc, tmp_path_factory):
    require(shutil.which("git") and (ROOT / ".git").exists(), "git, and a checkout")
    scratch = tmp_path_factory.mktemp("install")
    clone, venv = scratch / "clone", scratch / "venv"
    files = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True).splitlines()
    for name in (name for name in files if (ROOT / name).exists()):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    commit = "git init -q && git add -A && git -c user.name=t -c user.email=t@example.org commit -qm copy"
    subprocess.run(commit, shell=True, cwd=clone, check=True)
    subprocess.run([sys.executable, "-m", "build", "-o", scratch, clone], check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)

    def install(*arguments):
        pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
        subprocess.run([*pip, "install", "-q", "--no-compile", *arguments], check=True, capture_output=True)
        installed = venv.glob("lib/*/site-packages/petscsweep/**/*")
        return {path: path.read_bytes() for path in installed if path.is_file() and path.suffix != ".pyc"}

    from_git = install(f"git+file://{clone}")
    assert from_git and from_git == install("--force-reinstall", "--no-deps", next(scratch.glob("*.whl")))
    shutil.rmtree(clone)

    work.env["PYTHONDONTWRITEBYTECODE"] = ""
    petscsweep = (venv / "bin/petscsweep",)
    work("run", program=petscsweep)
    assert [row["status"] for row in work.table(name="demo")] == ["done"] * 6
    assert "Nothing new to launch" in work("run", program=petscsweep).err
    assert [path.name for path in work.path.iterdir()] == ["results"]

    work.behaving("a")
    snakefile = work("-c", "import petscsweep; print(petscsweep.SNAKEFILE)", program=(venv / "bin/python",)).out.strip()
    for arguments in ([], ["--report", "workflow.html"]):
        work(*arguments, "--config", "study=study.yaml", program=(venv / "bin/snakemake", "-s", snakefile))
    assert work.launched() == ["a"] and (work.path / "workflow.html").exists()
