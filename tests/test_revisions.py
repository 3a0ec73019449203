"""A driver's times can change with any module that it imports, so all of them are pinned to its revision."""

import ast
import hashlib

import pytest

from petscsweep.paths import SCRIPTS, script_module

# If a change can alter the driver's times, raise its number in scripts/revisions.py. Then update its entry here.
PINNED = {"ex13": (2, "8e161cfebf88"), "spmm": (1, "0e4baf35bc78"), "arkimex": (1, "14bc744db22c")}


def code_of(text):
    """Without comments, docstrings and layout."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return [(type(node).__name__, [v for field, v in ast.iter_fields(node) if isinstance(v, str | int | float) and field != "is_lazy"]) for node in ast.walk(tree)]  # fmt: skip


def modules_of(driver):
    found = [driver]
    for name in found:
        for node in ast.walk(ast.parse((SCRIPTS / f"{name}.py").read_text())):
            imported = [node.module] if isinstance(node, ast.ImportFrom) else []
            imported += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            found += [other for other in imported if other not in found and (SCRIPTS / f"{other}.py").exists()]
    return sorted(found)


@pytest.mark.parametrize("driver", script_module("revisions").REVISIONS)
def test_a_drivers_code_is_that_of_its_revision(driver):
    code = [code_of((SCRIPTS / f"{name}.py").read_text()) for name in modules_of(driver)]
    digest = hashlib.sha256(repr(code).encode()).hexdigest()[:12]
    assert (script_module("revisions").REVISIONS[driver], digest) == PINNED[driver]


def test_the_guard_sees_code_in_any_module_and_no_comment():
    assert {"driver", "poisson", "plex_order"} <= set(modules_of("ex13"))
    assert code_of('"""Old."""\nx = 1') == code_of('"""New."""\nx = 1  # why') != code_of("x = 2")
