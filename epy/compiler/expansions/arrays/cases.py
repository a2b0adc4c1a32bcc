"""Which nodes need more than the instructions for lists and contiguous arrays, and what their code then depends on."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from epy.compiler import ir
from epy.compiler.descriptions import SHORT_SCALARS
from epy.compiler.numpy_rules.forms import Form, forms_of, promoted
from epy.compiler.numpy_rules.subscripts import Entry, Part, Selection, as_entry, select
from epy.compiler.numpy_rules.ufuncs import BINARY, UNARY, loop_for
from epy.compiler.types import NOTHING, WIDE
from epy.machine.dtypes import COMPLEX64
from epy.machine.faults import Fault

FormOf = Callable[[ir.Operand], Form | None]
ABOUT_SHAPES = ("length", "dimension", "array_size", "array_ndim")


def form_of(operand: ir.Operand) -> Form | None:
    """Its first, which stands for all once the node has been dispatched."""
    return next(iter(forms_of(operand.type)), None)


def refusal(operand: ir.Operand, fault: Fault, message: str = "") -> ir.Operation:
    return ir.Require(operand, frozenset(), fault, message)


class SubscriptUse(NamedTuple):
    """Any of the nodes that read or assign a subscript."""

    array: ir.Operand
    parts: list[Part]
    bounds: list[ir.Operand]
    value: ir.Operand | None = None

    def entries(self, form_of: FormOf) -> list[Entry]:
        bounds = zip(self.parts, ir.bounds_by_part(self.parts, self.bounds), strict=True)
        return [as_entry(form_of(own[0])) if part == "index" else part for part, own in bounds]

    def selection(self, form_of: FormOf) -> Selection | str | None:
        array = form_of(self.array)
        return select(array, self.entries(form_of)) if array and array.is_array else None


def access_in(node: ir.Node) -> SubscriptUse | None:
    match node:
        case ir.GetItem() | ir.SetItem() if len(node.indexes) == 1 or not node.chained:
            value = node.value if isinstance(node, ir.SetItem) else None
            return SubscriptUse(node.container, ["index"] * len(node.indexes), node.indexes, value)
        case ir.Slice(container, start, stop, step):
            return SubscriptUse(container, [ir.slice_part(start, stop, step)], [start, stop, step])
        case ir.Subscript(array, parts, bounds):
            return SubscriptUse(array, parts, bounds)
        case ir.SetSubscript(value, array, parts, bounds):
            return SubscriptUse(array, parts, bounds, value)
    return None


def ufunc_of(node: ir.Node) -> str | None:
    match node:
        case ir.BinaryOp(symbol):
            return BINARY.get(symbol)
        case ir.UnaryOp(symbol):
            return UNARY[symbol]
    return node.name if isinstance(node, ir.Elementwise) else None


def is_plain_assignment(array: Form, ndim: int, value: Form | None) -> bool:
    """Whether the instruction `assign_array` can give the value to `ndim` axes of a contiguous array."""
    if array.dtype is COMPLEX64 or (value and value.dtype is COMPLEX64 and value.ndim):
        return False
    if array.dtype.is_wide or (value and value.dtype.is_wide):
        return False
    if value is None or not value.ndim:
        return True
    if (
        value.is_array
        and value.dtype is not array.dtype
        and SHORT_SCALARS.keys() & {value.dtype, array.dtype}
    ):
        return False  # the instruction would refuse what must wrap
    return value.ndim == ndim and not value.strided and (ndim == 1 or not value.is_listed)


def _is_special(node: ir.Node, form_of: FormOf) -> bool:
    forms = list(map(form_of, node.operands))
    if access := access_in(node):
        found, array = access.selection(form_of), form_of(access.array)
        if isinstance(node, ir.Subscript | ir.SetSubscript):
            return True
        if array is None or found is None:
            return False
        if array.strided or any(isinstance(entry, Form) for entry in access.entries(form_of)):
            return True
        if isinstance(found, str):
            return False
        if not found.ndim:
            return array.dtype.width > 4 or bool(access.value and access.value.type & WIDE)
        return found.strided or bool(
            access.value and not is_plain_assignment(array, found.ndim, form_of(access.value))
        )
    match node:
        case ir.BinaryOp() | ir.UnaryOp():
            return bool(ufunc_of(node)) and all(forms) and any(form and form.is_array for form in forms)
        case ir.AssignArray(target, value, mask, casting):
            array = form_of(target)
            return bool(
                array
                and (
                    array.strided
                    or mask
                    or casting
                    or not is_plain_assignment(array, array.ndim, form_of(value))
                )
            )
        case ir.Shape() | ir.Copy() | ir.Intrinsic() if (
            not isinstance(node, ir.Intrinsic) or node.opcode in ABOUT_SHAPES
        ):
            return bool(forms[0] and forms[0].strided)
    return isinstance(node, ir.Elementwise | ir.AsArray | ir.ResultType | ir.PartOf)


def case_of(node: ir.Node, form_of: FormOf = form_of) -> Hashable:
    """None if the node is fine as it is. Otherwise, forms that have the same case can share code."""
    if any(operand.type == NOTHING for operand in node.operands) or not _is_special(node, form_of):
        return None
    forms = list(map(form_of, node.operands))
    known = [form for form in forms if form]
    if isinstance(node, ir.ResultType):
        return len(known) == len(forms) and promoted(known)
    if isinstance(node, ir.PartOf):
        return bool(known) and (known[0].dtype, known[0].is_array, known[0].is_listed)
    if name := ufunc_of(node):
        shapes = tuple(form._replace(strided=False) if form.ndim else None for form in known)
        return len(known) == len(forms) and (shapes, loop_for(name, known))
    return tuple(
        form if form and form.ndim else isinstance(node, ir.AsArray) and bool(form) for form in forms
    )
