"""Under `@epy.jit`: which nodes go to an array's items in DRAM, and so would miss those that are held on the chip."""

from epy.compiler import ir
from epy.compiler.types import NUMBERS, Type, arrays_of, item_type, reachable

# These pass an array on, make views of it, or know where its items are held.
_INDIRECT = (
    *(ir.Move, ir.Require, ir.Release, ir.Return, ir.Build, ir.Fill, ir.Append, ir.Invoke, ir.CheckLength),
    *(ir.HasTag, ir.HasForm, ir.Is, ir.Truth, ir.Slice, ir.Subscript, ir.Flatten, ir.Shape, ir.PartOf),
    *(ir.NewBroadcast, ir.CommonShape, ir.ChunkOf, ir.StartChunks, ir.BandOf),
)
_INDIRECT_OPCODES = """length dimension strided_dimension array_size array_ndim is_contiguous overlap move_to_dram
    tiled_product unshared stretch move_axis block_edge band_limit expect_bands
    place_band fetch_band store_band note_change""".split()


def may_be_far(type_: Type) -> bool:
    return any(not (array.near or array.banded) for array in arrays_of(type_))


def touched_by(node: ir.Node) -> list[ir.Operand]:
    """The operands through which it may read or write items in DRAM by itself."""
    match node:
        case ir.GetItem(container, indexes):
            reads = (
                node.result & NUMBERS
                or len(indexes) > 1
                or (may_be_far(container.type) and not may_be_far(node.result))
            )
            return (
                [container]
                if reads and may_be_far(container.type if not indexes[1:] else reachable(container.type))
                else []
            )
        case ir.SetItem(value, container, indexes):
            inner = ir.after_indexes(container.type, indexes[:-1] if node.chained else [], True)
            return (
                [own for own in (container, value) if may_be_far(reachable(own.type))]
                if may_be_far(inner)
                else []
            )
        case ir.NextItem(sequence):
            return (
                [sequence] if may_be_far(sequence.type) and not may_be_far(item_type(sequence.type)) else []
            )
        case ir.Rearrange("transpose" | "reshape", _, arguments) | ir.NewArray(dimensions=arguments):
            return [own for own in arguments if may_be_far(own.type)]
    if isinstance(node, _INDIRECT) or node.opcode in _INDIRECT_OPCODES:
        return []
    return [
        own
        for own in node.operands
        if may_be_far(reachable(own.type) if isinstance(node, ir.AskHost) else own.type)
    ]


def is_fork(node: ir.Node) -> bool:
    return isinstance(node, ir.Invoke) and node.fork is not None
