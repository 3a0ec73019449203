"""The study and the choice of cells, as Snakemake was given them."""

from pathlib import Path
from typing import Any, NamedTuple

from petscsweep.errors import UserError, nearest_word, suggest
from petscsweep.locate import find_study
from petscsweep.model.cells import as_text, checked_label
from petscsweep.study.values import switch


class Settings(NamedTuple):
    study: Path
    where: str | None
    rerun: str | None
    rerun_failed: bool
    keep_stale: bool
    label: str | None


KEYS = Settings._fields


def read_settings(workflow: Any, config: dict[str, Any]) -> Settings:
    if workflow.modifier.is_main_snakefile():
        # Taken as typed: in `config`, Snakemake has stripped the quote that ends backend=='cpu'.
        typed = dict(argument.partition("=")[::2] for argument in workflow.config_settings.config_args)
        unknown, config = typed.keys() - KEYS, config | typed
        # Snakemake has read this file as ordinary YAML, which turns `no` into False, so it is read again.
        files = [str(path) for path in workflow.overwrite_configfiles or []]
        if len(files) > 1 and "study" not in config:
            raise UserError("give one study with --configfile, not several")
        study = config.get("study", files[0] if files else None)
    else:
        # The user's own settings may be among these, but a misspelt `where` would launch every cell.
        unknown = {key for key in config.keys() - KEYS if nearest_word(str(key), set(KEYS) - config.keys(), 0.85)}
        if not (study := config.get("study")):
            raise UserError('as a module, petscsweep needs its study: config: {"study": "study.yaml"}')
        if workflow.modifier.modify_path("results") != "results":
            raise UserError("a module's prefix is not supported; the results go to results/ and the study's name")
    if unknown:
        raise UserError(f"config {min(unknown)}: unknown key; {suggest(min(unknown), KEYS)}")
    texts = ("where", "rerun", "label")
    where, rerun, label = (None if config.get(key) is None else as_text(config[key]) for key in texts)
    rerun_failed, keep_stale = (switch(config.get(key) or False) for key in ("rerun_failed", "keep_stale"))
    return Settings(
        find_study(study and str(study)), where, rerun, rerun_failed, keep_stale, label and checked_label(label)
    )
