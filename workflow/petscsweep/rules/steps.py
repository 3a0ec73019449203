"""The files and the work of each rule.

Snakemake may run a rule in a process of its own, so the steps pass each other nothing but files.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError

from petscsweep.errors import UserError, describe
from petscsweep.execute.commands import Commands
from petscsweep.execute.inputs import matrices_of
from petscsweep.execute.matrices import prepare_matrix
from petscsweep.files import read_text, write_file
from petscsweep.locate import folder_of, manifest_of
from petscsweep.machines import environment
from petscsweep.measure.reader import CACHE_FILE, Reader
from petscsweep.paths import RESULTS
from petscsweep.report.outputs import OUTPUTS, Outputs
from petscsweep.report.overview import overview
from petscsweep.rules.launching import JobText, Order, Preview
from petscsweep.rules.prerequisites import own_files
from petscsweep.rules.settings import read_settings
from petscsweep.store.folder import Folder
from petscsweep.study.load import load_study


@contextmanager
def _stopping() -> Iterator[None]:
    """While it builds its DAG, Snakemake passes over any other exception if the tables exist."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"petscsweep: {describe(error)}")


@contextmanager
def logged(log: str) -> Iterator[None]:
    """Fails a rule with the error's message, in place of a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        write_file(Path(log), f"{describe(error)}\n")
        raise WorkflowError(describe(error)) from None


class Steps:
    @_stopping()
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self.settings = workflow, read_settings(workflow, config)
        self.study = load_study(self.settings.study)
        self.folder = folder_of(self.study)
        if self.folder.path != Folder.named(self.study.name).path:
            raise UserError(
                f"give Snakemake --directory {self.folder.path.parent.parent}, or it would submit the study again"
            )
        self.results = f"{RESULTS}/{self.study.name}"
        self.cache = f"{self.results}/.derived/{CACHE_FILE}"
        # Snakemake deletes a rule's outputs at will, so those that stand for raw files are kept apart from them.
        self.staging = f".snakemake/petscsweep/{self.study.name}"
        self.launched, self.job_script = f"{self.staging}/launched", f"{self.staging}/jobs/{{job}}.sh"

    # ---- While Snakemake builds its DAG ----

    @cached_property
    @_stopping()
    def preview(self) -> Preview:
        preview = Preview(self.study, self.settings, self.workflow, self.launched, self.job_script)
        # Files' dates cannot tell Snakemake that a cell is pending or stale, so it is told what must run.
        due = [*preview.order.scripts.values(), *(f"{self.results}/{name}" for name in preview.outdated)]
        if not preview.is_settled:
            due.append(self.launched)
        self.workflow.dag.forcefiles.update(due)
        # A module's own `onsuccess` is never called, so this one goes before that of the main Snakefile.
        self.workflow.onsuccess(partial(self._finish, self.workflow.globals.get("onsuccess")))
        return preview

    def launch_inputs(self, _wildcards: object) -> list[str]:
        preview = self.preview
        matrices = matrices_of(preview.writer.commands, (cell for job in preview.jobs.values() for cell in job.cells))
        staged = [f"{self.staging}/matrices/{Path(one.argument).name}" for one in matrices if one.is_converted]
        staged += preview.order.scripts.values()
        if not staged or self.workflow.touch:
            # Snakemake runs a rule again if its list of inputs changes, so a finished study keeps its last list.
            staged = [file for file in read_text(self.launched).splitlines() if os.path.exists(file)]
        elif self.study.site.brings_petsc:
            staged.append(f"{self.staging}/environment.txt")
        return staged

    def study_file(self, _wildcards: object) -> list[str]:
        return [] if "{" in str(self.settings.study) else [str(self.settings.study)]

    def own_files(self, _wildcards: object) -> list[str]:
        return own_files(self.workflow, self.study, self.preview.request.cells)

    @_stopping()
    def cell_inputs(self, wildcards: Any) -> list[str]:
        folder = f"{self.results}/cells/{wildcards.cell}"
        self.preview.cells_among([folder])
        if self.workflow.executor_plugin and not self.workflow.dryrun:
            os.makedirs(folder, exist_ok=True)  # else Snakemake puts an empty file there, should the cell not start
        return [f"{self.results}/{name}" for name in OUTPUTS]

    # Snakemake records no parameter that is made from `output`. Recording one would import pandas.

    def job(self, wildcards: Any, output: object) -> JobText:
        return JobText(self.preview.writer, self.preview.jobs.get(wildcards.job))

    def order(self, _wildcards: object, output: object) -> Order:
        return self.preview.order

    # ---- The rules' work ----

    def install_petsc(self, output: str, log: str) -> None:
        with logged(log):
            environment.install()
            os.symlink(environment.ready_mark(), output)

    def prepare_matrix(self, output: str, log: str) -> None:
        with logged(log):
            matrices = matrices_of(Commands(self.study), manifest_of(self.study, self.folder).cells)
            (matrix,) = (one for one in matrices if one.is_converted and Path(one.argument).name == Path(output).name)
            prepare_matrix(matrix)
            os.symlink(matrix.argument, output)

    @cached_property
    def _outputs(self) -> Outputs:
        """As they are after the launch."""
        return Outputs.read(Reader(self.folder, manifest_of(self.study, self.folder)))

    def parse(self, log: str) -> None:
        with logged(log):
            self._outputs.reader.save()

    def write(self, output: str, log: str) -> None:
        with logged(log):
            self._outputs.write(os.path.basename(output))

    def _finish(self, users_own: Callable[[], None] | None, log: object) -> None:
        if not self.workflow.touch and any(self.launched in job.output for job in self.workflow.dag.finished_jobs):
            outputs = self._outputs
            request = self.preview.order.request(outputs.snapshot.manifest)
            print(overview(outputs.analysis.only(request.with_candidates(outputs.snapshot.manifest)), outputs.folder))
            if not request.is_met(outputs.snapshot, self.preview.stale):
                sys.exit(f"petscsweep: cells of {self.study.name} are not done; rerun_failed=true retries failed ones")
        if users_own:
            users_own()
