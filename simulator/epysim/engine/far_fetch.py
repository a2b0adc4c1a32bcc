"""Fetching instructions from DRAM or another core: a line at a time, with the pipeline stalled meanwhile."""

from epysim import timing
from epysim.engine.control import begin_wait, end_wait, stop_with_fault
from epysim.engine.routing import is_memory, send
from epysim.engine.scoreboard import AFTER
from epysim.engine.sram import extract
from epysim.engine.state import After, CoreState, Count, FaultKind, Kind, Machine, WaitReason
from epysim.isa import instruction_size
from epysim.memory_map import SpecialRegister


def fetch_far(machine: Machine, core: CoreState, now: int) -> None:
    """Find the instruction at a global address in the last two lines fetched, or else fetch another."""
    context = core.context
    pc = context.special[SpecialRegister.PC]
    controls = context.counts[Count.CONTROL_INSTRUCTIONS]
    if context.in_flight & AFTER == After.BRANCH and controls != core.far_controls:
        core.far_address = core.far_line_count = 0  # A branch has just emptied the pipeline.
    core.far_controls = controls
    wanted = pc
    if pc & 1 == 0 and _is_fetched(core, pc):
        word = _halfword(core, pc)
        wanted = pc + instruction_size(word) - 2
        if _is_fetched(core, wanted):
            core.far_pc, core.far_instruction = pc, word | _halfword(core, wanted) << 16
            core.far_cycle = context.now
            return
    line = wanted & -timing.FETCH_LINE
    if pc & 1 or not is_memory(line):
        stop_with_fault(machine, core, FaultKind.BAD_FETCH, pc, pc)
        return
    if line != core.far_address + timing.FETCH_LINE:
        # A jump wastes the lines that were being fetched ahead.
        core.far_line_count = 0
        core.wasted_fetches = timing.FETCH_AHEAD // timing.FETCH_LINE
    core.far_address = line
    begin_wait(core, WaitReason.FETCH, now)
    send(machine, core, now, Kind.LOAD, line, timing.FETCH_LINE, 0)


def take_line(machine: Machine, core: CoreState, line: int, now: int) -> None:
    if core.wasted_fetches:
        core.wasted_fetches -= 1
        send(machine, core, now, Kind.LOAD, core.far_address, timing.FETCH_LINE, 0)
        return
    end_wait(machine, core, Count.REMOTE_FETCH_STALLS, now)
    core.far_lines[core.far_address // timing.FETCH_LINE & 1] = line
    core.far_line_count = min(core.far_line_count + 1, 2)


def _is_fetched(core: CoreState, address: int) -> bool:
    end = core.far_address + timing.FETCH_LINE
    return end - core.far_line_count * timing.FETCH_LINE <= address < end


def _halfword(core: CoreState, address: int) -> int:
    return extract(core.far_lines[address // timing.FETCH_LINE & 1], address % timing.FETCH_LINE, 2)
