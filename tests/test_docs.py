"""The studies, commands and code that the manual shows."""

import json
import re
import shlex
import shutil
import sys

import pytest

from petscsweep.cli.arguments import parse_arguments
from petscsweep.measure.diagnoses import DIAGNOSES
from petscsweep.paths import SCHEMAS
from support import DATA, PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = [
    "init",
    "sites",
    "plan",
    "run",
    "rerun",
    "status",
    "cancel",
    "table",
    "report",
    "archive",
    "compare",
    "parse",
    "diagnose",
    "import",
]


def blocks(page):
    return re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE)


def as_pattern(shown):
    """Blanks, and the times in a table's rows, may differ. `...` stands for any text. A line may go on beyond what is shown."""
    number = r"\d+\.\d+(?:e-\d+)?|\d+%"
    lines = []
    for line in shown.splitlines():
        is_row = " done " in line
        words = [
            ".*?" if word == "..." else r"\S+" if is_row and re.fullmatch(number, word) else re.escape(word)
            for word in line.split()
        ]
        lines.append(r"\s*".join(words))
    return re.compile(".*?".join(lines), re.DOTALL)


# What a command must print, where the manual does not show it.
PRINTS = {
    "init": r"^Wrote \S+\.yaml",
    "sites": r"frontier",
    "plan": r"(\d+ runs? of \d+ cells?|\d+ s of search) in \d+ jobs?|\"command\": \[",
    "run": r"Results are in results/\S+: scaling.csv, events.csv, report.html|node-hours",
    "rerun": r"Results are in results/|nothing to rerun",
    "status": r"^\S+: \d+ (pending|done)",
    "cancel": r"has no job in the queue",
    "table": r"^(% )?\w+: .*(stage|GB/s|latency)(?s:.*)\n.*\d.*\n",
    "report": r"^Wrote \S+\.html, and \d+ plots",
    "archive": r"^Wrote \S+\.tar\.gz: \d+ cells",
    "compare": r"^From A = .*\n.*verdict",
    "parse": r"MatMatMultNum",
    "diagnose": r"warning: [a-z-]+",
    "import": r"Results are in results/\S+: scaling.csv",
    "snakemake": r"Job stats",
}


@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.name)
def test_a_page_can_be_followed(work, petsc, page):
    shutil.copytree(DATA / "h200", work.path / "logs")
    work.command("app", f'exec {shlex.join(PROGRAM)} "$@"')
    shutil.copy(work.path / "bin/app", work.path)
    printed = ""
    for kind, text in blocks(page):
        if kind in ("yaml", "python") and text.startswith("# "):
            (work.path / text.split()[1]).write_text(text)
        elif kind == "python":
            printed = work("-c", text, program=(sys.executable,)).out
        elif kind == "text":
            assert as_pattern(text).search(printed), printed
        elif kind.startswith("sh"):
            printed = "".join(follow(work, shlex.split(line, comments=True), kind) for line in text.splitlines())


def follow(work, command, kind):
    program, *words = command
    if program == "snakemake" and not (work.path / "Snakefile").exists():
        words += ["-s", work.snakefile]  # as in a checkout
    if kind == "sh cluster" and "run" in words[0]:
        words.append("-n")  # test_slurm.py really runs the same commands
    done = work(*words, program=(sys.executable, "-m", program))
    assert re.search(PRINTS[words[0] if program == "petscsweep" else program], done.out + done.err), done.out
    return done.out


def test_a_wrong_word_or_count_in_the_manual_is_noticed():
    printed = "ranks  status  time\n    2  done    0.0312\n"
    assert as_pattern("ranks status ...\n2 done 0.5").search(printed)
    assert not as_pattern("2 failed 0.5").search(printed) and not as_pattern("4 done 0.5").search(printed)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit):
        parse_arguments([command, "--help"])
    examples = capsys.readouterr().out.partition("examples:\n")[2].splitlines()
    assert examples and all(parse_arguments(shlex.split(example)[1:]).handler for example in examples)


def test_every_key_and_finding_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    study, site = (json.loads((SCHEMAS / f"{name}.schema.json").read_text()) for name in ("study", "site"))
    keys = [
        *site["properties"],
        *study["properties"],
        *study["$defs"]["case"]["properties"],
        *study["$defs"]["axes"]["properties"],
    ]
    assert [
        key for key in [*keys, *(rule.__name__.replace("_", "-") for rule in DIAGNOSES)] if f"`{key}" not in manual
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert all((page.parent / target).exists() for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()))
