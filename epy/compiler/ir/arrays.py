"""The nodes for whole arrays. `inference/arrays.py` has their types, and `expansions/arrays/` makes loops of most."""

from dataclasses import dataclass, field
from typing import Literal

from epy.compiler.ir.control import Branch, TypeOf, narrowed
from epy.compiler.ir.core import Constant, Operand, Operation, Types, literal_int
from epy.compiler.numpy_rules.subscripts import Part
from epy.compiler.types import Type, arrays_of
from epy.machine.dtypes import DType


@dataclass(eq=False)
class Elementwise(Operation):
    """The ufunc of that name, on arrays or on numbers."""

    opcode = "arithmetic_or_sequences"
    name: str
    arguments: list[Operand]


@dataclass(eq=False)
class AssignArray(Operation):
    """`target[...] = value`, or `target[mask] = value` for a number.

    `casting` is NumPy's. With None, a contiguous array may refuse a value that its dtype cannot hold.
    """

    opcode = "assign_array"
    target: Operand
    value: Operand
    mask: list[Operand] = field(default_factory=list)  # one or none
    casting: Literal["same_kind", "unsafe"] | None = None

    @property
    def written(self) -> Type:
        return self.target.type


def slice_part(start: Operand, stop: Operand, step: Operand) -> Part:
    omitted = [isinstance(bound, Constant) and bound.value is None for bound in (start, stop, step)]
    return "all" if all(omitted) else "run" if omitted[2] or literal_int(step) == 1 else "stepped"


@dataclass(eq=False)
class Subscript(Operation):
    """`array[...]`. An index has one of the `bounds`, a slice has three, and the other parts have none."""

    opcode = "subscript"
    array: Operand
    parts: list[Part]
    bounds: list[Operand]


@dataclass(eq=False)
class SetSubscript(Operation):
    """Likewise, `array[...] = value`. If it `updates`, the value was read from there and changed in place."""

    opcode = "set_at"
    value: Operand
    array: Operand
    parts: list[Part]
    bounds: list[Operand]
    updates: bool = False

    @property
    def written(self) -> Type:
        return self.array.type


def bounds_by_part(parts: list[Part], bounds: list[Operand]) -> list[list[Operand]]:
    each = iter(bounds)
    return [[next(each) for _ in range({"index": 1, "new": 0, "...": 0}.get(part, 3))] for part in parts]


@dataclass(eq=False)
class Rearrange(Operation):
    """One of the instructions that give the array's elements in another shape."""

    opcode: str
    array: Operand
    arguments: list[Operand]


@dataclass(eq=False)
class NewBroadcast(Operation):
    """A new array, not filled in, with the shape that the arrays broadcast to."""

    opcode = "new_broadcast"
    dtype: Operand
    arrays: list[Operand]


@dataclass(eq=False)
class CommonShape(Operation):
    """A view that has only that shape, and no elements of its own."""

    opcode = "common_shape"
    arrays: list[Operand]


@dataclass(eq=False)
class AsArray(Operation):
    """`np.array(value, dtype)`, or unless `copy`, `np.asarray(value, dtype)`."""

    opcode = "convert"
    value: Operand
    dtype: Operand
    copy: bool


@dataclass(eq=False)
class ResultType(Operation):
    """`np.result_type(*values)`"""

    opcode = "check_tag"
    values: list[Operand]


@dataclass(eq=False)
class HasForm(Branch):
    """Whether the value is an array with that many dimensions and that dtype, of which None means any."""

    opcode = "jump_form"
    value: Operand
    ndim: int | None
    dtype: DType | None = None

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        possible, arrays = type_of(self.value), list(arrays_of(type_of(self.value)))
        known = {a: [(a.ndim, self.ndim), (a.dtype, self.dtype)] for a in arrays}
        may = [a for a in arrays if all(None in pair or pair[0] == pair[1] for pair in known[a])]
        if self.dtype and self.dtype.width > 4:  # inference always foresees one
            may = [a for a in may if a.dtype]
        must = {a for a in may if all(wanted in (None, own) for own, wanted in known[a])}
        return narrowed(self.value, frozenset(may)), narrowed(self.value, possible - must)
