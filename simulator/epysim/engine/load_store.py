"""Loads and stores, as the interpreter issues them. `due` is the sum of costs, this step's included."""

from epysim import timing
from epysim.engine.hints import inlined, rarely
from epysim.engine.issue import cycle_at, leave, second_operand
from epysim.engine.scoreboard import ONE_CYCLE, bank_conflict
from epysim.engine.sram import insert, peek, set_word
from epysim.engine.state import PATIENCE, WORD, Action, Context, CoreState, Count, TimedStep
from epysim.isa import SP, DecodedInstruction
from epysim.memory_map import BANK_SIZE


def access_address(context: Context, instruction: DecodedInstruction) -> int:
    return context.regs[instruction.rn] if instruction.post_modify else _modified_base(context, instruction)


def _modified_base(context: Context, instruction: DecodedInstruction) -> int:
    return (context.regs[instruction.rn] + instruction.sign * second_operand(context, instruction)) & WORD


def _post_modify(context: Context, instruction: DecodedInstruction) -> None:
    if instruction.post_modify:
        context.regs[instruction.rn] = _modified_base(context, instruction)


@inlined
def must_wait_to_read(core: CoreState, address: int, due: int) -> bool:
    """Whether a load had better wait for the core's turn. If not, note that this slice has read the dword."""
    marks = core.marks[address >> 3]
    if rarely(marks.contested != 0):
        if marks.contested > PATIENCE:
            marks.contested -= 1
        elif cycle_at(core.context, due) > core.trusted_until:
            marks.contested -= 1
            core.may_be_spinning = True
            return True
    marks.read_in = core.slice
    return False


@inlined
def bank_stall(context: Context, step: TimedStep, address: int, due: int) -> int:
    if rarely(address ^ step.pc < BANK_SIZE):
        return ONE_CYCLE * bank_conflict(context, step.pc, cycle_at(context, due))
    return 0


def finish_load(context: Context, rd: int, width: int, value: int) -> None:
    context.regs[rd] = value
    if width == 8:
        context.regs[rd + 1] = value >> 32


@inlined
def load(core: CoreState, step: TimedStep, address: int, width: int, due: int) -> int:
    """Load from SRAM, and give the cost that a bank conflict adds."""
    context, instruction = core.context, step.instruction
    _post_modify(context, instruction)
    finish_load(context, instruction.rd, width, peek(core, address, width))
    if width < 4:
        context.counts[Count.NARROW_LOAD_STALLS] += timing.NARROW_LOAD
        return 0
    return bank_stall(context, step, address, due)


@inlined
def store(core: CoreState, instruction: DecodedInstruction, address: int, width: int) -> None:
    regs, word = core.context.regs, address >> 2
    if width == 8:
        store_word(core, word, regs[instruction.rd])
        store_word(core, word + 1, regs[instruction.rd + 1])
    else:
        store_word(core, word, insert(core.sram[word], address & 3, width, regs[instruction.rd]))
    _post_modify(core.context, instruction)


@inlined
def store_word(core: CoreState, word: int, value: int) -> None:
    """Store to SRAM in a way that can be undone."""
    context = core.context
    undo = core.overwritten[core.overwritten_count]
    core.overwritten_count += 1
    undo.word, undo.value = word, core.sram[word]
    core.marks[word >> 1].written_in = core.slice
    set_word(core, word, value)
    if rarely(context.regs[SP] < context.lowest_sp) and context.regs[SP]:
        context.lowest_sp = context.regs[SP]


def leave_access(core: CoreState, step: TimedStep) -> None:
    context, instruction = core.context, step.instruction
    core.action_address = access_address(context, instruction)
    core.action_value = context.regs[instruction.rd] | context.regs[instruction.rd | 1] << 32
    _post_modify(context, instruction)
    leave(core, step, Action.INSTRUCTION)
