"""A value as NumPy sees it, and the promotion of dtypes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from epy.compiler.descriptions import Array
from epy.compiler.types import NOTHING, NUMPY_INT, Atom, Site, Type, arrays_of, item_type, tag_of
from epy.machine.dtypes import BOOL_, FLOAT32, FROM_UINT16, FROM_UINT64, INT32, UINT8, UINT32, DType
from epy.machine.values import MAX_DIMENSIONS, Tag

_OF_NUMBERS = {Tag.BOOL: BOOL_, Tag.INT: INT32, Tag.UINT: UINT32, Tag.FLOAT: FLOAT32}
# Where NumPy would go on to 64 bits, an int32 stands for those.
_BY_PROMOTION = [BOOL_, UINT8, FROM_UINT16, UINT32, FROM_UINT64, INT32, FLOAT32]


class Form(NamedTuple):
    dtype: DType
    ndim: int  # 0 for a number
    strided: bool = False
    is_listed: bool = False  # a list, a tuple or a range, which NumPy would make an array of
    is_weak: bool = False  # Python's int, which takes the dtype of the integers that it meets

    @property
    def is_array(self) -> bool:
        return self.ndim > 0 and not self.is_listed


def promoted(forms: Iterable[Form]) -> DType:
    forms = list(forms)
    dtype = max((form.dtype for form in forms if not form.is_weak), key=_BY_PROMOTION.index, default=BOOL_)
    return INT32 if dtype is BOOL_ and any(form.is_weak for form in forms) else dtype


def is_vague(type_: Type) -> bool:
    """Whether it may be an array of which too little is known."""
    return any(None in (array.dtype, array.ndim) for array in arrays_of(type_))


def _of_listed(sequences: Type, depth: int) -> Form | None:
    items = item_type(sequences)
    if not items:
        return Form(FLOAT32, 1, is_listed=True)
    found = forms_of(items, depth + 1) if depth < MAX_DIMENSIONS else {None: items}
    forms = [form for form in found if form]
    if None in found or len({form.ndim for form in forms}) > 1 or forms[0].ndim == MAX_DIMENSIONS:
        return None
    return Form(promoted(form._replace(is_weak=False) for form in forms), forms[0].ndim + 1, is_listed=True)


def forms_of(type_: Type, depth: int = 0) -> dict[Form | None, Type]:
    """The type in parts that a test on a core can tell apart. None is for what NumPy cannot compute with."""
    knows_arrays = not is_vague(type_)
    sequences = frozenset(atom for atom in type_ if isinstance(atom, Site) or atom is Tag.RANGE)
    listed = _of_listed(sequences, depth) if sequences and Tag.FUNCTION not in type_ else None
    is_weak = NUMPY_INT not in type_  # an int that may be NumPy's must not let an unsigned array wrap

    def form_of(atom: Atom) -> Form | None:
        if isinstance(atom, Array):
            return (
                Form(atom.dtype, atom.ndim, atom.strided)
                if knows_arrays and atom.dtype and atom.ndim
                else None
            )
        if dtype := _OF_NUMBERS.get(tag_of(atom)):
            return Form(dtype, 0, is_weak=is_weak and dtype is INT32)
        return listed if atom in sequences else None

    parts: defaultdict[Form | None, Type] = defaultdict(lambda: NOTHING)
    for atom in type_:
        parts[form_of(atom)] |= {atom}
    return dict(sorted(parts.items(), key=lambda part: _order(part[0])))


def _order(form: Form | None) -> tuple[int, ...]:
    """Arrays first, and the same in every run."""
    return (not form.is_array, form.is_listed, _BY_PROMOTION.index(form.dtype), *form[1:3]) if form else (2,)
