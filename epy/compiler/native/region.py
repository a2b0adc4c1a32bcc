"""Compiles one region. `compile_region` lists the steps in order."""

from dataclasses import dataclass

from epy.compiler.bytecode.program import Addresses
from epy.compiler.native.analysis.graph import Graph, Unsupported
from epy.compiler.native.codegen import operands, scheduling, spilling
from epy.compiler.native.codegen.assembly import AsmLabel, Line
from epy.compiler.native.codegen.emission import Emission
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import MachineBlock
from epy.compiler.native.opt import double_words, fastmath, simplify
from epy.compiler.native.reasons import explain
from epy.compiler.native.translate.loops import translate_steps
from epy.compiler.native.translate.slots import EscapingTuple
from epy.compiler.native.translate.walk import Walk
from epy.compiler.options import Options
from epy.machine.record import round_up


@dataclass
class Region:
    entry: int  # the position of its first instruction
    code: list[Line | AsmLabel]
    covers: set[int]  # positions in its own function
    shown_at: int  # in listings
    hands_back: list[str]  # why some of its paths are left to bytecode
    deoptimises: bool  # it is expected to, amid its loops, so those inside need regions of their own
    spilled: int  # words of memory that it needs for values

    @property
    def size(self) -> int:
        return round_up(4 * sum(isinstance(item, Line) for item in self.code))


def compile_region(graph: Graph, layout: Addresses, options: Options, for_size: bool) -> Region:
    """With `for_size`, no loop is unrolled, and constants are loaded where they are used."""
    program, entry = graph.flow.program, graph.entry
    try:
        walk = _translate(graph, layout, unrolls=not for_size, keeps_tuples=False)
    except EscapingTuple:
        walk = _translate(graph, layout, unrolls=not for_size, keeps_tuples=True)

    blocks = simplify.simplify(walk.slots.builder.blocks)
    _check_routines(blocks, layout)
    if options.fastmath:
        fastmath.fuse_multiply_adds(blocks)
        fastmath.split_reductions(blocks)
    double_words.pair_loads(blocks, program.own_arrays)

    scheduling.schedule(blocks, program.own_arrays)
    operands.use_post_increment(blocks)
    operands.load_constants(blocks, at_entry=not for_size)
    registers, spilled = spilling.allocate_or_spill(blocks, layout.spare)
    emission = Emission(blocks, registers, layout)
    code = emission.region(entry.position, entry.instruction.opcode.handler, walk.slots.cleared)

    allocates = any(value.op is ops.ALLOCATE for block in blocks for value in block.values)
    return Region(
        entry=entry.position,
        code=code,
        covers=walk.covered,
        shown_at=min(step.position for step in graph.steps if not step.calls),
        hands_back=list(dict.fromkeys(explain(refusal, program) for refusal in walk.refusals)),
        deoptimises=walk.slots.expects_to_deoptimise or allocates,
        spilled=spilled,
    )


def _translate(graph: Graph, layout: Addresses, unrolls: bool, keeps_tuples: bool) -> Walk:
    walk = Walk(graph, layout, unrolls, keeps_tuples)
    walk.start()
    translate_steps(walk, None)
    return walk


def _check_routines(blocks: list[MachineBlock], layout: Addresses) -> None:
    for routine in {
        value.detail.routine for block in blocks for value in block.values if value.op is ops.CALL
    }:
        if routine not in layout.routines:
            raise Unsupported(f"need of the routine {routine}, which its bytecode does not bring")
