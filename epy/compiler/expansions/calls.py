"""Calls into the library."""

from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python.library import generated_function, library_function
from epy.compiler.width import bits


def library_call(caller: ir.Function, callee: Callable[..., Any], *arguments: ir.Operand) -> ir.Call:
    return ir.Call(ir.Constant(library_function(callee, caller.wraps)), list(arguments), [])


def generated_call(caller: ir.Function, text: str, *arguments: ir.Operand) -> ir.Call:
    """`text` defines a function in the kernel language, over the names in `elements`."""
    return ir.Call(ir.Constant(generated_function(text, caller.wraps, bits())), list(arguments), [])
