"""NumPy's scalars, where they compute in another way than Python's numbers do."""

from epy.compiler import ir
from epy.compiler.expansions.calls import library_call
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.stdlib import scalars
from epy.compiler.types import BOOL, INT_ATOMS, NOTHING, NUMPY_BOOL, SIGNED_SCALARS, UINT, only, plain
from epy.compiler.width import is_64_bit
from epy.machine.values import Tag

_NUMPY_BOOL = only(NUMPY_BOOL)
_BOOLS = BOOL | _NUMPY_BOOL
_ON_FLAGS = {"+": ("|", scalars.add_flags), "*": ("&", scalars.multiply_flags)}
_NEVER_WRAPPING = ("//", "%", ">>", "&")


def _invert(function: ir.Function, node: ir.UnaryOp) -> ir.Operation:
    if node.symbol != "~" or NUMPY_BOOL not in node.value.type:
        return node
    if Tag.BOOL in node.value.type:
        raise node.place.error(
            "this may be Python's bool or NumPy's, and ~ differs between them; write `not`"
        )
    if node.value.type == _NUMPY_BOOL:
        return ir.BinaryOp("^", node.value, ir.Constant(True))
    return library_call(function, scalars.invert_flag, node.value)


def _on_flags(function: ir.Function, node: ir.BinaryOp) -> ir.Operation:
    a, b = node.left.type, node.right.type
    if _NUMPY_BOOL not in (a & _BOOLS, b & _BOOLS):
        if node.symbol == "+":
            raise node.place.error(
                "these may be Python's bools or NumPy's, and + differs between them; "
                "write int(a) + int(b) to count, or a | b"
            )
        return node  # 1 equals True
    symbol, in_general = _ON_FLAGS[node.symbol]
    if a | b <= _BOOLS:
        return ir.BinaryOp(symbol, node.left, node.right)
    return library_call(function, in_general, node.left, node.right)


def _widened(function: ir.Function, node: ir.BinaryOp, before: Inserter) -> ir.Operation:
    """NumPy makes an int64 of a uint32 and a signed integer. Here that is an int, which must fit."""
    if not plain(node.left.type | node.right.type) <= INT_ATOMS | UINT:
        raise node.place.error(
            "a uint32 may meet a signed integer here, or a number of another type; convert one side with "
            "int(), float() or np.uint32()"
        )

    def converted(operand: ir.Operand, to: ir.Conversion) -> ir.Operand:
        return before.value(ir.Convert(to, operand), NOTHING)

    if node.symbol in _NEVER_WRAPPING and node.left.type == UINT:  # so the uint32 may be beyond an int
        right = converted(node.right, "int")
        result = converted(before.value(ir.BinaryOp(node.symbol, node.left, right), NOTHING), "int")
    else:
        to: ir.Conversion = "index" if node.symbol in _NEVER_WRAPPING else "int"
        result = before.value(
            ir.BinaryOp(node.symbol, converted(node.left, to), converted(node.right, to)), NOTHING
        )
    return ir.NumpyScalar(result, [])


def follow_numpy_scalars(function: ir.Function) -> bool:
    """`~`, `+` and `*` are logical on NumPy's bools, and a signed integer keeps a uint32 from wrapping."""

    def expanded(node: ir.Operation, before: Inserter) -> ir.Operation:
        if isinstance(node, ir.UnaryOp):
            return _invert(function, node)
        if not isinstance(node, ir.BinaryOp) or node.symbol == "/":
            return node
        a, b = node.left.type, node.right.type
        if node.symbol in _ON_FLAGS and a & _BOOLS and b & _BOOLS and NUMPY_BOOL in a | b:
            return _on_flags(function, node)
        if is_64_bit():
            return node
        if (Tag.UINT in a and b & SIGNED_SCALARS) or (a & SIGNED_SCALARS and Tag.UINT in b):
            return _widened(function, node, before)
        return node

    return rewrite(function, ir.Operation, expanded)
