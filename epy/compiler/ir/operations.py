"""The nodes that compute. `inference/rules.py` has the type that each gives."""

from dataclasses import dataclass
from typing import Literal

from epy.compiler.ir.core import Function, Operand, Operation, Types, Variable, literal_int
from epy.compiler.request import Request
from epy.compiler.types import (
    NOTHING,
    Type,
    arrays_of,
    indexed,
    item_type,
    may_be_sequence,
    union,
    with_tags,
)
from epy.machine.dtypes import DType
from epy.machine.faults import Fault
from epy.machine.opcodes import OPCODES, Effect
from epy.machine.values import ARRAYS, Tag


@dataclass(eq=False)
class Intrinsic(Operation):
    """One instruction that takes only slots, and whose result has the tag that its opcode `gives`.

    The table of opcodes says all there is to know of it. If it writes, it changes its first argument.
    """

    opcode: str
    arguments: list[Operand]

    @property
    def written(self) -> Type:
        return self.arguments[0].type if Effect.WRITES in self.effects else NOTHING


def intrinsic(opcode: str, *arguments: Operand) -> Intrinsic:
    return Intrinsic(opcode, list(arguments))


# Variables


@dataclass(eq=False)
class Move(Operation):
    """`dest = source`"""

    opcode = "move"
    source: Operand


@dataclass(eq=False)
class Unbind(Operation):
    """`del dest`"""

    opcode = "clear"


@dataclass(eq=False)
class Release(Operation):
    """Nothing reads the variable again, so it need not keep its value from the collector."""

    opcode = "clear"
    variable: Variable


@dataclass(eq=False)
class Require(Operation):
    """Faults unless the value has one of the tags. `subject` goes into the message."""

    opcode = "check_tag"
    value: Operand
    tags: frozenset[Tag]
    fault: Fault
    subject: str = ""


# Numbers


@dataclass(eq=False)
class BinaryOp(Operation):
    """`left + right`, or `left += right` if `in_place`; likewise for Python's other operators."""

    opcode = "arithmetic_or_sequences"
    symbol: str
    left: Operand
    right: Operand
    in_place: bool = False
    counts: bool = False  # ints that fit 32 bits give one that must, even with `bits=64`

    @property
    def effects(self) -> Effect:
        return OPCODES[self.opcode if may_be_sequence(self.result) else "arithmetic"].effects

    @property
    def written(self) -> Type:
        is_changed = self.in_place and may_be_sequence(self.result)
        return with_tags(self.left.type, ARRAYS | {Tag.LIST}) if is_changed else NOTHING


UnarySymbol = Literal["-", "+", "~", "abs"]


@dataclass(eq=False)
class UnaryOp(Operation):
    """`-value`, `+value`, `~value` or `abs(value)`"""

    opcode = "negate"
    symbol: UnarySymbol
    value: Operand


# Only a 64-bit kernel has those that name a width.
Conversion = Literal["index", "int", "uint", "float", "int32", "int64", "uint64", "float32"]


@dataclass(eq=False)
class Convert(Operation):
    """`int(value)` and its kin. An index is an int that was made from no float."""

    opcode = "to_int"
    to: Conversion
    value: Operand


@dataclass(eq=False)
class NumpyScalar(Operation):
    """The value, which is one of NumPy's scalars if any of the `sources` is, or if there are none."""

    opcode = "move"
    value: Operand
    sources: list[Operand]
    dtype: DType | None = None  # the scalar's, if it is known


@dataclass(eq=False)
class Round(Operation):
    """To an int, where the firmware's `routine` rounds floats."""

    opcode = "to_whole"
    routine: str
    value: Operand


@dataclass(eq=False)
class MathCall(Operation):
    """A routine of the firmware's, from one float or two to a float.

    If it is `checked`, a result that is not finite faults as in Python: with `on_infinity`, for one argument.
    """

    opcode = "math1"
    routine: str
    arguments: list[Operand]
    checked: bool = True
    on_infinity: Fault = Fault.MATH_DOMAIN


# Sequences and arrays


def after_indexes(container: Type, indexes: list[Operand], chained: bool) -> Type:
    """The type of `container[i, j]`, or if `chained`, of `container[i][j]`."""
    if not chained and len(indexes) > 1:
        return union(indexed(array, len(indexes)) for array in arrays_of(container))
    for index in indexes:
        container = item_type(container, literal_int(index))
    return container


@dataclass(eq=False)
class GetItem(Operation):
    """`container[i][j]` if `chained`, and else `container[i, j]`"""

    opcode = "get_at"
    container: Operand
    indexes: list[Operand]
    chained: bool = True


@dataclass(eq=False)
class SetItem(Operation):
    """`container[i][j] = value` if `chained`, and else `container[i, j] = value`"""

    opcode = "set_at"
    value: Operand
    container: Operand
    indexes: list[Operand]
    chained: bool = True
    updates: bool = False  # the value was read from there and changed in place

    @property
    def written(self) -> Type:
        return after_indexes(self.container.type, self.indexes[:-1] if self.chained else [], True)


@dataclass(eq=False)
class Append(Operation):
    """`items.append(value)`"""

    opcode = "append"
    items: Operand
    value: Operand

    @property
    def written(self) -> Type:
        return self.items.type


@dataclass(eq=False)
class Extend(Operation):
    """`items.extend(sequence)`"""

    opcode = "extend"
    items: Operand
    sequence: Operand

    @property
    def written(self) -> Type:
        return self.items.type


@dataclass(eq=False)
class Reserve(Operation):
    """Gives the list room for `count` items, of its own kinds and the sequence's, so that storing those cannot fail."""

    opcode = "reserve"
    items: Operand
    sequence: Operand
    count: Operand

    @property
    def written(self) -> Type:
        return self.items.type


@dataclass(eq=False)
class CheckLength(Operation):
    """Faults unless the sequence can be unpacked into `count` targets."""

    opcode = "check_length"
    sequence: Operand
    count: int


@dataclass(eq=False)
class Build(Operation):
    """A new list or tuple of the items."""

    opcode = "build"
    tag: Tag
    items: list[Operand]


@dataclass(eq=False)
class Fill(Operation):
    """`[item] * count`"""

    opcode = "fill"
    item: Operand
    count: Operand


@dataclass(eq=False)
class Slice(Operation):
    """`container[start:stop:step]`"""

    opcode = "slice"
    container: Operand
    start: Operand
    stop: Operand
    step: Operand


@dataclass(eq=False)
class Copy(Operation):
    """`source.copy()`, or with a `tag`, the list or tuple of its items."""

    opcode = "convert"
    source: Operand
    tag: Tag | None = None


@dataclass(eq=False)
class NewArray(Operation):
    """`np.full(dimensions, fill, dtype)`. `dtype` may be an array, and one dimension may be a whole shape."""

    opcode = "new_array"
    dtype: Operand
    fill: Operand
    dimensions: list[Operand]
    is_filled: bool = (
        True  # if not, the lengths are known to be good, and every element is about to be stored
    )


@dataclass(eq=False)
class Shape(Operation):
    """`array.shape`"""

    opcode = "shape"
    array: Operand


@dataclass(eq=False)
class Flatten(Operation):
    """`array.ravel()` if it is contiguous, and else the stretch of items under it."""

    opcode = "flatten"
    array: Operand


# Calls, and the host


@dataclass(eq=False)
class Call(Operation):
    """A call as it was written, in untyped IR. `keywords` are the names of the last arguments."""

    opcode = "push"
    callee: Operand
    arguments: list[Operand]
    keywords: list[str]
    fork: int | None = (
        None  # for a task: a set of `Fork`. Its first argument says whether it is worth all the cores
    )


@dataclass(eq=False)
class Invoke(Operation):
    """A direct call of a specialisation, with an argument for each parameter. The callee's effects are its own."""

    opcode = "push"
    function: Function
    arguments: list[Operand]
    fork: int | None = None
    types: Types | None = None  # what the caller's variables hold meanwhile, if the callee may be inlined


@dataclass(eq=False)
class AskHost(Operation):
    """Sends the arguments to the host, and gives its answer."""

    opcode = "ask_host"
    request: Request
    arguments: list[Operand]


# Messages. What is received on a `channel` is something that the unit sends on it.
# Each specialisation of a function has one of its own, whose name is empty.


@dataclass(eq=False)
class Send(Operation):
    """`epy.send(value, peer)`"""

    opcode = "send"
    value: Operand
    peer: Operand
    channel: str = "send"


class Receiving(Operation):
    """If `out` is an array, it takes the items that arrive, and the result is of no use. Otherwise it is None."""

    opcode = "receive"
    out: Operand

    @property
    def written(self) -> Type:
        return with_tags(self.out.type, ARRAYS)


@dataclass(eq=False)
class Receive(Receiving):
    """`epy.recv(peer, out=out)`"""

    peer: Operand
    out: Operand
    channel: str = "send"


@dataclass(eq=False)
class SendReceive(Receiving):
    """`epy.sendrecv(value, peer, source=source, out=out)`"""

    opcode = "exchange"
    value: Operand
    peer: Operand
    source: Operand
    out: Operand
    channel: str = "send"


@dataclass(eq=False)
class Broadcast(Receiving):
    """`epy.bcast(value, root, out=out)`"""

    opcode = "broadcast"
    value: Operand
    root: Operand
    out: Operand
    channel: str = "bcast"


@dataclass(eq=False)
class Reduce(Operation):
    """`epy.reduce` of a number, where `operation` is a `Collective`."""

    opcode = "reduce"
    value: Operand
    operation: Operand


@dataclass(eq=False)
class ReduceList(Operation):
    """Likewise, of a list."""

    opcode = "reduce_list"
    value: Operand
    operation: Operand


@dataclass(eq=False)
class ReduceArray(Receiving):
    """Likewise, of an array."""

    opcode = "reduce_array"
    value: Operand
    operation: Operand
    out: Operand


@dataclass(eq=False)
class GatherArrays(Receiving):
    """`epy.allgather(value, out=out)`"""

    opcode = "gather_arrays"
    value: Operand
    out: Operand


@dataclass(eq=False)
class GatherScalars(Operation):
    """`epy.allgather(value)` for what is no array, or None if any core's value is a reference."""

    opcode = "gather_scalars"
    value: Operand


# ePython's own ways. `foreign` is what may be posted from beyond the unit.


@dataclass(eq=False)
class SetCell(Operation):
    """`items[index] = value`, in a list that grows to take it."""

    opcode = "set_cell"
    value: Operand
    items: Operand
    index: Operand

    @property
    def written(self) -> Type:
        return self.items.type


@dataclass(eq=False)
class CellOffset(Operation):
    """Where `[i][j]...` lies among the cells of an array of that shape."""

    opcode = "cell_offset"
    shape: Operand
    indexes: list[Operand]


@dataclass(eq=False)
class Post(Operation):
    """Leaves the value for the core, once that has taken the last."""

    opcode = "post"
    value: Operand
    core: Operand


@dataclass(eq=False)
class TakePost(Operation):
    """What the core leaves here."""

    opcode = "take_post"
    core: Operand
    foreign: Type = NOTHING


@dataclass(eq=False)
class PostReduce(Operation):
    """Combines the value with that of each core in the set `cores`."""

    opcode = "post_reduce"
    value: Operand
    operation: Operand
    cores: Operand
    foreign: Type = NOTHING
