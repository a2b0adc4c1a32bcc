"""Takes the nodes that meet arrays to ufuncs and assignments, and keeps views from the instructions that know none."""

import functools
from dataclasses import replace

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.expansions.arrays.cases import case_of, form_of, refusal, ufunc_of
from epy.compiler.expansions.calls import generated_call, library_call
from epy.compiler.inference.arrays import elementwise, result_dtype
from epy.compiler.numpy_rules.forms import Form, is_vague
from epy.compiler.numpy_rules.ufuncs import loop_for
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.stdlib.numpy import shapes
from epy.compiler.types import INT, NONE, dtypes_in, only, tags_of, type_name
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import COMPLEX64, FLOAT32
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, Tag

# These only pass a value on, or have an instruction for views.
_TAKING_VIEWS = (
    *(
        ir.Move,
        ir.NumpyScalar,
        ir.Require,
        ir.Release,
        ir.Invoke,
        ir.Call,
        ir.Build,
        ir.Fill,
        ir.Append,
        ir.AskHost,
    ),
    *(
        ir.Return,
        ir.Branch,
        ir.Flatten,
        ir.PartOf,
        ir.ChunkOf,
        ir.StartChunks,
        ir.GetPart,
        ir.SetPart,
        ir.GetElement,
        ir.SetElement,
        ir.GetItem,
        ir.SetItem,
        ir.Subscript,
        ir.Rearrange,
        ir.NewBroadcast,
        ir.CommonShape,
    ),
    *(ir.Elementwise, ir.AssignArray, ir.BinaryOp, ir.UnaryOp, ir.Convert),
)
_OPCODES_TAKING_VIEWS = """strided_dimension is_contiguous copy_back multiply_matrices convolve start_copy lock_atomics
    tiled_product move_to_dram overlap""".split()
_NO_DIMENSIONS = "an array on a core has at least one dimension"


def _new_array_of(function: ir.Function, value: ir.Operand, form: Form, dtype: ir.Operand) -> ir.Operation:
    """`form` is that of the value, which is nested lists or an array."""
    if form.is_array:
        return library_call(function, shapes.converted, value, dtype)
    firsts = [f"items{'[0]' * depth}" for depth in range(form.ndim)]
    lengths = ["len(items)", *(f"len(items) and len({first})" for first in firsts[1:])]
    if form.ndim == 1 and (is_64_bit() or COMPLEX64 in dtypes_in(dtype.type)):
        filling = "for i in range(len(items)): out[i] = items[i]"
    elif form.ndim == 1:
        filling = "core.assign_array(out, items)"
    else:
        filling = "for i in range(len(items)): out[i] = of_length(np.asarray(items[i], dtype), out.shape[1])"
    text = (
        f"def array(items, dtype):\n out = np.empty(({', '.join(lengths)},), dtype)\n {filling}\n return out"
    )
    return generated_call(function, text, value, dtype)


def as_operand(function: ir.Function, operand: ir.Operand, before: Inserter) -> ir.Operand:
    """Makes an array of a list, a tuple or a range."""
    form = form_of(operand)
    if not form or not form.is_listed:
        return operand
    made = _new_array_of(function, operand, form, ir.Constant(form.dtype))
    return before.value(made, only(Array(form.dtype, form.ndim)))


def _as_array(function: ir.Function, node: ir.AsArray, before: Inserter) -> ir.Operation:
    form, asked = form_of(node.value), dtypes_in(node.dtype.type)
    if not asked and node.dtype.type != NONE:
        return refusal(node.dtype, Fault.BAD_CALL, f"a {type_name(node.dtype.type)} is no dtype")
    if form is None and asked:
        return _new_array_of(function, node.value, Form(FLOAT32, 1, is_listed=True), node.dtype)
    if form is None:
        message = f"cannot make an array of a {type_name(node.value.type)}"
        before.do(ir.Require(node.value, frozenset([Tag.ARRAY]), Fault.BAD_CALL, message))
        return ir.Copy(node.value) if node.copy else ir.Move(node.value)
    if not form.ndim and asked:
        return refusal(node.value, Fault.BAD_CALL, _NO_DIMENSIONS)
    if not form.ndim or (form.is_array and not node.copy and asked <= {form.dtype}):
        return ir.Move(node.value)
    return _new_array_of(function, node.value, form, node.dtype if asked else ir.Constant(form.dtype))


def _not_numbers(operands: list[ir.Operand], name: str) -> ir.Operation:
    culprit = next(operand for operand in operands if not form_of(operand))
    if is_vague(culprit.type):
        return refusal(culprit, Fault.WHOLE_ARRAY)
    return refusal(culprit, Fault.BAD_CALL, f"{name} cannot compute with a {type_name(culprit.type)}")


def _ufunc(function: ir.Function, node: ir.Operation, name: str, before: Inserter) -> ir.Operation:
    forms = [form for operand in node.operands if (form := form_of(operand))]
    if len(forms) < len(node.operands):
        return _not_numbers(node.operands, name)
    if isinstance(loop := loop_for(name, forms), str):
        return refusal(node.operands[0], Fault.BAD_CALL, loop)
    computed = ir.Elementwise(name, [as_operand(function, operand, before) for operand in node.operands])
    if not (isinstance(node, ir.BinaryOp) and node.in_place and forms[0].is_array):
        return computed
    result = before.value(computed, elementwise(name, [operand.type for operand in computed.arguments], True))
    before.do(ir.AssignArray(node.left, result, casting="same_kind"))
    return ir.Move(node.left)


def _about_view(node: ir.Operation, view: ir.Operand, ndim: int, before: Inserter) -> ir.Operation:
    def length(axis: int) -> ir.Operand:
        return before.value(ir.intrinsic("strided_dimension", view, ir.Constant(axis)), INT)

    def times(size: ir.Operand, axis: int) -> ir.Operand:
        return before.value(ir.BinaryOp("*", size, length(axis), counts=True), INT)

    match node.opcode:
        case "length":
            return ir.intrinsic("strided_dimension", view, ir.Constant(0))
        case "dimension":
            return ir.intrinsic("strided_dimension", *node.operands)
        case "array_ndim":
            return ir.Move(ir.Constant(ndim))
        case "array_size":
            return ir.Move(functools.reduce(times, range(1, ndim), length(0)))
        case "shape":
            return ir.Build(Tag.TUPLE, list(map(length, range(ndim))))
    return ir.Elementwise("positive", [view])


def _part(function: ir.Function, node: ir.PartOf) -> ir.Operation:
    value, form = node.value, form_of(node.value)
    if not form or form.is_listed:
        return refusal(value, Fault.WHOLE_ARRAY if is_vague(value.type) else Fault.NO_ATTRIBUTE, node.part)
    if form.dtype.is_complex:
        return node
    if node.part == "real":
        return ir.UnaryOp("+", value) if Tag.BOOL in value.type else ir.Move(value)
    if form.is_array:
        return library_call(function, shapes.zeros_like, value)
    return ir.Move(ir.Constant(0.0 if form.dtype.element is Tag.FLOAT else 0))


def _special(function: ir.Function, node: ir.Operation, before: Inserter) -> ir.Operation:
    if name := ufunc_of(node):
        return _ufunc(function, node, name, before)
    match node:
        case ir.AsArray():
            return _as_array(function, node, before)
        case ir.PartOf():
            return _part(function, node)
        case ir.ResultType(values) if all(map(form_of, values)):
            (dtype,) = result_dtype([value.type for value in values])
            return ir.Move(ir.Constant(dtype))
        case ir.ResultType(values):
            return _not_numbers(values, "result_type")
        case ir.AssignArray(value=value):
            return replace(node, value=as_operand(function, value, before))
        case ir.Shape() | ir.Copy() | ir.Intrinsic() if view := form_of(node.operands[0]):
            return _about_view(node, node.operands[0], view.ndim, before)
    return node


def lower_operation(function: ir.Function, node: ir.Node, before: Inserter) -> ir.Node:
    if isinstance(node, ir.Operation) and case_of(node) is not None:
        return _special(function, node, before)
    if isinstance(node, ir.Rearrange | ir.Flatten) and tags_of(node.array.type) - ARRAYS:
        before.do(ir.Require(node.array, ARRAYS, Fault.BAD_CALL, _NO_DIMENSIONS))
    if isinstance(node, ir.Rearrange) and not node.result:
        if is_vague(node.array.type):
            return refusal(node.array, Fault.WHOLE_ARRAY)
        return refusal(
            node.array,
            Fault.BAD_CALL,
            "in a kernel, a shape is a tuple of 1 to 8 ints, or the ints themselves",
        )
    if isinstance(node, _TAKING_VIEWS) or node.opcode in _OPCODES_TAKING_VIEWS:
        return node
    if not any(Tag.VIEW in tags_of(operand.type) for operand in node.operands):
        return node

    def contiguous(operand: ir.Operand) -> ir.Operand:
        if Tag.VIEW not in tags_of(operand.type):
            return operand
        return before.value(library_call(function, shapes.contiguous, operand), frozenset())

    return node.with_operands(contiguous)
