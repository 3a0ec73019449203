"""A job's record of where its ranks ran, summed up."""

from collections import Counter, defaultdict
from functools import lru_cache

from msgspec import Struct

from petscsweep.files import read_text
from petscsweep.paths import script_module
from petscsweep.text import spans

SHOWN_RANKS = 16


class Placement(Struct, frozen=True, array_like=True):
    summary: str
    ranks_per_gpu: int
    ranks_per_core: float
    vendor: str | None
    mps: bool | None
    gpu_model: str | None
    processor: str | None


@lru_cache(maxsize=512)
def read_placement(path: str) -> Placement | None:
    ranks = script_module("placement").read_ranks(read_text(path))
    if not ranks:
        return None
    cores: defaultdict[str, set[int]] = defaultdict(set)
    for rank in ranks:
        cores[rank["host"]].update(rank["cores"])
    per_host = Counter(rank["host"] for rank in ranks)
    per_gpu = Counter((rank["host"], rank["gpu"]) for rank in ranks if rank["gpu"])
    lines = [
        f"rank {rank['rank']}: {rank['host']}, cores {spans(rank['cores'])}"
        + (f", GPU {rank['gpu']}" if rank["gpu"] else "")
        for rank in ranks[:SHOWN_RANKS]
    ]
    if len(ranks) > SHOWN_RANKS:
        lines.append(f"and {len(ranks) - SHOWN_RANKS} more ranks, on {len(per_host)} host(s) in all")
    return Placement(
        summary="\n".join(lines),
        ranks_per_gpu=max(per_gpu.values(), default=0),
        ranks_per_core=max(count / max(len(cores[host]), 1) for host, count in per_host.items()),
        vendor=ranks[0].get("vendor"),
        mps=ranks[0].get("mps"),
        gpu_model=ranks[0].get("model"),
        processor=ranks[0].get("processor"),
    )
