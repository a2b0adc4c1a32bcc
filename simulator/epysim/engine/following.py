"""Follows the messages of a group of probed cores, as `epysim.messages` describes.

A core's events are logged when they are booked, which may be after another core's later ones. So they are read
between runs, in order of time.
"""

from epysim.engine.hints import apart
from epysim.engine.probe_state import (
    CHANNELS,
    LETTERS,
    SPAN_CAPACITY,
    EventKind,
    EventRecord,
    HopRecord,
    MessageState,
    ProbeState,
    SignalRecord,
    SpanRecord,
)
from epysim.engine.state import NEVER, Machine
from epysim.memory_map import CORES, SRAM_SIZE
from epysim.records import copy_record

LONGEST_FLIGHT = 10_000  # Of a signal, in cycles, even under chaos.
RECENT_WAITS = 32  # A wait is added to one of so many before it, if they are alike.


@apart
def follow_messages(machine: Machine, group: int) -> None:
    """`group` has a bit for each core."""
    while True:
        first = NEVER * CORES
        for number in range(CORES):
            if group >> number & 1:
                probe = machine.cores[number].probe
                if probe.events_read < probe.event_count:
                    first = min(first, probe.events[probe.events_read].cycle * CORES + number)
        if first == NEVER * CORES:
            return
        probe = machine.cores[first % CORES].probe
        event = probe.events[probe.events_read]
        probe.events_read += 1
        if event.kind == EventKind.SIGNAL:
            _signal(machine, group, probe, event)
        elif event.kind == EventKind.WAKE:
            _wake(probe, event)
        elif event.kind == EventKind.END:
            _end(probe, event)
        elif event.kind == EventKind.START:
            copy_record(probe.messages.since, event)
        else:
            _describe_hop(probe.hops[probe.hop_count], probe.messages, event)
            _take_hop(probe, event)


def _queue(channel: int, source: int) -> int:
    return channel * CORES + source


def _signal(machine: Machine, group: int, probe: ProbeState, event: EventRecord) -> None:
    own, span = probe.messages, probe.messages.span
    target, role = event.address // SRAM_SIZE, probe.roles[event.address % SRAM_SIZE]
    size = probe.parcel_sizes[event.parcel] if event.parcel else 0
    if role.sends:
        size += probe.value_sizes[event.value >> 32 & 0xF]
        span.targets |= 1 << target
        own.channel = role.sends
    span.sent[target] += size
    if role.receives:
        own.receiving |= 1 << _queue(role.receives, target)
    if not group >> target & 1:
        return
    other = machine.cores[target].probe.messages
    queue = other.queues[_queue(own.channel, event.core)]
    if role.sends and not own.sending >> _queue(role.sends, target) & 1:
        own.sending |= 1 << _queue(role.sends, target)
        queue.cycles[queue.sent % LETTERS], queue.sizes[queue.sent % LETTERS] = event.cycle, 0
        queue.sent += 1
    queue.sizes[(queue.sent - 1) % LETTERS] += size
    bit = own.rank if role.is_by_rank else event.core
    signal = other.signals[bit]
    signal.site, signal.woken = event.site, own.woken
    signal.cause_core, signal.cause_site = own.cause_core, own.cause_site
    _describe_hop(signal.hop, own, event)
    other.signal_trails[bit] = own.trail


def _describe_hop(hop: HopRecord, own: MessageState, event: EventRecord) -> None:
    hop.before, hop.core, hop.start, hop.end = own.trail, event.core, own.since.cycle, event.cycle
    hop.working, hop.stalled = event.working - own.since.working, event.stalled - own.since.stalled
    hop.in_spans, hop.flight = event.in_spans - own.since.in_spans, 0


def _take_hop(probe: ProbeState, event: EventRecord) -> None:
    """Makes the hop that has just been written the end of this core's trail."""
    probe.hop_count += 1
    probe.messages.hops_made += 1
    probe.messages.trail = probe.messages.hops_made * CORES + event.core
    copy_record(probe.messages.since, event)


def _wake(probe: ProbeState, event: EventRecord) -> None:
    own = probe.messages
    cycles, own.span.waiting = event.waiting - own.span.waiting, event.waiting
    start, latest, found = event.cycle - cycles, 0, 0
    for bit in range(CORES):
        if event.value >> probe.awaited_shift + bit & 1 and own.signals[bit].hop.end > latest:
            latest, found = own.signals[bit].hop.end, bit
    own.woken, own.cause_core, own.cause_site = event.cycle, 0, 0
    if latest and event.cycle - max(latest, start) < LONGEST_FLIGHT:
        _blame(own, own.signals[found], event.core, start + cycles // 2)
        if latest > start:  # or else the core only looked, and found the signal there
            copy_record(probe.hops[probe.hop_count], own.signals[found].hop)
            probe.hops[probe.hop_count].flight = event.cycle - latest
            _take_hop(probe, event)
    if cycles > own.longest_wait:
        own.longest_wait, own.span.cause_core, own.span.cause_site = cycles, own.cause_core, own.cause_site
    _count_wait(probe, event.site, cycles)


def _blame(own: MessageState, signal: SignalRecord, core: int, halfway: int) -> None:
    """A sender that was itself held up for most of this wait only passes the delay on."""
    if signal.woken > halfway and signal.cause_site and signal.cause_core != core:
        own.cause_core, own.cause_site = signal.cause_core, signal.cause_site
    else:
        own.cause_core, own.cause_site = signal.hop.core, signal.site


def _count_wait(probe: ProbeState, site: int, cycles: int) -> None:
    own = probe.messages
    for index in range(max(probe.wait_count - RECENT_WAITS, 0), probe.wait_count):
        wait = probe.waits[index]
        if wait.site == site and wait.cause_core == own.cause_core and wait.cause_site == own.cause_site:
            wait.cycles += cycles
            return
    wait = probe.waits[probe.wait_count]
    wait.site, wait.cause_core, wait.cause_site, wait.cycles = site, own.cause_core, own.cause_site, cycles
    probe.wait_count += 1


def _end(probe: ProbeState, event: EventRecord) -> None:
    own, span = probe.messages, probe.messages.span
    span.start, span.end, span.tag, span.site, span.count = event.start, event.cycle, event.tag, event.site, 1
    span.waiting, span.peers, span.written = event.waiting, event.peers, event.written
    for index in range(CHANNELS * CORES):
        queue, source = own.queues[index], index % CORES
        if (
            own.receiving >> index & 1 and queue.taken < queue.sent
        ):  # or it never came, or came in an earlier launch
            span.sources |= 1 << source
            span.received[source] += queue.sizes[queue.taken % LETTERS]
            span.sent_at[source] = max(span.sent_at[source], queue.cycles[queue.taken % LETTERS])
            queue.taken += 1
    last = probe.spans[max(probe.span_count - 1, 0)]
    if probe.span_count == 0 or (span.end - last.start > probe.grain and probe.span_count < SPAN_CAPACITY):
        copy_record(probe.spans[probe.span_count], span)
        probe.span_count += 1
    else:
        _join(last, span)
    copy_record(span, own.no_span)
    own.sending = own.receiving = own.longest_wait = own.woken = 0


def _join(last: SpanRecord, span: SpanRecord) -> None:
    last.end = span.end
    last.tag = span.tag if span.tag == last.tag else 0
    last.site = span.site if span.site == last.site else 0
    if span.cause_core != last.cause_core or span.cause_site != last.cause_site:
        last.cause_site = 0
    last.count += 1
    last.waiting += span.waiting
    last.peers |= span.peers
    last.written += span.written
    last.targets |= span.targets
    last.sources |= span.sources
    for core in range(CORES):
        last.sent[core] += span.sent[core]
        last.received[core] += span.received[core]
        last.sent_at[core] = max(last.sent_at[core], span.sent_at[core])
