"""The nodes with which the cores share a call under `@epy.jit`. A task is a function that all of them may run."""

from dataclasses import dataclass

from epy.compiler.ir.core import Operand, Operation
from epy.compiler.types import NOTHING, Type


@dataclass(eq=False)
class IsSpread(Operation):
    """True under `@epy.jit`, and else None. Specialising leaves no trace of it, so the library can choose for free."""

    opcode = "move"


@dataclass(eq=False)
class ChunkOf(Operation):
    """A vector in core memory that will stand for the array's elements, a few at a time."""

    opcode = "chunk_of"
    array: Operand
    is_target: bool = False


@dataclass(eq=False)
class StartChunks(Operation):
    """`pairs` are arrays, each followed by its vector. They are broadcast to the shape of `like`."""

    opcode = "start_chunks"
    like: Operand
    pairs: list[Operand]
    stores: bool = False  # into the first

    @property
    def written(self) -> Type:
        return self.like.type if self.stores else NOTHING


@dataclass(eq=False)
class TeamStep(Operation):
    """An instruction for the team, with its numbers and then any operands."""

    opcode: str
    numbers: list[int]
    arguments: list[Operand]


@dataclass(eq=False)
class BandOf(Operation):
    """An array in core memory that will stand for the other's rows, a few at a time."""

    opcode = "band_of"
    array: Operand
    iterations: Operand
    further_rows: Operand
