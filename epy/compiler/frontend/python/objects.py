"""The built-in functions that are about objects and their classes."""

import ast
import dataclasses
import functools
import operator
from keyword import iskeyword

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.builtins import classes_in
from epy.compiler.frontend.python.classes import static_class
from epy.compiler.frontend.python.members import defines
from epy.compiler.frontend.python.scopes import HostObject
from epy.compiler.frontend.python.synthesis import attribute_getter
from epy.compiler.frontend.python.table import function
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.machine.values import Tag


def class_defines(value: Operand, name: str) -> ir.Branch:
    return ir.HasLayout(value, functools.partial(defines, name))


def super_of(builder: Builder, node: ast.expr) -> tuple[Operand, type] | None:
    """For a call of `super`: the instance, and the class after which to look."""
    callee = builder.meaning(node.func) if isinstance(node, ast.Call) else None
    if not isinstance(node, ast.Call) or not isinstance(callee, HostObject) or callee.value is not super:
        return None
    names = ["__class__", *(parameter.variable.name for parameter in builder.function.parameters[:1])]
    arguments = node.args or [ast.copy_location(ast.Name(name), node) for name in names]
    if len(arguments) != 2 or not (kind := static_class(builder, arguments[0])):
        raise builder.error(
            "in a kernel, super() goes in a method, or takes the name of a class and an instance", node
        )
    return builder.held(builder.value(arguments[1])), kind


def _name(builder: Builder, node: ast.expr) -> str:
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        raise builder.error(
            "in a kernel, an attribute's name must be a literal; keep such values in a dict", node
        )
    return node.value


@function("builtins.hasattr")
def _hasattr(builder: Builder, x: ast.expr, name: ast.expr, /) -> Item:
    return builder.op(ir.HasAttribute(builder.value(x), _name(builder, name)))


@function("builtins.getattr")
def _getattr(builder: Builder, x: ast.expr, name: ast.expr, default: ast.expr | None = None, /) -> Item:
    if default is None:
        return builder.item(ast.copy_location(ast.Attribute(x, _name(builder, name)), x))
    owner, fallback = builder.values([x, default])
    result, end = Variable(), BasicBlock()
    builder.move(result, fallback)
    builder.test(ir.Truth(builder.op(ir.HasAttribute(owner, _name(builder, name)))), False, end)
    builder.do(ir.GetAttribute(owner, _name(builder, name)), result)
    builder.start(end)
    return result


def _set(is_direct: bool, builder: Builder, x: ast.expr, name: ast.expr, value: ast.expr, /) -> Item:
    owner, new = builder.values([x, value])
    return builder.nothing_from(ir.SetAttribute(owner, _name(builder, name), [new], is_direct))


function("builtins.setattr")(functools.partial(_set, False))
set_directly = functools.partial(_set, True)


@function("builtins.type")
def _type(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.ClassOf(builder.value(x)))


@function("builtins.issubclass")
def _issubclass(builder: Builder, x: ast.expr, classes: ast.expr, /) -> Item:
    return Constant(issubclass(classes_in(builder, x)[0], tuple(classes_in(builder, classes))))


@function("builtins.callable")
def _callable(builder: Builder, x: ast.expr, /) -> Item:
    value, holds = builder.value(x), BasicBlock()

    def branch(otherwise: BasicBlock) -> None:
        builder.test(ir.HasTag(value, frozenset([Tag.FUNCTION])), True, holds)
        builder.test(class_defines(value, "__call__"), False, otherwise)
        builder.start(holds)

    return builder.truth(branch)


def call_with_names(builder: Builder, callee: object, call: ast.Call) -> ir.Operand | None:
    """For the functions that are given attributes' names, if the call spells them out."""
    if (
        callee is dataclasses.replace
        and len(call.args) == 1
        and all(keyword.arg for keyword in call.keywords)
    ):
        owner, *values = builder.values([*call.args, *(keyword.value for keyword in call.keywords)])
        return builder.call_method(
            owner, "__changed__", *values, keywords=[str(own.arg) for own in call.keywords]
        )
    if callee is operator.attrgetter and call.args and not call.keywords:
        paths = [
            own.value if isinstance(own, ast.Constant) and isinstance(own.value, str) else ""
            for own in call.args
        ]
        if all(part.isidentifier() and not iskeyword(part) for path in paths for part in path.split(".")):
            return ir.Constant(builder.surroundings.library(attribute_getter(*paths), builder.function.wraps))
    return None
