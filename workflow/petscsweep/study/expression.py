"""The small language of `exclude`, `unknowns`, `--where` and placeholders: comparisons, logic and arithmetic."""

import ast
import operator
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

from petscsweep.errors import UserError, nearest_word, suggest
from petscsweep.model.cells import Cell, as_text, axis_names, typed
from petscsweep.study.arithmetic import FUNCTIONS, tidy

MAX_LENGTH = 2000
MAX_NODES = 400
BUILT_IN_NAMES = ("case", "cell", "nodes", "ranks", "gpus")

Expression = Callable[[Mapping[str, Any]], Any]

_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise UserError(f"the expression is longer than the limit of {MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.strip().splitlines()), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        example = "refine == 6 and backend == 'cpu'"
        raise UserError(f"cannot read {text!r}; compare with == and quote text, as in: {example}") from None
    if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > MAX_NODES:
        raise UserError(f"the expression has more than the limit of {MAX_NODES} terms")
    return tree


def names_in(text: str) -> tuple[str, ...]:
    nodes = list(ast.walk(_parse(text)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = (node.id for node in nodes if isinstance(node, ast.Name) and node not in called)
    return tuple(name for name in dict.fromkeys(names) if name not in _CONSTANTS)


def compile_expression(text: str, names: Collection[str]) -> Expression:
    tree = _parse(text)
    if isinstance(tree, ast.Constant) and isinstance(tree.value, str):  # quoted once too often, and so always true
        return compile_expression(tree.value, names)
    evaluate = _compile(tree, names)

    def guarded(variables: Mapping[str, Any]) -> Any:
        try:
            return evaluate(variables)
        except ArithmeticError as error:
            cause = "divides by zero" if isinstance(error, ZeroDivisionError) else "gives too large a number"
            raise UserError(f"{text!r} {cause}") from None
        except ValueError as error:
            raise UserError(f"{text!r} has no value: {error}") from None

    return guarded


def select(cells: list[Cell], where: str | None, given_as: str = "--where") -> list[Cell]:
    if where is None:
        return cells
    try:
        matches = compile_expression(where, {*axis_names(cells), *BUILT_IN_NAMES})
        chosen = [cell for cell in cells if matches(cell.variables())]
    except UserError as error:
        raise UserError(f"{given_as}: {error}") from None
    if not chosen:
        raise UserError(f"{given_as}: no cell matches {where!r}; `petscsweep status` lists the cells")
    return chosen


def _compile(node: ast.expr, names: Collection[str]) -> Expression:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            constant = typed(value) if isinstance(value, str) else value
            return lambda _: constant
        case ast.Name(id=name) if name in names:
            return lambda variables: variables.get(name)
        case ast.Name(id=name) if name in _CONSTANTS:
            return lambda _: _CONSTANTS[name]
        case ast.Name(id=name):
            quote = "" if nearest_word(name, names) else f"if it is a value, write '{name}' in quotes; else "
            raise UserError(f"{name} is not an axis; {quote}{suggest(name, names)}")
        case ast.BoolOp(op=op, values=values):
            parts = [_compile(value, names) for value in values]
            combine = all if isinstance(op, ast.And) else any
            return lambda variables: combine(part(variables) for part in parts)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = _compile(operand, names)
            return lambda variables: not inner(variables)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Name(id=name)):
            raise UserError(f"write {name} without its dash")
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _compile(ast.BinOp(ast.Constant(0), ast.Sub(), operand), names)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _arithmetic(_ARITHMETIC[type(op)], _compile(left, names), _compile(right, names))
        case ast.Compare(left=left, ops=ops, comparators=others):
            links = [_comparison(*link, names) for link in zip([left, *others], ops, others, strict=False)]
            return links[0] if len(links) == 1 else lambda variables: all(link(variables) for link in links)
        case ast.IfExp(test=test, body=body, orelse=orelse):
            condition, first, second = (_compile(part, names) for part in (test, body, orelse))
            return lambda variables: first(variables) if condition(variables) else second(variables)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            return _call(name, [_compile(argument, names) for argument in arguments])
        case ast.Subscript(value=ast.Call(func=ast.Name(id="factors")) as call, slice=ast.Constant(value=int(index))):
            return _item(_compile(call, names), index)
    raise UserError(
        f"{ast.unparse(node)!r} is not allowed; use axes, values, comparisons, and, or, not, in, "
        f"arithmetic and the functions {', '.join(FUNCTIONS)}"
    )


def _call(name: str, arguments: list[Expression]) -> Expression:
    function, counts = FUNCTIONS[name]
    if len(arguments) not in counts:
        raise UserError(f"{name} does not take {len(arguments)} argument(s)")

    def evaluate(variables: Mapping[str, Any]) -> Any:
        numbers = [_number(argument(variables)) for argument in arguments]
        known = [tidy(number) for number in numbers if number is not None]
        if len(known) < len(numbers):
            return None
        result = function(*known)
        return tidy(result) if isinstance(result, float) else result

    return evaluate


def _item(factors: Expression, index: int) -> Expression:
    def evaluate(variables: Mapping[str, Any]) -> Any:
        found = factors(variables)
        if found and index >= len(found):
            raise ValueError(f"its factors are numbered from 0 to {len(found) - 1}")
        return found and found[index]

    return evaluate


def _arithmetic(apply: Callable[[float, float], Any], left: Expression, right: Expression) -> Expression:
    def combine(first: Any, second: Any) -> Any:
        if isinstance(first, tuple):  # of `factors`, each of which is taken in turn
            return tuple(combine(each, second) for each in first)
        if isinstance(second, tuple):
            return tuple(combine(first, each) for each in second)
        # Floats overflow at once, where integers would grow without bound.
        a, b = _number(first), _number(second)
        return None if a is None or b is None else _number(apply(a, b))

    return lambda variables: combine(left(variables), right(variables))


def _comparison(first: ast.expr, op: ast.cmpop, second: ast.expr, names: Collection[str]) -> Expression:
    left = _compile(first, names)
    wanted = isinstance(op, ast.Eq | ast.In)
    if isinstance(op, ast.In | ast.NotIn) and isinstance(second, ast.List | ast.Tuple | ast.Set):
        items = [_compile(item, names) for item in second.elts]
        return lambda given: any(_equal(left(given), item(given)) for item in items) == wanted
    right = _compile(second, names)
    if isinstance(op, ast.In | ast.NotIn):
        return lambda given: (as_text(left(given)) in as_text(right(given))) == wanted
    if isinstance(op, ast.Eq | ast.NotEq):
        return lambda given: _equal(left(given), right(given)) == wanted
    if type(op) not in _ORDER:
        raise UserError("write == or != in place of `is`")

    def ordered(variables: Mapping[str, Any]) -> bool:
        a, b = _number(left(variables)), _number(right(variables))
        return a is not None and b is not None and _ORDER[type(op)](a, b)

    return ordered


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, str) != isinstance(b, str) and a is not None and b is not None:
        return _number(a) == _number(b)
    return bool(a == b)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except TypeError, ValueError:
        return None
