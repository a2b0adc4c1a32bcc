"""The slots' values while machine code keeps them in registers, and how it deoptimises.

When a guard fails, machine code writes the slots as they were at the latest checkpoint, and bytecode goes on from
there. A checkpoint follows every store, so nothing is done twice.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from epy.compiler.bitsets import members
from epy.compiler.bytecode.program import Addresses, Literal, Slot
from epy.compiler.native.analysis.graph import AFRESH, RESIZING, Graph, Step, Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ssa import Condition, Linear, SideExit, number
from epy.compiler.types import NOTHING, ZERO, Storage, Type, may_be_reference, only, tags_of, with_tags
from epy.machine.protocol import HEAP
from epy.machine.values import VALUE, Tag, as_int32, tag_set

_MOST_SLOTS = 1023  # a load or store reaches no further from its base
_TOO_MANY_SLOTS = f"a kernel of more than {_MOST_SLOTS} variables around it"
TAG_OFFSET = VALUE.offsets["tag"]


class Tagged(NamedTuple):
    """A slot's value, with its tag and its static type."""

    bits: Linear
    tag: Linear
    type: Type
    items: tuple[Tagged, ...] | None = None  # of a tuple that has not been made, and so has no bits


class EscapingTuple(Unsupported):
    """A tuple whose items were kept in registers turns out to be needed on the heap."""

    def __init__(self) -> None:
        super().__init__("a tuple that is kept or passed on")


def _real(tagged: Tagged) -> Tagged:
    if tagged.items is not None:
        raise EscapingTuple
    return tagged


def typed(bits: Linear, type_: Type, tag: Linear | None = None) -> Tagged:
    """`tag` counts only if the type has several."""
    tags = tags_of(type_)
    if len(tags) == 1:
        return Tagged(number(0) if type_ == {ZERO} else bits, number(tags.pop()), type_)
    assert tag is not None
    return Tagged(bits, tag, type_)


@dataclass(eq=False)
class Checkpoint:
    step: Step
    values: dict[int, Tagged]
    block: int
    stack: Linear | None
    exit: SideExit | None = None


@dataclass
class State:
    values: dict[int, Tagged] = field(default_factory=dict)  # of the slots that machine code writes
    # By address and width.
    loaded: dict[tuple[Linear, int], tuple[Linear, Storage]] = field(default_factory=dict)
    checkpoint: Checkpoint | None = None
    stack: Linear | None = None  # the top of that for recursive calls, if it has been used

    def copy(self) -> State:
        return State(dict(self.values), dict(self.loaded), self.checkpoint, self.stack)


class Slots:
    """What the translation of each instruction works with."""

    def __init__(self, graph: Graph, layout: Addresses, keeps_tuples: bool, reaches_dram: bool) -> None:
        self.layout = layout
        self.keeps_tuples = keeps_tuples  # so bytecode has to make them
        self.reaches_dram = reaches_dram  # or else an item there deoptimises
        self.program = graph.flow.program
        self.step = graph.entry
        self.builder = MirBuilder(self.exit)
        self.builder.origin = graph.entry.position
        self.changes = [step.changes for step in graph.steps if step.changes]
        self.resized = [step.instruction.changes for step in graph.steps if step.name in RESIZING]
        self.expects_to_deoptimise = False  # some guard is expected to fail, after which the loop goes on
        self.is_fragment = graph.is_fragment
        self.known = graph.types
        self._globals = graph.flow.globals
        self._initial: dict[int, Tagged] = {}
        written = 0
        for step in graph.steps:
            written |= step.writes
        if written.bit_length() > _MOST_SLOTS:
            raise Unsupported(_TOO_MANY_SLOTS)
        # A reference that bytecode would have overwritten must not keep its object alive.
        references = written & self.program.reference_slots
        self._always_live = references & graph.entry.live
        self.cleared = [VALUE.size * slot + TAG_OFFSET for slot in members(references & ~graph.entry.live)]
        self.state = State({slot: self.as_found(slot) for slot in members(written & graph.entry.live)})

    def as_found(self, slot: int) -> Tagged:
        """The slot's value on entry to the region."""
        if slot not in self._initial:
            if slot > _MOST_SLOTS:
                raise Unsupported(_TOO_MANY_SLOTS)
            builder = self.builder
            bits, tag = (
                builder.append(ops.LOAD_SLOT, [], VALUE.size * slot + offset, builder.blocks[0]).linear
                for offset in (0, TAG_OFFSET)
            )
            self._initial[slot] = typed(bits, self.known.get(slot, NOTHING), tag)
        return self._initial[slot]

    def read(self, operand: Slot | Literal) -> Tagged:
        return _real(self.peek(operand))

    def peek(self, operand: Slot | Literal) -> Tagged:
        """Reads an operand that may be a tuple which has not been made."""
        if isinstance(operand, Slot):
            return self.state.values.get(operand.index) or self.as_found(operand.index)
        is_zero = operand.tag is Tag.INT and not operand.bits
        return Tagged(
            number(as_int32(operand.bits)), number(operand.tag), only(ZERO if is_zero else operand.tag)
        )

    def bits(self, operand: Slot | Literal) -> Linear:
        return self.read(operand).bits

    def write(self, slot: Any, tagged: Tagged) -> None:
        self.state.values[slot.index] = tagged

    def live_at(self, step: Step) -> int:
        return step.live | self._always_live

    def begin(self, step: Step) -> None:
        self.step, self.builder.origin = step, step.position
        self.builder.hoist_limit = min(step.hoist_limit, self.builder.depth)
        if self.state.checkpoint is None:
            self.state.checkpoint = self.checkpoint_at(step)

    def checkpoint_at(self, step: Step) -> Checkpoint:
        return Checkpoint(step, dict(self.state.values), self.builder.block.index, self.state.stack)

    def note_effect(self) -> None:
        self.state.checkpoint = None

    def exit(self, checkpoint: Checkpoint | None = None) -> SideExit:
        checkpoint = checkpoint or self.state.checkpoint
        assert checkpoint
        if checkpoint.exit is None:
            live, stores = self.live_at(checkpoint.step), []
            for slot, tagged in checkpoint.values.items():
                found = self._initial.get(slot)
                if live >> slot & 1 and _real(tagged).tag != (found and found.tag):
                    stores.append((VALUE.size * slot + TAG_OFFSET, tagged.tag))
                if live >> slot & 1 and tagged.bits != (found and found.bits):
                    stores.append((VALUE.size * slot, tagged.bits))
            if checkpoint.stack and checkpoint.stack.constant:
                stores.append(
                    (self.layout.words["heap"] + HEAP.offsets["stack"] - self.layout.slots, checkpoint.stack)
                )
            is_afresh = checkpoint.step.name == AFRESH
            checkpoint.exit = SideExit(checkpoint.step.position, stores, checkpoint.block, is_afresh)
        return checkpoint.exit

    def exit_from_function(self) -> SideExit:
        """Its own slots are done with."""
        return self.exit(self.checkpoint_at(replace(self.step, live=self._globals)))

    def has_tag(self, tagged: Tagged, tags: set[Tag]) -> Test:
        """The test for one of `tags`, which must be some of the value's possible tags and not all."""
        others, builder = tags_of(tagged.type) - tags, self.builder
        if len(tags) == 1 or len(others) == 1:
            is_one = len(tags) == 1
            return Test(
                Condition.EQ if is_one else Condition.NE, tagged.tag, number(min(tags if is_one else others))
            )
        shifted = builder.compute(ops.LSR, number(tag_set(*tags)), tagged.tag)
        return Test(Condition.NE, builder.compute(ops.AND, shifted, number(1)), number(0))

    def narrowed(self, tagged: Tagged, tags: frozenset[Tag]) -> Tagged:
        """The value with a narrower type. Any other tag deoptimises."""
        kept = with_tags(tagged.type, tags)
        if not kept or (kept != tagged.type and Tag.FUNCTION in tagged.type and Tag.STR in tagged.type):
            raise Unsupported("a value whose type is not known" if kept else "a value of that type")
        if kept == tagged.type:
            return tagged
        if tags_of(kept) & tags_of(tagged.type - kept):
            raise Unsupported("a value that may be a complex number or an object")
        level = self.builder.deoptimise_if(self.has_tag(tagged, tags_of(kept)).negated)
        return self.known_as(tagged, kept, level)

    def known_as(self, tagged: Tagged, type_: Type, level: int) -> Tagged:
        """The value with a type that holds from `level` inwards. Further out, a reference's bits may be no address."""
        return typed(
            self.builder.pinned(tagged.bits, level) if may_be_reference(type_) else tagged.bits,
            type_,
            tagged.tag,
        )
