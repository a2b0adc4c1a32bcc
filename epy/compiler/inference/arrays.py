"""The types that operations on whole arrays give."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from epy.compiler import ir
from epy.compiler.descriptions import Array, scalar_of
from epy.compiler.numpy_rules.forms import forms_of, is_vague, promoted
from epy.compiler.numpy_rules.subscripts import selected
from epy.compiler.numpy_rules.ufuncs import loop_for
from epy.compiler.types import (
    APART,
    NONE,
    NOTHING,
    Atom,
    Site,
    Type,
    arrays_of,
    dtypes_in,
    item_type,
    may_be_sequence,
    only,
    tag_of,
    union,
)
from epy.machine.values import MAX_DIMENSIONS, SEQUENCES, Tag


def elementwise(name: str, operands: Sequence[Type], near: bool, needs_array: bool = False) -> Type:
    """With `needs_array`, only for the cases in which an operand is one, as for Python's operators."""
    found: set[Atom] = set()
    for forms in itertools.product(*([form for form in forms_of(type_) if form] for type_ in operands)):
        loop, ndim = loop_for(name, forms), max(form.ndim for form in forms)
        if not isinstance(loop, str) and (any(form.is_array for form in forms) or not needs_array):
            found.add(Array(loop.result, ndim, near) if ndim else scalar_of(loop.result))
    return frozenset(found)


def item(container: Type, indexes: Sequence[Type], chained: bool, near: bool) -> Type:
    """For indexes that may be arrays, lists or tuples."""
    for own in [[index] for index in indexes] if chained else [list(indexes)]:
        others = container if is_vague(container) else container.difference(arrays_of(container))
        is_plain = len(own) == 1 and not all(tag_of(atom) in SEQUENCES for atom in own[0])
        container = selected(container, ["index"] * len(own), own, near) | item_type(
            others if is_plain else NOTHING
        )
    return container


def may_be_index_array(index: Type) -> bool:
    return may_be_sequence(index) and Tag.FUNCTION not in index


def subscript(node: ir.Subscript, type_of: ir.TypeOf, near: bool) -> Type:
    bounds = zip(node.parts, ir.bounds_by_part(node.parts, node.bounds), strict=True)
    indexes = [type_of(own[0]) for part, own in bounds if part == "index"]
    return selected(type_of(node.array), node.parts, indexes, near)


def dimensions_in(lengths: Sequence[Type]) -> set[int | None]:
    """Of a shape that is given as its lengths, or as one sequence of them."""

    def count(shape: Atom) -> int | None:
        if tag_of(shape) not in SEQUENCES:
            return 1
        return len(shape.fields) if isinstance(shape, Site) and shape.fields else None

    return {len(lengths)} if lengths[1:] else set(map(count, lengths[0]))


def rearranged(node: ir.Rearrange, type_of: ir.TypeOf) -> Type:
    if is_vague(type_of(node.array)):
        return NOTHING
    arrays, arguments = list(arrays_of(type_of(node.array))), list(map(type_of, node.arguments))
    if node.opcode == "unshared":
        return frozenset(arrays)
    if (
        node.opcode == "stretch"
    ):  # only for the loops of an array expression, which store nothing that they go on to read
        ndims = {like.ndim for like in arrays_of(arguments[0])}
        return frozenset(replace(a, ndim=ndim, strided=True, origin=APART) for a in arrays for ndim in ndims)
    if node.opcode == "stretch_vector":
        return frozenset(replace(array, origin=APART) for array in arrays)
    if node.opcode == "reshape":
        ndims = dimensions_in(arguments)
        if any(not ndim or ndim > MAX_DIMENSIONS for ndim in ndims):
            return NOTHING
        views = frozenset(replace(array, ndim=ndim) for array in arrays for ndim in ndims)
        return views | NONE if any(array.strided for array in arrays) else views
    return frozenset(replace(array, strided=True) for array in arrays)


def broadcast_ndim(arrays: Sequence[Type]) -> int:
    return max(array.ndim or 0 for array in arrays_of(union(arrays)))


def as_array(node: ir.AsArray, type_of: ir.TypeOf, near: bool) -> Type:
    result, asked = NOTHING, dtypes_in(type_of(node.dtype))
    for form, atoms in forms_of(type_of(node.value)).items():
        if form is None and asked:  # it may still be a sequence of numbers
            result |= {Array(dtype, 1, near) for dtype in asked}
        elif form is None:
            result |= {Array(a.dtype, a.ndim, near) if node.copy else a for a in arrays_of(atoms)}
        elif not form.ndim:
            result |= NOTHING if asked else atoms
        elif form.is_array and not node.copy and asked <= {form.dtype}:
            result |= atoms
        else:
            result |= {Array(dtype, form.ndim, near) for dtype in asked or [form.dtype]}
    return result


def result_dtype(values: Sequence[Type]) -> Type:
    forms = ([form for form in forms_of(type_) if form] for type_ in values)
    return union(only(promoted(each)) for each in itertools.product(*forms))
