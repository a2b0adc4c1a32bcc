"""The last expansion of a 64-bit kernel: each node that computes gets one kind of number in each operand."""

from collections import Counter, defaultdict
from dataclasses import replace

from epy.compiler import ir
from epy.compiler.expansions.calls import library_call
from epy.compiler.expansions.complexes import loop_by_index
from epy.compiler.inference import wide as rules
from epy.compiler.passes.rewriting import Inserter, duplicate_under, rewrite
from epy.compiler.stdlib import lists, wide
from epy.compiler.types import (
    DOUBLES,
    LONG,
    NOTHING,
    NUMBERS,
    ULONG,
    WIDE,
    ZERO,
    Type,
    arrays_of,
    dtypes_in,
    reachable,
    sites_of,
    tags_of,
    union,
)
from epy.machine.dtypes import COMPLEX128
from epy.machine.protocol import Collective
from epy.machine.values import Tag

_COMPUTING = (ir.BinaryOp, ir.UnaryOp, ir.Convert, ir.Round, ir.MathCall, ir.Compare, ir.Truth)
_INTS = frozenset([Tag.BOOL, Tag.INT])
_BY_TAG = (_INTS | {Tag.UINT, Tag.FLOAT}, _INTS, frozenset([Tag.UINT]))


def touches_wide(node: ir.Node) -> bool:
    return any(own and own.type & WIDE for own in (node.dest, *node.operands))


def refuse_unsupported(function: ir.Function) -> bool:
    for node in function.nodes:
        types = [own.type for own in (node.dest, *node.operands) if own]
        atoms = reachable(union(types))
        is_no_sum = isinstance(node, ir.ReduceArray) and ir.literal_int(node.operation) != Collective.SUM
        if is_no_sum and COMPLEX128 in dtypes_in(atoms):
            raise node.place.error("with bits=64, the only reduction of complex numbers is 'sum'")
        if any({ULONG, Tag.UINT} <= type_ for type_ in types):
            raise node.place.error("this may be a uint32 or a uint64; convert the one with np.uint64()")
    return False


def _zero_is_a_double(node: ir.Node) -> bool:
    """The int 0 has the words of 0.0, so it needs no case of its own where it would be converted."""
    if isinstance(node, ir.BinaryOp):
        return node.symbol == "/" or any(operand.type <= DOUBLES for operand in node.operands)
    return isinstance(node, ir.Compare | ir.Truth) or (isinstance(node, ir.Convert) and node.to == "float")


def _test_for(node: ir.Node) -> ir.Branch | None:
    is_bitwise = isinstance(node, ir.BinaryOp) and Tag.BOOL in tags_of(node.result)
    for operand in node.operands:
        if operand.type - {ZERO} <= DOUBLES and _zero_is_a_double(node):
            continue
        own = tags_of(operand.type)
        for tags in (*_BY_TAG, *[frozenset([Tag.BOOL])] * is_bitwise):
            if own & tags and own - tags:
                return ir.HasTag(operand, tags)
        if operand.type & DOUBLES and operand.type - DOUBLES:
            return ir.IsAmong(operand, DOUBLES)
    return None


def _dispatch(function: ir.Function) -> bool:
    found = [
        (block, node, test)
        for block in function.blocks
        for node in block.nodes
        if isinstance(node, _COMPUTING) and touches_wide(node) and (test := _test_for(node))
    ]
    for block, node, test in reversed(found):
        duplicate_under(test, function, block, node)
    return bool(found)


def indexes_of(node: ir.Node) -> list[ir.Operand]:
    """The operands that choose an item, or that must fit 32 bits for another reason."""
    match node:
        case ir.GetItem() | ir.SetItem() | ir.GetElement() | ir.SetElement() | ir.GetPart() | ir.SetPart():
            return node.indexes
        case ir.Subscript(bounds=bounds):
            return bounds
        case ir.Slice():
            return node.operands[1:]
        case ir.NewArray(dimensions=dimensions):
            return dimensions
        case ir.Fill(count=count) | ir.Convert("index", count):
            return [count]
    return []


def _keep_indexes_narrow(function: ir.Function) -> bool:
    """Arithmetic that only ever gives an index need not be wide, since a result beyond 32 bits is an error anyway."""
    sums = [
        node
        for node in function.nodes
        if isinstance(node, ir.BinaryOp) and node.symbol in ("+", "-", "*") and not node.counts
        if node.dest and not node.dest.name and LONG in node.result and node.result <= {LONG, ZERO}
    ]
    if function.wraps or not sums:
        return False
    reads = Counter(o.home for node in function.nodes for o in node.operands if isinstance(o, ir.Variable))
    as_index: defaultdict[ir.Variable, int] = defaultdict(int)
    for node in function.nodes:
        for index in (own for own in indexes_of(node) if isinstance(own, ir.Variable)):
            is_in_place = isinstance(node, ir.Convert) and node.dest and node.dest.home is index.home
            as_index[index.home] += reads[index.home] if is_in_place else 1
    for node in reversed(sums):
        assert node.dest
        node.counts = as_index[node.dest.home] >= reads[node.dest.home] > 0
        variables = [operand for operand in node.operands if isinstance(operand, ir.Variable)]
        # Two large numbers may well have a small difference.
        may_cancel = node.symbol == "-" and all(LONG in operand.type for operand in node.operands)
        for operand in variables if node.counts and not may_cancel else ():
            as_index[operand.home] += 1
    return any(node.counts for node in sums)


def _has_wide_array(type_: Type) -> bool:
    return any(array.dtype and array.dtype.is_wide for array in arrays_of(type_))


def _holds_wide(type_: Type) -> bool:
    return any(reachable(site.items) & WIDE for site in sites_of(type_))


def _of_sequences(function: ir.Function, node: ir.Compare, before: Inserter) -> ir.Branch:
    """The instruction would compare boxes by their addresses."""
    left, right = (node.right, node.left) if ">" in node.symbol else (node.left, node.right)
    if node.symbol in ("==", "!="):
        call = library_call(function, lists.equal, left, right)
    else:
        call = library_call(function, wide.precedes, left, right, ir.Constant("=" in node.symbol))
    return ir.Compare("!=" if node.symbol == "!=" else "==", before.value(call, NOTHING), ir.Constant(True))


def _in_library(function: ir.Function, node: ir.Node, before: Inserter) -> ir.Node:
    match node:
        case ir.Compare(_, left, right) if any(sites_of(left.type)) and any(sites_of(right.type)):
            if _holds_wide(left.type | right.type):
                return _of_sequences(function, node, before)
        case ir.BinaryOp("**", left, right) if {Tag.INT, Tag.FLOAT} <= tags_of(node.result):
            if tags_of(left.type | right.type) <= _INTS:
                return library_call(function, wide.signed_power, left, right)
        case ir.Extend(_, sequence) | ir.Reserve(_, sequence) if _has_wide_array(sequence.type):
            listed = before.value(library_call(function, lists.listed, sequence), NOTHING)
            return replace(node, sequence=listed)
        case ir.NewArray(dtype, fill) if ir.literal_int(fill) != 0:
            if fill.type & WIDE or any(own.is_wide for own in dtypes_in(dtype.type)):
                zeros = before.value(replace(node, fill=ir.Constant(0)), NOTHING)
                before.do(ir.AssignArray(zeros, fill))
                return ir.Move(zeros)
        case ir.MakeComplex(real, imag) if not real.type | imag.type <= DOUBLES:
            return ir.MakeComplex(*(before.value(ir.Convert("float", own), NOTHING) for own in (real, imag)))
        case ir.Reduce(value, operation) if result := rules.reduced(value.type & NUMBERS):
            is_mixed = len(tags_of(result)) > 1
            reduce = wide.reduce_double if result & DOUBLES else wide.reduce_long
            reduce = wide.reduce_ulong if ULONG in result else wide.reduce_either if is_mixed else reduce
            return library_call(function, reduce, value, operation)
    return node


def expand_wide(function: ir.Function) -> bool:
    if _keep_indexes_narrow(function) or _dispatch(function):
        return True
    ends = [(block, block.terminator) for block in function.blocks]
    loops = [
        (b, end) for b, end in ends if isinstance(end, ir.NextItem) and _has_wide_array(end.sequence.type)
    ]
    for block, end in loops:
        loop_by_index(function, block, end)
    return rewrite(function, ir.Node, lambda node, before: _in_library(function, node, before)) or bool(loops)
