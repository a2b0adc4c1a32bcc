"""The nodes that make complex numbers and take them apart. `expansions/complexes.py` does the rest with floats."""

from dataclasses import dataclass, field
from typing import Literal

from epy.compiler.ir.core import Constant, Operand, Operation
from epy.compiler.types import Type
from epy.machine.dtypes import COMPLEX64

PartName = Literal["real", "imag"]
PARTS: tuple[PartName, ...] = ("real", "imag")
MARKER = Constant(COMPLEX64)  # stands for a complex number whose parts are in variables of their own


@dataclass(eq=False)
class MakeComplex(Operation):
    """`complex(real, imag)` of two floats. If `marked` is no marker, the result is that value."""

    opcode = "make_complex"
    real: Operand
    imag: Operand
    marked: Operand = field(default=MARKER)


@dataclass(eq=False)
class MarkComplex(Operation):
    """The marker if the value is complex, and else the value."""

    opcode = "mark_complex"
    value: Operand


@dataclass(eq=False)
class PartOf(Operation):
    """`value.real` or `value.imag`. The expansions leave only those of complex numbers and arrays."""

    opcode = "view_parts"
    value: Operand
    part: PartName


@dataclass(eq=False)
class GetPart(Operation):
    """That part of `array[i, j]`."""

    opcode = "get_part"
    array: Operand
    indexes: list[Operand]
    part: PartName


@dataclass(eq=False)
class SetPart(Operation):
    """Stores a float as that part of `array[i, j]`."""

    opcode = "set_part"
    value: Operand
    array: Operand
    indexes: list[Operand]
    part: PartName

    @property
    def written(self) -> Type:
        return self.array.type
