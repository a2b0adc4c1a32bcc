"""Calls that are more than a jump: of classes, and with starred arguments or parameters."""

import enum
from typing import NamedTuple

from epy.compiler import ir
from epy.compiler.frontend.python import displays
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.dispatch.stubs import Context
from epy.compiler.frontend.python.members import class_value, find_member, unsupported_method
from epy.compiler.ir import Constant, Operand
from epy.compiler.layouts import Layout, layout_of
from epy.compiler.stdlib.objects import protocols
from epy.compiler.types import Atom, RecordSite, Site, Type, item_type
from epy.machine.faults import Fault
from epy.machine.values import Tag


def _set_first(initialiser: ir.Function) -> frozenset[str]:
    """The attributes that it always sets before it does anything else with `self`."""
    if not initialiser.parameters or not initialiser.blocks:
        return frozenset()
    own, certain = initialiser.parameters[0].variable, None
    entries, pending = {initialiser.blocks[0]: frozenset[str]()}, [initialiser.blocks[0]]
    while pending:
        known = entries[block := pending.pop()]
        for node in block.nodes:
            is_named = isinstance(node, ir.SetAttribute | ir.GetAttribute) and node.operands == [
                own,
                *node.operands[1:],
            ]
            if isinstance(node, ir.SetAttribute) and is_named and own not in node.value and node.value:
                known |= {node.name}
            elif isinstance(node, ir.Require) or (
                isinstance(node, ir.GetAttribute) and is_named and node.name in known
            ):
                continue
            elif own in (node.dest, *node.operands) or isinstance(node, ir.Return):
                certain = known if certain is None else certain & known
        for successor in block.successors:
            met = (entries[block] if successor is block.handler else known) & entries.get(successor, known)
            if entries.get(successor) != met:
                entries[successor] = met
                pending.append(successor)
    return certain or frozenset()


def _certain_fields(layout: Layout, context: Context) -> frozenset[str] | None:
    if layout.is_library:
        return None
    member = find_member(layout, "__init__")
    assert member
    initialiser = context.host.member_value(member, False, context.wraps, context.node.place)
    context.host.lower_pending()
    names = (
        _set_first(initialiser.value)
        if isinstance(initialiser, Constant) and isinstance(initialiser.value, ir.Function)
        else frozenset()
    )
    has_setter = any((own := find_member(layout, name)) and own.kind == "property" for name in names)
    return (frozenset() if has_setter else names) | (
        {"args"} if issubclass(layout.kind, BaseException) else set()
    )


def _fill_mapping(builder: Builder, record: Operand, arguments: list[Operand], keywords: list[str]) -> None:
    """Its `__init__` cannot take the keywords, as that would need a dict."""
    first = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[first:], strict=True))
    rest = [named.pop("*")] if "*" in named else []
    builder.call_method(record, "__init__", *arguments[:first], *rest, keywords=["*"] * len(rest))
    for name, value in named.items():
        if name == "**":
            builder.call_method(record, "update", value)
        else:
            builder.do(ir.SetItem(value, record, [builder.surroundings.literal(name)]))


def _construct(layout: Layout, call: ir.Call, context: Context) -> ir.Function:
    builder, arguments = context.stub(len(call.arguments))
    if name := unsupported_method(layout):
        builder.do(ir.Refuse(f"classes with {name} are not supported in kernels, and {layout} has it"))
    abstract = sorted(getattr(layout.kind, "__abstractmethods__", ()))
    if abstract:
        builder.fail(
            Fault.BAD_CALL,
            f"Can't instantiate abstract class {layout} with abstract method {', '.join(abstract)}",
        )
    if issubclass(layout.kind, enum.Enum):
        members = builder.call_method(class_value(layout), "__listed__")
        builder.finish(
            builder.call_library(protocols.member_with_value, members, *arguments, keywords=call.keywords)
        )
        return builder.function
    record = builder.op(ir.NewRecord(layout, [], _certain_fields(layout, context)))
    if issubclass(layout.kind, BaseException):
        given = arguments[: len(arguments) - len(call.keywords)]
        rest = dict(zip(call.keywords, arguments[len(given) :], strict=True)).get("*")
        args = builder.op(ir.Build(Tag.TUPLE, given))
        builder.do(ir.SetField(builder.op(ir.BinaryOp("+", args, rest)) if rest else args, record, "args"))
    if issubclass(layout.host, dict):
        _fill_mapping(builder, record, arguments, call.keywords)
    else:
        result = builder.call_method(record, "__init__", *arguments, keywords=call.keywords)
        builder.require(result, [Tag.NONE], Fault.BAD_CALL, "__init__() should return None")
    builder.finish(record)
    return builder.function


class _Arguments(NamedTuple):
    bound: list[Operand]  # one for each parameter that is not starred
    more: list[Operand]  # for *args
    surplus: dict[str, Operand]  # for **kwargs
    wanted: dict[str, tuple[ir.Variable, Operand | None]]  # of the mapping: where each goes, and its default


def _split_arguments(
    callee: ir.Function, given: list[Operand], named: dict[str, Operand], has_mapping: bool
) -> _Arguments:
    """Raises TypeError if they cannot suit."""
    plain = [parameter for parameter in callee.parameters if not parameter.stars]
    starred = {parameter.stars for parameter in callee.parameters}
    count = sum(parameter.by_position for parameter in plain)
    names = {parameter.variable.name for parameter in plain if parameter.by_name}
    surplus = {name: value for name, value in named.items() if name not in names and 2 in starred}
    named = {name: value for name, value in named.items() if name not in surplus}
    given, more = (given[:count], given[count:]) if 1 in starred else (given, [])
    wanted = {
        parameter.variable.name: (ir.Variable(), parameter.default)
        for parameter in plain[len(given) :]
        if has_mapping and parameter.by_name and parameter.variable.name not in named
    }
    named |= {name: variable for name, (variable, _) in wanted.items()}
    return _Arguments(callee.bind([*given, *named.values()], list(named)), more, surplus, wanted)


def _call_with(
    builder: Builder,
    callee: ir.Function,
    given: list[Operand],
    named: dict[str, Operand],
    rest: Operand | None,
    mapping: Operand | None,
) -> None:
    """`rest` has further positional arguments, and `mapping` further named ones."""
    bound, more, surplus, wanted = _split_arguments(callee, given, named, mapping is not None)
    starred = {parameter.stars for parameter in callee.parameters}
    if mapping:
        mapping = builder.call(class_value(layout_of(dict)), [mapping])
        for name, (variable, default) in wanted.items():
            arguments = [mapping, builder.surroundings.literal(name), *filter(None, [default])]
            builder.move(variable, builder.call_library(protocols.named_argument, *arguments))
        if 2 not in starred:
            builder.call_library(protocols.refuse_further_arguments, mapping)
    extra: dict[int, Operand] = {}
    if 1 in starred:
        extra[1] = builder.op(ir.Build(Tag.TUPLE, more)) if more or not rest else rest
        extra[1] = builder.op(ir.BinaryOp("+", extra[1], rest)) if more and rest else extra[1]
    if 2 in starred:
        extra[2] = displays.empty(builder, dict)
        for name, value in surplus.items():
            builder.do(ir.SetItem(value, extra[2], [builder.surroundings.literal(name)]))
        if mapping:
            builder.call_library(protocols.add_arguments, extra[2], mapping)
    arguments = [
        extra[parameter.stars] if parameter.stars else bound.pop(0) for parameter in callee.parameters
    ]
    builder.finish(builder.op(ir.BoundCall(Constant(callee), arguments, [])))


def _lengths(sequence: Type) -> frozenset[int] | None:
    known = [
        len(atom.fields) if isinstance(atom, Site) and atom.fields is not None else None for atom in sequence
    ]
    return None if None in known else frozenset(known)  # type: ignore[arg-type]


def _spread(
    callee: ir.Function, call: ir.Call, lengths: frozenset[int] | None, has_mapping: bool, context: Context
) -> ir.Function:
    builder, arguments = context.stub(len(call.arguments))
    first = len(arguments) - len(call.keywords)
    given, named = arguments[:first], dict(zip(call.keywords, arguments[first:], strict=True))
    sequence, mapping = named.pop("*", None), named.pop("**", None)
    mapping = mapping if has_mapping else None
    if not sequence:
        _call_with(builder, callee, given, named, None, mapping)
        return builder.function
    room = max(sum(p.by_position and not p.stars for p in callee.parameters) - len(given), 0)
    is_open = any(parameter.stars == 1 for parameter in callee.parameters)
    length, problem = (
        builder.op(ir.intrinsic("length", sequence)),
        f"{callee.name}() got too many or too few arguments",
    )
    for count in range(room + 1) if lengths is None else sorted(lengths):
        takes_rest, other = is_open and lengths is None and count == room, ir.BasicBlock()
        builder.test(ir.Compare(">=" if takes_rest else "==", length, Constant(count)), False, other)
        items = [builder.op(ir.GetItem(sequence, [Constant(position)])) for position in range(count)]
        rest = (
            builder.op(ir.Slice(sequence, Constant(count), Constant(None), Constant(None)))
            if takes_rest
            else None
        )
        try:
            _call_with(builder, callee, [*given, *items], named, rest, mapping)
        except TypeError as mismatch:
            builder.fail(Fault.BAD_CALL, str(mismatch))
        builder.start(other)
    builder.fail(Fault.BAD_CALL, problem)
    return builder.function


def _is_empty_dict(atom: Atom) -> bool:
    is_dict = isinstance(atom, RecordSite) and atom.layout.host is dict
    return (
        is_dict and isinstance(atom, RecordSite) and not item_type(atom.attributes.get("_keys", frozenset()))
    )


def adapter(callee: ir.Function, call: ir.Call, context: Context) -> ir.Function | None:
    if callee.makes:
        layout = callee.makes
        return context.once(callee, lambda: _construct(layout, call, context))
    if callee.is_marker:
        raise TypeError(f"'{callee.name}' is not callable")
    if isinstance(call, ir.BoundCall) or not (
        {"*", "**"} & set(call.keywords) or any(p.stars for p in callee.parameters)
    ):
        return None
    types = dict(zip(reversed(call.keywords), map(context.type, reversed(call.arguments)), strict=False))
    lengths = _lengths(types["*"]) if "*" in types else None
    has_mapping = any(not _is_empty_dict(atom) for atom in types.get("**", ()))
    if "*" not in types:  # so that a mismatch is raised before anything is made
        _split_arguments(
            callee,
            call.arguments[: len(call.arguments) - len(call.keywords)],
            {name: Constant(None) for name in call.keywords if name != "**"},
            has_mapping,
        )
    return context.once(
        (callee, lengths, has_mapping), lambda: _spread(callee, call, lengths, has_mapping, context)
    )
