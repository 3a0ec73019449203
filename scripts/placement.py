"""Where the ranks of a launch line land. Needs only the standard library of Python 3.6 or later.

LAUNCHER... python placement.py > FILE         each rank prints its host, cores and GPU
python placement.py FILE NODES RANKS GPUS      exits 1, saying why, if that is not the layout asked for
"""

import ctypes
import json
import os
import re
import sys
from collections import Counter
from contextlib import suppress
from glob import glob
from typing import Any, Dict, Iterable, List, Optional

RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK", "JSM_NAMESPACE_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "FLUX_TASK_RANK",
    "SLURM_PROCID",
)  # fmt: skip
VISIBLE_VARIABLES = ("ZE_AFFINITY_MASK", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
CUDA_MPS_ENABLED = 133  # CU_DEVICE_ATTRIBUTE_MPS_ENABLED, from CUDA 12.3
NO_DEVICE = 100  # the status of both CUDA and HIP
ZE_GPU_ONLY, ZE_DEVICE_PROPERTIES, ZE_PCI_PROPERTIES = 1, 3, 0x10008
MARK = "placement "

Found = Optional[Dict[str, Any]]


class PciProperties(ctypes.Structure):
    """Level Zero's ze_pci_ext_properties_t."""

    _fields_ = (
        ("type", ctypes.c_uint32),
        ("next", ctypes.c_void_p),
        ("address", ctypes.c_uint32 * 4),
        ("speed", ctypes.c_int64 * 2),
    )


class DeviceProperties(ctypes.Structure):
    """Level Zero's ze_device_properties_t."""

    _fields_ = (
        ("type", ctypes.c_uint32),
        ("next", ctypes.c_void_p),
        ("unused", ctypes.c_char * 96),
        ("name", ctypes.c_char * 256),
    )


def load(names: Iterable[str]) -> Optional[ctypes.CDLL]:
    for name in names:
        with suppress(OSError):
            return ctypes.CDLL(name)
    return None


def bus_ids(runtime: Any, driver_file: str, start: str, count_devices: str, bus_id: str) -> Optional[List[str]]:
    """None if this is not the machine's runtime. Empty if it is, and the rank has been shown no GPU that exists."""
    count, text = ctypes.c_int(), ctypes.create_string_buffer(64)
    if not runtime:
        return None
    status = runtime[start](0) or runtime[count_devices](ctypes.byref(count))
    if status:
        return [] if status == NO_DEVICE and os.path.exists(driver_file) else None
    return [text.value.decode().lower() for n in range(count.value) if not runtime[bus_id](text, len(text), n)]


def model_of(runtime: Any, get_name: str) -> Optional[str]:
    text = ctypes.create_string_buffer(256)
    return None if runtime[get_name](text, len(text), 0) else text.value.decode(errors="replace")


def ask_cuda() -> Found:
    runtime, mps = load(["libcuda.so.1"]), ctypes.c_int()
    buses = bus_ids(runtime, "/dev/nvidiactl", "cuInit", "cuDeviceGetCount", "cuDeviceGetPCIBusId")
    if not runtime or buses is None:
        return None
    known = not runtime.cuDeviceGetAttribute(ctypes.byref(mps), CUDA_MPS_ENABLED, 0)
    model = model_of(runtime, "cuDeviceGetName")
    return {"devices": buses, "vendor": "nvidia", "model": model, "mps": bool(mps.value) if known else None}


def ask_hip() -> Found:
    # Only the development package has the name without a version.
    names = ["libamdhip64.so", *(f"libamdhip64.so.{major}" for major in range(12, 3, -1))]
    installed = sorted(glob(os.environ.get("ROCM_PATH", "/opt/rocm") + "/lib*/libamdhip64.so*"))
    runtime = load(names + installed)
    buses = bus_ids(runtime, "/dev/kfd", "hipInit", "hipGetDeviceCount", "hipDeviceGetPCIBusId")
    if buses is None:
        return None
    return {"devices": buses, "vendor": "amd", "model": model_of(runtime, "hipDeviceGetName")}


def ask_level_zero() -> Found:
    runtime = load(["libze_loader.so.1"])
    if not runtime or not hasattr(runtime, "zeDevicePciGetPropertiesExt") or runtime.zeInit(ZE_GPU_ONLY):
        return None
    buses, properties = [], DeviceProperties(ZE_DEVICE_PROPERTIES)
    for driver in handles(runtime.zeDriverGet):
        for device in handles(runtime.zeDeviceGet, driver):
            pci = PciProperties(ZE_PCI_PROPERTIES)
            if runtime.zeDevicePciGetPropertiesExt(device, ctypes.byref(pci)):
                return None
            buses.append("{:04x}:{:02x}:{:02x}.{:x}".format(*pci.address))
            runtime.zeDeviceGetProperties(device, ctypes.byref(properties))
    # The tiles of a GPU share its address, and only the mask tells them apart.
    mask = [entry for entry in os.environ.get("ZE_AFFINITY_MASK", "").split(",") if entry]
    tiles = mask if len(mask) == len(buses) else [str(n) for n in range(len(buses))]
    devices = [f"{bus}/{tile}" for bus, tile in zip(buses, tiles)]
    return {"devices": devices, "vendor": "intel", "model": properties.name.decode(errors="replace") or None}


def handles(get: Any, *parent: ctypes.c_void_p) -> List[ctypes.c_void_p]:
    count = ctypes.c_uint32()
    get(*parent, ctypes.byref(count), None)
    found = (ctypes.c_void_p * count.value)()
    return [] if get(*parent, ctypes.byref(count), found) else [ctypes.c_void_p(handle) for handle in found]


def ask_runtime() -> Found:
    return ask_cuda() or ask_hip() or ask_level_zero()


def processor() -> Optional[str]:
    """Two partitions of one cluster can differ in nothing else that is recorded."""
    with suppress(OSError), open("/proc/cpuinfo") as stream:
        found = re.search(r"^(?:model name|cpu|CPU part)\s*: (.*)", stream.read(10_000), re.MULTILINE)
        return found.group(1) if found else None
    return None


def describe_rank(wants_gpu: bool) -> Dict[str, Any]:
    rank = int(next((os.environ[name] for name in RANK_VARIABLES if name in os.environ), 0))
    visible = {name: os.environ[name] for name in VISIBLE_VARIABLES if name in os.environ}
    named = next((value for value in visible.values() if value not in ("", "NoDevFiles", "-1")), "")
    found = (ask_runtime() or {"devices": named.split(",") if named else []}) if wants_gpu else {"devices": []}
    devices = found["devices"]
    # PETSc's choice among several: the rank in the whole communicator, modulo their number.
    gpu = devices[rank % len(devices)] if devices else None
    cores = sorted(os.sched_getaffinity(0))
    return dict(
        found, rank=rank, host=os.uname().nodename, cores=cores, gpu=gpu, visible=visible, processor=processor()
    )


def read_ranks(text: str) -> List[Dict[str, Any]]:
    ranks = []
    for piece in text.split(MARK + "{")[1:]:
        try:
            ranks.append(json.JSONDecoder().raw_decode("{" + piece)[0])
        except ValueError:
            continue
    return sorted(ranks, key=lambda rank: rank["rank"])


def fault(text: str, nodes: int, ranks: int, gpus: int) -> Optional[str]:
    """The reason and its detail, or None if every rank is where it should be."""
    found = read_ranks(text)
    if not found:
        return "wrong-placement the launcher started no rank: " + " ".join(text.split())[-400:]
    if len(found) != ranks:
        return f"wrong-rank-count the launcher started {len(found)} ranks, not {ranks}"
    hosts = Counter(rank["host"] for rank in found)
    if len(hosts) != nodes or set(hosts.values()) != {ranks // nodes}:
        return f"wrong-placement asked for {ranks // nodes} ranks on each of {nodes} nodes, got {_tally(hosts)}"
    used = Counter("{} GPU {}".format(rank["host"], rank["gpu"] or "none") for rank in found)
    if gpus and (set(used.values()) != {ranks // gpus} or any(rank["gpu"] is None for rank in found)):
        return f"wrong-placement asked for {ranks // gpus} ranks on each of {gpus} GPUs, got {_tally(used)}"
    return None


def _tally(counts: "Counter[str]") -> str:
    return ", ".join(f"{count} on {place}" for place, count in counts.most_common(8))


def main(arguments: List[str]) -> int:
    if len(arguments) < 4:
        # One write, so that the lines of different ranks do not mix.
        os.write(1, (MARK + json.dumps(describe_rank("--no-gpu" not in arguments)) + "\n").encode())
        return 0
    with open(arguments[0], errors="replace") as stream:
        problem = fault(stream.read(), *map(int, arguments[1:]))
    print(problem or "")
    return 1 if problem else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
