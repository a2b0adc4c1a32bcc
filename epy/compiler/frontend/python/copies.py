"""`epy.copy_async`. A copy's handle is its number."""

import ast

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.methods import owner
from epy.compiler.frontend.python.table import function, method
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, Tag


@function("epy.copy_async")
def _copy_async(builder: Builder, /, destination: ast.expr, source: ast.expr) -> Item:
    arrays = builder.values([destination, source])
    for array in arrays:
        builder.require(array, tuple(ARRAYS), Fault.NOT_COPYABLE)
    return builder.op(ir.intrinsic("start_copy", *arrays))


@method("wait")
def _wait(builder: Builder, node: ast.expr, /) -> Item:
    builder.do(ir.intrinsic("await_copy", owner(builder, node, "wait", Tag.INT)))
    return ir.Constant(None)
