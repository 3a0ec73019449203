"""init and sites."""

from argparse import Namespace
from pathlib import Path

from petscsweep.errors import UserError, suggest
from petscsweep.machines.detection import detected_site
from petscsweep.paths import SCHEMAS, SITES, STUDIES
from petscsweep.report.formats import FORMATS, Table
from petscsweep.study.site_file import bundled_sites, load_bundled_site

_STARTER = """\
# Results go to results/<this file's name>/. Preview with `petscsweep plan FILE`, then `petscsweep run FILE`.
{site}
repeats: 3        # separate launches of each cell
time_limit: 10m   # for each launch

cases:
  ex13:                 # a bundled driver: ex13, spmm or arkimex
    scaling: strong     # weak grows the box with the size
    sweep:              # every combination is a cell
      {sweep}
      -pc_type: [jacobi]  # any PETSc option can be an axis
    options:            # the same in every cell
      -ksp_max_it: 200
    # exclude:
    #   - refine == 3 and ranks > 1

  # mine:               # your own PETSc program, from this file's folder
  #   command: [./app, 'input_{{problem}}.txt']
  #   metric: {{stage: Main Stage, event: KSPSolve}}
  #   sweep: {{ranks: [1, 2], problem: [small, large]}}
"""
_CLUSTER = """\
site:
  extends: {name}{hardware}
  python: python3       # one that has petsc4py, mpi4py, numpy and scipy
  setup: []             # shell lines for each job, such as: module load petsc
# account: your_project
max_node_hours: 50      # a study that could cost more is refused"""


def _check_site(name: str) -> None:
    if name not in bundled_sites():
        raise UserError(f"{name!r} is not a bundled site; {suggest(name, bundled_sites())}")


def _starter(name: str) -> str:
    _check_site(name)
    site = load_bundled_site(name)
    if site.is_this_machine:
        return _STARTER.format(
            site="site: local       # `petscsweep sites` lists the others", sweep="ranks: [1, 2]\n      refine: [2, 3]"
        )
    hardware = "" if site.cores_per_node else "\n  cores_per_node: 32    # put your machine's here\n  gpus_per_node: 4"
    backend = "kokkos" if site.gpu_vendor in ("amd", "intel") else "cuda"
    sweep = f"nodes: [1, 2]\n      refine: [4, 5]\n      ranks_per_gpu: 1\n      backend: [cpu, {backend}]"
    return _STARTER.format(site=_CLUSTER.format(name=name, hardware=hardware), sweep=sweep)


def init(arguments: Namespace) -> int:
    examples = {path.stem: path for path in STUDIES.glob("*.yaml")}
    if arguments.example and arguments.example not in examples:
        raise UserError(f"{arguments.example!r} is not a bundled study; {suggest(arguments.example, examples)}")
    text = (
        examples[arguments.example].read_text("utf-8").partition("\n")[2]
        if arguments.example
        else _starter(arguments.site)
    )
    path = Path(arguments.file)
    if path.exists():
        raise UserError(f"{path} exists already; give another file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"# yaml-language-server: $schema={(SCHEMAS / 'study.schema.json').as_uri()}\n{text}", "utf-8")
    print(f"Wrote {path}. Edit it, preview with `petscsweep plan {path}`, then `petscsweep run {path}`.")
    return 0


def sites(arguments: Namespace) -> int:
    if (arguments.name and arguments.detect) or (arguments.queue and not arguments.detect):
        raise UserError("give a site's NAME, or --detect with or without --queue")
    if arguments.detect:
        print(detected_site(arguments.queue), end="")
        return 0
    if arguments.name:
        _check_site(arguments.name)
        print((SITES / f"{arguments.name}.yaml").read_text("utf-8"), end="")
        return 0
    columns = ["name", "scheduler", "launcher", "cores_per_node", "gpus_per_node", "retired", "description"]
    records = [
        {name: getattr(site, name) or None for name in columns} for site in map(load_bundled_site, bundled_sites())
    ]
    print(
        FORMATS["text"](
            [Table("Bundled sites; `petscsweep sites NAME` prints one, with its source", columns, records)]
        ),
        end="",
    )
    return 0
