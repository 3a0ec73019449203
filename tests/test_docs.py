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
    "compare",
    "parse",
    "diagnose",
    "import",
]


def blocks(page):
    return re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.name)
def test_a_page_can_be_followed(work, petsc, page):
    shutil.copytree(DATA / "h200", work.path / "logs")
    work.command("app", f'exec {shlex.join(PROGRAM)} "$@"')
    shutil.copy(work.path / "bin/app", work.path)
    for kind, text in blocks(page):
        commands = [shlex.split(line, comments=True)[1:] for line in text.splitlines() if kind.startswith("sh")]
        if kind == "yaml":
            (work.path / text.split()[1]).write_text(text)
        elif kind == "python":
            assert work("-c", text, program=(sys.executable,)).out
        for words in commands:
            # What needs the real cluster is only previewed. test_slurm.py runs the same commands.
            assert work(*words, *["-n"] * (kind == "sh cluster" and "run" in words[0])).out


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
