"""epy's own functions: those of `epy.parallel`, and the primitives that the prelude is written with."""

import ast
import functools

from epy.compiler import primitives
from epy.compiler.bindings import intrinsic_name
from epy.compiler.ir import Constant, Operand
from epy.compiler.lowering.builder import Builder, Item
from epy.compiler.lowering.table import function
from epy.machine.protocol import REDUCTIONS, Collective
from epy.machine.values import Tag


def _no_arguments(name: str, builder: Builder, /) -> Item:
    return builder.op(name)


def _primitive(name: str, builder: Builder, /, *args: ast.expr) -> Item:
    # The messages of a reduction carry other types than the user's own do.
    return builder.op(name, *builder.values(args), detail="reduce")


for _name, _op in {
    "coreid": "core_id",
    "numcores": "core_count",
    "physical_coreid": "physical_core_id",
}.items():
    function(f"epy.{_name}")(functools.partial(_no_arguments, _op))
for _name, _value in vars(primitives).items():
    if intrinsic_name(_value):
        function(f"epy.{_name}")(functools.partial(_primitive, _name.removeprefix("op_")))


def _sent(builder: Builder, value: Operand, n: Operand | None) -> Operand:
    return builder.call_library("first_items", value, n) if n else value


def _received(builder: Builder, value: Operand, n: Operand | None) -> Operand:
    return builder.call_library("exactly", value, n) if n else value


def _optional(builder: Builder, *nodes: ast.expr | None) -> list[Operand | None]:
    operands = iter(builder.values([node for node in nodes if node]))
    return [next(operands) if node else None for node in nodes]


@function("epy.send")
def _send(builder: Builder, /, data: ast.expr, pid: ast.expr, n: ast.expr | None = None) -> Item:
    value, peer, count = _optional(builder, data, pid, n)
    assert value and peer
    builder.do("send", _sent(builder, value, count), peer, detail="send")
    return Constant(None)


@function("epy.recv")
def _recv(builder: Builder, /, pid: ast.expr, n: ast.expr | None = None) -> Item:
    peer, count = _optional(builder, pid, n)
    assert peer
    return _received(builder, builder.op("receive", peer, detail="send"), count)


@function("epy.sendrecv")
def _sendrecv(
    builder: Builder,
    /,
    data: ast.expr,
    pid: ast.expr,
    n: ast.expr | None = None,
    *,
    source: ast.expr | None = None,
) -> Item:
    value, peer, count, origin = _optional(builder, data, pid, n, source)
    assert value and peer
    sender = builder.by_tag(origin, {Tag.NONE: lambda: peer}, lambda: origin) if origin else peer
    exchanged = builder.op("exchange", _sent(builder, value, count), peer, sender, detail="send")
    return _received(builder, exchanged, count)


@function("epy.probe")
def _probe(builder: Builder, /, pid: ast.expr) -> Item:
    return builder.op("probe", builder.value(pid))


@function("epy.sync")
def _sync(builder: Builder, /) -> Item:
    builder.do("sync", Constant(int(Collective.SYNC)))
    return Constant(None)


@function("epy.bcast")
def _bcast(builder: Builder, /, data: ast.expr, source: ast.expr) -> Item:
    return builder.op("broadcast", *builder.values([data, source]), detail="bcast")


@function("epy.reduce")
def _reduce(builder: Builder, /, data: ast.expr, operator: ast.expr) -> Item:
    value = builder.before(builder.value(data), [operator])
    if isinstance(operator, ast.Constant):
        if operator.value not in REDUCTIONS:
            raise builder.error(f"reduce() takes one of {', '.join(map(repr, REDUCTIONS))}", operator)
        code: Operand = Constant(int(Collective.SUM) + REDUCTIONS.index(operator.value))
    else:
        code = builder.call_library("reduction_code", builder.value(operator))

    def of_items() -> Operand:
        return builder.call_library("reduce_items", value, code)

    return builder.by_tag(
        value, {Tag.LIST: of_items, Tag.ARRAY: of_items}, lambda: builder.op("reduce", value, code)
    )
