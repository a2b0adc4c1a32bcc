"""The engine's side of a probe, which `epysim.probe` describes.

While a core runs ahead it only lists the changes in what it is doing. The list's length is part of its context, so
undoing a slice undoes them. They are booked at its next turn, when they are certain.
"""

from epysim.engine.hints import apart, inlined, rarely
from epysim.engine.issue import cycle_at, leave
from epysim.engine.probe_state import (
    EVENT_CAPACITY,
    LABEL_CAPACITY,
    MEETING_BEGINS,
    MEETING_ENDS,
    PARCEL_CAPACITY,
    PICTURE_CAPACITY,
    SITE_CAPACITY,
    STORE_CAPACITY,
    EventKind,
    ProbeState,
)
from epysim.engine.sram import insert
from epysim.engine.state import SLOTS, Action, CoreState, TimedStep, WaitReason
from epysim.isa import LR, DecodedInstruction, Mnemonic
from epysim.memory_map import (
    CORES,
    DRAM_NODE,
    NODE_SIZE,
    SRAM_SIZE,
    SRAM_WORDS,
    Config,
    SpecialRegister,
    node_of,
)
from epysim.records import copy_record

# A label holds a site, a tag and any flags but WAITING. What a core is doing is a label and that flag.
SITE = SITE_CAPACITY - 1
TAG_SHIFT = 16
TAG = 0xFF << TAG_SHIFT
MACHINE_CODE = 1 << 24
STALLING = 1 << 25
ODD = 1 << 26  # Tells a tagged instruction from its neighbour.
WAITING = 1 << 27
MEETING = 1 << 28
COPYING = 1 << 29
WHICH_SPAN = TAG | ODD | MEETING

THINNING = 16  # A site's growths are pictured at gaps of this fraction of their count.


@inlined
def watch(core: CoreState, step: TimedStep, next_pc: int, due: int) -> None:
    """Called after each instruction."""
    probe = core.probe
    seen = probe.labels[next_pc >> 1 & SLOTS - 1]
    if core.sram[probe.flag_word] & probe.flag_mask:
        seen |= WAITING
    dispatches = step.op == Mnemonic.JR and step.instruction.rn != LR
    if dispatches or rarely(seen != core.context.seen):
        _notice(core, step, seen, dispatches, due)


@inlined
def _notice(core: CoreState, step: TimedStep, seen: int, dispatches: bool, due: int) -> None:
    context, probe = core.context, core.probe
    was_in_machine_code = context.seen & MACHINE_CODE != 0
    context.seen = doing = seen
    if seen & MACHINE_CODE:
        dispatches = dispatches or not was_in_machine_code
    elif dispatches or (was_in_machine_code and not context.special[SpecialRegister.IPEND]):
        doing |= _pointed_at(core)
    else:
        doing |= context.doing & (SITE | WHICH_SPAN)
    if doing != context.doing:
        change = probe.changes[context.change_count]
        context.change_count += 1
        context.doing = change.doing = doing
        change.cycle, change.flag, change.address = cycle_at(context, due), core.sram[probe.flag_word], 0
    has_grown = core.sram[probe.heap_word] != probe.heap or core.sram[probe.stack_word] < probe.lowest_stack
    if rarely(has_grown and dispatches and probe.site != 0 and core.action == Action.NONE):
        leave(core, step, Action.GROWTH)


@inlined
def watch_store(core: CoreState, address: int, width: int, due: int) -> None:
    context, window = core.context, core.probe.window
    if window.lowest == 0 or context.doing & (MEETING | COPYING) != 0:
        return
    offset = address - window.copies
    if 0 <= offset < window.lines * window.line_bytes:
        base = core.sram[window.bases + offset // window.line_bytes * window.base_stride >> 2]
        address = base + offset % window.line_bytes
    if address >= window.lowest:
        for word in range(1 + width // 8):
            change = core.probe.changes[context.change_count]
            context.change_count += 1
            change.cycle, change.address = cycle_at(context, due), address + 4 * word


@inlined
def _log_store(probe: ProbeState, address: int, now: int) -> None:
    if probe.store_count < STORE_CAPACITY:
        store = probe.stores[probe.store_count]
        store.cycle, store.site, store.address = now, probe.site, address
    probe.store_count += 1


@inlined
def _pointed_at(core: CoreState) -> int:
    """The label of the bytecode just before the pointer."""
    probe = core.probe
    address = core.context.regs[probe.pointer_register] - 2
    if rarely(address >= probe.page_frame):
        address += SRAM_SIZE - probe.page_frame + core.sram[probe.page_word] * probe.page_bytes
    return probe.labels[address >> 1 & LABEL_CAPACITY - 1] & (SITE | WHICH_SPAN)


@apart
def book_changes(core: CoreState) -> None:
    probe = core.probe
    for index in range(core.context.change_count):
        change = probe.changes[index]
        if change.address:
            _log_store(probe, change.address, change.cycle)
            continue
        charge(core, change.cycle)
        if probe.site:
            _begin(probe, change.doing, change.cycle)
            probe.flag = change.flag
    core.context.change_count = 0


@inlined
def charge(core: CoreState, now: int) -> None:
    """Book the cycles up to `now`. This must come before any change to the core's wait or its timer."""
    if not core.is_probed:
        return
    probe = core.probe
    cycles, probe.since = now - probe.since, now
    if not core.context.special[SpecialRegister.CONFIG] & Config.TIMER_EVENTS:
        return
    probe.last_awake = now
    account, present = probe.accounts[probe.site], probe.present
    if core.wait != WaitReason.NOTHING or probe.doing & STALLING:
        account.stalled += cycles
        present.stalled += cycles
        return
    if probe.doing & WAITING:
        account.waiting += cycles
        present.waiting += cycles
    else:
        account.computing += cycles
    if probe.doing & TAG:
        present.in_spans += cycles
    else:
        present.working += cycles


@inlined
def _begin(probe: ProbeState, doing: int, now: int) -> None:
    if rarely(probe.doing & ~doing & WAITING != 0):
        probe.present.value = probe.flag
        _log(probe, EventKind.WAKE, now)
    if rarely((doing ^ probe.doing) & WHICH_SPAN != 0):
        if probe.window.lowest != 0 and (doing ^ probe.doing) & MEETING != 0:
            _log_store(probe, MEETING_BEGINS if doing & MEETING else MEETING_ENDS, now)
        if probe.doing & TAG:
            _log(probe, EventKind.END, now)
        present = probe.present
        present.start, present.tag = now, (doing & TAG) >> TAG_SHIFT
        present.waiting = present.peers = present.written = 0
    if doing & SITE:
        probe.site = doing & SITE
    probe.doing = doing


@apart
def _log(probe: ProbeState, kind: int, now: int) -> None:
    present = probe.present
    present.cycle, present.kind, present.site = now, kind, probe.site
    if probe.event_count < EVENT_CAPACITY:
        copy_record(probe.events[probe.event_count], present)
    probe.event_count += 1


@apart
def note_store(core: CoreState, address: int, width: int, value: int, now: int) -> None:
    probe, present, offset = core.probe, core.probe.present, address % NODE_SIZE
    if not probe.site or not 0 <= node_of(address) < CORES or offset >= SRAM_SIZE:
        return
    present.peers |= 1 << node_of(address)
    present.written += width
    if not probe.roles[offset].is_signal:
        dword = offset >> 3
        probe.mirror[dword] = insert(probe.mirror[dword], offset & 7, width, value)
        probe.parcel_start = min(probe.parcel_start, dword) if probe.parcel_end else dword
        probe.parcel_end = max(probe.parcel_end, dword + 1)
        return
    present.address, present.value = node_of(address) * SRAM_SIZE + offset, value
    role = probe.roles[offset]
    only_receives = role.receives != 0 and role.sends == 0
    present.parcel = _wrap_parcel(probe) if probe.parcel_end and not only_receives else 0
    signal = probe.parcel_signals[present.parcel]
    signal.value, signal.sends = value, role.sends != 0
    charge(core, max(now, probe.since))
    if probe.doing & TAG:
        _log(probe, EventKind.SIGNAL, now)


def _wrap_parcel(probe: ProbeState) -> int:
    """Keeps what has been written to the mirror, and gives its number."""
    for dword in range(probe.parcel_start, probe.parcel_end):
        probe.parcels[probe.parcel_dwords % PARCEL_CAPACITY] = probe.mirror[dword]
        probe.parcel_dwords += 1
    probe.parcel_end = 0
    probe.parcel_count = (probe.parcel_count + 1) % EVENT_CAPACITY
    probe.parcel_ends[probe.parcel_count] = probe.parcel_dwords
    return probe.parcel_count


@apart
def note_packet(core: CoreState, is_read: bool, address: int, width: int) -> None:
    account = core.probe.accounts[core.probe.site]
    if node_of(address) == DRAM_NODE:
        account.dram_bytes += width
    else:
        account.mesh_bytes += width
    if is_read:
        core.probe.bytes_from[node_of(address)] += width
    else:
        core.probe.bytes_to[node_of(address)] += width


@apart
def note_special(core: CoreState, instruction: DecodedInstruction, now: int) -> None:
    """Called before the core moves to or from a special register."""
    probe = core.probe
    charge(core, now)
    if instruction.constant != SpecialRegister.CTIMER0 or (probe.site and core.action_pc >= probe.page_frame):
        return  # Routines lie above the bytecode, and only look at the timer.
    if instruction.op == Mnemonic.MOVTS:
        if probe.site:
            return  # The timer has run out, and is only being wound up.
        probe.started = now
        probe.lowest_stack = core.sram[probe.stack_word]
        core.context.doing = _pointed_at(core) & SITE
        _begin(probe, core.context.doing, now)
        probe.present.working = probe.present.stalled = probe.present.in_spans = 0
        if probe.site:
            _log(probe, EventKind.START, now)
    else:
        _begin(probe, 0, now)
        if probe.site:
            _log(probe, EventKind.STOP, now)
        _take_picture(core, SRAM_SIZE, now)
        probe.site, probe.stopped = 0, now


@apart
def note_growth(core: CoreState, now: int) -> None:
    """Takes a picture if one is due, or if a record has been set."""
    probe = core.probe
    account = probe.accounts[probe.site]
    heap, stack = core.sram[probe.heap_word], core.sram[probe.stack_word]
    growth = heap - probe.heap
    account.growths += growth != 0
    if stack < probe.lowest_stack:
        _take_picture(core, SRAM_SIZE - stack, now)
    elif growth < 0 and heap > probe.fullest_compacted:
        probe.fullest_compacted = heap
        _take_picture(core, heap, now)
    elif growth > account.largest_growth or account.growths >= account.next_picture:
        account.next_picture = account.growths + account.growths // THINNING + 1
        _take_picture(core, growth, now)
    account.largest_growth = max(account.largest_growth, growth)
    probe.heap, probe.lowest_stack = heap, min(stack, probe.lowest_stack)


def _take_picture(core: CoreState, worth: int, now: int) -> None:
    probe = core.probe
    if probe.picture_count < PICTURE_CAPACITY:
        picture = probe.pictures[probe.picture_count]
        probe.picture_count += 1
    else:
        picture = probe.pictures[0]
        for index in range(PICTURE_CAPACITY):
            other = probe.pictures[index]
            if other.worth < picture.worth or (other.worth == picture.worth and other.cycle < picture.cycle):
                picture = other
    picture.cycle, picture.worth = now, worth
    picture.pointer = core.context.regs[probe.pointer_register]
    for word in range(SRAM_WORDS):
        picture.sram[word] = core.sram[word]
