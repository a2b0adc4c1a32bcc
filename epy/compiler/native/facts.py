"""What is known about ints at each block, from the tests and guards on the way there."""

from epy.compiler.native.ssa import Block, Linear, Value
from epy.machine.values import INT_MAX, INT_MIN

_MOST_FACTS_USED = 4  # in one proof
_FAR_FROM_LIMITS = 1 << 20


class Facts:
    """A fact is a Linear that is at least 0, as a true sum and not just in its low 32 bits."""

    def __init__(self) -> None:
        # By their last term and whether its factor is positive.
        self._facts: dict[tuple[Value, bool], list[tuple[Linear, int]]] = {}

    def assume(self, fact: Linear, block: Block) -> None:
        if not fact.terms:
            return
        self._file(fact, block)
        # `n <= len(a)` is filed under len(a), yet it bounds n too.
        for value, factor in fact.terms[:-1]:
            if abs(factor) == 1:
                rest = -self.lowest(value.linear.times(factor).minus(fact), block)
                if abs(rest) < INT_MAX - _FAR_FROM_LIMITS:
                    self._file(Linear(((value, factor),), rest), block)

    def _file(self, fact: Linear, block: Block) -> None:
        value, factor = fact.terms[-1]
        self._facts.setdefault((value, factor > 0), []).append((fact, block.index))

    def lowest(self, total: Linear, block: Block, budget: int = _MOST_FACTS_USED) -> int:
        terms, constant = total
        if not terms:
            return constant
        value, factor = terms[-1]
        best = factor * (value.low if factor > 0 else value.high)
        best += self.lowest(Linear(terms[:-1], constant), block, budget) if len(terms) > 1 else constant
        for fact, index in self._facts.get((value, factor > 0), ()) if budget else ():
            times, remainder = divmod(factor, fact.terms[-1][1])
            if block.dominators >> index & 1 and not remainder:
                best = max(best, self.lowest(total.plus(fact, -times), block, budget - 1))
        return best

    def highest(self, total: Linear, block: Block) -> int:
        return -self.lowest(total.times(-1), block)

    def bounds(self, word: Linear, block: Block) -> tuple[int, int]:
        """Of a sum that is known to fit an int."""
        return max(self.lowest(word, block), INT_MIN), min(self.highest(word, block), INT_MAX)
