"""The interpreter: runs one core for as long as it needs nothing but its own registers and SRAM."""

from enum import IntEnum, auto

from epysim.engine.alu import logic_flags, reverse_bits, signed, sum_flags
from epysim.engine.fpu import fpu_flags, fpu_outcome
from epysim.engine.hints import apart, inlined, rarely
from epysim.engine.issue import cycle_at, leave, second_operand
from epysim.engine.load_store import (
    access_address,
    bank_stall,
    leave_access,
    load,
    must_wait_to_read,
    store,
    store_word,
)
from epysim.engine.probing import watch
from epysim.engine.scoreboard import (
    AFTER,
    ONE_CYCLE,
    TIME_SHIFT,
    add_tally,
    after_branch,
    with_rounding,
)
from epysim.engine.sram import is_outside
from epysim.engine.state import NEVER, WORD, Action, After, Context, Core, Count, Shortcut, Step
from epysim.engine.steps import decode_far, decode_local, find_step, make_room
from epysim.isa import LR, Instruction, Op, condition_holds
from epysim.memory_map import Config, Special, Status


class Pause(IntEnum):
    NEVER = auto()
    AT_TAKEN_BRANCH = auto()
    AT_ONCE = auto()  # After one instruction.


def execute(core: Core, limit: int, trusted_until: int, pause: int) -> int:
    """Issue instructions before cycle `limit`, and return a cycle that the next one does not precede.

    The limit may be at most LONGEST_SLICE ahead. An instruction that reaches outside is issued and left in
    `core.action`, for the scheduler to finish. Past `trusted_until`, stop short of reading what someone else
    is likely to change.
    """
    # Each call is compiled for its own case, so that most code does not pay for the watching.
    if rarely(core.is_probed):
        return _interpret_probed(core, limit, trusted_until, pause)
    if rarely(pause == Pause.AT_ONCE or core.context.special[Special.LC] != 0):
        return _interpret(core, limit, trusted_until, pause, True, False)
    return _interpret(core, limit, trusted_until, pause, False, False)


@apart
def _interpret_probed(core: Core, limit: int, trusted_until: int, pause: int) -> int:
    return _interpret(core, limit, trusted_until, pause, True, True)


@inlined
def _interpret(
    core: Core, limit: int, trusted_until: int, pause: int, watches_pc: bool, is_probed: bool
) -> int:
    context = core.context
    regs = context.regs
    special = context.special
    status = special[Special.STATUS]
    make_room(core)
    step = find_step(core, special[Special.PC], context.in_flight, context.computed)
    watched_pc = step.pc if pause == Pause.AT_ONCE else _loop_end(context)
    core.pauses_at_branch = pause == Pause.AT_TAKEN_BRANCH
    core.trusted_until = trusted_until
    # The sum of the steps' costs: the time since `context.now`, and the counters' increments.
    spent = 0
    core.budget = max(limit - context.now, 0) << TIME_SHIFT
    while True:
        due = spent + step.cost
        if rarely(due >= core.budget):
            break
        instruction = step.instruction
        op = step.op
        following = step.following

        if op == Op.ADD:
            a, b = regs[instruction.rn], second_operand(context, instruction)
            regs[instruction.rd] = total = a + b
            status = sum_flags(status, a, b, total)
        elif op == Op.SUB:
            a, b = regs[instruction.rn], second_operand(context, instruction) ^ WORD
            regs[instruction.rd] = total = a + b + 1
            status = sum_flags(status, a, b, total)
        elif op == Op.AND:
            status = _logic(context, instruction, regs[instruction.rn] & regs[instruction.rm], status)
        elif op == Op.ORR:
            status = _logic(context, instruction, regs[instruction.rn] | regs[instruction.rm], status)
        elif op == Op.EOR:
            status = _logic(context, instruction, regs[instruction.rn] ^ regs[instruction.rm], status)
        elif op == Op.LSL:
            status = _logic(
                context, instruction, regs[instruction.rn] << _shift(context, instruction), status
            )
        elif op == Op.LSR:
            status = _logic(
                context, instruction, regs[instruction.rn] >> _shift(context, instruction), status
            )
        elif op == Op.ASR:
            shifted = signed(regs[instruction.rn]) >> _shift(context, instruction)
            status = _logic(context, instruction, shifted, status)
        elif op == Op.BITR:
            status = _logic(context, instruction, reverse_bits(regs[instruction.rn]), status)
        elif op == Op.MOV:
            regs[instruction.rd] = regs[instruction.rn] + instruction.constant
        elif op == Op.MOVT:
            regs[instruction.rd] = regs[instruction.rn] & 0xFFFF | instruction.constant << 16
        elif op == Op.MOV_IF:
            source = instruction.rn if condition_holds(instruction.condition, status) else instruction.rd
            regs[instruction.rd] = regs[source]

        elif op == Shortcut.LOAD_WORD:
            address = (regs[instruction.rn] + second_operand(context, instruction)) & WORD
            if rarely(is_outside(address, 4)):
                leave_access(core, step)
            elif must_wait_to_read(core, address, due):
                break
            else:
                regs[instruction.rd] = core.sram[address >> 2]
                due += bank_stall(context, step, address, due)
        elif op == Shortcut.STORE_WORD:
            address = (regs[instruction.rn] + second_operand(context, instruction)) & WORD
            if rarely(is_outside(address, 4)):
                leave_access(core, step)
            else:
                store_word(core, address >> 2, regs[instruction.rd])
                due += bank_stall(context, step, address, due)
        elif op == Op.LDR:
            address = access_address(context, instruction)
            if rarely(is_outside(address, instruction.width)):
                leave_access(core, step)
            elif must_wait_to_read(core, address, due):
                break
            else:
                due += load(core, step, address, instruction.width, due)
        elif op == Op.STR:
            address = access_address(context, instruction)
            if rarely(is_outside(address, instruction.width)):
                leave_access(core, step)
            else:
                store(core, instruction, address, instruction.width)
                due += bank_stall(context, step, address, due)
        elif op == Shortcut.LOAD_PAIR:
            address = access_address(context, instruction)
            if rarely(is_outside(address, 8)):
                leave_access(core, step)
            elif must_wait_to_read(core, address, due):
                break
            else:
                due += load(core, step, address, 8, due)
        elif op == Shortcut.STORE_PAIR:
            address = access_address(context, instruction)
            if rarely(is_outside(address, 8)):
                leave_access(core, step)
            else:
                store(core, instruction, address, 8)
                due += bank_stall(context, step, address, due)
        elif op == Op.TESTSET:
            leave_access(core, step)

        elif op == Op.FADD:
            status = _use_fpu(core, step, Op.FADD, status)
        elif op == Op.FSUB:
            status = _use_fpu(core, step, Op.FSUB, status)
        elif op == Op.FMUL:
            status = _use_fpu(core, step, Op.FMUL, status)
        elif op == Op.FMADD:
            status = _use_fpu(core, step, Op.FMADD, status)
        elif op == Op.FMSUB:
            status = _use_fpu(core, step, Op.FMSUB, status)

        elif op == Op.B:
            if condition_holds(instruction.condition, status):
                following = _branch(core, step.taken)
        elif op == Shortcut.JUMP:
            following = _branch(core, step.taken)
        elif op == Op.BL:
            regs[LR] = following.pc
            following = _branch(core, step.taken)
        elif op == Op.JR:
            following = _jump(core, step)
        elif op == Op.JALR:
            following = _jump(core, step)
            regs[LR] = step.following.pc
        elif op == Op.NOP:
            pass
        elif op == Op.GID:
            status |= Status.GID
        elif op == Op.GIE:
            status &= ~Status.GID
            if special[Special.ILAT] & ~special[Special.IMASK]:
                leave(core, step, Action.INSTRUCTION)
        elif op == Op.MOVFS:
            if not _move_from_special(core, step, status, due):
                break
        elif op == Op.MOVTS:
            following = _move_to_special(core, step)
        elif Op.FLOAT <= op <= Op.FABS:  # A range ends the jump table, so it comes after the common cases.
            status = _use_fpu(core, step, op, status)
        elif rarely(op == Shortcut.UNDECODED):
            if not is_outside(step.pc, 2):
                decode_local(core, step)
            elif step.pc == core.far_pc and context.now == core.far_cycle and spent < ONE_CYCLE:
                step = decode_far(core, step)
            else:
                due += ONE_CYCLE
                core.action = Action.FETCH if due < core.budget else Action.NONE
                break
            continue
        else:
            leave(core, step, Action.INSTRUCTION)

        if watches_pc and rarely(step.pc == watched_pc):
            if step.pc == _loop_end(context) and following.in_flight & AFTER != After.BRANCH:
                following = _end_lap(core, following)
            if pause == Pause.AT_ONCE:
                core.budget = 0
        if is_probed:
            watch(core, step, following.pc, due)
        step, spent = following, due

    special[Special.PC], special[Special.STATUS] = step.pc, status
    context.in_flight, context.computed = step.in_flight, step.computed
    turn = cycle_at(context, spent if core.action > Action.FETCH else due)
    context.now = cycle_at(context, spent)
    add_tally(context, spent)
    return turn


def _shift(context: Context, instruction: Instruction) -> int:
    return second_operand(context, instruction) & 31


def _logic(context: Context, instruction: Instruction, result: int, status: int) -> int:
    context.regs[instruction.rd] = result
    return logic_flags(status, result)


@inlined
def _use_fpu(core: Core, step: Step, op: int, status: int) -> int:
    context, instruction = core.context, step.instruction
    regs, config = context.regs, context.special[Special.CONFIG]
    outcome = fpu_outcome(op, regs[instruction.rd], regs[instruction.rn], regs[instruction.rm], config)
    regs[instruction.rd] = outcome
    context.counts[Count.FPU_INSTRUCTIONS] += 1
    if rarely(outcome >> 32 & config != 0):
        leave(core, step, Action.FPU_EXCEPTION)
    return fpu_flags(status, op, outcome)


def _branch(core: Core, target: Step) -> Step:
    core.context.fetch_lag = -NEVER
    if rarely(core.pauses_at_branch):
        core.budget = 0
    return target


@inlined
def _jump(core: Core, step: Step) -> Step:
    target = core.context.regs[step.instruction.rn]
    return _branch(core, find_step(core, target, after_branch(step.in_flight), 0))


def _loop_end(context: Context) -> int:
    """The address of the hardware loop's last instruction, or -1 if none is running."""
    return context.special[Special.LE] if context.special[Special.LC] else -1


def _end_lap(core: Core, following: Step) -> Step:
    special = core.context.special
    special[Special.LC] -= 1
    if special[Special.LC] == 0:
        return following
    core.context.fetch_lag += following.pc - special[Special.LS]
    return find_step(core, special[Special.LS], following.in_flight, following.computed)


@inlined
def _move_from_special(core: Core, step: Step, status: int, due: int) -> bool:
    """Return False, having done nothing, if the core should wait for its turn."""
    context, number, rd = core.context, step.instruction.constant, step.instruction.rd
    if number == Special.CONFIG or Special.LC <= number <= Special.ILAT:
        context.regs[rd] = context.special[number]
    elif number == Special.STATUS:
        context.regs[rd] = status
    elif number == Special.DMA0STATUS or number == Special.DMA1STATUS or number == Special.COREID:
        if number != Special.COREID and cycle_at(context, due) > core.trusted_until:
            core.may_be_spinning = True
            return False
        context.regs[rd] = core.node_special[number]
    else:
        leave(core, step, Action.INSTRUCTION)
    return True


@inlined
def _move_to_special(core: Core, step: Step) -> Step:
    """Compiled code sets CONFIG all the time, so do that here unless it concerns the timers."""
    special, following = core.context.special, step.following
    value = core.context.regs[step.instruction.rd]
    changes = value ^ special[Special.CONFIG]
    if step.instruction.constant != Special.CONFIG or changes & Config.TIMER_EVENTS:
        leave(core, step, Action.INSTRUCTION)
        return following
    special[Special.CONFIG] = value
    if changes & Config.TRUNCATE:
        return find_step(core, following.pc, with_rounding(following.in_flight, value), following.computed)
    return following
