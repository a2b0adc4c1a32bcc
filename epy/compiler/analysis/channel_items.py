"""Whether a kernel needs to know what kind of array a channel brings."""

from epy.compiler import ir
from epy.compiler.types import arrays_of

# Their instructions take an array of any dtype and shape.
_TAKING_ANY = (
    *(ir.Move, ir.Require, ir.Release, ir.Invoke, ir.Return, ir.Branch, ir.Build, ir.Fill, ir.Append),
    *(ir.AskHost, ir.Send, ir.Receiving, ir.Intrinsic, ir.Shape, ir.CheckLength, ir.GetItem, ir.SetItem),
)


def computes_with_unknown_arrays(unit: ir.TypedUnit) -> bool:
    """Of the arrays that nothing is known about, only those from a channel are known to be near."""
    operands = (
        operand for node in unit.nodes if not isinstance(node, _TAKING_ANY) for operand in node.operands
    )
    return any(array.near and not array.dtype for own in operands for array in arrays_of(own.type))
