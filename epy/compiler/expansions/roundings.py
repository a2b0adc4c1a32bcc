"""`int(n / 10)` and its kin, worked out in ints.

A double holds the quotient, root or logarithm of 32-bit ints closely enough that CPython rounds it to the right whole
number. A float32 does not.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from epy.compiler import ir
from epy.compiler.expansions.calls import library_call
from epy.compiler.stdlib import roundings
from epy.compiler.types import plain
from epy.machine.faults import Fault
from epy.machine.values import INT_MAX, Tag

# By the routine that rounds, where None is `int()`.
_Exact = dict[str | None, Callable[..., Any]]
_QUOTIENTS: _Exact = {
    None: roundings.truncated_quotient,
    "float_floor": roundings.floor_of_quotient,
    "float_ceil": roundings.ceiling_of_quotient,
    "float_round_even": roundings.rounded_quotient,
}
_ROOTS: _Exact = {
    None: roundings.floor_of_root,
    "float_floor": roundings.floor_of_root,
    "float_ceil": roundings.ceiling_of_root,
    "float_round_even": roundings.rounded_root,
}
_LOGS: _Exact = {
    None: roundings.truncated_log,
    "float_floor": roundings.floor_of_log,
    "float_ceil": roundings.ceiling_of_log,
}
_BASES = {"math_log2": 2, "math_log10": 10}
_NUMBERS = frozenset([Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT])


def _as_int(operand: ir.Operand) -> ir.Operand | None:
    """The operand if it may be an int other than 0, or the int that a literal such as 10.0 equals."""
    if isinstance(operand, ir.Constant) and isinstance(operand.value, float):
        is_whole = operand.value.is_integer() and abs(operand.value) <= INT_MAX
        return ir.Constant(int(operand.value)) if is_whole else None
    return operand if plain(operand.type) & {Tag.INT, Tag.UINT} else None


class _Roundings:
    def __init__(self, function: ir.Function) -> None:
        self._function = function
        self._replaced: set[ir.Operation] = set()
        self._blocks = {node: block for block in function.blocks for node in block.operations}
        self._predecessors: dict[ir.BasicBlock, list[ir.BasicBlock]] = defaultdict(list)
        for block in function.blocks:
            for successor in block.successors:
                self._predecessors[successor].append(block)
        self._definitions: dict[ir.Variable, list[ir.Node | None]] = {
            parameter.variable.home: [None] for parameter in function.parameters
        }
        for node in function.nodes:
            if node.dest:
                self._definitions.setdefault(node.dest.home, []).append(node)

    def _run_before(self, use: ir.Operation) -> Iterator[ir.Node]:
        """The nodes that lead to it, the latest first, as far back as there is only one way."""
        block = self._blocks[use]
        yield from reversed(block.operations[: block.operations.index(use)])
        passed = {self._function.blocks[0]}
        while block not in passed and len(self._predecessors[block]) == 1:
            passed.add(block)
            (block,) = self._predecessors[block]
            yield block.terminator
            yield from reversed(block.operations)

    def _definition(self, operand: ir.Operand, use: ir.Operation) -> ir.Operation | None:
        """The operation whose result the operand is, if that is certain."""
        if not isinstance(operand, ir.Variable) or operand.is_global:
            return None
        found: Sequence[ir.Node | None] = self._definitions.get(operand.home, [])
        if len(found) > 1:
            found = list(itertools.islice((node for node in self._run_before(use) if node in found), 1))
        if not found or not isinstance(found[0], ir.Operation) or found[0] is use:
            return None
        return found[0]

    def _source(self, node: ir.Operation | None) -> tuple[ir.Operation, _Exact, list[ir.Operand]] | None:
        """Where the ints are that a float comes from, what to call in its place, and with what."""
        match node:
            case ir.BinaryOp("/", left, right) if (a := _as_int(left)) and (b := _as_int(right)):
                return node, _QUOTIENTS, [a, b]
            case ir.BinaryOp("**", left, ir.Constant(value=0.5)) if a := _as_int(left):
                return node, _ROOTS, [a]
            case ir.MathCall("float_power", [argument, exponent]):
                conversion, half = self._definition(argument, node), self._definition(exponent, node)
                is_root = isinstance(half, ir.Convert) and getattr(half.value, "value", None) == 0.5
                if is_root and isinstance(conversion, ir.Convert) and (a := _as_int(conversion.value)):
                    return conversion, _ROOTS, [a]
            case ir.MathCall(routine, [argument]) if routine == "float_sqrt" or routine in _BASES:
                conversion = self._definition(argument, node)
                if isinstance(conversion, ir.Convert) and (a := _as_int(conversion.value)):
                    if routine == "float_sqrt":
                        return conversion, _ROOTS, [a]
                    return conversion, _LOGS, [a, ir.Constant(_BASES[routine])]
        return None

    def _kept(self, operand: ir.Operand, source: ir.Operation, use: ir.Operation) -> ir.Operand:
        """The value that the operand has at the source, for the use."""
        if isinstance(operand, ir.Constant):
            return operand
        copy = ir.Variable("an int to be rounded")
        # The check only tells inference what is certain: the source has run.
        for node, before in (
            (ir.Move(operand), source),
            (ir.Require(copy, _NUMBERS, Fault.NOT_A_NUMBER), use),
        ):
            operations = self._blocks[before].operations
            operations.insert(
                operations.index(before), node.at(before.place, copy if before is source else None)
            )
        return copy

    def expand(self, use: ir.Convert | ir.Round) -> bool:
        inexact = self._definition(use.value, use)
        found, rounding = self._source(inexact), use.routine if isinstance(use, ir.Round) else None
        if not inexact or not found or rounding not in found[1]:
            return False
        source, exact, operands = found
        self._replaced.add(inexact)
        arguments = [self._kept(operand, source, use) for operand in operands]
        call = library_call(
            self._function, exact[rounding], *arguments, *[use.value] if exact is _LOGS else []
        )
        operations = self._blocks[use].operations
        operations[operations.index(use)] = call.at(use.place, use.dest)
        return True

    def drop_unused(self) -> None:
        """A float that nothing reads any more would cost time, and its routine memory."""
        read = {o.home for node in self._function.nodes for o in node.operands if isinstance(o, ir.Variable)}
        for node in self._replaced:
            if node.dest and not node.dest.name and node.dest.home not in read:
                self._blocks[node].operations.remove(node)


def round_exactly(function: ir.Function) -> bool:
    """Rounds the quotient, square root or logarithm of ints as CPython does."""
    uses = [
        node
        for node in ([] if function.hidden else function.nodes)
        if isinstance(node, ir.Round) or (isinstance(node, ir.Convert) and node.to == "int")
    ]
    if not uses:
        return False
    found = _Roundings(function)
    if not [use for use in uses if found.expand(use)]:
        return False
    found.drop_unused()
    return True
