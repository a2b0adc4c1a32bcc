"""The single nodes of the IR that the library needs, and Python has no way to say."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler import ir
from epy.compiler.descriptions import Refinement
from epy.compiler.layouts import NOT_IMPLEMENTED_BITS
from epy.compiler.place import Place
from epy.compiler.request import Request
from epy.compiler.source import Source
from epy.compiler.width import bits
from epy.machine.dtypes import INT8, INT16, UINT8, UINT16
from epy.machine.protocol import Collective
from epy.machine.values import Fork


@dataclass(frozen=True)
class Primitive:
    """A call of it compiles to the node that `make` gives for the arguments."""

    make: Callable[..., ir.Operation]

    def __call__(self, *_: Any) -> Any:
        raise RuntimeError("this runs only on a core")


def instruction(opcode: str) -> Primitive:
    return Primitive(functools.partial(ir.intrinsic, opcode))


def routine(name: str) -> Primitive:
    """One of the firmware's on floats, whose result may be infinite or NaN."""
    return Primitive(lambda *floats: ir.MathCall(name, list(floats), checked=False))


def maths(names: str) -> list[Primitive]:
    return [routine(f"math_{name}") for name in names.split()]


def _rearranging(opcode: str) -> Primitive:
    return Primitive(lambda array, *arguments: ir.Rearrange(opcode, array, list(arguments)))


class Strided(np.ndarray[Any, Any]):
    """For `isinstance`: an array whose elements need not lie end to end."""


class Number:
    """For `isinstance`: a real or a complex number."""


class Record:
    """For `isinstance`: an instance, a dict, a set, a closure or an iterator."""


def marker(name: str, bits: int | None = None) -> ir.Function:
    """A value that is only ever compared with `is`."""
    function = ir.Function(name, Place(Source("<library>", ""), 1), hidden=True)
    function.is_marker, function.number = True, bits or function.number
    return function


NOT_IMPLEMENTED = ir.Constant(marker("NotImplemented", NOT_IMPLEMENTED_BITS))
ABSENT: Any = ir.Constant(marker("absent"))  # in the place of an argument
NO_DEFAULT: Any = ir.Constant(marker("no default"))  # where the default itself may be that

refuse = Primitive(ir.Refuse)  # takes a literal
another = Primitive(ir.Another)  # a record of the same class, with no field set
duplicate = Primitive(ir.Duplicate)
nothing = Primitive(ir.Unbind)  # what `__step__` gives in the place of an item, at the end


class Single:
    """For `isinstance`: a float of 32 bits."""


class PythonFloat(float):
    """For `isinstance`: a double that cannot be one of NumPy's."""


make_complex = Primitive(ir.MakeComplex)
move_item = instruction("move_item")
truncate = instruction("truncate")
slice_range = instruction("slice_range")
assign_array = instruction("assign_array")
round_digits = instruction("round_digits")
random_bits = instruction("random_bits")
random_seed = instruction("random_seed")
core_id = instruction("core_id")
core_count = instruction("core_count")
sync = instruction("sync")
to_float = Primitive(functools.partial(ir.Convert, "float"))
like = Primitive(lambda number, source: ir.NumpyScalar(number, [source]))
to_index = Primitive(functools.partial(ir.Convert, "index"))
reserve = Primitive(ir.Reserve)
flatten = Primitive(ir.Flatten)
numpy_scalar = Primitive(lambda number: ir.NumpyScalar(number, []))
int8_scalar = Primitive(lambda number: ir.NumpyScalar(number, [], INT8))
uint8_scalar = Primitive(lambda number: ir.NumpyScalar(number, [], UINT8))
int16_scalar = Primitive(lambda number: ir.NumpyScalar(number, [], INT16))
uint16_scalar = Primitive(lambda number: ir.NumpyScalar(number, [], UINT16))
multiply_add = instruction("multiply_add")
multiply_matrices = instruction("multiply_matrices")
fourier = instruction("fourier")
convolve = instruction("convolve")
is_contiguous = instruction("is_contiguous")
strided_dimension = instruction("strided_dimension")
copy_back = instruction("copy_back")
move_axis, transpose, reshape, stretch, unshared = map(
    _rearranging, "move_axis transpose reshape stretch unshared".split()
)
stretch_vector = _rearranging("stretch_vector")
new_broadcast = Primitive(lambda dtype, *arrays: ir.NewBroadcast(dtype, list(arrays)))
unfilled = Primitive(
    lambda dtype, *lengths: ir.NewArray(dtype, ir.Constant(0), list(lengths), is_filled=False)
)
common_shape = Primitive(lambda *arrays: ir.CommonShape(list(arrays)))
assign_converting = Primitive(functools.partial(ir.AssignArray, casting="unsafe"))
match_length = instruction("match_length")
reduce_number = Primitive(ir.Reduce)
reduce_list = Primitive(ir.ReduceList)
reduce_array = Primitive(lambda array, operation: ir.ReduceArray(array, operation, ir.Constant(None)))
# What `allgather` passes round has other types than the kernel's own broadcasts.
broadcast_gathered = Primitive(lambda value, root: ir.Broadcast(value, root, ir.Constant(None), "allgather"))

# Under `@epy.jit`
is_spread = Primitive(ir.IsSpread)
team_rank, team_size, next_chunk = map(instruction, ("team_rank", "team_size", "next_chunk"))
tiled_product, move_to_dram, overlap = map(instruction, ("tiled_product", "move_to_dram", "overlap"))
copy_chunk = instruction("copy_chunk")
fork = Primitive(lambda task, *arguments: ir.Call(task, list(arguments), [], 0))
fork_to_fill = Primitive(lambda task, *arguments: ir.Call(task, list(arguments), [], Fork.FILLS))
chunk_of = Primitive(ir.ChunkOf)
chunk_to_store = Primitive(lambda array: ir.ChunkOf(array, is_target=True))
start_reading = Primitive(lambda like, *pairs: ir.StartChunks(like, list(pairs)))
start_storing = Primitive(lambda target, *pairs: ir.StartChunks(target, [target, *pairs], stores=True))
hand_on = Primitive(functools.partial(ir.Send, channel=""))
take_over = Primitive(lambda rank: ir.Receive(rank, ir.Constant(None), channel=""))

# For `bits=64`
whole_power = Primitive(lambda base, exponent: ir.BinaryOp("**", base, exponent, counts=True))
modular_power = Primitive(ir.ModularPower)
any_core = Primitive(lambda flag: ir.Reduce(flag, ir.Constant(int(Collective.MAX))))
_ROUND = Request("value", lambda pair: round(*pair), frozenset([Refinement.DOUBLE]))
round_on_host = Primitive(lambda number, digits: ir.AskHost(_ROUND, [number, digits]))
lowest_int = Primitive(lambda: ir.Move(ir.Constant(-(2.0 ** (bits() - 1)))))  # as a float, at either width
beyond_ints = Primitive(lambda: ir.Move(ir.Constant(2.0 ** (bits() - 1))))
