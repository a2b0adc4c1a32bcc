"""Removes the stores that the same basic block overwrites before anything could see them."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.aliasing import may_alias
from epy.compiler.native.mir.ssa import MachineBlock, Value
from epy.compiler.native.mir.uses import eliminate_dead_code


def remove_dead_stores(blocks: list[MachineBlock], own_arrays: frozenset[object]) -> None:
    dead = set()
    for block in blocks:
        unseen: dict[object, Value] = {}
        for value in block.values:
            if value.op.is_guard or value.op is ops.CALL:
                unseen = {}
            elif value.op is ops.LOAD:
                unseen = {
                    place: own for place, own in unseen.items() if not may_alias(own, value, own_arrays)
                }
            elif value.op is ops.STORE:
                place = (*value.args[:2], value.detail.width)
                if place in unseen:
                    dead.add(unseen[place])
                unseen[place] = value
    if dead:
        for block in blocks:
            block.values = [value for value in block.values if value not in dead]
        eliminate_dead_code(blocks)
