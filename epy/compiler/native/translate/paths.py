"""Splits and joins control flow, and makes the phis for slots that differ at a join."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ops import MachineOp
from epy.compiler.native.mir.ssa import Linear, MachineBlock, Operand, Value
from epy.compiler.native.translate.slots import EscapingTuple, Slots, State, Tagged
from epy.compiler.types import union


@dataclass
class Edge:
    """An edge out of a basic block, whose target is not made yet."""

    block: MachineBlock
    state: State
    side: int | None = None  # among the successors of a branch
    facts: list[Linear] = field(default_factory=list)


def end_block(
    slots: Slots, block: MachineBlock, op: MachineOp, args: Iterable[Operand] = (), detail: object = None
) -> Value:
    block.end = Value(op, list(args), block, slots.builder.origin, detail)
    return block.end


def onward(slots: Slots) -> Edge:
    return Edge(slots.builder.block, slots.state)


def fork(slots: Slots, test: Test) -> tuple[list[Edge], list[Edge]]:
    """The edge for when the test holds and that for when it does not, each unless it cannot be."""
    builder = slots.builder
    outcome = builder.outcome(test)
    if outcome is not None:
        return ([onward(slots)], []) if outcome else ([], [onward(slots)])
    condition, args = builder.compared(test)
    end_block(slots, builder.block, ops.BRANCH, args, condition)
    builder.block.successors = [builder.block] * 2
    return (
        [Edge(builder.block, slots.state.copy(), 0, builder.implied_by(test))],
        [Edge(builder.block, slots.state, 1, builder.implied_by(test.negated))],
    )


def connect(slots: Slots, source: MachineBlock, target: MachineBlock) -> None:
    end_block(slots, source, ops.JUMP)
    source.successors = [target]


def fresh_block(slots: Slots) -> MachineBlock:
    builder = slots.builder
    connect(slots, builder.block, block := builder.new_block([builder.block]))
    builder.block = block
    return block


def follow(slots: Slots, edge: Edge) -> MachineBlock:
    """Goes on from the edge, in a basic block that has no other predecessor."""
    builder = slots.builder
    builder.block, slots.state = edge.block, edge.state
    if edge.side is not None:
        edge.block.successors[edge.side] = builder.block = builder.new_block([edge.block])
        for fact in edge.facts:
            builder.facts.assume(fact, builder.block)
    return builder.block


def join(slots: Slots, edges: list[Edge], live: int) -> None:
    builder = slots.builder
    sources = [follow(slots, edge) for edge in edges]
    if len(edges) == 1:
        return
    block = builder.new_block(sources)

    def merged(words: list[Linear]) -> Linear:
        if words.count(words[0]) == len(words):
            return words[0]
        phi, ranges = Value(ops.PHI, [], block, builder.origin), []
        for source, word in zip(sources, words, strict=True):
            builder.block = source
            phi.args.append(builder.operand(word))
            ranges.append(builder.bounds(word))
        phi.low, phi.high = min(low for low, _ in ranges), max(high for _, high in ranges)
        block.phis.append(phi)
        return phi.linear

    def common(incoming: Sequence[Tagged]) -> Tagged:
        if all(tagged is incoming[0] for tagged in incoming):
            return incoming[0]
        bits, tags, types, items = zip(*incoming, strict=True)
        if len({own and len(own) for own in items}) > 1:
            raise EscapingTuple
        parts = items[0] and tuple(map(common, zip(*items, strict=True)))
        return Tagged(merged(list(bits)), merged(list(tags)), union(types), parts)

    values = {
        slot: common([edge.state.values.get(slot) or slots.as_found(slot) for edge in edges])
        for slot in sorted({slot for edge in edges for slot in edge.state.values if live >> slot & 1})
    }
    for source, edge in zip(sources, edges, strict=True):
        source.is_edge = edge.side is not None
        connect(slots, source, block)
    loaded, checkpoint = edges[0].state.loaded, edges[0].state.checkpoint
    builder.block = block
    slots.state = State(
        values,
        {
            key: known
            for key, known in loaded.items()
            if all(edge.state.loaded.get(key) is known for edge in edges)
        },
        checkpoint if all(edge.state.checkpoint is checkpoint for edge in edges) else None,
        edges[0].state.stack,
    )
