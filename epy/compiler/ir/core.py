"""Operands, nodes, basic blocks and functions."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from epy.compiler.place import Place
from epy.compiler.types import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    NONE,
    NOTHING,
    TOO_LARGE,
    TOO_SMALL,
    UINT,
    ULONG,
    ZERO,
    KnownFunction,
    Type,
    only,
)
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import DType
from epy.machine.opcodes import OPCODES, Effect
from epy.machine.values import INT_MAX, INT_MIN, LARGEST_FLOAT, SMALLEST_FLOAT, as_float32

N = TypeVar("N", bound="Node")

_CONSTANT_TYPES: dict[type, Type] = {type(None): NONE, bool: BOOL, float: FLOAT, np.uint32: UINT}
_CONSTANT_TYPES[np.uint64] = only(ULONG)


class Variable:
    """A slot, which may be assigned any number of times.

    Its type may differ from one node to the next. So in typed IR each mention is an object of its own, with the
    `type` that holds there, and `home` is what all the mentions have in common.
    """

    __slots__ = ("home", "is_fixed", "is_global", "name", "type")

    def __init__(self, name: str = "", is_global: bool = False, is_fixed: bool = False) -> None:
        self.name = name  # empty for a temporary
        self.is_global = is_global  # there is one for the whole unit, and not one for each function
        self.is_fixed = is_fixed  # the host gives it a value, and nothing assigns another
        self.home = self
        self.type = NOTHING

    def typed(self, type_: Type) -> Variable:
        mention = Variable(self.name, self.is_global, self.is_fixed)
        mention.home, mention.type = self.home, type_
        return mention


class Constant:
    """None, a bool, int, float, np.uint32 or np.uint64, a `Function` or a `DType`."""

    __slots__ = ("type", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        if isinstance(value, Function | DType):
            self.type = only(value)
        elif is_64_bit() and (
            type(value) is float or (type(value) is int and not INT_MIN <= value <= INT_MAX)
        ):
            self.type = only(DOUBLE if type(value) is float else LONG)
        elif type(value) is int:
            self.type = INT if value else only(ZERO)
        elif type(value) is float and value and not SMALLEST_FLOAT <= abs(value) <= LARGEST_FLOAT:
            self.type = (
                only(TOO_SMALL) if abs(value) < 1 else only(TOO_LARGE) if abs(value) < math.inf else FLOAT
            )
            if self.type == only(TOO_LARGE) and np.isfinite(as_float32(value)):
                self.type = FLOAT  # it rounds to the largest
        else:
            self.type = _CONSTANT_TYPES[type(value)]


Operand = Variable | Constant
Types = dict[Variable, Type]  # by home


def literal_int(operand: Operand) -> int | None:
    """The value of a constant that is an int or a bool."""
    return int(operand.value) if isinstance(operand, Constant) and isinstance(operand.value, int) else None


@functools.cache
def _operand_fields(kind: type) -> list[str]:
    return [
        field.name for field in dataclasses.fields(kind) if field.type in (Operand, Variable, list[Operand])
    ]


class Node:
    """A subclass is a dataclass. Its operands are the fields of type `Operand`, `Variable` or `list[Operand]`."""

    opcode: str  # the most general instruction that it may become
    place: Place
    dest: Variable | None = None

    def at(self: N, place: Place, dest: Variable | None = None) -> N:
        self.place, self.dest = place, dest
        return self

    @property
    def effects(self) -> Effect:
        return OPCODES[self.opcode].effects

    @property
    def written(self) -> Type:
        """In typed IR, the lists and arrays that it may change."""
        return NOTHING

    @property
    def word_results(self) -> list[Variable]:
        """The operands that it does not read, but gives the words of a wide number."""
        return []

    @property
    def operands(self) -> list[Operand]:
        kind: type = type(self)
        found: list[Operand] = []
        for name in _operand_fields(kind):
            value = getattr(self, name)
            found += value if isinstance(value, list) else [value]
        return found

    def with_operands(self: N, change: Callable[[Operand], Operand]) -> N:
        """A copy, with what `change` makes of each operand."""
        kind: type = type(self)
        twin: N = object.__new__(kind)
        fields = vars(twin)
        fields.update(vars(self))
        for name in _operand_fields(kind):
            value = fields[name]
            fields[name] = list(map(change, value)) if isinstance(value, list) else change(value)
        return twin


class Operation(Node):
    """A node after which its block goes on. Its result, if it has one, goes to `dest`."""

    @property
    def result(self) -> Type:
        return self.dest.type if self.dest else NOTHING


class Terminator(Node):
    """The last node of a block."""

    targets: tuple[BasicBlock, ...] = ()

    def to(self: T, *targets: BasicBlock) -> T:
        self.targets = targets
        return self


T = TypeVar("T", bound=Terminator)


class BasicBlock:
    terminator: Terminator

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        # The exception edge: where a fault in any of its nodes goes. With None, the fault ends the launch.
        self.handler: BasicBlock | None = None
        # In typed IR, what the variables hold on entry. A loop's header has this, and so may any other block.
        self.types: Types | None = None

    @property
    def nodes(self) -> list[Node]:
        return [*self.operations, self.terminator]

    @property
    def successors(self) -> tuple[BasicBlock, ...]:
        return (*self.terminator.targets, self.handler) if self.handler else self.terminator.targets


@dataclass
class Parameter:
    variable: Variable
    default: Operand | None = None
    by_position: bool = True
    by_name: bool = True
    stars: int = 0  # 1 for *args and 2 for **kwargs, which come neither by position nor by name


class Function(KnownFunction):
    def __init__(self, name: str, place: Place, wraps: bool = False, hidden: bool = False) -> None:
        super().__init__(name)
        self.place = place
        self.wraps = wraps  # ints wrap on overflow
        self.hidden = hidden  # it is epy's own, and so left out of tracebacks
        self.meets_records = True  # most of the library does not, and is lowered to less
        self.spreads = False  # of a specialisation: it is under `@epy.jit`
        self.has_cells = False  # functions inside it use its variables, which are therefore globals
        self.updates: set[Place] = (
            set()
        )  # the statements that read what they then store to, such as `a[i] += 1`
        self.add_guard: Callable[[], None] | None = None  # of a generator's body, until it has one
        self.parameters: list[Parameter] = []
        # In the order of their code. The first is the entry, to which nothing jumps.
        self.blocks: list[BasicBlock] = []
        self.generic = self  # of a specialisation: the untyped function that it is a copy of
        self.result = NOTHING  # of a specialisation

    @property
    def nodes(self) -> Iterator[Node]:
        return (node for block in self.blocks for node in block.nodes)

    def predecessors(self) -> dict[BasicBlock, list[BasicBlock]]:
        found: dict[BasicBlock, list[BasicBlock]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for successor in block.successors:
                found[successor].append(block)
        return found

    def bind(self, arguments: list[Operand], keywords: list[str]) -> list[Operand]:
        """One operand for each parameter. Raises TypeError, as a call in Python would."""
        positional = arguments[: len(arguments) - len(keywords)]
        most = sum(parameter.by_position for parameter in self.parameters)
        if len(positional) > most:
            raise TypeError(
                f"{self.name}() takes {most} positional arguments but {len(positional)} were given"
            )
        given = dict(enumerate(positional))
        positions = {p.variable.name: i for i, p in enumerate(self.parameters) if p.by_name}
        for name, operand in zip(keywords, arguments[len(positional) :], strict=True):
            if name not in positions:
                raise TypeError(f"{self.name}() got an unexpected keyword argument '{name}'")
            if positions[name] in given:
                raise TypeError(f"{self.name}() got multiple values for argument '{name}'")
            given[positions[name]] = operand
        bound = []
        for position, parameter in enumerate(self.parameters):
            if parameter.stars:
                continue
            chosen = given.get(position, parameter.default)
            if chosen is None:
                raise TypeError(f"{self.name}() is missing the argument '{parameter.variable.name}'")
            bound.append(chosen)
        return bound
