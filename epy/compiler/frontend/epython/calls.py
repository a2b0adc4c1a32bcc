"""ePython's calls, whose bare variables go by reference."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence

import numpy as np

from epy.compiler import ir
from epy.compiler.errors import CompileError
from epy.compiler.frontend.epython import inline
from epy.compiler.frontend.epython.expressions import DialectExpressions
from epy.compiler.frontend.epython.modules import MODULES
from epy.compiler.frontend.epython.script import ScriptFunction, function_name
from epy.compiler.frontend.epython.world import Relay
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.machine.faults import Fault
from epy.machine.protocol import REDUCTIONS, Collective
from epy.machine.values import Tag

_LOW_LEVEL = ("id", "symbol", "alias")


class DialectCalls(DialectExpressions):
    def call_of(self, node: ast.Call, target: Variable | None = None) -> Operand:
        """`target` is the variable that the result is for, if it is known."""
        assert isinstance(node.func, ast.Name)
        name, functions = function_name(node), self.program.script.functions
        prefix = node.func.id.rpartition(".")[0]
        if (
            name == "append"
            and name not in functions
            and len(node.args) == 1
            and self._names_variable(prefix)
        ):
            self.require(items := self._read(prefix), [Tag.LIST], Fault.NO_ATTRIBUTE, name)
            self.do(ir.Append(items, self.value(node.args[0])))
            return Constant(None)
        nodes = [*node.args, *(keyword.value for keyword in node.keywords)]
        # A bare variable goes by reference, so it is read only once all the arguments are there.
        arguments = [
            self.value(n) if isinstance(n, ast.Name) else self.before(self.value(n), nodes[i + 1 :])
            for i, n in enumerate(nodes)
        ]
        arguments = [
            a if isinstance(n, ast.Name) else self.held(a) for n, a in zip(nodes, arguments, strict=True)
        ]
        keywords = [str(keyword.arg) for keyword in node.keywords]
        if name.lower() in self.visible or (name not in functions and self._names_variable(name)):
            return self.call_value(self.held(self._read(name)), arguments, keywords)
        if (
            functions.get(name) == "reduce"
            and len(nodes) == 2
            and getattr(nodes[1], "value", None) in REDUCTIONS
        ):
            arguments[1] = Constant(Collective.SUM + REDUCTIONS.index(nodes[1].value))  # type: ignore[attr-defined]
        if functions.get(name) in ("array", "shared_mem_array") and arguments and not keywords:
            return inline.array(self, *arguments, target=target)
        return self.call_named(name, arguments, keywords)

    def call_value(self, callee: Operand, arguments: list[Operand], keywords: Sequence[str] = ()) -> Operand:
        result, end = Variable(), BasicBlock()
        self.require(callee, [Tag.UINT], Fault.NOT_CALLABLE)
        for name in self.program.script.as_values:
            other = BasicBlock()
            self.test(
                ir.Compare("==", callee, Constant(np.uint32(self.program.function_number(name)))),
                False,
                other,
            )
            try:
                self.move_last(result, self.call_named(name, arguments, keywords))
            except WrongArguments as mismatch:
                self.fail(Fault.BAD_CALL, mismatch.message)
            self.jump(end)
            self.start(other)
        self.fail(Fault.BAD_CALL, "this function is not part of the kernel that calls it")
        self.start(end)
        return result

    def call_named(self, name: str, arguments: list[Operand], keywords: Sequence[str] = ()) -> Operand:
        found = self.program.script.functions.get(name)
        if isinstance(found, ScriptFunction):
            return self._call_users(found, arguments, keywords)
        if found is None and name.lower() == "input":
            return self.program.relay(
                self, Constant(int(Relay.INPUT)), *arguments[:1], result=(Tag.INT, Tag.FLOAT, Tag.STR)
            )
        builtin = inline.WITHOUT_IMPORT.get("str" if name.lower() == "str" else name)
        lowering = self.program.inline.get(name) if found else builtin
        function = lowering or (found and self.program.library_function(name))
        if not function:
            raise self.error(f"there is no function {name}(){_hint(name)}")
        parameters = [
            p for p in inspect.signature(function).parameters.values() if p.kind is not p.KEYWORD_ONLY
        ][bool(lowering) :]
        if keywords or len(arguments) < sum(
            p.default is p.empty and p.kind is not p.VAR_POSITIONAL for p in parameters
        ):
            raise self._wrong(
                f"{name}() takes the arguments {', '.join(p.name for p in parameters)}, by position"
            )
        if not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            arguments = arguments[: len(parameters)]
        return lowering(self, *arguments) if lowering else self.call_library(function, *arguments)

    def _wrong(self, message: str) -> WrongArguments:
        return WrongArguments(*self.error(message).args)

    def _call_users(
        self, callee: ScriptFunction, arguments: list[Operand], keywords: Sequence[str]
    ) -> Operand:
        """Extra arguments are dropped. A missing one is unbound, until the callee gives it its default."""
        positional = arguments[: len(arguments) - len(keywords)]
        given = dict(zip(callee.parameters, positional, strict=False))
        for name, argument in zip(keywords, arguments[len(positional) :], strict=True):
            if name in given or name not in callee.parameters:
                raise self._wrong(f"{callee.node.name}() cannot take the argument '{name}' here")
            given[name] = argument
        references = {
            name: v for name, v in given.items() if isinstance(v, Variable) and v.name and not v.is_fixed
        }
        copy = self.program.variant_of(callee, references)
        passed = [
            given.get(name) or self.op(ir.Unbind()) for name in callee.parameters if name not in copy.aliases
        ]
        result = self.call(Constant(copy.function), passed)
        for name, outcome in copy.outcomes.items():
            if name in references:
                self.move(references[name], outcome)
            self.do(ir.Unbind(), outcome)
        return result


def _hint(name: str) -> str:
    for module, contents in MODULES.items():
        if name in contents.functions:
            return f"; import {module}"
    return "; epy has no raw addresses" if name.lower() in _LOW_LEVEL else ""


class WrongArguments(CompileError):
    pass
