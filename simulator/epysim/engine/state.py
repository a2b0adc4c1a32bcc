"""All that a chip remembers, as one block of memory. It starts as zeros, and then each core is reset."""

from ctypes import POINTER
from enum import IntEnum, auto
from typing import Annotated

from epysim.engine.probe_state import LONGEST_SLICE, ProbeState
from epysim.isa import ZERO, DecodedInstruction, Mnemonic
from epysim.memory_map import (
    BANK_SIZE,
    COLUMNS,
    CORES,
    DRAM_SIZE,
    ROWS,
    SPECIAL_COUNT,
    SRAM_SIZE,
    SRAM_WORDS,
    SpecialRegister,
)
from epysim.records import U16, U32, Record, record

NEVER = 1 << 58
WORD = 0xFFFFFFFF

REGISTER_SLOTS = ZERO + 1
CORE_SPECIALS = SpecialRegister.DEBUGCMD + 2
SLOTS = SRAM_SIZE // 2  # The places where an instruction can start.

GRACE = 3  # Loads of a contested dword that go ahead after a write from outside, since their data has come.
PATIENCE = 8  # Loads of it after those that wait their turn.
STEP_CAPACITY = 1 << 16
PACKET_CAPACITY = 1 << 18
LINK_RING = 16
BANKS = SRAM_SIZE // BANK_SIZE
BANK_RING = 1 << 12  # More cycles than the longest slice has.
MESH_PORTS = 5
MESH_SLOTS = 64
TRACE_CAPACITY = 1 << 12


class HostRequest(IntEnum):
    """What the host can ask of the engine."""

    RUN = auto()
    SET_UP = auto()
    RESET_CORE = auto()
    SRAM_WRITTEN = auto()
    READ_REGISTER = auto()
    WRITE_REGISTER = auto()
    FOLLOW_MESSAGES = auto()


class FaultKind(IntEnum):
    NONE = 0
    UNKNOWN_INSTRUCTION = auto()
    UNKNOWN_REGISTER = auto()
    UNSUPPORTED_REGISTER = auto()
    BAD_FETCH = auto()
    BAD_LOAD = auto()
    BAD_STORE = auto()
    MISALIGNED = auto()
    BAD_TESTSET = auto()
    BAD_DMA = auto()
    BAD_DESCRIPTOR = auto()
    FLOODED = auto()


class Count(IntEnum):
    """A core's event counters. The scoreboard tallies the first four."""

    INTEGER_INSTRUCTIONS = 0
    CONTROL_INSTRUCTIONS = auto()
    DUAL_ISSUES = auto()
    REGISTER_STALLS = auto()
    FPU_INSTRUCTIONS = auto()
    NARROW_LOAD_STALLS = auto()
    BANK_STALLS = auto()
    PACKET_STALLS = auto()
    REMOTE_FETCH_STALLS = auto()
    REMOTE_LOAD_STALLS = auto()
    REMOTE_STORE_STALLS = auto()
    IDLE_CYCLES = auto()


COUNTS = len(Count)


class After(IntEnum):
    """What the last instruction means for the issue of the next."""

    FULL = auto()  # Its cycle has no room for another.
    INTEGER = auto()  # An FPU instruction may join it.
    FPU = auto()  # An integer instruction may join it.
    NARROW_LOAD = auto()
    BRANCH = auto()


class Shortcut(IntEnum):
    """What a step can do besides a Mnemonic. Most are common cases that the interpreter handles faster."""

    UNDECODED = 0
    LOAD_WORD = Mnemonic.UNKNOWN + 1  # From rn plus the second operand.
    STORE_WORD = auto()
    LOAD_PAIR = auto()
    STORE_PAIR = auto()
    JUMP = auto()  # B, with no condition.


class Action(IntEnum):
    """What an instruction still has to do that reaches beyond the core's registers and SRAM."""

    NONE = 0
    FETCH = auto()
    INSTRUCTION = auto()
    FPU_EXCEPTION = auto()
    GROWTH = auto()  # A probe has seen the heap or the stack move.


class WaitReason(IntEnum):
    """Why a core that is not asleep issues nothing."""

    NOTHING = 0
    LOAD = auto()
    FETCH = auto()
    LINK = auto()


class Kind(IntEnum):
    """Kinds of packet. The last few are not traffic, but reminders that the engine sends itself."""

    WRITE = auto()
    MESSAGE = auto()  # A write that also interrupts its receiver.
    LOAD = auto()
    TESTSET = auto()
    DMA_READ = auto()  # Its value is the address that the data goes to.
    LAST_READ_0 = auto()  # A DMA read whose arrival ends channel 0's transfer.
    LAST_READ_1 = auto()
    REPLY = auto()
    DMA_STEP = auto()
    DMA_ARRIVED = auto()
    LINK_FREE = auto()


@record
class TimedStep(Record):
    """An instruction, as met with the pipeline in one particular state. See `steps`."""

    cost: int
    following: "TimedStep"
    taken: "TimedStep"
    instruction: DecodedInstruction
    pc: U32
    op: U32  # An Op or a Shortcut.
    in_flight: int
    computed: U32
    sibling: U32  # The index of the next step in the same slot, or 0.


@record
class StepTable(Record):
    """A table of steps. Its size is a multiple of 64 bytes, so that no step straddles a host's cache lines."""

    steps: Annotated[list[TimedStep], STEP_CAPACITY]
    first_step: Annotated[list[U16], SLOTS]
    step_count: int
    padding: Annotated[list[int], 7]


@record
class Context(Record):
    """The part of a core that running ahead can change, apart from SRAM."""

    regs: Annotated[list[U32], REGISTER_SLOTS]
    special: Annotated[list[U32], CORE_SPECIALS]
    counts: Annotated[list[int], COUNTS]
    now: int  # The cycle of the last issue, or the last cycle of the stall that followed it.
    in_flight: int
    computed: int
    fetch_lag: int
    lowest_sp: int
    seen: int  # These three are for a probe. See `probing`.
    doing: int
    change_count: int


@record
class Marks(Record):
    """What is known about one dword of SRAM."""

    read_in: U16  # The number of the last slice that read it.
    written_in: U16
    contested: U16  # Nonzero while others seem to write it just as this core reads it. Loads count it down.
    decoded: U16


@record
class BankUse(Record):
    """Each field is a time, above the bit of the bank that was used then."""

    access: int
    fetch: int


@record
class Overwritten(Record):
    word: U32
    value: U32


@record
class Packet(Record):
    time: int
    serial: int
    address: int
    value: int
    kind: U16
    source: U16
    width: U32


@record
class Channel(Record):
    """A DMA channel's progress, beyond what its registers show."""

    row_length: int
    outer_strides: int
    quarters: int  # The fraction of a cycle that the last item left over.
    transfer: int  # Counts transfers, so that packets meant for an abandoned one are ignored.
    awaits_link: bool


@record
class CoreState(Record):
    context: Context
    code: Annotated[StepTable, POINTER(StepTable)]  # Either its own, or the machine's common code.
    own_code: Annotated[StepTable, POINTER(StepTable)]
    has_common_code: bool
    next_core: "CoreState"  # The cores form a ring.
    number: int
    halted: bool
    is_probed: bool
    probe: Annotated[ProbeState, POINTER(ProbeState)]
    wait: int
    waiting_since: int
    asleep_since: int
    trap: int  # The number of the TRAP that halted the core, or -1.
    trap_is_new: bool
    fault: int
    fault_pc: int
    fault_address: int

    action: int
    action_pc: int
    action_instruction: DecodedInstruction
    action_address: int
    action_value: int
    load_register: int
    load_width: int

    far_pc: int  # The address of the last whole instruction fetched from outside.
    far_instruction: int
    far_cycle: int  # `context.now` at that time. Once it has moved on, the instruction has been used.
    far_controls: int  # The count of control instructions at the last fetch.
    far_address: int  # The address of the last line fetched from outside.
    far_lines: Annotated[list[int], 2]  # The last even line, and the last odd one.
    far_line_count: int  # How many consecutive lines they hold.
    wasted_fetches: int

    timer_end: Annotated[list[int], 2]  # The event count at which each running timer reaches zero.
    deadline: int  # No timer reaches zero before this cycle.

    budget: int  # These three belong to the call of `execute` that is under way.
    trusted_until: int
    pauses_at_branch: bool

    slice: U16
    slice_length: int
    speculating: bool
    reached: int  # The last cycle that this slice has done anything in.
    may_be_spinning: bool
    spin_period: int
    overwritten_count: int
    checkpoint: Context
    lap: Context  # As it was one lap of a spin loop ago.

    noted_banks: int  # These are for `bank_use` and `banks`.
    noted_until: int
    wanted_banks: int  # Those that will be noted after that too.
    banks_taken: int  # By the packets of this cycle.
    earlier_with_packet: int
    busy_cycle: int  # The last in which a packet came,
    busy_banks: int  # and all the banks that were in use then.
    held_cycles: int
    held_at: int  # The last of them.

    channels: Annotated[list[Channel], 2]
    link_head: int
    link_count: int
    link_queue: Annotated[list[Packet], LINK_RING]
    node_special: Annotated[list[U32], SPECIAL_COUNT]  # Those from DMA0CONFIG on.

    sram: Annotated[list[U32], SRAM_WORDS]
    marks: Annotated[list[Marks], SRAM_SIZE // 8]
    overwritten: Annotated[list[Overwritten], 2 * LONGEST_SLICE + 64]
    bank_uses: Annotated[list[BankUse], BANK_RING]


@record
class ELink(Record):
    """The eLink."""

    write: int
    burst_write: int
    read: int
    dma_read: int
    queued: int
    free_at: int
    burst_source: int
    burst_address: int
    last_row: int
    west_goes_next: Annotated[list[bool], ROWS * COLUMNS]


@record
class Issue(Record):
    cycle: int
    core: int
    pc: int
    word: int


@record
class Machine(Record):
    common_code: StepTable
    own_codes: Annotated[list[StepTable], CORES]
    own_code_work: int  # What cores have run from their own code since they last rejoined.
    cycle: int
    limit: int
    needs_host: bool  # A core has faulted or trapped.
    wand_complete: bool
    lockstep: bool
    traced_cores: int
    last_with_packet: int  # The cores that a packet has reached in this cycle form a chain, by number plus 1.
    chaos: int  # The random generator's state, or 0 for an orderly chip.
    turns: Annotated[list[int], CORES]  # The cycle at which each core next needs attention.
    link: ELink
    packet_count: int
    packet_serial: int
    arriving: Packet
    # By network, source and destination: packets on one path never pass each other.
    last_arrival: Annotated[list[int], 2 * (CORES + 1) * (CORES + 1)]
    # By network, router and port: the time slots just ahead that are taken.
    taken_slots: Annotated[list[U32], 2 * CORES * MESH_PORTS * MESH_SLOTS]
    trace_count: int
    trace: Annotated[list[Issue], TRACE_CAPACITY]
    cores: Annotated[list[CoreState], CORES]
    packets: Annotated[list[Packet], PACKET_CAPACITY]
    dram: Annotated[list[int], DRAM_SIZE // 8]
