"""Register allocation. A live range is an int, with a bit for each program point at which the value is live."""

from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import MachineBlock, Value

# The firmware is built to leave these alone, or to restore them.
CALLEE_SAVED = (*range(8, 12), 15, *range(28, 32), *range(44, 64))
CALLER_SAVED = (*range(8), 12, *range(16, 28))
_PAIRS = (*range(0, 8, 2), *range(16, 32, 2))
_POINTS = 3  # of an operation: it reads, a call clobbers registers, it writes


class OutOfRegisters(Unsupported):
    def __init__(self, interfering: dict[Value, int]) -> None:
        super().__init__("more values at once than there are registers")
        self.interfering = (
            interfering  # the values whose spilling could help, with their live ranges' lengths
        )


def _live_out(blocks: list[MachineBlock]) -> dict[MachineBlock, set[Value]]:
    made, live_in = {}, {}
    live_out = {block: set[Value]() for block in blocks}
    for block in blocks:
        made[block] = {*block.phis, *block.values}
        live_in[block] = {used for value in block.without_phis() for used in value.inputs()} - made[block]
        for phi in block.phis:
            for source, arg in zip(block.predecessors, phi.args, strict=True):
                if isinstance(arg, Value):
                    live_out[source].add(arg)
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            size = len(live_in[block])
            live_out[block].update(*(live_in[successor] for successor in block.successors))
            live_in[block] |= live_out[block] - made[block]
            changed |= size != len(live_in[block])
    return live_out


def _live_ranges(blocks: list[MachineBlock]) -> tuple[dict[Value, int], int]:
    """Each value's live range, and the program points of the calls that clobber registers."""
    ranges: dict[Value, int] = {}
    live_out, calls, start = _live_out(blocks), 0, 0
    for block in blocks:
        values = block.without_phis()
        end = start + _POINTS * (len(values) + 1)
        until = dict.fromkeys(live_out[block], end)
        for place, value in reversed(list(enumerate(values, 1))):
            point = start + _POINTS * place
            if value.op.has_result:
                defined = point + 2
                if value.op is ops.UPPER:  # the load before it writes both registers
                    defined -= _POINTS
                elif value.op is ops.SECOND:
                    defined -= _POINTS * (place - 1 - values.index(value.detail))
                ranges[value] = ranges.get(value, 0) | (1 << until.pop(value, point + 3)) - (1 << defined)
            if value.op is ops.CALL:
                calls |= 1 << point + 1
            writes_early = value.op is ops.ALLOCATE or (value.op is ops.LOAD and value.detail.post_increments)
            for used in value.inputs():
                until.setdefault(used, point + (3 if writes_early else 1))
        for phi in block.phis:
            until.setdefault(phi, start + 1)
        for value, last in until.items():
            ranges[value] = ranges.get(value, 0) | (1 << last) - (1 << start)
        start = end
    return ranges, calls


def _coalesce(blocks: list[MachineBlock], ranges: dict[Value, int], paired: set[Value]) -> dict[Value, Value]:
    """Merges values that would need a move between them, innermost loops first, unless they interfere.

    Maps each merged value towards the leader of its set, whose entry in `ranges` grows to cover the whole set.
    """
    affinities = [
        (source.depth, phi, arg)
        for block in blocks
        for phi in block.phis
        for source, arg in zip(block.predecessors, phi.args, strict=True)
    ]
    affinities += [
        (block.depth, v, v.args[place]) for block in blocks for v in block.values for place in v.op.tied
    ]
    leaders: dict[Value, Value] = {}
    for _, value, arg in sorted(affinities, key=lambda affinity: -affinity[0]):
        if isinstance(arg, Value) and arg not in paired:
            a, b = _leader(value, leaders), _leader(arg, leaders)
            if not ranges[a] & ranges[b]:
                leaders[b] = a
                ranges[a] |= ranges[b]
    return leaders


def _leader(value: Value, leaders: dict[Value, Value]) -> Value:
    while value in leaders:
        value = leaders[value]
    return value


def allocate(blocks: list[MachineBlock]) -> dict[Value, int]:
    values = [value for block in blocks for value in block.values]
    uppers = {value.inputs()[0]: value for value in values if value.op is ops.UPPER}
    paired = {*uppers, *uppers.values()}
    uncoalesced, calls = _live_ranges(blocks)
    ranges = dict(uncoalesced)
    leaders = _coalesce(blocks, ranges, paired)

    busy = dict.fromkeys(CALLER_SAVED, calls) | dict.fromkeys(CALLEE_SAVED, 0)
    order, registers = list(busy), {}
    for low, high in uppers.items():
        even = next((r for r in _PAIRS if not (busy[r] & ranges[low] or busy[r + 1] & ranges[high])), None)
        if even is None:
            raise OutOfRegisters({})
        for value, own in ((low, even), (high, even + 1)):
            registers[value] = own
            busy[own] |= ranges[value]
    # First those that live across a call, which only some registers suit, then by where their ranges start.
    for value in sorted(
        (value for value in ranges if value not in leaders and value not in paired),
        key=lambda value: (not ranges[value] & calls, ranges[value] & -ranges[value], value.rank),
    ):
        live_range = ranges[value]
        register = next((register for register in order if not busy[register] & live_range), None)
        if register is None:
            bases = {v.args[0] for v in values if v.op.accesses_memory and v.detail.post_increments}
            spillable = (v for v in uncoalesced if v.op is not ops.PHI and v not in paired and v not in bases)
            raise OutOfRegisters(
                {v: uncoalesced[v].bit_count() for v in spillable if uncoalesced[v] & live_range}
            )
        busy[register] |= live_range
        registers[value] = register
        # The register that was written longest ago is least likely to have a result on its way.
        order.remove(register)
        order.append(register)
    return {value: registers[_leader(value, leaders)] for value in ranges}
