"""Classes that a kernel defines. Each gets a stand-in on the host, for its bases, its text and its exceptions."""

import abc
import ast
import collections
import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.members import UNSUPPORTED_METHODS, ClassMember, class_in, class_value
from epy.compiler.frontend.python.refusals import unsupported
from epy.compiler.frontend.python.scopes import HostObject, Scope
from epy.compiler.ir import Constant, Operand, Variable
from epy.compiler.layouts import KERNEL_MODULE, Layout, is_plain_class, layout_of

Define = Callable[[ast.FunctionDef], Operand]
_KINDS: dict[Any, Any] = {
    staticmethod: "static",
    classmethod: "class",
    property: "property",
    functools.cached_property: "cached",
}
_WITHOUT_EFFECT = (typing.final, getattr(typing, "override", typing.final))
_TEXTS = ("__str__", "__repr__")
_CONVERSIONS = ("__int__", "__index__", "__float__")
_REFUSED = (*UNSUPPORTED_METHODS, "__format__", "__init_subclass__", "__class_getitem__")


def _host_value(builder: Builder, node: ast.expr) -> Any:
    meaning = builder.meaning(node)
    return meaning.value if isinstance(meaning, HostObject) else None


def static_class(builder: Builder, node: ast.expr) -> type | None:
    """The class that a name always means."""
    meaning = builder.meaning(node)
    if layout := class_in(meaning):
        return layout.kind
    return meaning.value if isinstance(meaning, HostObject) and isinstance(meaning.value, type) else None


def _literal(builder: Builder, node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise builder.error("in a kernel, this must be a literal", node) from None


def _stand_in_method(name: str) -> Callable[..., Any]:
    """The core leaves an object's text in a field before it asks the host to show it."""

    def shown(self: object) -> str:
        return str(vars(self).get(f"{name}text__", object.__repr__(self)))

    def absent(*_: object) -> None:
        raise TypeError(f"{name}() was defined in a kernel, and exists only there")

    def unconverted(_: object) -> None:  # `%` would reword a TypeError
        raise NotImplementedError(
            f"the host cannot call the {name}() of a kernel's own class; use int() or float() first"
        )

    return shown if name in _TEXTS else unconverted if name in _CONVERSIONS else absent


def named_tuple(builder: Builder, call: ast.Call) -> Layout:
    """`namedtuple(...)` in a kernel."""
    options = {str(keyword.arg): _literal(builder, keyword.value) for keyword in call.keywords}
    try:
        return layout_of(
            collections.namedtuple(
                *(_literal(builder, a) for a in call.args), **options, module=KERNEL_MODULE
            )
        )
    except (TypeError, ValueError) as error:
        raise builder.error(str(error), call) from None


class _ClassBody:
    def __init__(self, builder: Builder, node: ast.ClassDef, define: Define) -> None:
        self._builder, self._node, self._define = builder, node, define
        self.members: dict[str, ClassMember] = {}
        self.annotations: dict[str, Any] = {}
        self.namespace: dict[str, Any] = {"__module__": KERNEL_MODULE, "__annotations__": self.annotations}
        self.methods_scope = builder.scope.inner()
        self.methods_scope.runs_once = builder.scope.runs_once
        self.bases = tuple(self._base(base) for base in node.bases)
        self._is_enum = any(isinstance(base, type) and issubclass(base, enum.Enum) for base in self.bases)

    def _base(self, node: ast.expr) -> Any:
        node = node.value if isinstance(node, ast.Subscript) else node
        if isinstance(node, ast.Call) and _host_value(self._builder, node.func) is collections.namedtuple:
            return named_tuple(self._builder, node).kind
        base = static_class(self._builder, node) or _host_value(self._builder, node)
        if not (
            is_plain_class(base) or base in (object, enum.Enum, abc.ABC, typing.NamedTuple, typing.Generic)
        ):
            what = f"subclasses of {ast.unparse(node)}"
            raise self._builder.error(unsupported(what, "keep one in an attribute"), node)
        return object if base is typing.Generic else base

    def _method(self, node: ast.FunctionDef) -> None:
        builder, name, kind, is_abstract = self._builder, node.name, "method", False
        if name in _REFUSED:
            raise builder.error(
                unsupported(f"classes with {name}", "write a method with a name of its own"), node
            )
        own, builder.scope = builder.scope, self.methods_scope
        function = self._define(node)
        builder.scope = own
        if not isinstance(function, Constant) or function.value.outer:
            what = "methods that use the variables of a helper"
            raise builder.error(
                unsupported(what, "define the class outside, and keep them in attributes"), node
            )
        for decorator in reversed(node.decorator_list):
            match decorator:
                case ast.Attribute(ast.Name(getter), "setter") if getter == name and name in self.members:
                    self.members[name] = dataclasses.replace(
                        self.members[name], setter=self._kept(name, function)
                    )
                    return
            known = _host_value(builder, decorator)
            is_abstract |= known is abc.abstractmethod
            if known in _KINDS:
                kind = _KINDS[known]
            elif known is not abc.abstractmethod and known not in _WITHOUT_EFFECT:
                function = builder.call(builder.value(decorator), [function])
        self.members[name] = ClassMember(kind, self._kept(name, function))  # type: ignore[arg-type]
        builder.scope.meanings[name] = self.members[name].target
        if is_abstract or name in (*_TEXTS, *_CONVERSIONS, "__post_init__") or not name.startswith("__"):
            stand_in = _stand_in_method(name)
            self.namespace[name] = abc.abstractmethod(stand_in) if is_abstract else stand_in

    def _kept(self, name: str, value: Operand, may_change: bool = False) -> Operand:
        """There is one slot for it, however often the definition runs."""
        builder = self._builder
        is_fixed = isinstance(value, Constant) or value.is_fixed
        runs_once = self.methods_scope.parent and self.methods_scope.parent.runs_once and not builder.loops
        if is_fixed and not (may_change and runs_once):
            return builder.narrowed(value)
        if not runs_once:
            what = "computed attributes of classes that are defined in loops or helpers"
            raise builder.error(unsupported(what, "define the class outside"))
        builder.move(slot := Variable(f"{self._node.name}.{name}", is_global=True), value)
        return slot

    def _option(self, name: str, keyword: ast.keyword) -> Any:
        """Of a dataclass's field."""
        if keyword.arg in ("default", "default_factory"):
            return self._kept(name, self._builder.value(keyword.value))
        return _literal(self._builder, keyword.value)

    def _attribute(self, name: str, node: ast.expr) -> None:
        builder = self._builder
        callee = _host_value(builder, node.func) if isinstance(node, ast.Call) else None
        if self._is_enum or name in ("__slots__", "__match_args__"):
            self.namespace[name] = enum.auto() if callee is enum.auto else _literal(builder, node)
        elif isinstance(node, ast.Call) and callee is dataclasses.field:
            options = {str(keyword.arg): self._option(name, keyword) for keyword in node.keywords}
            self.namespace[name] = dataclasses.field(**options)
        elif isinstance(node, ast.Name) and node.id in self.members:
            self.members[name] = self.members[node.id]
            if name in _TEXTS:
                self.namespace[name] = _stand_in_method(name)
        elif callee in _KINDS or isinstance(node, ast.Lambda):
            raise builder.error(unsupported("methods that are assigned", "define it with def"), node)
        else:
            is_none = name == "__hash__" and isinstance(node, ast.Constant)
            value = None if is_none else self._kept(name, builder.value(node), may_change=True)
            self.members[name] = ClassMember("value", value)
            builder.scope.meanings[name] = value or Constant(None)
            if name in self.annotations:
                self.namespace[name] = value

    def add(self, statement: ast.stmt) -> None:
        self._builder.place = self._builder.place_of(statement)
        match statement:
            case ast.FunctionDef():
                self._method(statement)
            case ast.Assign(targets, value) if (
                all(isinstance(target, ast.Name) for target in targets) and len(targets) == 1
            ):
                self._attribute(targets[0].id, value)  # type: ignore[attr-defined]
            case ast.AnnAssign(ast.Name(name), annotation, value):
                text = ast.unparse(annotation)
                is_special = {"ClassVar": typing.ClassVar[Any], "InitVar": dataclasses.InitVar(object)}
                self.annotations[name] = next(
                    (kind for word, kind in is_special.items() if word in text), object
                )
                if value:
                    self._attribute(name, value)
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                what = "statements in a class other than def and assignments"
                raise self._builder.error(unsupported(what, "move it outside the class"), statement)

    def stand_in(self) -> type:
        builder, node = self._builder, self._node
        bases = tuple(base for base in self.bases if base is not object)

        def fill(namespace: dict[str, Any]) -> None:
            for name, value in self.namespace.items():
                namespace[name] = value

        kind = types.new_class(node.name, bases, exec_body=fill)
        for decorator in node.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            known = _host_value(builder, call.func)
            if known not in (dataclasses.dataclass, enum.unique):
                raise builder.error(
                    unsupported("decorators of classes other than dataclass", "leave it out"), decorator
                )
            options = {str(keyword.arg): _literal(builder, keyword.value) for keyword in call.keywords}
            kind = known(kind, **options)
        if "__eq__" in self.members and "__hash__" not in self.members and not vars(kind).get("__hash__"):
            self.members["__hash__"] = ClassMember("value", None)
        for name in self.members.keys() & set(_TEXTS):
            self.members[f"{name}own__"] = self.members[name]
            kind = (
                type(node.name, (kind,), {"__module__": KERNEL_MODULE}) if not kind.__dictoffset__ else kind
            )
        if typing.NamedTuple in self.bases:  # whose defaults are no attributes of the class
            self.members = {name: own for name, own in self.members.items() if name not in self.annotations}
        return kind


def define_class(builder: Builder, node: ast.ClassDef, define: Define) -> ir.Constant:
    if node.keywords:
        raise builder.error(unsupported("metaclasses", "use a plain class"), node.keywords[0].value)
    body, outer = _ClassBody(builder, node, define), builder.scope
    builder.scope = Scope(outer.function, outer, outer.host_name, used_inside=outer.used_inside)
    for statement in node.body:
        body.add(statement)
    builder.scope = outer
    try:
        layout = layout_of(body.stand_in())
    except (TypeError, ValueError) as error:
        raise builder.error(str(error), node) from None
    layout.members = body.members
    body.methods_scope.meanings["__class__"] = class_value(layout)
    return class_value(layout)
