"""Finds the variables that the iterations of a `prange` loop only combine into."""

import ast
from collections import Counter, defaultdict

from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.scopes import HostObject
from epy.compiler.ir import Variable

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "add", ast.Mult: "multiply", ast.BitOr: "either", ast.BitAnd: "both",
}  # fmt: skip


def _is(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _update(builder: Builder, node: ast.AST) -> tuple[ast.Name, str, int] | None:
    """The variable that it combines something into, the function of `teamwork` for that, and how often it names it."""
    match node:
        case ast.AugAssign(ast.Name() as target, operator) if type(operator) in _OPERATORS:
            return target, _OPERATORS[type(operator)], 1
        case ast.Assign([ast.Name(name) as target], ast.BinOp(left, operator, right)) if (
            type(operator) in _OPERATORS
        ):
            if _is(left, name) or (_is(right, name) and not isinstance(operator, ast.Sub)):
                return target, _OPERATORS[type(operator)], 2
        case ast.Assign([ast.Name(name) as target], ast.Call(ast.Name() as called, arguments, [])) if (
            arguments[1:]
        ):
            meaning = builder.meaning(called)
            if (
                isinstance(meaning, HostObject)
                and meaning.value in (min, max)
                and any(_is(a, name) for a in arguments)
            ):
                return target, "least" if meaning.value is min else "greatest", 2
        case ast.If(ast.Compare(left, [order], [right]), [ast.Assign([ast.Name(name) as target], value)], []):
            is_swapped = _is(left, name)
            new, old = (right, left) if is_swapped else (left, right)
            if _is(old, name) and ast.dump(new) == ast.dump(value) and isinstance(order, ast.Lt | ast.Gt):
                return target, "least" if isinstance(order, ast.Lt) != is_swapped else "greatest", 2
    return None


def reductions_in(builder: Builder, body: list[ast.stmt]) -> dict[Variable, str]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    others = Counter(
        node.id for node in nodes if isinstance(node, ast.Name)
    )  # mentions, but for those in updates
    ways = defaultdict[str, set[str]](set)
    targets = {}
    for target, way, mentions in filter(None, (_update(builder, node) for node in nodes)):
        others[target.id] -= mentions
        ways[target.id].add(way)
        targets[target.id] = builder.meaning(target)
    return {
        variable: ways[name].pop()
        for name, variable in targets.items()
        if isinstance(variable, Variable) and not others[name] and len(ways[name]) == 1
    }
