"""Binary operators and comparisons. Int literals stay exact until they meet another operand."""

import ast
import math
import operator
from collections.abc import Callable

import numpy as np

from epy.compiler import ir
from epy.compiler.bindings import is_too_wide
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.ir import BasicBlock, Constant, Operand
from epy.compiler.stdlib.numpy import products
from epy.compiler.width import bits, is_64_bit
from epy.machine.values import ARRAYS, Tag

_MAX_FOLDED_BITS = 1000

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.MatMult: "@",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod,
    "**": operator.pow, "<<": operator.lshift, ">>": operator.rshift,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
}  # fmt: skip


def int_literal(operand: Operand) -> int | None:
    return operand.value if isinstance(operand, Constant) and type(operand.value) is int else None


def wide_literal(operand: Operand) -> int | None:
    return operand.value if isinstance(operand, Constant) and is_too_wide(operand.value) else None


def float_literal(value: int) -> Constant:
    return Constant(float(value) if value.bit_length() < 1024 else 1e308 if value > 0 else -1e308)


def _unsigned(value: int) -> Constant:
    return Constant(np.uint64(value) if is_64_bit() else np.uint32(value))


def as_element(operand: Operand) -> Operand:
    """A literal on its way into an array may be as wide as a uint32."""
    wide = wide_literal(operand)
    return _unsigned(wide) if wide is not None and 0 <= wide < 2 ** bits() else operand


def _fold(symbol: str, left: Operand, right: Operand) -> Constant | None:
    """Backs off from anything that would raise or take long."""
    a, b = int_literal(left), int_literal(right)
    if a is None or b is None or max(a.bit_length(), b.bit_length()) >= _MAX_FOLDED_BITS:
        return None
    # These are floats, and so must be seen to be literals: 10**-300 is too small, and 1/2 makes a root.
    if (symbol == "**" and a and -_MAX_FOLDED_BITS < b < 0) or (symbol, a, b) == ("/", 1, 2):
        return Constant(a**b if symbol == "**" else 0.5)
    if symbol not in _FOLDS:
        return None
    if (symbol in ("//", "%") and b == 0) or (symbol in ("**", "<<", ">>") and not 0 <= b < _MAX_FOLDED_BITS):
        return None
    return Constant(_FOLDS[symbol](a, b))


def _to_suit(builder: Builder, wide: int, other: Operand, for_ints: Callable[[], Operand]) -> Operand:
    """A literal too wide for an int may still suit a float or a uint32."""
    cases: dict[Tag, Callable[[], Operand]] = {Tag.FLOAT: lambda: float_literal(wide)}
    if 0 <= wide < 2 ** bits():
        cases |= dict.fromkeys([Tag.UINT, *ARRAYS], lambda: _unsigned(wide))
    return builder.by_tag(other, cases, for_ints)


def binary(builder: Builder, symbol: str, left: Operand, right: Operand, in_place: bool = False) -> Operand:
    if folded := _fold(symbol, left, right):
        return folded
    if symbol == "@":
        return builder.by_kind(
            left,
            lambda: builder.op(ir.BinaryOp(symbol, left, right, in_place)),
            lambda: builder.call_library(
                products.matmul_in_place if in_place else products.matmul, left, right
            ),
        )

    def suited(operand: Operand, other: Operand) -> Operand:
        wide = wide_literal(operand)
        if wide is None:
            return operand
        if symbol == "/":
            return float_literal(wide)

        def for_ints() -> Operand:
            if symbol in ("//", "%", ">>") or (symbol in ("**", "<<") and operand is right):
                builder.refuse_wide(wide)  # wrapping it would change even the low bits of the result
            return operand

        return _to_suit(builder, wide, other, for_ints)

    return builder.op(ir.BinaryOp(symbol, suited(left, right), suited(right, left), in_place))


def compare(
    builder: Builder, symbol: str, left: Operand, right: Operand, when: bool, target: BasicBlock
) -> None:
    a, b = int_literal(left), int_literal(right)
    if a is not None and b is not None:
        left, right = Constant((a > b) - (a < b)), Constant(0)

    def suited(operand: Operand, other: Operand) -> Operand:
        wide = wide_literal(operand)
        if wide is None:
            return operand
        wraps = builder.function.wraps and symbol in ("==", "!=")
        return _to_suit(
            builder, wide, other, lambda: operand if wraps else Constant(math.inf if wide > 0 else -math.inf)
        )

    builder.test(ir.Compare(symbol, suited(left, right), suited(right, left)), when, target)
