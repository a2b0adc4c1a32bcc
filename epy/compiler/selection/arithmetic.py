"""Choosing instructions for operators and comparisons."""

import math
from dataclasses import replace

import numpy as np

from epy.compiler import ir
from epy.compiler.ir import Constant, Operand
from epy.compiler.rules import literal_int
from epy.compiler.selection.output import Output
from epy.compiler.types import (
    BOOL,
    FLOAT,
    FLOAT_BITS,
    INT_ATOMS,
    NUMBER_ATOMS,
    STR,
    UINT,
    ZERO,
    Type,
    may_be_reference,
    tags_of,
)
from epy.machine.faults import Fault
from epy.machine.values import Order, Tag, tag_set

# For ints, wrapping ints, uint32 and floats.
_HANDLERS: dict[str, tuple[str, str, str, str | None]] = {
    "+": ("add_int", "add_wrap_int", "add_wrap", "add_float"),
    "-": ("sub_int", "sub_wrap_int", "sub_wrap", "sub_float"),
    "*": ("mul_int", "mul_wrap_int", "mul_wrap", "mul_float"),
    "//": ("floordiv_int", "floordiv_wrap", "floordiv_uint", "floordiv_float"),
    "%": ("mod_int", "mod_int", "mod_uint", "mod_float"),
    "**": ("pow_signed", "pow_signed_wrap", "pow_wrap", "pow_float"),
    "<<": ("lshift_int", "lshift_wrap", "lshift_wrap", None),
    ">>": ("rshift_int", "rshift_int", "rshift_uint", None),
    "&": ("and_bits", "and_bits", "and_bits", None),
    "|": ("or_bits", "or_bits", "or_bits", None),
    "^": ("xor_bits", "xor_bits", "xor_bits", None),
}
_SEQUENCE_HANDLERS = {"+": ("concatenate", "extend_in_place"), "*": ("repeat", "repeat_in_place")}
_ORDERS = {
    "<": Order.LESS,
    "<=": Order.LESS | Order.EQUAL,
    ">": Order.GREATER,
    ">=": Order.GREATER | Order.EQUAL,
    "==": Order.EQUAL,
    "!=": Order.LESS | Order.GREATER | Order.UNORDERED,
}
_EVERY_ORDER = sum(Order)


def refuse_arrays(out: Output, *types: Type) -> None:
    # In epy's own functions it is left to fault, since only a traceback has the user's line.
    if not out.hidden and any(tags_of(type_) == {Tag.ARRAY} for type_ in types):
        raise out.place.error(Fault.WHOLE_ARRAY.message)


def as_float(out: Output, operand: Operand, type_: Type) -> Operand:
    """An operand whose bits are the float, whatever its tag."""
    if type_ <= FLOAT_BITS:
        return operand
    if isinstance(operand, Constant) and type_ <= NUMBER_ATOMS:
        return Constant(float(operand.value))
    return out.temporary("int_to_float" if type_ <= INT_ATOMS else "to_float", operand)


def _is_power_of_two(value: float) -> bool:
    return 2.0**-100 < value < 2.0**100 and math.frexp(value)[0] == 0.5


def _divide(out: Output, op: ir.Op) -> None:
    left, right = (as_float(out, *pair) for pair in zip(op.args, out.fact.types, strict=True))
    if isinstance(right, Constant) and _is_power_of_two(right.value):
        out.emit("mul_float", op.dest, left, Constant(1 / right.value))
    else:
        out.emit("div_float", op.dest, left, right)


def _of_ints(out: Output, op: ir.Op, handler: str) -> None:
    (left, right), symbol = op.args, op.detail
    literal = literal_int(right)
    if literal is not None and symbol in ("//", "%") and _is_power_of_two(literal):
        # Both round down, as Python does.
        shift = "rshift_uint" if out.fact.result == UINT else "rshift_int"
        handler, operand = (shift, literal.bit_length() - 1) if symbol == "//" else ("and_bits", literal - 1)
        right = Constant(operand)
    elif literal == 2 and symbol == "**":
        handler, right = "mul_int" if handler == "pow_int" else "mul_wrap", left
    out.emit(handler, op.dest, left, right)


def _fits_uint(operand: Operand, type_: Type) -> bool:
    return type_ <= UINT | BOOL | {ZERO} or (literal_int(operand) or -1) > 0


def binary(out: Output, op: ir.Op) -> None:
    a = out.fact.types[0]
    if op.detail != "%" or Tag.STR not in a:
        return _binary(out, op)
    other, end = ir.Label(), ir.Label()
    if a != STR:
        out.emit("jump_tag", other, op.args[0], tag_set(*tags_of(a - STR)))
    out.emit("ask_host", op.dest, op.args, request=ir.Request("value", lambda pair: pair[0] % pair[1]))
    if a != STR:
        out.emit("jump", end)
        out.items.append(other)
        out.fact = replace(out.fact, result=out.fact.result - STR)
        _binary(out, op)
        out.items.append(end)


def _binary(out: Output, op: ir.Op) -> None:
    (left, right), (a, b), symbol = op.args, out.fact.types, op.detail
    extends = op.name == "update" and Tag.LIST in tags_of(a)
    refuse_arrays(out, a, *[] if extends else [b])
    if symbol == "/":
        return _divide(out, op)
    checked, wrapping, for_uints, for_floats = _HANDLERS[symbol]
    for_ints = wrapping if out.wraps else checked
    if symbol == "**" and (Tag.INT not in b or (literal_int(right) or -1) > 0):
        for_ints = "pow_wrap" if out.wraps else "pow_int"
    is_square = symbol == "**" and isinstance(right, Constant) and right.value == 2
    if a <= INT_ATOMS and b <= INT_ATOMS:
        return _of_ints(out, op, for_ints)
    if UINT in (a, b) and _fits_uint(left, a) and _fits_uint(right, b):
        return _of_ints(out, op, for_uints)
    if for_floats and FLOAT in (a, b) and a | b <= NUMBER_ATOMS:
        operands = [as_float(out, left, a), *([] if is_square else [as_float(out, right, b)])]
        return out.emit("square_float" if is_square else for_floats, op.dest, *operands)
    for_sequences = _SEQUENCE_HANDLERS[symbol][extends] if may_be_reference(out.fact.result) else None
    if for_sequences and not a & NUMBER_ATOMS:
        return out.emit(for_sequences, op.dest, left, right, subject=symbol)
    both_numbers = bool(a & NUMBER_ATOMS and b & NUMBER_ATOMS)
    handlers = [
        for_ints if a & INT_ATOMS and b & INT_ATOMS else None,
        for_uints if both_numbers and Tag.UINT in a | b else None,
        ("square_float" if is_square else for_floats) if both_numbers and Tag.FLOAT in a | b else None,
        for_sequences,
    ]
    routines = [f"op_{handler}" if handler else 0 for handler in handlers]
    out.emit(
        "arithmetic_or_sequences" if for_sequences else "arithmetic",
        op.dest,
        left,
        right,
        *routines,
        subject=symbol,
    )


def unary(out: Output, op: ir.Op) -> None:
    refuse_arrays(out, *out.fact.types)
    out.emit(op.name, op.dest, *op.args, *[int(out.wraps)] if op.name in ("negate", "absolute") else [])


def _is_exact_float(operand: Operand, type_: Type) -> bool:
    literal = literal_int(operand)
    return type_ <= FLOAT_BITS or (literal is not None and float(np.float32(literal)) == literal)


def compare(out: Output, branch: ir.Branch) -> None:
    (left, right), (a, b), symbol, when = branch.args, out.fact.types, branch.detail, branch.when
    refuse_arrays(out, a, b)
    is_equality = symbol in ("==", "!=")
    are_ints = a | b <= INT_ATOMS or (is_equality and _fits_uint(left, a) and _fits_uint(right, b))
    if not are_ints and not (_is_exact_float(left, a) and _is_exact_float(right, b)):
        accepted = _ORDERS[symbol] if when else _EVERY_ORDER ^ _ORDERS[symbol]
        routine = "order_sequences" if may_be_reference(a) and may_be_reference(b) else 0
        return out.emit("jump_order", branch.target, left, right, int(accepted), routine, subject=symbol)
    if not are_ints:
        left, right = as_float(out, left, a), as_float(out, right, b)
    if symbol in (">", ">="):
        left, right, symbol = right, left, symbol.replace(">", "<")
    if symbol == "!=":
        symbol, when = "==", not when
    test = {"<": "lt", "<=": "le", "==": "eq"}[symbol]
    if not are_ints:
        return out.emit(f"jump_{'' if when else 'not_'}{test}_float", branch.target, left, right)
    if not when:
        test, left, right = {"lt": "le", "le": "lt", "eq": "ne"}[test], right, left
    out.emit(f"jump_{test}_int", branch.target, left, right)
