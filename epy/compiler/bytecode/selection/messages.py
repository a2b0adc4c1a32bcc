"""Choosing instructions for messages and collectives. A result's type holds all that any core may send."""

from collections.abc import Sequence

from epy.compiler import ir
from epy.compiler.bytecode.selection.chosen import Chosen, choose
from epy.compiler.types import INT_ATOMS, NONE, arrays_of, item_type, may_be_reference, tags_of
from epy.machine.protocol import REDUCTIONS, Collective
from epy.machine.values import REFERENCES, Item, Tag

_EXTREMES = (Collective.MIN, Collective.MAX)
# In the order of REDUCTIONS.
_OF_FLOATS = (
    "combine_float_sums",
    "combine_float_extremes",
    "combine_float_extremes",
    "combine_float_products",
)
_OF_COMPLEXES = ("combine_float_sums", 0, 0, "combine_items")
_OF_INTS = ("combine_int_sums", "combine_int_extremes", "combine_int_extremes", "combine_one_by_one")
_OF_WIDE: dict[int | None, Sequence[str | int]] = {
    item: (
        f"combine_{kind}_sums",
        "combine_wide_extremes",
        "combine_wide_extremes",
        f"combine_{kind}_products",
    )
    for item, kind in ((Item.LONG, "long"), (Item.ULONG, "long"), (Item.DOUBLE, "double"))
}
_OF_WIDE[Item.WIDE_COMPLEX] = ("combine_double_sums", 0, 0, 0)
_OF_ANYTHING = ("combine_items",) * len(REDUCTIONS)


def _out(node: ir.Receiving) -> tuple[ir.Operand, str | int]:
    return node.out, 0 if node.out.type <= NONE else "check_out"


def _receiver(node: ir.Receiving) -> str:
    return "receive_anew" if node.out.type <= NONE else "receive_into"


def _takes_only_scalars(node: ir.Receiving, *ranks: ir.Operand) -> bool:
    are_ints = all(rank.type <= INT_ATOMS for rank in ranks)
    return are_ints and node.out.type <= NONE and not may_be_reference(node.result)


def message(node: ir.Send | ir.Receive | ir.SendReceive | ir.Broadcast) -> Chosen:
    match node:
        case ir.Send(value, peer):
            is_quick = peer.type <= INT_ATOMS and not may_be_reference(value.type)
            return choose(node, "send_scalar" if is_quick else "send", value, peer)
        case ir.Receive(peer) if _takes_only_scalars(node, peer):
            return choose(node, "receive_scalar", peer)
        case ir.Receive(peer):
            # A resident variable must keep its value if the launch is stopped before the message is all there.
            replaces = node.out.type <= NONE and not (node.dest and node.dest.is_global)
            return choose(node, "receive", peer, node.out, _receiver(node), int(replaces))
        case ir.SendReceive(value, peer, source) if _takes_only_scalars(node, peer, source):
            return choose(node, "exchange_scalars", value, peer, source)
        case ir.SendReceive(value, peer, source):
            return choose(node, "exchange", value, peer, source, node.out, _receiver(node))
    references = tags_of(node.result) & REFERENCES
    if _takes_only_scalars(node):
        return choose(node, "broadcast_scalar", node.value, node.root)
    if references <= {Tag.ARRAY}:
        return choose(node, "broadcast_array", node.value, node.root, *_out(node))
    return choose(node, "broadcast", node.value, node.root, *_out(node), _receiver(node))


def _item_combiners(items: set[int | None], code: int | None) -> list[str | int]:
    """One for each operation that the code may be. `items` are how they may be stored."""
    names: Sequence[str | int] = _OF_INTS if items <= {Tag.INT, Tag.UINT} else _OF_ANYTHING
    if items in ({Tag.FLOAT}, {Item.COMPLEX}):
        names = _OF_FLOATS if Tag.FLOAT in items else _OF_COMPLEXES
    elif items & _OF_WIDE.keys():
        (item,) = items
        names = _OF_WIDE[item]
    return [name if code in (own, None) else 0 for own, name in enumerate(names, Collective.SUM)]


def collective(node: ir.Reduce | ir.ReduceList | ir.ReduceArray | ir.GatherArrays, wraps: bool) -> Chosen:
    if isinstance(node, ir.GatherArrays):
        return choose(node, node.opcode, node.value, *_out(node), subject="allgather")
    code, wrapping = ir.literal_int(node.operation), int(Collective.WRAPPING) if wraps else 0
    if isinstance(node, ir.Reduce):
        of_sums = 0 if code in _EXTREMES else "combine_arithmetic"
        of_extremes = "combine_extreme" if code in (*_EXTREMES, None) else 0
        return choose(node, node.opcode, node.value, node.operation, of_sums, of_extremes, wrapping)
    if isinstance(node, ir.ReduceList):
        tags = tags_of(item_type(node.result))
        combiners = _item_combiners({tags.pop() if len(tags) == 1 else None}, code)
        return choose(node, node.opcode, node.value, node.operation, wrapping, *combiners)
    items = {array.dtype.item if array.dtype else None for array in arrays_of(node.value.type)}
    if len(items) > 1 and items & _OF_WIDE.keys():
        raise node.place.error("with bits=64, an array to reduce must always have the same dtype")
    operands = node.value, node.operation, *_out(node), wrapping, *_item_combiners(items, code)
    return choose(node, node.opcode, *operands, subject="reduce")
