"""Reading many logs, a huge one, and a huge line; and a report of 1,000 cells."""

import os
import shutil
import tempfile
from pathlib import Path

from measure import measure
from sweeps import PETSCSWEEP, ROOT

LOG = (ROOT / "tests/data/h200/ex13_cuda_refine4_ranks1.txt").read_text()
PATTERN = "{gpus}_{refine}_{ranks_per_gpu}_{tag}.log"


def write_logs(folder, count):
    """Real logs of 22 KB, each with its own time."""
    folder.mkdir()
    for n in range(count):
        gpus, refine, share, tag = 2 ** (n % 5), n // 5 % 5 + 3, n // 25 % 2 + 1, n // 50
        text = LOG.replace("1.0435e-01", f"{0.1 + n * 1e-5:.4e}").replace("N = 250047", f"N = {8**refine}")
        (folder / f"{gpus}_{refine}_{share}_t{tag}.log").write_text(
            text.replace("with 1 process", f"with {gpus * share} process")
        )


def show(label, folder, *arguments):
    cost = measure([PETSCSWEEP, *arguments], cwd=folder)
    print(f"| {label} | {cost.seconds:.3g} | {cost.megabytes:.0f} |", flush=True)


def show_opening(page):
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--window-size=1366,768", f"--screenshot={page}.png", f"--user-data-dir={page}.profile"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    cost = measure(["chromium", *flags, page.as_uri()], cwd=page.parent)
    print(f"| Chromium, from its start to a picture of that page | {cost.seconds:.3g} | |", flush=True)


def main():
    print("\n| | Seconds | MB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_logs(folder / "many", 10_000)
        importing = ("import", "many", "--pattern", PATTERN, "many")
        show("`import` of 10,000 logs of 22 KB, to the table", folder, *importing)
        (folder / "many/1_3_1_t0.log").write_text(LOG)
        show("the same `import`, one log changed", folder, *importing)
        next(folder.glob("results/many/cells/*/attempt1-run1.out")).touch()
        show("`table`, one stored log changed", folder, "table", "many")

        write_logs(folder / "few", 1_000)
        measure([PETSCSWEEP, "import", "few", "--pattern", PATTERN, "few"], cwd=folder)
        show("`report` of 1,000 cells, with its figures", folder, "report", "few")
        print(f"| that report.html's size | | {(folder / 'results/few/report.html').stat().st_size / 1e6:.1f} |")
        if shutil.which("chromium"):
            show_opening(folder / "results/few/report.html")
        show("`archive` of those cells", folder, "archive", "few")

        with open(folder / "huge.log", "w") as stream:
            block = "".join(f"{n:4d} KSP Residual norm {1 / (n + 1):.12e}\n" for n in range(25_000))
            stream.writelines([block] * (10**9 // len(block)) + [LOG])
        show("`parse` of 1 GB of solver output, with a report at its end", folder, "parse", "huge.log")
        for megabytes in (10, 40):
            (folder / "line.log").write_text("1.0e+00 1 " * (megabytes * 100_000) + "\n" + LOG)
            show(f"`parse` with a line of {megabytes} MB", folder, "parse", "line.log")


if __name__ == "__main__":
    main()
