"""ePython's expressions."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from epy.compiler import ir
from epy.compiler.epython import operators
from epy.compiler.epython.script import function_name, walk
from epy.compiler.epython.showing import joined
from epy.compiler.epython.tree import Operation
from epy.compiler.ir import Constant, Label, Operand, Variable
from epy.compiler.lowering import text
from epy.compiler.lowering.builder import Builder, Item
from epy.compiler.lowering.expressions import BOUND
from epy.compiler.lowering.scopes import Scope
from epy.machine.faults import Fault
from epy.machine.values import Tag

if TYPE_CHECKING:
    from epy.compiler.epython.unit import Program

_UNARY = {"-": "negate", "+": "positive", "~": "invert"}
_CONDITIONS = ("not", "is", "is not", "in", "not in", *operators.COMPARISONS)
_PLACES = (ast.Name, ast.Subscript)


class Expressions(Builder):
    max_instructions = 300_000  # most are tests of tags, which leave no bytecode

    def __init__(
        self, program: Program, function: ir.Function, variables: dict[str, Variable], visible: Iterable[str]
    ) -> None:
        """`variables` are the function's own. Other names are the program's globals."""
        super().__init__(program, Scope(function, None, program.no_host_name))
        self.program = program
        self.variables = variables
        self.visible = set(visible)  # so far; such a variable hides a function of its name
        self.being_stored: dict[ast.expr, list[Operand]] = {}  # so that `a[f()] += 1` calls f once

    def meaning(self, node: ast.expr) -> None:
        return None

    def has_effects(self, nodes: Iterable[ast.expr]) -> bool:
        functions = self.program.script.functions
        calls = (node for node in walk(nodes) if isinstance(node, ast.Call))
        return any(not isinstance(functions.get(function_name(call)), str) for call in calls)

    def before(self, operand: Operand, later: Sequence[ast.expr]) -> Operand:
        # A call may assign any variable that it is passed.
        is_named = isinstance(operand, Variable) and operand.name
        return self.held(operand) if is_named and self.has_effects(later) else operand

    def variable(self, name: str) -> Variable | None:
        return self.variables.get(name.lower()) or self.program.global_variable(name.lower())

    def _names_variable(self, name: str) -> bool:
        is_function = name in self.program.script.functions and name.lower() not in self.visible
        return not is_function and self.variable(name) is not None

    def _read(self, name: str) -> Operand:
        if self._names_variable(name):
            variable = self.variable(name)
            assert variable
            self.require(variable, BOUND, Fault.UNBOUND_GLOBAL, name)
            return variable
        if name in self.program.script.functions:
            return Constant(np.uint32(self.program.function_number(name)))
        hint = f"; call it as {name}()" if name.rpartition(".")[2] in self.program.script.functions else ""
        raise self.error(f"name '{name}' is not defined{hint}")

    def item(self, node: ast.expr) -> Item:
        outer, self.place = self.place, self.place_of(node)
        result = self._evaluate(node)
        self.place = outer
        return result

    def _evaluate(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(literal):
                return (
                    self.program.literal(literal) if isinstance(literal, str) else operators.constant(literal)
                )
            case ast.Name(name):
                return self._read(name)
            case ast.Call():
                return self.call_of(node)
            case ast.List(items):
                return self.op("build", *self.values(items), detail=Tag.LIST)
            case ast.Subscript(container, ast.Tuple(indexes)):
                whole, *given = self.being_stored.get(node) or self.values([container, *indexes])
                return self.by_tag(
                    whole,
                    {Tag.TUPLE: lambda: self.op("get", *self.cell(whole, given), detail=True)},
                    lambda: self.op("get", whole, *given, detail=True),
                )
            case ast.IfExp(test, body, otherwise):
                return self._choice(
                    lambda label: self.branch(test, False, label),
                    lambda: self.value(body),
                    lambda: self.value(otherwise),
                )
            case Operation(symbol, operands):
                return self._operation(node, symbol, operands)
        raise self.error("ePython has no tuples; use a list")

    def cell(self, array: Operand, indexes: Sequence[Operand]) -> list[Operand]:
        """The cells of an array of several dimensions, and the place among them."""
        offset = self.op("cell_offset", self.op("get", array, Constant(1), detail=True), *indexes)
        return [self.op("get", array, Constant(0), detail=True), offset]

    def _choice(
        self, unless: Callable[[Label], None], first: Callable[[], Operand], second: Callable[[], Operand]
    ) -> Variable:
        result, otherwise, end = Variable(), Label(), Label()
        unless(otherwise)
        self.move_last(result, first())
        self.jump(end)
        self.emit(otherwise)
        self.move_last(result, second())
        self.emit(end)
        return result

    def _operation(self, node: ast.expr, symbol: str, operands: list[ast.expr]) -> Operand:
        if symbol in _CONDITIONS:
            return self.truth(lambda otherwise: self.branch(node, False, otherwise))
        match symbol, operands:
            case "()", [inner]:
                return self.value(inner)
            case _, [only]:
                return self.op(_UNARY[symbol], self.value(only))
            case "*", [ast.List(items), count]:
                return self._repeated(items, count)
            case "+", _ if len(terms := operators.joined_terms(node)) > 1:
                return text.on_host(self, joined, terms)
        left, right = self.values(operands)
        if symbol in ("and", "or"):
            return self._choice(
                lambda label: self.test("truth", [left], symbol == "or", label), lambda: right, lambda: left
            )
        return operators.binary(self, symbol, left, right)

    def _repeated(self, items: list[ast.expr], count: ast.expr) -> Operand:
        if not any(isinstance(node, ast.Call | ast.List) for node in walk(items)):
            *values, times = self.values([*items, count])
            if len(values) == 1:
                return self.op("fill", *values, times)
            return self.op("binary", self.op("build", *values, detail=Tag.LIST), times, detail="*")
        # The items are evaluated anew for each repeat.
        left, result, again, end = (
            self.op("to_index", self.value(count)),
            self.op("build", detail=Tag.LIST),
            Label(),
            Label(),
        )
        self.emit(again)
        self.test("compare", [left, Constant(0)], False, end, ">")
        for item in items:
            self.do("append", result, self.value(item))
        self.do("binary", left, Constant(1), detail="-", dest=left)
        self.jump(again)
        self.emit(end)
        return result

    def branch(self, node: ast.expr, when: bool, target: Label) -> None:
        outer, self.place = self.place, self.place_of(node)
        match node:
            case Operation("()", [inner]):
                self.branch(inner, when, target)
            case Operation("not", [inner]) if isinstance(inner, _PLACES):
                operators.truth(self, self.value(inner), False, not when, target)
            case Operation("not", [inner]):
                self.branch(inner, not when, target)
            case Operation("and" | "or" as symbol, [left, right]):
                self._both_sides(left, right, symbol == "or", when, target)
            case Operation("is" | "is not" as symbol, [left, ast.Constant(None)]):
                self.test("tag", [self.value(left)], when == (symbol == "is"), target, frozenset([Tag.NONE]))
            case Operation("is" | "is not" as symbol, operands):
                self.test("is", self.values(operands), when == (symbol == "is"), target)
            case Operation("in" | "not in" as symbol, operands):
                found = self.call_library("epython.is_among", *reversed(self.values(operands)))
                self.test("truth", [found], when == (symbol == "in"), target)
            case Operation(symbol, operands) if symbol in operators.COMPARISONS:
                first, second = self.values(operands)
                operators.compare(self, symbol, first, second, when, target)
            case _:
                operators.truth(self, self.value(node), isinstance(node, _PLACES), when, target)
        self.place = outer

    def _both_sides(self, left: ast.expr, right: ast.expr, settles: bool, when: bool, target: Label) -> None:
        """The right side runs even if the left has settled it, wherever that could be noticed."""
        skip = Label()
        settled = target if settles == when else skip
        if any(isinstance(node, ast.Call) for node in ast.walk(right)):
            first = self.truth(lambda otherwise: self.branch(left, False, otherwise))
            second = self.truth(lambda otherwise: self.branch(right, False, otherwise))
            self.test("truth", [first], settles, settled)
            self.test("truth", [second], when, target)
        else:
            self.branch(left, settles, settled)
            self.branch(right, when, target)
        self.emit(skip)

    @abstractmethod
    def call_of(self, node: ast.Call, target: Variable | None = None) -> Operand: ...
