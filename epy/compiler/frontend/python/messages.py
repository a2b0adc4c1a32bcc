"""The functions of `epy.parallel`."""

import ast
import functools

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.table import function
from epy.compiler.ir import Constant, Operand
from epy.compiler.stdlib import collectives
from epy.machine.protocol import REDUCTIONS, Collective
from epy.machine.values import ARRAYS, Tag


def _no_arguments(opcode: str, builder: Builder, /) -> Item:
    return builder.op(ir.intrinsic(opcode))


for _name, _op in {
    "coreid": "core_id",
    "numcores": "core_count",
    "physical_coreid": "physical_core_id",
}.items():
    function(f"epy.{_name}")(functools.partial(_no_arguments, _op))


def _sent(builder: Builder, value: Operand, n: Operand | None) -> Operand:
    return builder.call_library(collectives.first_items, value, n) if n else value


def _received(builder: Builder, value: Operand, n: Operand | None) -> Operand:
    return builder.call_library(collectives.exactly, value, n) if n else value


def _optional(builder: Builder, *nodes: ast.expr | None) -> list[Operand | None]:
    operands = iter(builder.values([node for node in nodes if node]))
    return [next(operands) if node else None for node in nodes]


@function("epy.send")
def _send(builder: Builder, /, data: ast.expr, pid: ast.expr, n: ast.expr | None = None) -> Item:
    value, peer, count = _optional(builder, data, pid, n)
    assert value and peer
    builder.do(ir.Send(_sent(builder, value, count), peer))
    return Constant(None)


@function("epy.recv")
def _recv(builder: Builder, /, pid: ast.expr, n: ast.expr | None = None) -> Item:
    peer, count = _optional(builder, pid, n)
    assert peer
    return _received(builder, builder.op(ir.Receive(peer)), count)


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
    exchanged = builder.op(ir.SendReceive(_sent(builder, value, count), peer, sender))
    return _received(builder, exchanged, count)


@function("epy.probe")
def _probe(builder: Builder, /, pid: ast.expr) -> Item:
    return builder.op(ir.intrinsic("probe", builder.value(pid)))


@function("epy.sync")
def _sync(builder: Builder, /) -> Item:
    builder.do(ir.intrinsic("sync", Constant(int(Collective.SYNC))))
    return Constant(None)


@function("epy.bcast")
def _bcast(builder: Builder, /, data: ast.expr, source: ast.expr) -> Item:
    value, root = builder.values([data, source])
    return builder.op(ir.Broadcast(value, root))


@function("epy.reduce")
def _reduce(builder: Builder, /, data: ast.expr, operator: ast.expr) -> Item:
    value = builder.before(builder.value(data), [operator])
    if isinstance(operator, ast.Constant):
        if operator.value not in REDUCTIONS:
            raise builder.error(f"reduce() takes one of {', '.join(map(repr, REDUCTIONS))}", operator)
        code: Operand = Constant(int(Collective.SUM) + REDUCTIONS.index(operator.value))
    else:
        code = builder.call_library(collectives.reduction_code, builder.value(operator))

    def of_items() -> Operand:
        return builder.call_library(collectives.reduce_items, value, code)

    return builder.by_tag(
        value,
        {Tag.LIST: of_items, **dict.fromkeys(ARRAYS, of_items)},
        lambda: builder.op(ir.Reduce(value, code)),
    )
