"""The types of the IR.

A type is the set of what a value may be. Lists and tuples are told apart by where they are made, and each
such site knows everything that is ever stored in its objects, through any alias.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from epy.compiler.descriptions import SHORT_SCALARS, Array, Refinement, scalar_of
from epy.compiler.layouts import Layout, function_numbers
from epy.machine.dtypes import COMPLEX64, DTYPES, DType
from epy.machine.values import RECORDS, REFERENCES, SEQUENCES, TYPE_NAMES, Tag


@dataclass(eq=False)
class Site:
    """An allocation site: all the lists, or all the tuples, that one place makes."""

    tag: Tag
    near: bool
    items: Type = frozenset()
    fields: list[Type] | None = None  # for a tuple that always has this many


@dataclass(eq=False, kw_only=True)
class RecordSite(Site):
    """Its `items` are all that its attributes may hold."""

    layout: Layout
    certain: frozenset[str] | None  # the attributes that are always set, if not all are
    size: int | None = None  # if an earlier launch or the host made it
    attributes: dict[str, Type] = field(default_factory=dict)


class KnownFunction:
    """A function as a value. `ir.Function` adds its code."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.number = next(function_numbers)  # its bits on a core
        self.dtype: DType | None = None  # for one such as np.float32, whose bits are then that dtype's
        self.outer: KnownFunction | None = None  # the helper whose locals it uses, and must not outlive
        self.keep_cells: Callable[[], None] | None = None  # has it lowered anew, with those on the heap
        self.makes: Layout | None = None  # if it is a class
        self.is_class = False  # a built-in one too
        self.is_marker = False  # it is only ever compared with `is`, and inference follows that


@dataclass(frozen=True)
class ChannelEnd:
    """A channel, which has a function's tag."""

    items: Type  # that may be taken from it


Atom = Tag | Refinement | Site | Array | KnownFunction | DType | ChannelEnd
Type = frozenset[Atom]


class RecordField(NamedTuple):
    """One field of the records that a site makes."""

    record: Atom
    offset: int


Storage = frozenset[Atom | RecordField]  # what a load or a store may touch


ZERO = Refinement.ZERO
COMPLEX, NUMPY_COMPLEX = Refinement.COMPLEX, Refinement.NUMPY_COMPLEX
COMPLEXES = frozenset([COMPLEX, NUMPY_COMPLEX])
NOTHING: Type = frozenset()
APART = "the origin of an array that nothing changes while it is in use"
INT_ATOMS = frozenset([Tag.BOOL, ZERO, Tag.INT])
NUMBER_ATOMS = INT_ATOMS | {Tag.UINT, Tag.FLOAT}


def only(*atoms: Atom) -> Type:
    return frozenset(atoms)


NONE, BOOL, INT, UINT, FLOAT, STR, RANGE, UNBOUND = (
    only(Tag[name]) for name in "NONE BOOL INT UINT FLOAT STR RANGE UNBOUND".split()
)
FLOAT_BITS = FLOAT | {ZERO}

# Where a number came from. Inference follows that, the expansions act on it, and the later passes never see it.
NUMPY_BOOL, NUMPY_INT, NUMPY_NARROW, NUMPY_FLOAT, TOO_LARGE, TOO_SMALL = (
    Refinement[name] for name in "NUMPY_BOOL NUMPY_INT NUMPY_NARROW NUMPY_FLOAT TOO_LARGE TOO_SMALL".split()
)
IN_ARITHMETIC: dict[Atom, Atom] = {
    scalar: NUMPY_INT if dtype.is_signed else NUMPY_NARROW for dtype, scalar in SHORT_SCALARS.items()
}
SIGNED_SCALARS = only(NUMPY_INT, *(scalar for dtype, scalar in SHORT_SCALARS.items() if dtype.is_signed))
_PLAIN: dict[Atom, Tag] = {
    NUMPY_BOOL: Tag.BOOL,
    **dict.fromkeys([NUMPY_INT, NUMPY_NARROW, *IN_ARITHMETIC], Tag.INT),
    **dict.fromkeys([NUMPY_FLOAT, TOO_LARGE, TOO_SMALL], Tag.FLOAT),
}
_WITH_PROVENANCE = frozenset(_PLAIN)

# A wide number counts as one with its tag, until it is split into words.
LONG, DOUBLE, NUMPY_LONG, ULONG, NUMPY_DOUBLE, BOX = (
    Refinement[name] for name in "LONG DOUBLE NUMPY_LONG ULONG NUMPY_DOUBLE BOX".split()
)
LONGS, DOUBLES = only(LONG, NUMPY_LONG), only(DOUBLE, NUMPY_DOUBLE)
WIDE = LONGS | DOUBLES | {ULONG}
_TAGS = _PLAIN | dict.fromkeys(DOUBLES, Tag.FLOAT) | {ULONG: Tag.UINT, BOX: Tag.OBJECT}

NUMPY_SCALARS = only(NUMPY_BOOL, NUMPY_INT, NUMPY_NARROW, NUMPY_FLOAT, Tag.UINT, *IN_ARITHMETIC)
NUMPY_SCALARS |= WIDE - {LONG, DOUBLE}
NUMBERS = NUMBER_ATOMS | _WITH_PROVENANCE | WIDE  # the real ones


def plain_atom(atom: Atom) -> Atom:
    if isinstance(atom, Array):
        return replace(atom, has_provenance=False)
    if atom is NUMPY_COMPLEX:
        return COMPLEX
    return _PLAIN.get(atom, atom) if isinstance(atom, Refinement) else atom


def plain(type_: Type) -> Type:
    """Without the provenance of its numbers."""
    return type_ if type_ <= NUMBER_ATOMS else frozenset(map(plain_atom, type_))


def union(types: Iterable[Type]) -> Type:
    return NOTHING.union(*types)


def tag_of(atom: Atom) -> Tag:
    if isinstance(atom, Tag):
        return atom
    if isinstance(atom, Site):
        return atom.tag
    if isinstance(atom, Refinement):
        return Tag.OBJECT if atom in COMPLEXES else _TAGS.get(atom, Tag.INT)
    if isinstance(atom, Array):
        return Tag.VIEW if atom.strided else Tag.ARRAY
    return Tag.FUNCTION


def tags_of(type_: Type) -> set[Tag]:
    return set(map(tag_of, type_))


def with_tags(type_: Type, tags: frozenset[Tag]) -> Type:
    return frozenset(
        atom for atom in type_ if (tags >= RECORDS if isinstance(atom, RecordSite) else tag_of(atom) in tags)
    )


def covers(declared: Type, found: Type) -> bool:
    """Whether every value of the type `found` is one of the type `declared`."""
    return found <= declared or all(
        isinstance(a, Refinement) and tag_of(a) in declared for a in found - declared
    )


def may_be_reference(type_: Type) -> bool:
    return not type_ <= NUMBERS and not REFERENCES.isdisjoint(map(tag_of, type_))


def may_be_sequence(type_: Type) -> bool:
    return not SEQUENCES.isdisjoint(map(tag_of, type_))


def sites_of(type_: Type) -> Iterator[Site]:
    return (atom for atom in type_ if isinstance(atom, Site))


def records_of(type_: Type) -> Iterator[RecordSite]:
    return (atom for atom in type_ if isinstance(atom, RecordSite))


def arrays_of(type_: Type) -> Iterator[Array]:
    return (atom for atom in type_ if isinstance(atom, Array))


def channels_of(type_: Type) -> Type:
    return frozenset(atom for atom in type_ if isinstance(atom, ChannelEnd))


def channel_items(type_: Type) -> Type:
    return union(atom.items for atom in type_ if isinstance(atom, ChannelEnd))


def dtypes_in(type_: Type) -> set[DType]:
    """Those that the value may stand for: it may be one, or be an array that has one."""
    found = (atom if isinstance(atom, DType) else getattr(atom, "dtype", None) for atom in type_)
    return {dtype for dtype in found if dtype}


def may_have_rows(type_: Type) -> bool:
    return any(array.ndim != 1 for array in arrays_of(type_))


def reachable(type_: Type) -> Type:
    """The type, and all that its containers hold at any depth."""
    if type_ <= NUMBERS:
        return type_
    found, pending = set(type_), list(sites_of(type_))
    while pending:
        fresh = pending.pop().items - found
        found |= fresh
        pending += sites_of(fresh)
    return frozenset(found)


def unforeseeable(type_: Type) -> str | None:
    """Names what it holds, at any depth, that only code which was compiled for it can handle."""
    for atom in reachable(type_):
        if tag_of(atom) is Tag.VIEW:
            return "a strided view"
        if isinstance(atom, ChannelEnd):
            return "a channel"
        if atom in COMPLEXES or (isinstance(atom, Array) and atom.dtype is COMPLEX64):
            return "complex numbers"
        if isinstance(atom, RecordSite):
            return f"{atom.layout} objects"
        if is_wide_data(atom):
            return "64-bit numbers"
    return None


def is_wide_data(atom: object) -> bool:
    return atom in WIDE or (isinstance(atom, Array) and atom.dtype is not None and atom.dtype.is_wide)


def element_type(array: Array) -> Type:
    if array.dtype is None:
        return frozenset(dtype.element for dtype in DTYPES.values() if dtype.width <= 4)
    if array.has_provenance:
        return only(scalar_of(array.dtype))
    return only(COMPLEX if array.dtype.is_complex else array.dtype.element)


def indexed(array: Array, count: int) -> Type:
    """What `count` indexes select."""
    if array.ndim is None:
        return element_type(array) | {array}
    if count < array.ndim:
        return only(replace(array, ndim=array.ndim - count))
    return element_type(array) if count == array.ndim else NOTHING


def item_type(type_: Type, position: int | None = None) -> Type:
    """What indexing or looping gives."""
    result = NOTHING
    for atom in type_:
        if isinstance(atom, Site) and not isinstance(atom, RecordSite):
            fields = atom.fields
            is_known = fields is not None and position is not None and -len(fields) <= position < len(fields)
            result |= fields[position] if fields and position is not None and is_known else atom.items
        elif isinstance(atom, Array):
            result |= indexed(atom, 1)
        elif atom in (Tag.STR, Tag.BYTES, Tag.RANGE):
            result |= STR if atom is Tag.STR else INT
    return result


def outline(type_: Type, telling: Type, depth: int = 2) -> frozenset[object]:
    """Calls whose arguments have the same outlines share one specialisation of the function.

    Of the refinements, it keeps only those that are `telling`.
    """

    def of(atom: Atom) -> object:
        if isinstance(atom, RecordSite):
            return atom
        if isinstance(atom, Site):
            return atom.tag, atom.near, outline(atom.items, telling, depth - 1) if depth else None
        if isinstance(atom, Refinement):
            return atom if atom in telling else tag_of(atom)
        return replace(atom, origin=None) if isinstance(atom, Array) else atom

    return frozenset(map(of, type_))


def type_name(type_: Type, depth: int = 2) -> str:
    """As Python would write it. An array is its dtype with a colon for each dimension."""

    def name(atom: Atom) -> str:
        if isinstance(atom, RecordSite):
            return repr(atom.layout)
        if isinstance(atom, Site):
            inside = [type_name(part, depth - 1) for part in atom.fields or [atom.items]] if depth else []
            if atom.tag is Tag.TUPLE and not atom.fields and depth:
                inside.append("...")
            return TYPE_NAMES[atom.tag] + (f"[{', '.join(inside)}]" if inside and atom.items else "")
        if isinstance(atom, Array) and atom.dtype and atom.ndim:
            return f"{atom.dtype.name}[{', '.join(':' * atom.ndim)}]"
        if isinstance(atom, DType | ChannelEnd):
            return "numpy.dtype" if isinstance(atom, DType) else "Channel"
        if atom is BOX:
            return "wide number"
        return "None" if atom is Tag.NONE else TYPE_NAMES[tag_of(atom)]

    return "Any" if Tag.FUNCTION in type_ else " | ".join(sorted(set(map(name, type_)))) or "Never"


def fields_at(type_: Type, offset: int) -> Storage:
    return frozenset(RecordField(record, offset) for record in records_of(type_))
