"""The descriptions of wide values once the host has narrowed them for a 32-bit kernel, and of their way back."""

from dataclasses import replace
from typing import Any

import numpy as np

from epy.compiler.descriptions import Array, Container, Description, GroupField, Refinement, widened
from epy.compiler.types import is_wide_data
from epy.machine.dtypes import DType, device_dtype
from epy.machine.values import Tag

_NARROW: dict[object, Tag | Refinement] = {
    Refinement.LONG: Tag.INT,
    Refinement.DOUBLE: Tag.FLOAT,
    Refinement.NUMPY_LONG: Refinement.NUMPY_INT,
    Refinement.ULONG: Refinement.NUMPY_INT,
    Refinement.NUMPY_DOUBLE: Refinement.NUMPY_FLOAT,
}
# What the host stores at 64 bits for each value that it has fetched.
_STORED: dict[object, Tag | Refinement] = {Tag.INT: Refinement.LONG, Tag.FLOAT: Refinement.DOUBLE}
_STORED |= {tag: tag for tag in (Tag.NONE, Tag.BOOL, Tag.UINT)}


def holds_wide_data(description: Description) -> bool:
    inner = [part.items for part in description if isinstance(part, Container)]
    inner += [part.holds for part in description if isinstance(part, GroupField)]
    return any(map(is_wide_data, description)) or any(map(holds_wide_data, inner))


def at_32_bits(description: Description, may_be_far: bool = False) -> Description:
    def inner(own: Description) -> Description:
        return at_32_bits(own, may_be_far)

    def narrowed(part: Any) -> Any:
        if isinstance(part, GroupField):
            return replace(part, holds=inner(part.holds))
        if isinstance(part, Container):
            fields = part.fields and tuple(map(inner, part.fields))
            return replace(part, items=inner(part.items), fields=fields, near=part.near and not may_be_far)
        if isinstance(part, Array):
            return replace(part, dtype=narrowed(part.dtype), near=part.near and not may_be_far)
        return device_dtype(np.dtype(part.name)) if isinstance(part, DType) else _NARROW.get(part, part)

    return frozenset(map(narrowed, description))


def after_changes(wide: Description, left: Description, may_be_far: bool) -> Description | None:
    """What a wide variable holds once it has the changes to its copy. None if they have no way back.

    `left` is all that the copy may hold, before or after them.
    """
    plain = widened([left])
    if plain <= _STORED.keys():
        return wide | {_STORED[part] for part in plain}
    arrays = [part for part in wide if isinstance(part, Array)]
    forms = [{(a.dtype, a.ndim) if isinstance(a, Array) else None for a in own} for own in (wide, left)]
    if not arrays or len(forms[0]) > 1 or len(forms[1]) > 1:
        return None
    return wide | {replace(array, near=False) for array in arrays if may_be_far}
