"""Calls into the library."""

from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python.library import library_function


def library_call(caller: ir.Function, callee: Callable[..., Any], *arguments: ir.Operand) -> ir.Call:
    return ir.Call(ir.Constant(library_function(callee, caller.wraps)), list(arguments), [])
