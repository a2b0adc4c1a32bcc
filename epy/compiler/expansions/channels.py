"""A loop over a channel takes values until there are no more."""

from epy.compiler import ir
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.request import relayed
from epy.compiler.types import channels_of, may_be_sequence
from epy.machine.values import Tag


def _checked(node: ir.RequireIterable, _: Inserter) -> ir.Operation:
    if not channels_of(node.value.type):
        return node
    if may_be_sequence(node.value.type):
        raise node.place.error(
            "this may be a channel or a sequence; a loop in a kernel takes only one of them"
        )
    return ir.Require(node.value, frozenset([Tag.FUNCTION]), node.fault)


def expand_channel_loops(function: ir.Function) -> bool:
    has_changed = rewrite(function, ir.RequireIterable, _checked)
    for block in list(function.blocks):
        end = block.terminator
        if isinstance(end, ir.NextItem) and channels_of(end.sequence.type):
            (body, done), place, taken, fetch = end.targets, end.place, ir.Variable(), ir.BasicBlock()
            fetch.operations = [ir.Move(taken).at(place, end.dest)]
            fetch.handler, fetch.terminator = block.handler, ir.Jump().at(place).to(body)
            function.blocks.insert(function.blocks.index(body), fetch)
            block.operations.append(ir.ChannelGet(relayed("next"), [end.sequence]).at(place, taken))
            block.terminator = ir.HasTag(taken, frozenset([Tag.UNBOUND])).at(place).to(done, fetch)
            has_changed = True
    return has_changed
