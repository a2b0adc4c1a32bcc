"""Counts and replaces the uses of values, and eliminates dead code."""

from collections import Counter

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Linear, MachineBlock, Operand, Value, number


def resolved(operand: Operand, replacements: dict[Value, Operand]) -> Operand:
    while isinstance(operand, Value) and operand in replacements:
        operand = replacements[operand]
    return operand


def substituted(word: Linear, replacements: dict[Value, Operand]) -> Linear:
    for value, factor in word.terms:
        if value in replacements:
            new = resolved(value, replacements)
            word = word.plus(value.linear, -factor).plus(
                number(new) if isinstance(new, int) else new.linear, factor
            )
    return word


def replace(blocks: list[MachineBlock], replacements: dict[Value, Operand]) -> None:
    if not replacements:
        return
    exits = set()
    for block in blocks:
        for value in block.everything():
            value.args = [resolved(arg, replacements) if arg in replacements else arg for arg in value.args]
            if value.exit:
                exits.add(value.exit)
    for exit in exits:
        exit.stores = [(offset, substituted(word, replacements)) for offset, word in exit.stores]


def count_uses(blocks: list[MachineBlock]) -> Counter[Value]:
    return Counter(used for block in blocks for value in block.everything() for used in value.inputs())


def _has_effect(value: Value) -> bool:
    return value.op.has_effect or (value.op is ops.CALL and value.detail.has_effect)


def eliminate_dead_code(blocks: list[MachineBlock]) -> None:
    pending = [value for block in blocks for value in block.values if _has_effect(value)]
    pending += [block.end for block in blocks if block.end]
    needed = set(pending)
    for value in pending:
        for used in value.inputs():
            if used not in needed:
                needed.add(used)
                pending.append(used)
    for block in blocks:
        block.phis = [phi for phi in block.phis if phi in needed]
        block.values = [value for value in block.values if value in needed]


def word_loads_from(base: Value, values: list[Value]) -> list[Value]:
    return [
        value
        for value in values
        if value.op is ops.LOAD and value.args[0] is base and value.detail.width == 4
    ]
