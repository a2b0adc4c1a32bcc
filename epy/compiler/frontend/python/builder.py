"""Appends nodes and blocks to one function."""

from __future__ import annotations

import ast
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from epy.compiler import ir
from epy.compiler.bindings import is_wide
from epy.compiler.errors import CompileError
from epy.compiler.frontend.python.scopes import HostName, Meaning, Scope
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.place import Place
from epy.machine.faults import Fault
from epy.machine.opcodes import OPCODES, Role
from epy.machine.values import Tag, as_int32

# A tuple that has not been built, as its items. Most are taken apart again at once.
Pack = list["Item"]
Item = Operand | Pack
N = TypeVar("N", bound=ir.Node)


class Surroundings(Protocol):
    """The host, and the other functions of the unit."""

    def host_meaning(self, name: HostName, user: ir.Function, place: Place) -> Meaning: ...
    def as_value(self, meaning: Meaning, wraps: bool, place: Place) -> Operand: ...
    def resident(self, name: HostName) -> Variable | None: ...
    def literal(self, value: str | bytes | tuple[Any, ...]) -> Variable: ...
    def library(self, function: Callable[..., Any], wraps: bool) -> ir.Function: ...
    def define(self, function: ir.Function, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> None: ...


class Builder(ABC):
    max_nodes = 20_000  # far more than a core can hold

    def __init__(self, surroundings: Surroundings, scope: Scope) -> None:
        self.surroundings = surroundings
        self.scope = scope
        self.function = scope.function
        self.place = self.function.place
        self._fresh: Variable | None = None  # written by the last node, and by no other
        self._size = 0
        self._block: BasicBlock | None = None
        self._open_block()

    @abstractmethod
    def item(self, node: ast.expr) -> Item: ...

    @abstractmethod
    def branch(self, node: ast.expr, when: bool, target: BasicBlock) -> None:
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

    def place_of(self, node: ast.expr | ast.stmt) -> Place:
        return Place(self.place.source, node.lineno, node.col_offset)

    def _open_block(self) -> BasicBlock:
        """What follows a jump or a return gets a block that nothing leads to."""
        if self._block is None:
            self.function.blocks.append(block := BasicBlock())
            self._block = block
        return self._block

    def _placed(self, node: N, dest: Variable | None) -> N:
        self._size += 1
        if self._size > self.max_nodes:
            raise self.error(
                f"{self.function.name}() is far too long for a core's 32 KB; split it into kernels"
            )
        node = node.with_operands(self.narrowed)
        self._fresh = None
        return node.at(self.place, dest)

    def do(self, operation: ir.Operation, dest: Variable | None = None) -> None:
        operation = self._placed(operation, dest)
        self._open_block().operations.append(operation)

    def op(self, operation: ir.Operation) -> Variable:
        """A new temporary with its result."""
        self.do(operation, result := Variable())
        self._fresh = result
        return result

    def primitive(self, operation: ir.Operation) -> Operand:
        """Its result, or None where its instruction has none."""
        if OPCODES[operation.opcode].roles[0] is Role.OUT:
            return self.op(operation)
        self.do(operation)
        return Constant(None)

    def end_block(
        self, terminator: ir.Terminator, *targets: BasicBlock, dest: Variable | None = None
    ) -> None:
        terminator = self._placed(terminator, dest).to(*targets)
        self._open_block().terminator, self._block = terminator, None

    def start(self, block: BasicBlock) -> None:
        """Goes on in that block, which the code so far runs into."""
        if self._block:
            self._block.terminator = ir.Jump().at(self.place).to(block)
        self.function.blocks.append(block)
        self._block, self._fresh = block, None

    def move(self, dest: Variable, source: Operand) -> None:
        self.do(ir.Move(source), dest)

    def move_last(self, dest: Variable, source: Operand) -> None:
        """Like `move`, for a source that nothing else will read."""
        if source is self._fresh:
            self._open_block().operations[-1].dest, self._fresh = dest, None
        else:
            self.move(dest, source)

    def held(self, operand: Operand) -> Operand:
        """The same value, safe from later assignments."""
        changes = isinstance(operand, Variable) and operand.name and not operand.is_fixed
        return self.op(ir.Move(operand)) if changes else operand

    def jump(self, target: BasicBlock) -> None:
        self.end_block(ir.Jump(), target)

    def test(self, branch: ir.Branch, when: bool, target: BasicBlock, dest: Variable | None = None) -> None:
        """Goes to `target` if the test's outcome is `when`, and else straight on."""
        onward = BasicBlock()
        self.end_block(branch, *((target, onward) if when else (onward, target)), dest=dest)
        self.start(onward)

    def fail(self, fault: Fault, subject: str = "") -> None:
        self.end_block(ir.Fail(fault, subject))

    def finish(self, result: Operand) -> None:
        self.end_block(ir.Return(result))

    def require(self, operand: Operand, tags: Iterable[Tag], fault: Fault, subject: str = "") -> None:
        self.do(ir.Require(operand, frozenset(tags), fault, subject))

    def call(self, callee: Operand, args: Sequence[Operand], keywords: Sequence[str] = ()) -> Variable:
        return self.op(ir.Call(callee, list(args), list(keywords)))

    def call_library(
        self, function: Callable[..., Any], *args: Operand, keywords: Sequence[str] = ()
    ) -> Variable:
        return self.call(Constant(self.surroundings.library(function, self.function.wraps)), args, keywords)

    def narrowed(self, operand: Operand) -> Operand:
        """Makes an int literal fit 32 bits, or fail when it is reached."""
        if not (isinstance(operand, Constant) and is_wide(operand.value)):
            return operand
        if not self.function.wraps:
            self.refuse_wide(operand.value)
        return Constant(as_int32(operand.value))

    def refuse_wide(self, value: int) -> None:
        self.fail(Fault.WIDE_LITERAL, str(value) if value.bit_length() < 100 else "this number")

    def built(self, item: Item) -> Operand:
        if isinstance(item, list):
            return self.op(ir.Build(Tag.TUPLE, [self.built(part) for part in item]))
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
        is_global = isinstance(operand, Variable) and operand.is_global
        return self.held(operand) if is_global and self.has_effects(later) else operand

    def truth(self, branch_if_false: Callable[[BasicBlock], None], dest: Variable | None = None) -> Variable:
        result, otherwise, end = dest or Variable(), BasicBlock(), BasicBlock()
        branch_if_false(otherwise)
        self.move(result, Constant(True))
        self.jump(end)
        self.start(otherwise)
        self.move(result, Constant(False))
        self.start(end)
        return result

    @contextlib.contextmanager
    def if_tag(self, operand: Operand, *tags: Tag) -> Iterator[None]:
        """Inference decides most such tests, and then they cost nothing."""
        skip = BasicBlock()
        self.test(ir.HasTag(operand, frozenset(tags)), False, skip)
        yield
        self.start(skip)

    def by_tag(
        self, operand: Operand, cases: Mapping[Any, Callable[[], Operand]], otherwise: Callable[[], Operand]
    ) -> Variable:
        """Each case is for a tag, or for a set of them."""
        result, end = Variable(), BasicBlock()
        for tags, case in cases.items():
            with self.if_tag(operand, *[tags] if isinstance(tags, Tag) else tags):
                self.move_last(result, case())
                self.jump(end)
        self.move_last(result, otherwise())
        self.start(end)
        return result
