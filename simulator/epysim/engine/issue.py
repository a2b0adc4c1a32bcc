"""What instructions of every kind need while the interpreter issues them."""

from epysim.engine.scoreboard import TIME_SHIFT
from epysim.engine.state import WORD, Context, CoreState, TimedStep
from epysim.isa import DecodedInstruction
from epysim.records import copy_record


def cycle_at(context: Context, spent: int) -> int:
    """The cycle that a sum of steps' costs has reached."""
    return context.now + (spent >> TIME_SHIFT)


def second_operand(context: Context, instruction: DecodedInstruction) -> int:
    """The operand that is either a register or a constant."""
    return (context.regs[instruction.rm] + instruction.constant) & WORD


def leave(core: CoreState, step: TimedStep, action: int) -> None:
    """Leave the rest of an instruction to the scheduler, and let nothing else issue."""
    core.action, core.action_pc = action, step.pc
    copy_record(core.action_instruction, step.instruction)
    core.budget = 0
