"""The machine IR's values, basic blocks and side exits, before there are registers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

from epy.compiler.bitsets import members
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ops import MachineOp
from epy.compiler.types import Storage
from epy.machine.values import BLOCK, INT_MAX, INT_MIN

T = TypeVar("T")

INCREMENT = "increment"  # the detail of an add whose first argument is not needed again
ALIGNED = "aligned"  # the detail of a phi that always points at a double word
_LONGEST_DISPLACEMENT = 2047  # in items


class Condition(IntEnum):
    """A condition code, numbered as the chip does. Those that end in U are unsigned."""

    EQ = 0
    NE = 1
    GTU = 2
    GTEU = 3
    LTEU = 4
    LTU = 5
    GT = 6
    GTE = 7
    LT = 8
    LTE = 9

    @property
    def negated(self) -> Condition:
        return Condition((1, 0, 4, 5, 2, 3, 9, 8, 7, 6)[self])

    @property
    def swapped(self) -> Condition:
        return Condition((0, 1, 5, 4, 3, 2, 8, 9, 6, 7)[self])


class Value:
    """An operation and its result. An argument is another value or a constant. `ops` says what each `detail` is."""

    __slots__ = ("args", "block", "detail", "exit", "high", "linear", "low", "op", "origin", "rank")

    def __init__(
        self, op: MachineOp, args: list[Operand], block: MachineBlock, origin: int, detail: Any = None
    ) -> None:
        self.op = op
        self.args = args
        self.block = block
        self.origin = origin  # the position of the bytecode that it stands for
        self.detail = detail
        self.exit: SideExit | None = None
        self.low, self.high = INT_MIN, INT_MAX
        block.made += 1
        self.rank = block.index << 20 | block.made  # above that of every value that it could depend on
        self.linear = Linear(((self, 1),), 0)

    def inputs(self) -> list[Value]:
        own = [arg for arg in self.args if isinstance(arg, Value)]
        return [*own, *self.exit.values()] if self.exit else own


Operand = Value | int


class Linear(NamedTuple):
    """A sum of values with factors, in order of rank, and a constant. Its low 32 bits are the word it stands for."""

    terms: tuple[tuple[Value, int], ...]
    constant: int

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        constant = self.constant + factor * other.constant
        if not other.terms or not factor:
            return Linear(self.terms, constant)
        factors = dict(self.terms)
        for value, own in other.terms:
            factors[value] = factors.get(value, 0) + factor * own
        terms = [term for term in factors.items() if term[1]]
        terms.sort(key=_rank)
        return Linear(tuple(terms), constant)

    def minus(self, other: Linear) -> Linear:
        return self.plus(other, -1)

    def offset(self, amount: int) -> Linear:
        return Linear(self.terms, self.constant + amount)

    def times(self, factor: int) -> Linear:
        terms = tuple([(value, own * factor) for value, own in self.terms]) if factor else ()
        return Linear(terms, self.constant * factor)

    @property
    def value(self) -> Value | None:
        """The value that the sum consists of, if it is nothing more."""
        is_plain = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant
        return self.terms[0][0] if is_plain else None


def _rank(term: tuple[Value, int]) -> int:
    return term[0].rank


def number(constant: int) -> Linear:
    return Linear((), int(constant))


ZERO = number(0)


@dataclass(eq=False)
class SideExit:
    """A deoptimisation: it brings the slots up to date, and bytecode goes on at the instruction `position`."""

    position: int
    stores: list[tuple[int, Linear]]  # offsets among the slots, and their words
    block: int  # the index of the one from which it may be taken
    is_afresh: bool = False  # machine code may take over there at once, even if it is this region

    def values(self) -> Iterator[Value]:
        return (value for _, word in self.stores for value, _ in word.terms if value.op is not ops.SPILLED)


class RoutineCall(NamedTuple):
    """The detail of a call."""

    routine: str  # of the firmware
    result: int  # the register that it comes back in
    has_effect: bool = False


@dataclass(eq=False)
class Access:
    """The detail of a load or store."""

    width: int
    container: Storage | None  # None for what nothing in this machine code changes
    is_safe: bool = False  # it depends on no guard in its loop, so it may come before them
    post_increments: bool = False
    # The bases whose earlier stores in this iteration it cannot alias.
    apart_from: set[Operand] = field(default_factory=set)


@dataclass(eq=False)
class MachineBlock:
    """A basic block."""

    index: int
    depth: int  # of loops
    dominators: int = 0  # a bit for each block that dominates it
    predecessors: list[MachineBlock] = field(default_factory=list)
    successors: list[MachineBlock] = field(default_factory=list)
    phis: list[Value] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    end: Value | None = None  # the terminator
    is_edge: bool = False  # it only holds the moves for the phis of its successor
    made: int = 0  # how many values, for their ranks

    def without_phis(self) -> list[Value]:
        return [*self.values, self.end] if self.end else [*self.values]

    def everything(self) -> list[Value]:
        return self.phis + self.without_phis()


class ByBlock(Generic[T]):
    """At most one thing for each basic block. Those of a block's dominators are found without looking at the rest."""

    def __init__(self) -> None:
        self._blocks = 0
        self._things: dict[int, T] = {}

    def add(self, block: MachineBlock, thing: T) -> None:
        self._blocks |= 1 << block.index
        self._things[block.index] = thing

    def dominating(self, block: MachineBlock) -> list[T]:
        found = self._blocks & block.dominators
        return [self._things[index] for index in members(found)] if found else []


def fits_displacement(offset: int, width: int) -> bool:
    return offset % width == 0 and abs(offset) <= width * _LONGEST_DISPLACEMENT


def heap_block_size(fields: dict[str, Linear]) -> int:
    """The bytes that an ALLOCATE with these fields takes. The item `code` needs a double word of its own."""
    return BLOCK.size + 8 if "code" in fields else BLOCK.size
