"""What a kernel with a `breakpoint()` gets at a terminal: before each statement, a place where the host can halt it."""

import functools
import os
import sys
from collections.abc import Sequence
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.scopes import Cell
from epy.compiler.ir import Operand, Variable
from epy.compiler.request import Request
from epy.machine.values import Tag


def is_at_terminal() -> bool:
    is_open = sys.stdin is not None and not sys.stdin.closed
    return is_open and sys.stdin.isatty() and os.environ.get("PYTHONBREAKPOINT") != "0"


def _by_name(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def halt(builder: Builder, stepping: Variable, is_breakpoint: bool) -> None:
    """Gives the host the function's variables. It answers whether to ask again at the next statement."""
    variables: dict[str, Operand] = {}
    for name, meaning in builder.scope.meanings.items():
        if isinstance(meaning, Cell):
            variables[name] = builder.op(ir.GetField(builder.environments[meaning.layout], name))
        elif isinstance(meaning, Variable):
            variables[name] = meaning
    request = Request(
        "break" if is_breakpoint else "step",
        functools.partial(_by_name, list(variables)),
        frozenset([Tag.BOOL]),
    )
    builder.do(ir.AskHost(request, list(variables.values())), stepping)


def before_statement(builder: Builder, stepping: Variable) -> None:
    builder.test(ir.Truth(stepping), False, onward := ir.BasicBlock())
    halt(builder, stepping, is_breakpoint=False)
    builder.start(onward)
