"""Chooses the regions that get machine code, within the room that there is."""

import contextlib
import functools
from dataclasses import dataclass, field

from epy.compiler.bitsets import members
from epy.compiler.bytecode.program import Addresses, Bytecode, Frame
from epy.compiler.native.analysis.far_items import can_do_without_buffer, may_meet_spilled_data
from epy.compiler.native.analysis.flow import RANGE_ENDS, Flow
from epy.compiler.native.analysis.graph import Graph, Unsupported
from epy.compiler.native.analysis.slot_types import SlotTypes, slot_types
from epy.compiler.native.codegen import registers
from epy.compiler.native.codegen.assembly import AsmLabel
from epy.compiler.native.reasons import explain
from epy.compiler.native.region import Region, compile_region
from epy.compiler.options import Options
from epy.compiler.types import UNBOUND
from epy.machine.opcodes import Effect

MOST_BYTES = 6144  # for one program
_FEWEST_IN_FUNCTION, _FEWEST_IN_LOOP, _FEWEST_IN_RECURSION = 8, 4, 2  # instructions in a fragment
_FEWEST_AMID_MESSAGES = 2
# Of the variables that a loop changes. No more have registers, and to learn that by trying takes quadratic time.
_MOST_CARRIED = len(registers.CALLEE_SAVED + registers.CALLER_SAVED)


@dataclass
class Plan:
    regions: list[Region] = field(default_factory=list)
    for_spilled: list[Region] = field(default_factory=list)  # each is entered first, ahead of one of those
    only_near: list[int] = field(default_factory=list)  # the entries of those that go without
    in_loops: list[Region] = field(default_factory=list)  # fragments of loops that bytecode runs
    # Why the loop that starts at a position stays in bytecode.
    reasons: dict[int, str] = field(default_factory=dict)


class _NoRoom(Unsupported):
    def __init__(self) -> None:
        super().__init__("more machine code than the kernel has room for")


class _Planner:
    def __init__(self, flow: Flow, layout: Addresses, room: int, options: Options, for_size: bool) -> None:
        self.plan = Plan()
        self.left_out = 0  # innermost loops that there was no room for
        self._flow = flow
        self._loops = [(loop.header, loop.positions) for loop in flow.program.loops]
        self._layout = layout
        self._options = options
        self._for_size = for_size
        self._tried: set[int] = set()  # entries
        self._room = room
        self._interrupted: set[int] = set()  # the headers of loops with an instruction that needs bytecode
        self._fragments: set[int] = set()  # the entries that have been tried
        self._function_starts: dict[int, AsmLabel] = {}
        self._types: dict[Frame, dict[int, SlotTypes]] = {}
        self._may_meet_spilled: list[tuple[Graph, Region]] = []
        self._functions: dict[Frame, range] = {}
        for position, step in enumerate(flow.program.instructions):
            self._functions[step.frame] = range(self._functions.get(step.frame, [position])[0], position + 1)
        self._add_loops(are_fallbacks=False)
        for function in self._add_loops(are_fallbacks=True):
            self._add_function(function)
        for graph, twin in self._may_meet_spilled:
            self._add_for_dram(graph, twin)
        for entry, loop in self._loops:
            if self._interrupted_in(loop) == [entry]:
                self._add_stretches(entry, loop)

    def _add_for_dram(self, graph: Graph, twin: Region) -> None:
        """The buffer is quicker for scattered items, but it is large, and knows nothing of held arrays."""
        ways = [False]
        if self._options.spread and can_do_without_buffer(graph):
            ways = [True] if self._flow.program.summary.forks else [False, True]
        for unbuffered in ways:
            with contextlib.suppress(Unsupported):
                return self.plan.for_spilled.append(self._compile(graph, twin, unbuffered))
        self.plan.only_near.append(twin.entry)

    def _add_stretches(self, entry: int, loop: range) -> None:
        """Beside inner loops they matter only where there are messages, since other cores then wait for them too."""
        steps = self._flow.program.instructions
        messages = [position for position in loop if Effect.WAITS in steps[position].opcode.effects]
        if not any(region.entry in loop for region in self.plan.regions):
            self._add_fragments(self.plan.in_loops, loop, [entry], _FEWEST_IN_LOOP)
        elif messages:
            ends = [inner.stop for _, inner in self._loops if inner != loop and inner.start in loop]
            starts = [entry, *ends, *(position + 1 for position in messages)]
            self._add_fragments(self.plan.in_loops, loop, starts, _FEWEST_AMID_MESSAGES, through=entry)

    def _add_loops(self, are_fallbacks: bool) -> list[range]:
        """Compiles the loops that bytecode would run. Returns the functions that it may call again and again.

        A fallback is a loop inside a region that is expected to deoptimise. It gets only the room that is left.
        """
        steps = self._flow.program.instructions

        def is_covered(position: int) -> bool:
            return any(
                position in r.covers and not (are_fallbacks and r.deoptimises) for r in self.plan.regions
            )

        called, repeated = [self._functions[steps[0].frame]], dict[range, None]()
        for function in called:
            for entry, stretch in self._loops:
                if entry in function and entry not in self._tried and not is_covered(entry):
                    self._add_loop(entry, stretch, are_fallbacks)
            for position in function:
                if steps[position].opcode.name == "call" and not is_covered(position):
                    callee = self._functions[steps[self._flow.targets[position] or 0].frame]
                    if callee not in called:
                        called.append(callee)
                    is_in_loop = any(position in loop for _, loop in self._loops)
                    if function in repeated or steps[position].saved or is_in_loop:
                        repeated[callee] = None
        return list(repeated)

    def _fits(self, region: Region, is_for_spilled: bool) -> bool:
        """The routines that only machine code calls take room too, but do not count towards MOST_BYTES."""
        regions = [*self.plan.regions, *self.plan.in_loops, *self.plan.for_spilled, region]
        alike = self.plan.for_spilled if is_for_spilled else self.plan.regions + self.plan.in_loops
        routines = self._layout.bytes_to_add({name for own in regions for name in own.routines})
        total = routines + sum(own.size for own in regions)
        return total <= self._room and region.size + sum(own.size for own in alike) <= MOST_BYTES

    def _compile(self, graph: Graph, twin: Region | None = None, unbuffered: bool = False) -> Region:
        """Compiles for speed if the result fits the room and the registers, and otherwise for size."""
        if self._room <= 0:
            raise _NoRoom
        carried = (loop.writes & header.live for header, loop in graph.loops.items())
        if any(slots.bit_count() > _MOST_CARRIED for slots in carried):
            raise registers.OutOfRegisters({})
        compiled = functools.partial(
            compile_region,
            graph,
            self._layout,
            self._options,
            self._function_starts,
            twin=twin,
            unbuffered=unbuffered,
        )
        if not self._for_size:
            with contextlib.suppress(registers.OutOfRegisters):
                if self._fits(region := compiled(for_size=False), bool(twin)):
                    return region
        if not self._fits(region := compiled(for_size=True), bool(twin)):
            raise _NoRoom
        return region

    def _add_loop(self, entry: int, stretch: range, is_fallback: bool) -> None:
        self._tried.add(entry)
        try:
            graph = Graph(self._flow, entry, stretch)
            self.plan.regions.append(region := self._compile(graph))
            if may_meet_spilled_data(graph):
                self._may_meet_spilled.append((graph, region))
        except Unsupported as refusal:
            if isinstance(refusal, _NoRoom):
                if is_fallback:
                    return
                if len(graph.loops) == 1:
                    self.left_out += 1
            if refusal.step:  # and not for its size
                self._interrupted.add(entry)
            self.plan.reasons[stretch.start] = explain(refusal, self._flow.program)

    def _add_function(self, function: range) -> None:
        """One that bytecode calls again and again. A recursive one goes on in machine code after each call."""
        steps = self._flow.program.instructions
        loops = [loop for entry, loop in self._loops if entry in function]
        returns = [position + 1 for position in function if steps[position].saved]
        if returns:
            starts = [function.start, *returns, *(loop.stop for loop in loops if loop.stop in function)]
            self._add_fragments(
                self.plan.regions, function, starts + self._interrupted_in(function), _FEWEST_IN_RECURSION
            )
        elif not loops and len(function) >= _FEWEST_IN_FUNCTION:
            self._add_fragments(self.plan.regions, function, [function.start], _FEWEST_IN_FUNCTION)

    def _interrupted_in(self, stretch: range) -> list[int]:
        return sorted(entry for entry in self._interrupted if entry in stretch)

    def _add_fragments(
        self, tier: list[Region], stretch: range, starts: list[int], fewest: int, through: int | None = None
    ) -> None:
        """From each start, and from after each instruction that they leave to bytecode, unless that waits for the host.

        Each must get far enough to repay entering and leaving.
        """
        steps, covered = self._flow.program.instructions, set[int]()
        for start in starts:
            if start in self._fragments or start in covered or start not in stretch:
                continue
            self._fragments.add(start)
            if not (region := self._fragment(stretch, start, through)):
                continue
            if region.translated >= fewest:
                tier.append(region)
                covered |= region.covers
                if start == self._functions[steps[start].frame].start:
                    self._function_starts[start] = region.start
            for position in region.refused:
                opcode = steps[position].opcode
                if (
                    opcode.continues
                    and Effect.HOST not in opcode.effects
                    and position + 1 not in self._flow.headers
                ):
                    starts.append(position + 1)

    def _fragment(self, stretch: range, start: int, through: int | None) -> Region | None:
        flow, step = self._flow, self._flow.program.instructions[start]
        if step.opcode.name in RANGE_ENDS or any(region.entry == start for region in self.plan.regions):
            return None
        if step.frame not in self._types:
            self._types[step.frame] = slot_types(flow, self._functions[step.frame])
        if start not in self._types[step.frame]:
            return None
        types = self._types[step.frame][start] | flow.program.global_types | {step.frame.link.index: UNBOUND}
        if any(slot not in types for slot in members(flow.live[start])):
            return None
        with contextlib.suppress(Unsupported):
            graph = Graph(flow, start, stretch, types, through)
            if any(not header.calls for header in graph.loops):  # it could go round without leaving
                graph = Graph(flow, start, stretch, types)
            return self._compile(graph)
        return None


def plan(program: Bytecode, layout: Addresses, room: int, options: Options) -> Plan:
    """`room` is in bytes. It is better to unroll no loop than to leave one in bytecode."""
    planner = functools.partial(_Planner, Flow(program), layout, room, options)
    fast = planner(for_size=False)
    if fast.left_out and (small := planner(for_size=True)).left_out < fast.left_out:
        return small.plan
    return fast.plan
