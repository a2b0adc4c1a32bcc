"""Subscripts of arrays: views, and the loops that gather and scatter for masks and arrays of indexes."""

from dataclasses import replace

from epy.compiler import ir
from epy.compiler.expansions.arrays.cases import SubscriptUse, access_in, case_of, form_of, refusal
from epy.compiler.expansions.arrays.loops import nest
from epy.compiler.expansions.arrays.operators import as_operand
from epy.compiler.expansions.calls import generated_call, library_call
from epy.compiler.inference import arrays
from epy.compiler.numpy_rules.forms import Form, forms_of
from epy.compiler.numpy_rules.subscripts import Entry, Part, Selection, axes_taken, fields_of_index
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.stdlib import wide
from epy.compiler.types import INT, NOTHING, WIDE, Type, arrays_of, tags_of
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import BOOL_, COMPLEX64, FLOAT32, FLOAT64, INT64, UINT32, UINT64, DType
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, NUMBER_TAGS, Tag

_CONVERSIONS: dict[DType, ir.Conversion] = {
    FLOAT64: "float",
    INT64: "int64",
    UINT64: "uint64",
    FLOAT32: "float32",
    UINT32: "uint",
}
_OMITTED: list[ir.Operand] = [ir.Constant(None)] * 3


def _after(container: Type, index: ir.Operand) -> Type:
    if arrays.may_be_index_array(index.type):
        return arrays.item(container, [index.type], True, True)
    return ir.after_indexes(container, [index], True)


def _needs_steps(container: Type, indexes: list[ir.Operand]) -> bool:
    for index in indexes:
        is_by_array = arrays.may_be_index_array(index.type)
        if any(a.strided or a.dtype is COMPLEX64 or is_by_array or is_64_bit() for a in arrays_of(container)):
            return True
        container = _after(container, index)
    return False


def unchain(node: ir.Operation, before: Inserter) -> ir.Operation:
    """Takes `a[i][j]` apart where a step has no plain instruction, and `a[t]` for a tuple to `a[t[0], t[1]]`."""
    if not isinstance(node, ir.GetItem | ir.SetItem):
        return node
    while node.chained and node.indexes[1:] and _needs_steps(node.container.type, node.indexes):
        forms, first = forms_of(node.container.type), node.indexes[0]
        are_ints = not any(arrays.may_be_index_array(index.type) for index in node.indexes)
        if are_ints and all(form and form.is_array and form.ndim >= len(node.indexes) for form in forms):
            return replace(node, chained=False)
        row = before.value(ir.GetItem(node.container, [first]), _after(node.container.type, first))
        node = replace(node, container=row, indexes=node.indexes[1:])
    index, *others = node.indexes
    if others or Tag.TUPLE not in tags_of(index.type) or not arrays.may_be_index_array(index.type):
        return node
    if not tags_of(node.container.type) & ARRAYS:
        return node
    if not (fields := fields_of_index(index.type)):
        return refusal(
            index, Fault.BAD_INDEX, "in a kernel, a tuple that is a subscript must have a fixed length"
        )
    items: list[ir.Operand] = [
        before.value(ir.GetItem(index, [ir.Constant(n)]), own) for n, own in enumerate(fields)
    ]
    return replace(node, indexes=items, chained=len(items) == 1)


def _spelt_bounds(access: SubscriptUse, found: Selection, ndim: int) -> list[list[ir.Operand]]:
    """In step with the selection's entries."""
    left = ndim - sum(map(axes_taken, access.entries(form_of)))
    spelt: list[list[ir.Operand]] = []
    for part, own in zip(access.parts, ir.bounds_by_part(access.parts, access.bounds), strict=True):
        spelt += [_OMITTED] * left if part == "..." else [own]
    return spelt[: len(found.entries)]


def _view(
    array: ir.Operand, parts: list[Part], bounds: list[list[ir.Operand]], before: Inserter
) -> ir.Subscript:
    def checked(part: Part, bound: ir.Operand) -> ir.Operand:
        # To the instruction, None is a new axis.
        is_doubtful = part == "index" and Tag.NONE in bound.type
        return before.value(ir.Convert("index", bound), INT) if is_doubtful else bound

    return ir.Subscript(
        array, parts, [checked(part, b) for part, own in zip(parts, bounds, strict=True) for b in own]
    )


def _held(view: ir.Subscript, before: Inserter) -> ir.Operand:
    if all(part == "all" for part in view.parts):
        return view.array
    return before.value(view, arrays.subscript(view, lambda operand: operand.type, True))


def _gathering(entries: list[Entry], ndim: int, stores: Form | None, is_in_place: bool) -> str:
    """The source of a function of the array, each mask or array of indexes, and the value if it `stores` one.

    `entries` are the array's axes: "all", or a form. The indexes' own axes go where they stand if `is_in_place`.
    """
    names, lines, axis = ["a"], [], 0
    indexes: dict[int, int] = {}  # the number of dimensions of each, by the axis that it is for
    for entry in entries:
        if isinstance(entry, Form):
            names.append(name := f"given{axis}")
            axes = range(axis, axis + axes_taken(entry))
            indexes |= {own: 1 if entry.dtype is BOOL_ else entry.ndim for own in axes}
            if entry.dtype is BOOL_:
                lines += [f"check_mask({name}.shape[{own - axis}], a.shape[{own}])" for own in axes]
                lines.append(f"{''.join(f'at{own}, ' for own in axes)}= np.nonzero({name})")
            else:  # a store must not change them
                lines.append(f"at{axis} = {name}{'.copy()' if stores else ''}")
        axis += axes_taken(entry)
    like = f"at{min(indexes)}"
    if len(indexes) > 1:
        lines.append(f"like = core.new_broadcast(np.uint8, {', '.join(f'at{own}' for own in indexes)})")
        lines += [f"at{own} = core.stretch(at{own}, like)" for own in indexes]
        like = "like"
    picked = {f"j{n}": f"{like}.shape[{n}]" for n in range(max(indexes.values()))}
    kept = [(f"i{own}", f"a.shape[{own}]") for own in range(ndim) if own not in indexes]
    place = min(indexes) if is_in_place else 0
    loops = dict([*kept[:place], *picked.items(), *kept[place:]])
    element = ", ".join(
        f"at{own}[{', '.join(picked)}]" if own in indexes else f"i{own}" for own in range(ndim)
    )
    out = f"out[{', '.join(loops)}]"
    if not stores or stores.ndim:
        lines.append(f"out = np.empty(({', '.join(loops.values())},), a.dtype)")
    if not stores:
        lines += [*nest(loops, [f"{out} = a[{element}]"]), "return out"]
    elif stores.ndim:
        filling = "core.assign_converting(out, value)" if stores.is_array else "out[...] = value"
        lines += [filling, *nest(loops, [f"a[{element}] = {out}"])]
    else:
        lines += nest(loops, [f"a[{element}] = value"])
    return "\n ".join([f"def subscript({', '.join(names + ['value'] * bool(stores))}):", *lines])


def _by_arrays(
    function: ir.Function, access: SubscriptUse, found: Selection, ndim: int, before: Inserter
) -> ir.Operation:
    entries, bounds = found.entries, _spelt_bounds(access, found, ndim)
    given = [
        as_operand(function, own[0], before)
        for e, own in zip(entries, bounds, strict=True)
        if isinstance(e, Form)
    ]
    stores = (form_of(access.value) or Form(BOOL_, 0)) if access.value else None
    first = entries[0]
    is_whole_mask = isinstance(first, Form) and (first.dtype, first.ndim, len(entries)) == (BOOL_, ndim, 1)
    if access.value and stores and not stores.ndim and is_whole_mask:
        return ir.AssignArray(access.array, access.value, given)
    parts: list[Part] = []
    rest: list[list[ir.Operand]] = []
    for entry, own in zip(entries, bounds, strict=True):
        parts += ["all"] * axes_taken(entry) if isinstance(entry, Form) else [entry]
        rest += [_OMITTED] * axes_taken(entry) if isinstance(entry, Form) else [own]
    view = _held(_view(access.array, parts, rest, before), before)
    # Beside an array, an int counts as one too.
    places = [
        n for n, entry in enumerate(access.entries(form_of)) if isinstance(entry, Form) or entry == "index"
    ]
    axes: list[Entry] = [entry if isinstance(entry, Form) else "all" for entry in entries if entry != "index"]
    ndim += entries.count("new") - entries.count("index")
    text = _gathering(axes, ndim, stores, places[-1] - places[0] < len(places))
    return generated_call(function, text, view, *given, *filter(None, [access.value]))


def _by_parts(access: SubscriptUse, indexes: list[ir.Operand], before: Inserter) -> ir.Operation:
    """Reads or stores an element of a complex array."""
    if not access.value:
        parts = (before.value(ir.GetPart(access.array, indexes, part), NOTHING) for part in ir.PARTS)
        return ir.NumpyScalar(before.value(ir.MakeComplex(*parts), NOTHING), [])
    before.do(ir.Require(access.value, NUMBER_TAGS, Fault.NOT_A_NUMBER))
    number = before.value(ir.Move(access.value), NOTHING)  # without a type until it can be dispatched on
    real, imag = [
        before.value(ir.Convert("float", before.value(ir.PartOf(number, part), NOTHING)), NOTHING)
        for part in ir.PARTS
    ]
    before.do(ir.SetPart(real, access.array, indexes, "real"))
    return ir.SetPart(imag, access.array, indexes, "imag")


def _as_element(function: ir.Function, value: ir.Operand, dtype: DType, before: Inserter) -> ir.Operand:
    """For a wide number, or a wide array. An instruction takes care of the narrower integers' bounds."""
    if dtype is BOOL_:
        return before.value(library_call(function, wide.as_flag, value), NOTHING)
    return before.value(ir.Convert(_CONVERSIONS.get(dtype, "int32"), value), NOTHING)


def lower_subscript(function: ir.Function, node: ir.Operation, before: Inserter) -> ir.Operation | None:
    access = access_in(node)
    if not access:
        return node
    found, array = access.selection(form_of), form_of(access.array)
    is_special = case_of(node) is not None
    if not is_special:
        # A row that is assigned an expression may as well be the place where that is worked out.
        is_expression = isinstance(access.value, ir.Variable) and not access.value.name
        is_clear = access.value and all(len(forms_of(o.type)) == 1 for o in (access.array, access.value))
        value = form_of(access.value) if access.value and is_expression and is_clear else None
        if not (value and value.is_array and isinstance(found, Selection) and found.is_view):
            return node
    if not array or found is None:
        return refusal(access.array, Fault.WHOLE_ARRAY)
    if isinstance(found, str):
        return refusal(access.array, Fault.BAD_INDEX, found)
    if found.ndim and not found.is_view:
        return _by_arrays(function, access, found, array.ndim, before)
    bounds = _spelt_bounds(access, found, array.ndim)
    if not found.ndim:
        indexes = [own[0] for own in bounds]
        if array.dtype.is_complex:
            return _by_parts(access, indexes, before)
        if access.value and (array.dtype.is_wide or access.value.type & WIDE):
            element = _as_element(function, access.value, array.dtype, before)
            if array.dtype.is_wide:
                return ir.SetElement(element, access.array, indexes)
            return ir.SetItem(element, access.array, indexes, len(indexes) == 1)
        if array.dtype.is_wide:
            return ir.GetElement(access.array, indexes)
        if isinstance(node, ir.GetItem | ir.SetItem):
            return node
        if access.value:
            return ir.SetItem(access.value, access.array, indexes, len(indexes) == 1)
        return ir.GetItem(access.array, indexes, len(indexes) == 1)
    parts = [entry for entry in found.entries if isinstance(entry, str)]
    if isinstance(node, ir.SetItem | ir.SetSubscript) and node.updates:
        return None
    if (
        isinstance(node, ir.Subscript)
        and parts == node.parts
        and not any(Tag.NONE in own[0].type for own in bounds if len(own) == 1)
    ):
        return node
    view = _view(access.array, parts, bounds, before)
    if not access.value:
        return view
    if is_special:
        return ir.AssignArray(_held(view, before), access.value)
    row = ir.GetItem(access.array, access.bounds, len(access.bounds) == 1)
    return ir.AssignArray(before.value(row, arrays.subscript(view, lambda o: o.type, True)), access.value)
