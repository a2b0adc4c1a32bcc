"""The headers of blocks on the heap, and the small blocks that machine code makes itself."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import Condition, Linear, heap_block_size, number
from epy.compiler.native.translate import memory
from epy.compiler.native.translate.slots import Slots
from epy.machine.protocol import HEAP
from epy.machine.values import BLOCK


def fields_of(block: Linear) -> dict[str, Linear]:
    """The fields that a heap block was given, if it comes straight from `new_block`."""
    return block.value.detail if block.value and block.value.op is ops.ALLOCATE else {}


def header(slots: Slots, block: Linear, level: int, field: str, width: int = 4) -> Linear:
    if known := fields_of(block).get(field):
        return known
    return memory.load_fixed(slots.builder, block.offset(BLOCK.offsets[field]), level, width)


def storage_of(slots: Slots, block: Linear, level: int, with_space: bool = True) -> Linear:
    """A heap block's kind of item, with the number of further dimensions and then `far` above that."""
    form, mask = header(slots, block, level, "item"), 0xFFFFFF if with_space else 0xFFFF
    return slots.builder.always_within(slots.builder.compute(ops.AND, form, number(mask)), 0, mask)


def new_block(slots: Slots, fields: dict[str, Linear]) -> Linear:
    """A view, or a block whose one item is the field `code`. It is dropped again if nothing needs its address."""
    builder = slots.builder
    end, machine_code = (
        memory.load_fixed(builder, number(slots.layout.words["heap"] + HEAP.offsets[name]), 0)
        for name in ("end", "machine_code")
    )
    limit = builder.select(Test(Condition.LT, end, machine_code), end, machine_code).offset(
        -heap_block_size(fields)
    )
    exit = slots.exit()
    block = builder.append(
        ops.ALLOCATE, [builder.operand(word) for word in (limit, *fields.values())], fields
    )
    block.exit = exit
    return block.linear
