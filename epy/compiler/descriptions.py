"""What the host knows about a value before a kernel runs. A kernel is compiled for its inputs' descriptions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from epy.compiler.layouts import Layout
from epy.machine.dtypes import COMPLEX64, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT16, UINT64, DType
from epy.machine.values import TYPE_NAMES, Tag

# Deeper data is described as ANYTHING, which is always right but runs more slowly.
MAX_DESCRIBED_DEPTH = 5
MAX_DESCRIBED_FIELDS = 16
_LONGEST_LABEL = 6

# The fields that lead to a part of a value. Parts that differ in this are known to be other objects.
Route = tuple[str, ...]


class TooDeep(Exception):
    """Ends a description that has passed MAX_DESCRIBED_DEPTH."""


class Refinement(Enum):
    """What may be known of a value, other than just its tag."""

    ZERO = "the int 0, whose bits are also those of 0.0"
    COMPLEX = "a complex number"
    ANYTHING = "any value that inference need not foresee"
    # A number that would be one of NumPy's scalars under CPython, which compute in their own way now and then.
    NUMPY_BOOL = "a numpy.bool"
    NUMPY_FLOAT = "a numpy.floating"
    NUMPY_COMPLEX = "a numpy.complexfloating"
    NUMPY_INT = "an integer that widens a uint32 when they meet"
    NUMPY_NARROW = "an unsigned integer that a uint32 can hold"
    # These keep their dtype when they meet an array. With another number, they compute as the two above do.
    NUMPY_INT8 = "a numpy.int8"
    NUMPY_INT16 = "a numpy.int16"
    NUMPY_UINT16 = "a numpy.uint16"
    # The wide numbers of `bits=64`. One of these ints may well fit 32 bits.
    LONG = "Python's int"
    DOUBLE = "Python's float"
    NUMPY_LONG = "a numpy.int64"
    ULONG = "a numpy.uint64"
    NUMPY_DOUBLE = "a numpy.float64"
    BOX = "any of those on the heap, once they have been split into words"
    # A float literal that 32 bits cannot hold. It can serve only as a bound.
    TOO_LARGE = "a literal that has become infinite"
    TOO_SMALL = "a literal that has become the smallest float"


SHORT_SCALARS = {INT8: Refinement.NUMPY_INT8, INT16: Refinement.NUMPY_INT16, UINT16: Refinement.NUMPY_UINT16}

WIDE_SCALARS = {INT64: Refinement.NUMPY_LONG, UINT64: Refinement.ULONG, FLOAT64: Refinement.NUMPY_DOUBLE}


@functools.cache
def scalar_of(dtype: DType) -> Tag | Refinement:
    """What reading an element gives."""
    if dtype in SHORT_SCALARS:
        return SHORT_SCALARS[dtype]
    if dtype in WIDE_SCALARS:
        return WIDE_SCALARS[dtype]
    if dtype.is_complex:
        return Refinement.NUMPY_COMPLEX
    if dtype.element is Tag.INT:
        is_narrow = np.result_type(dtype.stands_for or dtype.name, np.uint32) == np.uint32
        return Refinement.NUMPY_NARROW if is_narrow else Refinement.NUMPY_INT
    return {Tag.BOOL: Refinement.NUMPY_BOOL, Tag.FLOAT: Refinement.NUMPY_FLOAT}.get(
        dtype.element, dtype.element
    )


@dataclass(frozen=True)
class Container:
    """A list or a tuple."""

    tag: Tag
    items: Description
    fields: tuple[Description, ...] | None = None  # a short tuple's items, one by one
    near: bool = True  # certainly in core memory
    route: Route = ()


@dataclass(frozen=True)
class RecordGroup:
    """Records, which may refer to each other. So what their fields hold is described apart, by `GroupField`."""

    layout: Layout
    size: int
    route: Route


@dataclass(frozen=True)
class GroupField:
    """Among the parts of a whole value's description. It is nothing that the value may be."""

    group: RecordGroup
    name: str
    holds: Description


@dataclass(frozen=True)
class Array:
    dtype: DType | None  # if known
    ndim: int | None
    near: bool = True
    origin: object = None  # in a type: the input that it is, or is a view of
    shared: bool = False  # it may be one of epy.shared
    strided: bool = False  # its elements need not lie end to end, and its tag is VIEW
    banded: bool = False  # in a prange loop, its rows are brought into the core, unless there is no room
    has_provenance: bool = True  # its elements are known as NumPy's scalars


@dataclass(frozen=True)
class ChannelOf:
    """A channel. `examples` describe what it was declared to carry, or else what it holds."""

    examples: Description
    is_declared: bool

    def items(self, computes: bool) -> Description:
        """What a kernel is compiled to take. One that `computes` with the values must know each array's form."""
        if self.is_declared:
            return self.examples
        if computes and self.examples:
            return self.examples | {Tag.NONE} | (_NUMBERS if self.examples & _NUMBERS else set())
        if computes:
            return _ALL_BUT_ARRAYS | {Array(FLOAT32, 1), Array(INT32, 1)}
        return _ALL_BUT_ARRAYS | {Array(None, None)} | self.examples


# The value is one of these.
Description = frozenset[Tag | Refinement | Container | RecordGroup | GroupField | Array | DType | ChannelOf]

ANYTHING: Description = frozenset([Refinement.ANYTHING])
_NUMBERS: Description = frozenset([Tag.BOOL, Tag.INT, Tag.FLOAT])
_ALL_BUT_ARRAYS: Description = (
    _NUMBERS
    | {Tag.NONE, Tag.UINT, Tag.RANGE, Tag.BYTES, Tag.STR}
    | {Container(Tag.LIST, ANYTHING), Container(Tag.TUPLE, ANYTHING)}
)


_PLAIN_WIDE = {own: own for own in (Refinement.LONG, Refinement.ULONG, Refinement.DOUBLE)}
_PLAIN_WIDE |= {Refinement.NUMPY_LONG: Refinement.LONG, Refinement.NUMPY_DOUBLE: Refinement.DOUBLE}
_INTS: Description = frozenset([Tag.INT, Refinement.LONG])
_REFINEMENT_NAMES: dict[object, str] = {
    Refinement.COMPLEX: "complex",
    Refinement.LONG: "int",
    Refinement.ULONG: "uint64",
    Refinement.DOUBLE: "float64",
}


def _plain_part(part: object) -> object:
    """A number as Python's own."""
    if not isinstance(part, Refinement) or part is Refinement.ANYTHING:
        return part
    if part in _PLAIN_WIDE:
        return _PLAIN_WIDE[part]
    kinds = {"BOOL": Tag.BOOL, "FLOAT": Tag.FLOAT, "COMPLEX": Refinement.COMPLEX}
    return kinds.get(part.name.removeprefix("NUMPY_"), Tag.INT)


def widened(descriptions: Iterable[Description], bits: int = 32) -> Description:
    """One for all values of those types, whichever numbers they hold."""

    def wide(part: object) -> object:
        if isinstance(part, GroupField):
            return replace(part, holds=widened([part.holds], bits))
        if not isinstance(part, Container):
            return _plain_part(part)
        fields = part.fields and tuple(widened([field], bits) for field in part.fields)
        return replace(part, items=widened([part.items], bits), fields=fields)

    found: Description = frozenset(wide(part) for own in descriptions for part in own)  # type: ignore[misc]
    return found | _INTS if bits == 64 and found & _INTS else found


def admits(known: Description, found: Description) -> bool:
    """Whether code that was compiled for `known` is right for a value that is `found`."""

    def covers(own: object, part: object) -> bool:
        if own is Refinement.ANYTHING and isinstance(part, Container):
            return admits(ANYTHING, part.items)
        if own is Refinement.ANYTHING or (
            isinstance(own, Array) and isinstance(part, Array) and not own.dtype
        ):
            is_foreseen = part is Refinement.COMPLEX or isinstance(part, RecordGroup | GroupField)
            return not is_foreseen and getattr(part, "dtype", None) is not COMPLEX64
        if isinstance(own, GroupField) and isinstance(part, GroupField):
            return (own.group, own.name) == (part.group, part.name) and admits(own.holds, part.holds)
        if not (isinstance(own, Container) and isinstance(part, Container) and own.tag is part.tag):
            return own == part
        if own.route != part.route and own.items != ANYTHING:
            return False
        if own.fields is None:
            return admits(own.items, part.items)
        return len(own.fields) == len(part.fields or ()) and all(map(admits, own.fields, part.fields or ()))

    return found <= known or all(any(covers(own, _plain_part(part)) for own in known) for part in found)


def description_name(description: Description) -> str:
    def name(part: object) -> str:
        if isinstance(part, Container):
            inside = ", ".join(map(description_name, part.fields or [part.items]))
            return TYPE_NAMES[part.tag] + (f"[{inside}]" if inside not in ("", "Any") else "")
        if isinstance(part, RecordGroup):
            own = (field for field in description if isinstance(field, GroupField) and field.group == part)
            shown = sorted(
                f"{field.name.lstrip('_')}: {description_name(field.holds)}"
                for field in own
                if field.name not in ("_next", "_heads", "_size", "_first")
            )
            return repr(part.layout) + (f"({', '.join(shown)})" if shown else "")
        if isinstance(part, Array):
            return (
                f"{part.dtype.name}[{', '.join(':' * part.ndim)}]"
                if part.dtype and part.ndim
                else "real array"
            )
        return TYPE_NAMES[part] if isinstance(part, Tag) else _REFINEMENT_NAMES.get(part, "Any")

    parts = (_plain_part(part) for part in description if not isinstance(part, GroupField))
    return " | ".join(sorted({name(part).replace("NoneType", "None") for part in parts}))


class RecordDescriber:
    """Describes records one after another, since a chain of them may be of any length."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, RecordGroup] = {}
        self._pending: list[tuple[RecordGroup, Callable[[str, Route], Description]]] = []

    def group(
        self,
        record: Hashable,
        layout: Layout,
        size: int,
        route: Route,
        field: Callable[[str, Route], Description],
    ) -> Description:
        """`field` is called later, for each that the record has room for."""
        if record not in self._groups:
            self._groups[record] = RecordGroup(layout, size, route if layout.is_library else (repr(layout),))
            self._pending.append((self._groups[record], field))
        return frozenset([self._groups[record]])

    def fields(self) -> Description:
        """Of the records that were met since the last call, and all that they lead to."""
        found = set()
        for group, field in self._pending:  # grows meanwhile
            for name, offset in list(group.layout.offsets.items()):
                route = (*group.route[: _LONGEST_LABEL - 1], name)
                if offset < group.size:
                    found.add(GroupField(group, name, field(name, route)))
        self._pending.clear()
        return frozenset(found)


class Passing(Enum):
    """What becomes of the changes that a kernel makes to its copies of the host's lists and arrays."""

    BY_RESULT = "they go back to the host's own objects"
    IN_PLACE = "likewise, even where the result holds them"
    ITEM = "they are dropped, as in a map, and one that nobody could see is an error"
    COPY = "they are dropped"


@dataclass(frozen=True)
class Inputs:
    """What is known before a launch."""

    values: tuple[Description, ...]  # the arguments, then the captures
    residents: tuple[Description, ...]
    aliased: bool  # some list or array is reached by more than one way, or overlaps another
    passing: Passing = Passing.COPY
    computes_with_items: bool = False  # of channels, as `ChannelOf.items` takes it
