"""What the later stages learn from the IR: its loops, and the effects of its nodes."""

import numpy as np
import pytest
from typed_ir import lowered_for, unit_of

from epy.compiler import ir, pipeline
from epy.compiler.ir.loops import loops_of
from epy.compiler.options import Options
from epy.machine import opcodes
from epy.machine.opcodes import Effect

NEST = """
    def f(n):
        for i in range(n):
            while n > i:
                n -= 1
            for x in (1, 2):
                break
        return n"""


def compiled(text, *arguments):
    return pipeline.compile_unit(*lowered_for(text, arguments), Options())


def test_loops_nest_and_one_that_never_repeats_is_none():
    outer, inner = loops_of(unit_of(NEST, 3).functions[1])
    assert (outer.parent, inner.parent, inner.depth) == (None, outer, 2)
    assert {node.place.text.strip() for block in inner.blocks for node in block.operations} == {"n -= 1"}
    assert set(inner.blocks) < set(outer.blocks)


def test_bytecode_carries_the_loops_and_the_types_at_their_headers():
    program = compiled(NEST, 3)
    outer, inner = program.loops
    names = [step.opcode.name for step in program.instructions]
    assert [names[position] for position in inner.positions] == ["sub_int", "jump_lt_int"]
    assert (names[inner.header], names[outer.positions[-1]]) == ("jump_lt_int", "loop_up")
    assert program.types_at(inner.header) and program.types_at(outer.header)


def test_an_instruction_must_declare_its_effects():
    with pytest.raises(ValueError, match="declares no effects"):
        opcodes._define("mystery", "out", "", "A = ?")


def test_every_kind_of_node_names_an_instruction():
    bases = (ir.Node, ir.Operation, ir.Terminator, ir.Branch, ir.Intrinsic, ir.Rearrange, ir.TeamStep)
    kinds = [kind for kind in vars(ir).values() if isinstance(kind, type) and issubclass(kind, ir.Node)]
    assert len(kinds) > 30 and all(kind.opcode in opcodes.OPCODES for kind in kinds if kind not in bases)


@pytest.mark.parametrize(
    "body, written, has_side_effects, allocates",
    [
        ("return a[0] + b[0]", "", False, False),
        ("return a[1:], (1, 2)", "", False, False),
        ("return b[1:]", "", False, True),
        ("a[1:][0] = 1", "a", False, False),
        ("b.append(1)", "b", False, True),
        ("b += [1]", "b", False, True),
        ("b = b + [1]; b.sort()", "", False, True),
        ("b.reverse(); a.fill(0)", "ab", False, False),
        ("import random; return random.random()", "", True, False),
        ("print(a)", "", True, True),
    ],
)
def test_the_footprint_follows_from_the_effects(body, written, has_side_effects, allocates):
    footprint = compiled(f"def f(a, b): {body}", np.zeros(2, np.float32), [1]).summary.footprint
    assert footprint.written_arguments == set(written)
    assert (footprint.has_side_effects, footprint.allocates) == (has_side_effects, allocates)


@pytest.mark.parametrize("call, waits", [("sync()", True), ("reduce(1, 'sum')", True), ("probe(0)", False)])
def test_a_program_has_the_effects_of_its_instructions(call, waits):
    effects = compiled(f"def f(): {call}").effects
    assert Effect.COMMUNICATES in effects and (Effect.WAITS in effects) == waits
