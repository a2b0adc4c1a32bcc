"""The instructions that reach beyond a core. These run only once every earlier cycle is certain."""

from epysim.engine.control import (
    FPU_CAUSE,
    SOFTWARE_CAUSE,
    begin_wait,
    hold_until,
    raise_exception,
    return_from_interrupt,
    set_status,
    stop_with_fault,
)
from epysim.engine.elink import is_full
from epysim.engine.far_fetch import fetch_far
from epysim.engine.load_store import finish_load
from epysim.engine.probing import note_growth, note_special, note_store
from epysim.engine.registers import broadcast, check_wand, read_register, write_register
from epysim.engine.routing import as_global, exists, is_memory, send
from epysim.engine.state import Action, CoreState, Count, FaultKind, Kind, Machine, WaitReason
from epysim.isa import DecodedInstruction, Mnemonic
from epysim.memory_map import (
    DRAM_NODE,
    IS_SPECIAL,
    NODE_SIZE,
    Interrupt,
    SpecialRegister,
    Status,
    node_of,
    special_address,
)


def perform_action(machine: Machine, core: CoreState, now: int) -> None:
    action = core.action
    core.action = Action.NONE
    if action == Action.FETCH:
        fetch_far(machine, core, now)
    elif action == Action.FPU_EXCEPTION:
        raise_exception(core, FPU_CAUSE)
    elif action == Action.GROWTH:
        note_growth(core, now)
    else:
        _finish_instruction(machine, core, core.action_instruction, now)
        if core.fault == FaultKind.UNSUPPORTED_REGISTER:
            core.fault_pc = core.action_pc


def _finish_instruction(machine: Machine, core: CoreState, instruction: DecodedInstruction, now: int) -> None:
    op = instruction.op
    special = core.context.special
    if op == Mnemonic.LDR or op == Mnemonic.STR or op == Mnemonic.TESTSET:
        _access(machine, core, instruction, now)
    elif op == Mnemonic.MOVFS or op == Mnemonic.MOVTS:
        _move_special(machine, core, instruction, now)
    elif op == Mnemonic.RTI:
        return_from_interrupt(core)
    elif op == Mnemonic.IDLE:
        set_status(core, special[SpecialRegister.STATUS] & ~Status.ACTIVE, now)
    elif op == Mnemonic.WAND:
        special[SpecialRegister.STATUS] |= Status.WAND
        check_wand(machine, now)
    elif op == Mnemonic.SYNC:
        broadcast(machine, SpecialRegister.ILATST, 1 << Interrupt.SYNC, now)
    elif op == Mnemonic.SWI:
        raise_exception(core, SOFTWARE_CAUSE)
    elif op == Mnemonic.TRAP:
        core.halted = core.trap_is_new = True
        machine.needs_host |= core.link_count == 0
        core.trap = instruction.constant
    elif op == Mnemonic.BKPT:
        core.halted = True
    elif op == Mnemonic.MBKPT:
        core.halted = True
        broadcast(machine, SpecialRegister.DEBUGCMD, 1, now)
    elif op != Mnemonic.GIE:
        stop_with_fault(machine, core, FaultKind.UNKNOWN_INSTRUCTION, core.action_pc, core.action_pc)


def _move_special(machine: Machine, core: CoreState, instruction: DecodedInstruction, now: int) -> None:
    context = core.context
    offset = special_address(instruction.constant)
    if core.is_probed:
        note_special(core, instruction, now)
    if not IS_SPECIAL[instruction.constant]:
        stop_with_fault(machine, core, FaultKind.UNKNOWN_REGISTER, core.action_pc, offset)
    elif instruction.op == Mnemonic.MOVTS:
        write_register(machine, core, offset, context.regs[instruction.rd], now)
    else:
        is_pc = instruction.constant == SpecialRegister.PC
        context.regs[instruction.rd] = core.action_pc if is_pc else read_register(machine, core, offset, now)


def _access_fault(core: CoreState, op: int, address: int, width: int) -> int:
    if address & (width - 1):
        return FaultKind.MISALIGNED
    if op == Mnemonic.TESTSET and (not is_memory(address) or node_of(address) == DRAM_NODE):
        return FaultKind.BAD_TESTSET
    if not exists(as_global(core, address), width):
        return FaultKind.BAD_STORE if op == Mnemonic.STR else FaultKind.BAD_LOAD
    return FaultKind.NONE


def _access(machine: Machine, core: CoreState, instruction: DecodedInstruction, now: int) -> None:
    op, width, address = instruction.op, instruction.width, core.action_address
    fault = _access_fault(core, op, address, width)
    if fault != FaultKind.NONE:
        stop_with_fault(machine, core, fault, core.action_pc, address)
    elif address < NODE_SIZE and op == Mnemonic.STR:
        write_register(machine, core, address, core.action_value, now)
    elif address < NODE_SIZE:
        finish_load(core.context, instruction.rd, width, read_register(machine, core, address, now))
    elif op == Mnemonic.STR:
        pushback = send(machine, core, now, Kind.WRITE, address, width, core.action_value)
        if core.is_probed:
            note_store(core, address, width, core.action_value, now)
        if pushback:
            core.context.counts[Count.REMOTE_STORE_STALLS] += pushback
            hold_until(core, now + 1 + pushback)
        if node_of(address) == DRAM_NODE and is_full(core):
            begin_wait(core, WaitReason.LINK, now)
    else:
        send(
            machine,
            core,
            now,
            Kind.LOAD if op == Mnemonic.LDR else Kind.TESTSET,
            address,
            width,
            core.action_value,
        )
        core.load_register, core.load_width = instruction.rd, width
        begin_wait(core, WaitReason.LOAD, now)
