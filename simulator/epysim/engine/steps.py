"""Decoded code, as a graph that grows while it runs.

A step is an instruction together with one state of the pipeline that it can meet. Its timing is then fixed,
and so is the step that follows it, so the interpreter only adds up costs and follows pointers.
"""

from epysim.engine.common_code import clear, note_decoded
from epysim.engine.hints import inlined, rarely
from epysim.engine.probe_state import LONGEST_SLICE
from epysim.engine.scoreboard import after_branch, moves_pair, schedule
from epysim.engine.sram import instruction_word
from epysim.engine.state import SLOTS, STEP_CAPACITY, WORD, CoreState, Shortcut, StepTable, TimedStep
from epysim.isa import ALWAYS, DecodedInstruction, Mnemonic, decode
from epysim.memory_map import SRAM_SIZE

# Two instructions a cycle, each with two ways on, and room to spare.
MOST_STEPS_PER_SLICE = 5 * LONGEST_SLICE


def make_room(core: CoreState) -> None:
    """Start afresh if the next slice might run out of steps."""
    if core.code.step_count > STEP_CAPACITY - MOST_STEPS_PER_SLICE:
        clear(core.code)


@inlined
def find_step(core: CoreState, pc: int, in_flight: int, computed: int) -> TimedStep:
    code = core.code
    index = code.first_step[pc >> 1 & SLOTS - 1]
    while True:
        if rarely(index == 0):
            return _add_step(code, pc, in_flight, computed)
        step = code.steps[index]
        if not rarely((step.pc ^ pc) | (step.in_flight ^ in_flight) | (step.computed ^ computed) != 0):
            return step
        index = step.sibling


def _add_step(code: StepTable, pc: int, in_flight: int, computed: int) -> TimedStep:
    slot = pc >> 1 & SLOTS - 1
    code.step_count += 1
    step = code.steps[code.step_count]
    step.pc, step.in_flight, step.computed = pc, in_flight, computed
    step.op, step.cost = Shortcut.UNDECODED, 0
    step.sibling = code.first_step[slot]
    code.first_step[slot] = code.step_count
    return step


def decode_local(core: CoreState, step: TimedStep) -> None:
    decode_step(core, step, instruction_word(core, step.pc))
    note_decoded(core, step.pc, step.instruction.size)
    if step.pc + step.instruction.size > SRAM_SIZE:
        step.op = step.instruction.op = Mnemonic.UNKNOWN


def decode_far(core: CoreState, step: TimedStep) -> TimedStep:
    """Code from outside the core can change unseen, so each fetch is decoded anew, into a spare step."""
    spare = core.code.steps[0]
    spare.pc, spare.in_flight, spare.computed = step.pc, step.in_flight, step.computed
    decode_step(core, spare, core.far_instruction)
    return spare


def decode_step(core: CoreState, step: TimedStep, word: int) -> None:
    instruction = step.instruction
    decode(word, instruction)
    op = instruction.op
    if moves_pair(instruction) and instruction.rd & 1:
        instruction.op = Mnemonic.UNKNOWN
    elif op == Mnemonic.MOVT:
        instruction.rn = instruction.rd
    elif op == Mnemonic.B or op == Mnemonic.BL:
        step.taken = find_step(core, (step.pc + instruction.constant) & WORD, after_branch(step.in_flight), 0)
    if instruction.constant and instruction.sign < 0:
        instruction.constant, instruction.sign = -instruction.constant, 1
    step.op = _interpreter_op(instruction)
    in_flight, computed = schedule(step)
    step.following = find_step(core, (step.pc + instruction.size) & WORD, in_flight, computed)


def _interpreter_op(instruction: DecodedInstruction) -> int:
    op = instruction.op
    if moves_pair(instruction):
        return Shortcut.LOAD_PAIR if op == Mnemonic.LDR else Shortcut.STORE_PAIR
    if (op == Mnemonic.LDR or op == Mnemonic.STR) and instruction.width == 4 and instruction.sign > 0:
        if instruction.post_modify:
            return op
        return Shortcut.LOAD_WORD if op == Mnemonic.LDR else Shortcut.STORE_WORD
    return Shortcut.JUMP if op == Mnemonic.B and instruction.condition == ALWAYS else op
