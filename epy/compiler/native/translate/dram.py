"""Loads and stores of items that may lie in DRAM. device_runtime/library/streams.c has the firmware's half.

In a strip-mined loop, an access whose address advances evenly goes straight to the item's copy in the buffer.
Any other is a call.
"""

from collections import defaultdict

from epy.compiler.native.analysis.graph import Step
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Recurrence, Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ssa import ZERO, Access, Condition, Linear, Operand, RoutineCall, Value, number
from epy.compiler.native.mir.strips import Stream, Strip
from epy.compiler.native.translate import memory
from epy.compiler.native.translate.slots import Slots
from epy.compiler.types import Site, Type, only, tags_of
from epy.machine.protocol import BUFFER_LINE_BYTES, BUFFER_LINES, LONGEST_STRIP, MOST_STREAMS, STREAM, STRIP
from epy.machine.values import Tag

_RECORDS = only(Site(Tag.INTERNAL, near=True))  # of the streams, for alias analysis
_WIDEST_DENSE_STRIDE = (
    16  # in bytes; items that lie further apart are better gathered, if they are all wanted
)


class UnevenStore(Exception):
    """The copies of an unrolled loop disagree on a store's stream, which would then cover items that none stores."""


def routine_for(builder: MirBuilder, name: str) -> str:
    """Its twin is in device_runtime/library/tables.c."""
    return f"{name}_unbuffered" if builder.is_unbuffered else name


def _call(builder: MirBuilder, routine: str, *inputs: Linear) -> Value:
    args = [builder.operand(word) for word in inputs]
    return builder.append(ops.CALL, args, RoutineCall(routine_for(builder, routine), 0, has_effect=True))


def _set_field(builder: MirBuilder, strip: Strip, offset: int, word: Operand) -> None:
    builder.append(ops.STORE, [strip.record, offset, word], Access(4, _RECORDS))


def begin_strips(builder: MirBuilder) -> Value:
    """Its argument is to be the number of streams."""
    return _call(builder, "begin_strips", ZERO)


def begin_strip(builder: MirBuilder, strip: Strip, iterations_left: Linear) -> None:
    is_long = Test(Condition.GTEU, iterations_left, number(LONGEST_STRIP))
    most = builder.select(is_long, number(LONGEST_STRIP - 1), iterations_left)
    _set_field(builder, strip, STRIP.offsets["in_loop"], builder.operand(iterations_left))
    _set_field(builder, strip, STRIP.offsets["in_strip"], builder.operand(most))


def length_of_strip(builder: MirBuilder, strip: Strip) -> Linear:
    """How many iterations follow its first, once every stream has had its say."""
    return builder.append(ops.LOAD, [strip.record, STRIP.offsets["in_strip"]], Access(4, _RECORDS)).linear


def _lines_pinned(streams: list[Stream]) -> int:
    """At most. Streams that keep within a line's length of each other lie in two lines, also as they move on."""
    offsets = defaultdict(list)
    for first, stride, packed_width in streams:
        offsets[first.terms, stride, packed_width].append(first.constant)
    lines = 0
    for (_, stride, packed_width), own in offsets.items():
        reach = max(own) - min(own) + abs(stride.constant)
        is_close = not stride.terms and not packed_width and reach <= BUFFER_LINE_BYTES
        lines += min(len(own), 2) if is_close else len(own)
    return lines


def _stream_of(builder: MirBuilder, address: Linear) -> Stream | None:
    stride = builder.levels[-1].stride_of(address)
    return None if stride is None else Stream(builder.at_start(address, of_strip=True), stride)


def _is_sparse(stream: Stream) -> bool:
    return bool(stream.stride.terms) or abs(stream.stride.constant) > _WIDEST_DENSE_STRIDE


def _has_room(strip: Strip, stream: Stream, storing: Step | None) -> bool:
    """One line stays free, for the accesses that are calls."""
    if (stream, storing) in strip.numbers:
        return True
    streams = [*(own for own, _ in strip.numbers), stream]
    return len(streams) <= MOST_STREAMS and _lines_pinned(streams) < BUFFER_LINES


def _offset_of(strip: Strip, stream: Stream, storing: Step | None) -> int:
    return STRIP.size + STREAM.size * strip.numbers[stream, storing]


def _place_of(builder: MirBuilder, strip: Strip, stream: Stream, storing: Step | None, width: int) -> Linear:
    """What the firmware gives for the stream in each strip. The first use of a stream adds that call."""
    if (stream, storing) not in strip.numbers:
        strip.numbers[stream, storing] = len(strip.numbers)
        strip.record.args = [len(strip.numbers)]
        here, builder.block = builder.block, strip.header
        inputs = [strip.record.linear.offset(_offset_of(strip, stream, storing)), stream.first, stream.stride]
        if storing or stream.packed_width:
            place = _call(builder, "stream_out" if storing else "stream_packed", *inputs, number(width))
        else:
            place = _call(builder, "stream_in", *inputs)
        if stream.packed_width:
            place = builder.pure(ops.SUB, [place, builder.operand(strip.first.times(width))])
        strip.places.setdefault(stream, place)
        builder.block = here
    place = strip.places[stream]
    builder.levels[-1].recurrences[place] = Recurrence(place.linear, ZERO)
    return place.linear


def _copy_to_load(builder: MirBuilder, address: Linear, width: int, is_unchanged: bool) -> Linear | None:
    """The address of the item's copy, if a stream can bring it."""
    strip = builder.levels[-1].strip if builder.levels else None
    if not strip or not (stream := _stream_of(builder, address)):
        return None
    is_sparse = _is_sparse(stream)
    if is_sparse and builder.hoist_limit == builder.depth:
        return None  # the loop may skip it
    if is_sparse and is_unchanged and strip.iteration and not builder.is_unbuffered:
        stream = stream._replace(packed_width=width)
    if not _has_room(strip, stream, None):
        return None
    place = _place_of(builder, strip, stream, None, width)
    return (
        place.plus(strip.iteration, width) if strip.iteration and stream.packed_width else address.plus(place)
    )


def load(slots: Slots, address: Linear, container: Type, level: int, width: int) -> Linear:
    builder, loaded = slots.builder, slots.state.loaded
    if (address, width) in loaded:
        return loaded[address, width][0]
    routine, unchanged = (
        RoutineCall(routine_for(builder, "load_anywhere"), 0),
        memory.unchanged_from(slots, container),
    )
    outermost = max(level, unchanged, builder.level_of(address))
    if outermost < builder.depth:
        key = routine, builder.block_at(outermost)
        return builder.pure(ops.CALL, [builder.operand(address), width], routine, outermost, key).linear
    # A guard that has stayed in the loop may keep later iterations from addresses where there is nothing to read.
    if copy := _copy_to_load(builder, address, width, max(level, unchanged) < builder.depth):
        access = Access(width, container, is_safe=level < builder.depth)
        item = builder.append(ops.LOAD, memory.base_and_offset(builder, copy, width), access)
    else:
        item = builder.append(ops.CALL, [builder.operand(address), width], routine)
    loaded[address, width] = item.linear, container
    return item.linear


def _stream_to_store(slots: Slots, strip: Strip, address: Linear, container: Type) -> Stream | None:
    builder = slots.builder
    stream = _stream_of(builder, address) if builder.hoist_limit < builder.depth else None
    # A view's stride is never known, but is often that of its items.
    is_sparse = stream and _is_sparse(stream) and Tag.VIEW not in tags_of(container)
    if stream and (is_sparse or not _has_room(strip, stream, slots.step)):
        stream = None
    if strip.stores.setdefault(slots.step, stream) != stream:
        raise UnevenStore
    return stream


def store(slots: Slots, address: Linear, container: Type, word: Linear, width: int) -> None:
    builder = slots.builder
    strip = builder.levels[-1].strip if builder.levels else None
    if strip and (stream := _stream_to_store(slots, strip, address, container)):
        copy = address.plus(_place_of(builder, strip, stream, slots.step, width))
        place = memory.base_and_offset(builder, copy, width)
        builder.append(ops.STORE, [*place, builder.operand(word)], Access(width, container))
        # The firmware writes back the items as far as this one, even if the strip ends early.
        noted = _offset_of(strip, stream, slots.step) + STREAM.offsets["stored"]
        _set_field(builder, strip, noted, builder.pure(ops.ADD, place))
        memory.note_store(slots, address, container, word, width)
    else:
        store_by_call(slots, address, container, word, width)


def store_by_call(slots: Slots, address: Linear, container: Type, word: Linear, width: int) -> None:
    _call(slots.builder, "store_anywhere", address, number(width), word)
    memory.note_store(slots, address, container, word, width)


def load_wide(slots: Slots, address: Linear, container: Type, level: int) -> tuple[Linear, Linear]:
    builder = slots.builder
    if builder.is_unbuffered and memory.unchanged_from(slots, container) == builder.depth:
        call = builder.append(ops.CALL, [builder.operand(address)], RoutineCall("load_wide_unbuffered", 0))
        return call.linear, builder.append(ops.SECOND, [call], call).linear
    return load(slots, address, container, level, 4), load(slots, address.offset(4), container, level, 4)
