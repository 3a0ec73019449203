"""Reading a site: a bundled one, a file, or a mapping in the study, each of which may extend another."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from petscsweep.errors import UserError, suggest
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.schedulers import SCHEDULERS
from petscsweep.machines.site import Site
from petscsweep.model.cells import as_text
from petscsweep.paths import SITES
from petscsweep.study.document import Document, Key, read_document
from petscsweep.study.schema import validate
from petscsweep.study.values import as_texts, duration, switch

MAX_EXTENDS = 8


def bundled_sites() -> list[str]:
    return sorted(path.stem for path in SITES.glob("*.yaml"))


def load_bundled_site(name: str) -> Site:
    return load_site(Document(SITES / name, None, {}), name)


def load_site(document: Document, value: Any) -> Site:
    fields = _merged_fields(document, value, ("site",), depth=0)
    for key, known in (("scheduler", SCHEDULERS), ("launcher", LAUNCHERS)):
        if key not in fields:
            raise document.error(("site", key), "missing; start the site with `extends: slurm` or `lsf`")
        if fields[key] not in known:
            raise document.error(("site", key), f"{fields[key]!r} is not allowed; {suggest(fields[key], known)}")
    site = msgspec.convert({"name": fields["scheduler"]} | fields, Site, strict=False)
    if site.gpu_order and sorted(site.gpu_order) != list(range(site.gpus_per_node)):
        raise document.error(("site", "gpu_order"), f"must list GPUs 0 to {site.gpus_per_node - 1} once each")
    scheduler = SCHEDULERS[site.scheduler]
    if refusal := scheduler.refusal(site.submit_args):
        raise document.error(("site", "submit_args"), refusal)
    return msgspec.structs.replace(
        site,
        has_queue=scheduler.has_queue,
        is_this_machine=scheduler.is_this_machine,
        has_mps=scheduler.offers_mps(site),
    )


def _merged_fields(document: Document, value: Any, key: Key, depth: int) -> dict[str, Any]:
    if depth > MAX_EXTENDS:
        raise document.error(key, "these sites extend each other in a circle")
    if not isinstance(value, dict):
        path = _site_file(document, as_text(value), key)
        document, key = read_document(path), ()
        value = document.data
    if document.path.parent != SITES:  # tests check the bundled ones
        validate(document, "site", value, key)
    fields = {}
    for name, entry in value.items():
        try:
            fields[name] = _CONVERT.get(name, lambda same: same)(entry)
        except UserError as error:
            raise document.error((*key, name), str(error)) from None
    for name in {"python", "mpiexec"} & fields.keys():
        fields[name] = program_path(fields[name], document.path.absolute().parent)
    if "extends" not in fields:
        return fields
    base = _merged_fields(document, fields.pop("extends"), (*key, "extends"), depth + 1)
    if "limits" in fields:
        base.pop("max_wall_time", None)
    if fields.get("gpus_per_node", base.get("gpus_per_node")) != base.get("gpus_per_node"):
        base.pop("gpu_order", None)
    for name in _ADDED_TO_BASE & fields.keys():
        fields[name] = base.get(name, []) + fields[name]
    return base | fields


def program_path(text: str, folder: Path) -> str:
    """A bare name is left for the job's PATH. Links are kept: a venv's python is one."""
    return str(folder / Path(text).expanduser()) if "/" in text else text


def _site_file(document: Document, text: str, key: Key) -> Path:
    if text in bundled_sites():
        return SITES / f"{text}.yaml"
    path = document.path.parent / Path(text).expanduser()
    if path.is_file():
        return path
    if "/" in text or text.endswith((".yaml", ".yml")):
        raise document.error(key, f"there is no site file {path}; a path is relative to the file that names it")
    raise document.error(key, f"{text!r} is not a bundled site; {suggest(text, bundled_sites())}")


_ADDED_TO_BASE = {"launcher_args", "submit_args", "setup"}
_CONVERT: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys([*_ADDED_TO_BASE, "mps_args", "gpu_aware_args", "source"], as_texts),
    **dict.fromkeys(["name", "queue", "description"], as_text),
    **dict.fromkeys(["csm", "gpu_aware_mpi"], switch),
    **dict.fromkeys(["max_wall_time", "poll_interval"], duration),
    "retired": lambda value: as_text(value) if value else None,
    "gpu_aware_env": lambda env: {name: as_text(value) for name, value in env.items()},
    "limits": lambda tiers: [tier | {"wall_time": duration(tier["wall_time"])} for tier in tiers],
}
