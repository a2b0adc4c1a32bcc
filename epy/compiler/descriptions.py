"""What the host knows about a value before a kernel runs. A kernel is compiled for its inputs' descriptions."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from enum import Enum

import numpy as np

from epy.machine.dtypes import COMPLEX64, INT8, INT16, UINT16, DType
from epy.machine.values import Tag

# Deeper data is described as ANYTHING, which is always right but runs more slowly.
MAX_DESCRIBED_DEPTH = 5
MAX_DESCRIBED_FIELDS = 16


class TooDeep(Exception):
    """Ends a description that has passed MAX_DESCRIBED_DEPTH."""


class Refinement(Enum):
    """What may be known of a value, other than just its tag."""

    ZERO = "the int 0, whose bits are also those of 0.0"
    COMPLEX = "a complex number"
    ANYTHING = "any value that inference need not foresee"
    # A number that would be one of NumPy's scalars under CPython, which compute in their own way now and then.
    NUMPY_BOOL = "a numpy.bool"
    NUMPY_FLOAT = "a numpy.floating"
    NUMPY_COMPLEX = "a numpy.complexfloating"
    NUMPY_INT = "an integer that widens a uint32 when they meet"
    NUMPY_NARROW = "an unsigned integer that a uint32 can hold"
    # These keep their dtype when they meet an array. With another number, they compute as the two above do.
    NUMPY_INT8 = "a numpy.int8"
    NUMPY_INT16 = "a numpy.int16"
    NUMPY_UINT16 = "a numpy.uint16"
    # A float literal that 32 bits cannot hold. It can serve only as a bound.
    TOO_LARGE = "a literal that has become infinite"
    TOO_SMALL = "a literal that has become the smallest float"


SHORT_SCALARS = {INT8: Refinement.NUMPY_INT8, INT16: Refinement.NUMPY_INT16, UINT16: Refinement.NUMPY_UINT16}


@functools.cache
def scalar_of(dtype: DType) -> Tag | Refinement:
    """What reading an element gives."""
    if dtype in SHORT_SCALARS:
        return SHORT_SCALARS[dtype]
    if dtype is COMPLEX64:
        return Refinement.NUMPY_COMPLEX
    if dtype.element is Tag.INT:
        is_narrow = np.result_type(dtype.stands_for or dtype.name, np.uint32) == np.uint32
        return Refinement.NUMPY_NARROW if is_narrow else Refinement.NUMPY_INT
    return {Tag.BOOL: Refinement.NUMPY_BOOL, Tag.FLOAT: Refinement.NUMPY_FLOAT}.get(
        dtype.element, dtype.element
    )


@dataclass(frozen=True)
class Container:
    """A list or a tuple."""

    tag: Tag
    items: Description
    fields: tuple[Description, ...] | None = None  # a short tuple's items, one by one
    near: bool = True  # certainly in core memory


@dataclass(frozen=True)
class Array:
    dtype: DType | None  # if known
    ndim: int | None
    near: bool = True
    origin: object = None  # in a type: the input that it is, or is a view of
    shared: bool = False  # it may be one of epy.shared
    strided: bool = False  # its elements need not lie end to end, and its tag is VIEW
    has_provenance: bool = True  # its elements are known as NumPy's scalars


# The value is one of these.
Description = frozenset[Tag | Refinement | Container | Array | DType]

ANYTHING: Description = frozenset([Refinement.ANYTHING])


class Passing(Enum):
    """What becomes of the changes that a kernel makes to its copies of the host's lists and arrays."""

    BY_RESULT = "they go back to the host's own objects"
    ITEM = "they are dropped, as in a map, and one that nobody could see is an error"
    COPY = "they are dropped"


@dataclass(frozen=True)
class Inputs:
    """What is known before a launch."""

    values: tuple[Description, ...]  # the arguments, then the captures
    residents: tuple[Description, ...]
    aliased: bool  # some list or array is reached by more than one way, or overlaps another
    passing: Passing = Passing.COPY
