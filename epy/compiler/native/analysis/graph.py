"""A region's control-flow graph, with its dominators and natural loops, and with calls inlined."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from epy.compiler.bytecode.program import Instruction
from epy.compiler.native.analysis.flow import RANGE_ENDS, Flow

MOST_STEPS = 600
RESIZING = ("append", "truncate")
NEXT = ("next_word", "next_item", "next_any", "next_strided")


class Unsupported(Exception):
    """Machine code cannot do this. The message says what, as `epy dis` shows it."""

    step: Step | None = None


@dataclass(eq=False)
class Step:
    """An instruction, as reached through one chain of calls."""

    position: int
    instruction: Instruction
    name: str  # the opcode's; "fetch" is the half of a `next` that follows its test, and "top" does nothing
    calls: tuple[int, ...]  # their positions, outermost first
    live: int
    reads: int
    writes: int
    makes_index: bool
    successors: list[Step] = field(default_factory=list)  # a jump's target first
    predecessors: list[Step] = field(default_factory=list)
    number: int = -1  # in reverse postorder; -1 if it is left to bytecode
    dominators: int = 0  # a bit for each step that dominates it
    loop: NaturalLoop | None = None
    # How many of the loops around it must go on for it to run. It runs in every iteration of the others.
    hoist_limit: int = 0

    @property
    def fields(self) -> list[Any]:
        return self.instruction.fields

    @property
    def is_in_every_iteration(self) -> bool:
        return self.loop is not None and not self.hoist_limit


@dataclass(eq=False)
class NaturalLoop:
    header: Step
    latches: list[Step]
    steps: list[Step]  # in order, those of inner loops included
    parent: NaturalLoop | None
    depth: int
    writes: int = 0
    is_innermost: bool = True

    def always_runs(self, step: Step) -> bool:
        return all(latch.dominators >> step.number & 1 for latch in self.latches)

    def holds(self, step: Step) -> bool:
        loop = step.loop
        while loop and loop is not self:
            loop = loop.parent
        return loop is self


class Graph:
    """`steps` are those that get machine code. The first is where bytecode hands over."""

    def __init__(self, flow: Flow, entry: int, stretch: range, is_loop: bool) -> None:
        self.flow = flow
        self._stretch = stretch
        self._made: dict[tuple[int, tuple[int, ...], str], Step] = {}
        self.entry = self._arrival(entry, ())
        self.steps = self._explore()
        if is_loop:
            self.steps = _leading_to(
                [step for step in self.steps if self.entry in step.successors], self.entry, self.steps
            )
        self.loops: dict[Step, NaturalLoop] = {}
        self._find_dominators()
        self._find_loops()

    def _step(self, position: int, calls: tuple[int, ...], part: str = "") -> Step:
        key, flow = (position, calls, part), self.flow
        if key not in self._made:
            if len(self._made) == MOST_STEPS:
                raise Unsupported(f"more than {MOST_STEPS} instructions, with the functions that it calls")
            instruction = flow.program.instructions[position]
            name, live, writes = (
                instruction.opcode.name,
                flow.live[position] | flow.globals,
                flow.writes[position],
            )
            for call in calls:
                live |= flow.kept_across(call) | flow.link_of(call)
            name = part or name
            if name == "return" and calls:
                writes = flow.writes[calls[-1]]
            elif name in (*NEXT, "top", "pop"):  # machine code has left by the time of a pop
                writes = 0
            self._made[key] = Step(
                position,
                instruction,
                name,
                calls,
                live,
                flow.reads[position],
                writes,
                flow.makes_index(position),
            )
        return self._made[key]

    def _arrival(self, position: int, calls: tuple[int, ...]) -> Step:
        """The step at a position. A range has a header of its own, since a `while True` may begin there too."""
        return self._step(position, calls, "top" if position in self.flow.range_tops else "")

    def _is_within(self, step: Step) -> bool:
        return bool(step.calls) or (step.position in self._stretch and step.name not in ("return", "finish"))

    def _following(self, step: Step) -> list[Step]:
        position, calls, target = step.position, step.calls, self.flow.targets[step.position]
        if step.name == "top":
            return [self._step(position, calls)]
        if step.name == "return":
            return [self._step(calls[-1] + 1, calls[:-1])]
        if target is None:
            return [self._arrival(position + 1, calls)] if step.instruction.opcode.continues else []
        if step.name == "call" and not step.instruction.saved:
            return [self._step(target, (*calls, position))]
        if step.name == "call":
            return [self._step(position + 1, calls)]
        if step.name in ("jump", "fetch"):
            return [self._step(target, calls)]
        if step.name in RANGE_ENDS:
            return [self._arrival(target, calls), self._step(position + 1, calls)]
        taken = self._step(position, calls, "fetch") if step.name in NEXT else self._step(target, calls)
        return [taken, self._step(position + 1, calls)]

    def _explore(self) -> list[Step]:
        """The steps that can be reached, in reverse postorder, which here is that of the source."""
        finished: list[Step] = []
        seen, path = {self.entry}, [self.entry]
        self.entry.successors = self._following(self.entry)
        while path:
            step = next((s for s in path[-1].successors if s not in seen and self._is_within(s)), None)
            if step is None:
                finished.append(path.pop())
                continue
            seen.add(step)
            path.append(step)
            step.successors = self._following(step)
        for step in finished:
            for successor in step.successors:
                successor.predecessors.append(step)
        return finished[::-1]

    def _find_dominators(self) -> None:
        for number, step in enumerate(self.steps):
            common = -1 if number else 0
            for earlier in step.predecessors:
                if earlier.number >= 0:
                    common &= earlier.dominators
            step.number, step.dominators = number, common | 1 << number

    def _find_loops(self) -> None:
        for header in self.steps:
            latches = [step for step in header.predecessors if step.number >= header.number]
            if not latches:
                continue
            parent = header.loop
            steps = _leading_to(latches, header, self.steps)
            loop = self.loops[header] = NaturalLoop(
                header, latches, steps, parent, parent.depth + 1 if parent else 1
            )
            if parent:
                parent.is_innermost = False
            for step in steps:
                step.loop = loop
                loop.writes |= step.writes
        for step in self.steps:
            step.hoist_limit = hoist_limit_of(step, step.loop)


def _leading_to(latches: list[Step], header: Step, steps: list[Step]) -> list[Step]:
    found, pending = {header, *latches}, [latch for latch in latches if latch is not header]
    while pending:
        fresh = set(pending.pop().predecessors) - found
        found |= fresh
        pending += fresh
    return [step for step in steps if step in found]


def _entry_test_of(loop: NaturalLoop) -> Step:
    """The step that decides whether the loop runs at all. For a range it comes before the counter's first value."""
    gate = loop.header
    if loop.latches[0].name in RANGE_ENDS:
        for _ in range(2):
            gate = next((step for step in gate.predecessors if 0 <= step.number < gate.number), gate)
    return gate


def hoist_limit_of(step: Step, loop: NaturalLoop | None) -> int:
    while loop and loop.always_runs(step):
        step, loop = _entry_test_of(loop), loop.parent
    return loop.depth if loop else 0
