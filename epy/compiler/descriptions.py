"""What the host knows about a value before a kernel runs. A kernel is compiled for its inputs' descriptions."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from epy.machine.dtypes import DType
from epy.machine.values import Tag

# Deeper data is described as ANYTHING, which is always right but runs more slowly.
MAX_DESCRIBED_DEPTH = 5
MAX_DESCRIBED_FIELDS = 16


class TooDeep(Exception):
    """Ends a description that has passed MAX_DESCRIBED_DEPTH."""


class Refinement(Enum):
    """What may be known of a value, other than just its tag."""

    ZERO = "zero"  # the int 0, whose bits are also those of 0.0
    ANYTHING = "anything"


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


# The value is one of these.
Description = frozenset[Tag | Refinement | Container | Array]

ANYTHING: Description = frozenset([Refinement.ANYTHING])


@dataclass(frozen=True)
class Inputs:
    """What is known before a launch."""

    values: tuple[Description, ...]  # the arguments, then the captures
    residents: tuple[Description, ...]
    aliased: bool  # some list or array is reached by more than one way
