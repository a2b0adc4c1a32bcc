"""The types of a function's own slots at any instruction. Bytecode has them only at its entry and its loops."""

from epy.compiler.bitsets import members
from epy.compiler.bytecode.program import Slot
from epy.compiler.native.analysis.flow import Flow
from epy.compiler.types import INT, UNBOUND, Type
from epy.machine.opcodes import Role

SlotTypes = dict[int, Type]  # a slot that is missing may hold anything

_GIVING_WORDS = ("wide", "wide_checked", "modular_power", "unbox", "get_wide")


def _after(flow: Flow, position: int, before: SlotTypes) -> SlotTypes:
    step, types = flow.program.instructions[position], dict(before)
    name, roles = step.opcode.name, step.opcode.roles
    results = [field for role, field in zip(roles, step.fields, strict=False) if role is Role.OUT]
    for slot in members(flow.writes[position]):
        if name == "clear":
            types[slot] = UNBOUND
        elif name in _GIVING_WORDS:
            types[slot] = step.result if Slot(slot) == results[0] else INT
        elif results and Slot(slot) == results[-1] and step.result:
            types[slot] = step.result
        elif roles[0] is Role.LABEL and Slot(slot) not in results:  # a loop's counter
            types[slot] = INT
        elif name != "pop":
            types.pop(slot, None)
    return types


def slot_types(flow: Flow, function: range) -> dict[int, SlotTypes]:
    """By position. Tests narrow nothing here, so a type may be wider than the compiler's passes found."""
    program = flow.program
    found = {position: program.known[position] for position in function if position in program.known}
    pending = sorted(found, reverse=True)
    while pending:
        before = found[position := pending.pop()]
        # The moves for a recursive call change only slots that come back from the stack.
        if program.instructions[position].opcode.name == "push":
            position = next(at for at in range(position, function.stop) if program.instructions[at].saved)
        step, target = program.instructions[position], flow.targets[position]
        after = _after(flow, position, before)
        jumps = target is not None and step.opcode.name != "call"
        # A loop that ends leaves its variable as it was.
        ways = [(position + 1, before if jumps else after)] if step.opcode.continues else []
        for successor, types in ways + ([(target, after)] if jumps and target is not None else []):
            if successor in program.known:
                continue
            wanted = flow.live[successor] | (flow.writes[successor] if step.saved else 0)
            types = {slot: own for slot, own in types.items() if wanted >> slot & 1}
            if successor in found:
                types = {slot: own | types[slot] for slot, own in found[successor].items() if slot in types}
            if found.get(successor) != types:
                found[successor] = types
                pending.append(successor)
    return found
