"""Making what stands for a node: a few operations in its place, or a small function of its own."""

from collections.abc import Callable, Hashable, MutableMapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder, Surroundings
from epy.compiler.frontend.python.members import ClassMember
from epy.compiler.place import Place

T = TypeVar("T")
Test = Callable[[ir.Operand], ir.Branch]


class Host(Surroundings, Protocol):
    """The unit that is being compiled."""

    def stub(self, name: str, place: Place, wraps: bool) -> Builder: ...
    def member_value(self, member: ClassMember, is_setter: bool, wraps: bool, place: Place) -> ir.Operand: ...
    def lower_pending(self) -> None: ...
    def lowering_late(self) -> AbstractContextManager[None]: ...


@dataclass
class Context:
    host: Host
    node: ir.Node
    type: ir.TypeOf
    wraps: bool
    made: MutableMapping[ir.Node, dict[Hashable, object]]

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Inference tells allocation sites and functions apart by identity, so each case is made only once."""
        own, key = self.made.setdefault(self.node, {}), (key, self.wraps)
        if key not in own:
            with self.host.lowering_late():
                made = make()
                self.host.lower_pending()
            own[key] = made
        return own[key]  # type: ignore[return-value]

    def steps(self, key: Hashable, make: Callable[["Steps"], None]) -> ir.Replacement:
        def made() -> ir.Replacement:
            make(steps := Steps(self))
            return ir.Replacement(steps.operations, steps.branch, steps.if_true)

        return self.once(key, made)

    def call(self, function: Callable[..., Any], *arguments: ir.Operand) -> ir.Replacement:
        """Of one of the library's functions. A branch tests what that gives."""

        def make(steps: Steps) -> None:
            call = steps.library_call(function, *arguments)
            if isinstance(self.node, ir.Branch):
                steps.test(ir.Truth(steps.value(call)))
            else:
                steps.result(call)

        return self.steps(function, make)

    def stub(self, count: int) -> tuple[Builder, list[ir.Operand]]:
        """A new function, and its parameters."""
        builder = self.host.stub("<dispatch>", self.node.place, self.wraps)
        builder.function.parameters = [ir.Parameter(ir.Variable(f"_{n}")) for n in range(count)]
        return builder, [parameter.variable for parameter in builder.function.parameters]

    def in_function(self, key: Hashable, body: Callable[[Builder, Any], None]) -> ir.Replacement:
        """`body` gets a copy of the node whose operands are the parameters."""

        def make(steps: Steps) -> None:
            passed = [
                o for o in dict.fromkeys(self.node.operands) if isinstance(o, ir.Variable) and not o.is_fixed
            ]
            builder, parameters = self.stub(len(passed))
            own: dict[ir.Operand, ir.Operand] = dict(zip(passed, parameters, strict=True))
            body(builder, self.node.with_operands(lambda operand: own.get(operand, operand)))
            steps.result(ir.Call(ir.Constant(builder.function), [*passed], []))

        return self.steps(key, make)

    def split(
        self, key: Hashable, tested: Callable[[Any], ir.Operand], tests: Sequence[Test]
    ) -> ir.Replacement:
        """The node once for each test that may hold, and once for the rest."""

        def body(builder: Builder, node: ir.Operation) -> None:
            for test in [*tests, None]:
                other = ir.BasicBlock()
                if test:
                    builder.test(test(tested(node)), False, other)
                builder.finish(builder.op(node) if self.node.dest else builder.nothing_from(node))
                if test:
                    builder.start(other)

        return self.in_function(key, body)


class Steps:
    """Gathers a replacement."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._place = context.node.place
        self.operations: list[ir.Operation] = []
        self.branch: ir.Branch | None = None
        self.if_true: list[ir.Operation] = []

    def do(self, operation: ir.Operation, dest: ir.Variable | None = None) -> None:
        self.operations.append(operation.at(self._place, dest))

    def value(self, operation: ir.Operation) -> ir.Variable:
        self.do(operation, result := ir.Variable())
        return result

    def result(self, operation: ir.Operation) -> None:
        self.do(operation, self._context.node.dest)

    def test(self, branch: ir.Branch) -> None:
        self.branch = branch.at(self._place).to(ir.BasicBlock(), ir.BasicBlock())

    def library_call(self, function: Callable[..., Any], *arguments: ir.Operand) -> ir.Call:
        context = self._context
        return ir.Call(ir.Constant(context.host.library(function, context.wraps)), list(arguments), [])

    def member(self, member: ClassMember, is_setter: bool = False) -> ir.Operand:
        context = self._context
        return context.host.member_value(member, is_setter, context.wraps, self._place)
