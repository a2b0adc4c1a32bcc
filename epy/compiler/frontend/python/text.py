"""Printing, formatting and raising. The core sends the values, and the host's own Python does the rest."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from epy.compiler import ir
from epy.compiler.bounded_text import formatted
from epy.compiler.descriptions import Description
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.ir import Constant, Function, Operand, Variable
from epy.compiler.request import Request
from epy.machine.values import Tag

Recipe = Callable[[Sequence[Any]], Any]
TEXT: Description = frozenset([Tag.STR])
NAME_OF_CLASS = Request("value", lambda values: values[0].__name__, TEXT)
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


class RequestBuilder:
    """Gathers the values for one request. Literal text never leaves the host."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.operands: list[Operand] = []
        self.shows: list[str] = []  # as in a request

    def operand(self, operand: Operand, shows: str = "") -> Recipe:
        if isinstance(operand, Constant) and not isinstance(operand.value, float | Function):
            return lambda _: operand.value
        position = len(self.operands)
        self.operands.append(operand)
        self.shows.append(shows)
        return lambda values: values[position]

    def parts(self, nodes: Sequence[ast.expr], followed: bool = False, shows: str = "str") -> list[Recipe]:
        """`followed` says that something with effects is evaluated after these nodes."""
        return [
            self._part(node, followed or self.builder.has_effects(nodes[position + 1 :]), shows)
            for position, node in enumerate(nodes)
        ]

    def _part(self, node: ast.expr, followed: bool, shows: str) -> Recipe:
        match node:
            case ast.Constant(str() | bytes() as literal):
                return lambda _: literal
            case ast.JoinedStr(pieces):
                recipes = self.parts(pieces, followed)
                return lambda values: "".join(recipe(values) for recipe in recipes)
            case ast.FormattedValue() if followed:
                return self.operand(f_string(self.builder, node))  # before the value can change
            case ast.FormattedValue(value, conversion, spec):
                shown, layout = self.parts(
                    [value, spec or ast.Constant("")], shows="repr" if conversion in map(ord, "ra") else "str"
                )
                convert = _CONVERSIONS.get(conversion, lambda same: same)
                return lambda values: formatted(convert(shown(values)), layout(values))
            case ast.Attribute(ast.Call(ast.Name("type"), [value]), "__name__") if (
                not self.builder.scope.holder("type")
            ):
                instance = self._part(value, followed, "")
                return lambda values: type(instance(values)).__name__
        operand = self.builder.value(node)
        return self.operand(self.builder.held(operand) if followed else operand, shows)

    def send(self, request: Request) -> Variable:
        return self.builder.op(ir.AskHost(replace(request, shows=tuple(self.shows)), [*self.operands]))


def _applied(function: Callable[..., Any], recipes: Sequence[Recipe]) -> Recipe:
    return lambda values: function(*[recipe(values) for recipe in recipes])


def on_host(
    builder: Builder,
    function: Callable[..., Any],
    args: Sequence[ast.expr | Operand],
    result: Description = TEXT,
    shows: str = "str",
) -> Variable:
    """`function(*args)`, worked out by the host. Operands come before nodes."""
    message = RequestBuilder(builder)
    recipes = [message.operand(arg, shows) for arg in args if not isinstance(arg, ast.expr)]
    recipes += message.parts([arg for arg in args if isinstance(arg, ast.expr)], shows=shows)
    return message.send(Request("value", _applied(function, recipes), result))


def f_string(builder: Builder, node: ast.JoinedStr | ast.FormattedValue) -> Variable:
    return on_host(builder, str, [node])


def _printed(*args: Any) -> str:
    *values, sep, end = args
    for name, given in (("sep", sep), ("end", end)):
        if given is not None and not isinstance(given, str):
            raise TypeError(f"{name} must be None or a string, not {type(given).__name__}")
    return (" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else str(end))


def print_(builder: Builder, values: Sequence[ast.expr], sep: ast.expr, end: ast.expr) -> Variable:
    """The values may be one that is starred."""
    message, is_starred = RequestBuilder(builder), len(values) == 1 and isinstance(values[0], ast.Starred)
    if is_starred:
        parts = message.parts([values[0].value, sep, end], shows="items")  # type: ignore[attr-defined]
        recipe = _applied(lambda items, *rest: _printed(*items, *rest), parts)
    else:
        recipe = _applied(_printed, message.parts([*values, sep, end]))
    return message.send(Request("print", recipe, frozenset([Tag.NONE])))


def raise_(
    builder: Builder,
    exception: Callable[..., BaseException],
    args: Sequence[ast.expr],
    kind: type | None = None,
) -> None:
    message = RequestBuilder(builder)
    message.send(Request("raise", _applied(exception, message.parts(args, shows="any")), raises=kind))
