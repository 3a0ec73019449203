"""Saying a study directly: nested axes, placeholders that compute, and options files."""

import json
import random
import re
import subprocess

import pytest

from building import SOLVER, compile_c
from petscsweep.errors import UserError
from petscsweep.execute.commands import Commands
from petscsweep.study.load import load_study
from petscsweep.study.options_file import read_options_file
from petscsweep.study.placeholders import escaped, fill
from petscsweep.study.space import Branch, count, nearest_point, points, split


@pytest.fixture
def lines(tmp_path):
    """Each cell's arguments, but for the launcher's and the ones that every run has."""

    def launched(top="site: local", **case):
        (tmp_path / "s.yaml").write_text(f"{top}\ncases: {json.dumps({'app': {'command': 'app'} | case})}\n")
        study = load_study(tmp_path / "s.yaml")
        return [" ".join(Commands(study).launch(cell).program[1:-3]) for cell in study.manifest().cells]

    return launched


def test_an_axis_exists_only_under_its_value(lines):
    smoothers = {"-mg_levels_pc_type": {"jacobi": None, "sor": {"-mg_levels_pc_sor_its": [1, 2]}}}
    assert lines(sweep={"ranks": 1, "-pc_type": {"jacobi": None, "gamg": smoothers}, "-ksp_type": "cg"}) == [
        "-pc_type jacobi -ksp_type cg",
        "-pc_type gamg -mg_levels_pc_type jacobi -ksp_type cg",
        "-pc_type gamg -mg_levels_pc_type sor -mg_levels_pc_sor_its 1 -ksp_type cg",
        "-pc_type gamg -mg_levels_pc_type sor -mg_levels_pc_sor_its 2 -ksp_type cg",
    ]


def test_a_tree_is_counted_walked_and_split_alike():
    chance, names = random.Random(14), iter(range(10**6))

    def tree(depth):
        axes = [f"a{next(names)}" for _ in range(chance.randrange(3) if depth else 0)]
        return [[Branch({axis: value}, tree(depth - 1)) for value in range(chance.randint(1, 3))] for axis in axes]

    for factors in (tree(2) for _ in range(60)):
        every = list(points(factors))
        distinct = {frozenset(point.items()) for point in every}
        assert len(distinct) == len(every) == count(factors)
        assert all(nearest_point(factors, point) == point for point in every)
        held = {axis for point in every for axis in point if chance.random() < 0.1}
        assert {frozenset((a | b).items()) for a, rest in split(factors, held) for b in points(rest)} == distinct


@pytest.mark.xdist_group("tutorials")
def test_nested_axes_and_a_computed_grid_make_weak_series(work, tutorials):
    sweep = {"ranks": [1, 2], "-pc_type": {"jacobi": None, "gamg": {"-pc_gamg_threshold": [0, "0.02"]}}}
    options = {f"-da_grid_{side}": f"{{12 * factors(ranks, 3)[{at}]}}" for at, side in enumerate("xyz")}
    case = {"command": [str(tutorials / "ksp45"), "-dm_view"], "scaling": "weak", "options": options, "sweep": sweep}
    work.study(site="local", repeats=1, cases={"app": case})
    work.run()
    rows = work.table()
    assert len(rows) == 6 and all(row["efficiency"] and "unused-option" not in row["findings"] for row in rows)
    for row in rows:
        log = (work.results / "cells" / row["cell"] / "attempt1-run1.out").read_text()
        assert f"M {12 * int(row['ranks'])} N 12 P 12" in log


def test_one_value_under_each_size_stays_in_its_series(work):
    work.study("site: local\ncases:\n  ex13: {sweep: {ranks: {1: {refine: 1}, 8: {refine: 2}}}}")
    assert load_study(work.path / "study.yaml").manifest().cases["ex13"].size_followers == ("refine",)


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{32 * ranks}", "2048"), ("{8 * degree**3}", "216"), ("{ranks / 128}", "0.5"), ("{1e-12 / ranks}", "1.5625e-14"),
        ("{floor(ranks ** (1/3))}", "4"), ("{cbrt(ranks)}x{sqrt(ranks)}", "4x8"), ("{root(ranks, 6)}", "2"),
        ("{round(2.5 * degree / 3)}", "3"), ("{ceil(ranks / degree)}", "22"), ("{log2(ranks)}", "6"), ("{2**20}", "1048576"),
        ("{factors(ranks * degree, 3)}", "8,6,4"), ("{10 * factors(ranks, 2)}", "80,80"), ("{factors(12)[2]}", "2"),
        ("{max(ranks, 100)}", "100"), ("{'a' if degree > 2 else 'b'}", "a"), ("{0.1 * degree}", "0.3"),
        ("{{ranks}}", "{ranks}"), ("{{{ranks}}}", "{64}"), ("${HOME}/${A:-${B}}/{ranks}", "${HOME}/${A:-${B}}/64"),
    ],
)  # fmt: skip
def test_placeholders_compute(lines, text, filled):
    sweep = {"ranks": 64, "-degree": 3}
    assert lines(sweep=sweep, options={"-n": text}) == [f"-n {filled} -degree 3"]
    assert lines(sweep=sweep | {"-n": [text]}) == [f"-degree 3 -n {filled}"]
    assert lines(sweep=sweep, command=["app", text]) == [f"{filled} -degree 3"]


def test_a_shell_variable_in_an_axis_keeps_the_cell_that_0_2_0_made(work):
    work.study(site="local", cases={"app": {"command": "app", "sweep": {"ranks": 1, "-f": ["${SCRATCH}/m.h5"]}}})
    assert work.json("plan", "study.yaml")[0]["cell"].endswith("0a60916cd98f")


def test_any_text_can_be_written_with_doubled_braces():
    chance = random.Random(3)
    for text in ("".join(chance.choices("{}a$ ", k=8)) for _ in range(2000)):
        assert fill(escaped(text), {}) == text


def test_a_drivers_axis_can_be_computed(work):
    work.study(site="local", cases={"arkimex": {"sweep": {"ranks": 4, "grid": "{32 * sqrt(ranks)}"}}})
    assert "-grid 64" in work("plan", "study.yaml").out


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"options": {"-n": "{32 * rank}"}}, r"options.-n: \{rank\} is not an axis; did you mean ranks"),
        ({"options": {"-n": "{32 * ranks"}}, "has a { with no partner"),
        ({"options": {"-n": "32 * ranks}"}}, "has a } with no partner"),
        ({"options": {"-n": "a{3}"}}, "names no axis.*write it twice"),
        ({"options": {"-n": "{a: 1}"}}, "it is no expression"),
        ({"options": {"-n": "{1 / (ranks - 1)}"}}, "at ranks=1: .*divides by zero"),
        ({"options": {"-n": "{sqrt(-2 * ranks)}"}}, "has no value"),
        ({"options": {"-n": "{exp(ranks)}"}}, "is not allowed.*sqrt"),
        ({"options": {"-n": "{factors(ranks, 2)[2]}"}}, "numbered from 0 to 1"),
        ({"options": {"-n": "{10 ** 30 * ranks}"}}, "too large"),
        ({"env": {"A": "{2 * vec_type}"}}, "not a number"),
        ({"inputs": ["{run_dir}/a"]}, "cannot name an input"),
        ({"command": "app {n}", "sweep": {"ranks": 1, "-pc_type": {"a": None, "b": {"n": 1}}}}, "this cell has no n"),
        ({"sweep": {"ranks": 1, "-a_pc_b": 1, "-pc_type": {"a": {"-a_pc_b": 2}}}}, "the axis a_pc_b twice"),
        ({"sweep": {"-pc_type": {"a": {"ranks": 1}, "b": None}}}, "this cell has no ranks"),
        ({"sweep": {"ranks": 1, "-pc_type": {"a": [1, 2]}}}, "the axes that this value brings"),
        ({"command": "app < in.txt"}, "stdin: FILE"),
        ({"command": "app<in.txt"}, "stdin: FILE"),
        ({"command": ["app", ">out.log"]}, "output is kept"),
        ({"command": ["app", "2>&1"]}, "output is kept"),
        ({"command": ["app", "|", "tee"]}, "in a script"),
        ({"prefix": "make && time"}, "in a script"),
        ({"sweep": {"ranks": 1, "build": "old"}}, "unknown axis"),
    ],
)
def test_mistakes_are_refused(lines, case, message):
    with pytest.raises(UserError, match=message):
        lines(**{"sweep": {"ranks": 1}} | case)


def test_a_shells_signs_pass_as_text_inside_an_argument(lines):
    assert lines(command="sh -c 'a <b | c' '>' {2 * ranks}", sweep={"ranks": 1}) == ["-c a <b | c > 2"]
    assert lines(command=["sh", "-c", "a > b", "<xml>"], sweep={"ranks": 1}) == ["-c a > b <xml>"]


def test_a_sites_name_has_any_case(lines):
    assert lines("site: Frontier", sweep={"nodes": 1}) == lines("site: {extends: FRONTIER}", sweep={"nodes": 1})


def test_a_non_breaking_space_is_named_wherever_it_stands(tmp_path):
    clean = (
        "site: local\ncases:\n  app:\n    command: app -n 1\n    sweep: {ranks: [1, 2]}\n    options:\n      -a: b \n"
    )
    for at in (at for at, letter in enumerate(clean) if letter == " "):
        (tmp_path / "s.yaml").write_text(f"{clean[:at]}\N{NO-BREAK SPACE}{clean[at + 1 :]}")
        with pytest.raises(UserError, match=f"s.yaml:{clean.count(chr(10), 0, at) + 1}: .*non-breaking space"):
            load_study(tmp_path / "s.yaml")


OPTIONS_FILES = {
    "plain": '-tol 1e-9 # early\nalias -tol -ksp_rtol\n-flag\n-title "two words"\n-path it\'s\\a\n-KSP_TYPE cg\n-ksp_type gmres\n',
    "nests": "-a 1\n-b 1\n-prefix_push p_\n-options_file plain\n-prefix_pop\n-options_file_yaml bare\n-b 2\n",
    "bare": "a: 5\nb: 6\n",
    "bare:yaml": None,
    "tagged": "---\nksp: {type: cg}\n---\npc_type: jacobi\n",
    "s.json": '{"ksp": {"type": "cg", "rtol": 1e-9}}',
    "s.yml": """
$$anchors: &solver {ksp_type: cg, pc: {type: ilu, factor_levels: 01}}
$$more: !include bare
<<: *solver
flag:
truth: no
faces: [2, 3, 4]
fieldsplit:
  - u: {<<: *solver, ksp_type: preonly}
  - p
  - $$unused: 1
ksp_type: gmres
""",
}


def test_an_options_file_is_read_as_petsc_reads_it(tmp_path, petsc):
    compile_c(petsc, SOLVER, tmp_path / "app", "-DBEFORE=", "-DAFTER=PetscOptionsView(NULL, NULL); return 0")
    for name, text in OPTIONS_FILES.items():
        if text:
            (tmp_path / name).write_text(text)
    for name in OPTIONS_FILES.keys() - {"bare"}:
        shown = subprocess.run(["./app", "-options_file", name], cwd=tmp_path, capture_output=True, text=True).stdout
        table = {key.lower(): value for key, value in re.findall(r"^(-\S+) ?(.*?) ?# \(source", shown, re.MULTILINE)}
        ours = read_options_file(name, tmp_path).options
        assert table and {key.lower(): value or "" for key, value in ours.items()} == table, name


def test_an_alias_also_holds_for_the_studys_own_options(lines, tmp_path):
    (tmp_path / "o").write_text("alias -tol -ksp_rtol\nalias -pc -pc_type\n-tol 1e-9\n")
    given = lines(options_file="o", options={"-tol": "1e-3"}, sweep={"ranks": 1, "-pc": "sor"})
    assert given == ["-ksp_rtol 1e-3 -pc_type sor"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-options_file o", "includes itself"),
        ("alias -a", "o:1: write an alias"),
        ("---\n- a", "o:2: expected a mapping"),
        ("---\na: &x {b: *x}", "over the limit"),
        ("---\n-ksp_type: cg", "with no dash"),
        ("---\na: [", "not valid YAML"),
    ],
)
def test_a_bad_options_file_is_refused(tmp_path, text, message):
    (tmp_path / "o").write_text(text)
    with pytest.raises(UserError, match=message):
        read_options_file("o", tmp_path)
