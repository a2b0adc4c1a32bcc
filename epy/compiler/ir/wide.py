"""The nodes of `bits=64`. Those that take words are made by `compiler/wide/`, in the place of wide numbers."""

from dataclasses import dataclass

from epy.compiler.ir.control import Branch, TypeOf, narrowed
from epy.compiler.ir.core import Operand, Operation, Types, Variable
from epy.compiler.types import DOUBLE, NOTHING, NUMPY_DOUBLE, Type
from epy.machine.faults import Fault
from epy.machine.values import Tag


@dataclass(eq=False)
class IsAmong(Branch):
    """Whether the value is one of the `atoms`. Of numbers that have one tag, only floats are told apart as it runs."""

    opcode = "jump_is"
    value: Operand
    atoms: Type

    def outcomes(self, type_of: TypeOf) -> tuple[Types | None, Types | None]:
        possible = type_of(self.value)
        is_unclear = self.atoms == {DOUBLE} and NUMPY_DOUBLE in possible  # then it counts as NumPy's
        matching = NOTHING if is_unclear else possible & self.atoms
        return narrowed(self.value, matching), narrowed(self.value, possible - matching)


@dataclass(eq=False)
class GetElement(Operation):
    """`array[i, j]`, where the dtype is wide."""

    opcode = "get_wide"
    array: Operand
    indexes: list[Operand]


@dataclass(eq=False)
class SetElement(Operation):
    """`array[i, j] = value`, which has the array's wide dtype."""

    opcode = "set_wide"
    value: Operand
    array: Operand
    indexes: list[Operand]

    @property
    def written(self) -> Type:
        return self.array.type


@dataclass(eq=False)
class WideCall(Operation):
    """One of the firmware's routines, on the words of its arguments. `dest` gets the result's lower word."""

    opcode = "wide_checked"
    high: Variable
    routine: str
    words: list[Operand]

    @property
    def word_results(self) -> list[Variable]:
        return [self.high]


@dataclass(eq=False)
class ModularPower(Operation):
    """`pow(base, exponent, modulus)`, none of which has a sign."""

    opcode = "modular_power"
    base: Operand
    exponent: Operand
    modulus: Operand


@dataclass(eq=False)
class GetWords(Operation):
    """The words of `array[i, j]`."""

    opcode = "get_wide"
    high: Variable
    array: Operand
    indexes: list[Operand]
    part: int = 0  # 1 for the imaginary one of a complex element

    @property
    def word_results(self) -> list[Variable]:
        return [self.high]


@dataclass(eq=False)
class SetWords(Operation):
    """Stores them."""

    opcode = "set_wide"
    low: Operand
    high: Operand
    array: Operand
    indexes: list[Operand]
    part: int = 0

    @property
    def written(self) -> Type:
        return self.array.type


@dataclass(eq=False)
class Retag(Operation):
    """The same bits, with another tag."""

    opcode = "retag"
    value: Operand
    tag: Tag


@dataclass(eq=False)
class Narrow(Operation):
    """The int or the uint32 that the words make, or else the fault."""

    opcode = "narrow"
    low: Operand
    high: Operand
    tag: Tag
    fault: Fault


@dataclass(eq=False)
class Box(Operation):
    """The value in one slot.

    `mark` may stand for a wide number if it has one of the `tags`, and is sure to if it has one of `sure`.
    """

    opcode = "box"
    mark: Operand
    low: Operand
    high: Operand
    tags: frozenset[Tag]
    sure: frozenset[Tag]


@dataclass(eq=False)
class Unbox(Operation):
    """Undoes that. `marks` are those that a box may give."""

    opcode = "unbox"
    low: Variable
    high: Variable
    value: Operand
    marks: Type

    @property
    def word_results(self) -> list[Variable]:
        return [self.low, self.high]


@dataclass(eq=False)
class BoxComplex(Operation):
    """The complex number that has those words, the real part's first."""

    opcode = "box_complex"
    words: list[Operand]


@dataclass(eq=False)
class WordOf(Operation):
    """One of those, with a float's tag."""

    opcode = "part"
    value: Operand
    position: int
