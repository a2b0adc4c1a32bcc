"""The type that each operation gives. NOTHING means that it can only fault."""

import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace

from epy.compiler import ir
from epy.compiler.descriptions import Array, scalar_of
from epy.compiler.inference import arrays, wide
from epy.compiler.inference.heap_model import HeapModel
from epy.compiler.numpy_rules.forms import is_vague
from epy.compiler.numpy_rules.ufuncs import BINARY, UNARY
from epy.compiler.place import Place
from epy.compiler.types import (
    APART,
    BOOL,
    BOX,
    COMPLEX,
    COMPLEXES,
    DOUBLE,
    FLOAT,
    IN_ARITHMETIC,
    INT,
    INT_ATOMS,
    LONG,
    LONGS,
    NONE,
    NOTHING,
    NUMBER_ATOMS,
    NUMBERS,
    NUMPY_BOOL,
    NUMPY_COMPLEX,
    NUMPY_DOUBLE,
    NUMPY_FLOAT,
    NUMPY_INT,
    NUMPY_LONG,
    NUMPY_NARROW,
    NUMPY_SCALARS,
    STR,
    UINT,
    UNBOUND,
    WIDE,
    ZERO,
    Atom,
    ChannelEnd,
    KnownFunction,
    Site,
    Type,
    arrays_of,
    channel_items,
    dtypes_in,
    element_type,
    item_type,
    only,
    plain,
    plain_atom,
    reachable,
    sites_of,
    tag_of,
    union,
    with_tags,
)
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import PART_DTYPES
from epy.machine.opcodes import OPCODES
from epy.machine.values import ARRAYS, MAX_DIMENSIONS, REFERENCES, SEQUENCES, Tag

INTEGER_OPERATORS = ("<<", ">>", "&", "|", "^")
COMPLEX_OPERATORS = ("+", "-", "*", "/", "**")
_REPEATABLE = (Tag.BYTES, Tag.STR, Tag.TUPLE, Tag.LIST)
_CONVERTED = {"index": INT, "int": INT, "uint": UINT, "float": FLOAT, "int32": INT, "float32": FLOAT}


@dataclass
class RuleContext:
    """What a rule may ask and note about one operation, in one specialisation of a function."""

    type: ir.TypeOf
    heap: HeapModel
    key: tuple[Hashable, ir.Node]  # the specialisation and the node, which name an allocation site
    place: Place
    counts: bool = False  # in the library, where arithmetic on plain ints is about places and lengths

    def made(self, tag: Tag, items: Type, fields: list[Type] | None = None) -> Type:
        return only(self.heap.site(self.key, tag, items, self.place, fields))

    def copy_of(self, atom: Atom, more: Type = NOTHING) -> Type:
        return self.made(atom.tag, atom.items | more) if isinstance(atom, Site) else only(atom)

    def shape(self, count: int) -> Type:
        """A tuple of that many ints."""
        return only(self.heap.site((self.key, count), Tag.TUPLE, INT, self.place, [INT] * count))

    def store(self, container: Type, items: Type) -> Type:
        for site in sites_of(container):
            if site.tag is Tag.LIST:
                self.heap.store(site, items, self.place)
        return NONE


@functools.singledispatch
def result_type(node: ir.Operation, context: RuleContext) -> Type:
    """Without a rule of its own, an operation gives what its opcode does."""
    opcode = OPCODES[node.opcode]
    if node.dest and not opcode.gives:
        raise TypeError(f"{type(node).__name__} needs a rule, as {opcode.name} does not say what it gives")
    return only(opcode.gives or Tag.NONE)


@result_type.register
def _move(node: ir.Move, context: RuleContext) -> Type:
    return context.type(node.source)


@result_type.register
def _unbind(_: ir.Unbind, __: RuleContext) -> Type:
    return UNBOUND


# Numbers


def _of_plain_numbers(node: ir.BinaryOp, a: Atom, b: Atom) -> Type:
    symbol = node.symbol
    if symbol == "/":
        return FLOAT
    if Tag.FLOAT in (a, b):
        return NOTHING if symbol in INTEGER_OPERATORS else FLOAT
    if Tag.UINT in (a, b):
        return UINT
    if symbol in "&|^" and a is b is Tag.BOOL:
        return BOOL
    if (symbol in "+-" and a is b is ZERO) or (symbol == "*" and ZERO in (a, b)):
        return only(ZERO)
    exponent = ir.literal_int(node.right)
    return INT | FLOAT if symbol == "**" and b is Tag.INT and (exponent is None or exponent < 0) else INT


def _as_numpy(type_: Type, *sources: Atom) -> Type:
    """For a result that NumPy would have worked out from those."""
    is_narrow = NUMPY_NARROW in sources and NUMPY_INT not in sources
    scalars: dict[Atom, Atom] = {
        Tag.BOOL: NUMPY_BOOL,
        Tag.INT: NUMPY_NARROW if is_narrow else NUMPY_INT,
        Tag.FLOAT: NUMPY_FLOAT,
        COMPLEX: NUMPY_COMPLEX,
        LONG: NUMPY_LONG,
        DOUBLE: NUMPY_DOUBLE,
    }
    return frozenset(scalars.get(atom, atom) for atom in type_)


def _of_numbers(node: ir.BinaryOp, a: Atom, b: Atom) -> Type:
    left, right = plain_atom(a), plain_atom(b)
    if a not in NUMPY_SCALARS and b not in NUMPY_SCALARS:
        return _of_plain_numbers(node, left, right)
    if left is right is Tag.BOOL and node.symbol in ("+", "*"):
        return only(NUMPY_BOOL)
    a, b = IN_ARITHMETIC.get(a, a), IN_ARITHMETIC.get(b, b)
    if {a, b} == {Tag.UINT, NUMPY_INT}:
        left = right = Tag.INT
    return _as_numpy(_of_plain_numbers(node, left, right), a, b)


def _of_wide_numbers(node: ir.BinaryOp, a: Atom, b: Atom, counts: bool) -> Type:
    at_32_bits = _of_numbers(node, wide.STAND_INS.get(a, a), wide.STAND_INS.get(b, b))
    if (
        node.symbol == "**"
        and (node.counts or (ir.literal_int(node.right) or -1) > 0)
        and len(at_32_bits) > 1
    ):
        at_32_bits -= with_tags(at_32_bits, frozenset([Tag.FLOAT]))
    return wide.widened(node, a, b, at_32_bits, counts or node.counts)


def _ints_in(atom: Atom) -> int:
    """The length of a tuple that may be a shape, or else 0."""
    is_shape = isinstance(atom, Site) and plain(atom.items) <= INT | {ZERO, BOX} | LONGS
    return len(atom.fields or ()) if isinstance(atom, Site) and is_shape else 0


def _complex_from(*sources: Type) -> Type:
    """It is NumPy's if any of those is one of NumPy's scalars."""
    numpys = NUMPY_SCALARS | {NUMPY_COMPLEX}
    is_python = all(source - numpys for source in sources)
    return frozenset([COMPLEX] * is_python + [NUMPY_COMPLEX] * bool(union(sources) & numpys))


def _of_references(node: ir.BinaryOp, context: RuleContext, a: Atom, b: Atom) -> Type:
    symbol, in_place = node.symbol, node.in_place and tag_of(a) is Tag.LIST
    if {a, b} <= NUMBERS | COMPLEXES:
        return _complex_from(only(a), only(b)) if symbol in COMPLEX_OPERATORS else NOTHING
    if symbol == "+" and in_place and tag_of(b) in SEQUENCES - ARRAYS:
        context.store(only(a), item_type(only(b)))
        return only(a)
    if symbol == "+" and _ints_in(a) and _ints_in(b) and _ints_in(a) + _ints_in(b) <= MAX_DIMENSIONS:
        return context.shape(_ints_in(a) + _ints_in(b))
    if symbol == "+" and tag_of(a) is tag_of(b) and tag_of(a) in _REPEATABLE:
        return context.copy_of(a, item_type(only(b)))
    if symbol == "%" and a is Tag.STR:
        return STR
    if symbol == "*":
        for sequence, count in ((a, b), (b, a)):
            if tag_of(sequence) in _REPEATABLE and plain_atom(count) in INT_ATOMS | UINT | LONGS:
                return only(a) if in_place else context.copy_of(sequence)
    return NOTHING


@result_type.register
def _binary(node: ir.BinaryOp, context: RuleContext) -> Type:
    left, right = context.type(node.left), context.type(node.right)
    of_numbers = functools.partial(_of_wide_numbers, counts=context.counts) if is_64_bit() else _of_numbers
    result = union(
        of_numbers(node, a, b) if {a, b} <= NUMBERS else _of_references(node, context, a, b)
        for a in left
        for b in right
    )
    if left | right <= NUMBERS or not any(arrays_of(left | right)):
        return result
    changed = frozenset(arrays_of(left)) if node.in_place and not is_vague(left) else NOTHING
    return (
        result
        | changed
        | arrays.elementwise(BINARY[node.symbol], [left - changed, right], context.heap.near, True)
    )


def _of_number(symbol: str, atom: Atom) -> Type:
    if atom is NUMPY_BOOL:
        return only(NUMPY_BOOL if symbol == "~" else NUMPY_INT)
    if symbol == "~" and tag_of(atom) is Tag.FLOAT:
        return NOTHING
    return (
        INT if atom is Tag.BOOL or (atom is ZERO and symbol == "~") else only(IN_ARITHMETIC.get(atom, atom))
    )


@result_type.register
def _unary(node: ir.UnaryOp, context: RuleContext) -> Type:
    value = context.type(node.value)
    result = union(_of_number(node.symbol, atom) for atom in value & NUMBERS)
    if is_64_bit() and node.symbol in ("-", "abs") and Tag.INT in value and not context.counts:
        result = result - INT | {LONG}
    if value <= NUMBERS:
        return result
    if node.symbol != "~":
        result |= _parts_of(value & COMPLEXES) if node.symbol == "abs" else value & COMPLEXES
    return result | arrays.elementwise(UNARY[node.symbol], [value], context.heap.near, True)


@result_type.register
def _numpy_scalar(node: ir.NumpyScalar, context: RuleContext) -> Type:
    value, sources = context.type(node.value), list(map(context.type, node.sources))
    if value and node.dtype and node.dtype.width < 4:
        return only(scalar_of(node.dtype))
    numpys = NUMPY_SCALARS | {NUMPY_COMPLEX}
    if not sources or any(source <= numpys for source in sources):
        return _as_numpy(value)
    return value | _as_numpy(value) if union(sources) & numpys else value


@result_type.register
def _convert(node: ir.Convert, context: RuleContext) -> Type:
    if is_64_bit() and (found := wide.converted(node.to, context.type(node.value), context.counts)):
        return found
    return _CONVERTED[node.to]


@result_type.register(ir.Round)
@result_type.register(ir.ModularPower)
def _whole_number(_: ir.Operation, __: RuleContext) -> Type:
    return only(LONG) if is_64_bit() else INT


@result_type.register
def _math_call(node: ir.MathCall, context: RuleContext) -> Type:
    if not is_64_bit():
        return FLOAT
    return frozenset(
        wide.float_for(only(*atoms)) for atoms in itertools.product(*map(context.type, node.arguments))
    )


@result_type.register
def _get_element(node: ir.GetElement, context: RuleContext) -> Type:
    return union(map(element_type, arrays_of(context.type(node.array))))


@result_type.register(ir.Retag)
@result_type.register(ir.Narrow)
def _with_tag(node: ir.Retag | ir.Narrow, _: RuleContext) -> Type:
    return only(node.tag)


@result_type.register
def _box(node: ir.Box, context: RuleContext) -> Type:
    mark = context.type(node.mark)
    return mark - with_tags(mark, node.sure) | {BOX} | (INT if Tag.INT in node.tags else NOTHING)


@result_type.register
def _unbox(node: ir.Unbox, context: RuleContext) -> Type:
    return context.type(node.value) - {BOX} | node.marks


def _parts_of(complexes: Type) -> Type:
    pythons, numpys = (DOUBLE, NUMPY_DOUBLE) if is_64_bit() else (Tag.FLOAT, NUMPY_FLOAT)
    return frozenset(pythons if atom is COMPLEX else numpys for atom in complexes)


@result_type.register
def _get_part(_: ir.GetPart, __: RuleContext) -> Type:
    return _parts_of(only(COMPLEX))


@result_type.register
def _box_complex(_: ir.BoxComplex, __: RuleContext) -> Type:
    return only(BOX)


@result_type.register
def _make_complex(_: ir.MakeComplex, __: RuleContext) -> Type:
    return only(COMPLEX)


@result_type.register
def _part_of(node: ir.PartOf, context: RuleContext) -> Type:
    value = context.type(node.value)
    result = _parts_of(value & COMPLEXES)
    for atom in value & NUMBERS:
        is_float = tag_of(atom) is Tag.FLOAT
        zero = (DOUBLE if is_64_bit() else Tag.FLOAT) if is_float else ZERO
        result |= {zero if node.part == "imag" else Tag.INT if atom is Tag.BOOL else atom}
    for array in () if is_vague(value) else arrays_of(value):
        if array.dtype in PART_DTYPES:
            result |= {replace(array, dtype=PART_DTYPES[array.dtype], strided=True)}
        else:
            result |= {array if node.part == "real" else Array(array.dtype, array.ndim, context.heap.near)}
    return result


# Sequences and arrays


@result_type.register
def _get_item(node: ir.GetItem, context: RuleContext) -> Type:
    container, indexes = context.type(node.container), list(map(context.type, node.indexes))
    if any(map(arrays.may_be_index_array, indexes)):
        return arrays.item(container, indexes, node.chained, context.heap.near)
    return ir.after_indexes(container, node.indexes, node.chained)


@result_type.register
def _set_item(node: ir.SetItem, context: RuleContext) -> Type:
    if not node.chained:
        return NONE
    innermost = ir.after_indexes(context.type(node.container), node.indexes[:-1], True)
    return context.store(innermost, context.type(node.value))


@result_type.register(ir.Append)
@result_type.register(ir.SetCell)  # the cells that a list gains are zeros with the value's tag
def _add_item(node: ir.Append | ir.SetCell, context: RuleContext) -> Type:
    return context.store(context.type(node.items), context.type(node.value))


@result_type.register(ir.Extend)
@result_type.register(ir.Reserve)
def _add_items(node: ir.Extend | ir.Reserve, context: RuleContext) -> Type:
    return context.store(context.type(node.items), item_type(context.type(node.sequence)))


@result_type.register
def _build(node: ir.Build, context: RuleContext) -> Type:
    items = list(map(context.type, node.items))
    return context.made(node.tag, union(items), items if node.tag is Tag.TUPLE else None)


@result_type.register
def _fill(node: ir.Fill, context: RuleContext) -> Type:
    return context.made(Tag.LIST, context.type(node.item))


@result_type.register
def _slice(node: ir.Slice, context: RuleContext) -> Type:
    container, bounds = context.type(node.container), (node.start, node.stop, node.step)
    is_stepped = ir.slice_part(*bounds) == "stepped" and not is_vague(container)
    literals = [bound.value for bound in bounds if isinstance(bound, ir.Constant)]
    is_literal = (
        len(literals) == 3 and literals[2] != 0 and all(type(b) in (int, type(None)) for b in literals)
    )

    def sliced(atom: Atom) -> Type:
        if is_literal and (count := len(range(_ints_in(atom))[slice(*literals)])):
            return context.shape(count)
        return (
            only(replace(atom, strided=True))
            if isinstance(atom, Array) and is_stepped
            else context.copy_of(atom)
        )

    return union(sliced(atom) for atom in container if tag_of(atom) in SEQUENCES)


@result_type.register
def _copy(node: ir.Copy, context: RuleContext) -> Type:
    source = context.type(node.source)
    copies = [context.made(node.tag or site.tag, site.items) for site in sites_of(source)]
    return union(copies) | {Array(array.dtype, array.ndim, context.heap.near) for array in arrays_of(source)}


@result_type.register
def _new_array(node: ir.NewArray, context: RuleContext) -> Type:
    kind = context.type(node.dtype)
    dtypes = [*dtypes_in(kind), *[None] * (is_vague(kind) or Tag.FUNCTION in kind)]
    ndims = arrays.dimensions_in(list(map(context.type, node.dimensions)))
    return frozenset(Array(dtype, ndim, context.heap.near) for dtype in dtypes for ndim in ndims)


@result_type.register
def _shape(node: ir.Shape, context: RuleContext) -> Type:
    return frozenset(
        context.heap.site((context.key, ndim), Tag.TUPLE, INT, node.place, [INT] * ndim if ndim else None)
        for ndim in {array.ndim for array in arrays_of(context.type(node.array))}
    )


@result_type.register
def _flatten(node: ir.Flatten, context: RuleContext) -> Type:
    return frozenset(replace(array, ndim=1, strided=False) for array in arrays_of(context.type(node.array)))


@result_type.register
def _elementwise(node: ir.Elementwise, context: RuleContext) -> Type:
    return arrays.elementwise(node.name, list(map(context.type, node.arguments)), context.heap.near)


@result_type.register
def _subscript(node: ir.Subscript, context: RuleContext) -> Type:
    return arrays.subscript(node, context.type, context.heap.near)


@result_type.register
def _rearrange(node: ir.Rearrange, context: RuleContext) -> Type:
    return arrays.rearranged(node, context.type)


@result_type.register
def _new_broadcast(node: ir.NewBroadcast, context: RuleContext) -> Type:
    ndim = arrays.broadcast_ndim(list(map(context.type, node.arrays)))
    return frozenset(Array(dtype, ndim, context.heap.near) for dtype in dtypes_in(context.type(node.dtype)))


@result_type.register
def _common_shape(node: ir.CommonShape, context: RuleContext) -> Type:
    types = list(map(context.type, node.arrays))
    return frozenset(replace(a, ndim=arrays.broadcast_ndim(types), strided=True) for a in arrays_of(types[0]))


@result_type.register
def _as_array(node: ir.AsArray, context: RuleContext) -> Type:
    return arrays.as_array(node, context.type, context.heap.near)


@result_type.register
def _result_type(node: ir.ResultType, context: RuleContext) -> Type:
    return arrays.result_dtype(list(map(context.type, node.values)))


@result_type.register
def _is_spread(_: ir.IsSpread, context: RuleContext) -> Type:
    return BOOL if context.heap.spreads else NONE


@result_type.register
def _chunk_of(node: ir.ChunkOf, context: RuleContext) -> Type:
    origin = None if node.is_target else APART
    return frozenset(Array(array.dtype, 1, origin=origin) for array in arrays_of(context.type(node.array)))


@result_type.register
def _band_of(node: ir.BandOf, context: RuleContext) -> Type:
    return frozenset(replace(array, banded=True) for array in arrays_of(context.type(node.array)))


@result_type.register
def _team_step(_: ir.TeamStep, context: RuleContext) -> Type:
    return INT  # of those that come before the types are known


# The host, and messages. Every core runs the same unit, so what arrives is something that the unit sends.


@result_type.register
def _ask_host(node: ir.AskHost, context: RuleContext) -> Type:
    return context.heap.from_description(node.request.result, context.key, None, node.place)


@result_type.register
def _channel_get(node: ir.ChannelGet, context: RuleContext) -> Type:
    items = channel_items(context.type(node.arguments[0]))
    return items if node.arguments[1:] else items | UNBOUND


@result_type.register
def _channel_put(node: ir.ChannelPut, context: RuleContext) -> Type:
    sent = reachable(context.type(node.arguments[-1]))
    if any(isinstance(atom, KnownFunction | ChannelEnd) and not dtypes_in(only(atom)) for atom in sent):
        raise node.place.error("a channel cannot carry a function or a channel")
    return NONE


@result_type.register(ir.Send)
@result_type.register(ir.SendReceive)
@result_type.register(ir.Broadcast)
def _send(node: ir.Send | ir.SendReceive | ir.Broadcast, context: RuleContext) -> Type:
    sent = frozenset(
        Array(atom.dtype, atom.ndim, context.heap.near)
        if tag_of(atom) is Tag.VIEW and isinstance(atom, Array)
        else atom
        for atom in context.type(node.value)
    )  # a view goes as a copy
    context.heap.refuse_closures(sent, node.place)
    if not isinstance(node, ir.Broadcast):  # whose root keeps the original
        sent = frozenset(replace(atom, shared=False) if isinstance(atom, Array) else atom for atom in sent)
    known = context.heap.pool(("message", node.channel or context.key[0]), sent)
    return NONE if isinstance(node, ir.Send) else known


@result_type.register
def _receive(node: ir.Receive, context: RuleContext) -> Type:
    return context.heap.pool(("message", node.channel or context.key[0]))


def _reduced(kind: str, own: Type, operation: ir.Operand, context: RuleContext) -> Type:
    numbers, code, pool = plain(own) & NUMBER_ATOMS, ir.literal_int(operation), context.heap.pool
    # Cores that run different reductions never meet.
    known = pool((kind, code), numbers) | pool((kind, None))
    every = pool((kind, "any"), numbers)
    known = every if code is None else known
    return known | INT if Tag.BOOL in known else known


@result_type.register
def _reduce(node: ir.Reduce, context: RuleContext) -> Type:
    if is_64_bit():  # every core must give the same kind of number
        value = context.type(node.value) & NUMBERS
        return wide.reduced(value) or (plain(value) | INT if Tag.BOOL in plain(value) else plain(value))
    return _reduced("reduce", context.type(node.value), node.operation, context)


def _list_of_scalars(items: Type, context: RuleContext) -> Type:
    """The core stores the int 0 among floats as it does any other int."""
    return context.made(Tag.LIST, frozenset(Tag.INT if atom is ZERO else atom for atom in items))


@result_type.register
def _reduce_list(node: ir.ReduceList, context: RuleContext) -> Type:
    items = item_type(context.type(node.value))
    return _list_of_scalars(_reduced("reduce lists", items, node.operation, context), context)


@result_type.register(ir.ReduceArray)
@result_type.register(ir.GatherArrays)
def _like_own_array(node: ir.ReduceArray | ir.GatherArrays, context: RuleContext) -> Type:
    return frozenset(Array(a.dtype, a.ndim, context.heap.near) for a in arrays_of(context.type(node.value)))


@result_type.register
def _gather_scalars(node: ir.GatherScalars, context: RuleContext) -> Type:
    every = context.heap.pool("gathered", context.type(node.value))
    scalars = every - with_tags(every, REFERENCES)
    if every & WIDE:  # it may be in a box
        return _list_of_scalars(scalars, context) | NONE
    return (_list_of_scalars(scalars, context) if scalars else NOTHING) | (
        NONE if scalars != every else NOTHING
    )


@result_type.register
def _post(node: ir.Post, context: RuleContext) -> Type:
    context.heap.pool("posted", context.type(node.value))
    return NONE


@result_type.register
def _take_post(node: ir.TakePost, context: RuleContext) -> Type:
    return context.heap.pool("posted", node.foreign)


@result_type.register
def _post_reduce(node: ir.PostReduce, context: RuleContext) -> Type:
    # It has no channel of its own, so it may meet anything that is posted.
    numbers = plain(context.heap.pool("posted", context.type(node.value) | node.foreign)) & NUMBER_ATOMS
    return frozenset(Tag.FLOAT if atom is Tag.FLOAT else Tag.INT for atom in numbers)
