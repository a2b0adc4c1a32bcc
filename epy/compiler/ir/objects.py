"""The nodes for records, and those whose meaning depends on a value's class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from epy.compiler.ir.control import Branch, TypeOf, narrowed
from epy.compiler.ir.core import Function, Node, Operand, Operation, Types
from epy.compiler.ir.operations import Call
from epy.compiler.layouts import Layout
from epy.compiler.types import Type, records_of


@dataclass(eq=False)
class NewRecord(Operation):
    """Its fields are unbound. With a record that it is `like`, inference takes the two for one."""

    opcode = "new_record"
    layout: Layout
    like: list[Operand]
    certain: frozenset[str] | None = None  # the fields that are set before anything reads them, if not all


@dataclass(eq=False)
class GetField(Operation):
    """A record's field, which may be unbound."""

    opcode = "get_field"
    record: Operand
    name: str


@dataclass(eq=False)
class SetField(Operation):
    opcode = "set_field"
    value: Operand
    record: Operand
    name: str

    @property
    def written(self) -> Type:
        return frozenset(records_of(self.record.type))


@dataclass(eq=False)
class LayoutOf(Operation):
    """The number of a record's layout, or 0 for any other value."""

    opcode = "layout_of"
    value: Operand


@dataclass(eq=False)
class HasLayout(Branch):
    """Whether the value is a record whose layout passes the test."""

    opcode = "jump_eq_int"
    value: Operand
    test: Callable[[Layout], bool]

    def matching(self, type_: Type) -> Type:
        return frozenset(record for record in records_of(type_) if self.test(record.layout))

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        possible = type_of(self.value)
        matching = self.matching(possible)
        return narrowed(self.value, matching), narrowed(self.value, possible - matching)


@dataclass(eq=False)
class BoundCall(Call):
    """It has an argument for each parameter, a starred one included."""


class Dynamic(Operation):
    """Only in untyped IR: the unit's `Dispatcher` always replaces it."""

    opcode = "push"


@dataclass(eq=False)
class GetAttribute(Dynamic):
    """`owner.name`, or with `after`, `super().name` in that class."""

    owner: Operand
    name: str
    after: type | None = None


@dataclass(eq=False)
class SetAttribute(Dynamic):
    """`owner.name = value`, or without a value, `del owner.name`."""

    owner: Operand
    name: str
    value: list[Operand]
    is_direct: bool = False  # as by `object.__setattr__`


@dataclass(eq=False)
class HasAttribute(Dynamic):
    owner: Operand
    name: str


@dataclass(eq=False)
class CallMethod(Dynamic):
    """`owner.name(...)`. `keywords` are as in a `Call`."""

    owner: Operand
    name: str
    arguments: list[Operand]
    keywords: list[str]
    after: type | None = None
    refusal: str = ""  # why a built-in type's method of that name cannot be called


@dataclass(eq=False)
class ClassOf(Dynamic):
    """`type(owner)`"""

    owner: Operand


@dataclass(eq=False)
class Another(Dynamic):
    """A `NewRecord` like the owner."""

    opcode = "new_record"
    owner: Operand


@dataclass(eq=False)
class Duplicate(Another):
    """It has the owner's fields too."""


@dataclass(eq=False)
class Compared(Dynamic):
    """A comparison's value, which a special method may make other than a bool."""

    symbol: str
    left: Operand
    right: Operand


@dataclass(eq=False)
class LateCall(Dynamic):
    """Of one of the library's functions, which is lowered only if the call can be reached."""

    function: Callable[..., object]
    arguments: list[Operand]


Use = Literal["iterator", "items", "reversible"]


@dataclass(eq=False)
class AsIterable(Dynamic):
    """The value, or for a record, an iterator over it, a sequence of its items, or what `reversed` can index."""

    owner: Operand
    use: Use


@dataclass(eq=False)
class Refuse(Operation):
    """A CompileError, unless the types show that it is never reached."""

    opcode = "fail"
    message: str


class Replacement(NamedTuple):
    """What stands for a node. The last operation gives an operation's result."""

    operations: Sequence[Operation]
    branch: Branch | None = None  # for a branch, whose targets it takes over
    if_true: Sequence[Operation] = ()  # on the way to the first of those


class Dispatcher(Protocol):
    """Says what nodes mean for records, and lowers their methods as inference comes to need them."""

    def replacement(self, node: Node, type_of: TypeOf, function: Function) -> Replacement | None:
        """The same nodes each time, for as long as the types mean the same."""

    def adapter(self, callee: Function, call: Call, type_of: TypeOf, caller: Function) -> Function | None:
        """A function that takes the call's arguments by position, for a class, or where any are starred."""
