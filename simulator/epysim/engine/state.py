"""All that a chip remembers, as one block of memory. It starts as zeros, and then each core is reset."""

from ctypes import POINTER
from enum import IntEnum, auto
from typing import Annotated

from epysim.isa import ZERO, DecodedInstruction, Mnemonic
from epysim.memory_map import COLUMNS, CORES, DRAM_SIZE, ROWS, SPECIAL_COUNT, SRAM_SIZE, SpecialRegister
from epysim.records import U8, U16, U32, Record, record

NEVER = 1 << 58
WORD = 0xFFFFFFFF

REGISTER_SLOTS = ZERO + 1
CORE_SPECIALS = SpecialRegister.DEBUGCMD + 2
SRAM_WORDS = SRAM_SIZE // 4
SLOTS = SRAM_SIZE // 2  # The places where an instruction can start.

LONGEST_SLICE = 4000
GRACE = 3  # Loads of a contested dword that go ahead after a write from outside, since their data has come.
PATIENCE = 8  # Loads of it after those that wait their turn.
STEP_CAPACITY = 1 << 16
PACKET_CAPACITY = 1 << 18
LINK_RING = 16
MESH_PORTS = 5
MESH_SLOTS = 64
TRACE_CAPACITY = 1 << 12
LABEL_CAPACITY = 1 << 18
SITE_CAPACITY = 1 << 16
EVENT_CAPACITY = 1 << 17
PARCEL_CAPACITY = 1 << 19  # In dwords.
SPAN_CAPACITY = 1 << 13
PICTURE_CAPACITY = 64
CHANNELS = 4  # Channel 0 is none.
LETTERS = 4  # The values that may be under way on one channel, from one core to another.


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


class EventKind(IntEnum):
    """What a probe logs."""

    SIGNAL = 0  # A store to a signal's address in another core.
    WAKE = auto()  # The end of a wait.
    END = auto()  # The end of a span.
    START = auto()  # The core has set its timer with its pointer at a site.
    STOP = auto()  # And then read it.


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
class Change(Record):
    cycle: int
    doing: int
    flag: int  # The word that says whether the core is waiting.


@record
class Account(Record):
    """What a probe knows of one site."""

    computing: int
    waiting: int
    stalled: int
    growths: int
    next_picture: int  # The count of growths at which another is due.
    largest_growth: int


@record
class EventRecord(Record):
    cycle: int
    kind: int
    core: int
    site: int
    address: int  # A signal's: its offset, plus SRAM_SIZE times the number of the core that it goes to.
    value: int  # A signal's, or the word that held the flag during a wait.
    parcel: int  # The number of a signal's, or 0.

    start: int  # These are of the span so far.
    tag: int
    waiting: int
    peers: int
    written: int

    working: int  # The cycles since the START, each counted once.
    stalled: int
    in_spans: int


@record
class RoleRecord(Record):
    """As `epysim.probe.Role`."""

    sends: U8
    receives: U8
    is_by_rank: bool
    is_signal: bool


@record
class SpanRecord(Record):
    """As `epysim.messages.Span`."""

    start: int
    end: int
    tag: int
    site: int
    count: int
    waiting: int
    peers: int
    written: int
    cause_core: int
    cause_site: int
    targets: int
    sources: int
    sent: Annotated[list[int], CORES]
    received: Annotated[list[int], CORES]
    sent_at: Annotated[list[int], CORES]


@record
class WaitRecord(Record):
    """As `epysim.messages.Wait`."""

    site: int
    cause_core: int
    cause_site: int
    cycles: int


@record
class HopRecord(Record):
    """As `epysim.messages.Hop`."""

    before: int
    core: int
    start: int
    end: int
    working: int
    stalled: int
    in_spans: int
    flight: int


@record
class SignalRecord(Record):
    """A signal's sender, as it was then."""

    hop: HopRecord
    site: int
    woken: int
    cause_core: int
    cause_site: int


@record
class LetterQueue(Record):
    """The values under way to a core, on one channel and from one source."""

    sent: int
    taken: int
    cycles: Annotated[list[int], LETTERS]
    sizes: Annotated[list[int], LETTERS]


@record
class MessageState(Record):
    """What `following` remembers of a core."""

    rank: int
    queues: Annotated[list[LetterQueue], CHANNELS * CORES]
    signals: Annotated[list[SignalRecord], CORES]  # The latest, by the bit that a wait has for their sender.
    signal_trails: Annotated[list[int], CORES]
    trail: int
    hops_made: int
    since: EventRecord  # That at which its trail ends.

    span: SpanRecord  # The rest is of the open span.
    no_span: SpanRecord  # Zeros.
    channel: int  # That of the last value that it sent.
    receiving: int  # A bit for each queue.
    longest_wait: int
    woken: int  # The end of the latest wait, and then its cause.
    cause_core: int
    cause_site: int


@record
class PictureRecord(Record):
    cycle: int
    pointer: int
    worth: int  # When there is no room for another picture, the one with the least gives way.
    sram: Annotated[list[U32], SRAM_WORDS]


@record
class ProbeState(Record):
    pointer_register: int
    flag_word: int
    flag_mask: int
    heap_word: int
    stack_word: int
    page_word: int
    page_bytes: int
    page_frame: int
    awaited_shift: int
    grain: int
    roles: Annotated[list[RoleRecord], SRAM_SIZE]
    value_sizes: Annotated[list[int], 16]

    since: int
    doing: int
    site: int
    started: int
    stopped: int
    last_awake: int
    heap: int
    lowest_stack: int
    fullest_compacted: int  # The heap's highest end, just after it has shrunk.
    flag: int  # As it was during the last wait.
    event_count: int
    events_read: int
    span_count: int
    wait_count: int
    hop_count: int
    parcel_count: int
    parcel_dwords: int
    parcel_start: int  # The part of `mirror` that has been written since the last signal.
    parcel_end: int
    link_cycles: int
    bytes_to: Annotated[list[int], CORES + 1]  # By node.
    bytes_from: Annotated[list[int], CORES + 1]
    picture_count: int
    changes: Annotated[list[Change], 2 * LONGEST_SLICE + 1024]
    labels: Annotated[list[U32], LABEL_CAPACITY]
    accounts: Annotated[list[Account], SITE_CAPACITY]
    present: EventRecord  # Each event is a copy of this.
    events: Annotated[list[EventRecord], EVENT_CAPACITY]
    mirror: Annotated[list[int], SRAM_SIZE // 8]  # What the core has stored in others, by offset.
    parcels: Annotated[list[int], PARCEL_CAPACITY]
    parcel_ends: Annotated[list[int], EVENT_CAPACITY]  # In `parcels`, by number.
    parcel_sizes: Annotated[list[int], EVENT_CAPACITY]  # As the host reckons them.
    messages: MessageState
    spans: Annotated[list[SpanRecord], SPAN_CAPACITY]
    waits: Annotated[list[WaitRecord], EVENT_CAPACITY]
    hops: Annotated[list[HopRecord], EVENT_CAPACITY]
    pictures: Annotated[list[PictureRecord], PICTURE_CAPACITY]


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

    channels: Annotated[list[Channel], 2]
    link_head: int
    link_count: int
    link_queue: Annotated[list[Packet], LINK_RING]
    node_special: Annotated[list[U32], SPECIAL_COUNT]  # Those from DMA0CONFIG on.

    sram: Annotated[list[U32], SRAM_WORDS]
    marks: Annotated[list[Marks], SRAM_SIZE // 8]
    overwritten: Annotated[list[Overwritten], 2 * LONGEST_SLICE + 64]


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
