"""What a probe on a core remembers, for a profile."""

from enum import IntEnum, auto
from typing import Annotated

from epysim.memory_map import CORES, SRAM_SIZE, SRAM_WORDS
from epysim.records import U8, U32, Record, record

LONGEST_SLICE = (
    4000  # The cycles that a core runs in one go. A probe has room for all that it may do in those.
)
LABEL_CAPACITY = 1 << 18
SITE_CAPACITY = 1 << 16
EVENT_CAPACITY = 1 << 17
PARCEL_CAPACITY = 1 << 19  # In dwords.
SPAN_CAPACITY = 1 << 13
PICTURE_CAPACITY = 64
STORE_CAPACITY = 1 << 19
MEETING_BEGINS, MEETING_ENDS = 1, 2  # In the log of stores, in place of an address.
CHANNELS = 4  # Channel 0 is none.
LETTERS = 4  # The values that may be under way on one channel, from one core to another.


class EventKind(IntEnum):
    """What a probe logs."""

    SIGNAL = 0  # A store to a signal's address in another core.
    WAKE = auto()  # The end of a wait.
    END = auto()  # The end of a span.
    START = auto()  # The core has set its timer with its pointer at a site.
    STOP = auto()  # And then read it.


@record
class Change(Record):
    cycle: int
    doing: int
    flag: int  # The word that says whether the core is waiting.
    address: int  # Unless 0, this is no change but a store there.


@record
class StoreRecord(Record):
    cycle: int
    site: int
    address: int


@record
class WindowRecord(Record):
    """As `epysim.probe.Window`."""

    lowest: int
    copies: int
    lines: int
    line_bytes: int
    bases: int
    base_stride: int


@record
class Account(Record):
    """What a probe knows of one site."""

    computing: int
    waiting: int
    stalled: int
    dram_bytes: int  # That it has read and written.
    mesh_bytes: int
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
class ParcelSignal(Record):
    """The signal that follows a parcel."""

    value: int
    sends: bool


@record
class RoleRecord(Record):
    """As `epysim.probe.FieldRole`."""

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
    sending: int  # A bit for each channel and target.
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
    changes: Annotated[list[Change], 4 * LONGEST_SLICE + 1024]
    window: WindowRecord
    store_count: int
    stores: Annotated[list[StoreRecord], STORE_CAPACITY]
    labels: Annotated[list[U32], LABEL_CAPACITY]
    accounts: Annotated[list[Account], SITE_CAPACITY]
    present: EventRecord  # Each event is a copy of this.
    events: Annotated[list[EventRecord], EVENT_CAPACITY]
    mirror: Annotated[list[int], SRAM_SIZE // 8]  # What the core has stored in others, by offset.
    parcels: Annotated[list[int], PARCEL_CAPACITY]
    parcel_ends: Annotated[list[int], EVENT_CAPACITY]  # In `parcels`, by number.
    parcel_signals: Annotated[list[ParcelSignal], EVENT_CAPACITY]
    parcel_sizes: Annotated[list[int], EVENT_CAPACITY]  # As the host reckons them.
    messages: MessageState
    spans: Annotated[list[SpanRecord], SPAN_CAPACITY]
    waits: Annotated[list[WaitRecord], EVENT_CAPACITY]
    hops: Annotated[list[HopRecord], EVENT_CAPACITY]
    pictures: Annotated[list[PictureRecord], PICTURE_CAPACITY]
