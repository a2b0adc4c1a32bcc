"""Emits operations, with constant folding, value numbering, loop-invariant code motion and strength reduction."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.facts import Facts
from epy.compiler.native.mir.ops import WORD, MachineOp
from epy.compiler.native.mir.ssa import (
    INCREMENT,
    ByBlock,
    Condition,
    Linear,
    MachineBlock,
    Operand,
    RoutineCall,
    SideExit,
    Value,
    number,
)
from epy.compiler.native.mir.strips import Strip
from epy.compiler.types import Storage
from epy.machine.values import INT_MAX, INT_MIN, as_int32

_UNSIGNED = {
    Condition.GTU: Condition.GT,
    Condition.GTEU: Condition.GTE,
    Condition.LTU: Condition.LT,
    Condition.LTEU: Condition.LTE,
}


class Test(NamedTuple):
    condition: Condition
    left: Linear
    right: Linear

    @property
    def negated(self) -> Test:
        return Test(self.condition.negated, self.left, self.right)


@dataclass
class Recurrence:
    """How an induction variable changes: by the same amount in each iteration."""

    start: Linear  # where this copy of the loop takes it up
    stride: Linear
    ends: tuple[Linear | None, ...] = (None, None)  # the lowest and the highest over the whole loop, if known
    unreached_end: int | None = None  # it may stop short of that one
    strip_start: Linear | None = None  # in a strip-mined loop, where each strip takes it up


@dataclass(eq=False)
class Level:
    """A loop that is being emitted."""

    preheader: MachineBlock  # for what is loop-invariant
    exit: Callable[[], SideExit]  # deoptimises before the first iteration
    changes: list[Storage]  # what it stores into
    entry: MachineBlock  # the last before the header
    header: MachineBlock
    induction_variables: dict[Any, tuple[Value, Linear, Linear]] = field(
        default_factory=dict
    )  # phi, start and stride
    recurrences: dict[Value, Recurrence] = field(default_factory=dict)
    copy: int = 0  # of the body, in an unrolled loop
    is_bounded: bool = False  # it walks along something in core memory, and so is soon over
    strip: Strip | None = None

    def is_outside(self, value: Value) -> bool:
        return value.block.index <= self.preheader.index

    def stride_of(self, total: Linear) -> Linear | None:
        """What each iteration adds to the sum, if that is always the same."""
        stride = number(0)
        for value, factor in total.terms:
            if value in self.recurrences:
                stride = stride.plus(self.recurrences[value].stride, factor)
            elif not self.is_outside(value):
                return None
        return stride


class Emitter:
    """A `level` below is a number of loops, from the outermost: what is at a level lies inside just those."""

    def __init__(self, exit: Callable[[], SideExit]) -> None:
        self.blocks: list[MachineBlock] = []
        self.levels: list[Level] = []
        self.block = self.new_block([])
        self.facts = Facts()
        self.origin = 0
        self.hoist_limit = 0  # of the step that is being translated
        self.is_unbuffered = False  # it reaches DRAM by smaller routines, which stream only reads
        self.has_spare_registers = False  # as far as is known, so it may make induction variables freely
        self._exit = exit
        self._emitted: defaultdict[tuple[Any, ...], ByBlock[Value]] = defaultdict(ByBlock)

    def new_block(self, predecessors: list[MachineBlock]) -> MachineBlock:
        block = MachineBlock(len(self.blocks), len(self.levels), predecessors=predecessors)
        common = -1 if predecessors else 0
        for predecessor in predecessors:
            common &= predecessor.dominators
        block.dominators = common | 1 << block.index
        self.blocks.append(block)
        return block

    @property
    def depth(self) -> int:
        return len(self.levels)

    def _level_of(self, value: Value) -> int:
        level = len(self.levels)
        while level and value.block.index <= self.levels[level - 1].preheader.index:
            level -= 1
        return level

    def level_of(self, total: Linear) -> int:
        return self._level_of(total.terms[-1][0]) if total.terms else 0

    def block_at(self, level: int) -> MachineBlock:
        return self.levels[level].preheader if level < len(self.levels) else self.block

    @contextlib.contextmanager
    def outside_innermost_loop(self) -> Iterator[None]:
        level, here = self.levels.pop(), self.block
        self.block = level.preheader
        yield
        self.levels.append(level)
        self.block = here

    # Operations

    def append(
        self, op: MachineOp, args: list[Operand], detail: Any = None, block: MachineBlock | None = None
    ) -> Value:
        """Emits an operation that must happen just here."""
        block = block or self.block
        value = Value(op, args, block, self.origin, detail)
        block.values.append(value)
        return value

    def pure(
        self, op: MachineOp, args: list[Operand], detail: Any = None, level: int = 0, key: Any = None
    ) -> Value:
        """Emits or reuses an operation that depends only on its arguments, and may be hoisted as far as `level`."""
        for arg in args:
            if isinstance(arg, Value):
                level = max(level, self._level_of(arg))
        block = self.block_at(level)
        same = self._emitted[(op, key or detail, *args)]
        if earlier := same.dominating(block):
            return earlier[0]
        same.add(block, value := self.append(op, args, detail, block))
        return value

    def operand(self, total: Linear) -> Operand:
        """Emits the arithmetic that works out the sum."""
        terms, constant = total
        if not terms:
            return as_int32(constant)
        result: Operand = 0
        # The constant goes with the terms that lie outside the loop, if there are any.
        inner = len(terms) > 1 and self._level_of(terms[0][0]) < self._level_of(terms[-1][0])
        for position, (value, factor) in enumerate(terms):
            if constant and (factor < 0 if position == 0 else inner):
                result, constant = self._sum(result, as_int32(constant)), 0
            scaled = self._scaled(value, abs(factor) & WORD)
            result = self._sum(result, scaled) if factor > 0 else self.pure(ops.SUB, [result, scaled])
        return self._sum(result, as_int32(constant))

    def _sum(self, a: Operand, b: Operand) -> Operand:
        if a == 0 or b == 0:
            return a or b
        return self.pure(ops.ADD, [b, a] if isinstance(a, int) else [a, b])

    def _scaled(self, value: Value, factor: int) -> Operand:
        if factor <= 1:
            return value if factor else 0
        lowest = factor & -factor
        if factor == lowest:
            return self.pure(ops.LSL, [value, factor.bit_length() - 1])
        for op, rest in ((ops.ADD, factor - lowest), (ops.SUB, factor + lowest)):
            if rest.bit_count() == 1 and rest <= WORD:
                return self.pure(op, [self._scaled(value, rest), self._scaled(value, lowest)])
        return self.pure(ops.MUL, [value, as_int32(factor)])

    def word(self, total: Linear) -> Linear:
        """The sum's low 32 bits, as an int of their own."""
        result = self.operand(total)
        return result.linear if isinstance(result, Value) else number(result)

    def compute(self, op: MachineOp, *inputs: Linear) -> Linear:
        args = [self.operand(total) for total in inputs]
        if op.fold and isinstance(args[0], int) and isinstance(args[1], int):
            return number(as_int32(op.fold(args[0], args[1])))
        if op.zero_is_identity and args[1] == 0:
            return self.word(inputs[0])
        return self.pure(op, args).linear

    def call(self, routine: str, *inputs: Linear, result: int = 0) -> Linear:
        args = [self.operand(total) for total in inputs]
        return self.pure(ops.CALL, args, RoutineCall(routine, result), self.hoist_limit).linear

    def call_for_two(self, routine: str, *inputs: Linear) -> tuple[Linear, Linear]:
        """For a routine that gives a double word."""
        call = self.call(routine, *inputs).value
        assert call
        seconds = self._emitted[(ops.SECOND, call)]
        if not seconds.dominating(call.block):
            seconds.add(call.block, self.append(ops.SECOND, [call], call, call.block))
        return call.linear, seconds.dominating(call.block)[0].linear

    def pinned(self, word: Linear, level: int) -> Linear:
        """A copy that stays at that level, and so keeps there whatever is loaded through it."""
        return (
            self.pure(ops.ADD, [self.operand(word), 0], level=level).linear
            if level > self.level_of(word)
            else word
        )

    def select(self, test: Test, then: Linear, otherwise: Linear) -> Linear:
        outcome = True if then == otherwise else self.outcome(test)
        if outcome is not None:
            return then if outcome else otherwise
        condition, args = self.compared(test)
        return self.pure(ops.SELECT, [*args, self.operand(then), self.operand(otherwise)], condition).linear

    def compared(self, test: Test) -> tuple[Condition, list[Operand]]:
        left, right = self.operand(test.left), self.operand(test.right)
        return (
            (test.condition.swapped, [right, left])
            if isinstance(left, int)
            else (test.condition, [left, right])
        )

    def induction_variable(self, key: Any, start: Callable[[], Linear], stride: Linear) -> Value:
        """A phi of the innermost loop that advances by `stride`, in place of a value worked out in each iteration."""
        level, here = self.levels[-1], self.block
        if key not in level.induction_variables:
            self.block = level.entry
            first = start()
            phi = Value(ops.PHI, [self.operand(first)], level.header, self.origin)
            self.block = here
            level.header.phis.append(phi)
            level.induction_variables[key] = phi, first, stride
        return level.induction_variables[key][0]

    def advanced(self, induction_variable: Value, stride: Linear, iterations: int) -> Operand:
        if not stride.terms:
            stride, iterations = stride.times(iterations), 1
        for _ in range(iterations):
            induction_variable = self.pure(ops.ADD, [induction_variable, self.operand(stride)], INCREMENT)
        return induction_variable

    def at_start(self, total: Linear, of_strip: bool = False) -> Linear:
        """What a sum of this copy of the body comes to in the first copy of the first iteration, or the strip's."""
        level = self.levels[-1]
        for value, factor in total.terms:
            if recurrence := level.recurrences.get(value):
                start = recurrence.strip_start if of_strip else recurrence.start
                assert start
                total = total.plus(start.minus(value.linear).plus(recurrence.stride, -level.copy), factor)
        return total

    # Facts

    def bounds(self, word: Linear) -> tuple[int, int]:
        return self.facts.bounds(word, self.block)

    def proves(self, fact: Linear) -> bool:
        return self.facts.lowest(fact, self.block) >= 0

    def fits(self, total: Linear, block: MachineBlock | None = None) -> bool:
        block = block or self.block
        return self.facts.lowest(total, block) >= INT_MIN and self.facts.highest(total, block) <= INT_MAX

    def within(self, word: Linear, low: int, high: int) -> Linear:
        """Notes the bounds that a result has here."""
        if low > INT_MIN:
            self.facts.assume(word.offset(-low), self.block)
        if high < INT_MAX:
            self.facts.assume(number(high).minus(word), self.block)
        return word

    def always_within(self, word: Linear, low: int, high: int) -> Linear:
        """Notes the bounds that an operation's result has whatever its inputs."""
        if value := word.value:
            self.facts.narrow(value, low, high)
        return word

    def implied_by(self, test: Test) -> list[Linear]:
        """The facts that hold where the test does."""
        condition, left, right = test
        if condition in (Condition.LTU, Condition.LTEU) and self.proves(right):
            return [left, *self.implied_by(Test(_UNSIGNED[condition], left, right))]
        if condition in (Condition.GT, Condition.GTE, Condition.EQ):
            gap = left.minus(right)
            return (
                [gap, gap.times(-1)]
                if condition is Condition.EQ
                else [gap.offset(-(condition is Condition.GT))]
            )
        if condition in (Condition.LT, Condition.LTE):
            return [right.minus(left).offset(-(condition is Condition.LT))]
        if condition is Condition.NE and not right.terms and self.proves(left.minus(right)):
            return [left.minus(right).offset(-1)]
        return []

    def outcome(self, test: Test) -> bool | None:
        """The test's result, if the facts decide it."""
        condition, left, right = test
        if condition in _UNSIGNED:
            if not left.terms and not right.terms:
                left, right = number(left.constant & WORD), number(right.constant & WORD)
            elif not (self.proves(left) and self.proves(right)):
                return None
            condition = _UNSIGNED[condition]
        gap = left.minus(right)
        low, high = self.facts.lowest(gap, self.block), self.facts.highest(gap, self.block)
        if condition in (Condition.EQ, Condition.NE):
            return None if low < high and low <= 0 <= high else (low == 0) == (condition is Condition.EQ)
        edge = int(condition in (Condition.GT, Condition.LTE))
        if low < edge <= high:
            return None
        return (low >= edge) == (condition in (Condition.GT, Condition.GTE))
