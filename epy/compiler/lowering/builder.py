"""Appends instructions to one function."""

from __future__ import annotations

import ast
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from epy.compiler import ir
from epy.compiler.bindings import is_wide
from epy.compiler.errors import CompileError
from epy.compiler.ir import Constant, Label, Operand, Variable
from epy.compiler.lowering.scopes import HostName, Meaning, Scope
from epy.machine.faults import Fault
from epy.machine.values import Tag, as_int32

# A tuple that has not been built, as its items. Most are taken apart again at once.
Pack = list["Item"]
Item = Operand | Pack


class Surroundings(Protocol):
    """The host, and the other functions of the unit."""

    def host_meaning(self, name: HostName, user: ir.Function, place: ir.Place) -> Meaning: ...
    def as_value(self, meaning: Meaning, wraps: bool, place: ir.Place) -> Operand: ...
    def resident(self, name: HostName) -> Variable | None: ...
    def literal(self, value: str | bytes | tuple[Any, ...]) -> Variable: ...
    def library(self, name: str, wraps: bool) -> ir.Function: ...
    def define(self, function: ir.Function, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> None: ...


class Builder(ABC):
    max_instructions = 20_000  # far more than a core can hold

    def __init__(self, surroundings: Surroundings, scope: Scope) -> None:
        self.surroundings = surroundings
        self.scope = scope
        self.function = scope.function
        self.place = self.function.place
        self._fresh: Variable | None = None  # written by the last instruction, and by no other

    @abstractmethod
    def item(self, node: ast.expr) -> Item: ...

    @abstractmethod
    def branch(self, node: ast.expr, when: bool, target: Label) -> None:
        """Goes to `target` if the node's truth is `when`."""

    @abstractmethod
    def assign(self, target: ast.expr, item: Item) -> None: ...

    @abstractmethod
    def meaning(self, node: ast.expr) -> Meaning | None:
        """What a name, or an attribute of a host object, stands for. None for any other expression."""

    @abstractmethod
    def has_effects(self, nodes: Iterable[ast.expr]) -> bool:
        """Whether evaluating the nodes may change a variable or a list."""

    def error(self, message: str, node: ast.AST | None = None) -> CompileError:
        return self.place.source.error(message, node) if node else self.place.error(message)

    def place_of(self, node: ast.expr | ast.stmt) -> ir.Place:
        return ir.Place(self.place.source, node.lineno, node.col_offset)

    def emit(self, instruction: ir.Instruction) -> None:
        if len(self.function.body) == self.max_instructions:
            raise self.error(
                f"{self.function.name}() is far too long for a core's 32 KB; split it into kernels"
            )
        self._fresh = None
        self.function.body.append(instruction)

    def op(self, name: str, *args: Operand, detail: Any = None) -> Variable:
        result = Variable()
        self.do(name, *args, detail=detail, dest=result)
        self._fresh = result
        return result

    def do(self, name: str, *args: Operand, detail: Any = None, dest: Variable | None = None) -> None:
        self.emit(ir.Op(name, dest, self.narrowed(args), detail, self.place))

    def move(self, dest: Variable, source: Operand) -> None:
        self.do("move", source, dest=dest)

    def move_last(self, dest: Variable, source: Operand) -> None:
        """Like `move`, for a source that nothing else will read."""
        last = self.function.body[-1] if source is self._fresh else None
        if isinstance(last, ir.Op | ir.Call):
            last.dest = dest
            self._fresh = None
        else:
            self.move(dest, source)

    def held(self, operand: Operand) -> Operand:
        """The same value, safe from later assignments."""
        changes = isinstance(operand, Variable) and operand.name and not operand.fixed
        return self.op("move", operand) if changes else operand

    def jump(self, target: Label) -> None:
        self.emit(ir.Jump(target, self.place))

    def test(self, name: str, args: Sequence[Operand], when: bool, target: Label, detail: Any = None) -> None:
        self.emit(ir.Branch(name, self.narrowed(args), detail, when, target, self.place))

    def require(self, operand: Operand, tags: Iterable[Tag], fault: Fault, subject: str = "") -> None:
        self.do("require", operand, detail=ir.Requirement(frozenset(tags), fault, subject))

    def call(self, callee: Operand, args: Sequence[Operand], keywords: Sequence[str] = ()) -> Variable:
        result = Variable()
        callee, *args = self.narrowed([callee, *args])
        self.emit(ir.Call(result, callee, args, list(keywords), self.place))
        self._fresh = result
        return result

    def call_library(self, name: str, *args: Operand) -> Variable:
        return self.call(Constant(self.surroundings.library(name, self.function.wraps)), args)

    def narrowed(self, operands: Iterable[Operand]) -> list[Operand]:
        """Makes every int literal fit 32 bits, or fail when it is reached."""
        result = []
        for operand in operands:
            if isinstance(operand, Constant) and is_wide(operand.value):
                if not self.function.wraps:
                    self.refuse_wide(operand.value)
                operand = Constant(as_int32(operand.value))
            result.append(operand)
        return result

    def refuse_wide(self, value: int) -> None:
        shown = str(value) if value.bit_length() < 100 else "this number"
        self.do("fail", detail=(Fault.WIDE_LITERAL, shown))

    def built(self, item: Item) -> Operand:
        if isinstance(item, list):
            return self.op("build", *[self.built(part) for part in item], detail=Tag.TUPLE)
        return item

    def value(self, node: ast.expr) -> Operand:
        return self.built(self.item(node))

    def values(self, nodes: Sequence[ast.expr]) -> list[Operand]:
        """Evaluates from left to right. A call cannot change what an earlier node gave."""
        operands = []
        for position, node in enumerate(nodes):
            operands.append(self.before(self.built(self.item(node)), nodes[position + 1 :]))
        return operands

    def before(self, operand: Operand, later: Sequence[ast.expr]) -> Operand:
        is_shared = isinstance(operand, Variable) and operand.shared
        return self.held(operand) if is_shared and self.has_effects(later) else operand

    def truth(self, branch_if_false: Callable[[Label], None]) -> Variable:
        result, otherwise, end = Variable(), Label(), Label()
        branch_if_false(otherwise)
        self.move(result, Constant(True))
        self.jump(end)
        self.emit(otherwise)
        self.move(result, Constant(False))
        self.emit(end)
        return result

    @contextlib.contextmanager
    def if_tag(self, operand: Operand, *tags: Tag) -> Iterator[None]:
        """Inference decides most such tests, and then they cost nothing."""
        skip = Label()
        self.test("tag", [operand], False, skip, frozenset(tags))
        yield
        self.emit(skip)

    def by_tag(
        self, operand: Operand, cases: dict[Tag, Callable[[], Operand]], otherwise: Callable[[], Operand]
    ) -> Variable:
        result, end = Variable(), Label()
        for tag, case in cases.items():
            with self.if_tag(operand, tag):
                self.move_last(result, case())
                self.jump(end)
        self.move_last(result, otherwise())
        self.emit(end)
        return result
