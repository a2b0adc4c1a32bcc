"""Loads and stores: their addresses, and which of them can meet."""

from epy.compiler.descriptions import Array
from epy.compiler.native.builder import Builder
from epy.compiler.native.emitter import Test
from epy.compiler.native.slots import Slots
from epy.compiler.native.ssa import Access, Block, Condition, Linear, Operand, Value, number
from epy.compiler.types import Atom, Site, Type

_LONGEST_DISPLACEMENT = 2047  # in items


def _may_share(a: Atom, b: Atom, own: frozenset[object]) -> bool:
    if isinstance(a, Array) and isinstance(b, Array):
        return (a.origin is b.origin or not (a.origin in own or b.origin in own)) and (
            a.dtype is b.dtype or None in (a.dtype, b.dtype)
        )
    return isinstance(a, Site) and a is b


def may_overlap(a: Type, b: Type, own: frozenset[object]) -> bool:
    return any(_may_share(x, y, own) for x in a for y in b)


def may_meet(earlier: Value, later: Value, own_arrays: frozenset[object]) -> bool:
    a, b, (base, offset), (other, own) = earlier.detail, later.detail, earlier.args[:2], later.args[:2]
    if a.container is None or b.container is None or (earlier.op == "store" and base in b.apart_from):
        return False
    if base is other and isinstance(offset, int) and isinstance(own, int):
        return bool(offset < own + b.width and own < offset + a.width)
    return may_overlap(a.container, b.container, own_arrays)


def fits_displacement(offset: int, width: int) -> bool:
    return offset % width == 0 and abs(offset) <= width * _LONGEST_DISPLACEMENT


def _displaced(builder: Builder, base: Operand, offset: int, width: int) -> list[Operand]:
    if fits_displacement(offset, width):
        return [base, offset]
    return [builder.pure("add", [base, offset]), 0]


def _base_and_offset(builder: Builder, address: Linear, width: int) -> list[Operand]:
    terms, constant = address
    if builder.depth and builder.level_of(address) == builder.depth:
        level = builder.levels[-1]
        if (stride := level.stride_of(address)) and (stride.terms or stride.constant):
            key = address.plus(stride, -level.copy).terms
            pointer = builder.follower(key, lambda: builder.at_start(address), stride)
            ahead = builder.at_start(address).minus(level.followers[key][1]).constant
            if not stride.terms:
                return _displaced(builder, pointer, ahead + level.copy * stride.constant, width)
            return _displaced(builder, builder.moved_on(pointer, stride, level.copy), ahead, width)
    if (
        len(terms) > 1
        and terms[-1][1] > 0
        and builder.level_of(Linear(terms[:-1], 0)) < builder.level_of(address)
    ):
        return [builder.operand(Linear(terms[:-1], constant)), builder.operand(Linear(terms[-1:], 0))]
    if len(terms) == 2 and not constant and terms[0][1] > 0 < terms[1][1]:
        return [builder.operand(Linear((term,), 0)) for term in terms]
    return _displaced(builder, builder.operand(Linear(terms, 0)), constant, width)


def load_fixed(builder: Builder, address: Linear, level: int, width: int = 4) -> Linear:
    """What nothing in this machine code changes. From `level` on, the address is known to be good."""
    access = Access(width, None, is_safe=level < builder.depth == builder.level_of(address))
    return builder.pure("load", _base_and_offset(builder, address, width), access, level, key=width).linear


def load(slots: Slots, address: Linear, container: Type, level: int, width: int = 4) -> Linear:
    builder, own_arrays = slots.builder, slots.program.own_arrays
    if not any(may_overlap(container, changed, own_arrays) for changed in slots.changes):
        return load_fixed(builder, address, level, width)
    if (address, width) not in slots.state.loaded:
        access, args = Access(width, container), _base_and_offset(builder, address, width)
        unchanged = builder.depth
        while unchanged and not any(
            may_overlap(container, c, own_arrays) for c in builder.levels[unchanged - 1].changes
        ):
            unchanged -= 1
        outermost = max(level, unchanged, builder.level_of(address))
        if outermost < builder.depth:
            return builder.pure(
                "load", args, access, outermost, key=(width, builder.block_at(outermost))
            ).linear
        access.is_safe = level < builder.depth
        slots.state.loaded[address, width] = builder.append("load", args, access).linear, container
    return slots.state.loaded[address, width][0]


def store(slots: Slots, address: Linear, container: Type, word: Linear, width: int = 4) -> None:
    builder, state = slots.builder, slots.state
    args = [*_base_and_offset(builder, address, width), builder.operand(word)]
    builder.append("store", args, Access(width, container))
    state.loaded = {
        (other, size): known
        for (other, size), known in state.loaded.items()
        if (other.terms == address.terms and abs(other.constant - address.constant) >= max(size, width))
        or not may_overlap(container, known[1], slots.program.own_arrays)
    }
    if width == 4:
        state.loaded[address, width] = word, container
    slots.note_effect()


def meetings(slots: Slots, blocks: list[Block]) -> list[Test]:
    """Lets an unrolled loop's loads come before its earlier stores. Gives the tests for when they must not."""
    level, own_arrays = slots.builder.levels[-1], slots.program.own_arrays
    followers = {phi: (start, stride) for phi, start, stride in level.followers.values() if not stride.terms}
    stores: list[Value] = []
    gaps: dict[tuple[Value, Value], list[int]] = {}
    for access in (value for block in blocks for value in block.values if value.op in ("load", "store")):
        base, offset = access.args[:2]
        if not (
            isinstance(base, Value)
            and base in followers
            and isinstance(offset, int)
            and access.detail.container
        ):
            continue
        if access.op == "store":
            stores.append(access)
            continue
        for earlier in stores:
            other, ahead = earlier.args[:2]
            assert isinstance(other, Value) and isinstance(ahead, int)
            is_alike = other is not base and followers[other][1] == followers[base][1]
            if is_alike and may_overlap(access.detail.container, earlier.detail.container, own_arrays):
                gaps.setdefault((other, base), []).append(offset - ahead)
                access.detail.apart_from.add(other)
    return [
        Test(
            Condition.LTEU,
            slots.builder.word(followers[stored][0].minus(followers[loaded][0]).offset(-min(found))),
            number(max(found) - min(found)),
        )
        for (stored, loaded), found in gaps.items()
    ]
