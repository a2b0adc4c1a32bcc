"""Decoded code, as a graph that grows while it runs.

A step is an instruction together with one state of the pipeline that it can meet. Its timing is then fixed,
and so is the step that follows it, so the interpreter only adds up costs and follows pointers.
"""

from epysim.engine.hints import inlined, rarely
from epysim.engine.scoreboard import after_branch, moves_pair, schedule
from epysim.engine.sram import instruction_word
from epysim.engine.state import LONGEST_SLICE, SLOTS, STEP_CAPACITY, WORD, Core, Shortcut, Step
from epysim.isa import ALWAYS, Instruction, Op, decode
from epysim.memory_map import SRAM_SIZE

# Two instructions a cycle, each with two ways on, and room to spare.
MOST_STEPS_PER_SLICE = 5 * LONGEST_SLICE


def make_room(core: Core) -> None:
    """Start afresh if the next slice might run out of steps."""
    if core.step_count > STEP_CAPACITY - MOST_STEPS_PER_SLICE:
        core.step_count = 0
        for slot in range(SLOTS):
            core.first_step[slot] = 0


@inlined
def find_step(core: Core, pc: int, in_flight: int, computed: int) -> Step:
    index = core.first_step[pc >> 1 & SLOTS - 1]
    while True:
        if rarely(index == 0):
            return _add_step(core, pc, in_flight, computed)
        step = core.steps[index]
        if not rarely((step.pc ^ pc) | (step.in_flight ^ in_flight) | (step.computed ^ computed) != 0):
            return step
        index = step.sibling


def _add_step(core: Core, pc: int, in_flight: int, computed: int) -> Step:
    slot = pc >> 1 & SLOTS - 1
    core.step_count += 1
    step = core.steps[core.step_count]
    step.pc, step.in_flight, step.computed = pc, in_flight, computed
    step.op, step.cost = Shortcut.UNDECODED, 0
    step.sibling = core.first_step[slot]
    core.first_step[slot] = core.step_count
    return step


def decode_local(core: Core, step: Step) -> None:
    decode_step(core, step, instruction_word(core, step.pc))
    last_byte = step.pc + step.instruction.size - 1
    core.marks[step.pc >> 3].decoded = 1
    if last_byte < SRAM_SIZE:
        core.marks[last_byte >> 3].decoded = 1
    else:
        step.op = step.instruction.op = Op.UNKNOWN


def decode_far(core: Core, step: Step) -> Step:
    """Code from outside the core can change unseen, so each fetch is decoded anew, into a spare step."""
    spare = core.steps[0]
    spare.pc, spare.in_flight, spare.computed = step.pc, step.in_flight, step.computed
    decode_step(core, spare, core.far_instruction)
    return spare


def decode_step(core: Core, step: Step, word: int) -> None:
    instruction = step.instruction
    decode(word, instruction)
    op = instruction.op
    if moves_pair(instruction) and instruction.rd & 1:
        instruction.op = Op.UNKNOWN
    elif op == Op.MOVT:
        instruction.rn = instruction.rd
    elif op == Op.B or op == Op.BL:
        step.taken = find_step(core, (step.pc + instruction.constant) & WORD, after_branch(step.in_flight), 0)
    if instruction.constant and instruction.sign < 0:
        instruction.constant, instruction.sign = -instruction.constant, 1
    step.op = _interpreter_op(instruction)
    in_flight, computed = schedule(step)
    step.following = find_step(core, (step.pc + instruction.size) & WORD, in_flight, computed)


def _interpreter_op(instruction: Instruction) -> int:
    op = instruction.op
    if (op == Op.LDR or op == Op.STR) and instruction.width == 4 and instruction.sign > 0:
        if instruction.post_modify:
            return op
        return Shortcut.LOAD_WORD if op == Op.LDR else Shortcut.STORE_WORD
    return Shortcut.JUMP if op == Op.B and instruction.condition == ALWAYS else op
