"""How the host and the cores talk, and where things lie in their memories.

Each message from the host gets exactly one reply. No flag ever takes another path than its data:

1. The host writes bulk data to the core's inbox in DRAM, and then the message's number to its stamp there.
2. It writes a `COMMAND` to the core's own memory, then the same number to its doorbell, then interrupts it.
3. The core wakes, waits until it reads that number in the stamp, and only then reads the inbox.
4. It writes a `REPLY` and any data to its outbox in DRAM, then the number to its flag there, and sleeps.

Values travel both ways as an image: heap blocks whose addresses count from the image's start, and a root block
that holds the values themselves. The root comes first, or straight after the blocks that all the cores have in common.

What several cores need crosses the link once. Each tells the others where it wants those bytes, fetches its share
of them, writes that to the others, and follows it with a flag. If a core faults first, the host stops the rest.
"""

from enum import IntEnum

from epy.machine.record import Field, Record

CORES = 16
CORE_BYTES = 0x8000
CLOCK_HZ = 600_000_000
# Kept from the heap, so that a small kernel can run on a core that is full of data.
PROGRAM_RESERVE = 4096
HEAP_END = CORE_BYTES - PROGRAM_RESERVE
SPILL_MARGIN = 1024  # data that may spill leaves this much for headers and small values

LOCKS = 8  # for kernels, from 0
ATOMICS_LOCK = LOCKS

ILATST = 0xF042C
HOST_INTERRUPT = 9

# All of this lies in the lower half of the shared DRAM, clear of the part that e-hal wipes.
DRAM = 0x8E000000
STAMPS = DRAM
FLAGS = DRAM + 0x100
ECHOES = DRAM + 0x200  # a word for each core to write and read back, so that its earlier writes have landed
CALL_PLAN_AT = DRAM + 0x300
INBOXES = DRAM + 0x1000
INBOX_BYTES = 3 * CORE_BYTES  # a program, a command's image and an answer's
OUTBOXES = INBOXES + CORES * INBOX_BYTES
MAX_IMAGE_BYTES = 0xFFF8
OUTBOX_BYTES = 0x10100
FAR_HEAPS = OUTBOXES + CORES * OUTBOX_BYTES
FAR_HEAP_BYTES = 0x80000
PAGES = FAR_HEAPS + CORES * FAR_HEAP_BYTES  # bytecode that is too large for a core
PAGES_BYTES = 0x50000
PAGE_BYTES = 1024
RINGS = PAGES + CORES * PAGES_BYTES  # for each core, one for each side of a channel
RING_BYTES = 0x3C00
RING_HEADER_BYTES = 8
# Shared arrays have all that lies above the wiped part.
SHARED_ARRAYS = DRAM + 0x1400000
SHARED_ARRAYS_BYTES = 0xC00000
# A core's buffer for them. A stencil over three rows has seven lines in use as it crosses from one to the next.
BUFFER_LINES = 8
BUFFER_LINE_BYTES = 256
# Machine code runs a loop over them in strips. library/streams.c has the details.
MOST_STREAMS = 12
LONGEST_STRIP = 1 << 15  # iterations
STRIP = Record(
    "StripRecord",
    Field(
        "in_loop", "I", "how many iterations follow the strip's first; no more than that, if it steps oddly"
    ),
    Field("in_strip", "I", "how many of those are in the strip; each stream may lower it"),
)
STREAM = Record(
    "StreamRecord",
    Field("stored", "I", "machine code writes the address of the latest copy that it has stored to; or 0"),
    Field("line", "I", "the buffer's line that it has pinned, or 0"),
    Field("next", "I", "in DRAM: the first item whose store the line does not know of; for reads, the line"),
    Field("stride", "I", "of its stores, in bytes and with a sign"),
    Field("width", "I", "of its stores"),
    Field("run", "I", "how many neighbouring lines it has read in a row"),
)
CALL_PLAN = Record(
    "CallPlan",
    Field("workspace", "I", "the DRAM in which a call under `@epy.jit` may make arrays"),
    Field("workspace_end", "I", "the end of that"),
    Field("largest_local", "I", "the bytes of the largest array that it makes in a core"),
    Field("leaders_code", "I", "from here up, the cores that serve may hold arrays; or 0, for nowhere"),
)


def core_address(core: int, offset: int = 0) -> int:
    """The global address of `offset` in a core. The chip's corner is at row 32, column 8 of the mesh."""
    row, column = divmod(core, 4)
    return (32 + row) << 26 | (8 + column) << 20 | offset


FIRST_CORE_ADDRESS = core_address(0)


class Command(IntEnum):
    LOAD = 0  # a launch's program, without starting it
    LAUNCH = 1
    CHECK = 2  # would STORE succeed?
    STORE = 3  # the image's first block becomes the variable
    FETCH = 4
    FREE = 5
    COLLECT = 6
    RESUME = 7  # the answer to any reply but DONE
    ABANDON = 8  # likewise, but ends the command


class Reply(IntEnum):
    DONE = 1
    FAULT = 2  # the core holds still, so that the host can read its memory
    REQUEST = 3  # an instruction that asks the host
    FILL_FAR = 4  # the image's far items are to be written at the address in `a`


class Collective(IntEnum):
    SYNC = 1
    SUM = 2
    MIN = 3
    MAX = 4
    PROD = 5
    ARRAYS = 8  # plus the operation: the cores agree on a shape
    BCAST = 16  # plus the root
    LISTS = 32  # plus the operation
    TUPLES = 40
    GATHER_ARRAYS = 41
    GATHER_VALUES = 42
    PIECES = 43  # what follows once the cores have agreed
    WRAPPING = 64  # plus the operation


class Delivery(IntEnum):
    """What a sender has written where the answer said."""

    IMAGE = 1
    OTHER = 2  # plus the bytes of its items, shifted


DELIVERY_BYTES_SHIFT = 2
REDUCTIONS = ("sum", "min", "max", "prod")  # from Collective.SUM on


COMMAND = Record(
    "CommandRecord",
    Field("kind", "I", "a Command"),
    Field(
        "variable",
        "I",
        "a resident variable's id; in an answer, 0 or a routine with a handler's address above it",
    ),
    Field("image", "I", "DRAM address of the image, after its common part"),
    Field("image_bytes", "I", "of all of it, or 0 for no image"),
    Field("common", "I", "DRAM address of its first bytes, which the launch record's cores read together"),
    Field("common_bytes", "H", "how many those are"),
    Field("root", "H", "where its root is"),
    Field("far_bytes", "I", "DRAM that the image's far blocks need"),
    Field("core", "I", "the chip's number for this core"),
)

LAUNCH = Record(
    "LaunchRecord",
    Field("program", "I", "DRAM address of the program, or 0 if all the cores have it already"),
    Field("slots", "I", "address of the first slot; the stack grows down from here"),
    Field("code", "I", "end of the slots and start of the program, which reaches to the end of memory"),
    Field("heap_end", "I", "how far the kernel's own data may reach"),
    Field("inputs_end", "I", "and its inputs, so that their first block, which is soon garbage, always fits"),
    Field("machine_code", "I", "where the machine code that follows the program in DRAM may go, or 0"),
    Field("upper_tier", "H", "where the part of it starts that gives way last"),
    Field("machine_code_end", "H", "its end"),
    Field("page_frame", "I", "where a page of bytecode goes"),
    Field("pages", "I", "DRAM address of the first"),
    Field("entry", "I", "address of the first instruction"),
    Field("spill", "I", "unless 0, new lists and arrays go to DRAM rather than leave less than this free"),
    # A STORE to several cores has the rest too.
    Field("number", "I", "the doorbell's `stop` ends the launch that has this number"),
    Field("rank", "I", "this core's place in the group"),
    Field("count", "I", "cores in the group"),
    Field("members", "I", "their global addresses, by rank", CORES),
)

DOORBELL = Record(
    "DoorbellRecord",
    Field("message", "I", "the number of the host's latest message"),
    Field("stop", "I", "the number of a launch to stop"),
)

REPLY = Record(
    "ReplyRecord",
    Field("kind", "I", "a Reply"),
    Field("image_bytes", "I", "size of the image that follows"),
    Field("a", "I", "a fault's first operand; for DONE, the low word of the cycles"),
    Field("b", "I", "its second; for DONE, the times that the timer ran out"),
    Field("fault", "I", "a Fault"),
    # For DONE, this is 0 unless the core has machine code.
    Field("pc", "I", "just past the first word of the current instruction, with the page in its upper half"),
)
TIMER_PERIOD = 0xFFFFFFFF

HEAP = Record(
    "HeapRecord",
    Field("top", "I", "end of the last block"),
    Field("stack", "I", "lowest value that a recursive call has saved"),
    Field("roots_end", "I", "end of the slots"),
    Field("far_top", "I", "end of the items in DRAM"),
    Field("end", "I", "how far blocks may reach, unless the stack is lower"),
    Field("far_start", "I", "start of the items in DRAM"),
    Field("machine_code", "I", "start of the machine code in the free memory, or 0 once it has given way"),
    Field("machine_code_end", "I", "its end, likewise"),
)

# What a core's peers write into it. A group of 16 needs four rounds, and other sizes one more.
COLLECTIVE_ROUNDS = 5
ROUND_BYTES = 16  # of what a core keeps about each
LABEL_SHIFT = 24  # in a round, a tag has its Collective above it
MESH = Record(
    "MeshRecord",
    Field("offers", "Q", "by rank: what is on offer: a scalar, an outline, or an image's size", CORES),
    Field(
        "rounds",
        "Q",
        "what a collective's partners post, two for each as they may be one ahead",
        2 * COLLECTIVE_ROUNDS,
    ),
    Field("answer", "I", "this core's offer is taken: where its bytes are to go"),
    Field("delivered", "I", "a Delivery: what this core has asked for is all there"),
)

# ePython's messages are single values between the chip's own core numbers, and outlast launches.
POST = Record(
    "PostRecord",
    Field("values", "Q", "by sender: a value that has not been taken yet", CORES),
    Field("untaken", "B", "by receiver: 1 while this core's value lies there", CORES),
)

WAIT = Record(
    "WaitRecord",
    Field("pc", "H", "as in a reply, or 0 when the core is not waiting"),
    Field("peers", "H", "a bit for each rank that could end the wait"),
    Field("count", "I", "waits so far, to tell one from the next"),
)


class Side(IntEnum):
    """Of a channel."""

    TAKING = 0
    GIVING = 1


# The host may lend a core one side of a channel: the next values, or room for some, in a ring of equal places in DRAM.
# The ring's first word says how far `steps` may go, and follows the values there. The host reads `steps` to learn what
# has been taken or given. To recall the loan it clears `channel`, and once that has landed, waits for even `steps`.
LOAN = Record(
    "LoanRecord",
    Field("channel", "I", "its bits, or 0"),
    Field("steps", "I", "two for each value, so it is odd while the core may be using the ring"),
    Field("limit", "I", "the ring's first word, as last read"),
    Field("bytes", "I", "of each place"),
    Field("ring", "I", "its address"),
    Field("offset", "I", "of the next place in it"),
)
