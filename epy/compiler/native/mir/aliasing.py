"""Alias analysis. `own` and `own_arrays` are the origins of the arrays that share memory with no others."""

from epy.compiler.descriptions import Array
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Value
from epy.compiler.types import Atom, RecordField, Site, Storage
from epy.machine.dtypes import PART_DTYPES

_WITH_PARTS: list[set[object]] = [set(pair) for pair in PART_DTYPES.items()]


def _may_share(a: Atom | RecordField, b: Atom | RecordField, own: frozenset[object]) -> bool:
    if isinstance(a, RecordField) and isinstance(b, RecordField):
        return a == b
    a, b = (part.record if isinstance(part, RecordField) else part for part in (a, b))
    if isinstance(a, Array) and isinstance(b, Array):
        return (a.origin is b.origin or not (a.origin in own or b.origin in own)) and (
            a.dtype is b.dtype or None in (a.dtype, b.dtype) or {a.dtype, b.dtype} in _WITH_PARTS
        )
    return isinstance(a, Site) and a is b


def may_overlap(a: Storage, b: Storage, own: frozenset[object]) -> bool:
    return any(_may_share(x, y, own) for x in a for y in b)


def may_alias(earlier: Value, later: Value, own_arrays: frozenset[object]) -> bool:
    a, b, (base, offset), (other, own) = earlier.detail, later.detail, earlier.args[:2], later.args[:2]
    if a.container is None or b.container is None or (earlier.op is ops.STORE and base in b.apart_from):
        return False
    if base is other and isinstance(offset, int) and isinstance(own, int):
        return bool(offset < own + b.width and own < offset + a.width)
    return may_overlap(a.container, b.container, own_arrays)
