"""Launch lines, job scripts, packing and cost, with no scheduler present."""

import re
import shlex
from math import prod

import pytest

from petscsweep.machines.site import Layout
from petscsweep.study.ex13 import DEFAULTS, mesh_options
from petscsweep.study.site_file import bundled_sites


def plan(work, site, sweep, *, case=(), **keys):
    work.study(site=site, cases={"ex13": {"sweep": sweep, **dict(case)}}, **keys)
    return work.json("plan", "study.yaml")


def scripts(work):
    work("plan", "study.yaml", "--write", "jobs")
    return [path.read_text() for path in sorted((work.path / "jobs").iterdir())]


def after(words, option):
    return words[words.index(option) + 1]


def numbers(text):
    return [int(part) for part in text.split(",")]


def test_crusher_matches_the_published_line(work):
    sweep = {"nodes": 1, "refine": 6, "backend": "kokkos"}
    (cell,) = plan(work, "crusher", sweep, case={"executable": "ex13", "scaling": "weak"})
    words = cell["command"]
    assert words[0] == "srun" and "-log_view" in words
    assert {"-n8", "-N1", "-c7", "--ntasks-per-gpu=1", "--gpu-bind=closest"} <= set(words[: words.index("ex13")])
    published = shlex.split(
        "-dm_plex_box_faces 2,2,2 -petscpartitioner_simple_process_grid 2,2,2 -dm_plex_box_upper 1,1,1 "
        "-petscpartitioner_simple_node_grid 1,1,1 -dm_refine 6 -dm_mat_type aijkokkos -dm_vec_type kokkos "
        "-pc_type jacobi -use_gpu_aware_mpi true"
    )
    assert [after(words, option) for option in published[::2]] == published[1::2]
    assert (cell["nodes"], cell["ranks"], cell["gpus"], cell["env"]) == (1, 8, 8, {"MPICH_GPU_SUPPORT_ENABLED": "1"})


@pytest.mark.parametrize(
    ("site", "sweep", "start"),
    [
        # Summit's guide gives `-n12 -r6 -a1 -g1` and `-n12 -a2 -g1 -dpacked`. Here each GPU's seven cores are shared out.
        ("summit", {"nodes": 2}, "jsrun -n12 -r6 -a1 -g1 -c7 -bpacked:7 -dpacked --smpiargs=-gpu python3"),
        ("summit", {"nodes": 2, "ranks_per_gpu": 2, "gpu_aware_mpi": "off"}, "jsrun -n12 -r6 -a2 -g1 -c6 -bpacked:3 -dpacked python3"),
        ("lassen", {"gpus": 2}, "jsrun -n2 -r2 -a1 -g1 -c10 -bpacked:10 -dpacked -M -gpu python3"),
        ({"extends": "lassen", "launcher": "lrun"}, {"nodes": 2, "ranks_per_gpu": 2}, "lrun -N2 -T8 -M -gpu python3"),
        ("frontier", {"gpus": 1, "ranks_per_gpu": 2}, "srun -n2 -N1 -c3 --gpus-per-node=1 --ntasks-per-gpu=2 --gpu-bind=single:2"),
        ("perlmutter", {"nodes": 2}, r"srun -n8 -N2 -c16 --ntasks-per-node=4 .*--gpu-bind=none .*bind_gpu.sh 1 3,2,1,0 python3"),
        ({"extends": "lsf", "cores_per_node": 16, "gpus_per_node": 2}, {"nodes": 2, "ranks_per_gpu": 2},
         r"mpiexec -n 8 --map-by ppr:4:node:PE=4 --bind-to core -x OMP_NUM_THREADS .*bind_gpu.sh 2 0,1 python3"),
    ],
)  # fmt: skip
def test_launch_lines(work, site, sweep, start):
    (cell,) = plan(work, site, sweep | {"backend": "cuda"})
    assert re.match(start, " ".join(cell["command"]))


def test_a_cpu_cell_keeps_the_layout_of_its_gpu_twin(work):
    cpu, gpu = (
        cell["command"] for cell in plan(work, "frontier", {"nodes": 2, "ranks_per_gpu": 3, "backend": ["cpu", "hip"]})
    )
    assert cpu[: cpu.index("python3")] == gpu[: gpu.index("python3")]


def test_weak_scaling_grows_the_box_and_ranks_per_gpu_do_not(work):
    cells = plan(work, "frontier", {"nodes": [1, 2, 8, 12], "ranks_per_gpu": [1, 3]}, case={"scaling": "weak"})
    boxes = {1: "1,1,1", 2: "2,1,1", 8: "2,2,2", 12: "3,2,2"}
    for cell in cells:
        words, box = cell["command"], boxes[cell["nodes"]]
        assert after(words, "-dm_plex_box_upper") == after(words, "-petscpartitioner_simple_node_grid") == box
        assert numbers(after(words, "-dm_plex_box_faces")) == [2 * n for n in numbers(box)]
        assert prod(numbers(after(words, "-petscpartitioner_simple_process_grid"))) * cell["nodes"] == cell["ranks"]


@pytest.mark.parametrize("ranks", [2, 3, 16, 24, 56])
def test_the_c_program_gets_the_same_final_mesh_when_the_grid_does_not_divide(ranks):
    options = DEFAULTS | {"-dm_refine": "5"}
    options |= mesh_options(options, Layout(1, ranks, 0, 1, 1), 1, compiled=True)
    early = int(options.get("-dm_refine_pre", 0))
    assert options["-dm_plex_box_faces"] == "2,2,2" and early + int(options["-dm_refine"]) == 5
    assert "-petscpartitioner_simple_process_grid" not in options
    cells = 8 ** (early + 1)
    assert -(-cells // ranks) <= 1.02 * cells / ranks


FRONTIER_SWEEP = {"nodes": [1, 8, 64], "refine": [3, 4, 5, 6], "ranks_per_gpu": [1, 2, 4], "backend": ["hip", "kokkos"]}


@pytest.mark.parametrize("timing", [{"time_limit": "1m"}, {"expected_time": "1m"}])
def test_seventy_two_cells_pack_into_at_most_six_jobs(work, timing):
    cells = plan(work, "frontier", FRONTIER_SWEEP, **timing)
    texts = scripts(work)
    assert len(cells) == 72 and len(texts) == len({cell["job"] for cell in cells}) <= 6
    assert sum(len(re.findall(r"^run \S+ attempt1-run", text, re.MULTILINE)) for text in texts) == 216
    assert sum(text.count(" -log_view_gpu_time") for text in texts) == 72
    assert all(re.search(r"--time=(\S+)", text)[1] <= "02:00:00" for text in texts)


def test_pack_false_gives_a_job_per_cell(work):
    assert len({cell["job"] for cell in plan(work, "frontier", FRONTIER_SWEEP, pack=False)}) == 72


def test_the_stated_cost_is_what_the_scripts_ask_for(work):
    plan(work, "frontier", {"nodes": [2, 8]}, time_limit="10m", account="csc000")
    asked = [
        re.search(r"--nodes=(\d+)\n#SBATCH --time=(\d+):(\d+)(?s:.*)\n#SBATCH --account=csc000", text)
        for text in scripts(work)
    ]
    hours = sum(int(found[1]) * (int(found[2]) + int(found[3]) / 60) for found in asked)
    assert f"6 runs of 2 cells in 2 jobs on frontier: at most {hours:.2f} node-hours" in work("plan", "study.yaml").out


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_study_over_its_budget_is_refused(work, command):
    work.study(site="frontier", max_node_hours=2.5, cases={"ex13": {"sweep": {"nodes": 64}}})
    assert "max_node_hours" in work(command, "study.yaml", status=2).err
    assert not work.results.exists()


def test_a_time_limit_that_no_job_can_hold_is_refused(work):
    work.study(site="frontier", time_limit="3h", cases={"ex13": {"sweep": {"nodes": 1}}})
    assert "02:00:00 that frontier allows" in work("plan", "study.yaml", status=2).err


def test_summit_jobs_ask_for_mps_only_where_ranks_share(work):
    plan(
        work,
        {"extends": "summit", "submit_args": ["-alloc_flags", "smt1"]},
        {"nodes": 2, "ranks_per_gpu": [1, 2]},
        account="abc",
    )
    alone, shared = scripts(work)
    assert "#BSUB -alloc_flags smt1\n" in alone and '#BSUB -alloc_flags "gpumps smt1"\n' in shared
    assert "#BSUB -nnodes 2\n" in alone and "#BSUB -P abc\n" in alone and "#BSUB -R" not in alone


def test_plain_lsf_asks_for_slots_and_gpus(work):
    plan(work, {"extends": "lsf", "cores_per_node": 16, "gpus_per_node": 4}, {"nodes": 2, "ranks_per_gpu": 2})
    (text,) = scripts(work)
    assert (
        '#BSUB -n 32\n#BSUB -R "span[ptile=16]"\n#BSUB -x\n#BSUB -gpu num=4:mode=shared:mps=yes:j_exclusive=yes\n'
        in text
    )


@pytest.mark.parametrize("site", bundled_sites())
def test_every_sites_starter_plans_and_writes_nothing(work, site):
    assert site in work("sites").out
    work("init", "--site", site)
    assert len(work.json("plan", "study.yaml")) >= 4
    assert [path.name for path in work.path.iterdir()] == ["study.yaml"]
    assert "exists already" in work("init", status=2).err


def test_reading_commands_import_neither_snakemake_nor_pandas(work):
    work("init")
    work.env["PYTHONPROFILEIMPORTTIME"] = "1"
    for command in ("plan", "status", "table"):
        assert not re.search(r"\| +(snakemake|pandas|numpy)\b", work(command, "study.yaml").err)
