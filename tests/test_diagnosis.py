"""Each finding on a real example, and none on healthy runs."""

import pytest

from petsc_printer import row
from petscsweep import read_log
from petscsweep.measure.diagnoses import DIAGNOSES
from support import DATA, SHARED_LOGS, needs_shared_logs

H200 = DATA / "h200"


def warnings(path):
    return [finding for finding in read_log(path).findings if finding.severity == "warning"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ex13_cuda_refine5_ranks1", {}),
        ("spmm_cuda_ranks1", {"unused-option": None}),
        ("spmm_cuda_ranks2", {"gpu-copies": "MatMatMultNum", "unused-option": None}),
        ("arkimex_cuda_adapt_none", {"gpu-copies": "TSJacobianEval", "unused-option": None}),
        ("ex13_cuda_refine2_ranks1", {"latency-bound": "VecAXPY"}),
        ("ex13_cuda_refine4_ranks1_untimed", {"gpu-untimed": None}),
        ("spmm_cuda_ranks1_untimed", {"gpu-untimed": "MatMatMultNum", "unused-option": None}),
        ("ex13_cuda_refine4_ranks4", {"no-gpu-aware-mpi": "VecScatterBegin", "comm-bound": "VecTDot"}),
        ("ex13_cpu_refine4_ranks8", {"unused-option": None, "imbalance": "VecScatterEnd"}),
    ],
)
def test_runs_on_an_h200(name, expected):
    found = warnings(H200 / f"{name}.txt")
    assert {finding.code: finding.event for finding in found} == expected and len(found) == len(expected)


def edited(start, old, new):
    """A healthy H200 log, changed in the last line that starts so. It stands for a fault that no run there had."""
    text = (H200 / "ex13_cuda_refine5_ranks1.txt").read_text()
    at = text.rindex(f"\n{start}")
    return text[:at] + text[at:].replace(old, new, 1)


DEBUG_BANNER = "      #   This code was compiled with a debugging option.      #\n"
UPLOAD = row("MatCUSPARSCopyTo", 1, 0.1, gpu=(0, 1, 1540, 0, 0, 0))
# code -> a log, and what the finding says of it
EXAMPLES = {
    "gpu-copies": ((H200 / "spmm_cuda_ranks2.txt").read_text(), "copies 32 MB from GPU to host on each of its 20 calls"),
    "comm-bound": ((H200 / "ex13_cuda_refine4_ranks4.txt").read_text(), "most of it in VecTDot"),
    "no-gpu-aware-mpi": ((H200 / "ex13_cuda_refine4_ranks4.txt").read_text(), "the halo goes through host memory"),
    "imbalance": ((H200 / "ex13_cpu_refine4_ranks8.txt").read_text(), "as long on the slowest rank"),
    "unused-option": ((H200 / "ex13_cpu_refine4_ranks8.txt").read_text(), "-dm_vec_typ"),
    "latency-bound": ((H200 / "ex13_cuda_refine2_ranks1.txt").read_text(), "mostly launch latency"),
    "gpu-untimed": ((H200 / "ex13_cuda_refine4_ranks1_untimed.txt").read_text(), "-log_view_gpu_time"),
    "cpu-fallback": (edited("MatMult ", "0.00e+00 100", "0.00e+00  5"), "MatMult does 5% of its flop on the GPU"),
    "kernel-anomaly": (edited("VecAXPY ", "225686", " 22568"), "VecAXPY moves 271 GB/s on the GPU, 0.10 of VecPointwiseMult"),
    "no-warmup": (edited("VecAYPX", "VecAYPX", f"{UPLOAD}\nVecAYPX"), "1,540 MB to the GPU"),
    "debug-build": (edited("Event   ", "Event", f"{DEBUG_BANNER}Event"), "--with-debugging=0"),
}  # fmt: skip


@pytest.mark.parametrize("code", EXAMPLES)
def test_each_diagnosis_on_the_projects_own_logs(tmp_path, code):
    text, words = EXAMPLES[code]
    (tmp_path / "run.log").write_text(text)
    assert [words in finding.message for finding in warnings(tmp_path / "run.log") if finding.code == code] == [True]


def test_every_diagnosis_has_an_example():
    assert {diagnosis.__name__.replace("_", "-") for diagnosis in DIAGNOSES} == EXAMPLES.keys()


def test_a_misspelt_option_gets_a_suggestion():
    assert "-dm_vec_typ (did you mean -dm_vec_type?)" in warnings(H200 / "ex13_cpu_refine4_ranks8.txt")[-1].message


def test_sharing_shows_only_beside_a_sibling(work):
    one, four = (H200 / f"ex13_cuda_refine4_ranks{ranks}.txt" for ranks in (1, 4))
    (sharing,) = (finding for finding in work.json("diagnose", one, four) if finding["code"] == "gpu-sharing")
    assert sharing["file"] == str(four) and "2.6 s on 4 ranks, 24.9 times its 0.104 s on 1" in sharing["message"]
    assert "gpu-sharing" not in work("diagnose", four).out


@needs_shared_logs
@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("threads/lassen_spmm_nlpkkt200.html", "gpu-copies", "MatMatMultNum copies 2,080 MB from GPU to host on each of its 20 calls, which takes 6%"),
        ("threads/lassen_spmm_arabic.html", "gpu-copies", "30 calls, which takes 28%"),
        ("threads/lassen_spmm_nlpkkt200.html", "cpu-fallback", "MatMatMultNum does 5% of its flop on the GPU"),
        ("threads/lassen_spmm_arabic.html", "cpu-fallback", None),
        ("threads/crusher_1rank_one_line.txt", "kernel-anomaly", "VecAXPY moves 176 GB/s on the GPU, 0.21 of VecAYPX"),
        ("threads/crusher_8ranks_quoted.html", "comm-bound", "Halo exchange takes 16%"),
        ("threads/lassen_spmm_nlpkkt200.html", "comm-bound", "2.1 GB"),
        ("threads/crusher_wrapped_rows.html", "imbalance", "VecScatterEnd takes 7.0 times"),
        ("public/rdycore_perlmutter_cuda_1node.log", "no-gpu-aware-mpi", "GPU-aware MPI"),
        ("public/rdycore_perlmutter_cuda_2node.log", "no-gpu-aware-mpi", "GPU-aware MPI"),
        ("public/rdycore_perlmutter_cuda_4node.log", "no-gpu-aware-mpi", "GPU-aware MPI"),
        ("public/rdycore_perlmutter_cudabuild_cpurun.log", "cpu-fallback", None),
        ("threads/lassen_spmm_arabic.html", "no-warmup", "6,710 MB to the GPU"),
        ("threads/lassen_spmm_nlpkkt200.html", "no-warmup", None),
        ("public/amgx_361_debug.txt", "debug-build", "--with-debugging=0"),
    ],
)  # fmt: skip
def test_what_experts_found_in_public_logs(name, code, words):
    messages = [finding.message for finding in warnings(SHARED_LOGS / name) if finding.code == code]
    assert [words in message for message in messages] == [True] if words else not messages


@needs_shared_logs
def test_findings_come_costliest_first():
    codes = [finding.code for finding in warnings(SHARED_LOGS / "threads/lassen_spmm_nlpkkt200.html")]
    assert codes == ["cpu-fallback", "comm-bound", "gpu-copies"]
