"""Arrays whose elements compute as they do on a core.

There an element is a Python number, which neither wraps at 8 bits nor divides by zero in silence. But it is known to
be NumPy's in two matters: `~`, `+` and `*` on bools, and what a signed integer does to a uint32.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from epy.compiler.descriptions import Refinement, scalar_of
from epy.compiler.stdlib.registry import SCALAR_METHODS
from epy.compiler.width import bits
from epy.machine.dtypes import device_dtype
from epy.machine.faults import Fault


class _Element:
    __array_priority__ = -1  # above that of NumPy's scalars, which then leave the operation to this class

    def __getattr__(self, name: str) -> Any:
        if name not in SCALAR_METHODS:
            raise AttributeError(f"'{type(bare(self)).__name__}' object has no attribute '{name}'")
        method = getattr(np.asarray(bare(self))[()], name)
        return lambda *args, **named: from_numpy(method(*without_elements(args), **named))


class ElementInt(_Element, int):
    pass


class ElementNarrow(_Element, int):
    pass


class ElementLong(ElementInt):
    pass


class ElementInt8(ElementInt):
    scalar = np.int8


class ElementInt16(ElementInt):
    scalar = np.int16


class ElementUint16(ElementNarrow):
    scalar = np.uint16


class ElementFloat(_Element, float):
    pass


class ElementComplex(_Element, complex):
    pass


class ElementBool(_Element):
    """It is no int, or `True & element` would be an int's operation, and give 1."""

    def __init__(self, value: Any) -> None:
        self._value = bool(value)

    def __bool__(self) -> bool:
        return self._value

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._value, dtype)

    def __index__(self) -> int:
        return int(self._value)

    def __float__(self) -> float:
        return float(self._value)

    def __round__(self, digits: Any = None) -> int:
        return round(self._value, digits)

    def __trunc__(self) -> int:
        return int(self._value)

    def __divmod__(self, other: Any) -> Any:
        return divmod(self._value, bare(other))

    def __rdivmod__(self, other: Any) -> Any:
        return divmod(other, self._value)

    def __hash__(self) -> int:
        return hash(self._value)

    def __format__(self, spec: str) -> str:
        return format(self._value, spec)

    def __repr__(self) -> str:
        return repr(self._value)


_CLASSES: dict[object, Callable[[Any], Any]] = {
    Refinement.NUMPY_BOOL: ElementBool,
    Refinement.NUMPY_INT: ElementInt,
    Refinement.NUMPY_NARROW: ElementNarrow,
    Refinement.NUMPY_INT8: ElementInt8,
    Refinement.NUMPY_INT16: ElementInt16,
    Refinement.NUMPY_UINT16: ElementUint16,
    Refinement.NUMPY_FLOAT: ElementFloat,
    Refinement.NUMPY_DOUBLE: ElementFloat,
    Refinement.NUMPY_LONG: ElementLong,
    Refinement.ULONG: np.uint64,
    Refinement.NUMPY_COMPLEX: ElementComplex,
}
_ON_BOOLS = {operator.add: operator.or_, operator.mul: operator.and_}


@functools.cache
def _element_class(dtype: "np.dtype[Any]", keep_dtypes: bool, width: int) -> Callable[[Any], Any]:
    return _CLASSES.get(scalar_of(device_dtype(dtype, keep_dtypes, width)), np.uint32)


def element_class(dtype: "np.dtype[Any]", keep_dtypes: bool = True) -> Callable[[Any], Any]:
    return _element_class(dtype, keep_dtypes, bits())


def _beside_an_array(value: Any) -> Any:
    """There an int8, an int16 or a uint16 keeps its dtype."""
    return value.scalar(value) if isinstance(value, ElementInt8 | ElementInt16 | ElementUint16) else value


def bare(value: Any) -> Any:
    """The Python number that an element is."""
    if isinstance(value, ElementInt | ElementNarrow):
        return int(value)
    kind = {ElementBool: bool, ElementFloat: float, ElementComplex: complex}.get(type(value))
    return kind(value) if kind else value


def without_elements(value: Any) -> Any:
    """A number, an array, or nested lists and tuples of those, as NumPy takes them."""
    if isinstance(value, CoreArray):
        return np.asarray(value)
    if type(value) in (list, tuple):
        return type(value)(map(without_elements, value))
    return bare(_beside_an_array(value))


def _like(result: Any, *sources: Any) -> Any:
    if isinstance(result, bool | np.bool_):
        return ElementBool(bool(result))
    if (
        type(result) is int
        and any(isinstance(own, ElementLong | np.uint32) for own in sources)
        and bits() == 64
    ):
        return ElementLong(result)
    if type(result) is int:
        narrow, signed = (
            any(isinstance(own, kind) for own in sources) for kind in (ElementNarrow, ElementInt)
        )
        return ElementNarrow(result) if narrow and not signed else ElementInt(result)
    kind = {float: ElementFloat, complex: ElementComplex}.get(type(result))
    return kind(result) if kind else result


def _binary(function: Callable[[Any, Any], Any], is_reflected: bool, own: Any, other: Any) -> Any:
    if not isinstance(other, int | float | complex | ElementBool | np.generic):
        return NotImplemented
    a, b = bare(own), bare(other)
    if isinstance(own, ElementInt) and isinstance(other, np.uint32):
        b = int(b)
    if isinstance(a, bool) and isinstance(b, bool):
        function = _ON_BOOLS.get(function, function)
    return _like(function(b, a) if is_reflected else function(a, b), own, other)


def _unary(function: Callable[[Any], Any], own: Any) -> Any:
    is_not = function is operator.invert and isinstance(own, ElementBool)
    return _like(not own if is_not else function(bare(own)), own)


for _name in "add sub mul truediv floordiv mod pow lshift rshift and or xor lt le gt ge eq ne".split():
    _function = getattr(operator, f"__{_name}__")
    setattr(
        _Element,
        f"__{_name}__",
        functools.partialmethod(lambda own, f, other: _binary(f, False, own, other), _function),
    )
    setattr(
        _Element,
        f"__r{_name}__",
        functools.partialmethod(lambda own, f, other: _binary(f, True, own, other), _function),
    )
for _name in "neg pos abs invert".split():
    setattr(
        _Element,
        f"__{_name}__",
        functools.partialmethod(lambda own, f: _unary(f, own), getattr(operator, _name)),
    )


def _checked(index: Any) -> Any:
    if any(isinstance(part, bool | ElementBool) for part in (index if type(index) is tuple else [index])):
        raise IndexError(Fault.BOOL_INDEX.message)
    return index


class CoreArray(np.ndarray[Any, Any]):
    element: Callable[[Any], Any]

    def __array_finalize__(self, source: Any) -> None:
        is_alike = isinstance(source, CoreArray) and source.dtype == self.dtype
        self.element = source.element if is_alike else element_class(self.dtype)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return (
            super().__array_wrap__(array, context, False) if array.ndim else from_numpy(np.asarray(array)[()])
        )

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(_checked(index))
        return self.element(found.item()) if isinstance(found, np.generic) else found

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(_checked(index), without_elements(value))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return dot(self, other)


def _with_element(function: Callable[[Any, Any], Any], own: Any, other: Any) -> Any:
    """NumPy takes a subclass of int for an int64, which would widen a narrow array."""
    if type(other) is ElementNarrow:
        other = np.int32(other) if own.dtype in (np.int8, np.int16) else int(other)
    return function(own, _beside_an_array(other))


for _name in "add sub mul floordiv mod pow lshift rshift and or xor".split():
    for _method in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(
            CoreArray,
            _method,
            functools.partialmethod(
                lambda own, f, other: _with_element(f, own, other), getattr(np.ndarray, _method)
            ),
        )


def dot(a: Any, b: Any) -> Any:
    """A core adds up the products of two vectors in ints, or accurately."""
    a, b = without_elements(a), without_elements(b)
    dtype = np.result_type(np.asarray(a), np.asarray(b))
    if np.ndim(a) != 1 or np.ndim(b) != 1 or dtype.kind == "b" or dtype == np.uint32:
        return from_numpy(np.dot(a, b))
    return from_numpy(np.dot(np.asarray(a, {"f": float, "c": complex}.get(dtype.kind, int)), b))


def from_numpy(value: Any) -> Any:
    """What one of NumPy's functions gives, as a core has it."""
    if isinstance(value, np.ndarray):
        return value.view(CoreArray) if value.ndim else from_numpy(np.asarray(value)[()])
    if isinstance(value, tuple):
        return tuple(map(from_numpy, value))
    return element_class(value.dtype)(value.item()) if isinstance(value, np.generic) else value
