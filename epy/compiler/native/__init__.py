"""Machine code for a program's loops, made from its typed bytecode.

A region is a loop with all that is inside it, or a function that bytecode calls often. The firmware points the
handler of its first instruction at its machine code, which hands back to bytecode for whatever it cannot do. So
the bytecode is the same with and without it, and the machine code can be dropped at any time.
"""

import contextlib
import functools
from dataclasses import dataclass, field

from epy.compiler.bytecode.program import Addresses, Bytecode, Frame, Instruction
from epy.compiler.native import double_words, fastmath, operands, registers, scheduling, spilling, tidying
from epy.compiler.native.assembly import Label, Line
from epy.compiler.native.emission import Emission
from epy.compiler.native.flow import Flow
from epy.compiler.native.graph import Graph, Step, Unsupported
from epy.compiler.native.slots import KeptTuple
from epy.compiler.native.walk import Walk
from epy.compiler.options import Options
from epy.machine.record import round_up

MOST_BYTES = 6144  # for one program
_FEWEST_IN_FUNCTION = 8  # instructions


@dataclass
class Region:
    entry: int  # the position of its first instruction
    code: list[Line | Label]
    covers: set[int]  # positions in its own function
    shown_at: int  # in listings
    hands_back: list[str]  # why, on some of its paths
    comes_back: bool  # it hands over amid its loops, so those inside need regions of their own
    spilled: int  # words of memory that it needs for values

    @property
    def size(self) -> int:
        return round_up(4 * sum(isinstance(item, Line) for item in self.code))


@dataclass
class Plan:
    regions: list[Region] = field(default_factory=list)
    # Why the loop that starts at a position stays in bytecode.
    reasons: dict[int, str] = field(default_factory=dict)


def _translated(graph: Graph, layout: Addresses, unrolls: bool) -> Walk:
    try:
        return Walk(graph, layout, unrolls, keeps_tuples=False).whole()
    except KeptTuple:
        return Walk(graph, layout, unrolls, keeps_tuples=True).whole()


def _region(graph: Graph, layout: Addresses, options: Options, is_frugal: bool) -> Region:
    walk = _translated(graph, layout, unrolls=not is_frugal)
    blocks = tidying.tidy(walk.slots.builder.blocks)
    for routine in {value.detail[0] for block in blocks for value in block.values if value.op == "call"}:
        if routine not in layout.routines:
            raise Unsupported(f"need of the routine {routine}, which its bytecode does not bring")
    if options.fastmath:
        fastmath.loosen(blocks)
    double_words.pair_loads(blocks, graph.flow.program.own_arrays)
    scheduling.schedule(blocks, graph.flow.program.own_arrays)
    operands.move_bases_for_free(blocks)
    operands.load_constants(blocks, at_entry=not is_frugal)
    entry = graph.entry
    chosen, spilled = spilling.allocate_or_spill(blocks, layout.spare)
    emission = Emission(blocks, chosen, layout)
    return Region(
        entry.position,
        emission.region(entry.position, entry.instruction.opcode.handler, walk.slots.cleared),
        walk.covered,
        min(step.position for step in graph.steps if not step.calls),
        list(dict.fromkeys(_reason(refusal, graph.flow.program) for refusal in walk.left)),
        walk.slots.may_come_back or any(value.op == "block" for block in blocks for value in block.values),
        spilled,
    )


def whereabouts(instruction: Instruction) -> str:
    frame = instruction.frame
    return f"in epy's own {frame.name}()" if frame.hidden else f"line {instruction.place.lineno}"


def _reason(refusal: Unsupported, program: Bytecode) -> str:
    step: Step | None = refusal.step
    if step is None:
        return str(refusal)
    # For epy's own functions, the line that calls them.
    chain = [program.instructions[position] for position in (*step.calls, step.position)]
    shown = next((instruction for instruction in reversed(chain) if not instruction.frame.hidden), chain[0])
    return f"{refusal} ({whereabouts(shown)})"


class _NoRoom(Unsupported):
    def __init__(self) -> None:
        super().__init__("more machine code than the kernel has room for")


class _Planner:
    def __init__(self, flow: Flow, layout: Addresses, room: int, options: Options, is_frugal: bool) -> None:
        self.plan = Plan()
        self.left_out = 0  # innermost loops that there was no room for
        self._flow = flow
        self._loops = [(loop.header, loop.positions) for loop in flow.program.loops]
        self._layout = layout
        self._options = options
        self._is_frugal = is_frugal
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
        if self._room > 0 and not self._is_frugal:
            with contextlib.suppress(registers.OutOfRegisters):
                if (region := _region(graph, self._layout, self._options, False)).size <= self._room:
                    return region
        if (
            self._room > 0
            and (region := _region(graph, self._layout, self._options, True)).size <= self._room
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
            self.plan.reasons[stretch.start] = _reason(refusal, self._flow.program)

    def _add_function(self, stretch: range) -> None:
        """Its machine code goes as far as it can, which must be far enough to repay the handing over."""
        with contextlib.suppress(Unsupported):
            region = self._made(Graph(self._flow, stretch.start, stretch, is_loop=False))
            if len(region.covers) >= _FEWEST_IN_FUNCTION:
                self._keep(region)


def plan(program: Bytecode, layout: Addresses, room: int, options: Options) -> Plan:
    """`room` is in bytes. It is better to unroll no loop than to leave one in bytecode."""
    planner = functools.partial(_Planner, Flow(program), layout, min(room, MOST_BYTES), options)
    ample = planner(is_frugal=False)
    if ample.left_out and (frugal := planner(is_frugal=True)).left_out < ample.left_out:
        return frugal.plan
    return ample.plan
