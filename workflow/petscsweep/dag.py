"""What the Snakefile's rules call. `petscsweep run` and plain `snakemake` both come through here."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from petscsweep.errors import UserError, describe, suggest
from petscsweep.files import read_text, write_file
from petscsweep.launch import environment, matrices
from petscsweep.launch.packing import Job
from petscsweep.launch.schedulers.local import Local
from petscsweep.locate import find_study
from petscsweep.report.outputs import Outputs
from petscsweep.store.folder import RESULTS, Folder
from petscsweep.study.expression import select
from petscsweep.study.load import load_study
from petscsweep.study.values import switch
from petscsweep.sweep import Sweep

CONFIG_KEYS = ("where", "rerun", "keep_stale")

_handed_over: "Steps | None" = None


class Steps:
    def __init__(self, sweep: Sweep, *, detach: bool = False) -> None:
        self.sweep, self.detach = sweep, detach
        self.outputs = Outputs(sweep.ledger)
        self.jobs = {job.name: job for job in sweep.jobs}
        self.matrices = {Path(m.argument).stem: m for m in sweep.matrices if m.is_converted}
        # A new folder each time, so that no file of a killed invocation passes for one of this.
        self.staging = f".snakemake/petscsweep/{os.urandom(4).hex()}"
        self.error: UserError | OSError | None = None
        self.exit_status = 0

    def result(self, name: str) -> str:
        return str(RESULTS / self.sweep.folder.path.name / name)

    def environment_mark(self) -> str:
        return str(environment.ready_mark()) if self.sweep.needs_environment else f"{self.staging}/no-environment"

    def matrix_pattern(self) -> str:
        folders = [os.path.dirname(matrix.argument) for matrix in self.matrices.values()]
        return f"{folders[0] if folders else self.staging}/{{matrix}}.petsc"

    def prerequisites(self) -> list[str]:
        missing = [matrix.argument for matrix in self.matrices.values() if not os.path.exists(matrix.argument)]
        return missing + [self.environment_mark()] * self.sweep.needs_environment

    def scripts(self) -> list[str]:
        return [f"{self.staging}/{name}.sh" for name in self.jobs]

    def launch_marks(self) -> list[str]:
        """Empty when there is nothing to launch, tabulate or report as failed."""
        settled = not self.sweep.has_work and self.sweep.all_done and self.outputs.are_current()
        return [] if settled else [f"{self.staging}/launched"]

    def launch_lines(self, wildcards: Any) -> str:
        return self.sweep.launch_lines(self.jobs[wildcards.job])

    def attempt(self, step: Callable[..., object], *arguments: object) -> None:
        try:
            step(*arguments)
        except (UserError, OSError) as error:
            self.error = self.error or error
            if self is _handed_over:
                raise
            raise _workflow_error(error) from None

    def begin(self, use_threads: bool) -> None:
        if not use_threads:
            raise _workflow_error(UserError("this workflow needs the settings in its profiles/default/config.yaml"))
        self.attempt(self.sweep.begin)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._leave)

    def _leave(self, number: int, _frame: object) -> None:
        """Every file is whole at every moment, so there is nothing to unwind."""
        scheduler = self.sweep.tracker.scheduler
        if isinstance(scheduler, Local):
            scheduler.release()
        state = "Stopped" if isinstance(scheduler, Local) else "The jobs go on (`petscsweep cancel` ends them)"
        os.write(2, f"\n{state}. The same command carries on from here.\n".encode())
        os._exit(128 + number)

    def install_petsc(self) -> None:
        self.attempt(environment.install)

    def prepare_matrix(self, name: str) -> None:
        matrix = self.matrices[name]
        print(f"Preparing {matrix.collection_name or matrix.file} (once)", file=sys.stderr)
        self.attempt(matrices.prepare, matrix)

    def write_script(self, name: str, path: str) -> None:
        self.attempt(write_file, Path(path), self.sweep.script(self.jobs[name]))

    def launch(self) -> None:
        from petscsweep.launch.controller import Controller

        def script_of(job: Job) -> str:
            return read_text(f"{self.staging}/{job.name}.sh") or self.sweep.script(job)

        try:
            if self.sweep.has_work:
                Controller(self.sweep, script_of).run(detach=self.detach)
            self.sweep.end()
        except (UserError, OSError) as error:
            self.error = error  # what has run so far is still tabulated
        self.sweep.ledger.look_again_at_all()

    def write_tables(self) -> None:
        self.attempt(self.outputs.write_tables)

    def write_report(self) -> None:
        self.attempt(self.outputs.write_report)

    def finish(self) -> None:
        if self.detach and self.sweep.has_work and not self.error:
            print("Submitted. Follow with `petscsweep status`; the same command without --detach waits and tabulates.")
            return
        if not self.error or self.outputs.analysis.has_results:
            print(self.outputs.overview(self.sweep.cells))
        self.exit_status = 0 if self.sweep.all_done else 1
        if self is not _handed_over and (self.error or self.exit_status):
            raise _workflow_error(self.error or UserError("some cells are not done; see the table above"))


def attach(workflow: Any) -> Steps:
    """The steps of the study that Snakemake was started with."""
    if _handed_over:
        return _handed_over
    try:
        # Snakemake has read this file as ordinary YAML, which turns `no` into False and 010 into 8.
        given = [str(path) for path in workflow.overwrite_configfiles or []]
        if len(given) > 1:
            raise UserError("give one study with --configfile, not several")
        study = load_study(find_study(given[0] if given else None))
        sweep = Sweep(study, Folder.named(study.manifest.name))
        if workflow.output_settings.dryrun:
            sweep.tracker.leave_out_dead()
        # Taken as typed: in `config`, Snakemake has stripped the quote that ends backend=='cpu'.
        typed = dict(argument.partition("=")[::2] for argument in workflow.config_settings.config_args)
        if unknown := typed.keys() - set(CONFIG_KEYS):
            raise UserError(f"--config {min(unknown)}: unknown key; {suggest(min(unknown), CONFIG_KEYS)}")
        where, rerun, keep_stale = (typed.get(key) for key in CONFIG_KEYS)
        cells = select(select(study.manifest.cells, where), rerun)
        sweep.select(cells, again=rerun is not None, keep_stale=switch(keep_stale or False))
    except (UserError, OSError) as error:
        raise _workflow_error(error) from None
    return Steps(sweep)


def _workflow_error(error: UserError | OSError) -> Exception:
    from snakemake_interface_common.exceptions import WorkflowError

    failure: Exception = WorkflowError(describe(error))
    return failure


def execute(steps: Steps) -> int:
    """Runs the DAG for the command line, which reports errors in its own way."""
    global _handed_over
    _handed_over = steps
    if steps.sweep.has_work:
        _run_snakemake(steps)
    else:  # importing Snakemake would take longer than all that is left to do
        steps.sweep.begin()
        steps.sweep.end()
        if not steps.outputs.are_current():
            steps.write_tables()
            steps.write_report()
        steps.finish()
    if steps.error:
        raise steps.error
    return steps.exit_status


def _run_snakemake(steps: Steps) -> None:
    import logging
    import tempfile

    from snakemake import api
    from snakemake.settings import types

    from petscsweep.paths import SNAKEFILE

    steps.sweep.check_inputs()
    # Snakemake's account of a failure is shown only when no step has given its own.
    held: list[logging.LogRecord] = []
    logging.getLogger("snakemake.logging").addFilter(held.append)  # type: ignore[arg-type]
    output = types.OutputSettings(quiet={types.Quietness.ALL}, enable_file_logging=False)
    try:
        # Snakemake keeps its own files in its working directory, and none of them is needed again.
        with (
            tempfile.TemporaryDirectory(prefix="petscsweep-") as scratch,
            api.SnakemakeApi(output) as snakemake,
        ):
            Path(scratch, RESULTS).symlink_to(steps.sweep.folder.path.parent)
            workflow = snakemake.workflow(types.ResourceSettings(cores=1), snakefile=SNAKEFILE, workdir=Path(scratch))
            workflow.dag().execute_workflow(
                execution_settings=types.ExecutionSettings(
                    use_threads=True, lock=False, ignore_incomplete=True, keep_metadata=False
                ),
                scheduling_settings=types.SchedulingSettings(scheduler="greedy", max_jobs_per_timespan=None),
                scheduler_settings=api.GreedySchedulerSettings(),
            )
    except Exception:
        if not steps.error:
            print(
                *(record.getMessage() for record in held if record.levelno >= logging.ERROR), sep="\n", file=sys.stderr
            )
            raise
