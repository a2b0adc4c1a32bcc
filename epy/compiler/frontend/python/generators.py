"""Generators. The body becomes a function that a record resumes, and the record keeps its variables in between.

Each `yield` saves what is live and returns. A loop that can go round without yielding does so by way of the function's
start, as a yield does, so that no loop has two ways in.
"""

import ast
import functools
from dataclasses import dataclass

from epy.compiler import ir
from epy.compiler.frontend.python import iteration
from epy.compiler.frontend.python.builder import Builder, Evaluated, N
from epy.compiler.frontend.python.members import ClassMember
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.ir.loops import loops_of, reverse_postorder
from epy.compiler.layouts import Layout, private_layout
from epy.compiler.stdlib.objects.iterators import (
    Generator,
    answer_to,
    raise_if_thrown,
    result_of,
    resume_builtin,
    resume_guarded,
)
from epy.compiler.stdlib.primitives import ABSENT
from epy.machine.values import RECORDS, Tag

_SOMETHING = set(Tag) - {Tag.NONE}
_STATE = "_state"  # where it goes on, or _ENDED, which it is while it runs too
_ENDED = -1


@dataclass(eq=False)
class Yield(ir.Terminator):
    """Goes on at its one target, with what is sent in `dest`."""

    opcode = "jump"
    value: Operand
    delegates: bool = False  # for `yield from`


def yield_(builder: Builder, value: Operand) -> Variable:
    sent = _pause(builder, value)
    with builder.if_tag(sent, *RECORDS):
        builder.call_library(raise_if_thrown, sent)
    return sent


def _pause(builder: Builder, value: Operand, delegates: bool = False) -> Variable:
    if builder.scope.is_module:
        raise builder.error("'yield' outside function")
    sent, onward = Variable(), BasicBlock()
    builder.end_block(Yield(value, delegates), onward, dest=sent)
    builder.start(onward)
    return sent


def yield_from(builder: Builder, node: ast.expr) -> Operand:
    def pass_on(item: Operand) -> None:
        with builder.if_tag(yield_(builder, item), *_SOMETHING):
            builder.do(
                ir.Refuse("in a kernel, send() goes through `yield from` only to a generator function")
            )

    def delegate(first: Operand) -> None:
        item, again = builder.op(ir.Move(first)), BasicBlock()
        builder.start(again)
        with builder.if_tag(sent := _pause(builder, item, True), *_SOMETHING):
            builder.move(item, builder.call_library(answer_to, source, sent))
            builder.test(ir.Is(item, ABSENT), False, again)

    if iteration.is_lazy(builder, node) or iteration.is_range(builder, node):
        iteration.each(builder, node, pass_on)
        return Constant(None)
    source = builder.op(ir.Move(builder.value(node)))
    iteration.each(builder, Evaluated(source, node), delegate)
    return builder.call_library(result_of, source)


def _locals(operands: list[Operand | None]) -> list[Variable]:
    return [operand for operand in operands if isinstance(operand, Variable) and not operand.is_global]


def _live_on_entry(function: ir.Function) -> dict[BasicBlock, dict[Variable, None]]:
    live: dict[BasicBlock, dict[Variable, None]] = {block: {} for block in function.blocks}
    has_changed = True
    while has_changed:
        has_changed = False
        for block in reversed(function.blocks):
            end, own = block.terminator, dict[Variable, None]()
            for position, target in enumerate(end.targets):  # a branch assigns only on its first edge
                own |= {variable: None for variable in live[target] if position or variable is not end.dest}
            for node in reversed(block.nodes):
                if node.dest and node is not end:
                    own.pop(node.dest, None)
                own |= dict.fromkeys(_locals([*node.operands]))
            own |= live[block.handler] if block.handler else {}
            has_changed |= own.keys() != live[block].keys()
            live[block] = own
    return live


def _is_on_a_cycle(header: BasicBlock, cut: set[BasicBlock]) -> bool:
    seen, pending = set[BasicBlock](), [header]
    while pending:
        block = pending.pop()
        following = [block.handler] if isinstance(block.terminator, Yield) else block.successors
        fresh = {own for own in following if own and own not in cut} - seen
        seen |= fresh
        pending += fresh
    return header in seen


def _count_plainly(body: ir.Function) -> None:
    """A loop that yields is no loop once it is cut, and machine code knows a range's last step only in one."""
    for loop in loops_of(body):
        if not any(isinstance(block.terminator, Yield) for block in loop.blocks):
            continue
        for block in loop.blocks:
            end = block.terminator
            if isinstance(end, ir.NextInRange) and end.targets[0] is loop.header:
                if (step := ir.literal_int(end.step)) not in (1, -1):
                    continue
                onward, following = BasicBlock(), Variable()
                body.blocks.insert(body.blocks.index(block) + 1, onward)
                block.operations.append(ir.BinaryOp("+", end.counter, end.step).at(end.place, following))
                test = ir.Compare("<" if step == 1 else ">", following, end.stop)
                block.terminator = test.at(end.place).to(onward, end.targets[1])
                onward.operations = [ir.Move(following).at(end.place, end.counter)]
                onward.terminator = ir.Jump().at(end.place).to(loop.header)


class _Resumable:
    def __init__(self, body: ir.Function) -> None:
        self.layout = private_layout(
            "generator", {"__resume__": ClassMember("method", Constant(body))}, Generator
        )
        self.layout.offset_of(_STATE)
        self._body, self._frame, self._sent = body, Variable("<generator>"), Variable("<sent>")
        reached = set(reverse_postorder(body))
        body.blocks = [block for block in body.blocks if block in reached]
        _count_plainly(body)
        self._live = _live_on_entry(body)
        self._points: list[BasicBlock] = []  # that restore the variables, and go on
        self._dispatch = BasicBlock()
        self._ways_round: dict[BasicBlock, BasicBlock] = {}  # by the header of their loop

    def _at(self, node: N, dest: Variable | None = None) -> N:
        return node.at(self._body.place, dest)

    def _point(self, target: BasicBlock, kept: list[Variable], frame: Operand) -> list[ir.Operation]:
        """Makes a way on to the target, and gives the operations that prepare for it."""
        state, point, saving = len(self._points), BasicBlock(), list[ir.Operation]()
        for position, variable in enumerate(kept):
            self.layout.share(name := f"{variable.name}@{state}.{position}", f"@{position}")
            saving.append(self._at(ir.SetField(variable, frame, name)))
            point.operations.append(self._at(ir.GetField(self._frame, name), variable))
        point.terminator = self._at(ir.Jump()).to(target)
        self._points.append(point)
        return [*saving, self._at(ir.SetField(Constant(state), frame, _STATE))]

    def begin(self, frame: Operand, parameters: list[Variable]) -> list[ir.Operation]:
        entry = self._body.blocks[0]
        saving = self._point(entry, [own for own in self._live[entry] if own in parameters], frame)
        self._points[0].operations += [
            self._at(ir.Unbind(), own) for own in self._live[entry] if own not in parameters
        ]
        return saving

    def _cut_loops(self) -> None:
        body, cut = self._body, set[BasicBlock]()
        for loop in reversed(loops_of(body)):
            if any(isinstance(block.terminator, Yield) for block in loop.blocks) and _is_on_a_cycle(
                loop.header, cut
            ):
                cut.add(loop.header)
        for header in (block for block in body.blocks if block in cut):
            self._ways_round[header] = way = BasicBlock()
            way.operations = self._point(header, list(self._live[header]), self._frame)
            way.terminator = self._at(ir.Jump()).to(self._dispatch)

    def finish(self) -> None:
        body, frame = self._body, self._frame
        self._cut_loops()
        for block in body.blocks:
            end = block.terminator
            if isinstance(end, Yield):
                (target,) = end.targets
                kept = [variable for variable in self._live[target] if variable is not end.dest]
                block.operations += self._point(target, kept, frame)
                self._points[-1].operations.append(self._at(ir.Move(self._sent), end.dest))
                block.terminator = ir.Return(end.value).at(end.place)
            elif isinstance(end, ir.Return):
                if not isinstance(end.value, Constant) or end.value.value is not None:
                    block.operations.append(self._at(ir.SetField(end.value, frame, "_result")))
                block.operations.append(self._at(ir.Unbind(), nothing := Variable()))
                block.terminator = ir.Return(nothing).at(end.place)
            else:
                end.to(*(self._ways_round.get(target, target) for target in end.targets))
        entry, state, tests = BasicBlock(), Variable(), [BasicBlock() for _ in range(len(self._points) + 1)]
        entry.terminator = self._at(ir.Jump()).to(self._dispatch)
        self._dispatch.operations = [
            self._at(ir.GetField(frame, _STATE), state),
            self._at(ir.SetField(Constant(_ENDED), frame, _STATE)),
        ]
        self._dispatch.terminator = self._at(ir.Jump()).to(tests[0])
        heads = [entry, self._dispatch]
        for (number, point), test, other in zip(
            reversed(list(enumerate(self._points))), tests, tests[1:], strict=False
        ):
            test.terminator = self._at(ir.Compare("==", state, Constant(number))).to(point, other)
            heads += [test, point]
        tests[-1].operations = [self._at(ir.Unbind(), nothing := Variable())]
        tests[-1].terminator = self._at(ir.Return(nothing))
        body.blocks = [*heads, tests[-1], *body.blocks, *self._ways_round.values()]
        body.parameters = [ir.Parameter(frame), ir.Parameter(self._sent)]


def _add_guard(maker: ir.Function, frame: Variable, layout: Layout) -> None:
    """Puts one of the library's functions around the body."""
    assert layout.members
    layout.members["__body__"] = layout.members["__resume__"]
    layout.members["__resume__"] = ClassMember("method", resume_builtin if maker.hidden else resume_guarded)
    layout.members["__returns__" if maker.hidden else "__is_guarded__"] = ClassMember("value", Constant(True))
    layout.offset_of("_is_running")  # with another field, what was dispatched for the layout is made anew
    maker.blocks[-1].operations += [
        ir.SetField(Constant(None), frame, name).at(maker.place) for name in ("_is_running", "_result")
    ]


def make_generator(maker: Builder, body: ir.Function) -> None:
    """`body` was lowered with the parameters of the function that `maker` builds, which is what a call runs."""
    resumable = _Resumable(body)
    frame = maker.op(ir.NewRecord(resumable.layout, []))
    for operation in resumable.begin(frame, [parameter.variable for parameter in maker.function.parameters]):
        maker.do(operation)
    if any(
        isinstance(end := block.terminator, ir.Return) and getattr(end.value, "value", 0) is not None
        for block in body.blocks
    ):
        resumable.layout.members["__returns__"] = ClassMember("value", Constant(True))  # type: ignore[index]
        maker.do(ir.SetField(Constant(None), frame, "_result"))
    if any(block.handler or getattr(block.terminator, "delegates", False) for block in body.blocks):
        resumable.layout.members["__catches__"] = ClassMember("value", Constant(True))  # type: ignore[index]
    maker.finish(frame)
    resumable.finish()
    body.add_guard = functools.partial(_add_guard, maker.function, frame, resumable.layout)
