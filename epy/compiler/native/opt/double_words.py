"""Loads two neighbouring items at once, in unrolled loops that start on a double word."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.aliasing import may_alias
from epy.compiler.native.mir.ssa import ALIGNED, MachineBlock, Value
from epy.compiler.native.mir.uses import word_loads_from


def _pair(low: Value, high: Value, block: MachineBlock, own_arrays: frozenset[object]) -> None:
    start, end = block.values.index(low), block.values.index(high)
    for value in block.values[start:end]:
        if (
            (value.op.is_guard and not high.detail.is_safe)
            or (value.op is ops.STORE and may_alias(value, high, own_arrays))
            or (value.op is ops.CALL and value.detail.has_effect)
        ):
            return
    if start < end:
        low.detail.width, low.detail.is_safe = 8, low.detail.is_safe and high.detail.is_safe
        low.detail.apart_from &= high.detail.apart_from
        high.op, high.args, high.detail = ops.UPPER, [low], None
        block.values.insert(start + 1, block.values.pop(end))


def pair_loads(blocks: list[MachineBlock], own_arrays: frozenset[object]) -> None:
    for block in blocks:
        for phi in [phi for phi in block.phis if phi.detail is ALIGNED]:
            by_offset = {load.args[1]: load for load in word_loads_from(phi, block.values)}
            for offset, low in by_offset.items():
                if isinstance(offset, int) and offset % 8 == 0 and offset + 4 in by_offset:
                    _pair(low, by_offset[offset + 4], block, own_arrays)
