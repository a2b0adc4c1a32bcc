"""Appends nodes and blocks to one function."""

from __future__ import annotations

import ast
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from epy.compiler import ir
from epy.compiler.bindings import is_too_wide
from epy.compiler.errors import CompileError
from epy.compiler.frontend.python.scopes import Cell, HostName, HostObject, Meaning, Scope, stored_names
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.layouts import Layout
from epy.compiler.place import Place
from epy.compiler.width import is_64_bit
from epy.machine.faults import Fault
from epy.machine.opcodes import OPCODES, Role
from epy.machine.values import RECORDS, Tag, as_int32

# A tuple that has not been built, as its items. Most are taken apart again at once.
Pack = list["Item"]
Item = Operand | Pack
N = TypeVar("N", bound=ir.Node)
BOUND = frozenset(Tag) - {Tag.UNBOUND}


class Evaluated(ast.expr):
    """Stands in the syntax for what has been evaluated already."""

    def __init__(self, operand: Operand, node: ast.AST) -> None:
        self.operand = operand
        ast.copy_location(self, node)


@dataclass
class LoopTargets:
    """Where `continue` and `break` go."""

    next: BasicBlock = field(default_factory=BasicBlock)
    exit: BasicBlock = field(default_factory=BasicBlock)


class Caught(NamedTuple):
    """The exception that a handler has. Without a record, it is the host's alone."""

    ticket: Operand
    record: Operand


class Exit(NamedTuple):
    """What every way out of a block must do, and the loops, handler and except clauses that lie around the block."""

    loops: int
    handler: BasicBlock | None
    caught: int
    leave: Callable[[], None]


class Surroundings(Protocol):
    """The host, and the other functions of the unit."""

    raised: Variable  # the record that is on its way to a handler
    raised_classes: set[type]  # of the exceptions that the host makes for the unit

    stepping: Variable | None  # if the unit is compiled for the debugger

    def note_breakpoint(self) -> None: ...
    def is_read_on_host(self, owner: HostObject, name: str) -> bool: ...
    def class_named(self, kind: type, wraps: bool, place: Place) -> Operand: ...
    def host_meaning(self, name: HostName, user: ir.Function, place: Place) -> Meaning: ...
    def table(self, builder: Builder, table: HostObject, user: ir.Function) -> Operand: ...

    def as_value(self, meaning: Meaning, wraps: bool, place: Place) -> Operand: ...
    def note_dtype(self, named: Any, place: Place) -> None: ...

    def resident(self, name: HostName) -> Variable | None: ...
    def literal(self, value: str | bytes | tuple[Any, ...]) -> Variable: ...
    def library(self, function: Callable[..., Any], wraps: bool) -> ir.Function: ...
    def define(
        self,
        function: ir.Function,
        node: ast.FunctionDef | ast.Lambda,
        scope: Scope,
        begin: Callable[[Builder], None] = ...,
    ) -> None: ...


class Builder(ABC):
    assigns_in_expressions = False  # the function has a `:=`
    keeps_cells = False  # on the heap, even where its closures seem to be used at once
    max_nodes = 20_000  # far more than a core can hold

    def __init__(self, surroundings: Surroundings, scope: Scope) -> None:
        self.surroundings = surroundings
        self.scope = scope
        self.function = scope.function
        self.place = self.function.place
        self.handler: BasicBlock | None = None
        self.loops: list[LoopTargets] = []
        self.exits: list[Exit] = []
        self.caught: list[Caught] = []
        self.environments: dict[Layout, Operand] = {}  # the records that have the cells in sight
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
            self._block, block.handler = block, self.handler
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
        self._block, self._fresh, block.handler = block, None, self.handler

    @contextlib.contextmanager
    def handled_by(self, handler: BasicBlock | None) -> Iterator[None]:
        outer, self.handler = self.handler, handler
        self.start(BasicBlock())
        yield
        self.handler = outer
        self.start(BasicBlock())

    def leave_blocks(self, within_loops: int, go: Callable[[], None]) -> None:
        """Does what the blocks inside that many loops ask of a way out, and then `go`."""
        around = self.loops, self.exits, self.caught, self.handler
        while self.exits and self.exits[-1].loops >= within_loops:
            *self.exits, (loops, self.handler, caught, leave) = self.exits
            self.loops, self.caught = self.loops[:loops], self.caught[:caught]
            self.start(BasicBlock())
            leave()
        go()
        self.loops, self.exits, self.caught, self.handler = around

    def move(self, dest: Variable, source: Operand) -> None:
        self.do(ir.Move(source), dest)

    def move_last(self, dest: Variable, source: Operand) -> None:
        """Like `move`, for a source that nothing else will read."""
        if source is self._fresh and not (self.handler and dest.name):  # a handler may want the old value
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

    def call_method(
        self, owner: Operand, name: str, *args: Operand, keywords: Sequence[str] = ()
    ) -> Variable:
        return self.op(ir.CallMethod(owner, name, list(args), list(keywords)))

    def nothing_from(self, operation: ir.Operation) -> Operand:
        self.do(operation)
        return Constant(None)

    def store_cell(self, cell: Cell, value: Operand) -> None:
        self.do(ir.SetField(value, self.environments[cell.layout], cell.name))

    def call_library(
        self, function: Callable[..., Any], *args: Operand, keywords: Sequence[str] = ()
    ) -> Variable:
        return self.call(Constant(self.surroundings.library(function, self.function.wraps)), args, keywords)

    def narrowed(self, operand: Operand) -> Operand:
        """Makes an int literal fit an int, or fail when it is reached."""
        if not (isinstance(operand, Constant) and is_too_wide(operand.value)):
            return operand
        if not self.function.wraps:
            self.refuse_wide(operand.value)
        return Constant((operand.value + 2**63) % 2**64 - 2**63 if is_64_bit() else as_int32(operand.value))

    def refuse_wide(self, value: int) -> None:
        fault = Fault.LONG_LITERAL if is_64_bit() else Fault.WIDE_LITERAL
        self.fail(fault, str(value) if value.bit_length() < 100 else "this number")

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
        if not isinstance(operand, Variable) or not operand.name or operand.is_fixed or not later:
            return operand
        if operand.is_global:
            return self.held(operand) if self.has_effects(later) else operand
        is_assigned = self.assigns_in_expressions and operand.name in stored_names(later)
        return self.held(operand) if is_assigned else operand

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

    def by_kind(
        self, operand: Operand, of_record: Callable[[], Operand], otherwise: Callable[[], Operand]
    ) -> Operand:
        if isinstance(operand, Constant) or not self.function.meets_records:
            return otherwise()
        return self.by_tag(operand, {RECORDS: of_record}, otherwise)

    def iterable(self, operand: Operand, use: ir.Use, is_spent: bool = False) -> Operand:
        """If it `is_spent`, nothing else will read a temporary."""
        if (
            isinstance(operand, Constant) and not isinstance(operand.value, ir.Function)
        ) or not self.function.meets_records:
            return operand
        if is_spent and isinstance(operand, Variable) and not operand.name:
            self.do(ir.AsIterable(operand, use), operand)
            return operand
        return self.op(ir.AsIterable(operand, use))
