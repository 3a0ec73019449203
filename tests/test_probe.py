"""The placement probe, against stand-ins for the runtimes of AMD's and Intel's GPUs."""

import os
import shutil
import subprocess
import sys

import pytest

from petscsweep.paths import SCRIPTS, script_module
from support import require

HIP = r"""
#include <stdio.h>
int hipInit(int flags) { return 0; }
int hipGetDeviceCount(int *count) { *count = 1; return 0; }
int hipDeviceGetPCIBusId(char *text, int size, int device) { snprintf(text, size, "0000:D1:00.0"); return 0; }
int hipDeviceGetName(char *text, int size, int device) { snprintf(text, size, "AMD Instinct MI250X"); return 0; }
"""
# Built on Intel's own header, so that the probe's idea of the structure is checked.
LEVEL_ZERO = r"""
#include <level_zero/ze_api.h>
#include <stdlib.h>
#include <string.h>
#define DRIVER ((ze_driver_handle_t)0x7f0000000001)
ze_result_t zeInit(ze_init_flags_t flags) { return flags != ZE_INIT_FLAG_GPU_ONLY; }
ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *out) { *count = 1; if (out) *out = DRIVER; return 0; }
ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *out) {
  *count = 1;
  if (out) *out = (ze_device_handle_t)driver;
  return driver != DRIVER;
}
ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *properties) {
  if (properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES) strcpy(properties->name, "Intel Max 1550");
  return 0;
}
ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t *pci) {
  pci->address = (ze_pci_address_ext_t){0, 0x18 + atoi(getenv("ZE_AFFINITY_MASK")), 0, 0};
  return pci->stype != ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES || pci->pNext || sizeof *pci != 48;
}
"""


def library(source, path):
    require(shutil.which("cc"), "a C compiler, cc")
    path.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path], input=source, text=True, check=True)


def probe(*wrapper, **env):
    return subprocess.check_output(
        [*wrapper, sys.executable, SCRIPTS / "placement.py"], env=os.environ | env, text=True
    )


@pytest.mark.parametrize(("variable", "folder"), [("LD_LIBRARY_PATH", "lib"), ("ROCM_PATH", ".")])
def test_hip_is_found_without_its_development_package(tmp_path, variable, folder):
    library(HIP, tmp_path / "lib/libamdhip64.so.6")
    (rank,) = script_module("placement").read_ranks(probe(**{variable: str(tmp_path / folder)}))
    assert (rank["vendor"], rank["gpu"], rank["model"]) == ("amd", "0000:d1:00.0", "AMD Instinct MI250X")


def test_a_gpu_that_the_driver_does_not_have_is_no_gpu(tmp_path, monkeypatch):
    library(HIP.replace("flags) { return 0;", "flags) { return 100;"), tmp_path / "lib/libamdhip64.so.6")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "7")
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/dev/kfd")
    assert script_module("placement").describe_rank(wants_gpu=True)["gpu"] is None


def test_intels_tiles_are_told_apart(tmp_path):
    require(os.path.exists("/usr/include/level_zero/ze_api.h"), "Level Zero's header (libze-dev)")
    library(LEVEL_ZERO, tmp_path / "libze_loader.so.1")
    placement, wrapper = (
        script_module("placement"),
        ("bash", SCRIPTS / "bind_gpu.sh", "--intel-tiles=2", "1", "0,1,2,3"),
    )
    ranks = [{"PALS_RANKID": str(n), "PALS_LOCAL_RANKID": str(n), "LD_LIBRARY_PATH": str(tmp_path)} for n in range(4)]
    text = "".join(probe(*wrapper, **env) for env in ranks)
    gpus = ["0000:18:00.0/0.0", "0000:18:00.0/0.1", "0000:19:00.0/1.0", "0000:19:00.0/1.1"]
    assert [rank["gpu"] for rank in placement.read_ranks(text)] == gpus and not placement.fault(text, 1, 4, 4)
    assert placement.read_ranks(text)[0]["model"] == "Intel Max 1550"
    on_one = "".join(probe(ZE_AFFINITY_MASK="0.0", **env) for env in ranks)
    assert "got 4 on" in placement.fault(on_one, 1, 4, 4)
