"""When an instruction can issue: register dependencies and dual issue.

`Context.ready` holds, in quarters of a cycle, when each register's latest value can be used. The fraction
tells what produced it, so that one addition of a bias gives each kind of consumer its own distance:
the FPU waits a cycle longer for integer results and loads, and a store takes FPU results a cycle sooner.
"""

from epysim import timing
from epysim.engine.sram import instruction_word
from epysim.engine.state import FPU_FLAGS, After, Context, Core, Count, Decoded
from epysim.isa import ALWAYS, FIRST_FPU_CONDITION, ZERO, Op, decode
from epysim.memory_map import SRAM_SIZE, Special

INTEGER_READY = 4 * timing.INTEGER_DISTANCE + 2
LOAD_READY = 4 * timing.LOAD_DISTANCE + 2
FPU_READY = 4 * timing.FPU_DISTANCE
FPU_BIAS = 2
STORE_BIAS = -1


def operands_ready(context: Context, entry: Decoded) -> int:
    ready = context.ready
    operands = max(ready[entry.waits_for[0]], ready[entry.waits_for[1]]) + entry.operand_bias
    data = max(ready[entry.waits_for[2]], ready[entry.waits_for[3]]) + entry.data_bias
    return max(operands, data) >> 2


def predecode_local(core: Core, pc: int) -> None:
    entry = core.decoded[pc >> 1]
    predecode(instruction_word(core, pc), pc, entry)
    last_byte = pc + entry.instruction.size - 1
    core.marks[pc >> 3].decoded = 1
    if last_byte < SRAM_SIZE:
        core.marks[last_byte >> 3].decoded = 1
    else:
        entry.instruction.op = Op.UNKNOWN


def predecode(word: int, pc: int, entry: Decoded) -> None:
    instruction = entry.instruction
    decode(word, instruction)
    op = instruction.op
    moves_pair = (op == Op.LDR or op == Op.STR) and instruction.width == 8
    if moves_pair and instruction.rd & 1:
        instruction.op = Op.UNKNOWN
    on_fpu = Op.FADD <= op <= Op.FABS
    on_integer = op < Op.FADD

    # The destination is waited for too, so that writes land in order. The FPU's own always do.
    entry.waits_for[0] = instruction.rn
    entry.waits_for[1] = instruction.rm
    entry.waits_for[2] = ZERO if on_fpu and op != Op.FMADD and op != Op.FMSUB else instruction.rd
    entry.waits_for[3] = instruction.rd | 1 if moves_pair else ZERO
    reads_status = op == Op.MOVFS and instruction.constant == Special.STATUS
    if reads_status or FIRST_FPU_CONDITION <= instruction.condition < ALWAYS:
        entry.waits_for[3] = FPU_FLAGS
    entry.operand_bias = FPU_BIAS if on_fpu else 0
    entry.data_bias = STORE_BIAS if op == Op.STR else entry.operand_bias

    is_split = pc % timing.FETCH_LINE + instruction.size > timing.FETCH_LINE
    entry.gap[After.FULL] = 1
    entry.gap[After.INTEGER] = 0 if on_fpu else 1
    entry.gap[After.FPU] = 0 if on_integer else 1
    entry.gap[After.BRANCH] = 1 + timing.TAKEN_BRANCH + (timing.SPLIT_TARGET if is_split else 0)
    if on_integer:
        entry.counter, entry.after = Count.INTEGER_INSTRUCTIONS, After.INTEGER
    elif on_fpu:
        entry.counter, entry.after = Count.FPU_INSTRUCTIONS, After.FPU
    else:
        entry.counter, entry.after = Count.CONTROL_INSTRUCTIONS, After.FULL


def bank_conflict(context: Context, pc: int, cycle: int) -> int:
    """Charge a load or store that takes the bank from instruction fetch, and give the stall it causes.

    Fetch reaches `pc` at (fetch_lag + pc) / FETCH_LINE, in cycles. Each conflict puts it one cycle back.
    """
    due = timing.FETCH_LINE * cycle - pc
    context.fetch_lag = max(context.fetch_lag, due - timing.FETCH_AHEAD) + timing.FETCH_LINE
    stall = 1 if context.fetch_lag > due else 0
    context.counts[Count.BANK_STALLS] += stall
    return stall
