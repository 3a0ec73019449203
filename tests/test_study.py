"""Study files: what they expand to, and how mistakes are refused."""

import json
import time
from pathlib import Path

import jsonschema
import pytest
import yaml

from petscsweep.errors import UserError
from petscsweep.execute.commands import Commands
from petscsweep.machines.site import Site
from petscsweep.paths import SCHEMAS, SITES, STUDIES
from petscsweep.study.document import read_document
from petscsweep.study.expression import compile_expression
from petscsweep.study.load import load_study
from petscsweep.study.schema import validate
from petscsweep.study.values import duration

CLEAN = """\
site: frontier
repeats: 2
time_limit: 90m
cases:
  ex13:
    sweep:
      nodes: [1, 8]
      refine: [4, 5]
      -pc_type: [jacobi, gamg]
    options:
      -ksp_max_it: 200
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        study = load_study(tmp_path / "s.yaml")
        study.manifest()  # some mistakes show only in the cells
        return study

    return loaded


def case(body, top="site: local", label="ex13"):
    return f"{top}\ncases:\n  {label}: {{{body}}}\n"


def points(study):
    return [tuple(cell.params.values()) for cell in study.manifest().cells]


def ids(study):
    return {cell.id for cell in study.manifest().cells}


def argv(study):
    return Commands(study).launch(study.manifest().cells[0]).argv


def test_product_exclude_and_include(load):
    body = (
        "sweep: {ranks: [1, 2], refine: [1, 2]}, exclude: [refine == 2 and ranks > 1], include: [{ranks: 4, refine: 3}]"
    )
    assert points(load(case(body))) == [(1, 1), (1, 2), (2, 1), (4, 3)]


@pytest.mark.parametrize(
    "body",
    [
        "sweep: {ranks: [1, 2], refine: [3, 4]}, zip: [ranks, refine]",
        "sweep: {ranks: [1, 2], refine: [3, 4]}, zip: [[ranks, refine]]",
        "zip: {ranks: [1, 2], refine: [3, 4]}",
        "sweep: {ranks: [1, 2], refine: [3, 4]}, exclude: [{ranks: 1, refine: 4}, {ranks: 2, refine: [3]}]",
    ],
)
def test_axes_that_move_together(load, body):
    assert points(load(case(body))) == [(1, 3), (2, 4)]


@pytest.mark.parametrize(
    "typed", ["none", "no", "off", "1e-12", "2,2,2", "010", "1.10", "0x1F", "1_000", "12:30", "True"]
)
def test_values_reach_petsc_as_typed(load, typed):
    words = argv(load(f"{CLEAN}      -fixed: {typed}\n".replace("nodes: [1, 8]", f"nodes: 1\n      -swept: {typed}")))
    assert words[words.index("-fixed") + 1] == words[words.index("-swept") + 1] == typed


def test_null_is_a_bare_flag_and_a_list_is_joined(load):
    words = argv(load(f"{CLEAN}      -dm_view:\n      -ksp_set: [1, 2]\n"))
    assert words[words.index("-dm_view") :][:3] == ["-dm_view", "-ksp_set", "1,2"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("repeats: 2", "repeats:\t'2'  # Größe"),
        CLEAN.replace("[1, 8]", "['1', \"8\",]"),
        CLEAN.replace("90m", "01:30:00"),
        CLEAN.replace("90m", "1h 30min"),
        CLEAN.replace("-ksp_max_it", "ksp_max_it").replace("-pc_type", "pc_type"),
        CLEAN.replace("-ksp_max_it", "\N{EN DASH}ksp_max_it"),
        "---\nx-common: &common {-ksp_max_it: 200}\n" + CLEAN.replace("-ksp_max_it: 200", "<<: *common") + "...\n",
        CLEAN.replace("      nodes: [1, 8]\n", "").replace("    options", "      nodes: [8, 1]\n    options"),
    ],
)
def test_a_study_as_people_save_it(load, saved):
    study, clean = load(saved), load(CLEAN)
    assert ids(study) == ids(clean)
    assert (study.cases["ex13"].spec.repeats, study.cases["ex13"].spec.time_limit) == (2, 5400)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("refine", "rank_per_gpu"),
            "s.yaml:8: cases.ex13.sweep.rank_per_gpu: .*did you mean ranks_per_gpu",
        ),
        (CLEAN.replace("repeats", "repeat"), "s.yaml:2: repeat: unknown key; did you mean repeats"),
        (CLEAN.replace("site:", "sight:"), "sight: unknown key"),
        (CLEAN.replace("site: frontier\n", ""), "site: missing"),
        (CLEAN.replace("frontier", "frontire"), "did you mean frontier"),
        (CLEAN + "      -ksp_max_it: 3\n", r"s.yaml:12: .*duplicate key \(also on line 11\)"),
        (CLEAN + "      ksp_max_it: 3\n", "duplicate key"),
        (CLEAN + "      -pc_type: ilu\n", "both pc_type and options set -pc_type"),
        (CLEAN + "      -dm_plex_simplex: 1\n", "cannot honour -dm_plex_simplex 1.*executable:"),
        (CLEAN + "      -log_view: ':out.txt'\n", "remove it"),
        (CLEAN.replace("    sweep", "\tsweep"), "s.yaml:6: .*tab"),
        (CLEAN.replace("90m", "1:30"), "does not say its unit"),
        (CLEAN.replace("90m", "30"), "does not say its unit"),
        (CLEAN.replace("[1, 8]", "1, 8"), r"write a list as \[1, 2, 4\]"),
        (CLEAN.replace("[1, 8]", "[]"), "a list of one or more"),
        (CLEAN.replace("repeats: 2", "repeats: 0"), "expected a whole number from 1"),
        ("# Größe\n".encode("latin-1") + CLEAN.encode(), "s.yaml:1: not UTF-8"),
        ("", "is empty"),
        ("```yaml\n" + CLEAN, "Markdown fence"),
        ("- a list", "expected a study"),
        (CLEAN + "---\n" + CLEAN, "several YAML documents"),
        ("name: ../../elsewhere\n" + CLEAN, "cannot name a folder"),
        ("name: ..\n" + CLEAN, "cannot name a folder"),
        ("account: a b\n" + CLEAN, "one word"),
        (case("sweep: {nodes: 1, ranks: 2}"), "give one of nodes, gpus or ranks; found nodes and ranks"),
        (case("sweep: {ranks: 1, backend: cdua}"), "did you mean cuda"),
        (case("sweep: {ranks: [1, 2], refine: [1]}, zip: [ranks, refine]"), "ranks has 2, refine has 1"),
        (case("sweep: {ranks: 1}, exclude: [backend == cpu]"), "write 'cpu' in quotes"),
        (case("sweep: {ranks: 1}, exclude: [ranks == 1]"), "leaves no cell"),
        (case("sweep: {ranks: [1, 2]}, include: [{refine: 1}]"), "say which ranks"),
        (case("sweep: {ranks: 1}", label="ex31"), "did you mean ex13"),
        (case("command: [a, '{sise}'], sweep: {ranks: 1}", label="mine"), "{sise} is not an axis"),
        (case("sweep: {ranks: 1, matrix: 'poison:8'}", label="spmm"), "poisson:N"),
        (case("sweep: {ranks: 1, -dm_plex_box_faces: ['2.5,2,2']}"), "each must be a whole number"),
        (case("sweep: {ranks: 1, -dm_plex_box_upper: ['1,0,1']}"), "above the lower corner, 0,0,0"),
        (case("sweep: {ranks: 1, -dm_plex_box_faces: ['4,1,4'], -potential_petscspace_degree: 1}"), "no interior"),
        (case("sweep: {gpus: 1}"), "has no GPUs"),
        (case("sweep: {nodes: 1}", "site: slurm"), "needs cores_per_node"),
        (case("sweep: {nodes: 1, ranks_per_gpu: 8}", "site: frontier"), "8 cores per GPU.*56 cores / 8 GPUs = 7"),
        (case("sweep: {gpus: 9}", "site: frontier"), "9 / 2 = 4.5 is not whole; try 8 or 10"),
        (case("sweep: {nodes: 200}", "site: crusher"), "more than the 160"),
        (case("sweep: {ranks: 8, backend: hip}", "site: frontier"), "a GPU backend needs GPUs"),
        (case("sweep: {ranks: 1}", "site: {extends: local, gpu_per_node: 1}"), "site.gpu_per_node: .*gpus_per_node"),
    ],
)
def test_mistakes_are_refused(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


BOMB = "x-a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"x-a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)
)
HUGE = ", ".join(f"-option{n}: {list(range(100))}" for n in range(6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB + CLEAN, "aliases expand to more than"),
        ("x-deep: " + "[" * 100 + "]" * 100, "levels deep"),
        (case(f"sweep: {{ranks: 1, {HUGE}}}"), "1,000,000,000,000 cells .* over the limit"),
        (case("sweep: {ranks: 1}, exclude: ['9 ** 9 ** 9 ** 9 > 1']"), "too large a number"),
        (case(f"sweep: {{ranks: 1}}, exclude: ['{'1 + ' * 450}1']"), "more than the limit"),
        (case("sweep: {ranks: 1}, exclude: ['__import__(\"os\").getpid()']"), "is not allowed"),
    ],
    ids=["aliases", "nesting", "cells", "power", "terms", "call"],
)
def test_runaway_input_is_refused_before_it_is_expanded(load, text, message):
    start = time.process_time()
    with pytest.raises(UserError, match=message):
        load(text)
    assert time.process_time() - start < 20  # expanding any of these would take years


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("refine == 6 and backend == 'cpu'", True),
        ("4 < refine <= 5", False),
        ("backend in ['hip', 'cpu'] and not refine % 2", True),
        ("rtol == 1e-12 and rtol < 1e-6", True),
        ("refine == '6'", True),
        ("absent > 1 or absent == 1", False),
        ("'pu' in backend", True),
        ("refine ** 2 - 6 == 30", True),
    ],
)
def test_expressions(text, expected):
    variables = {"refine": 6, "backend": "cpu", "rtol": "1e-12"}
    assert compile_expression(text, [*variables, "absent"])(variables) is expected


@pytest.mark.parametrize(("text", "seconds"), [("45s", 45), ("1.5h", 5400), ("1-00:00:10", 86410), ("2 minutes", 120)])
def test_durations(text, seconds):
    assert duration(text) == seconds


def test_identity_follows_what_a_cell_computes(load):
    clean = ids(load(CLEAN))
    assert ids(load("account: other\nname: other\n" + CLEAN.replace("90m", "5m").replace(": 2\n", ": 7\n"))) == clean
    assert ids(load(CLEAN.replace("[4, 5]", "[3, 4, 5]"))) > clean
    assert ids(load(CLEAN.replace("200", "201"))).isdisjoint(clean)
    assert ids(load(CLEAN + "    env: {A: b}\n")).isdisjoint(clean)


def test_identity_is_the_same_in_every_release(load):
    # Stored results are found by these hashes. Changing them needs a migration.
    assert min(ids(load(CLEAN))) == "ex13-nodes1-gamg-refine4-05bb218027c8"
    assert ids(load(case("sweep: {ranks: 2}", label="spmm"))) == {"spmm-ranks2-c5c37bd0a09e"}


def test_an_options_file_is_read_into_the_launch_line(load, tmp_path):
    (tmp_path / "opts").write_text(
        "-ksp_type gmres # why\r\n-prefix_push sub_\n-shift -1.5 -flag\n-prefix_pop\n-ksp_max_it 7"
    )
    line = " ".join(argv(load(CLEAN + "    options_file: opts\n")))
    assert "-ksp_type gmres" in line and "-sub_shift -1.5 -sub_flag -ksp_max_it 200" in line


def test_a_named_backend_and_a_site_file(load, tmp_path):
    (tmp_path / "ours.yaml").write_text("extends: slurm\ncores_per_node: 16\ngpus_per_node: 4\npython: env/python\n")
    study = load(
        case("sweep: {gpus: 2, backend: sell}", "site: ours.yaml\nbackends: {sell: {vec: cuda, mat: sellcuda}}")
    )
    assert "-dm_vec_type cuda -dm_mat_type sellcuda" in " ".join(argv(study))
    assert str(tmp_path / "env/python") in argv(study) and study.manifest().cells[0].on_gpu


@pytest.mark.parametrize("path", sorted(SITES.glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_sites_follow_the_schema(path):
    document = read_document(path)
    validate(document, "site", document.data)
    assert document.data["name"] == path.stem and (path.stem == "local" or document.data["source"])


def test_the_site_schema_and_record_have_the_same_keys():
    keys = json.loads((SCHEMAS / "site.schema.json").read_text())["properties"]
    assert {*keys, "has_queue", "is_this_machine", "has_mps", "fixed_wall_time"} == {"extends", *Site.__struct_fields__}


@pytest.mark.parametrize(
    ("site", "bookkeeping", "hardware"),
    [
        ("frontier", ["--qos", "debug", "--mail-user=a", "-t", "5"], ["-C", "nvme"]),
        ("summit", ["-q", "debug"], ["-m", "a"]),
    ],
)
def test_only_submit_arguments_that_choose_hardware_can_make_a_cell_stale(load, site, bookkeeping, hardware):
    def settings(arguments):
        study = load(case("sweep: {nodes: 1}", f"site: {{extends: {site}, submit_args: {json.dumps(arguments)}}}"))
        return study.manifest().cases["ex13"].settings

    assert settings([]) == settings(bookkeeping) != settings(hardware) == settings(bookkeeping + hardware)


@pytest.mark.parametrize("path", sorted(STUDIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_an_editor_accepts_the_bundled_studies(path):
    schema = json.loads((SCHEMAS / "study.schema.json").read_text())
    schema["properties"]["site"] = json.loads(Path(SCHEMAS, schema["properties"]["site"]["$ref"]).read_text())
    assert list(jsonschema.Draft202012Validator(schema).iter_errors(yaml.safe_load(path.read_text()))) == []
