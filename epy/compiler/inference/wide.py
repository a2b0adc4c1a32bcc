"""The types that numbers give in a 64-bit kernel.

There a plain float is a float32, and a plain int is one of Python's that is known to fit 32 bits.
"""

from epy.compiler import ir
from epy.compiler.types import (
    DOUBLE,
    DOUBLES,
    LONG,
    NUMPY_BOOL,
    NUMPY_DOUBLE,
    NUMPY_FLOAT,
    NUMPY_INT,
    NUMPY_LONG,
    NUMPY_SCALARS,
    SIGNED_SCALARS,
    ULONG,
    WIDE,
    ZERO,
    Atom,
    Type,
    only,
    tag_of,
)
from epy.machine.values import Tag

SINGLES = only(Tag.FLOAT, NUMPY_FLOAT)
_BEYOND_A_SINGLE = only(NUMPY_DOUBLE, NUMPY_INT, NUMPY_LONG, Tag.UINT, ULONG)
_SIGNED = SIGNED_SCALARS | {NUMPY_LONG}
_FLAGS = only(Tag.BOOL, ZERO)
STAND_INS: dict[Atom, Atom] = {
    LONG: Tag.INT,
    NUMPY_LONG: NUMPY_INT,
    ULONG: Tag.UINT,
    DOUBLE: Tag.FLOAT,
    NUMPY_DOUBLE: NUMPY_FLOAT,
}


def float_for(atoms: Type) -> Atom:
    """What arithmetic on floats gives for those operands. Python's numbers take the width of a float32."""
    if atoms & SINGLES and not atoms & _BEYOND_A_SINGLE:
        return NUMPY_FLOAT
    return NUMPY_DOUBLE if atoms & (NUMPY_SCALARS | SINGLES) else DOUBLE


def _fits(node: ir.BinaryOp, a: Atom, b: Atom) -> bool:
    """Whether the result for two of Python's ints is sure to fit 32 bits."""
    if node.symbol == "&":
        masks = (mask for operand in node.operands if (mask := ir.literal_int(operand)) is not None)
        return LONG not in (a, b) or any(0 <= mask < 2**31 for mask in masks)
    if node.symbol in ("|", "^"):
        return LONG not in (a, b)
    if node.symbol == "//":
        return a is not LONG and (ir.literal_int(node.right) or 0) > 0
    return {"%": b is not LONG, ">>": a is not LONG}.get(node.symbol, {a, b} <= _FLAGS)


def widened(node: ir.BinaryOp, a: Atom, b: Atom, at_32_bits: Type, counts: bool) -> Type:
    """`at_32_bits` is the result for the operands' stand-ins. With `counts`, ints that fit 32 bits stay so."""
    both = only(a, b)
    if ULONG in both and both & _SIGNED and all(tag_of(atom) is not Tag.FLOAT for atom in both):
        return only() if node.symbol in ("<<", ">>", "&", "|", "^") else only(NUMPY_DOUBLE)

    def of(result: Atom) -> Atom:
        if tag_of(result) is Tag.FLOAT:
            return float_for(both)
        if tag_of(result) is Tag.BOOL or result is ZERO:
            return result
        if ULONG in both:
            return ULONG
        if NUMPY_LONG in both or (Tag.UINT in both and both & _SIGNED):
            return NUMPY_LONG
        if both & NUMPY_SCALARS:
            return NUMPY_LONG if both & NUMPY_SCALARS == {NUMPY_BOOL} else result
        return Tag.INT if _fits(node, a, b) or (counts and LONG not in both) else LONG

    return frozenset(map(of, at_32_bits))


def converted(to: ir.Conversion, value: Type, counts: bool) -> Type | None:
    """For the conversions that may give a wide number. The library asks for one with `int()`."""
    if to == "int" and not counts and all(tag_of(atom) in (Tag.BOOL, Tag.INT) for atom in value):
        return only(LONG if value & WIDE else Tag.INT)
    found = {"int": LONG, "int64": LONG, "uint64": ULONG, "float": DOUBLE}.get(to)
    return found and only(found)


def reduced(value: Type) -> Type | None:
    """What `epy.reduce` gives for a number, unless the 32-bit instruction serves."""
    tags = {tag_of(atom) for atom in value}
    if not value & WIDE and Tag.INT not in tags:
        return None
    if ULONG in value:
        return only(ULONG)
    whole = only(LONG) if tags - {Tag.FLOAT} else only()
    return whole | {DOUBLE if value & DOUBLES == {DOUBLE} else NUMPY_DOUBLE} if Tag.FLOAT in tags else whole
