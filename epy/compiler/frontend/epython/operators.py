"""ePython's operators. Tests of tags say what they do for each type, and inference removes most of those."""

import ast
from collections.abc import Callable

from epy.compiler import ir
from epy.compiler.frontend.epython import library
from epy.compiler.frontend.epython.showing import joined, wrapped
from epy.compiler.frontend.epython.tree import OperatorNode
from epy.compiler.frontend.python import operators, text
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.numerics import as_float
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.types import FLOAT
from epy.machine.faults import Fault
from epy.machine.values import Tag, as_float32

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_NUMBERS = (Tag.INT, Tag.FLOAT)
_INTS = (Tag.BOOL, Tag.INT)


def constant(value: object) -> Constant:
    if type(value) is float:  # as in C, one that is out of range is infinite or zero
        return Constant(float(as_float32(value)[0]) if Constant(value).type != FLOAT else value)
    return Constant(wrapped(value) if type(value) is int else value)


def _if_either(
    builder: Builder,
    tag: Tag,
    left: Operand,
    right: Operand,
    then: Callable[[], Operand],
    otherwise: Callable[[], Operand],
) -> Variable:
    result, found, end = Variable(), BasicBlock(), BasicBlock()
    for operand in (left, right):
        builder.test(ir.HasTag(operand, frozenset([tag])), True, found)
    builder.move_last(result, otherwise())
    builder.jump(end)
    builder.start(found)
    builder.move_last(result, then())
    builder.start(end)
    return result


def _of_floats(builder: Builder, routine: str, *operands: Operand) -> Operand:
    return builder.op(
        ir.MathCall(routine, [as_float(builder, operand) for operand in operands], checked=False)
    )


def _as_in_c(builder: Builder, name: str, routine: str, left: Operand, right: Operand) -> Operand:
    def of_ints() -> Operand:
        for operand in (left, right):
            builder.require(operand, _INTS, Fault.NOT_A_NUMBER)
        return builder.op(ir.intrinsic(name, left, right))

    return _if_either(
        builder, Tag.FLOAT, left, right, lambda: _of_floats(builder, routine, left, right), of_ints
    )


def _power(builder: Builder, left: Operand, right: Operand) -> Operand:
    if operators.int_literal(right) == 2:
        builder.require(left, (*_INTS, Tag.FLOAT), Fault.NOT_A_NUMBER)
        return builder.op(ir.BinaryOp("*", left, left))
    by_floats = {Tag.FLOAT: lambda: _of_floats(builder, "float_power", left, right)}
    return builder.by_tag(right, dict(by_floats), lambda: builder.call_library(library.power, left, right))


def binary(builder: Builder, symbol: str, left: Operand, right: Operand) -> Operand:
    def plain() -> Operand:
        return builder.op(ir.BinaryOp(symbol, left, right))

    match symbol:
        case "+":
            return _if_either(
                builder, Tag.STR, left, right, lambda: text.on_host(builder, joined, [left, right]), plain
            )
        case "/":
            return _as_in_c(builder, "c_divide", "float_divide", left, right)
        case "//":
            return _of_floats(builder, "float_floor", binary(builder, "/", left, right))
        case "%":
            return _if_either(
                builder,
                Tag.FLOAT,
                left,
                right,
                plain,
                lambda: _as_in_c(builder, "c_remainder", "", left, right),
            )
        case "**":
            return _power(builder, left, right)
    return plain()


def joined_terms(node: ast.expr) -> list[ast.expr]:
    """The terms of a sum that a string literal makes text, so that one request can join them. Else just the node."""
    whole, terms = node, []
    while isinstance(node, OperatorNode) and node.symbol == "+" and len(node.operands) == 2:
        node, right = node.operands
        terms.append((node, right))
    is_text = [
        isinstance(part, ast.Constant) and isinstance(part.value, str)
        for part in (node, *(r for _, r in reversed(terms)))
    ]
    if not terms or not any(is_text):
        return [whole]
    terms = terms[: len(terms) - max(is_text.index(True) - 1, 0)]
    return [terms[-1][0], *(right for _, right in reversed(terms))]


def compare(
    builder: Builder, symbol: str, left: Operand, right: Operand, when: bool, target: BasicBlock
) -> None:
    """Only numbers with numbers, strings with strings and None with None are ever equal, or unequal."""
    end = BasicBlock()
    for tags in (_NUMBERS, (Tag.STR,), (Tag.NONE,)):
        unlike = BasicBlock()
        for operand in (left, right):
            builder.test(ir.HasTag(operand, frozenset(tags)), False, unlike)
        builder.test(ir.Compare(symbol, left, right), when, target)
        builder.jump(end)
        builder.start(unlike)
    if not when:
        builder.jump(target)
    builder.start(end)


def truth(builder: Builder, operand: Operand, is_bare: bool, when: bool, target: BasicBlock) -> None:
    """True is true. So is an int above 0, unless it is a variable or an item by itself."""
    end = BasicBlock()
    for tag in (Tag.BOOL,) if is_bare else _INTS:
        with builder.if_tag(operand, tag):
            builder.test(ir.Compare(">", operand, Constant(0)), when, target)
            builder.jump(end)
    if not when:
        builder.jump(target)
    builder.start(end)
