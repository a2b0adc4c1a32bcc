"""The IR as text, beside the source that it came from."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from types import FunctionType
from typing import Any

import numpy as np

from epy.compiler.ir import control, operations
from epy.compiler.ir.core import BasicBlock, Constant, Function, Node, Terminator, Variable
from epy.compiler.ir.loops import loops_of
from epy.compiler.request import Request
from epy.compiler.types import type_name
from epy.machine.dtypes import DType
from epy.machine.values import TYPE_NAMES, Tag


def _titles(functions: Sequence[Function]) -> dict[Function, str]:
    """Functions that have one name are numbered."""
    counts, seen, titles = Counter(function.name for function in functions), Counter[str](), {}
    for function in functions:
        seen[function.name] += 1
        titles[function] = function.name + (f"#{seen[function.name]}" if counts[function.name] > 1 else "")
    return titles


class _FunctionPrinter:
    def __init__(self, function: Function, titles: dict[Function, str]) -> None:
        self._function = function
        self._titles = titles
        self._is_typed = function.generic is not function
        self._labels = {block: f"b{number}" for number, block in enumerate(function.blocks)}
        self._temporaries: dict[Variable, str] = {}

    def _name(self, variable: Variable) -> str:
        if variable.name:
            return variable.name if variable.name.replace(".", "_").isidentifier() else f"<{variable.name}>"
        return self._temporaries.setdefault(variable.home, f"%{len(self._temporaries)}")

    def _declared(self, variable: Variable) -> str:
        return self._name(variable) + (f": {type_name(variable.type)}" if self._is_typed else "")

    def _field(self, value: Any) -> str:
        match value:
            case Variable():
                return self._name(value)
            case Constant():
                return self._field(value.value)
            case Function():
                return self._titles.get(value, value.name)
            case Tag():
                return TYPE_NAMES[value]
            case Enum() | DType():
                return str(value.name)
            case FunctionType() | functools.partial():
                return "..."
            case Request():
                return value.method or value.effect
            case np.unsignedinteger():
                return f"uint32({value})"
            case list():
                return f"[{', '.join(map(self._field, value))}]"
            case frozenset():
                missing = frozenset(Tag) - value
                return f"not {type_name(missing)}" if len(missing) < len(value) else type_name(value)
        return str(value)

    def _call(self, name: str, arguments: Sequence[Any]) -> str:
        return f"{name}({', '.join(map(self._field, arguments))})"

    def _item(self, node: operations.GetItem | operations.SetItem) -> str:
        indexes = ("][" if node.chained else ", ").join(map(self._field, node.indexes))
        return f"{self._field(node.container)}[{indexes}]"

    def _expression(self, node: Node) -> str:
        show = self._field
        match node:
            case operations.Move(source):
                return show(source)
            case operations.BinaryOp(symbol, left, right, in_place):
                may_change_left = bool(node.written) if self._is_typed else in_place
                return f"{show(left)} {symbol}{'=' if may_change_left else ''} {show(right)}"
            case control.Compare(symbol, left, right):
                return f"{show(left)} {symbol} {show(right)}"
            case control.Is(left, right):
                return f"{show(left)} is {show(right)}"
            case operations.UnaryOp(symbol, value):
                return f"abs({show(value)})" if symbol == "abs" else f"{symbol}{show(value)}"
            case operations.Convert(to, value):
                return self._call(f"to_{to}", [value])
            case operations.GetItem():
                return self._item(node)
            case operations.SetItem(value):
                return f"{self._item(node)} = {show(value)}"
            case operations.Intrinsic(name, arguments) | operations.MathCall(name, arguments):
                return self._call(name, arguments)
            case operations.Invoke(function, arguments):
                return f"call {self._call(show(function), arguments)}"
            case control.Return(value):
                return f"return {show(value)}"
        # Any other node is its class's name and its fields, less those that have their defaults.
        fields = dataclasses.fields(node)  # type: ignore[arg-type]
        given = [getattr(node, field.name) for field in fields if getattr(node, field.name) != field.default]
        return self._call(re.sub(r"(?<!^)(?=[A-Z])", "_", type(node).__name__).lower(), given)

    def _node(self, node: Node) -> str:
        targets = [self._labels[target] for target in node.targets] if isinstance(node, Terminator) else []
        if isinstance(node, control.Jump):
            return f"jump {targets[0]}"
        text = self._expression(node)
        if node.dest:
            text = f"{self._declared(node.dest)} = {text}"
        return f"if {text}: {targets[0]}, else {targets[1]}" if targets else text

    def _heading(self, block: BasicBlock, depth: int | None) -> str:
        notes = [f"loop header, depth {depth}"] if depth else []
        if block.handler:
            notes.append(f"faults go to {self._labels[block.handler]}")
        return f"{self._labels[block]}:" + (f"  # {'; '.join(notes)}" if notes else "")

    def lines(self, with_source: bool) -> Iterator[str]:
        function, lineno = self._function, None
        parameters = ", ".join(self._declared(parameter.variable) for parameter in function.parameters)
        result = f" -> {type_name(function.result)}" if self._is_typed else ""
        yield f"def {self._titles[function]}({parameters}){result}:"
        margin = " " * (8 if with_source else 2)
        depths = {loop.header: loop.depth for loop in loops_of(function)}
        for block in function.blocks:
            yield margin + self._heading(block, depths.get(block))
            for node in block.nodes:
                is_new_line = node.place.lineno != lineno and not isinstance(node, control.Jump)
                if with_source and is_new_line and not function.hidden:
                    lineno = node.place.lineno
                    yield f"{lineno:>5} | {node.place.text.strip()}"
                yield f"{margin}  {self._node(node)}"


def ir_text(functions: Sequence[Function], with_source: bool = False) -> str:
    titles = _titles(functions)
    return "\n\n".join(
        "\n".join(_FunctionPrinter(function, titles).lines(with_source)) for function in functions
    )
