"""Complex numbers: operators become arithmetic on their parts, and nothing else is left to meet one unawares."""

from dataclasses import replace

from epy.compiler import ir
from epy.compiler.expansions.calls import library_call
from epy.compiler.inference.rules import COMPLEX_OPERATORS
from epy.compiler.passes.rewriting import Inserter, duplicate_under, rewrite
from epy.compiler.stdlib import complexes, lists
from epy.compiler.types import (
    COMPLEXES,
    NOTHING,
    NUMBERS,
    Type,
    arrays_of,
    dtypes_in,
    reachable,
    sites_of,
    union,
)
from epy.machine.dtypes import COMPLEX64, PART_DTYPES
from epy.machine.values import NUMBER_TAGS, Tag

_IN_LIBRARY = {"/": complexes.checked_divide, "**": complexes.checked_power}


def _is_equality(node: ir.Node) -> bool:
    return isinstance(node, ir.Compare) and node.symbol in ("==", "!=")


def _computes(node: ir.Node) -> bool:
    """With what may be a complex number, and no array."""
    is_operator = isinstance(node, ir.BinaryOp) and node.symbol in COMPLEX_OPERATORS
    is_unary = isinstance(node, ir.Truth) or (isinstance(node, ir.UnaryOp) and node.symbol != "~")
    if not (is_operator or is_unary or _is_equality(node)) or not all(
        operand.type for operand in node.operands
    ):
        return False
    atoms = union(operand.type for operand in node.operands)
    return bool(atoms & COMPLEXES) and not (any(arrays_of(atoms)) and isinstance(node, ir.Operation))


def _test_for(node: ir.Node) -> ir.Branch | None:
    """Parts the complex numbers in an operand from the rest, or the real ones from what is no number."""
    for atoms, tags in ((COMPLEXES, frozenset([Tag.OBJECT])), (NUMBERS, NUMBER_TAGS)):
        for operand in node.operands:
            if operand.type & atoms and operand.type - atoms:
                return ir.HasTag(operand, tags)
    return None


def _dispatch(function: ir.Function) -> bool:
    found = [
        (b, node, test)
        for b in function.blocks
        for node in b.nodes
        if _computes(node) and (test := _test_for(node))
    ]
    for block, node, test in reversed(found):
        duplicate_under(test, function, block, node)
    return bool(found)


def _parts(number: ir.Operand, before: Inserter) -> list[ir.Operand]:
    if number.type <= COMPLEXES:
        return [before.value(ir.PartOf(number, part), NOTHING) for part in ir.PARTS]
    is_literal = isinstance(number, ir.Constant) and type(number.value) in (int, float)
    real = ir.Constant(float(number.value)) if isinstance(number, ir.Constant) and is_literal else None
    return [real or before.value(ir.Convert("float", number), NOTHING), ir.Constant(0.0)]


def _binary(function: ir.Function, node: ir.BinaryOp, before: Inserter) -> ir.Operation:
    def apply(symbol: str, left: ir.Operand, right: ir.Operand) -> ir.Operand:
        return before.value(ir.BinaryOp(symbol, left, right), NOTHING)

    symbol, right = node.symbol, node.right
    if symbol == "**" and ir.literal_int(right) == 2:
        symbol, right = "*", node.left
    if symbol in _IN_LIBRARY:
        return library_call(function, _IN_LIBRARY[symbol], node.left, right)
    (a, b), (c, d) = _parts(node.left, before), _parts(right, before)
    if symbol != "*":
        return ir.MakeComplex(apply(symbol, a, c), apply(symbol, b, d))
    return ir.MakeComplex(
        apply("-", apply("*", a, c), apply("*", b, d)), apply("+", apply("*", a, d), apply("*", b, c))
    )


def _unary(function: ir.Function, node: ir.UnaryOp, before: Inserter) -> ir.Operation:
    if node.symbol == "abs":
        return library_call(function, complexes.magnitude, node.value)
    return ir.MakeComplex(
        *(before.value(replace(node, value=part), NOTHING) for part in _parts(node.value, before))
    )


def _has_complex_array(type_: Type) -> bool:
    return any(array.dtype in PART_DTYPES for array in arrays_of(type_))


def _holds_complexes(type_: Type) -> bool:
    return any(reachable(site.items) & COMPLEXES for site in sites_of(type_))


def _equality(function: ir.Function, node: ir.Compare, equal: ir.Operation, before: Inserter) -> ir.Branch:
    return ir.Compare(node.symbol, before.value(equal, NOTHING), ir.Constant(True))


def _lowered(function: ir.Function, node: ir.Node, before: Inserter) -> ir.Node:
    computes = _computes(node) and all(operand.type <= NUMBERS | COMPLEXES for operand in node.operands)
    match node:
        case ir.BinaryOp() if computes:
            return ir.NumpyScalar(before.value(_binary(function, node, before), NOTHING), node.operands)
        case ir.UnaryOp() if computes:
            return ir.NumpyScalar(before.value(_unary(function, node, before), NOTHING), node.operands)
        case ir.Truth(value) if computes:
            return ir.Compare("!=", value, ir.Constant(0))
        case ir.Compare(_, left, right) if computes:
            return _equality(function, node, library_call(function, complexes.equal, left, right), before)
        case ir.Compare(_, left, right) if (
            _is_equality(node) and any(sites_of(left.type)) and any(sites_of(right.type))
        ):
            if _holds_complexes(left.type | right.type):
                return _equality(function, node, library_call(function, lists.equal, left, right), before)
        case ir.Extend(_, sequence) | ir.Reserve(_, sequence) if _has_complex_array(sequence.type):
            return replace(
                node, sequence=before.value(library_call(function, lists.listed, sequence), NOTHING)
            )
        case ir.NewArray(dtype, fill) if COMPLEX64 in dtypes_in(dtype.type) and ir.literal_int(fill) != 0:
            zeros = before.value(replace(node, fill=ir.Constant(0)), NOTHING)
            before.do(ir.AssignArray(zeros, fill))
            return ir.Move(zeros)
    return node


def loop_by_index(function: ir.Function, block: ir.BasicBlock, node: ir.NextItem) -> None:
    """No instruction gives an element of a complex or a wide array whole."""
    (body, done), place, fetch, length = node.targets, node.place, ir.BasicBlock(), ir.Variable()
    fetch.handler, fetch.terminator = block.handler, ir.Jump().at(place).to(body)
    fetch.operations = [
        ir.GetItem(node.sequence, [node.position]).at(place, node.dest),
        ir.BinaryOp("+", node.position, ir.Constant(1), counts=True).at(place, node.position),
    ]
    function.blocks.insert(function.blocks.index(body), fetch)
    block.operations.append(ir.intrinsic("length", node.sequence).at(place, length))
    block.terminator = ir.Compare("<", node.position, length).at(place).to(fetch, done)


def expand_complexes(function: ir.Function) -> bool:
    atoms = reachable(union(operand.type for node in function.nodes for operand in node.operands))
    if not atoms & COMPLEXES and dtypes_in(atoms).isdisjoint(PART_DTYPES):
        return False
    if _dispatch(function):
        return True
    ends = [(block, block.terminator) for block in function.blocks]
    loops = [
        (b, end) for b, end in ends if isinstance(end, ir.NextItem) and _has_complex_array(end.sequence.type)
    ]
    for block, end in loops:
        loop_by_index(function, block, end)
    return rewrite(function, ir.Node, lambda node, before: _lowered(function, node, before)) or bool(loops)
