"""Range analysis: what is known about ints in each basic block, from the tests and guards that dominate it."""

from epy.compiler.native.mir.ssa import ByBlock, Linear, MachineBlock, Value
from epy.machine.values import INT_MAX, INT_MIN

_MOST_FACTS_USED = 4  # in one proof
_FAR_FROM_LIMITS = 1 << 20

_Terms = tuple[tuple[Value, int], ...]


class Facts:
    """A fact is a Linear that is at least 0, as a true sum and not just in its low 32 bits."""

    def __init__(self) -> None:
        # Their constants, by their last term and whether its factor is positive, then by their terms.
        self._facts: dict[tuple[Value, bool], dict[_Terms, ByBlock[int]]] = {}
        self._found: dict[tuple[_Terms, MachineBlock, int], int] = {}  # since the latest fact

    def assume(self, fact: Linear, block: MachineBlock) -> None:
        if not fact.terms:
            return
        self._file(fact, block)
        # `n <= len(a)` is filed under len(a), yet it bounds n too.
        for value, factor in fact.terms[:-1]:
            if abs(factor) == 1:
                rest = -self.lowest(value.linear.times(factor).minus(fact), block)
                if abs(rest) < INT_MAX - _FAR_FROM_LIMITS:
                    self._file(Linear(((value, factor),), rest), block)

    def _file(self, fact: Linear, block: MachineBlock) -> None:
        value, factor = fact.terms[-1]
        alike = self._facts.setdefault((value, factor > 0), {}).setdefault(fact.terms, ByBlock())
        if not any(own <= fact.constant for own in alike.dominating(block)):
            alike.add(block, fact.constant)
            self._found.clear()

    def lowest(self, total: Linear, block: MachineBlock) -> int:
        return self._lowest(total.terms, block, _MOST_FACTS_USED) + total.constant

    def _lowest(self, terms: _Terms, block: MachineBlock, budget: int) -> int:
        if not terms:
            return 0
        value, factor = terms[-1]
        best = factor * (value.low if factor > 0 else value.high) + self._lowest(terms[:-1], block, budget)
        if not budget or not (facts := self._facts.get((value, factor > 0))):
            return best
        if (found := self._found.get((terms, block, budget))) is not None:
            return found
        for own, alike in facts.items():
            times, remainder = divmod(factor, own[-1][1])
            constants = alike.dominating(block)
            if constants and not remainder:
                rest = Linear(terms, 0).plus(Linear(own, min(constants)), -times)
                best = max(best, self._lowest(rest.terms, block, budget - 1) + rest.constant)
        self._found[terms, block, budget] = best
        return best

    def narrow(self, value: Value, low: int, high: int) -> None:
        """Records bounds that hold everywhere."""
        if low > value.low or high < value.high:
            value.low, value.high = max(value.low, low), min(value.high, high)
            self._found.clear()

    def highest(self, total: Linear, block: MachineBlock) -> int:
        return -self.lowest(total.times(-1), block)

    def bounds(self, word: Linear, block: MachineBlock) -> tuple[int, int]:
        """The lowest and highest value of a sum that is known to fit an int."""
        return max(self.lowest(word, block), INT_MIN), min(self.highest(word, block), INT_MAX)
