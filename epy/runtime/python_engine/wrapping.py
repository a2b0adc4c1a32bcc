"""`overflow="wrap"` under CPython. It is part of what a kernel means, and not a limit of the device."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

from epy.compiler.width import is_64_bit
from epy.machine.values import as_int32
from epy.runtime.python_engine.elements import ElementInt, ElementLong, ElementNarrow


def _wrapped(value: Any) -> Any:
    if is_64_bit() and type(value) in (int, ElementLong):
        return type(value)((int(value) + 2**63) % 2**64 - 2**63)
    return type(value)(as_int32(int(value))) if type(value) in (int, ElementInt, ElementNarrow) else value


class _RightOperand:
    """Makes `target op= n` wrap its result, with the target still evaluated only once."""

    __array_ufunc__ = None  # NumPy then leaves the operation to this class

    def __init__(self, n: int) -> None:
        self._n = n

    def _apply(self, update: Callable[[Any, Any], Any], left: Any) -> Any:
        return _wrapped(update(left, self._n))


for _name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split():
    _method = functools.partialmethod(_RightOperand._apply, getattr(operator, f"i{_name}"))
    setattr(_RightOperand, f"__r{_name}__", _method)

HOOKS = {
    "__epy_wrap__": _wrapped,
    "__epy_operand__": lambda value: _RightOperand(value) if isinstance(value, int) else value,
}


def _through(hook: str, node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.copy_location(ast.Name(hook, ast.Load()), node), [node], []), node)


class Wrapping(ast.NodeTransformer):
    """Wraps each result, and each value that is assigned or returned."""

    def _result(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return _through("__epy_wrap__", node)

    visit_BinOp = visit_UnaryOp = visit_Call = _result

    def _statement(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return) -> ast.stmt:
        self.generic_visit(node)
        if node.value:
            hook = "__epy_operand__" if isinstance(node, ast.AugAssign) else "__epy_wrap__"
            node.value = _through(hook, node.value)
        return node

    visit_Assign = visit_AnnAssign = visit_AugAssign = visit_Return = _statement
