"""A cell's whole command line."""

import shlex
from collections.abc import Iterable
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from petscsweep.execute.matrices import MatrixInput, matrix_input
from petscsweep.machines.environment import site_python
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.site import Layout
from petscsweep.model.cells import Cell, as_text
from petscsweep.model.options import GPU_TIME, OPTIONS_FILES, Options, as_arguments
from petscsweep.paths import SCRIPTS
from petscsweep.plan.packing import Job
from petscsweep.study.load import Study
from petscsweep.study.placeholders import fill
from petscsweep.study.programs import code_file
from petscsweep.study.recipe import CaseSpec, Recipe
from petscsweep.study.site_file import program_path

# A run gets the study's options and no others, and says which of them it did not use.
LOGGING: Options = {"-log_view": None, "-options_left": None, "-skip_petscrc": None}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Launch(Struct, frozen=True, gc=False):
    layout: Layout
    env: dict[str, str]
    prefix: tuple[str, ...]  # the launcher and its flags
    program: list[str]
    code: str  # the command's own program or script
    types: tuple[str, str]
    matrix: MatrixInput | None
    inputs: tuple[str, ...] = ()  # patterns

    @property
    def argv(self) -> list[str]:
        return [*self.prefix, *self.program]

    def shell_line(self) -> str:
        return shell_words([*(f"{name}={value}" for name, value in self.env.items()), *self.prefix, *self.program])


quote = lru_cache(maxsize=1 << 14)(shlex.quote)


def shell_words(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


class Commands:
    def __init__(self, study: Study) -> None:
        self.study, self.site = study, study.site
        self.python = site_python(self.site)
        self._prefix = cache(self._launcher_prefix)
        self._resolve = cache(self._program_path)
        self._driver = cache(lambda program: str(SCRIPTS / f"{program}.py"))

    def launch(self, cell: Cell) -> Launch:
        spec = self.study.spec(cell)
        recipe = spec.recipe(cell.params)
        values = self._placeholders(cell, recipe) if spec.has_braces else {}
        options = recipe.options | LOGGING
        if recipe.gpu_timed:
            options[GPU_TIME] = None
        if spec.has_braces:
            options |= {
                name: fill(value, values) for name, value in spec.options.items() if value and options[name] == value
            }
        matrix = None
        inputs = tuple(fill(pattern, values) for pattern in spec.case.inputs)
        if name := spec.program.matrix_option:
            matrix = matrix_input(options[name] or "", spec.folder)
            options[name] = matrix.argument
            inputs += (str(matrix.file),) if matrix.file else ()
        env = {name: fill(value, values) for name, value in spec.env.items()}
        if "threads" in cell.params:
            env = dict.fromkeys(THREAD_VARIABLES, str(recipe.layout.threads)) | env
        if recipe.gpu_aware:
            env = self.site.gpu_aware_env | env
        head, code = self._head(spec, values)
        # The cells that it is compared with are bound like a GPU-aware one.
        has_aware_twin = recipe.gpu_aware or self.site.gpu_aware_mpi or "gpu_aware_mpi" in cell.params
        names = tuple(dict.fromkeys((*THREAD_VARIABLES, *env)))
        prefix = self._prefix(recipe.layout, recipe.gpu_aware, has_aware_twin, names)
        program = head + self._arguments(spec, options)
        return Launch(recipe.layout, env, prefix, program, code, recipe.types, matrix, inputs)

    def launch_lines(self, job: Job) -> str:
        return "\n".join(f"# {work.cell.id}\n{self.launch(work.cell).shell_line()}" for work in job.work)

    def _launcher_prefix(
        self, layout: Layout, gpu_aware: bool, has_aware_twin: bool, env_names: tuple[str, ...]
    ) -> tuple[str, ...]:
        site, launcher = self.site, LAUNCHERS[self.site.launcher]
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

    def _head(self, spec: CaseSpec, values: dict[str, str]) -> tuple[list[str], str]:
        if not spec.command:
            driver = self._driver(spec.case.program)
            # The installed PETSc must not pick up the packages of the user's own Python.
            return [self.python, "-Es", driver] if self.site.brings_petsc else [self.python, driver], driver
        words = [fill(word, values) for word in spec.command]
        words[0] = self._resolve(words[0])
        return words, code_file(words)

    def _program_path(self, word: str) -> str:
        folder = self.study.path.parent
        return program_path(f"./{word}" if "/" not in word and (folder / word).is_file() else word, folder)

    def _placeholders(self, cell: Cell, recipe: Recipe) -> dict[str, str]:
        values = {"nodes": cell.nodes, "ranks": cell.ranks, "gpus": cell.gpus, "python": self.python, **cell.params}
        return {"vec_type": recipe.types[0], "mat_type": recipe.types[1]} | {k: as_text(v) for k, v in values.items()}
