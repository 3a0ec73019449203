"""Reading a site: a bundled one, a file, or a mapping in the study, each of which may extend another."""

from collections.abc import Callable, Iterator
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
from petscsweep.text import numbers_in

MAX_EXTENDS = 8


def bundled_sites() -> list[str]:
    return sorted(path.stem for path in SITES.glob("*.yaml"))


def load_bundled_site(name: str) -> Site:
    return load_site(Document(SITES / name, None, {}), name)


def load_site(document: Document, value: Any) -> Site:
    fields = _merged_fields(document, value, ("site",), depth=0)
    for key, known in (("scheduler", SCHEDULERS), ("launcher", LAUNCHERS)):
        if key not in fields:
            raise document.error(("site", key), "missing; start the site with `extends: slurm`, `lsf`, `pbs` or `flux`")
        if fields[key] not in known:
            raise document.error(("site", key), f"{fields[key]!r} is not allowed; {suggest(fields[key], known)}")
    site = msgspec.convert({"name": fields["scheduler"]} | fields, Site, strict=False)
    if site.gpu_order and sorted(site.gpu_order) != list(range(site.gpus_per_node)):
        raise document.error(("site", "gpu_order"), f"must list GPUs 0 to {site.gpus_per_node - 1} once each")
    if fault := _fault_in_gpu_cores(site):
        raise document.error(("site", "gpu_cores"), fault)
    if site.gpus_per_node % site.gpu_tiles:
        raise document.error(
            ("site", "gpu_tiles"), f"must divide gpus_per_node, {site.gpus_per_node}, which counts tiles"
        )
    if site.csm and not site.exclusive:
        raise document.error(("site", "exclusive"), "with csm, LSF gives only whole nodes; remove it")
    scheduler = SCHEDULERS[site.scheduler]
    if refusal := scheduler.refusal(site.submit_args):
        raise document.error(("site", "submit_args"), refusal)
    may_collide = site.gpus_per_node and not (site.exclusive or scheduler.assigns_gpus)
    return msgspec.structs.replace(
        site,
        max_jobs=1 if may_collide else site.max_jobs,
        has_queue=scheduler.has_queue,
        is_this_machine=scheduler.is_this_machine,
        has_mps=scheduler.offers_mps(site),
        fixed_wall_time=scheduler.fixed_wall_time(site.submit_args),
    )


def site_files(document: Document, value: Any) -> Iterator[Path]:
    """Those that a site which has been loaded is made from, but for the bundled ones."""
    if isinstance(value, dict):
        yield from site_files(document, value["extends"]) if "extends" in value else ()
    elif (path := _site_file(document, as_text(value), ())).parent != SITES:
        yield path
        yield from site_files(own := read_document(path), own.data)


def _fault_in_gpu_cores(site: Site) -> str | None:
    if not site.gpu_cores:
        return None
    each, cores = (site.cores_per_node or 0) // max(site.gpus_per_node, 1), [c for own in site.gpu_cores for c in own]
    if len(site.gpu_cores) != site.gpus_per_node or min(map(len, site.gpu_cores)) < each:
        return f"must list {site.gpus_per_node} blocks, one for each GPU, of at least {each} cores"
    return "names a core twice" if len(set(cores)) < len(cores) else None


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
    elif "queue" in fields and any("queue" in tier for tier in base.get("limits", ())):
        base["limits"] = _tiers_of(fields["queue"], base)
    if fields.get("gpus_per_node", base.get("gpus_per_node")) != base.get("gpus_per_node"):
        base.pop("gpu_order", None)
    if any(fields.get(name, base.get(name)) != base.get(name) for name in ("gpus_per_node", "cores_per_node")):
        base.pop("gpu_cores", None)
    for name in _ADDED_TO_BASE & fields.keys():
        fields[name] = base.get(name, []) + fields[name]
    return base | fields


def _tiers_of(queue: str, site: dict[str, Any]) -> list[dict[str, Any]]:
    """For a site whose base chooses a queue by a job's size, and which has named one for all sizes."""
    if queue in site.get("queues", {}):
        return []
    own = [tier for tier in site["limits"] if tier.get("queue") == queue]
    return own or [tier | {"queue": None} for tier in site["limits"]]


def program_path(text: str, folder: Path) -> str:
    """A bare name is left for the job's PATH. Links are kept: a venv's python is one."""
    return str(folder / Path(text).expanduser()) if "/" in text else text


def _site_file(document: Document, text: str, key: Key) -> Path:
    path = document.path.parent / Path(text).expanduser()
    if text in bundled_sites() or (text.lower() in bundled_sites() and not path.is_file()):
        return SITES / f"{text.lower()}.yaml"
    if path.is_file():
        return path
    if "/" in text or text.endswith((".yaml", ".yml")):
        raise document.error(key, f"there is no site file {path}; a path is relative to the file that names it")
    raise document.error(key, f"{text!r} is not a bundled site; {suggest(text, bundled_sites())}")


def _queue(max_nodes: int | None = None, wall_time: Any = None, submit_args: Any = ()) -> dict[str, Any]:
    arguments = as_texts(submit_args) if submit_args else []
    return {"max_nodes": max_nodes, "wall_time": wall_time and duration(wall_time), "submit_args": arguments}


_ADDED_TO_BASE = {"launcher_args", "submit_args", "setup"}
_CONVERT: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys([*_ADDED_TO_BASE, "mps_args", "gpu_aware_args", "source"], as_texts),
    **dict.fromkeys(["name", "queue", "description"], as_text),
    **dict.fromkeys(["csm", "exclusive", "gpu_aware_mpi"], switch),
    **dict.fromkeys(["max_wall_time", "min_wall_time", "poll_interval"], duration),
    "retired": lambda value: as_text(value) if value else None,
    "gpu_aware_env": lambda env: {name: as_text(value) for name, value in env.items()},
    "gpu_cores": lambda blocks: [numbers_in(as_text(block)) for block in blocks],
    "queues": lambda queues: {as_text(name): _queue(**queue) for name, queue in queues.items()},
    "limits": lambda tiers: [tier | {"wall_time": duration(tier["wall_time"])} for tier in tiers],
}
