"""A value as NumPy sees it, and the promotion of dtypes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from epy.compiler.descriptions import SHORT_SCALARS, Array
from epy.compiler.types import (
    COMPLEXES,
    DOUBLES,
    LONG,
    NOTHING,
    NUMPY_DOUBLE,
    NUMPY_INT,
    NUMPY_LONG,
    NUMPY_NARROW,
    ULONG,
    Atom,
    Site,
    Type,
    arrays_of,
    item_type,
    tag_of,
)
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import (
    BOOL_,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    FROM_UINT16,
    FROM_UINT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    DType,
    device_dtype,
)
from epy.machine.values import MAX_DIMENSIONS, Tag

_OF_NUMBERS = {Tag.BOOL: BOOL_, Tag.INT: INT32, Tag.UINT: UINT32, Tag.FLOAT: FLOAT32, Tag.OBJECT: COMPLEX64}
_OF_SCALARS: dict[Atom, DType] = {NUMPY_INT: INT32, **{atom: dtype for dtype, atom in SHORT_SCALARS.items()}}
# Where NumPy would go on to 64 bits, an int32 stands for those.
_BY_PROMOTION = [
    BOOL_,
    UINT8,
    UINT16,
    FROM_UINT16,
    UINT32,
    FROM_UINT64,
    INT8,
    INT16,
    INT32,
    FLOAT32,
    COMPLEX64,
    *(INT64, UINT64, FLOAT64, COMPLEX128),  # only for the order of forms
]


class Form(NamedTuple):
    dtype: DType
    ndim: int  # 0 for a number
    strided: bool = False
    is_listed: bool = False  # a list, a tuple or a range, which NumPy would make an array of
    is_weak: bool = False  # Python's own number, which takes the dtype of those of its kind that it meets
    is_unsigned: bool = False  # weak, but made of unsigned elements, so it widens an int8 or an int16

    @property
    def is_array(self) -> bool:
        return self.ndim > 0 and not self.is_listed


def default_float() -> DType:
    return FLOAT64 if is_64_bit() else FLOAT32


def _promoted_by_numpy(forms: list[Form]) -> DType:
    given = [np.dtype(f.dtype.name).type(0).item() if f.is_weak else np.dtype(f.dtype.name) for f in forms]
    if any(form.is_unsigned for form in forms) and any(form.dtype in (INT8, INT16) for form in forms):
        given.append(np.dtype(np.int32))
    return device_dtype(np.result_type(np.bool_, *given), bits=64)


def promoted(forms: Iterable[Form]) -> DType:
    forms = list(forms)
    if is_64_bit():
        return _promoted_by_numpy(forms)
    dtypes = {form.dtype for form in forms if not form.is_weak}
    if dtypes & {INT8, INT16}:  # the result needs a sign, and room for the unsigned ones
        dtypes |= {INT32 for form in forms if form.is_unsigned}
        dtypes |= {INT16 if dtype is UINT8 else INT32 for dtype in dtypes - {BOOL_, INT8, INT16}}
    dtype = max(dtypes, key=_BY_PROMOTION.index, default=BOOL_)
    return INT32 if dtype is BOOL_ and any(form.is_weak for form in forms) else dtype


def is_vague(type_: Type) -> bool:
    """Whether it may be an array of which too little is known."""
    return any(None in (array.dtype, array.ndim) for array in arrays_of(type_))


def _of_listed(sequences: Type, depth: int) -> Form | None:
    items = item_type(sequences)
    if not items:
        return Form(default_float(), 1, is_listed=True)
    found = forms_of(items, depth + 1) if depth < MAX_DIMENSIONS else {None: items}
    forms = [form for form in found if form]
    if None in found or len({form.ndim for form in forms}) > 1 or forms[0].ndim == MAX_DIMENSIONS:
        return None
    return Form(promoted(form._replace(is_weak=False) for form in forms), forms[0].ndim + 1, is_listed=True)


def _of_ints(type_: Type) -> Form:
    """One form for all the ints in the type, since a core cannot tell them apart."""
    ints = {atom for atom in type_ if tag_of(atom) is Tag.INT}
    if ints <= _OF_SCALARS.keys():
        return Form(promoted(Form(_OF_SCALARS[atom], 0) for atom in ints), 0)
    # An int that may be NumPy's must not let a narrower array wrap.
    is_weak = ints.isdisjoint(_OF_SCALARS) and NUMPY_LONG not in ints
    is_wide = is_64_bit() and (is_weak or bool(ints & {LONG, NUMPY_LONG}))
    return Form(INT64 if is_wide else INT32, 0, is_weak=is_weak, is_unsigned=NUMPY_NARROW in ints)


def forms_of(type_: Type, depth: int = 0) -> dict[Form | None, Type]:
    """The type in parts that a test on a core can tell apart. None is for what NumPy cannot compute with."""
    knows_arrays = not is_vague(type_)
    sequences = frozenset(atom for atom in type_ if isinstance(atom, Site) or atom is Tag.RANGE)
    listed = _of_listed(sequences, depth) if sequences and Tag.FUNCTION not in type_ else None

    def form_of(atom: Atom) -> Form | None:
        if isinstance(atom, Array):
            return (
                Form(atom.dtype, atom.ndim, atom.strided)
                if knows_arrays and atom.dtype and atom.ndim
                else None
            )
        if atom in DOUBLES:
            return Form(FLOAT64, 0, is_weak=NUMPY_DOUBLE not in type_)
        if atom in COMPLEXES and is_64_bit():
            return Form(COMPLEX128, 0)
        if atom is ULONG:
            return Form(UINT64, 0)
        if dtype := _OF_NUMBERS.get(tag_of(atom)):
            return _of_ints(type_) if dtype is INT32 else Form(dtype, 0)
        return listed if atom in sequences else None

    parts: defaultdict[Form | None, Type] = defaultdict(lambda: NOTHING)
    for atom in type_:
        parts[form_of(atom)] |= {atom}
    return dict(sorted(parts.items(), key=lambda part: _order(part[0])))


def _order(form: Form | None) -> tuple[int, ...]:
    """Arrays first, and the same in every run."""
    return (not form.is_array, form.is_listed, _BY_PROMOTION.index(form.dtype), *form[1:3]) if form else (2,)
