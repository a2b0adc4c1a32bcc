"""Choosing instructions that read and write items."""

from dataclasses import replace

from epy.compiler import ir
from epy.compiler.bytecode.program import Label
from epy.compiler.bytecode.selection.chosen import Chosen, choose
from epy.compiler.descriptions import Array
from epy.compiler.numpy_rules.subscripts import SLICES
from epy.compiler.types import (
    BOOL,
    FLOAT_BITS,
    INT_ATOMS,
    NONE,
    NOTHING,
    Atom,
    Site,
    Type,
    arrays_of,
    may_have_rows,
    tags_of,
)
from epy.machine.dtypes import UINT8, DType
from epy.machine.values import CONTIGUOUS_SUBSCRIPT, INT_MAX, Tag

_SETTERS = {Tag.LIST: "set_in_list", Tag.ARRAY: "set_in_array"}


def _near_dtype(atom: Atom, ndim: int) -> DType | None:
    """That of an array in core memory which has so many dimensions."""
    return (
        atom.dtype
        if isinstance(atom, Array) and atom.near and atom.ndim == ndim and not atom.strided
        else None
    )


def _holds_words(atom: Atom, ndim: int = 1) -> bool:
    """Items that all have one tag are stored as their bits alone."""
    if isinstance(atom, Site):
        return ndim == 1 and atom.near and len(tags_of(atom.items)) <= 1
    dtype = _near_dtype(atom, ndim)
    return dtype is not None and dtype.is_word


def _as_if_near(container: Type) -> Type:
    """For arrays that bytecode reaches without the buffer, wherever they lie."""
    is_plain = all(isinstance(atom, Array) and not atom.shared for atom in container)
    return frozenset(replace(array, near=True) for array in arrays_of(container)) if is_plain else container


def _holds_bytes(atom: Atom) -> bool:
    return atom is Tag.BYTES or _near_dtype(atom, 1) is UINT8


def _way_to_read(container: Type) -> str:
    return "any" if Tag.STR in container or may_have_rows(container) else "item"


def _has_int_indexes(node: ir.GetItem | ir.SetItem) -> bool:
    """A bool is no int to an array."""
    ints = INT_ATOMS - BOOL if Tag.ARRAY in tags_of(node.container.type) else INT_ATOMS
    return all(index.type <= ints for index in node.indexes)


def get_item(node: ir.GetItem) -> Chosen:
    container, indexes = node.container, node.indexes
    if Tag.VIEW in tags_of(container.type):
        return choose(node, "get_strided", container, indexes)
    if _has_int_indexes(node) and len(indexes) <= 2:
        if all(_holds_words(atom, len(indexes)) for atom in container.type):
            return choose(node, "get_word" if len(indexes) == 1 else "get_2d", container, *indexes)
        if len(indexes) == 1 and all(map(_holds_bytes, container.type)):
            return choose(node, "get_byte", container, *indexes)
    is_far = _has_int_indexes(node) and (near := _as_if_near(container.type)) != container.type
    if is_far and all(_holds_words(atom, len(indexes)) for atom in near):
        return choose(node, "get_far", container, indexes)
    if len(indexes) == 1:
        return choose(node, f"get_{_way_to_read(container.type)}", container, *indexes)
    return choose(node, "get_at", container, int(node.chained), indexes)


def _takes_as_word(container: Type, ndim: int, value: Type) -> bool:
    """Whether the value's bits can simply take the place of an item's."""
    stored: set[Tag] = set()
    for atom in container:
        if not _holds_words(atom, ndim) or (isinstance(atom, Site) and atom.tag is not Tag.LIST):
            return False
        dtype = _near_dtype(atom, ndim)
        stored |= {dtype.element} if dtype else tags_of(atom.items) if isinstance(atom, Site) else set()
    is_float_array = stored == {Tag.FLOAT} and tags_of(container) == {Tag.ARRAY}
    return len(stored) == 1 and (stored == tags_of(value) or (is_float_array and value <= FLOAT_BITS))


def set_item(node: ir.SetItem) -> Chosen:
    value, container, indexes = node.value, node.container, node.indexes
    if Tag.VIEW in tags_of(container.type):
        return choose(node, "set_strided", value, container, indexes)
    if (
        len(indexes) <= 2
        and _has_int_indexes(node)
        and _takes_as_word(container.type, len(indexes), value.type)
    ):
        return choose(node, "set_word" if len(indexes) == 1 else "set_2d", value, container, *indexes)
    is_far = _has_int_indexes(node) and (near := _as_if_near(container.type)) != container.type
    if is_far and _takes_as_word(near, len(indexes), value.type):
        return choose(node, "set_far", value, container, indexes)
    innermost = tags_of(node.written if node.chained else NOTHING)
    setters = [name if tag in innermost else 0 for tag, name in _SETTERS.items()]
    if len(indexes) == 1:
        return choose(node, "set_any", value, container, *indexes, *setters)
    return choose(node, "set_at", value, container, int(node.chained), *setters, indexes)


def next_item(node: ir.NextItem, target: Label) -> Chosen:
    sequence = node.sequence.type
    way = "word" if all(map(_holds_words, sequence)) else _way_to_read(sequence)
    way = "strided" if Tag.VIEW in tags_of(sequence) else way
    return choose(node, f"next_{way}", target, node.dest, *node.operands)


def slice_(node: ir.Slice) -> Chosen:
    is_vector = all(isinstance(atom, Array) and atom.ndim == 1 for atom in node.container.type)
    start, stop = (
        ir.Constant(end) if b.type == NONE else b for b, end in ((node.start, 0), (node.stop, INT_MAX))
    )
    if is_vector and node.step.type == NONE and start.type | stop.type <= INT_ATOMS:
        return choose(node, "slice_vector", node.container, start, stop)
    return choose(node, "slice", *node.operands)


def subscript(node: ir.Subscript) -> Chosen:
    slices = sum(1 << position for position, part in enumerate(node.parts) if part in SLICES)
    is_contiguous = tags_of(node.result) == {Tag.ARRAY}
    grouped = ir.bounds_by_part(node.parts, node.bounds)
    bounds = [bound for own in grouped for bound in own or [ir.Constant(None)]]
    return choose(node, "subscript", node.array, slices | is_contiguous * CONTIGUOUS_SUBSCRIPT, bounds)
