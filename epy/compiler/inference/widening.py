"""Cuts short a loop whose types need many rounds, as when each assignment passes a type to the one before it.

The types that have just reached its header are followed along the loop's operations, in whatever order those stand.
That may give a variable a type that it could not have there, which costs speed and is never wrong.
"""

from collections import defaultdict
from collections.abc import Callable

from epy.compiler import ir
from epy.compiler.types import NOTHING, Type

PLAIN_ROUNDS = 8  # far more than ordinary loops need


class Widening:
    def __init__(self) -> None:
        self._operands: dict[ir.Operation, ir.Types] = {}
        self._users: defaultdict[ir.Variable, list[ir.Operation]] = defaultdict(list)

    def note(self, node: ir.Operation, type_of: ir.TypeOf) -> None:
        """Before the node is applied."""
        if not node.dest:
            return
        variables = [operand for operand in node.operands if isinstance(operand, ir.Variable)]
        if node not in self._operands:
            for variable in variables:
                self._users[variable].append(node)
        self._operands[node] = {variable: type_of(variable) for variable in variables}

    def widened(
        self, old: ir.Types, new: ir.Types, apply: Callable[[ir.Operation, ir.Types], Type]
    ) -> ir.Types:
        """For a header whose types have grown from `old` to `new`."""
        gains = {variable: type_ - old[variable] for variable, type_ in new.items() if type_ != old[variable]}
        pending = list(gains)
        while pending:
            variable = pending.pop()
            for node in self._users[variable]:
                assert node.dest
                operands = self._operands[node]
                operands[variable] |= gains[variable]
                result, known = apply(node, dict(operands)), gains.get(node.dest, NOTHING)
                if not result <= known | new.get(node.dest, NOTHING):
                    gains[node.dest] = known | result
                    pending.append(node.dest)
        return {variable: type_ | gains.get(variable, NOTHING) for variable, type_ in new.items()}
