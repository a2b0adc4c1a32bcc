"""Compiles one region. `compile_region` lists the steps in order."""

from dataclasses import dataclass

from epy.compiler.bytecode.program import Addresses
from epy.compiler.native.analysis.far_items import reaches_shared_arrays, suspects_of
from epy.compiler.native.analysis.graph import Graph
from epy.compiler.native.codegen import operands, scheduling, spilling
from epy.compiler.native.codegen.assembly import AsmLabel, Line
from epy.compiler.native.codegen.emission import Emission
from epy.compiler.native.mir import ops
from epy.compiler.native.opt import double_words, fastmath, simplify
from epy.compiler.native.opt.dead_stores import remove_dead_stores
from epy.compiler.native.opt.overflow import merge_overflow_guards
from epy.compiler.native.reasons import explain
from epy.compiler.native.translate.dram import UnevenStore, routine_for
from epy.compiler.native.translate.loops import translate_steps
from epy.compiler.native.translate.slots import EscapingTuple
from epy.compiler.native.translate.walk import Walk
from epy.compiler.options import Options
from epy.machine.record import round_up


@dataclass
class Region:
    entry: int  # the position of its first instruction
    start: AsmLabel
    code: list[Line | AsmLabel]
    covers: set[int]  # positions in its own function
    translated: int  # instructions, with those of the functions that it calls
    refused: list[int]  # the positions in its own function that it leaves to bytecode
    shown_at: int  # in listings
    hands_back: list[str]  # why some of its paths are left to bytecode
    deoptimises: bool  # it is expected to, amid its loops, so those inside need regions of their own
    spilled: int  # words of memory that it needs for values

    @property
    def size(self) -> int:
        return round_up(4 * sum(isinstance(item, Line) for item in self.code))

    @property
    def routines(self) -> set[str]:
        """The firmware's that it calls."""
        return {item.operands[0] for item in self.code if isinstance(item, Line) and item.op == "bl"}


def compile_region(
    graph: Graph,
    layout: Addresses,
    options: Options,
    functions: dict[int, AsmLabel],
    for_size: bool,
    twin: Region | None = None,
    unbuffered: bool = False,
) -> Region:
    """With `for_size`, no loop is unrolled, and constants are loaded where they are used.

    `functions` are the starts of the machine code that there is for functions' first instructions.

    Machine code for data that has spilled to DRAM is a region apart, which passes on to its `twin` if none has.
    """
    program, entry = graph.flow.program, graph.entry
    reaches_dram = twin is not None or reaches_shared_arrays(graph)
    walk = _translate(graph, layout, not for_size, reaches_dram, unbuffered)

    blocks = simplify.simplify(walk.slots.builder.blocks)
    remove_dead_stores(blocks, program.own_arrays)
    merge_overflow_guards(blocks)
    if options.fastmath:
        fastmath.fuse_multiply_adds(blocks)
        fastmath.split_reductions(blocks)
    double_words.pair_loads(blocks, program.own_arrays)

    scheduling.schedule(blocks, program.own_arrays, outside_loops=graph.is_fragment)
    operands.use_post_increment(blocks)
    operands.load_constants(blocks, at_entry=not for_size)
    registers, spilled = spilling.allocate_or_spill(blocks, layout.spare)
    leaving = routine_for(walk.slots.builder, "leave_buffer") if reaches_dram else None
    emission, start = Emission(blocks, registers, layout, leaving), AsmLabel()
    if twin:
        emission.pass_on_unless_spilled(entry.position, suspects_of(graph), twin.start, options.spread)
    is_function = graph.is_fragment and entry.position in program.known.keys() - graph.flow.headers
    callable_ = functions | ({entry.position: start} if is_function else {})
    code = emission.region(entry.position, entry.instruction.opcode.handler, walk.slots.cleared, callable_)

    allocates = any(value.op is ops.ALLOCATE for block in blocks for value in block.values)
    return Region(
        entry=entry.position,
        start=start,
        code=[start, *code],
        covers=walk.covered,
        translated=walk.translated,
        refused=[(*own.step.calls, own.step.position)[0] for own in walk.refusals if own.step],
        shown_at=min(step.position for step in graph.steps if not step.calls),
        hands_back=list(dict.fromkeys(explain(refusal, program) for refusal in walk.refusals)),
        deoptimises=walk.slots.expects_to_deoptimise or allocates,
        spilled=spilled,
    )


def _translate(graph: Graph, layout: Addresses, unrolls: bool, reaches_dram: bool, unbuffered: bool) -> Walk:
    """Each hope that fails is given up, and it starts again."""
    keeps_tuples = False
    while True:
        walk = Walk(graph, layout, unrolls, keeps_tuples, reaches_dram)
        walk.slots.builder.is_unbuffered = unbuffered
        try:
            walk.start()
            translate_steps(walk, None)
            return walk
        except EscapingTuple:
            if keeps_tuples:
                raise
            keeps_tuples = True
        except UnevenStore:
            assert unrolls
            unrolls = False
