"""ePython's expressions."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import cast

import numpy as np

from epy.compiler import ir
from epy.compiler.frontend.epython import library, operators
from epy.compiler.frontend.epython.script import function_name, walk
from epy.compiler.frontend.epython.showing import joined
from epy.compiler.frontend.epython.symbols import DialectSymbols
from epy.compiler.frontend.epython.tree import OperatorNode
from epy.compiler.frontend.python import text
from epy.compiler.frontend.python.builder import BOUND, Builder, Item
from epy.compiler.frontend.python.scopes import Scope
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.machine.faults import Fault
from epy.machine.values import Tag

_CONDITIONS = ("not", "is", "is not", "in", "not in", *operators.COMPARISONS)
_PLACES = (ast.Name, ast.Subscript)


class DialectExpressions(Builder):
    max_nodes = 300_000  # most are tests of tags, which leave no bytecode

    def __init__(
        self,
        program: DialectSymbols,
        function: ir.Function,
        variables: dict[str, Variable],
        visible: Iterable[str],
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
                return self.op(ir.Build(Tag.LIST, self.values(items)))
            case ast.Subscript(container, ast.Tuple(indexes)):
                whole, *given = self.being_stored.get(node) or self.values([container, *indexes])
                return self.by_tag(
                    whole,
                    {Tag.TUPLE: lambda: self._in_cell(whole, given)},
                    lambda: self.op(ir.GetItem(whole, [*given])),
                )
            case ast.IfExp(test, body, otherwise):
                return self._choice(
                    lambda label: self.branch(test, False, label),
                    lambda: self.value(body),
                    lambda: self.value(otherwise),
                )
            case OperatorNode(symbol, operands):
                return self._operation(node, symbol, operands)
        raise self.error("ePython has no tuples; use a list")

    def cell(self, array: Operand, indexes: Sequence[Operand]) -> tuple[Operand, Operand]:
        """The cells of an array of several dimensions, and the place among them."""
        offset = self.op(ir.CellOffset(self.op(ir.GetItem(array, [Constant(1)])), [*indexes]))
        return self.op(ir.GetItem(array, [Constant(0)])), offset

    def _in_cell(self, array: Operand, indexes: Sequence[Operand]) -> Operand:
        cells, offset = self.cell(array, indexes)
        return self.op(ir.GetItem(cells, [offset]))

    def _choice(
        self,
        unless: Callable[[BasicBlock], None],
        first: Callable[[], Operand],
        second: Callable[[], Operand],
    ) -> Variable:
        result, otherwise, end = Variable(), BasicBlock(), BasicBlock()
        unless(otherwise)
        self.move_last(result, first())
        self.jump(end)
        self.start(otherwise)
        self.move_last(result, second())
        self.start(end)
        return result

    def _operation(self, node: ast.expr, symbol: str, operands: list[ast.expr]) -> Operand:
        if symbol in _CONDITIONS:
            return self.truth(lambda otherwise: self.branch(node, False, otherwise))
        match symbol, operands:
            case "()", [inner]:
                return self.value(inner)
            case _, [only]:
                return self.op(ir.UnaryOp(cast(ir.UnarySymbol, symbol), self.value(only)))
            case "*", [ast.List(items), count]:
                return self._repeated(items, count)
            case "+", _ if len(terms := operators.joined_terms(node)) > 1:
                return text.on_host(self, joined, terms)
        left, right = self.values(operands)
        if symbol in ("and", "or"):
            return self._choice(
                lambda label: self.test(ir.Truth(left), symbol == "or", label), lambda: right, lambda: left
            )
        return operators.binary(self, symbol, left, right)

    def _repeated(self, items: list[ast.expr], count: ast.expr) -> Operand:
        if not any(isinstance(node, ast.Call | ast.List) for node in walk(items)):
            *values, times = self.values([*items, count])
            if len(values) == 1:
                return self.op(ir.Fill(values[0], times))
            return self.op(ir.BinaryOp("*", self.op(ir.Build(Tag.LIST, values)), times))
        # The items are evaluated anew for each repeat.
        left, result, again, end = (
            self.op(ir.Convert("index", self.value(count))),
            self.op(ir.Build(Tag.LIST, [])),
            BasicBlock(),
            BasicBlock(),
        )
        self.start(again)
        self.test(ir.Compare(">", left, Constant(0)), False, end)
        for item in items:
            self.do(ir.Append(result, self.value(item)))
        self.do(ir.BinaryOp("-", left, Constant(1)), left)
        self.jump(again)
        self.start(end)
        return result

    def branch(self, node: ast.expr, when: bool, target: BasicBlock) -> None:
        outer, self.place = self.place, self.place_of(node)
        match node:
            case OperatorNode("()", [inner]):
                self.branch(inner, when, target)
            case OperatorNode("not", [inner]) if isinstance(inner, _PLACES):
                operators.truth(self, self.value(inner), False, not when, target)
            case OperatorNode("not", [inner]):
                self.branch(inner, not when, target)
            case OperatorNode("and" | "or" as symbol, [left, right]):
                self._both_sides(left, right, symbol == "or", when, target)
            case OperatorNode("is" | "is not" as symbol, [left, ast.Constant(None)]):
                self.test(
                    ir.HasTag(self.value(left), frozenset([Tag.NONE])), when == (symbol == "is"), target
                )
            case OperatorNode("is" | "is not" as symbol, operands):
                self.test(ir.Is(*self.values(operands)), when == (symbol == "is"), target)
            case OperatorNode("in" | "not in" as symbol, operands):
                found = self.call_library(library.is_among, *reversed(self.values(operands)))
                self.test(ir.Truth(found), when == (symbol == "in"), target)
            case OperatorNode(symbol, operands) if symbol in operators.COMPARISONS:
                first, second = self.values(operands)
                operators.compare(self, symbol, first, second, when, target)
            case _:
                operators.truth(self, self.value(node), isinstance(node, _PLACES), when, target)
        self.place = outer

    def _both_sides(
        self, left: ast.expr, right: ast.expr, settles: bool, when: bool, target: BasicBlock
    ) -> None:
        """The right side runs even if the left has settled it, wherever that could be noticed."""
        skip = BasicBlock()
        settled = target if settles == when else skip
        if any(isinstance(node, ast.Call) for node in ast.walk(right)):
            first = self.truth(lambda otherwise: self.branch(left, False, otherwise))
            second = self.truth(lambda otherwise: self.branch(right, False, otherwise))
            self.test(ir.Truth(first), settles, settled)
            self.test(ir.Truth(second), when, target)
        else:
            self.branch(left, settles, settled)
            self.branch(right, when, target)
        self.start(skip)

    @abstractmethod
    def call_of(self, node: ast.Call, target: Variable | None = None) -> Operand: ...
