"""Which of a function's variables may still be read, at each of its instructions."""

from epy.compiler import ir
from epy.compiler.bitsets import members
from epy.compiler.bytecode.program import Label
from epy.compiler.bytecode.selection.chosen import Chosen, Selected
from epy.machine.opcodes import READ_ROLES, WRITTEN_ROLES, Effect, Role


def _locals_among(operands: list[object]) -> list[ir.Variable]:
    flat = [part for operand in operands for part in (operand if isinstance(operand, list) else [operand])]
    return [operand.home for operand in flat if isinstance(operand, ir.Variable) and not operand.is_global]


def _in_roles(item: Chosen, roles: tuple[Role, ...]) -> list[ir.Variable]:
    pairs = zip(item.operands, item.opcode.roles, strict=True)
    return _locals_among([operand for operand, role in pairs if role in roles])


def read_by(item: Selected) -> list[ir.Variable]:
    if isinstance(item, Label):
        return []
    return _in_roles(item, READ_ROLES) if isinstance(item, Chosen) else _locals_among([item.arguments])


def written_by(item: Selected) -> list[ir.Variable]:
    if isinstance(item, Label):
        return []
    return _in_roles(item, WRITTEN_ROLES) if isinstance(item, Chosen) else _locals_among([item.dest])


def _may_fault(item: Selected) -> bool:
    """What a handler does not take goes on to that of its own first instruction."""
    if isinstance(item, Chosen):
        return Effect.FAULTS in item.opcode.effects or isinstance(item.node, ir.Catch)
    return isinstance(item, ir.Invoke)


class Liveness:
    """Sets of variables are ints, with a bit for each of `variables`."""

    def __init__(
        self, items: list[Selected], parameters: list[ir.Variable], handlers: dict[Label, Label]
    ) -> None:
        """`handlers` has that of each block which has one."""
        reads, writes = [read_by(item) for item in items], [written_by(item) for item in items]
        self.variables = list(dict.fromkeys([*parameters, *(v for group in writes + reads for v in group)]))
        self._parameters = (1 << len(parameters)) - 1
        self.bits = bit = {variable: 1 << number for number, variable in enumerate(self.variables)}
        self.written = [sum({bit[variable] for variable in group}) for group in writes]
        read = [sum({bit[variable] for variable in group}) for group in reads]
        labels = {item: position for position, item in enumerate(items) if isinstance(item, Label)}
        self.successors: list[list[int]] = []
        self.handlers: dict[int, int] = {}  # by position
        handler = None
        for position, item in enumerate(items):
            handler = handlers.get(item) if isinstance(item, Label) else handler
            if handler and _may_fault(item):
                self.handlers[position] = labels[handler]
            jumps = isinstance(item, Chosen) and item.opcode.roles[0] is Role.LABEL
            continues = not isinstance(item, Chosen) or item.opcode.continues
            targets = [labels[item.operands[0]]] if isinstance(item, Chosen) and jumps else []
            self.successors.append(targets + [position + 1] * (continues and position + 1 < len(items)))
        self.before, self.after = [0] * len(items), [0] * len(items)
        changed = True
        while changed:
            changed = False
            for position in reversed(range(len(items))):
                after, before, killed = 0, read[position], self.written[position]
                for successor in self.successors[position]:
                    after |= self.before[successor]
                    before |= self.before[successor] & ~killed
                    killed = 0  # one that may jump writes only if it does: a loop that ends leaves its variable alone
                if position in self.handlers:
                    caught = self.before[self.handlers[position]]
                    before, after = before | caught, after | caught
                changed |= before != self.before[position]
                self.before[position], self.after[position] = before, after

    def conflicts(self) -> list[int]:
        """For each variable, those that cannot share its slot."""
        result = [0] * len(self.variables)
        for written, after in [
            (self._parameters, self.before[0]),
            *zip(self.written, self.after, strict=True),
        ]:
            for number in members(written):
                result[number] |= after | written
                for other in members(after):
                    result[other] |= 1 << number
        return result
