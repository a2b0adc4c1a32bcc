"""Loop versioning: the run-time tests that send a loop past its unrolled copy, to the remainder loop."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.aliasing import may_overlap
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ssa import ALIGNED, ZERO, Condition, Linear, MachineBlock, Value, number
from epy.compiler.native.mir.uses import word_loads_from
from epy.compiler.native.translate.slots import Slots


def overlap_tests(slots: Slots, blocks: list[MachineBlock]) -> list[Test]:
    """Lets an unrolled loop's loads come before its earlier stores. Returns the tests for when they must not."""
    level, own_arrays = slots.builder.levels[-1], slots.program.own_arrays
    induction_variables = {
        phi: (start, stride) for phi, start, stride in level.induction_variables.values() if not stride.terms
    }
    stores: list[Value] = []
    gaps: dict[tuple[Value, Value], list[int]] = {}
    for access in (value for block in blocks for value in block.values if value.op.accesses_memory):
        base, offset = access.args[:2]
        if not (
            isinstance(base, Value)
            and base in induction_variables
            and isinstance(offset, int)
            and access.detail.container
        ):
            continue
        if access.op is ops.STORE:
            stores.append(access)
            continue
        for earlier in stores:
            other, ahead = earlier.args[:2]
            assert isinstance(other, Value) and isinstance(ahead, int)
            is_alike = other is not base and induction_variables[other][1] == induction_variables[base][1]
            if is_alike and may_overlap(access.detail.container, earlier.detail.container, own_arrays):
                gaps.setdefault((other, base), []).append(offset - ahead)
                access.detail.apart_from.add(other)
    return [
        Test(
            Condition.LTEU,
            slots.builder.word(
                induction_variables[stored][0].minus(induction_variables[loaded][0]).offset(-min(found))
            ),
            number(max(found) - min(found)),
        )
        for (stored, loaded), found in gaps.items()
    ]


def misalignment_tests(
    builder: MirBuilder, blocks: list[MachineBlock], expected: dict[Value, int]
) -> list[Test]:
    """Marks the pointers that are likely to start on a double word. Returns the test for when one does not.

    `expected` has the likely values of what the loop starts with.
    """
    starts, values = ZERO, [value for block in blocks for value in block.values]
    for phi, start, stride in builder.levels[-1].induction_variables.values():
        others = [term for term in start.terms if term[0] not in expected]
        offset = start.constant + sum(factor * expected.get(value, 0) for value, factor in start.terms)
        is_likely = len(others) == 1 and others[0][1] == 1 and offset % 8 == 0
        if is_likely and stride == number(4) and len(word_loads_from(phi, values)) > 1:
            phi.detail = ALIGNED
            starts = builder.compute(ops.ORR, start, starts)
    low_bits: Linear = builder.compute(ops.LSL, starts, number(29))
    return [Test(Condition.NE, low_bits, ZERO)] if starts.terms else []
