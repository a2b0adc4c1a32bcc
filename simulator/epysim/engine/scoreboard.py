"""When an instruction can issue: register dependencies and dual issue.

All that matters of the past is which results are still in the pipeline, and that fits in two integers:

    in_flight   bits 0-2 `After`, bit 3 set when truncating, then the FPU lane and the load lane
    computed    the integer lane

A lane has a 7-bit code for each of the last few cycles, newest first, naming the register written by what
issued then.
"""

from epysim import timing
from epysim.engine.state import After, Context, Count, TimedStep
from epysim.isa import ALWAYS, FIRST_FPU_CONDITION, ZERO, DecodedInstruction, Mnemonic
from epysim.memory_map import Config, SpecialRegister

AFTER = 0b111
TRUNCATING = 1 << 3
CODE_BITS = 7
FIRST_PAIR_CODE = 65  # Code 0 is nothing, and 1-64 are r0-r63.

FPU_LANE_LENGTH = timing.FPU_DISTANCE
LOAD_LANE_LENGTH = timing.LOAD_DISTANCE + timing.FPU_OPERAND_DELAY
INTEGER_LANE_LENGTH = timing.INTEGER_DISTANCE + timing.FPU_OPERAND_DELAY
FPU_LANE = 4
LOAD_LANE = FPU_LANE + CODE_BITS * FPU_LANE_LENGTH

# A step's cost holds its delay above the increments of the first few counters, so that one addition makes
# them all. No count can exceed the cycles in a slice.
TALLY_BITS = 12
TALLIED = 4
TIME_SHIFT = TALLIED * TALLY_BITS
ONE_CYCLE = 1 << TIME_SHIFT


def schedule(step: TimedStep) -> tuple[int, int]:
    """Work out a step's cost, and give the state that it leaves if it does not branch."""
    instruction, in_flight, computed = step.instruction, step.in_flight, step.computed
    op = instruction.op
    on_integer = op < Mnemonic.FADD
    on_fpu = Mnemonic.FADD <= op <= Mnemonic.FABS
    after = in_flight & AFTER
    earliest = 1
    if after == After.BRANCH:
        is_split = step.pc % timing.FETCH_LINE + instruction.size > timing.FETCH_LINE
        earliest += timing.TAKEN_BRANCH + (timing.SPLIT_TARGET if is_split else 0)
    elif after == After.NARROW_LOAD:
        earliest += timing.NARROW_LOAD
    elif (after == After.INTEGER and on_fpu) or (after == After.FPU and on_integer):
        earliest = 0
    delay = max(earliest, _operand_delay(instruction, on_fpu, in_flight, computed))

    fpu = _aged(in_flight >> FPU_LANE, FPU_LANE_LENGTH, delay)
    loads = _aged(in_flight >> LOAD_LANE, LOAD_LANE_LENGTH, delay)
    integers = _aged(computed, INTEGER_LANE_LENGTH, delay)
    if on_fpu:
        # A truncated result is ready a cycle sooner. Only as the mode changes can its place be taken.
        age = 1 if in_flight & TRUNCATING else 0
        fpu = fpu & ~(127 << CODE_BITS * age) | (instruction.rd + 1) << CODE_BITS * age
    elif op == Mnemonic.LDR or op == Mnemonic.TESTSET:
        loads |= FIRST_PAIR_CODE + instruction.rd // 2 if moves_pair(instruction) else instruction.rd + 1
    elif (on_integer and op != Mnemonic.STR) or op == Mnemonic.MOVFS:
        integers |= instruction.rd + 1
    if instruction.post_modify:
        integers |= instruction.rn + 1
    if op == Mnemonic.LDR and instruction.width < 4:
        after = After.NARROW_LOAD
    elif delay == 0 or not (on_integer or on_fpu):
        after = After.FULL
    else:
        after = After.FPU if on_fpu else After.INTEGER

    step.cost = (
        delay << TIME_SHIFT
        | int(on_integer) << TALLY_BITS * Count.INTEGER_INSTRUCTIONS
        | int(op > Mnemonic.FABS) << TALLY_BITS * Count.CONTROL_INSTRUCTIONS
        | int(delay == 0) << TALLY_BITS * Count.DUAL_ISSUES
        | (delay - earliest) << TALLY_BITS * Count.REGISTER_STALLS
    )
    return after | in_flight & TRUNCATING | fpu << FPU_LANE | loads << LOAD_LANE, integers


def add_tally(context: Context, tally: int) -> None:
    for counter in range(TALLIED):
        context.counts[counter] += tally >> TALLY_BITS * counter & ((1 << TALLY_BITS) - 1)


def moves_pair(instruction: DecodedInstruction) -> bool:
    return (instruction.op == Mnemonic.LDR or instruction.op == Mnemonic.STR) and instruction.width == 8


def _aged(lane: int, length: int, cycles: int) -> int:
    return lane << CODE_BITS * cycles & ((1 << CODE_BITS * length) - 1) if cycles < length else 0


def _bit(register: int) -> int:
    return 0 if register == ZERO else 1 << register


def _operand_delay(instruction: DecodedInstruction, on_fpu: bool, in_flight: int, computed: int) -> int:
    """The cycles from the last issue until this instruction's registers are ready."""
    op = instruction.op
    operands = _bit(instruction.rn) | _bit(instruction.rm)
    # The destination is waited for too, so that writes land in order. The FPU's own always do.
    data = _bit(instruction.rd) * (3 if moves_pair(instruction) else 1)
    if on_fpu and op != Mnemonic.FMADD and op != Mnemonic.FMSUB:
        data = 0
    slower = timing.FPU_OPERAND_DELAY if on_fpu else 0
    sooner = timing.STORE_DATA_ADVANCE if op == Mnemonic.STR else 0
    fpu = in_flight >> FPU_LANE
    delay = max(
        _wait(fpu, timing.FPU_DISTANCE, operands),
        _wait(fpu, timing.FPU_DISTANCE - sooner, data),
        _wait(in_flight >> LOAD_LANE, timing.LOAD_DISTANCE + slower, operands | data),
        _wait(computed, timing.INTEGER_DISTANCE + slower, operands | data),
    )
    reads_status = op == Mnemonic.MOVFS and instruction.constant == SpecialRegister.STATUS
    if reads_status or FIRST_FPU_CONDITION <= instruction.condition < ALWAYS:
        return max(delay, _wait(fpu, timing.FPU_DISTANCE, -1))
    return delay


def _wait(lane: int, distance: int, registers: int) -> int:
    """The cycles until `distance` has passed since a lane last wrote any of a set of registers."""
    for age in range(distance):
        code = lane >> CODE_BITS * age & 127
        if code and registers & (
            1 << code - 1 if code < FIRST_PAIR_CODE else 3 << 2 * (code - FIRST_PAIR_CODE)
        ):
            return distance - age
    return 0


def after_branch(in_flight: int) -> int:
    """A taken branch lasts long enough for every result to arrive."""
    return in_flight & TRUNCATING | After.BRANCH


def with_rounding(in_flight: int, config: int) -> int:
    return in_flight & ~TRUNCATING | (TRUNCATING if config & Config.TRUNCATE else 0)


def bank_conflict(context: Context, pc: int, cycle: int) -> int:
    """Charge a load or store that takes the bank from instruction fetch, and give the stall it causes.

    Fetch reaches `pc` at (fetch_lag + pc) / FETCH_LINE, in cycles. Each conflict puts it one cycle back.
    """
    due = timing.FETCH_LINE * cycle - pc
    context.fetch_lag = max(context.fetch_lag, due - timing.FETCH_AHEAD) + timing.FETCH_LINE
    if context.fetch_lag <= due:
        return 0
    context.counts[Count.BANK_STALLS] += 1
    return 1
