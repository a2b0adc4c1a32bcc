"""Operators, subscripts, loops and text, where an operand may be a record."""

import enum
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from epy.compiler import ir
from epy.compiler.bounded_text import interpolated
from epy.compiler.descriptions import (
    ANYTHING,
    MAX_DESCRIBED_DEPTH,
    Container,
    Description,
    GroupField,
    RecordGroup,
)
from epy.compiler.frontend.python.dispatch.stubs import Context, Steps, Test
from epy.compiler.frontend.python.members import defines
from epy.compiler.frontend.python.special_methods import binary_operator, comparison, unary_operator
from epy.compiler.layouts import Layout, is_plain_class, layout_of
from epy.compiler.request import Request
from epy.compiler.stdlib.objects import protocols, showing
from epy.compiler.types import (
    DOUBLE,
    LONG,
    NUMPY_COMPLEX,
    NUMPY_SCALARS,
    RecordSite,
    Type,
    reachable,
    records_of,
    sites_of,
    tags_of,
    union,
    with_tags,
)
from epy.compiler.width import is_64_bit
from epy.machine.faults import Fault
from epy.machine.values import HOST_TYPES, RECORDS, Tag

_ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__")
_ITERABLES = {"iterator": protocols.iterable, "items": protocols.items_of, "reversible": protocols.reversible}
_SHOWING = {
    "str": showing.for_str,
    "repr": showing.for_repr,
    "any": showing.for_any,
    "items": showing.for_items,
}
# These take any value at all, as they are.
_INDIFFERENT = (
    ir.Move, ir.Release, ir.Build, ir.Fill, ir.Append, ir.Return, ir.HasTag, ir.HasLayout, ir.HasForm,
    ir.NumpyScalar, ir.NewRecord, ir.Send, ir.SendReceive, ir.Broadcast, ir.GatherScalars, ir.Catch,
    ir.ChannelPut,
)  # fmt: skip
_FORMAT = Request("value", lambda pair: interpolated(*pair), frozenset([Tag.STR]), shows=("", "any"))
_COPYING_METHODS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
_FROM_THE_HOST = {fault.exception for fault in Fault} | {Exception, KeyError, UnicodeError}


def _layouts(*types: Type) -> set[Layout]:
    return {record.layout for type_ in types for record in records_of(type_)}


def _any_defines(type_: Type, *names: str) -> bool:
    return any(defines(name, layout) for layout in _layouts(type_) for name in names)


def _is_enum(atom: object) -> bool:
    return isinstance(atom, ir.Function) and atom.makes is not None and issubclass(atom.makes.kind, enum.Enum)


def _with_items(context: Context, field: str) -> ir.Replacement:
    """The node, with a sequence of that operand's items in its place."""

    def make(steps: Steps) -> None:
        items = steps.value(ir.AsIterable(getattr(context.node, field), "items"))
        steps.result(replace(context.node, **{field: items}))  # type: ignore[type-var, arg-type]

    return context.steps("items", make)


@functools.singledispatch
def replacement(node: ir.Node, context: Context) -> ir.Replacement | None:
    """Any other node has no meaning for a record. If it can meet nothing else, that is refused at once."""
    if isinstance(node, _INDIFFERENT):
        return None
    for type_ in map(context.type, node.operands):
        if type_ and all(isinstance(atom, RecordSite) for atom in type_):
            message = f"in a kernel, this is not supported for {min(map(repr, _layouts(type_)))} objects"
            return context.steps(message, lambda steps: steps.do(ir.Refuse(message)))  # noqa: B023
    return None


@replacement.register
def _require(node: ir.Require, context: Context) -> ir.Replacement | None:
    if node.tags >= RECORDS or not node.tags or node.fault is Fault.NOT_A_NUMBER:
        return None
    return replacement.dispatch(object)(node, context)


# Records themselves


@replacement.register(ir.GetField)
@replacement.register(ir.SetField)
def _field(node: ir.GetField | ir.SetField, context: Context) -> ir.Replacement | None:
    offsets = {layout: layout.offset_of(node.name) for layout in _layouts(context.type(node.record))}
    if len(distinct := sorted(set(offsets.values()))) < 2:
        return None
    groups = [frozenset(layout for layout in offsets if offsets[layout] == own) for own in distinct[1:]]
    tests = [functools.partial(ir.HasLayout, test=group.__contains__) for group in groups]
    return context.split(tuple(groups), lambda own: own.record, tests)


def _duplicate(node: ir.Duplicate, layout: Layout, context: Context) -> ir.Replacement:
    names = sorted({name for record in records_of(context.type(node.owner)) for name in record.attributes})

    def make(steps: Steps) -> None:
        if layout.is_library or any(defines(name, layout) for name in _COPYING_METHODS):
            return steps.do(ir.Refuse(f"in a kernel, copy.copy() takes no {layout} without __copy__"))
        made = steps.value(ir.NewRecord(layout, [node.owner]))
        for name in names:
            steps.do(ir.SetField(steps.value(ir.GetField(node.owner, name)), made, name))
        steps.result(ir.Move(made))

    return context.steps((layout, *names), make)


@replacement.register
def _another(node: ir.Another, context: Context) -> ir.Replacement:
    first, *rest = sorted(_layouts(context.type(node.owner)), key=lambda layout: layout.number)
    if rest:
        tests = [functools.partial(ir.HasLayout, test=frozenset([own]).__contains__) for own in rest]
        return context.split(tuple(rest), lambda own: own.owner, tests)
    if isinstance(node, ir.Duplicate):
        return _duplicate(node, first, context)
    return context.steps(first, lambda steps: steps.result(ir.NewRecord(first, [node.owner])))


@replacement.register
def _class_of(node: ir.ClassOf, context: Context) -> ir.Replacement:
    owner = context.type(node.owner)
    tags = tags_of(owner - frozenset(records_of(owner)))
    if not tags <= HOST_TYPES.keys() or owner & NUMPY_SCALARS - {Tag.UINT} or owner & {NUMPY_COMPLEX}:
        message = "in a kernel, type() takes no function, no element of an array and no value of unknown type"
        return context.steps("refused", lambda steps: steps.do(ir.Refuse(message)))
    layouts = sorted(_layouts(owner), key=lambda layout: layout.number)
    kinds = [*(HOST_TYPES[tag] for tag in sorted(tags)), *(layout.host for layout in layouts)]
    if len(set(kinds)) == 1:
        return context.steps(
            kinds[0],
            lambda steps: steps.result(
                ir.Move(context.host.class_named(kinds[0], context.wraps, node.place))
            ),
        )
    tests: list[Test] = [functools.partial(ir.HasTag, tags=frozenset([tag])) for tag in sorted(tags)]
    tests += [functools.partial(ir.HasLayout, test=frozenset([layout]).__contains__) for layout in layouts]
    return context.split((*tags, *layouts), lambda own: own.owner, tests[:-1])


@replacement.register
def _late_call(node: ir.LateCall, context: Context) -> ir.Replacement:
    return context.call(node.function, *node.arguments)


@replacement.register
def _call(node: ir.Call, context: Context) -> ir.Replacement | None:
    callee = context.type(node.callee)
    if not _layouts(callee):
        return None
    if with_tags(callee, RECORDS) != callee:
        return context.split("some", lambda own: own.callee, [functools.partial(ir.HasTag, tags=RECORDS)])
    if not _any_defines(callee, "__call__"):
        return context.call(protocols.not_callable, node.callee)
    method = ir.CallMethod(node.callee, "__call__", node.arguments, node.keywords)
    return context.steps("all", lambda steps: steps.result(method))


# Subscripts and loops


def _special(
    context: Context, name: str, function: Callable[..., Any], owner: ir.Operand, *arguments: ir.Operand
) -> ir.Replacement:
    """The method itself where every value has it, and else the library's function."""
    type_ = context.type(owner)
    if with_tags(type_, RECORDS) == type_ and all(defines(name, layout) for layout in _layouts(type_)):
        return context.steps(
            name, lambda steps: steps.result(ir.CallMethod(owner, name, list(arguments), []))
        )
    return context.call(function, owner, *arguments)


def _subscript(
    node: ir.GetItem | ir.SetItem, context: Context, function: Callable[..., Any]
) -> ir.Replacement | None:
    container, (first, *rest) = context.type(node.container), node.indexes
    stored = [node.value] if isinstance(node, ir.SetItem) else []
    if (
        rest
        and node.chained
        and _layouts(container, ir.after_indexes(container, [first], True), *_inside(container, rest))
    ):

        def one_by_one(steps: Steps) -> None:
            row = steps.value(ir.GetItem(node.container, [first]))
            steps.result(replace(node, container=row, indexes=rest))

        return context.steps("chained", one_by_one)
    if not _layouts(container):
        is_meaningless = any(_layouts(context.type(index)) for index in node.indexes)
        if is_meaningless and not rest:
            by_record = protocols.set_by_record if stored else protocols.get_by_record
            return context.call(by_record, node.container, first, *stored)
        return (
            replacement.dispatch(object)(ir.intrinsic("length", *node.indexes), context)
            if is_meaningless
            else None
        )
    if not rest:
        return _special(
            context, "__setitem__" if stored else "__getitem__", function, node.container, first, *stored
        )
    if with_tags(container, RECORDS) != container:
        return context.split("some", lambda own: own.container, [functools.partial(ir.HasTag, tags=RECORDS)])

    def by_tuple(steps: Steps) -> None:
        steps.result(
            steps.library_call(
                function, node.container, steps.value(ir.Build(Tag.TUPLE, node.indexes)), *stored
            )
        )

    return context.steps("tuple", by_tuple)


def _inside(container: Type, rest: list[ir.Operand]) -> list[Type]:
    return [reachable(container)] if len(rest) > 1 else []


@replacement.register
def _get_item(node: ir.GetItem, context: Context) -> ir.Replacement | None:
    if any(map(_is_enum, context.type(node.container))):
        return context.call(protocols.member_named, node.container, *node.indexes)
    return _subscript(node, context, protocols.get_item)


@replacement.register
def _set_item(node: ir.SetItem, context: Context) -> ir.Replacement | None:
    return _subscript(node, context, protocols.set_item)


@replacement.register
def _slice(node: ir.Slice, context: Context) -> ir.Replacement | None:
    return (
        context.call(protocols.get_slice, *node.operands) if _layouts(context.type(node.container)) else None
    )


@replacement.register(ir.Extend)
@replacement.register(ir.Reserve)
def _extend(node: ir.Extend | ir.Reserve, context: Context) -> ir.Replacement | None:
    return _with_items(context, "sequence") if _layouts(context.type(node.sequence)) else None


@replacement.register
def _as_array(node: ir.AsArray, context: Context) -> ir.Replacement | None:
    inside = reachable(context.type(node.value))
    if not _layouts(inside):
        return None
    if all(issubclass(layout.kind, tuple) for layout in _layouts(inside)):

        def make(steps: Steps) -> None:
            steps.result(
                replace(node, value=steps.value(steps.library_call(protocols.without_names, node.value)))
            )

        return context.steps("tuples", make)
    return context.steps(
        "objects", lambda steps: steps.do(ir.Refuse("an array cannot hold objects in a kernel"))
    )


@replacement.register
def _intrinsic(node: ir.Intrinsic, context: Context) -> ir.Replacement | None:
    if node.opcode == "length" and any(map(_is_enum, context.type(node.arguments[0]))):
        return context.call(protocols.member_count, *node.arguments)
    if node.opcode == "length" and _layouts(context.type(node.arguments[0])):
        return _special(context, "__len__", protocols.length, *node.arguments)
    return replacement.dispatch(object)(node, context)


@replacement.register
def _as_iterable(node: ir.AsIterable, context: Context) -> ir.Replacement:
    owner = context.type(node.owner)
    if owner and all(map(_is_enum, owner)):
        return context.steps(
            "members", lambda steps: steps.result(ir.CallMethod(node.owner, "__listed__", [], []))
        )
    if _layouts(owner):
        return context.call(_ITERABLES[node.use], node.owner)
    return context.steps(
        "plain", lambda steps: None if node.dest is node.owner else steps.result(ir.Move(node.owner))
    )


@replacement.register
def _next_item(node: ir.NextItem, context: Context) -> ir.Replacement | None:
    sequence = context.type(node.sequence)
    if not _layouts(sequence):
        return None
    is_mixed = with_tags(sequence, RECORDS) != sequence

    def make(steps: Steps) -> None:
        if is_mixed:
            item = steps.value(steps.library_call(protocols.advance, node.sequence, node.position))
            steps.do(ir.BinaryOp("+", node.position, ir.Constant(1)), node.position)
        else:
            item = steps.value(ir.CallMethod(node.sequence, "__step__", [], []))
        steps.test(ir.HasTag(item, frozenset(Tag) - {Tag.UNBOUND}))
        steps.if_true.append(ir.Move(item).at(node.place, node.dest))

    return context.steps(is_mixed, make)


# Operators


@replacement.register
def _binary(node: ir.BinaryOp, context: Context) -> ir.Replacement | None:
    left, right = context.type(node.left), context.type(node.right)
    if node.symbol == "%" and left == {Tag.STR} and any(map(_shows_itself, _layouts(reachable(right)))):
        return context.steps("text", lambda steps: steps.result(ir.AskHost(_FORMAT, [node.left, node.right])))
    if not _layouts(left, right) or (node.symbol == "%" and left == {Tag.STR}):
        return None
    return context.call(binary_operator(node.symbol, node.in_place), node.left, node.right)


@replacement.register
def _unary(node: ir.UnaryOp, context: Context) -> ir.Replacement | None:
    return (
        context.call(unary_operator(node.symbol), node.value) if _layouts(context.type(node.value)) else None
    )


@replacement.register
def _convert(node: ir.Convert, context: Context) -> ir.Replacement | None:
    if not _layouts(context.type(node.value)):
        return None
    return context.call(unary_operator({"uint": "int"}.get(node.to, node.to)), node.value)


@replacement.register
def _truth(node: ir.Truth, context: Context) -> ir.Replacement | None:
    return (
        context.call(protocols.truth, node.value)
        if _any_defines(context.type(node.value), "__bool__", "__len__")
        else None
    )


@replacement.register
def _is(node: ir.Is, context: Context) -> ir.Replacement | None:
    """Each copy of an enum's member is that member."""
    sides = [_layouts(context.type(operand)) for operand in node.operands]
    if any(issubclass(layout.kind, enum.Enum) for layout in sides[0] & sides[1]):
        return context.call(protocols.is_same, node.left, node.right)
    return None


@replacement.register(ir.Compare)
@replacement.register(ir.Compared)
def _compare(node: ir.Compare | ir.Compared, context: Context) -> ir.Replacement | None:
    left, right = context.type(node.left), context.type(node.right)
    is_equality = node.symbol in ("==", "!=")
    names = ("__eq__", "__ne__", *(() if is_equality else _ORDERINGS))
    inside = [
        union(site.items for site in sites_of(side) if not isinstance(site, RecordSite))
        for side in (left, right)
    ]
    is_deep = all(inside) and _any_defines(reachable(union(inside)), *names)
    is_special = _any_defines(left | right, *names) or (not is_equality and _layouts(left, right))
    if is_deep or is_special or isinstance(node, ir.Compared):
        return context.call(comparison(node.symbol), node.left, node.right)
    return None


# The host


def _shows_itself(layout: Layout) -> bool:
    """Whether only the core can make its text."""
    return defines("__str__own__", layout) or defines("__repr__own__", layout)


@replacement.register
def _ask_host(node: ir.AskHost, context: Context) -> ir.Replacement | None:
    shown = [
        (argument, _SHOWING[how])
        for argument, how in zip(node.arguments, node.request.shows, strict=False)
        if how in _SHOWING and any(map(_shows_itself, _layouts(reachable(context.type(argument)))))
    ]
    if not shown:
        return None

    def make(steps: Steps) -> None:
        for argument, prepare in shown:
            steps.value(steps.library_call(prepare, argument))
        steps.result(ir.AskHost(replace(node.request, shows=()), node.arguments))

    return context.steps(tuple(shown), make)


def _plain(value: object, depth: int) -> object:
    """As a value whose type no kernel need foresee. An object becomes its text."""
    if type(value) in (list, tuple) and isinstance(value, list | tuple) and depth:
        return type(value)(_plain(item, depth - 1) for item in value)
    return value if value is None or isinstance(value, int | float | str | bytes | range) else repr(value)


def _described(kinds: frozenset[type]) -> Description:
    parts: set[Any] = set()
    wide = {LONG, DOUBLE} if is_64_bit() else set()
    for layout in map(layout_of, kinds):
        layout.offset_of("args")
        parts.add(group := RecordGroup(layout, layout.size, ()))
        for name in list(layout.offsets):
            holds = Container(Tag.TUPLE, ANYTHING | wide) if name == "args" else Tag.UNBOUND
            parts.add(GroupField(group, name, frozenset([holds])))
    return frozenset(parts)


@replacement.register
def _caught(node: ir.CaughtOnHost, context: Context) -> ir.Replacement:
    known = frozenset(
        filter(is_plain_class, _FROM_THE_HOST | context.host.raised_classes | set(node.classes))
    )
    kinds = frozenset(kind for kind in known if issubclass(kind, node.classes))

    depth = 0 if is_64_bit() else MAX_DESCRIBED_DEPTH - 2  # wide numbers must be foreseen

    def nearest(values: Any) -> BaseException:
        (error,) = values
        kind: Any = next(base for base in type(error).__mro__ if base in kinds)
        made: BaseException = kind.__new__(kind)
        made.args = tuple(_plain(arg, depth) for arg in error.args) if kind is type(error) else (str(error),)
        return made

    def make(steps: Steps) -> None:
        if kinds:
            steps.result(ir.AskHost(Request("caught", nearest, _described(kinds)), [node.ticket]))
        else:
            steps.do(ir.Require(node.ticket, frozenset(), Fault.UNREACHABLE))

    return context.steps((kinds, sum(layout_of(kind).size for kind in kinds)), make)
