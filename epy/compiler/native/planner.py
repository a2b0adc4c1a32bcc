"""Chooses the regions that get machine code, within the room that there is."""

import contextlib
import functools
from dataclasses import dataclass, field

from epy.compiler.bytecode.program import Addresses, Bytecode, Frame
from epy.compiler.native.analysis.flow import Flow
from epy.compiler.native.analysis.graph import Graph, Unsupported
from epy.compiler.native.codegen import registers
from epy.compiler.native.reasons import explain
from epy.compiler.native.region import Region, compile_region
from epy.compiler.options import Options

MOST_BYTES = 6144  # for one program
_FEWEST_IN_FUNCTION = 8  # instructions


@dataclass
class Plan:
    regions: list[Region] = field(default_factory=list)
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
        self._functions: dict[Frame, range] = {}
        for position, step in enumerate(flow.program.instructions):
            self._functions[step.frame] = range(self._functions.get(step.frame, [position])[0], position + 1)
        self._add_loops(are_spare=False)
        for function in self._add_loops(are_spare=True):
            if len(function) >= _FEWEST_IN_FUNCTION and not any(
                entry in function for entry, _ in self._loops
            ):
                self._add_function(function)

    def _add_loops(self, are_spare: bool) -> list[range]:
        """Spare ones lie in a region that may hand back. Gives the functions that bytecode may call again and again."""
        steps = self._flow.program.instructions

        def is_covered(position: int) -> bool:
            return any(position in r.covers and not (are_spare and r.comes_back) for r in self.plan.regions)

        called, repeated = [self._functions[steps[0].frame]], dict[range, None]()
        for function in called:
            for entry, stretch in self._loops:
                if entry in function and entry not in self._tried and not is_covered(entry):
                    self._add_loop(entry, stretch, are_spare)
            for position in function:
                if steps[position].opcode.name == "call" and not is_covered(position):
                    callee = self._functions[steps[self._flow.targets[position] or 0].frame]
                    called += [callee] * (callee not in called)
                    is_in_loop = any(position in loop for _, loop in self._loops)
                    if function in repeated or steps[position].saved or is_in_loop:
                        repeated[callee] = None
        return list(repeated)

    def _made(self, graph: Graph) -> Region:
        if self._room > 0 and not self._for_size:
            with contextlib.suppress(registers.OutOfRegisters):
                if (region := compile_region(graph, self._layout, self._options, False)).size <= self._room:
                    return region
        if (
            self._room > 0
            and (region := compile_region(graph, self._layout, self._options, True)).size <= self._room
        ):
            return region
        raise _NoRoom

    def _keep(self, region: Region) -> None:
        self.plan.regions.append(region)
        self._room -= region.size

    def _add_loop(self, entry: int, stretch: range, is_spare: bool) -> None:
        self._tried.add(entry)
        try:
            graph = Graph(self._flow, entry, stretch, is_loop=True)
            self._keep(self._made(graph))
        except Unsupported as refusal:
            if isinstance(refusal, _NoRoom):
                if is_spare:
                    return
                self.left_out += len(graph.loops) == 1
            self.plan.reasons[stretch.start] = explain(refusal, self._flow.program)

    def _add_function(self, stretch: range) -> None:
        """Its machine code goes as far as it can, which must be far enough to repay the handing over."""
        with contextlib.suppress(Unsupported):
            region = self._made(Graph(self._flow, stretch.start, stretch, is_loop=False))
            if len(region.covers) >= _FEWEST_IN_FUNCTION:
                self._keep(region)


def plan(program: Bytecode, layout: Addresses, room: int, options: Options) -> Plan:
    """`room` is in bytes. It is better to unroll no loop than to leave one in bytecode."""
    planner = functools.partial(_Planner, Flow(program), layout, min(room, MOST_BYTES), options)
    fast = planner(for_size=False)
    if fast.left_out and (small := planner(for_size=True)).left_out < fast.left_out:
        return small.plan
    return fast.plan
