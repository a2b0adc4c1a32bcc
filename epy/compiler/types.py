"""The types that inference works with.

A type is the set of what a value may be. Lists and tuples are told apart by where they are made, and each
such site knows everything that is ever stored in its objects, through any alias.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from epy.compiler.descriptions import Array, Special
from epy.compiler.ir import Constant, Function
from epy.machine.values import ARRAY_DTYPES, TYPE_NAMES, Item, Tag


@dataclass(eq=False)
class Site:
    tag: Tag
    near: bool
    items: Type = frozenset()
    fields: list[Type] | None = None  # for a tuple that always has this many


Atom = Tag | Special | Site | Array | Function
Type = frozenset[Atom]

ZERO = Special.ZERO
NOTHING: Type = frozenset()
INT_ATOMS = frozenset([Tag.BOOL, ZERO, Tag.INT])
NUMBER_ATOMS = INT_ATOMS | {Tag.UINT, Tag.FLOAT}


def only(*atoms: Atom) -> Type:
    return frozenset(atoms)


NONE, BOOL, INT, UINT, FLOAT, STR, RANGE, UNBOUND = (
    only(Tag[name]) for name in "NONE BOOL INT UINT FLOAT STR RANGE UNBOUND".split()
)
FLOAT_BITS = FLOAT | {ZERO}
_CONSTANT_TYPES: dict[type, Type] = {type(None): NONE, bool: BOOL, float: FLOAT, np.uint32: UINT}


def union(types: Iterable[Type]) -> Type:
    return NOTHING.union(*types)


def tag_of(atom: Atom) -> Tag:
    if isinstance(atom, Tag):
        return atom
    if isinstance(atom, Site):
        return atom.tag
    return Tag.INT if atom is ZERO else Tag.ARRAY if isinstance(atom, Array) else Tag.FUNCTION


def tags_of(type_: Type) -> set[Tag]:
    return set(map(tag_of, type_))


def with_tags(type_: Type, tags: frozenset[Tag]) -> Type:
    return frozenset(atom for atom in type_ if tag_of(atom) in tags)


def may_be_reference(type_: Type) -> bool:
    return any(tag_of(atom) >= Tag.RANGE for atom in type_)


def sites_of(type_: Type) -> Iterator[Site]:
    return (atom for atom in type_ if isinstance(atom, Site))


def arrays_of(type_: Type) -> Iterator[Array]:
    return (atom for atom in type_ if isinstance(atom, Array))


def reachable(type_: Type) -> Type:
    """The type, and all that its containers hold at any depth."""
    if type_ <= NUMBER_ATOMS:
        return type_
    found, pending = set(type_), list(sites_of(type_))
    while pending:
        fresh = pending.pop().items - found
        found |= fresh
        pending += sites_of(fresh)
    return frozenset(found)


def constant_type(constant: Constant) -> Type:
    value = constant.value
    if isinstance(value, Function):
        return only(value)
    if type(value) is int:
        return INT if value else only(ZERO)
    return _CONSTANT_TYPES[type(value)]


def element_type(array: Array) -> Type:
    if array.item is None:
        return BOOL | INT | UINT | FLOAT
    return INT if array.item == Item.BYTE else only(Tag(array.item))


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
        if isinstance(atom, Site):
            fields = atom.fields
            is_known = fields is not None and position is not None and -len(fields) <= position < len(fields)
            result |= fields[position] if fields and position is not None and is_known else atom.items
        elif isinstance(atom, Array):
            result |= indexed(atom, 1)
        elif atom in (Tag.STR, Tag.BYTES, Tag.RANGE):
            result |= STR if atom is Tag.STR else INT
    return result


def outline(type_: Type, depth: int = 2) -> frozenset[object]:
    """Calls whose arguments have the same outlines share one compiled copy of the function."""

    def of(atom: Atom) -> object:
        if isinstance(atom, Site):
            return atom.tag, atom.near, outline(atom.items, depth - 1) if depth else None
        return replace(atom, origin=None) if isinstance(atom, Array) else Tag.INT if atom is ZERO else atom

    return frozenset(map(of, type_))


def describe(type_: Type, depth: int = 2) -> str:
    """For listings."""

    def name(atom: Atom) -> str:
        if isinstance(atom, Site):
            return f"{atom.tag.name.lower()}[{describe(atom.items, depth - 1) if depth else '...'}]"
        if isinstance(atom, Array) and atom.item and atom.ndim:
            return f"{ARRAY_DTYPES[atom.item]}[{', '.join(':' * atom.ndim)}]"
        return TYPE_NAMES[tag_of(atom)]

    return "any" if Tag.FUNCTION in type_ else " | ".join(sorted(set(map(name, type_))))
