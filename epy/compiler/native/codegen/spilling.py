"""Spills the values that there are no registers for: those with the fewest uses for their live ranges' lengths."""

from collections import Counter

from epy.compiler.native.codegen.registers import OutOfRegisters, allocate
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Linear, MachineBlock, Operand, Value

MOST_SPILLED = 64
_AT_A_TIME = 6
ITERATIONS = 8  # that a loop is taken to make


def _reloaded(arg: Operand, places: dict[Value, int], values: list[Value]) -> Operand:
    if not isinstance(arg, Value) or arg not in places:
        return arg
    op, detail = (ops.CONSTANT, arg.detail) if arg.op is ops.CONSTANT else (ops.LOAD_SLOT, places[arg])
    values.append(Value(op, [], arg.block, arg.origin, detail))
    return values[-1]


def _spill(blocks: list[MachineBlock], places: dict[Value, int]) -> None:
    for block in blocks:
        values: list[Value] = []
        for value in block.without_phis():
            value.args = [_reloaded(arg, places, values) for arg in value.args]
            if value.exit:
                value.exit.stores = [(offset, _in_memory(word, places)) for offset, word in value.exit.stores]
            if value is not block.end:
                values.append(value)
            if value in places:
                values.append(Value(ops.SPILL, [value], block, value.origin, places[value]))
        for successor in block.successors:
            for phi in successor.phis:
                place = successor.predecessors.index(block)
                phi.args[place] = _reloaded(phi.args[place], places, values)
        block.values = values


def _in_memory(word: Linear, places: dict[Value, int]) -> Linear:
    terms = [
        (
            Value(ops.SPILLED, [], value.block, value.origin, places[value]) if value in places else value,
            factor,
        )
        for value, factor in word.terms
    ]
    return Linear(tuple(terms), word.constant)


def allocate_or_spill(blocks: list[MachineBlock], spare: int) -> tuple[dict[Value, int], int]:
    """The registers, and how many words it has used below the offset `spare` from the slots."""
    spilled: set[Value] = set()
    while True:
        try:
            return allocate(blocks), len(spilled)
        except OutOfRegisters as shortage:
            interfering, costs = shortage.interfering, Counter[Operand]()
            for block in blocks:
                for value in block.everything():
                    costs.update(dict.fromkeys([value, *value.args], ITERATIONS**block.depth))
            chosen = sorted(interfering.keys() - spilled, key=lambda v: (costs[v] / interfering[v], v.rank))
            if not chosen or len(spilled) + _AT_A_TIME > MOST_SPILLED:
                raise
            _spill(blocks, {v: spare - 4 * n for n, v in enumerate(chosen[:_AT_A_TIME], len(spilled) + 1)})
            spilled.update(chosen[:_AT_A_TIME])
