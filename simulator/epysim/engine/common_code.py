"""Lets cores that run the same program use the same steps, which then fit in the host's caches.

An instruction that is decoded in the common code is the same in the memory of every core that uses it. A core
whose memory differs goes off to code of its own. This affects only the simulator's speed.
"""

from epysim.engine.sram import instruction_word
from epysim.engine.state import SLOTS, CoreState, Machine, StepTable
from epysim.memory_map import CORES, SRAM_SIZE


def clear(code: StepTable) -> None:
    if code.step_count:
        code.step_count = 0
        for slot in range(SLOTS):
            code.first_step[slot] = 0


def rejoin(machine: Machine) -> None:
    """Have all cores use the common code again, starting with nothing decoded."""
    clear(machine.common_code)
    machine.own_code_work = 0
    for number in range(CORES):
        core = machine.cores[number]
        core.code, core.has_common_code = machine.common_code, True
        core.own_code = machine.own_codes[number]
        core.next_core = machine.cores[(number + 1) % CORES]


def note_decoded(core: CoreState, pc: int, size: int) -> None:
    """Mark an instruction in each core that may now run it, so that a write to it is noticed."""
    word = instruction_word(core, pc)
    other = core
    for _ in range(CORES if core.has_common_code else 1):
        if other.has_common_code == core.has_common_code:
            if (instruction_word(other, pc) ^ word) & ((1 << 8 * size) - 1):
                other.code, other.has_common_code = other.own_code, False
                clear(other.code)
            else:
                other.marks[pc >> 3].decoded = 1
                other.marks[min(pc + size, SRAM_SIZE) - 1 >> 3].decoded = 1
        other = other.next_core
