"""Translates calls and returns. Most are inlined. A fragment makes a recursive one just as bytecode does."""

from collections.abc import Callable

from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Access, Linear, number
from epy.compiler.native.translate import memory, paths
from epy.compiler.native.translate.slots import TAG_OFFSET, Slots, Tagged, typed
from epy.compiler.types import UNBOUND, Site, only
from epy.machine.protocol import HEAP
from epy.machine.values import VALUE, Tag

_STACK = only(Site(Tag.INTERNAL, near=True))  # for alias analysis


def _require_fragment(slots: Slots) -> None:
    if slots.step.calls or not slots.is_fragment:
        raise Unsupported("recursion")


def _call(slots: Slots) -> None:
    if slots.step.instruction.saved:
        _require_fragment(slots)
    return_address = slots.layout.instructions[slots.step.position + 1]
    slots.write(slots.step.fields[1], Tagged(number(return_address), number(Tag.UNBOUND), UNBOUND))


def _return(slots: Slots) -> None:
    step, builder = slots.step, slots.builder
    if step.calls:
        call = slots.program.instructions[step.calls[-1]]
        return slots.write(call.fields[2], slots.peek(step.fields[0]))
    result, address = slots.read(step.fields[0]), slots.bits(step.fields[1])
    last_fields = memory.load_fixed(builder, address.offset(-4), 0)  # of the call, which end with its result
    words = [address, builder.compute(ops.LSR, last_fields, number(16)), result.bits, result.tag]
    end = paths.end_block(slots, builder.block, ops.RETURN, list(map(builder.operand, words)))
    end.exit = slots.exit_from_function()


def _lowest_top(slots: Slots) -> Linear:
    """The stack ends above machine code, and the heap below it."""
    return number(slots.layout.slots + slots.layout.spare)


def _top(slots: Slots) -> Linear:
    _require_fragment(slots)
    if slots.state.stack:
        return slots.state.stack
    top = memory.load_fixed(slots.builder, number(slots.layout.words["heap"] + HEAP.offsets["stack"]), 0)
    return slots.builder.always_within(top, _lowest_top(slots).constant, slots.layout.slots)


def _push(slots: Slots) -> None:
    _, *saved = slots.step.fields
    top, values = _top(slots).offset(-VALUE.size * len(saved)), list(map(slots.read, saved))
    slots.builder.require(top, _lowest_top(slots))
    for place, tagged in enumerate(values):
        for offset, word in ((0, tagged.bits), (TAG_OFFSET, tagged.tag)):
            address = top.offset(VALUE.size * place + offset)
            if slots.state.loaded.get((address, 4)) != (word, _STACK):
                memory.store(slots, address, _STACK, word)
    slots.state.stack = top


def _pop(slots: Slots) -> None:
    _, *saved = slots.step.fields
    builder, top = slots.builder, _top(slots)
    if any(slot.index not in slots.known for slot in saved):
        raise Unsupported("a value whose type is not known")
    for place, slot in enumerate(saved):
        addresses = [top.offset(VALUE.size * place + offset) for offset in (0, TAG_OFFSET)]
        bits, tag = (
            builder.append(ops.LOAD, memory.base_and_offset(builder, address, 4), Access(4, _STACK)).linear
            for address in addresses
        )
        slots.write(slot, tagged := typed(bits, slots.known[slot.index], tag))
        for address, word in zip(addresses, tagged[:2], strict=True):
            slots.state.loaded[address, 4] = word, _STACK
    slots.state.stack = top.offset(VALUE.size * len(saved))


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    "call": _call,
    "return": _return,
    "push": _push,
    "pop": _pop,
}
