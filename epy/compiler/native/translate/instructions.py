"""Every instruction that machine code can stand in for. One that jumps gives its test."""

from collections.abc import Callable

from epy.compiler.bytecode.program import Slot
from epy.compiler.native.analysis.graph import COUNT_ON, HAS_MORE, NEXT, Step, Unsupported
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import ZERO, Condition, number
from epy.compiler.native.translate import calls, complexes, containers, floats, memory, numbers, records, wide
from epy.compiler.native.translate.items import length_of
from epy.compiler.native.translate.slots import Slots, typed
from epy.compiler.types import INT, NONE, UNBOUND, tags_of, with_tags
from epy.machine.opcodes import Effect
from epy.machine.values import ARRAYS, SEQUENCES, Tag

ALWAYS = Test(Condition.EQ, ZERO, ZERO)
_MAKING = "making a list, tuple, array or range"
_IN_WORDS = {
    "push": "recursion",
    "move_item": "inserting or removing an item amid a list",
    "box_complex": "a complex number that is kept in a list or a global, or may be something else",
    "make_complex": "a complex number that is kept in a list or a global, or may be unbound",
    "new_record": "making an object, a dict, a set or an iterator",
    "make_range": _MAKING,
    "shape": _MAKING,
}
_EFFECTS_IN_WORDS = {
    Effect.HOST: "text, print or raise, which the host does",
    Effect.COMMUNICATES: "a message",
    Effect.CLOCK: "the clock",
    Effect.ALLOCATES: _MAKING,
    Effect.VIEWS: "making a view of an array",
}


def _tags_in(bits: int) -> frozenset[Tag]:
    return frozenset(tag for tag in Tag if bits >> tag & 1)


def _clear(slots: Slots) -> None:
    first, count = slots.step.fields
    for index in range(first.index, first.index + count):
        slots.write(Slot(index), typed(ZERO, UNBOUND))


def _check_tag(slots: Slots) -> None:
    operand, tags, _ = slots.step.fields
    tagged = slots.narrowed(slots.read(operand), _tags_in(tags))
    if isinstance(operand, Slot):
        slots.write(operand, tagged)


def _launch_field(name: str) -> Callable[[Slots], None]:
    def translate(slots: Slots) -> None:
        word = memory.load_fixed(slots.builder, number(slots.layout.words[name]), 0)
        slots.write(slots.step.fields[0], typed(slots.builder.always_within(word, 0, 16), INT))

    return translate


def _has_tag(slots: Slots) -> Test:
    tagged = slots.read(slots.step.fields[1])
    possible = tags_of(tagged.type)
    wanted = possible & _tags_in(slots.step.fields[2])
    if not possible:
        raise Unsupported("a value whose type is not known")
    return (
        slots.has_tag(tagged, wanted)
        if wanted and wanted != possible
        else ALWAYS
        if wanted
        else ALWAYS.negated
    )


def learn(slots: Slots, jumps: bool) -> None:
    """Narrows a slot's type by the outcome of the current step's test."""
    operand = slots.step.fields[1]
    if slots.step.name == "jump_tag" and isinstance(operand, Slot):
        tagged = slots.read(operand)
        kept = with_tags(tagged.type, _tags_in(slots.step.fields[2]))
        slots.write(
            operand, slots.known_as(tagged, kept if jumps else tagged.type - kept, slots.builder.depth)
        )


def _is(slots: Slots) -> Test:
    builder, (a, b) = slots.builder, map(slots.read, slots.step.fields[1:])
    tags = Test(Condition.EQ, a.tag, b.tag)
    same = (
        tags
        if NONE in (a.type, b.type)
        else Test(Condition.EQ, builder.select(tags, a.bits, number(1)), builder.select(tags, b.bits, ZERO))
    )
    return same if slots.step.name == "jump_is" else same.negated


def _truth(slots: Slots) -> Test:
    _, operand, when = slots.step.fields
    builder, tagged = slots.builder, slots.read(operand)
    tags = tags_of(tagged.type)
    if tags and tags <= SEQUENCES - ARRAYS:
        test = Test(Condition.NE, length_of(slots, tagged), ZERO)
    elif records.is_record_or_none(tagged.type):
        test = records.truth(tagged)
    elif tags and tags <= numbers.NUMBERS | NONE:
        size = floats.is_nonzero(builder, tagged.bits).left
        test = Test(
            Condition.NE,
            builder.select(Test(Condition.EQ, tagged.tag, number(Tag.FLOAT)), size, tagged.bits),
            ZERO,
        )
    else:
        raise Unsupported("the truth of a value that may be of several kinds")
    return test if when else test.negated


def _is_range_empty(slots: Slots) -> Test:
    start, stop, step = map(slots.bits, slots.step.fields[1:])
    if slots.builder.bounds(step)[1] < 0:
        return Test(Condition.LTE, start, stop)
    slots.builder.require(step, number(1))
    return Test(Condition.GTE, start, stop)


def _has_more(slots: Slots) -> Test:
    counter, stop = map(slots.bits, slots.step.fields[1:])
    return Test(Condition.LT, counter.offset(1), stop)


def _count_on(slots: Slots) -> None:
    counter = slots.step.fields[1]
    slots.write(counter, typed(slots.bits(counter).offset(1), INT))


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    **numbers.OPERATIONS,
    **containers.OPERATIONS,
    **calls.OPERATIONS,
    **complexes.OPERATIONS,
    **records.OPERATIONS,
    **wide.OPERATIONS,
    "move": lambda slots: slots.write(slots.step.fields[0], slots.peek(slots.step.fields[1])),
    **dict.fromkeys(["jump", "top"], lambda slots: None),
    "clear": _clear,
    COUNT_ON: _count_on,
    "check_tag": _check_tag,
    **{name: _launch_field(name) for name in ("core_id", "core_count", "physical_core_id")},
}
TESTS: dict[str, Callable[[Slots], Test]] = {
    **numbers.TESTS,
    **dict.fromkeys(NEXT, containers.has_next),
    **dict.fromkeys(["jump_is", "jump_is_not"], _is),
    "jump_tag": _has_tag,
    HAS_MORE: _has_more,
    "jump_truth": _truth,
    "jump_range_empty": _is_range_empty,
}


def refusal(step: Step) -> Unsupported:
    by_effect = (
        words for effect, words in _EFFECTS_IN_WORDS.items() if effect in step.instruction.opcode.effects
    )
    reason = Unsupported(_IN_WORDS.get(step.name) or next(by_effect, f"the instruction {step.name}"))
    reason.step = step
    return reason
