"""Dicts and sets as they are written, and starred expressions."""

import ast
from collections.abc import Sequence

from epy.compiler import ir
from epy.compiler.frontend.python import iteration, table, text
from epy.compiler.frontend.python.builder import Builder, Evaluated
from epy.compiler.ir import Operand, Variable
from epy.compiler.layouts import layout_of
from epy.compiler.stdlib.objects import protocols
from epy.machine.values import Tag


def has_star(nodes: Sequence[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def empty(builder: Builder, kind: type) -> Variable:
    """A dict or a set."""
    result = builder.op(ir.NewRecord(layout_of(kind), []))
    builder.call_method(result, "_empty")
    return result


def dict_of(builder: Builder, node: ast.Dict) -> Variable:
    result = empty(builder, dict)
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            index, item = builder.values([key, value])
            builder.do(ir.SetItem(item, result, [index]))
        else:
            builder.call_method(result, "update", builder.value(value))
    return result


def table_of(builder: Builder, kind: type, entries: dict[int | str, Operand]) -> Variable:
    if kind is not dict:
        return builder.op(ir.Build(Tag.LIST if kind is list else Tag.TUPLE, list(entries.values())))
    result = empty(builder, dict)
    for key, item in entries.items():
        builder.do(ir.SetItem(item, result, [builder.value(ast.Constant(key, lineno=0, col_offset=0))]))
    return result


def set_of(builder: Builder, node: ast.Set | ast.SetComp) -> Variable:
    result = empty(builder, set)

    def add(item: Operand) -> None:
        builder.call_method(result, "add", item)

    if isinstance(node, ast.SetComp):
        iteration.comprehension(builder, node, add)
    for part in node.elts if isinstance(node, ast.Set) else []:
        iteration.each(builder, part.value, add) if isinstance(part, ast.Starred) else add(
            builder.value(part)
        )
    return result


def spread(builder: Builder, nodes: Sequence[ast.expr]) -> Variable:
    """A list of the nodes' values, with the items of those that are starred."""
    result = builder.op(ir.Build(Tag.LIST, []))
    for node in nodes:
        if isinstance(node, ast.Starred):
            iteration.each(builder, node.value, lambda item: builder.do(ir.Append(result, item)))
        else:
            builder.do(ir.Append(result, builder.value(node)))
    return result


def call_by_count(builder: Builder, lowering: table.Lowering, shown: str, call: ast.Call) -> Variable:
    """A call of a built-in with starred arguments, as one for each number of them up to three."""
    items, result, end = spread(builder, call.args), Variable(), ir.BasicBlock()
    length = builder.op(ir.intrinsic("length", items))
    for count in (1, 2, 3):
        if table.mismatch(lowering, shown, ast.Call(call.func, [table.NONE] * count, [])):
            continue
        builder.test(ir.Compare("==", length, ir.Constant(count)), False, other := ir.BasicBlock())
        args = [Evaluated(builder.op(ir.GetItem(items, [ir.Constant(at)])), call) for at in range(count)]
        builder.move(result, builder.built(lowering(builder, *args)))
        builder.jump(end)
        builder.start(other)
    text.raise_(builder, lambda: TypeError(f"{shown}() got the wrong number of arguments"), [])
    builder.start(end)
    return result


def arguments(builder: Builder, call: ast.Call) -> tuple[list[Operand], list[str]]:
    """As in an `ir.Call`. All from the first starred one on are a tuple named "*", and a mapping is named "**"."""
    first = next((at for at, node in enumerate(call.args) if isinstance(node, ast.Starred)), len(call.args))
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    mappings = [keyword.value for keyword in call.keywords if not keyword.arg]
    if first == len(call.args) and not mappings:
        return builder.values([*call.args, *named.values()]), list(named)
    operands, extra = [builder.held(builder.value(node)) for node in call.args[:first]], dict[str, Operand]()
    match call.args[first:]:
        case [ast.Starred(only)]:
            extra["*"] = builder.call_library(
                protocols.as_tuple, builder.held(iteration.as_sequence(builder, only))
            )
        case [_, *_] as rest:
            extra["*"] = builder.op(ir.Copy(spread(builder, rest), Tag.TUPLE))
    extra |= {name: builder.held(builder.value(node)) for name, node in named.items()}
    if mappings:
        extra["**"] = builder.value(mappings[0]) if len(mappings) == 1 else empty(builder, dict)
    for node in mappings if len(mappings) > 1 else []:
        builder.call_library(protocols.add_arguments, extra["**"], builder.value(node))
    return [*operands, *extra.values()], list(extra)
