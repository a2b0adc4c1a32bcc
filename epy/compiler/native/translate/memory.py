"""Emits loads and stores: chooses their addressing modes, hoists loads, and reuses what was loaded or stored."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.aliasing import may_overlap
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ssa import (
    Access,
    Linear,
    Operand,
    fits_displacement,
)
from epy.compiler.native.translate.slots import Slots
from epy.compiler.types import Storage


def _displaced(builder: MirBuilder, base: Operand, offset: int, width: int) -> list[Operand]:
    if fits_displacement(offset, width):
        return [base, offset]
    return [builder.pure(ops.ADD, [base, offset]), 0]


def base_and_offset(builder: MirBuilder, address: Linear, width: int) -> list[Operand]:
    terms, constant = address
    if builder.depth and builder.level_of(address) == builder.depth:
        level = builder.levels[-1]
        if (stride := level.stride_of(address)) and (stride.terms or stride.constant):
            key = address.plus(stride, -level.copy).terms
            pointer = builder.induction_variable(key, lambda: builder.at_start(address), stride)
            ahead = builder.at_start(address).minus(level.induction_variables[key][1]).constant
            if not stride.terms:
                return _displaced(builder, pointer, ahead + level.copy * stride.constant, width)
            return _displaced(builder, builder.advanced(pointer, stride, level.copy), ahead, width)
    if (
        len(terms) > 1
        and terms[-1][1] > 0
        and builder.level_of(Linear(terms[:-1], 0)) < builder.level_of(address)
    ):
        return [builder.operand(Linear(terms[:-1], constant)), builder.operand(Linear(terms[-1:], 0))]
    if len(terms) == 2 and not constant and terms[0][1] > 0 < terms[1][1]:
        return [builder.operand(Linear((term,), 0)) for term in terms]
    return _displaced(builder, builder.operand(Linear(terms, 0)), constant, width)


def load_fixed(builder: MirBuilder, address: Linear, level: int, width: int = 4) -> Linear:
    """Loads what nothing in this region changes. From `level` on, the address is known to be good."""
    access = Access(width, None, is_safe=level < builder.depth == builder.level_of(address))
    return builder.pure(ops.LOAD, base_and_offset(builder, address, width), access, level, key=width).linear


def unchanged_from(slots: Slots, container: Storage) -> int:
    """The outermost level whose loop stores into nothing that may overlap the container."""
    levels, level = slots.builder.levels, slots.builder.depth
    while level and not any(
        may_overlap(container, c, slots.program.own_arrays) for c in levels[level - 1].changes
    ):
        level -= 1
    return level


def load(slots: Slots, address: Linear, container: Storage, level: int, width: int = 4) -> Linear:
    builder, own_arrays = slots.builder, slots.program.own_arrays
    if not any(may_overlap(container, changed, own_arrays) for changed in slots.changes):
        return load_fixed(builder, address, level, width)
    if (address, width) not in slots.state.loaded:
        access, args = Access(width, container), base_and_offset(builder, address, width)
        outermost = max(level, unchanged_from(slots, container), builder.level_of(address))
        if outermost < builder.depth:
            return builder.pure(
                ops.LOAD, args, access, outermost, key=(width, builder.block_at(outermost))
            ).linear
        access.is_safe = level < builder.depth
        slots.state.loaded[address, width] = builder.append(ops.LOAD, args, access).linear, container
    return slots.state.loaded[address, width][0]


def store(slots: Slots, address: Linear, container: Storage, word: Linear, width: int = 4) -> None:
    builder = slots.builder
    args = [*base_and_offset(builder, address, width), builder.operand(word)]
    builder.append(ops.STORE, args, Access(width, container))
    note_store(slots, address, container, word, width)


def note_store(slots: Slots, address: Linear, container: Storage, word: Linear, width: int) -> None:
    state = slots.state
    state.loaded = {
        (other, size): known
        for (other, size), known in state.loaded.items()
        if (other.terms == address.terms and abs(other.constant - address.constant) >= max(size, width))
        or not may_overlap(container, known[1], slots.program.own_arrays)
    }
    if width == 4:
        state.loaded[address, width] = word, container
    slots.note_effect()
