"""Adds guards to the emitter. A guard is left out if the facts prove it needless, and hoisted where it can be."""

from __future__ import annotations

import itertools
from typing import Any

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Emitter, Test
from epy.compiler.native.mir.ops import MachineOp
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, Operand, Value, number
from epy.machine.values import INT_MAX, INT_MIN, as_int32

_SMALL = 1 << 24  # an index is a sum of such numbers, or else it is left to bytecode


class MirBuilder(Emitter):
    """A method that emits a guard returns the level from which its condition holds."""

    def guard(self, op: MachineOp, args: list[Operand], detail: Any, level: int) -> int:
        block = self.block_at(level)
        same = self._emitted[(op, detail, *args)]
        if earlier := same.dominating(block):
            return self._level_of(earlier[0])
        exit = self.levels[level].exit() if level < self.depth else self._exit()
        same.add(block, guard := self.append(op, args, detail, block))
        guard.exit = exit
        return level

    def level_to_hoist_to(self, *inputs: Linear) -> int:
        """The level for a guard. It is hoisted only out of the loops that would run it in every iteration."""
        return max(self.hoist_limit, *map(self.level_of, inputs))

    def deoptimise_if(self, test: Test, level: int | None = None) -> int:
        if level is None and self.outcome(test) is False:
            return self.depth if test.left.terms or test.right.terms else 0
        level = self.level_to_hoist_to(test.left, test.right) if level is None else level
        condition, args = self.compared(test)
        return self.guard(ops.GUARD, args, condition, level)

    def can_hoist(self, total: Linear) -> bool:
        if self.hoist_limit == self.depth:
            return False
        return self.level_of(total) < self.depth or self.levels[-1].stride_of(total) is not None

    def extreme(self, total: Linear, sign: int = -1, roughly: bool = False) -> Linear | None:
        """The lowest, or highest, that the sum comes to in all the iterations of the innermost loop."""
        level = self.levels[-1]
        for value, factor in total.terms:
            if recurrence := level.recurrences.get(value):
                side = int(factor * sign > 0)
                end = recurrence.ends[side]
                if not end or (side == recurrence.unreached_end and not roughly):
                    return None
                total = total.plus(end.minus(value.linear).plus(recurrence.stride, -level.copy), factor)
        return total

    def require(
        self, more: Linear, less: Linear = ZERO, strictly: bool = False, roughly: bool = False
    ) -> int:
        """Deoptimises unless more >= less. With `roughly`, it may do so where the two only come close."""
        fact = more.minus(less).offset(-strictly)
        level = self.level_for(more, less)
        varies = self.level_of(fact) == self.depth and self.can_hoist(fact)
        lowest = self.extreme(fact, -1, roughly) if varies else None
        # A check that is bound to fail is better made in each iteration.
        if lowest and self.facts.highest(lowest, self.block) >= 0:
            level = self.level_to_hoist_to(lowest)
            if self.facts.lowest(lowest, self.block_at(level)) < 0:
                if self.proves(fact):
                    return self.depth
                self._check(lowest, level)
            return level
        if self.facts.lowest(fact, self.block_at(level)) >= 0:
            return level if fact.terms else 0
        if level < self.depth and self.proves(fact):
            return self.depth
        self.deoptimise_if(Test(Condition.LTE if strictly else Condition.LT, more, less), level)
        self.facts.assume(fact, self.block_at(level))
        return level

    def _check(self, fact: Linear, level: int) -> None:
        block = self.block_at(level)
        above = Linear(tuple(term for term in fact.terms if term[1] > 0), 0)
        below = above.minus(fact).offset(fact.constant)
        ways = [(above.offset(fact.constant), below), (above, below.offset(-fact.constant))]
        if not below.terms or (above.terms and self.level_of(below) < self.level_of(above)):
            ways.reverse()
        way = next((way for way in ways if self.fits(way[0], block) and self.fits(way[1], block)), None)
        if way is None:
            self.make_fit(fact, level)
            way = (fact, number(0)) if self.fits(fact, block) else (number(-1), number(0))
        self.deoptimise_if(Test(Condition.LT, *way), level)
        self.facts.assume(fact, block)

    def make_fit(self, total: Linear, level: int) -> None:
        """Deoptimises unless the sum fits an int. It should be an index, or else the guard may fail needlessly."""
        if self.fits(total, self.block_at(level)):
            return
        if self.can_hoist(total) and level == self.depth == self.level_of(total):
            for end in filter(None, (self.extreme(total, sign, roughly=True) for sign in (-1, 1))):
                self.make_fit(end, self.level_to_hoist_to(end))
        # Large terms can come to an index only if they cancel, as in `position - first`.
        elif len({factor > 0 for _, factor in total.terms}) == 2:
            self._add_with_checks(total, level)
        else:
            for value, factor in total.terms:
                self._keep_within(value, _SMALL // abs(factor), level)

    def _keep_within(self, value: Value, most: int, level: int) -> None:
        low, high = self.facts.bounds(value.linear, self.block_at(level))
        if low < -most or high > most:
            self.keep_between(value.linear, -most, most, min(level, self.level_to_hoist_to(value.linear)))

    def _add_with_checks(self, total: Linear, level: int) -> None:
        block = self.block_at(level)
        signs = [
            [Linear((term,), 0) for term in total.terms if (term[1] > 0) == sign] for sign in (True, False)
        ]
        parts = [part for pair in itertools.zip_longest(*signs) for part in pair if part]
        for value, factor in total.terms:
            if abs(factor) > 1:
                self._keep_within(value, INT_MAX // abs(factor), level)
        partial = parts[0]
        for part in [*parts[1:], number(as_int32(total.constant))]:
            sign = -1 if part.terms and part.terms[0][1] < 0 else 1
            if not self.fits(partial.plus(part), block):
                self.check_sum(partial, part.times(sign), sign, level)
            partial = partial.plus(part)

    def check_sum(self, a: Linear, b: Linear, sign: int, level: int) -> None:
        """Deoptimises unless a + sign * b fits an int.

        The chip cannot branch on overflow. But adding what is not negative gives less only if it wrapped.
        """
        block, total = self.block_at(level), a.plus(b, sign)
        result = self.word(total)
        orders = [(a, b), (b, a)] if sign > 0 else [(a, b)]
        for start, added in orders:
            low, high = self.facts.bounds(added, block)
            if low >= 0 or high <= 0:
                wrapped = Test(Condition.LT if (low >= 0) == (sign > 0) else Condition.GT, result, start)
                break
        else:
            signs = self.compute(ops.EOR, result, a), self.compute(ops.EOR, result if sign > 0 else a, b)
            wrapped = Test(Condition.LT, self.compute(ops.AND, *signs), ZERO)
        self.deoptimise_if(wrapped, level)
        self.facts.assume(total.offset(-INT_MIN), block)
        self.facts.assume(number(INT_MAX).minus(total), block)

    def level_for(self, *words: Linear) -> int:
        """The level for a guard whose outcome becomes a fact. The words must be known to fit an int there."""
        level = self.level_to_hoist_to(*words)
        is_plain = all(word.value or not word.terms for word in words)
        while (
            not is_plain and level < self.depth and not all(self.fits(w, self.block_at(level)) for w in words)
        ):
            level += 1
        return level

    def keep_between(self, word: Linear, low: int, high: int, level: int) -> int:
        level = self.deoptimise_if(
            Test(Condition.GTU, self.word(word.offset(-low)), number(as_int32(high - low))), level
        )
        self.facts.assume(word.offset(-low), self.block_at(level))
        self.facts.assume(number(high).minus(word), self.block_at(level))
        return level

    def require_between(self, word: Linear, low: int, high: int) -> None:
        """Deoptimises unless low <= word <= high, for a sum that fits an int."""
        least, most = self.bounds(word)
        if least < low and most > high and (self.level_of(word) < self.depth or not self.can_hoist(word)):
            self.keep_between(word, low, high, self.level_for(word))
            return
        if least < low:
            self.require(word, number(low), roughly=True)
        if most > high:
            self.require(number(high), word, roughly=True)
