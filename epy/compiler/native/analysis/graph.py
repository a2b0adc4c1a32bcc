"""A region's control-flow graph, with its dominators and natural loops, and with calls inlined."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from epy.compiler.bytecode.program import Instruction
from epy.compiler.native.analysis.flow import RANGE_ENDS, Flow
from epy.compiler.types import Storage, Type, fields_at
from epy.machine.opcodes import Effect

MOST_STEPS = 600
AFRESH = (
    "afresh"  # the name of a step that is left to the handler at its position, even if that is this region
)
# The halves of a `loop_up` in a fragment, which ends at the loop's header.
HAS_MORE, COUNT_ON = "has_more", "count_on"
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
    def changes(self) -> Storage:
        changes = self.instruction.changes
        return fields_at(changes, self.fields[2]) if self.name == "set_field" else changes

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
    """`steps` are those that get machine code. The first is where bytecode hands over.

    It is a loop, unless it is given the `types` of the slots at its entry. Then it is a fragment, which ends at
    any loop of its own function, at a return or a recursive call, and at what only bytecode can do.
    It may go `through` one loop's header, on into the next iteration.
    """

    def __init__(
        self,
        flow: Flow,
        entry: int,
        stretch: range,
        types: dict[int, Type] | None = None,
        through: int | None = None,
    ) -> None:
        self.flow = flow
        self._through = through
        self.is_fragment = types is not None
        self.types = flow.program.types_at(entry) if types is None else types
        self._stretch = stretch
        self._made: dict[tuple[int, tuple[int, ...], str], Step] = {}
        self.entry = self._arrival(entry, ())
        self.steps = self._explore()
        if not self.is_fragment:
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
            # A traceback reads the link, which a fragment may have taken from the stack.
            live |= 1 << flow.program.instructions[calls[0] if calls else position].frame.link.index
            for call in calls:
                live |= flow.kept_across(call) | flow.link_of(call)
            if name == "loop_up" and self.is_fragment and not calls:
                name = HAS_MORE
            name = part or name
            if name == "return" and calls:
                writes = flow.writes[calls[-1]]
            elif name in (*NEXT, HAS_MORE, "top") or (name == "pop" and (calls or not self.is_fragment)):
                writes = 0  # such a pop comes after machine code has left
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
        if step.calls:
            return True
        if step.position not in self._stretch or step.name in ("finish", AFRESH):
            return False
        if not self.is_fragment:
            return step.name != "return"
        return step.name not in RANGE_ENDS and (
            step.position not in self.flow.headers or self._is_entry(step) or step.position == self._through
        )

    def _is_entry(self, step: Step) -> bool:
        return step.position == self.entry.position and not step.calls

    def _successors(self, step: Step) -> list[Step]:
        if not self.is_fragment:
            return self._following(step)
        if _needs_bytecode(step) or (step.name == "return" and not step.calls):
            return []
        if step.instruction.saved:
            return [] if step.calls else [self._step(self.flow.targets[step.position] or 0, (), AFRESH)]
        return [
            self._step(own.position, (), AFRESH)
            if self._is_entry(own) and not _is_rest_of(step, own)
            else own
            for own in self._following(step)
        ]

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
        if step.name == HAS_MORE:
            return [self._step(position, calls, COUNT_ON), self._step(position + 1, calls)]
        if step.name == COUNT_ON:
            return [self._arrival(target, calls)]
        if step.name in RANGE_ENDS:
            return [self._arrival(target, calls), self._step(position + 1, calls)]
        taken = self._step(position, calls, "fetch") if step.name in NEXT else self._step(target, calls)
        return [taken, self._step(position + 1, calls)]

    def _explore(self) -> list[Step]:
        """The steps that can be reached, in reverse postorder, which here is that of the source."""
        finished: list[Step] = []
        seen, path = {self.entry}, [self.entry]
        self.entry.successors = self._successors(self.entry)
        while path:
            step = next((s for s in path[-1].successors if s not in seen and self._is_within(s)), None)
            if step is None:
                finished.append(path.pop())
                continue
            seen.add(step)
            path.append(step)
            step.successors = self._successors(step)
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


def _needs_bytecode(step: Step) -> bool:
    """Most such steps. To know them here only keeps a fragment's graph small."""
    effects = step.instruction.opcode.effects
    return bool(effects & (Effect.HOST | Effect.COMMUNICATES)) and step.name != "top"


def _is_rest_of(step: Step, following: Step) -> bool:
    """Whether both are parts of one run of an instruction."""
    return step.name == "top" or following.name == "fetch"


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
