"""Turns expressions into the targets of assignment and del, or refuses them."""

import ast

from epy.compiler.syntax.places import Refusal

_SINGLE = (ast.Name, ast.Attribute, ast.Subscript)
_DESCRIPTIONS: dict[type, str] = {
    ast.Call: "a function call",
    ast.Compare: "a comparison",
    ast.Constant: "a literal",
    ast.JoinedStr: "an f-string",
    ast.List: "a list",
    ast.Starred: "a starred expression",
    ast.Tuple: "a tuple",
}


class Parenthesized(ast.expr):
    """An expression in parentheses, which `(a) + b` starts at. The finished tree holds none."""

    def __init__(self, value: ast.expr) -> None:
        self.value: ast.expr = ungrouped(value)


def ungrouped(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, Parenthesized) else node


def as_target(node: ast.expr, *, deleting: bool = False) -> ast.expr:
    """`node`, marked in place as something to store to or delete."""
    target = ungrouped(node)
    if isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            as_target(element, deleting=deleting)
    elif isinstance(target, ast.Starred) and not deleting:
        as_target(target.value)
    elif not isinstance(target, _SINGLE):
        raise Refusal(f"cannot {'delete' if deleting else 'assign to'} {_describe(target)}", target)
    target.ctx = ast.Del() if deleting else ast.Store()
    return node


def as_single_target(node: ast.expr, statement: str) -> ast.expr:
    """Like `as_target`, for a `statement` that cannot unpack."""
    target = ungrouped(node)
    if not isinstance(target, _SINGLE):
        raise Refusal(f"{_describe(target)} cannot be the target of {statement}", target)
    return as_target(node)


def as_annotated_target(node: ast.expr) -> ast.expr:
    first = node
    while isinstance(first, ast.Attribute | ast.Subscript | ast.Call):
        first = first.func if isinstance(first, ast.Call) else first.value
    # CPython takes the `(a)` of `(a).b: int` for the whole target, and then refuses the rest.
    if first is not node and isinstance(first, Parenthesized) and isinstance(first.value, _SINGLE):
        raise Refusal("the target of an annotation cannot start with these parentheses", first)
    return as_single_target(node, "an annotation")


def _describe(node: ast.expr) -> str:
    return _DESCRIPTIONS.get(type(node), "this expression")
