"""`epy.lock` and the atomics."""

import ast
import contextlib
import functools
from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python import table
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.exceptions import finally_
from epy.compiler.frontend.python.scopes import HostObject
from epy.compiler.stdlib import atomics
from epy.machine.protocol import ATOMICS_LOCK


@table.function("epy.lock")
def _lock_alone(builder: Builder, /, number: ast.expr) -> Item:
    raise builder.error("epy.lock() goes in a with statement: `with epy.lock(0):`")


def _lock(builder: Builder, /, number: ast.expr) -> Item:
    held = builder.op(ir.Convert("index", builder.value(number)))
    builder.do(ir.intrinsic("lock", held))
    return held


def is_lock(builder: Builder, item: ast.withitem) -> bool:
    callee = builder.meaning(item.context_expr.func) if isinstance(item.context_expr, ast.Call) else None
    return isinstance(callee, HostObject) and table.known_name(callee.value) == "epy.lock"


def locked(builder: Builder, item: ast.withitem) -> contextlib.AbstractContextManager[None]:
    assert isinstance(item.context_expr, ast.Call)
    if item.optional_vars:
        raise builder.error("epy.lock() gives no value; write `with epy.lock(k):`", item.optional_vars)
    number = builder.built(table.apply(builder, _lock, "epy.lock", item.context_expr))
    return finally_(builder, lambda: release(builder, number), is_cleanup=True)


def release(builder: Builder, number: ir.Operand) -> None:
    builder.do(ir.intrinsic("unlock", number))


def _atomically(builder: Builder, update: Callable[..., Any], nodes: list[ast.expr]) -> Item:
    operands = builder.values(nodes)
    builder.do(ir.intrinsic("lock_atomics", operands[0]))
    with finally_(builder, lambda: release(builder, ir.Constant(ATOMICS_LOCK)), is_cleanup=True):
        old = builder.call_library(update, *operands)
    return old


def _update(
    update: Callable[..., Any], builder: Builder, /, array: ast.expr, index: ast.expr, value: ast.expr
) -> Item:
    return _atomically(builder, update, [array, index, value])


for _name, _function in {"add": atomics.add, "min": atomics.minimum, "max": atomics.maximum}.items():
    table.function(f"epy.atomic_{_name}")(functools.partial(_update, _function))


@table.function("epy.atomic_cas")
def _swap(builder: Builder, /, array: ast.expr, index: ast.expr, expected: ast.expr, value: ast.expr) -> Item:
    return _atomically(builder, atomics.compare_and_swap, [array, index, expected, value])
