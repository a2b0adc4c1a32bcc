"""What a subscript selects from an array."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from epy.compiler.descriptions import Array
from epy.compiler.numpy_rules.forms import Form, forms_of, is_vague
from epy.compiler.types import NOTHING, Site, Type, arrays_of, element_type, only, tags_of, union
from epy.machine.dtypes import BOOL_, FLOAT32
from epy.machine.values import MAX_DIMENSIONS, Tag

# What stands between two commas. "all" is `:`, and a "run" is a slice without a step.
Part = Literal["index", "all", "run", "stepped", "new", "..."]
SLICES = ("all", "run", "stepped")
Entry = Part | Form  # a form is an array of indexes, or a mask


class Selection(NamedTuple):
    entries: list[Entry]  # without "..."
    ndim: int  # 0 for an element
    strided: bool

    @property
    def is_view(self) -> bool:
        return self.ndim > 0 and not any(isinstance(entry, Form) for entry in self.entries)


def axes_taken(entry: Entry) -> int:
    if isinstance(entry, Form):
        return entry.ndim if entry.dtype is BOOL_ else 1
    return entry not in ("new", "...")


def select(array: Form, entries: Sequence[Entry]) -> Selection | str:
    """Or else what is wrong with the subscript."""
    arrays = [entry for entry in entries if isinstance(entry, Form)]
    left = array.ndim - sum(map(axes_taken, entries))
    if left < 0:
        return f"too many indices: the array has {array.ndim} dimensions and got {array.ndim - left} indices"
    if any(form.dtype is FLOAT32 for form in arrays):
        return "arrays used as indices must be of integer (or boolean) type"
    ndim = left + sum(entry in (*SLICES, "new") for entry in entries)
    ndim += max((1 if form.dtype is BOOL_ else form.ndim for form in arrays), default=0)
    if ndim > MAX_DIMENSIONS:
        return f"an array on a core has at most {MAX_DIMENSIONS} dimensions, not {ndim}"
    spelt: list[Entry] = []
    for entry in entries:
        spelt += ["all"] * left if entry == "..." else [entry]
    while spelt and spelt[-1] == "all":
        spelt.pop()
    is_contiguous = all(entry == "index" for entry in spelt[:-1]) and spelt[-1:] in ([], ["index"], ["run"])
    return Selection(spelt, ndim, not arrays and (array.strided or not is_contiguous))


def as_entry(form: Form | None) -> Entry:
    """Whatever is no sequence must be an int, which the core checks."""
    return form if form and form.ndim else "index"


def fields_of_index(index: Type) -> list[Type] | None:
    """A tuple that is the whole subscript stands for its items."""
    fields = [atom.fields if isinstance(atom, Site) else None for atom in index]
    if not fields or len({len(own or ()) for own in fields}) > 1 or not fields[0]:
        return None
    return list(map(union, zip(*filter(None, fields), strict=True)))


def _entries(parts: Sequence[Part], indexes: Sequence[Type]) -> Iterator[tuple[Entry, ...]]:
    if list(parts) == ["index"] and Tag.TUPLE in tags_of(indexes[0]) and Tag.FUNCTION not in indexes[0]:
        indexes = fields_of_index(indexes[0]) or [only(Tag.NONE)]
        parts = ["index"] * len(indexes)
    each = iter(indexes)
    return itertools.product(
        *({*map(as_entry, forms_of(next(each)))} if part == "index" else [part] for part in parts)
    )


def _selected(array: Array, entries: Sequence[Entry], near: bool) -> Type:
    assert array.dtype and array.ndim
    found = select(Form(array.dtype, array.ndim, array.strided), entries)
    if isinstance(found, str):
        return NOTHING
    if not found.ndim:
        return element_type(array)
    if found.is_view:
        return only(replace(array, ndim=found.ndim, strided=found.strided))
    return only(Array(array.dtype, found.ndim, near))


def selected(container: Type, parts: Sequence[Part], indexes: Sequence[Type], near: bool = True) -> Type:
    """The type of what the arrays in `container` give. There is one of the `indexes` for each "index"."""
    arrays = [] if is_vague(container) else arrays_of(container)
    return union(_selected(array, entries, near) for array in arrays for entries in _entries(parts, indexes))
