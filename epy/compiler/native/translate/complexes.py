"""Translates the instructions that read and write the parts of complex numbers."""

from collections.abc import Callable

from epy.compiler.native.mir.ssa import Linear
from epy.compiler.native.translate import memory
from epy.compiler.native.translate.items import Indexable, address_of, as_indexable, locate
from epy.compiler.native.translate.slots import Slots, typed
from epy.compiler.types import FLOAT
from epy.machine.values import BLOCK, Tag


def _part(slots: Slots) -> None:
    dest, operand, part = slots.step.fields
    block = slots.narrowed(slots.read(operand), frozenset([Tag.OBJECT])).bits
    bits = memory.load_fixed(
        slots.builder, block.offset(BLOCK.size + 4 * part), slots.builder.level_of(block)
    )
    slots.write(dest, typed(bits, FLOAT))


def _find_part(slots: Slots) -> tuple[Indexable, Linear, int]:
    _, operand, part, _, _, *indexes = slots.step.fields
    array = as_indexable(slots, slots.read(operand))
    offset, level = locate(slots, array, list(map(slots.read, indexes)))
    return array, address_of(slots, array, offset).offset(4 * part), level


def _get_part(slots: Slots) -> None:
    array, address, level = _find_part(slots)
    slots.write(slots.step.fields[0], typed(memory.load(slots, address, array.type, level), FLOAT))


def _set_part(slots: Slots) -> None:
    array, address, _ = _find_part(slots)
    memory.store(slots, address, array.type, slots.bits(slots.step.fields[0]))


OPERATIONS: dict[str, Callable[[Slots], None]] = {"part": _part, "get_part": _get_part, "set_part": _set_part}
