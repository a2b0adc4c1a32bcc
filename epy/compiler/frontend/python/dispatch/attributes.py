"""Reading, setting and calling attributes."""

import ast
import functools
from collections.abc import Hashable
from dataclasses import replace
from types import FunctionType
from typing import Any, NamedTuple

from epy.compiler import ir
from epy.compiler.frontend.python import methods, table, text
from epy.compiler.frontend.python.builder import BOUND, Builder
from epy.compiler.frontend.python.dispatch.stubs import Context, Steps, Test
from epy.compiler.frontend.python.members import ClassMember, find_member, is_frozen, unsupported_method
from epy.compiler.frontend.python.synthesis import function_from, method_caller
from epy.compiler.layouts import Layout, private_layout
from epy.compiler.types import NONE, Atom, RecordSite, Type, records_of, tag_of
from epy.machine.faults import Fault
from epy.machine.values import HOST_TYPES, RECORDS, Tag

Attribute = ir.GetAttribute | ir.SetAttribute | ir.HasAttribute | ir.CallMethod
NODES = (ir.GetAttribute, ir.SetAttribute, ir.HasAttribute, ir.CallMethod)
_OF_ARRAYS = ", ".join(f".{name}" for name in (*methods.ARRAY_ATTRIBUTES, *ir.PARTS))
_UNBOUND = frozenset([Tag.UNBOUND])


class _Case(NamedTuple):
    """What a name means for some of the values that a node may meet."""

    of_class: ir.Function | None  # if they are a class, and no instances
    member: ClassMember | None
    offset: int | None  # of the field that has the name
    refusal: str = ""
    is_frozen: bool = False

    @property
    def key(self) -> Hashable:
        member = self.member and (self.member.kind, id(self.member.target), id(self.member.setter))
        return self._replace(member=member)  # type: ignore[arg-type]


def _case_of(layout: Layout, node: Attribute, of_class: ir.Function | None = None) -> _Case:
    after, name = getattr(node, "after", None), node.name
    if name == "update" and getattr(node, "keywords", None) and issubclass(layout.host, dict):
        name = "_update_with_names"  # `update` itself is spared making a dict for them
    member = find_member(layout, name, after)
    is_descriptor = member and member.kind == "value" and hasattr(type(member.target), "__get__")
    if barred := "__get__" if is_descriptor else unsupported_method(layout, "attr"):
        return _Case(
            of_class, None, None, f"classes with {barred} are not supported in kernels, and {layout} needs it"
        )
    is_field = not of_class and not after and not (member and member.kind == "property")
    if isinstance(node, ir.SetAttribute) and not of_class:
        slots = [vars(base).get("__slots__") for base in layout.kind.__mro__[:-1]]
        is_barred = None not in slots and not hasattr(layout.kind, name)
        frozen = (is_frozen(layout) or is_barred) and not node.is_direct
        return _Case(
            None,
            None if is_field else member,
            layout.offset_of(name) if is_field and not frozen else None,
            "",
            frozen,
        )
    if member and member.kind == "cached" and is_field:
        layout.offset_of(name)
    # A special method is looked up in the class alone.
    offset = layout.offsets.get(name) if is_field and not (member and name.startswith("__")) else None
    is_lacking = not member and offset is None and (hasattr(layout.host, name) or name == "__dict__")
    is_lacking &= name not in (
        *getattr(layout.kind, "_fields", ()),
        *getattr(layout.kind, "__slots__", ()),
        "args",
    )
    refusal = f"{layout}.{name} is not supported in kernels" if is_lacking else ""
    return _Case(of_class, member, offset, refusal)


def _cases(node: Attribute, owner: Type) -> dict[Hashable, tuple[_Case, set[Layout]]]:
    found: dict[Hashable, tuple[_Case, set[Layout]]] = {}
    classes = [(atom.makes, atom) for atom in owner if isinstance(atom, ir.Function) and atom.makes]
    instances = [(layout, None) for layout in {record.layout for record in records_of(owner)}]
    for layout, of_class in sorted([*instances, *classes], key=lambda pair: (pair[0].number, not pair[1])):
        case = _case_of(layout, node, of_class)
        found.setdefault(case.key, (case, set()))[1].add(layout)
    return found


def _is_dispatched(atom: Atom) -> bool:
    return isinstance(atom, RecordSite) or (isinstance(atom, ir.Function) and atom.makes is not None)


def _test_for(case: _Case, layouts: set[Layout]) -> Test:
    if case.of_class:
        return lambda value: ir.Is(value, ir.Constant(case.of_class))
    return lambda value: ir.HasLayout(value, frozenset(layouts).__contains__)


def _method_layout(name: str, call: FunctionType) -> Layout:
    mark = f"__binds_{name}__"
    equals = function_from(
        f"def equals(self, other): return hasattr(other, {mark!r}) and self.owner is other.owner"
    )
    members = {"__call__": ClassMember("method", call), "__eq__": ClassMember("method", equals)}
    return private_layout(
        "method", members | dict.fromkeys([mark, "__is_frozen__"], ClassMember("value", ir.Constant(True)))
    )


@functools.cache
def _bound_method(name: str) -> Layout:
    call = function_from(f"def call(self, *args, **kwargs): return self.owner.{name}(*args, **kwargs)")
    return _method_layout(name, call)


@functools.cache
def _bound_built_in(name: str) -> Layout:
    return _method_layout(name, method_caller(name, "self.owner"))


def _bind(layout: Layout, owner: ir.Operand, steps: Steps) -> None:
    bound = steps.value(ir.NewRecord(layout, []))
    steps.do(ir.SetField(owner, bound, "owner"))
    steps.result(ir.Move(bound))


def _of_built_in(node: Attribute, owner: Type, context: Context) -> ir.Replacement:
    """For values that are no records."""
    kinds = {HOST_TYPES[tag_of(atom)] for atom in owner if tag_of(atom) in HOST_TYPES}
    having = {kind for kind in kinds if hasattr(kind, node.name)}
    is_unknown = Tag.FUNCTION in owner and Tag.STR in owner
    is_of_function = any(tag_of(atom) is Tag.FUNCTION for atom in owner) and not is_unknown

    def make(steps: Steps) -> None:
        if isinstance(node, ir.HasAttribute) and not is_of_function:
            tags = frozenset(tag for tag, kind in HOST_TYPES.items() if kind in having)
            builder, (value,) = context.stub(1)
            builder.finish(builder.truth(lambda other: builder.test(ir.HasTag(value, tags), False, other)))
            steps.result(ir.Call(ir.Constant(builder.function), [node.owner], []))
        elif having and isinstance(node, ir.GetAttribute) and node.name in table.METHODS:
            _bind(_bound_built_in(node.name), node.owner, steps)
        elif is_of_function or (having and not isinstance(node, ir.SetAttribute)):
            steps.do(
                ir.Refuse(
                    getattr(node, "refusal", "")
                    or f"the attribute .{node.name} is not supported in kernels; arrays have {_OF_ARRAYS}"
                )
            )
        else:
            names = " or ".join(sorted(kind.__name__ for kind in kinds))
            steps.do(
                ir.Require(
                    node.owner,
                    frozenset(),
                    Fault.MISSING_ATTRIBUTE,
                    f"'{names}' object has no attribute '{node.name}'",
                )
            )

    return context.steps(("built-in", frozenset(kinds), is_of_function), make)


def _missing(node: Attribute, layouts: set[Layout]) -> str:
    return f"'{' or '.join(sorted(map(repr, layouts)))}' object has no attribute '{node.name}'"


def _from_class(node: ir.GetAttribute | ir.CallMethod, case: _Case, steps: Steps) -> None:
    """Where the class has the name, and the instance has not."""
    member, owner = case.member, node.owner
    assert member
    is_call = isinstance(node, ir.CallMethod)
    given: list[ir.Operand] = []
    if member.kind == "class":
        given = [owner if case.of_class else steps.value(ir.ClassOf(owner))]
    elif member.kind == "method" and not case.of_class:
        given = [owner]
    if member.kind in ("property", "cached") and case.of_class:
        return steps.do(ir.Refuse("a property can be read only from an instance in kernels"))
    if given and not is_call:
        if node.after:
            return steps.do(ir.Refuse("in kernels, a method of super() must be called at once"))
        return _bind(_bound_method(node.name), owner, steps)
    value = steps.member(member)
    if member.kind in ("property", "cached"):
        value = steps.value(ir.Call(value, [owner], []))
    elif isinstance(value, ir.Variable):
        steps.do(
            ir.Require(value, BOUND, Fault.MISSING_ATTRIBUTE, f"the class has no attribute '{node.name}'")
        )
    if member.kind == "cached":
        steps.do(ir.SetField(value, owner, node.name))
    steps.result(
        ir.Call(value, [*given, *node.arguments], node.keywords)
        if isinstance(node, ir.CallMethod)
        else ir.Move(value)
    )


def _field_or_class(case: _Case, context: Context, builder: Builder, node: Any) -> None:
    field, unset = builder.op(ir.GetField(node.owner, node.name)), ir.BasicBlock()
    builder.test(ir.HasTag(field, _UNBOUND), True, unset)
    builder.finish(
        builder.call(field, node.arguments, node.keywords) if isinstance(node, ir.CallMethod) else field
    )
    builder.start(unset)
    result = ir.Variable()
    steps = Steps(replace(context, node=node.at(node.place, result)))
    _from_class(node, case, steps)
    for operation in steps.operations:
        builder.do(operation, operation.dest)
    builder.finish(result)


def _read(node: ir.GetAttribute | ir.CallMethod, case: _Case, missing: str, steps: Steps) -> None:
    if case.member:
        return _from_class(node, case, steps)
    if case.offset is None:
        return steps.do(ir.Require(node.owner, frozenset(), Fault.MISSING_ATTRIBUTE, missing))
    field = steps.value(ir.GetField(node.owner, node.name))
    steps.do(ir.Require(field, BOUND, Fault.MISSING_ATTRIBUTE, missing))
    steps.result(
        ir.Call(field, node.arguments, node.keywords) if isinstance(node, ir.CallMethod) else ir.Move(field)
    )


def _write(node: ir.SetAttribute, case: _Case, missing: str, steps: Steps) -> None:
    member, owner = case.member, node.owner
    if case.of_class:
        assert case.of_class.makes
        own = (case.of_class.makes.members or {}).get(node.name)
        if not (own and isinstance(own.target, ir.Variable) and not own.target.is_fixed and node.value):
            what = f"{case.of_class.name}.{node.name}"
            return steps.do(
                ir.Refuse(f"a kernel cannot assign {what}; keep the value in an instance or a variable")
            )
        return steps.do(ir.Move(node.value[0]), own.target)
    if member and not node.value:
        return steps.do(ir.Refuse("deleting a property is not supported in kernels"))
    if member and member.setter:
        return steps.do(
            ir.Call(steps.member(member, is_setter=True), [owner, *node.value], []), ir.Variable()
        )
    if member or case.is_frozen:
        return steps.do(
            ir.Require(owner, frozenset(), Fault.MISSING_ATTRIBUTE, f"cannot assign to field '{node.name}'")
        )
    if not node.value:
        steps.do(
            ir.Require(steps.value(ir.GetField(owner, node.name)), BOUND, Fault.MISSING_ATTRIBUTE, missing)
        )
    steps.do(ir.SetField(node.value[0] if node.value else steps.value(ir.Unbind()), owner, node.name))


def _is_set(builder: Builder, node: ir.HasAttribute) -> None:
    field = builder.op(ir.GetField(node.owner, node.name))
    builder.finish(builder.truth(lambda other: builder.test(ir.HasTag(field, _UNBOUND), True, other)))


def _name_of_class(node: ir.GetAttribute, context: Context) -> ir.Replacement:
    return context.steps("name", lambda steps: steps.result(ir.AskHost(text.NAME_OF_CLASS, [node.owner])))


def _name_of_function(
    node: ir.GetAttribute, functions: list[ir.Function], context: Context
) -> ir.Replacement:
    def make(steps: Steps) -> None:
        builder, (value,) = context.stub(1)
        for function in functions:
            builder.test(ir.Is(value, ir.Constant(function)), False, other := ir.BasicBlock())
            builder.finish(builder.value(ast.Constant(function.name, lineno=0, col_offset=0)))
            builder.start(other)
        builder.fail(Fault.UNREACHABLE)
        steps.result(ir.Call(ir.Constant(builder.function), [node.owner], []))

    return context.steps(("name", *functions), make)


def replacement(node: Attribute, context: Context) -> ir.Replacement:
    owner = context.type(node.owner)
    if (
        isinstance(node, ir.GetAttribute)
        and node.name == "__name__"
        and owner
        and all(isinstance(atom, ir.Function) and atom.is_class for atom in owner - NONE)
    ):
        return _name_of_class(node, context)
    if isinstance(node, ir.GetAttribute) and node.name == "__name__" and owner:
        functions = [atom for atom in owner if isinstance(atom, ir.Function) and not atom.hidden]
        if len(functions) == len(owner):
            return _name_of_function(node, sorted(functions, key=lambda own: own.name), context)
    if isinstance(node, ir.GetAttribute) and node.name == "__class__":
        return context.steps("class", lambda steps: steps.result(ir.ClassOf(node.owner)))
    cases, others = _cases(node, owner), frozenset(atom for atom in owner if not _is_dispatched(atom))
    if not cases:
        return _of_built_in(node, owner, context)
    (case, layouts), *more = cases.values()
    key = tuple((key, frozenset(own)) for key, (_, own) in cases.items()), bool(others), others == NONE
    is_optional = others == NONE and not case.of_class and not isinstance(node, ir.HasAttribute)
    if more or (others and not is_optional):
        tests = [_test_for(*each) for each in cases.values()]
        return context.split(key, lambda own: own.owner, tests if others else tests[:-1])
    if case.offset is not None and not isinstance(node, ir.SetAttribute) and not others:
        if case.member and not isinstance(node, ir.HasAttribute):
            return context.in_function(key, functools.partial(_field_or_class, case, context))
        if not case.member and isinstance(node, ir.HasAttribute):
            return context.in_function(key, _is_set)

    def make(steps: Steps) -> None:
        if others:
            steps.do(
                ir.Require(
                    node.owner,
                    RECORDS,
                    Fault.MISSING_ATTRIBUTE,
                    f"'NoneType' object has no attribute '{node.name}'",
                )
            )
            steps.result(node.with_operands(lambda operand: operand))
        elif isinstance(node, ir.HasAttribute):
            steps.result(ir.Move(ir.Constant(bool(case.member or case.refusal))))
        elif case.refusal:
            steps.do(ir.Refuse(case.refusal))
        elif isinstance(node, ir.SetAttribute):
            _write(node, case, _missing(node, layouts), steps)
        else:
            _read(node, case, _missing(node, layouts), steps)

    return context.steps(key, make)
