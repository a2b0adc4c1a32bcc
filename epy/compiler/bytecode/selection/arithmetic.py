"""Choosing instructions for operators, conversions and comparisons."""

from epy.compiler import ir
from epy.compiler.bytecode.program import Label
from epy.compiler.bytecode.selection.chosen import Chosen, choose
from epy.compiler.types import (
    BOOL,
    FLOAT,
    FLOAT_BITS,
    INT_ATOMS,
    NUMBER_ATOMS,
    UINT,
    ZERO,
    may_be_sequence,
    tags_of,
)
from epy.machine.values import Order, Tag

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
_UNARY = {"-": "negate", "+": "positive", "~": "invert", "abs": "absolute"}
_ORDERS = {
    "<": Order.LESS,
    "<=": Order.LESS | Order.EQUAL,
    ">": Order.GREATER,
    ">=": Order.GREATER | Order.EQUAL,
    "==": Order.EQUAL,
    "!=": Order.LESS | Order.GREATER | Order.UNORDERED,
}
_EVERY_ORDER = sum(Order)


def _fits_uint(operand: ir.Operand) -> bool:
    return operand.type <= UINT | BOOL | {ZERO} or (ir.literal_int(operand) or -1) > 0


def binary(node: ir.BinaryOp, wraps: bool) -> Chosen:
    symbol, left, right = node.symbol, node.left, node.right
    a, b = left.type, right.type
    if symbol == "/":
        return choose(node, "div_float", left, right)

    checked, wrapping, for_uints, for_floats = _HANDLERS[symbol]
    for_ints = wrapping if wraps else checked
    if symbol == "**" and (Tag.INT not in b or (ir.literal_int(right) or -1) > 0):
        for_ints = "pow_wrap" if wraps else "pow_int"
    is_square = symbol == "**" and isinstance(right, ir.Constant) and right.value == 2

    if a <= INT_ATOMS and b <= INT_ATOMS:
        return choose(node, for_ints, left, right)
    if UINT in (a, b) and _fits_uint(left) and _fits_uint(right):
        return choose(node, for_uints, left, right)
    if for_floats and FLOAT in (a, b) and a | b <= FLOAT_BITS:
        return choose(node, "square_float", left) if is_square else choose(node, for_floats, left, right)

    extends = node.in_place and Tag.LIST in tags_of(a)
    for_sequences = _SEQUENCE_HANDLERS[symbol][extends] if may_be_sequence(node.result) else None
    if for_sequences and not a & NUMBER_ATOMS:
        return choose(node, for_sequences, left, right, subject=symbol)
    both_numbers = bool(a & NUMBER_ATOMS and b & NUMBER_ATOMS)
    handlers = [
        for_ints if a & INT_ATOMS and b & INT_ATOMS else None,
        for_uints if both_numbers and Tag.UINT in a | b else None,
        ("square_float" if is_square else for_floats) if both_numbers and Tag.FLOAT in a | b else None,
        for_sequences,
    ]
    routines = [f"op_{handler}" if handler else 0 for handler in handlers]
    name = "arithmetic_or_sequences" if for_sequences else "arithmetic"
    return choose(node, name, left, right, *routines, subject=symbol)


def unary(node: ir.UnaryOp, wraps: bool) -> Chosen:
    return choose(node, _UNARY[node.symbol], node.value, *[int(wraps)] if node.symbol in ("-", "abs") else [])


def conversion(node: ir.Convert, wraps: bool) -> Chosen:
    if node.to == "float" and node.value.type <= INT_ATOMS:
        return choose(node, "int_to_float", node.value)
    return choose(node, f"to_{node.to}", node.value, *[int(wraps)] if node.to in ("int", "uint") else [])


def math_call(node: ir.MathCall) -> Chosen:
    name = f"{'math' if node.checked else 'apply'}{len(node.arguments)}"
    return choose(
        node, name, *node.arguments, node.routine, *[node.on_infinity.code] if name == "math1" else []
    )


def compare(node: ir.Compare, when: bool, target: Label) -> Chosen:
    symbol, left, right = node.symbol, node.left, node.right
    both = left.type | right.type
    are_ints = both <= INT_ATOMS or (symbol in ("==", "!=") and _fits_uint(left) and _fits_uint(right))
    if not are_ints and not both <= FLOAT_BITS:
        accepted = _ORDERS[symbol] if when else _EVERY_ORDER ^ _ORDERS[symbol]
        routine = "order_sequences" if may_be_sequence(left.type) and may_be_sequence(right.type) else 0
        return choose(node, "jump_order", target, left, right, int(accepted), routine, subject=symbol)

    if symbol in (">", ">="):
        left, right, symbol = right, left, symbol.replace(">", "<")
    if symbol == "!=":
        symbol, when = "==", not when
    test = {"<": "lt", "<=": "le", "==": "eq"}[symbol]
    if not are_ints:
        return choose(node, f"jump_{'' if when else 'not_'}{test}_float", target, left, right)
    if not when:
        test, left, right = {"lt": "le", "le": "lt", "eq": "ne"}[test], right, left
    return choose(node, f"jump_{test}_int", target, left, right)
