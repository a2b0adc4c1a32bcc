"""The interpreter: runs one core for as long as it needs nothing but its own registers and SRAM."""

from enum import IntEnum, auto

from epysim.engine.alu import logic_flags, reverse_bits, signed, sum_flags
from epysim.engine.bank_use import is_among, note_access, note_fetch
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
from epysim.engine.probing import watch, watch_store
from epysim.engine.scoreboard import (
    AFTER,
    ONE_CYCLE,
    TIME_SHIFT,
    add_tally,
    after_branch,
    with_rounding,
)
from epysim.engine.sram import is_outside
from epysim.engine.state import NEVER, WORD, Action, After, Context, CoreState, Count, Shortcut, TimedStep
from epysim.engine.steps import decode_far, decode_local, find_step, make_room
from epysim.isa import LR, DecodedInstruction, Mnemonic, condition_holds
from epysim.memory_map import Config, SpecialRegister, Status


class Pause(IntEnum):
    NEVER = auto()
    AT_TAKEN_BRANCH = auto()
    AT_ONCE = auto()  # After one instruction.


def execute(core: CoreState, limit: int, trusted_until: int, pause: int) -> int:
    """Issue instructions before cycle `limit`, and return a cycle that the next one does not precede.

    The limit may be at most LONGEST_SLICE ahead. An instruction that reaches outside is issued and left in
    `core.action`, for the scheduler to finish. Past `trusted_until`, stop short of reading what someone else
    is likely to change.
    """
    # Each call is compiled for its own case, so that most code does not pay for the watching.
    if rarely(core.is_probed):
        return _interpret_probed(core, limit, trusted_until, pause)
    if rarely(
        pause == Pause.AT_ONCE or core.noted_banks != 0 or core.context.special[SpecialRegister.LC] != 0
    ):
        return _interpret(core, limit, trusted_until, pause, True, False)
    return _interpret(core, limit, trusted_until, pause, False, False)


@apart
def _interpret_probed(core: CoreState, limit: int, trusted_until: int, pause: int) -> int:
    return _interpret(core, limit, trusted_until, pause, True, True)


@inlined
def _interpret(
    core: CoreState, limit: int, trusted_until: int, pause: int, watches_pc: bool, is_probed: bool
) -> int:
    context = core.context
    regs = context.regs
    special = context.special
    status = special[SpecialRegister.STATUS]
    make_room(core)
    step = find_step(core, special[SpecialRegister.PC], context.in_flight, context.computed)
    watched_pc = step.pc if pause == Pause.AT_ONCE else _loop_end(context)
    noted = core.noted_banks if watches_pc else 0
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

        if op == Mnemonic.ADD:
            a, b = regs[instruction.rn], second_operand(context, instruction)
            regs[instruction.rd] = total = a + b
            status = sum_flags(status, a, b, total)
        elif op == Mnemonic.SUB:
            a, b = regs[instruction.rn], second_operand(context, instruction) ^ WORD
            regs[instruction.rd] = total = a + b + 1
            status = sum_flags(status, a, b, total)
        elif op == Mnemonic.AND:
            status = _logic(context, instruction, regs[instruction.rn] & regs[instruction.rm], status)
        elif op == Mnemonic.ORR:
            status = _logic(context, instruction, regs[instruction.rn] | regs[instruction.rm], status)
        elif op == Mnemonic.EOR:
            status = _logic(context, instruction, regs[instruction.rn] ^ regs[instruction.rm], status)
        elif op == Mnemonic.LSL:
            status = _logic(
                context, instruction, regs[instruction.rn] << _shift(context, instruction), status
            )
        elif op == Mnemonic.LSR:
            status = _logic(
                context, instruction, regs[instruction.rn] >> _shift(context, instruction), status
            )
        elif op == Mnemonic.ASR:
            shifted = signed(regs[instruction.rn]) >> _shift(context, instruction)
            status = _logic(context, instruction, shifted, status)
        elif op == Mnemonic.BITR:
            status = _logic(context, instruction, reverse_bits(regs[instruction.rn]), status)
        elif op == Mnemonic.MOV:
            regs[instruction.rd] = regs[instruction.rn] + instruction.constant
        elif op == Mnemonic.MOVT:
            regs[instruction.rd] = regs[instruction.rn] & 0xFFFF | instruction.constant << 16
        elif op == Mnemonic.MOV_IF:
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
                note_access(core, noted, address, due)
                due += bank_stall(context, step, address, due)
        elif op == Shortcut.STORE_WORD:
            address = (regs[instruction.rn] + second_operand(context, instruction)) & WORD
            if is_probed:
                watch_store(core, address, 4, due)
            if rarely(is_outside(address, 4)):
                leave_access(core, step)
            else:
                store_word(core, address >> 2, regs[instruction.rd])
                note_access(core, noted, address, due)
                due += bank_stall(context, step, address, due)
        elif op == Mnemonic.LDR:
            address = access_address(context, instruction)
            if rarely(is_outside(address, instruction.width)):
                leave_access(core, step)
            elif must_wait_to_read(core, address, due):
                break
            else:
                note_access(core, noted, address, due)
                due += load(core, step, address, instruction.width, due)
        elif op == Mnemonic.STR:
            address = access_address(context, instruction)
            if is_probed:
                watch_store(core, address, instruction.width, due)
            if rarely(is_outside(address, instruction.width)):
                leave_access(core, step)
            else:
                store(core, instruction, address, instruction.width)
                note_access(core, noted, address, due)
                due += bank_stall(context, step, address, due)
        elif op == Shortcut.LOAD_PAIR:
            address = access_address(context, instruction)
            if rarely(is_outside(address, 8)):
                leave_access(core, step)
            elif must_wait_to_read(core, address, due):
                break
            else:
                note_access(core, noted, address, due)
                due += load(core, step, address, 8, due)
        elif op == Shortcut.STORE_PAIR:
            address = access_address(context, instruction)
            if is_probed:
                watch_store(core, address, 8, due)
            if rarely(is_outside(address, 8)):
                leave_access(core, step)
            else:
                store(core, instruction, address, 8)
                note_access(core, noted, address, due)
                due += bank_stall(context, step, address, due)
        elif op == Mnemonic.TESTSET:
            leave_access(core, step)

        elif op == Mnemonic.FADD:
            status = _use_fpu(core, step, Mnemonic.FADD, status)
        elif op == Mnemonic.FSUB:
            status = _use_fpu(core, step, Mnemonic.FSUB, status)
        elif op == Mnemonic.FMUL:
            status = _use_fpu(core, step, Mnemonic.FMUL, status)
        elif op == Mnemonic.FMADD:
            status = _use_fpu(core, step, Mnemonic.FMADD, status)
        elif op == Mnemonic.FMSUB:
            status = _use_fpu(core, step, Mnemonic.FMSUB, status)

        elif op == Mnemonic.B:
            if condition_holds(instruction.condition, status):
                following = _branch(core, step.taken)
        elif op == Shortcut.JUMP:
            following = _branch(core, step.taken)
        elif op == Mnemonic.BL:
            regs[LR] = following.pc
            following = _branch(core, step.taken)
        elif op == Mnemonic.JR:
            following = _jump(core, step)
        elif op == Mnemonic.JALR:
            following = _jump(core, step)
            regs[LR] = step.following.pc
        elif op == Mnemonic.NOP:
            pass
        elif op == Mnemonic.GID:
            status |= Status.GID
        elif op == Mnemonic.GIE:
            status &= ~Status.GID
            if special[SpecialRegister.ILAT] & ~special[SpecialRegister.IMASK]:
                leave(core, step, Action.INSTRUCTION)
        elif op == Mnemonic.MOVFS:
            if not _move_from_special(core, step, status, due):
                break
        elif op == Mnemonic.MOVTS:
            following = _move_to_special(core, step)
        elif (
            Mnemonic.FLOAT <= op <= Mnemonic.FABS
        ):  # A range ends the jump table, so it comes after the common cases.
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

        if watches_pc and rarely((step.pc == watched_pc) | is_among(step.pc, noted)):
            if is_among(step.pc, noted):
                note_fetch(core, step, spent + step.cost)
            if step.pc == watched_pc == _loop_end(context) and following.in_flight & AFTER != After.BRANCH:
                following = _end_lap(core, following)
            if pause == Pause.AT_ONCE:
                core.budget = 0
        if is_probed:
            watch(core, step, following.pc, due)
        step, spent = following, due

    special[SpecialRegister.PC], special[SpecialRegister.STATUS] = step.pc, status
    context.in_flight, context.computed = step.in_flight, step.computed
    turn = cycle_at(context, spent if core.action > Action.FETCH else due)
    context.now = cycle_at(context, spent)
    add_tally(context, spent)
    return turn


def _shift(context: Context, instruction: DecodedInstruction) -> int:
    return second_operand(context, instruction) & 31


def _logic(context: Context, instruction: DecodedInstruction, result: int, status: int) -> int:
    context.regs[instruction.rd] = result
    return logic_flags(status, result)


@inlined
def _use_fpu(core: CoreState, step: TimedStep, op: int, status: int) -> int:
    context, instruction = core.context, step.instruction
    regs, config = context.regs, context.special[SpecialRegister.CONFIG]
    outcome = fpu_outcome(op, regs[instruction.rd], regs[instruction.rn], regs[instruction.rm], config)
    regs[instruction.rd] = outcome
    context.counts[Count.FPU_INSTRUCTIONS] += 1
    if rarely(outcome >> 32 & config != 0):
        leave(core, step, Action.FPU_EXCEPTION)
    return fpu_flags(status, op, outcome)


def _branch(core: CoreState, target: TimedStep) -> TimedStep:
    core.context.fetch_lag = -NEVER
    if rarely(core.pauses_at_branch):
        core.budget = 0
    return target


@inlined
def _jump(core: CoreState, step: TimedStep) -> TimedStep:
    target = core.context.regs[step.instruction.rn]
    return _branch(core, find_step(core, target, after_branch(step.in_flight), 0))


def _loop_end(context: Context) -> int:
    """The address of the hardware loop's last instruction, or -1 if none is running."""
    return context.special[SpecialRegister.LE] if context.special[SpecialRegister.LC] else -1


def _end_lap(core: CoreState, following: TimedStep) -> TimedStep:
    special = core.context.special
    special[SpecialRegister.LC] -= 1
    if special[SpecialRegister.LC] == 0:
        return following
    core.context.fetch_lag += following.pc - special[SpecialRegister.LS]
    return find_step(core, special[SpecialRegister.LS], following.in_flight, following.computed)


@inlined
def _move_from_special(core: CoreState, step: TimedStep, status: int, due: int) -> bool:
    """Return False, having done nothing, if the core should wait for its turn."""
    context, number, rd = core.context, step.instruction.constant, step.instruction.rd
    if number == SpecialRegister.CONFIG or SpecialRegister.LC <= number <= SpecialRegister.ILAT:
        context.regs[rd] = context.special[number]
    elif number == SpecialRegister.STATUS:
        context.regs[rd] = status
    elif (
        number == SpecialRegister.DMA0STATUS
        or number == SpecialRegister.DMA1STATUS
        or number == SpecialRegister.COREID
    ):
        if number != SpecialRegister.COREID and cycle_at(context, due) > core.trusted_until:
            core.may_be_spinning = True
            return False
        context.regs[rd] = core.node_special[number]
    else:
        leave(core, step, Action.INSTRUCTION)
    return True


@inlined
def _move_to_special(core: CoreState, step: TimedStep) -> TimedStep:
    """Compiled code sets CONFIG all the time, so do that here unless it concerns the timers."""
    special, following = core.context.special, step.following
    value = core.context.regs[step.instruction.rd]
    changes = value ^ special[SpecialRegister.CONFIG]
    if step.instruction.constant != SpecialRegister.CONFIG or changes & Config.TIMER_EVENTS:
        leave(core, step, Action.INSTRUCTION)
        return following
    special[SpecialRegister.CONFIG] = value
    if changes & Config.TRUNCATE:
        return find_step(core, following.pc, with_rounding(following.in_flight, value), following.computed)
    return following
