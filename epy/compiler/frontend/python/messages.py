"""The functions of `epy.parallel`, and the clock."""

import ast
import functools
from collections.abc import Callable

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.numerics import as_pythons_float
from epy.compiler.frontend.python.table import function
from epy.compiler.ir import Constant, Operand
from epy.compiler.stdlib import collectives, wide
from epy.compiler.width import is_64_bit
from epy.machine.faults import Fault
from epy.machine.protocol import REDUCTIONS, Collective
from epy.machine.values import ARRAYS, Tag


def _no_arguments(opcode: str, builder: Builder, /) -> Item:
    return builder.op(ir.intrinsic(opcode))


for _name, _op in {
    "coreid": "core_id",
    "numcores": "core_count",
    "physical_coreid": "physical_core_id",
    "cycles": "cycles",
}.items():
    function(f"epy.{_name}")(functools.partial(_no_arguments, _op))


@function("time.perf_counter")
def _perf_counter(builder: Builder, /) -> Item:
    return as_pythons_float(builder, builder.op(ir.intrinsic("seconds")))


@function("time.sleep")
def _sleep(builder: Builder, seconds: ast.expr, /) -> Item:
    length = builder.value(seconds)
    return builder.primitive(
        ir.intrinsic("sleep", builder.op(ir.Convert("float32", length)) if is_64_bit() else length)
    )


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


def _with_out(builder: Builder, out: Operand | None, receive: Callable[[Operand], Operand]) -> Operand:
    """The instructions write only to contiguous arrays, so a strided view gets its items by way of a copy."""
    if out is None:
        return receive(Constant(None))

    def into_array() -> Operand:
        receive(out)
        return out

    def into_view() -> Operand:
        receive(copy := builder.op(ir.Copy(out)))
        builder.do(ir.AssignArray(out, copy))
        return out

    builder.require(out, {Tag.NONE, *ARRAYS}, Fault.OUT_NOT_AN_ARRAY)
    return builder.by_tag(out, {Tag.NONE: lambda: receive(Constant(None)), Tag.VIEW: into_view}, into_array)


@function("epy.recv")
def _recv(
    builder: Builder, /, pid: ast.expr, n: ast.expr | None = None, *, out: ast.expr | None = None
) -> Item:
    peer, count, target = _optional(builder, pid, n, out)
    assert peer
    return _received(
        builder, _with_out(builder, target, lambda into: builder.op(ir.Receive(peer, into))), count
    )


@function("epy.recv_any")
def _recv_any(builder: Builder, /, *, out: ast.expr | None = None) -> Item:
    (target,) = _optional(builder, out)
    source = builder.op(ir.intrinsic("await_any"))
    return [source, _with_out(builder, target, lambda into: builder.op(ir.Receive(source, into)))]


@function("epy.sendrecv")
def _sendrecv(
    builder: Builder,
    /,
    data: ast.expr,
    pid: ast.expr,
    n: ast.expr | None = None,
    *,
    source: ast.expr | None = None,
    out: ast.expr | None = None,
) -> Item:
    value, peer, count, origin, target = _optional(builder, data, pid, n, source, out)
    assert value and peer
    sender = builder.by_tag(origin, {Tag.NONE: lambda: peer}, lambda: origin) if origin else peer
    sent = _sent(builder, value, count)
    exchanged = _with_out(builder, target, lambda into: builder.op(ir.SendReceive(sent, peer, sender, into)))
    return _received(builder, exchanged, count)


@function("epy.probe")
def _probe(builder: Builder, /, pid: ast.expr) -> Item:
    return builder.op(ir.intrinsic("probe", builder.value(pid)))


@function("epy.sync")
def _sync(builder: Builder, /) -> Item:
    builder.do(ir.intrinsic("sync", Constant(int(Collective.SYNC))))
    return Constant(None)


@function("epy.bcast")
def _bcast(builder: Builder, /, data: ast.expr, source: ast.expr, *, out: ast.expr | None = None) -> Item:
    value, root, target = _optional(builder, data, source, out)
    assert value and root
    return _with_out(builder, target, lambda into: builder.op(ir.Broadcast(value, root, into)))


def _array_or(
    builder: Builder,
    value: Operand,
    out: Operand | None,
    of_array: Callable[[Operand], ir.Operation],
    otherwise: Callable[[], Operand],
) -> Operand:
    """For a collective that takes an `out` only with an array."""

    def of_other() -> Operand:
        if out:
            builder.require(out, {Tag.NONE, *ARRAYS}, Fault.OUT_NOT_AN_ARRAY)
            with builder.if_tag(out, *ARRAYS):
                builder.require(value, ARRAYS, Fault.OUT_NEEDS_ARRAY)
        return otherwise()

    return builder.by_tag(
        value, {ARRAYS: lambda: _with_out(builder, out, lambda into: builder.op(of_array(into)))}, of_other
    )


@function("epy.allgather")
def _allgather(builder: Builder, /, data: ast.expr, *, out: ast.expr | None = None) -> Item:
    value, target = _optional(builder, data, out)
    assert value

    def as_list() -> Operand:
        scalars = builder.op(ir.GatherScalars(value))
        one_by_one = functools.partial(builder.call_library, collectives.gather_one_by_one, value)
        return builder.by_tag(scalars, {Tag.NONE: one_by_one}, lambda: scalars)

    return _array_or(builder, value, target, functools.partial(ir.GatherArrays, value), as_list)


def _reduction_code(builder: Builder, operator: ast.expr) -> Operand:
    if isinstance(operator, ast.Constant):
        if operator.value not in REDUCTIONS:
            raise builder.error(f"reduce() takes one of {', '.join(map(repr, REDUCTIONS))}", operator)
        return Constant(int(Collective.SUM) + REDUCTIONS.index(operator.value))
    name, known = builder.value(operator), ir.BasicBlock()
    code = builder.op(ir.intrinsic("reduction_code", name))
    builder.test(ir.Truth(code), True, known)
    builder.call_library(collectives.refuse_operator, name)
    builder.start(known)
    return code


def _reduced(
    builder: Builder, value: Operand, code: Operand, out: Operand | None, takes_tuple: bool
) -> Operand:
    cases: dict[Tag, Callable[[], Operand]] = {Tag.LIST: lambda: builder.op(ir.ReduceList(value, code))}
    if is_64_bit():
        cases[Tag.LIST] = lambda: builder.call_library(wide.reduce_list, value, code)
    cases[Tag.OBJECT] = lambda: builder.call_library(collectives.reduce_complex, value, code)
    if takes_tuple:
        cases[Tag.TUPLE] = lambda: builder.call_library(collectives.reduce_tuple, value, code)
    return _array_or(
        builder,
        value,
        out,
        functools.partial(ir.ReduceArray, value, code),
        lambda: builder.by_tag(value, cases, lambda: builder.op(ir.Reduce(value, code))),
    )


@function("epy.reduce")
def _reduce(builder: Builder, /, data: ast.expr, operator: ast.expr, *, out: ast.expr | None = None) -> Item:
    item, later = builder.item(data), [operator, out] if out else [operator]
    if isinstance(item, list) and not out and not builder.has_effects(later):
        # A tuple that is written out need not be built, and each of its parts keeps its own type.
        parts, code = [builder.built(part) for part in item], _reduction_code(builder, operator)
        builder.do(ir.intrinsic("match_length", Constant(len(parts))))
        return [_reduced(builder, part, code, None, takes_tuple=False) for part in parts]
    value = builder.before(builder.built(item), later)
    code = _reduction_code(builder, operator)
    return _reduced(builder, value, code, builder.value(out) if out else None, takes_tuple=True)
