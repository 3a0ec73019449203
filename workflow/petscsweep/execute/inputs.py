"""What a plan's jobs will read: checked, and fetched or converted, before any wait in a queue."""

import os
import subprocess
import sys
from collections.abc import Iterable

from petscsweep.errors import UserError
from petscsweep.execute.commands import Commands
from petscsweep.execute.matrices import MatrixInput, prepare_matrix
from petscsweep.machines import environment
from petscsweep.model.cells import Cell
from petscsweep.paths import SCRIPTS, script_module
from petscsweep.plan.packing import Job


class Inputs:
    def __init__(self, commands: Commands, jobs: list[Job]) -> None:
        self.study, self.site, self.results = commands.study, commands.site, str(commands.folder.path)
        cells = [cell for job in jobs for cell in job.cells]
        self.own = [commands.launch(cell) for cell in cells if self.study.spec(cell).names_files]
        self.patterns = list({pattern: None for launch in self.own for pattern in launch.inputs})
        self.matrices = matrices_of(commands, cells)
        self.has_jobs = bool(jobs)
        self.installed_python = commands.python if self.site.brings_petsc else None

    def check(self) -> None:
        programs = {self.site.python, self.site.mpiexec, *(launch.program[0] for launch in self.own)}
        programs |= {launch.prefix[0] for launch in self.own if launch.prefix}
        programs |= {
            path for launch in self.own if launch.build for path in (launch.build.python, launch.build.mpiexec)
        }
        for program in sorted(filter(None, programs - {self.installed_python})) if self.has_jobs else ():
            if os.path.isabs(program) and not (os.path.isfile(program) and os.access(program, os.X_OK)):
                raise self._error(f"{program} is missing or not executable; build it, or correct its path")
        for file in filter(None, {launch.stdin for launch in self.own}):
            if not os.path.isfile(file):
                raise self._error(f"stdin: there is no file {file}; a path is relative to the study")
        for pattern in self.patterns:
            if not self._matches([pattern]):
                raise self._error(f"inputs: no file matches {pattern}; a path is relative to the study")
        for matrix in self.matrices:
            if matrix.file and not matrix.file.is_file():
                raise self._error(f"matrix: there is no file {matrix.file}; a path is relative to the study")

    def prepare(self) -> None:
        if self.has_jobs and self.site.brings_petsc:
            environment.install()
        for matrix in self.matrices:
            prepare_matrix(matrix)
        if self.site.has_queue:
            self._hash_large_files()

    def _hash_large_files(self) -> None:
        """A job needs their hashes, and would keep all its nodes waiting while it read them."""
        words = {word: None for launch in self.own for word in (*launch.program, *launch.env.values())}
        paths = self._matches(self.patterns) + [str(matrix.file) for matrix in self.matrices if matrix.file]
        if words or paths:
            command = [sys.executable, "-ES", str(SCRIPTS / "ingredients.py"), self.results]
            subprocess.run(command, input=os.fsencode("\0".join([*words, *paths])), cwd=self.study.path.parent)

    def _matches(self, patterns: list[str]) -> list[str]:
        return list(script_module("contents").matches_of(patterns, str(self.study.path.parent), self.results))

    def _error(self, message: str) -> UserError:
        return UserError(f"{self.study.path}: {message}")


def matrices_of(commands: Commands, cells: Iterable[Cell]) -> list[MatrixInput]:
    launches = (commands.launch(cell) for cell in cells if commands.study.spec(cell).program.matrix_option)
    return list({launch.matrix: None for launch in launches if launch.matrix})
