"""Every command's arguments and examples."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence

from petscsweep.version import __version__
lazy from petscsweep.model.cells import Metric

_STUDY = "a study file, or a bundled study (default: config/config.yaml, else the demo)"
_RESULTS = "a study file, or a name in results/ (default: config/config.yaml, else the demo)"
_FORMATS = ("text", "csv", "json", "markdown", "latex")


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(
        prog="petscsweep",
        description="PETSc scaling studies from one YAML file: launch lines, logs, tables and diagnoses.",
        epilog="Start with `petscsweep run` (a demo), or `petscsweep init`. "
        "Exit status: 0 success, 1 a cell failed, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"petscsweep {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, *examples: str, study: str | None = None) -> ArgumentParser:
        epilog = "examples:\n" + "\n".join(f"  petscsweep {name} {example}".rstrip() for example in examples)
        sub = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, formatter_class=RawDescriptionHelpFormatter
        )
        sub.set_defaults(handler=handler)
        if study:
            sub.add_argument("study", nargs="?", metavar="STUDY", help=study)
            if name != "cancel":
                sub.add_argument(
                    "--where",
                    metavar="EXPR",
                    help="only the cells that match, as in \"nodes <= 8 and backend == 'hip'\"",
                )
        return sub

    init = command(
        "init",
        "starting:init",
        "write a commented starter study",
        "",
        "big.yaml --site frontier",
        "--example crusher-ex13",
    )
    init.add_argument("file", nargs="?", default="study.yaml", metavar="FILE", help="default: study.yaml")
    start = init.add_mutually_exclusive_group()
    start.add_argument("--site", type=str.lower, default="local", help="a bundled site (default: local)")
    start.add_argument("--example", metavar="NAME", help="copy a bundled study instead")
    sites = command("sites", "starting:sites", "list the bundled sites, or print one", "", "frontier", "--detect")
    sites.add_argument("name", nargs="?", type=str.lower, metavar="NAME")
    sites.add_argument("--detect", action="store_true", help="print a site file from what Slurm, PBS or Flux says")
    sites.add_argument("--queue", type=_word, help="with --detect: describe the nodes of this queue")

    plan = command(
        "plan",
        "planning:plan",
        "show launch lines, jobs and node-hours; needs no scheduler or PETSc",
        "study.yaml",
        "study.yaml --write jobs",
        study=_STUDY,
    )
    plan.add_argument("--json", action="store_true", help="print a record per cell")
    plan.add_argument("--write", metavar="DIR", help="save the job scripts, and print only the summary")
    run = command(
        "run",
        "running:run",
        "run what is missing or stale, then write the table and the report",
        "",
        "study.yaml --where 'refine < 5'",
        "study.yaml --smoke --queue debug",
        "study.yaml --detach",
        "study.yaml --here",
        study=_STUDY,
    )
    for sub in (plan, run):
        sub.add_argument("--keep-stale", action="store_true", help="leave cells whose program or input has changed")
        sub.add_argument("--smoke", action="store_true", help="one run of each configuration, at its smallest size")
    rerun = command(
        "rerun",
        "running:rerun",
        "run chosen cells again; earlier attempts are kept",
        "study.yaml --failed",
        "study.yaml --where 'ranks == 2'",
        study=_STUDY,
    )
    rerun.add_argument("cells", nargs="*", metavar="CELL", help="a cell's name or hash, as `status` prints it")
    rerun.add_argument("--failed", action="store_true", help="only cells that failed")
    for sub in (run, rerun):
        sub.add_argument("-n", "--dry-run", action="store_true", help="show what would be launched")
        sub.add_argument("--label", metavar="TEXT", help="name these runs, for `compare NAME@TEXT`")
        way = sub.add_mutually_exclusive_group()
        way.add_argument("--detach", action="store_true", help="submit and return; `run` later collects the results")
        way.add_argument("--here", action="store_true", help="run in the allocation that this shell is in")
    for sub in (plan, run, rerun):
        sub.add_argument("--queue", type=_word, help="in place of the study's and the site's")
    plan.set_defaults(here=False)
    rerun.set_defaults(smoke=False)
    status = command(
        "status", "watching:status", "show the state of each cell", "study.yaml", "study.yaml --json", study=_RESULTS
    )
    status.add_argument("--json", action="store_true", help="print a record per cell")
    command("cancel", "watching:cancel", "cancel the study's jobs", "study.yaml", study=_RESULTS)

    table = command(
        "table",
        "results:table",
        "print the scaling table, or another view",
        "study.yaml",
        "study.yaml --view kernels --format markdown",
        "study.yaml --pivot refine ranks_per_gpu",
        "study.yaml --columns ranks,time,efficiency --sort time --format latex",
        study=_RESULTS,
    )
    view = table.add_mutually_exclusive_group()
    view.add_argument(
        "--view", choices=("scaling", "static", "kernels", "latency", "best", "search", "findings"), default="scaling"
    )
    view.add_argument("--pivot", nargs=2, metavar=("DOWN", "ACROSS"), help="one value over two axes")
    table.add_argument("--value", default="time", metavar="COLUMN", help="what --pivot shows (default: time)")
    table.add_argument("--columns", metavar="A,B", help="show these, in this order; any of scaling.csv's will do")
    table.add_argument("--sort", metavar="COLUMN", help="or COLUMN:desc for the largest first, or several with commas")
    report = command(
        "report",
        "reporting:report",
        "write report.html, and each plot as SVG and PDF",
        "study.yaml",
        "frontier perlmutter --output machines.html",
        "study@before study@after",
    )
    report.add_argument("studies", nargs="*", metavar="STUDY", help=f"{_RESULTS}; several share their plots")
    report.add_argument("--where", metavar="EXPR", help="only the cells that match, in a file of their own")
    report.add_argument("--output", metavar="FILE", help="default: report.html in the results folder")
    archive = command(
        "archive",
        "archiving:archive",
        "pack the study, logs, tables, figures and methods for reviewers, with no user name or home directory",
        "study.yaml --output study.tar.gz",
    )
    archive.add_argument("study", nargs="?", metavar="STUDY", help=_RESULTS)
    archive.add_argument("--output", metavar="FILE", help="default: NAME.tar.gz")
    for sub in (table, report):
        sub.add_argument("--attempt", type=_positive, metavar="N", help="show that attempt, not the newest")
    compare = command(
        "compare",
        "comparing:compare",
        "the change from A to B, with its uncertainty",
        "before after --fail-above 10%",
        "demo@1 demo@2",
        "study@monday study@tuesday",
        "old.log new.log",
    )
    for side in ("a", "b"):
        compare.add_argument(
            side, metavar=side.upper(), help="a study or results name, NAME@LABEL, NAME@ATTEMPT, or a log"
        )
    compare.add_argument("--where", metavar="EXPR", help="only the cells that match")
    compare.add_argument(
        "--fail-above", type=_percent, metavar="PERCENT", help="exit 1 if a cell is slower by more than this"
    )
    for sub in (table, compare):
        sub.add_argument("--format", choices=_FORMATS, default="text")
        sub.add_argument("--json", dest="format", action="store_const", const="json", help="short for --format json")

    parse = command("parse", "logs:parse", "read any PETSc log, with no study", "run.log", "*.log.gz --json")
    diagnose = command("diagnose", "logs:diagnose", "say what is wrong in any PETSc log", "run.log", "- < pasted.txt")
    for sub in (parse, diagnose):
        sub.add_argument("files", nargs="+", metavar="FILE", help="a log, a folder of logs, or - for standard input")
        sub.add_argument("--json", action="store_true", help="print one list of records")
    adopt = command(
        "import",
        "importing:import_logs",
        "make results/NAME from existing logs",
        "old --pattern 'jac_{nodes}_{backend}.txt' logs/*.txt",
    )
    adopt.add_argument("name", metavar="NAME")
    adopt.add_argument("files", nargs="+", metavar="FILE", help="a log, or a folder of logs")
    adopt.add_argument("--pattern", required=True, help="the file name, with {axis} for each part that varies")
    adopt.add_argument("--scaling", choices=("strong", "weak"), default="strong")
    adopt.add_argument("--site", help="a bundled site or a site file, for its memory bandwidth")
    adopt.add_argument(
        "--ignore-option",
        action="append",
        default=[],
        metavar="NAME",
        help="an option that differs between logs and does not matter",
    )
    for sub in (table, report, compare, adopt):
        sub.add_argument("--stage", action="append", help="time this stage; several are added up")
        sub.add_argument("--event", action="append", help="time this event; several are added up")

    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    chosen = commands.choices.get(words[0])
    # Options may stand between a command's other arguments, which argparse allows only one level down.
    return chosen.parse_intermixed_args(words[1:]) if chosen else parser.parse_args(words)


def metric_of(arguments: Namespace) -> Metric | None:
    return Metric.of(arguments.stage or (), arguments.event or ()) if arguments.stage or arguments.event else None


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.@+,:/=-]+", text):
        raise ArgumentTypeError(f"{text!r} is not one word, with no blanks or quotes")
    return text


def _percent(text: str) -> float:
    number = text.removesuffix("%").strip()
    if not (text.endswith("%") and number.replace(".", "", 1).isdecimal()):
        raise ArgumentTypeError(f"write a percentage with its sign, such as 10%, not {text!r}")
    return float(number) / 100
