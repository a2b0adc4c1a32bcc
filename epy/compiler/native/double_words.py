"""Loads two neighbouring items at once, in unrolled loops that start on a double word."""

from epy.compiler.native.builder import Builder
from epy.compiler.native.emitter import Test
from epy.compiler.native.memory import may_meet
from epy.compiler.native.ssa import GUARDS, ZERO, Block, Condition, Linear, Value, number

_ALIGNED = "aligned"  # the detail of a phi whose every value is


def _loads_from(base: Value, values: list[Value]) -> list[Value]:
    return [
        value for value in values if value.op == "load" and value.args[0] is base and value.detail.width == 4
    ]


def misalignment(builder: Builder, blocks: list[Block], expected: dict[Value, int]) -> list[Test]:
    """The test for when the loop cannot. `expected` has what the values that it starts with are likely to be."""
    starts, values = ZERO, [value for block in blocks for value in block.values]
    for phi, start, stride in builder.levels[-1].followers.values():
        others = [term for term in start.terms if term[0] not in expected]
        offset = start.constant + sum(factor * expected.get(value, 0) for value, factor in start.terms)
        is_likely = len(others) == 1 and others[0][1] == 1 and offset % 8 == 0
        if is_likely and stride == number(4) and len(_loads_from(phi, values)) > 1:
            phi.detail = _ALIGNED
            starts = builder.compute("orr", start, starts)
    low_bits: Linear = builder.compute("lsl", starts, number(29))
    return [Test(Condition.NE, low_bits, ZERO)] if starts.terms else []


def _pair(low: Value, high: Value, block: Block, own_arrays: frozenset[object]) -> None:
    start, end = block.values.index(low), block.values.index(high)
    for value in block.values[start:end]:
        if (value.op in GUARDS and not high.detail.is_safe) or (
            value.op == "store" and may_meet(value, high, own_arrays)
        ):
            return
    if start < end:
        low.detail.width, low.detail.is_safe = 8, low.detail.is_safe and high.detail.is_safe
        low.detail.apart_from &= high.detail.apart_from
        high.op, high.args, high.detail = "upper", [low], None
        block.values.insert(start + 1, block.values.pop(end))


def pair_loads(blocks: list[Block], own_arrays: frozenset[object]) -> None:
    for block in blocks:
        for phi in [phi for phi in block.phis if phi.detail is _ALIGNED]:
            by_offset = {load.args[1]: load for load in _loads_from(phi, block.values)}
            for offset, low in by_offset.items():
                if isinstance(offset, int) and offset % 8 == 0 and offset + 4 in by_offset:
                    _pair(low, by_offset[offset + 4], block, own_arrays)
