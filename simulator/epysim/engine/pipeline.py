"""The interpreter: runs one core for as long as it needs nothing but its own registers and SRAM."""

from epysim import timing
from epysim.engine.alu import logic_flags, reverse_bits, signed, sum_flags
from epysim.engine.fpu import fpu_flags, fpu_outcome
from epysim.engine.scoreboard import (
    FPU_READY,
    INTEGER_READY,
    LOAD_READY,
    bank_conflict,
    operands_ready,
    predecode_local,
)
from epysim.engine.sram import extract, insert, set_dword
from epysim.engine.state import FAR_SLOT, FPU_FLAGS, NEVER, WORD, Action, After, Context, Core, Count
from epysim.isa import LR, SP, Instruction, Op, condition_holds
from epysim.memory_map import BANK_SIZE, SRAM_SIZE, Config, Special, Status

# Values of `pause_at`.
EVERY_INSTRUCTION = After.FULL
TAKEN_BRANCHES = After.BRANCH
NO_PAUSE = After.BRANCH + 1


def execute(core: Core, limit: int, trusted_until: int, pause_at: int) -> int:
    """Issue instructions before cycle `limit`, and return the cycle at which the core should go on.

    An instruction that reaches outside is issued and left in `core.action`, for the scheduler to finish.
    Past `trusted_until`, stop short of reading what someone else is likely to change.
    """
    context = core.context
    regs = context.regs
    special = context.special
    pc = special[Special.PC]
    status = special[Special.STATUS]
    now = context.now
    after = context.after
    while True:
        slot = pc >> 1
        if pc & ~(SRAM_SIZE - 2):
            if pc != core.far_pc:
                cycle = now + 1
                if cycle < limit:
                    core.action = Action.FETCH
                break
            slot = FAR_SLOT
        entry = core.decoded[slot]
        instruction = entry.instruction
        if instruction.op == Op.UNDECODED:
            predecode_local(core, pc)
        earliest = now + entry.gap[after]
        cycle = max(earliest, operands_ready(context, entry))
        if cycle >= limit:
            break

        op = instruction.op
        rd = instruction.rd
        a = regs[instruction.rn]
        b = (regs[instruction.rm] + instruction.constant) & WORD
        next_pc = pc + instruction.size
        next_after = entry.after if cycle != now else After.FULL
        stall = 0
        action: int = Action.NONE

        if op == Op.ADD:
            status = sum_flags(status, a, b, _set(context, rd, a + b, cycle))
        elif op == Op.SUB:
            status = sum_flags(status, a, b ^ WORD, _set(context, rd, a + (b ^ WORD) + 1, cycle))
        elif op == Op.AND:
            status = logic_flags(status, _set(context, rd, a & b, cycle))
        elif op == Op.ORR:
            status = logic_flags(status, _set(context, rd, a | b, cycle))
        elif op == Op.EOR:
            status = logic_flags(status, _set(context, rd, a ^ b, cycle))
        elif op == Op.LSL:
            status = logic_flags(status, _set(context, rd, a << (b & 31), cycle))
        elif op == Op.LSR:
            status = logic_flags(status, _set(context, rd, a >> (b & 31), cycle))
        elif op == Op.ASR:
            status = logic_flags(status, _set(context, rd, signed(a) >> (b & 31), cycle))
        elif op == Op.BITR:
            status = logic_flags(status, _set(context, rd, reverse_bits(a), cycle))
        elif op == Op.MOV:
            _set(context, rd, a + b, cycle)
        elif op == Op.MOVT:
            _set(context, rd, regs[rd] & 0xFFFF | b << 16, cycle)
        elif op == Op.MOV_IF:
            _set(context, rd, a if condition_holds(instruction.condition, status) else regs[rd], cycle)
        elif op == Op.LDR:
            address = _address(instruction, a, b)
            if _is_local(address, instruction.width):
                marks = core.marks[address >> 3]
                if marks.contested and cycle > trusted_until:
                    marks.contested -= 1
                    core.may_be_spinning = True
                    break
                marks.read_in = core.slice
                _post_modify(context, instruction, a, b, cycle)
                stall = _load(core, instruction, address, pc, cycle)
            else:
                action = _leave_access(core, instruction, a, b, cycle)
        elif op == Op.STR:
            address = _address(instruction, a, b)
            if _is_local(address, instruction.width):
                stall = _store(core, instruction, address, pc, cycle)
                _post_modify(context, instruction, a, b, cycle)
            else:
                action = _leave_access(core, instruction, a, b, cycle)
        elif op == Op.B:
            if condition_holds(instruction.condition, status):
                next_pc, next_after = (pc + b) & WORD, _branch(context)
        elif op == Op.JR:
            next_pc, next_after = a, _branch(context)
        elif op == Op.BL:
            _set(context, LR, next_pc, cycle)
            next_pc, next_after = (pc + b) & WORD, _branch(context)
        elif op == Op.JALR:
            _set(context, LR, next_pc, cycle)
            next_pc, next_after = a, _branch(context)
        elif op == Op.NOP:
            pass
        elif op == Op.GID:
            status |= Status.GID
        elif op == Op.GIE:
            status &= ~Status.GID
            if special[Special.ILAT] & ~special[Special.IMASK]:
                action = Action.INSTRUCTION
        elif op == Op.MOVFS:
            if b == Special.STATUS:
                _set(context, rd, status, cycle)
            elif b == Special.CONFIG or Special.LC <= b <= Special.ILAT:
                _set(context, rd, special[b], cycle)
            elif b == Special.DMA0STATUS or b == Special.DMA1STATUS or b == Special.COREID:
                if b != Special.COREID and cycle > trusted_until:
                    core.may_be_spinning = True
                    break
                _set(context, rd, core.node_special[b], cycle)
            else:
                action = Action.INSTRUCTION
        elif op == Op.MOVTS:
            keeps_timers = (regs[rd] ^ special[Special.CONFIG]) & Config.TIMER_EVENTS == 0
            if (b == Special.CONFIG and keeps_timers) or Special.LC <= b <= Special.IRET:
                special[b] = regs[rd]
            else:
                action = Action.INSTRUCTION
        elif op == Op.TESTSET:
            action = _leave_access(core, instruction, a, b, cycle)
        elif Op.FADD <= op <= Op.FABS:
            config = special[Special.CONFIG]
            outcome = fpu_outcome(op, regs[rd], a, b, config)
            status = fpu_flags(status, outcome)
            regs[rd] = outcome
            context.ready[rd] = context.ready[FPU_FLAGS] = (
                4 * (cycle - (config & Config.TRUNCATE)) + FPU_READY
            )
            if outcome >> 32 & config:
                action = Action.FPU_EXCEPTION
        else:
            action = Action.INSTRUCTION

        if pc == special[Special.LE] and special[Special.LC] and next_after != After.BRANCH:
            special[Special.LC] -= 1
            if special[Special.LC]:
                context.fetch_lag += next_pc - special[Special.LS]
                next_pc = special[Special.LS]
        context.counts[entry.counter] += 1
        context.counts[Count.DUAL_ISSUES] += cycle == now
        context.counts[Count.REGISTER_STALLS] += cycle - earliest
        now = cycle + stall
        after = After.FULL if stall else next_after
        if action != Action.NONE:
            core.action = action
            core.action_pc = pc
            pc = next_pc
            break
        pc = next_pc
        if after >= pause_at:
            break

    special[Special.PC] = pc
    special[Special.STATUS] = status
    context.now = now
    context.after = after
    return cycle


def _set(context: Context, register: int, value: int, cycle: int) -> int:
    """Give a register the low 32 bits of an integer result."""
    context.regs[register] = value
    context.ready[register] = 4 * cycle + INTEGER_READY
    return value


def _branch(context: Context) -> int:
    context.fetch_lag = -NEVER
    return After.BRANCH


def _address(instruction: Instruction, base: int, offset: int) -> int:
    return base if instruction.post_modify else (base + instruction.sign * offset) & WORD


def _is_local(address: int, width: int) -> bool:
    """Whether an access is aligned and in SRAM."""
    return address & ~(SRAM_SIZE - width) == 0


def _post_modify(context: Context, instruction: Instruction, base: int, offset: int, cycle: int) -> None:
    if instruction.post_modify:
        _set(context, instruction.rn, base + instruction.sign * offset, cycle)


def finish_load(context: Context, rd: int, width: int, value: int, cycle: int) -> None:
    context.regs[rd] = value
    context.ready[rd] = 4 * cycle + LOAD_READY
    if width == 8:
        context.regs[rd + 1] = value >> 32
        context.ready[rd + 1] = 4 * cycle + LOAD_READY


def _load(core: Core, instruction: Instruction, address: int, pc: int, cycle: int) -> int:
    """Load from SRAM, and give the stall that follows."""
    context = core.context
    width = instruction.width
    finish_load(context, instruction.rd, width, extract(core.sram[address >> 3], address, width), cycle)
    if width < 4:
        context.counts[Count.NARROW_LOAD_STALLS] += timing.NARROW_LOAD
        return timing.NARROW_LOAD
    return bank_conflict(context, pc, cycle) if address ^ pc < BANK_SIZE else 0


def _stored_value(context: Context, instruction: Instruction) -> int:
    """rd, with the register after it in the upper half, where only a dword store looks."""
    return context.regs[instruction.rd] | context.regs[instruction.rd + 1] << 32


def _store(core: Core, instruction: Instruction, address: int, pc: int, cycle: int) -> int:
    """Store to SRAM in a way that can be undone, and give the stall that follows."""
    context = core.context
    dword = address >> 3
    old = core.sram[dword]
    undo = core.overwritten[core.overwritten_count]
    undo.dword, undo.value = dword, old
    core.overwritten_count += 1
    core.marks[dword].written_in = core.slice
    set_dword(core, dword, insert(old, address, instruction.width, _stored_value(context, instruction)))
    if 0 < context.regs[SP] < context.lowest_sp:
        context.lowest_sp = context.regs[SP]
    return bank_conflict(context, pc, cycle) if address ^ pc < BANK_SIZE else 0


def _leave_access(core: Core, instruction: Instruction, base: int, offset: int, cycle: int) -> int:
    core.action_address = _address(instruction, base, offset)
    core.action_value = _stored_value(core.context, instruction)
    _post_modify(core.context, instruction, base, offset, cycle)
    return Action.INSTRUCTION
