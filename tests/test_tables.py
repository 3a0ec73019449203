"""Choosing a table's columns and order, and printing it with LaTeX."""

import shutil
import subprocess
from itertools import batched

from petsc_printer import solve
from reports import h200
from support import require


def test_columns_and_order_hold_in_every_format(work):
    times = {"1_1e-8": 3, "1_1e-10": 20, "2_1e-8": 2, "2_1e-10": 100}
    logs = {name: solve(time, ranks=int(name[0])) for name, time in times.items()} | {"4_1e-8": "[0]PETSC ERROR: no\n"}
    work.imported(logs, "{ranks}_{ksp_rtol}", status=1)
    assert work("table", "old", "--columns", "time,ranks", "--sort", "time:desc", "--format", "csv").out.split() == [
        "time,ranks", "100.0,2", "20.0,1", "3.0,1", "2.0,2", ",4",
    ]  # fmt: skip
    by_two = work.json("table", "old", "--sort=-ksp_rtol,ranks:desc", "--columns", "time")
    assert by_two == [{"time": time} for time in (100, 20, None, 2, 3)]
    lines = work("table", "old", "--columns", "ranks,stage", "--sort", "time").out.splitlines()
    assert [line.split()[0] for line in lines[1:7]] == ["ranks", "2", "1", "1", "2", "4"] and "Solve only" in lines[2]
    assert "did you mean time?" in work("table", "old", "--sort", "tme", status=2).err
    assert "--columns: speed is not a column" in work("table", "old", "--columns", "ranks,speed", status=2).err


def test_latex_compiles_and_fits_the_page(work):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "pdflatex and pdftotext")
    h200(work)
    work.imported({f"{n}_a_b&c%#^~": solve(1e-5 * n, ranks=n) for n in range(1, 81)}, "{ranks}_{tag}")
    letters = "".join(map(chr, [*range(0xA1, 0x180), *range(0x391, 0x3CF), 0x4E2D, 0x1EBF]))
    work.imported(
        {f"1_{''.join(own)}": solve(1) for own in batched(letters, 20, strict=False)}, "{ranks}_{tag}", name="odd"
    )
    views = [
        ["odd"],
        ["h200"],
        ["h200", "--view", "best"],
        ["h200", "--view", "findings"],
        ["h200", "--pivot", "refine", "backend"],
        ["old"],
    ]
    tables = "".join(work("table", *view, "--format", "latex").out + r"\clearpage" + "\n" for view in views)
    (work.path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tables}\end{{document}}"
    )
    log = subprocess.check_output(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], cwd=work.path, errors="replace"
    )
    assert "Overfull" not in log and "too large" not in log
    text = subprocess.check_output(["pdftotext", "-layout", work.path / "paper.pdf", "-"], text=True)
    assert "Time (s)" in text and "0.0479" in text and "2 048 383" in text and "(continued)" in text
    assert r"80 & $8.00\times10^{-4}$" in tables
    assert r"$\alpha$" in tables and "(U+4E2D)" in tables and "é" in tables
