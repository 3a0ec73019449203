"""From a cell's size and ranks per GPU to nodes, ranks and cores."""

from petscsweep.errors import UserError
from petscsweep.machines.launchers import LAUNCHERS
from petscsweep.machines.site import Layout, Site

LAYOUT_AXES = ("ranks_per_gpu", "ranks_per_node", "threads")


def lay_out(
    site: Site, axis: str, size: int, ranks_per_gpu: int | None, ranks_per_node: int | None, threads: int
) -> Layout:
    if site.cores_per_node is None and not site.is_this_machine:
        raise UserError(f"site {site.name} needs cores_per_node, as in site: {{extends: {site.name}, ...}}")
    if axis == "gpus" or (axis == "nodes" and site.gpus_per_node and not ranks_per_node):
        if ranks_per_node:
            raise UserError("ranks_per_node is for cells with no GPU; use ranks_per_gpu")
        layout = _gpu_layout(site, axis, size, ranks_per_gpu or 1, threads)
    else:
        if (ranks_per_gpu or 1) > 1:
            raise UserError("ranks_per_gpu needs GPUs: size by gpus or nodes, on a site with gpus_per_node")
        layout = _cpu_layout(site, axis, size, ranks_per_node, threads)
    if site.is_this_machine and layout.nodes > 1:
        raise UserError(f"{axis} = {size} needs {layout.nodes} nodes, and site {site.name} is one machine")
    LAUNCHERS[site.launcher].check(site, layout)
    if all((queue.max_nodes or 0) < layout.nodes for queue in site.queues.values()):  # else the study's queue decides
        site.limit_for(layout.nodes)
    return layout


def _gpu_layout(site: Site, axis: str, size: int, ranks_per_gpu: int, threads: int) -> Layout:
    if not site.gpus_per_node:
        raise UserError(f"site {site.name} has no GPUs; give it gpus_per_node, or size the case by ranks")
    gpus = size * site.gpus_per_node if axis == "nodes" else size
    nodes = _even_spread(gpus, site.gpus_per_node, "GPUs")
    cores = None
    if site.cores_per_node:
        cores_per_gpu = site.cores_per_node // site.gpus_per_node
        cores = cores_per_gpu // ranks_per_gpu
        if cores < threads:
            raise UserError(
                f"{ranks_per_gpu} ranks per GPU x {threads} thread(s) = {ranks_per_gpu * threads} cores per GPU, "
                f"but {site.name} has {site.cores_per_node} cores / {site.gpus_per_node} GPUs = {cores_per_gpu}"
            )
    return Layout(nodes, gpus * ranks_per_gpu, gpus, cores, threads)


def _cpu_layout(site: Site, axis: str, size: int, ranks_per_node: int | None, threads: int) -> Layout:
    cores = site.cores_per_node
    if cores is None:
        if axis == "nodes" and not ranks_per_node:
            raise UserError(f"site {site.name} does not say how large a node is; size the case by ranks")
        ranks = size * (ranks_per_node or 1) if axis == "nodes" else size
        return Layout(size if axis == "nodes" else 1, ranks, 0, None, threads)
    most = ranks_per_node or max(cores // threads, 1)
    if most * threads > cores:
        raise UserError(
            f"{most} ranks per node x {threads} thread(s) = {most * threads} cores, but {site.name} has {cores}"
        )
    ranks = size * most if axis == "nodes" else size
    return Layout(_even_spread(ranks, most, "ranks"), ranks, 0, threads, threads)


def _even_spread(count: int, per_node: int, things: str) -> int:
    nodes = -(-count // per_node)
    if count % nodes:
        raise UserError(
            f"{count} {things} at up to {per_node} per node need {nodes} nodes, and {count} / {nodes} = "
            f"{count / nodes:.3g} is not whole; try {count // nodes * nodes} or {(count // nodes + 1) * nodes}"
        )
    return nodes
