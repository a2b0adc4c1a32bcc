"""The methods of `epy.Channel`."""

import ast
import functools

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.methods import owner
from epy.compiler.frontend.python.table import NONE, method
from epy.compiler.request import relayed
from epy.machine.values import Tag

_TRUE, _FALSE = (ast.Constant(flag, lineno=0, col_offset=0) for flag in (True, False))


def _operands(builder: Builder, name: str, node: ast.expr, *args: ast.expr) -> list[ir.Operand]:
    return [owner(builder, node, name, Tag.FUNCTION, later=args), *builder.values(args)]


@method("get")
def _get(builder: Builder, node: ast.expr, /, block: ast.expr = _TRUE, timeout: ast.expr = NONE) -> Item:
    return builder.op(ir.ChannelGet(relayed("get"), _operands(builder, "get", node, block, timeout)))


@method("put")
def _put(
    builder: Builder, node: ast.expr, /, item: ast.expr, block: ast.expr = _TRUE, timeout: ast.expr = NONE
) -> Item:
    channel, value, *waiting = _operands(builder, "put", node, item, block, timeout)
    return builder.op(ir.ChannelPut(relayed("put", Tag.NONE), [channel, *waiting, value]))


@method("get_nowait")
def _get_nowait(builder: Builder, node: ast.expr, /) -> Item:
    return _get(builder, node, _FALSE)


@method("put_nowait")
def _put_nowait(builder: Builder, node: ast.expr, /, item: ast.expr) -> Item:
    return _put(builder, node, item, _FALSE)


def _ask(name: str, result: Tag, builder: Builder, node: ast.expr, /) -> Item:
    return builder.op(ir.AskHost(relayed(name, result), _operands(builder, name, node)))


for _name, _result in {"close": Tag.NONE, "qsize": Tag.INT, "empty": Tag.BOOL, "full": Tag.BOOL}.items():
    method(_name)(functools.partial(_ask, _name, _result))
