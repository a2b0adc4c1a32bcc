"""What the expansions have left of whole arrays, and no instruction takes."""

from epy.compiler import ir
from epy.compiler.numpy_rules.forms import is_vague
from epy.compiler.types import dtypes_in, tags_of
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, Tag


def refuse_array_conditions(function: ir.Function) -> None:
    """In epy's own functions they are left to fault, since only a traceback has the user's line."""
    for node in function.nodes:
        tags = [tags_of(operand.type) for operand in node.operands]
        if (
            isinstance(node, ir.Compare)
            and not function.hidden
            and any(own and own <= ARRAYS for own in tags)
        ):
            raise node.place.error(Fault.ARRAY_TRUTH.message)
        if any(
            Tag.VIEW in own and is_vague(operand.type)
            for own, operand in zip(tags, node.operands, strict=True)
        ):
            raise node.place.error(
                "this may be a strided view, or a value whose type is not known; use a .copy()"
            )
        if isinstance(node, ir.NewArray) and not (dtypes_in(node.dtype.type) or is_vague(node.dtype.type)):
            raise node.place.error(
                "this is no dtype; use one such as np.float32, np.int32, np.uint8 or np.bool_"
            )
