"""A cell's whole command line."""

import os
import re
import shlex
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from petscsweep.execute.matrices import MatrixInput, matrix_input
from petscsweep.machines.environment import site_python
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.site import Layout, Site
from petscsweep.model.cells import Cell, Params
from petscsweep.model.options import GPU_TIME, OPTIONS_FILES, Options, as_arguments
from petscsweep.paths import SCRIPTS
from petscsweep.plan.packing import Job
from petscsweep.store.folder import Folder, folder_name
from petscsweep.store.runs import FIRST_RUN, repeat_of
from petscsweep.study.builds import Build
from petscsweep.study.load import Study
from petscsweep.study.placeholders import fill
from petscsweep.study.programs import code_file
from petscsweep.study.recipe import CaseSpec
from petscsweep.study.site_file import program_path

# A run gets the study's options and no others, and says which of them it did not use.
LOGGING: Options = {"-log_view": None, "-options_left": None, "-skip_petscrc": None}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_LEADS_OUT = re.compile(r"(^|[=:,])\.\./")


class Launch(Struct, frozen=True, gc=False):
    layout: Layout
    env: dict[str, str]
    launcher: tuple[str, ...]  # with its flags
    prefix: list[str]
    program: list[str]
    code: str  # the command's own program or script
    types: tuple[str, str]
    matrix: MatrixInput | None
    inputs: tuple[str, ...] = ()  # patterns
    stdin: str = ""
    workdir: str = ""  # empty for the study's folder
    build: Build | None = None

    @property
    def argv(self) -> list[str]:
        return [*self.launcher, *self.prefix, *self.program]

    def shell_line(self) -> str:
        return shell_words([*(f"{name}={value}" for name, value in self.env.items()), *self.argv])

    def shown(self) -> str:
        """With what the job does around it."""
        line = self.shell_line() + (f" < {quote(self.stdin)}" if self.stdin else "")
        return f"cd {quote(self.workdir)} && {line}" if self.workdir else line


quote = lru_cache(maxsize=1 << 14)(shlex.quote)


def shell_words(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


class Commands:
    def __init__(self, study: Study, folder: Folder | None = None) -> None:
        self.study, self.site, self.folder = study, study.site, folder or Folder.named(study.name)
        self.python = site_python(self.site)
        self._launcher = cache(self._launcher_words)
        self._resolve = cache(self._program_path)
        self._driver = cache(lambda program: str(SCRIPTS / f"{program}.py"))

    @cached_property
    def _cell_folders(self) -> dict[str, str]:
        return self.folder.cell_folders()

    def site_of(self, build: Build | None) -> Site:
        return build.on(self.site) if build else self.site

    def launch(self, cell: Cell, run: str = FIRST_RUN) -> Launch:
        spec = self.study.spec(cell)
        recipe, build = spec.recipe(cell.params), spec.build(cell.params)
        site = self.site_of(build)
        of_run = self._of_run(cell, run) if spec.varies_by_run else {}
        values = {}
        options = recipe.options | LOGGING
        if recipe.gpu_timed:
            options[GPU_TIME] = None
        if spec.has_braces:
            values = spec.values(cell.params, recipe.layout, recipe.types, python=site_python(site), **of_run)
            options = {name: value and fill(value, values) for name, value in options.items()}
        matrix = None
        inputs = tuple(fill(pattern, values) for pattern in spec.case.inputs)
        if name := spec.program.matrix_option:
            matrix = matrix_input(options[name] or "", spec.folder)
            options[name] = matrix.argument
            inputs += (str(matrix.file),) if matrix.file else ()
        env = {name: fill(value, values) for name, value in spec.environment(cell.params).items()}
        if "threads" in cell.params:
            env = dict.fromkeys(THREAD_VARIABLES, str(recipe.layout.threads)) | env
        if recipe.gpu_aware:
            env = site.gpu_aware_env | env
        head, code = self._head(spec, site, values)
        # The cells that it is compared with are bound like a GPU-aware one.
        has_aware_twin = recipe.gpu_aware or site.gpu_aware_mpi or "gpu_aware_mpi" in cell.params
        names = tuple(dict.fromkeys((*THREAD_VARIABLES, *env)))
        mpi = (site.python, site.mpiexec, site.mpi)
        launcher = self._launcher(recipe.layout, recipe.gpu_aware, has_aware_twin, names, mpi)
        prefix, program = self._filled(spec.prefix, values), head + self._arguments(spec, options)
        stdin = spec.stdin and str(spec.folder / os.path.expanduser(fill(spec.stdin, values)))
        launch = Launch(
            recipe.layout, env, launcher, prefix, program, code, recipe.types, matrix, inputs, stdin=stdin, build=build
        )
        return _moved(launch, spec.folder, str(of_run["run_dir"])) if spec.is_per_run else launch

    def launch_lines(self, job: Job) -> str:
        if job.search:
            cells = (work.cell for work in job.work)
            return "\n".join(f"# Searches from {cell.id}\n{self.launch(cell).shown()}" for cell in cells)
        return "\n".join(f"# {work.cell.id}\n{self.launch(work.cell, work.runs[0]).shown()}" for work in job.work)

    def _of_run(self, cell: Cell, run: str) -> dict[str, str | int]:
        name = folder_name(cell, self._cell_folders)
        return {"cell": name, "repeat": repeat_of(run), "run_dir": f"{self.folder.cells}/{name}/{run}"}

    def _launcher_words(
        self,
        layout: Layout,
        gpu_aware: bool,
        has_aware_twin: bool,
        env_names: tuple[str, ...],
        mpi: tuple[str | None, str | None, str | None],
    ) -> tuple[str, ...]:
        """`mpi` holds what a build can change of the site."""
        site = replace(self.site, python=mpi[0], mpiexec=mpi[1], mpi=mpi[2])
        launcher = LAUNCHERS[site.launcher]
        if has_aware_twin and layout.gpus_per_node > 1 and launcher.isolates_gpus(site):
            site = replace(site, gpu_binding="wrapper")
        return tuple(launcher.prefix(site, layout, gpu_aware, env_names))

    def _arguments(self, spec: CaseSpec, options: Options) -> list[str]:
        """PETSc reads an options file where it stands, and the last value wins. So the weakest come first."""
        if OPTIONS_FILES.isdisjoint(options):
            return as_arguments(options)
        swept = spec.axis_options.values()

        def strength(name: str) -> tuple[int, bool]:
            if name in swept:
                return 2, name not in OPTIONS_FILES
            if name in spec.options:
                return 1, name not in OPTIONS_FILES
            return 0 if name in spec.program.defaults else 3, True

        return as_arguments({name: options[name] for name in sorted(options, key=strength)})

    def _head(self, spec: CaseSpec, site: Site, values: Params) -> tuple[list[str], str]:
        if not spec.command:
            python, driver = site_python(site), self._driver(spec.case.program)
            # The installed PETSc must not pick up the packages of the user's own Python.
            return [python, "-Es", driver] if site.brings_petsc else [python, driver], driver
        words = self._filled(spec.command, values)
        return words, code_file(words)

    def _filled(self, command: tuple[str, ...], values: Params) -> list[str]:
        words = [fill(word, values) for word in command]
        return words and [self._resolve(words[0]), *words[1:]]

    def _program_path(self, word: str) -> str:
        folder = self.study.path.parent
        return program_path(f"./{word}" if "/" not in word and (folder / word).is_file() else word, folder)


def _moved(launch: Launch, folder: Path, run_dir: str) -> Launch:
    """To its own folder, from which a path that leads out of the study's would lead astray."""

    def anchored(word: str) -> str:
        return _LEADS_OUT.sub(lambda found: f"{found[1]}{folder}/../", word)

    return replace(
        launch,
        env={name: anchored(value) for name, value in launch.env.items()},
        prefix=list(map(anchored, launch.prefix)),
        program=list(map(anchored, launch.program)),
        workdir=run_dir,
    )
