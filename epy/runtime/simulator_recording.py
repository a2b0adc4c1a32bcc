"""What profiles learn of one command on the simulator, whose probes see every cycle."""

import contextlib
import dataclasses
import os
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from epy.backends.simulated import InterpreterLayout, Labels, Picture, SimulatedChip
from epy.compiler.bytecode.program import Instruction
from epy.compiler.native.codegen.writer import PC
from epy.errors import ChipFailure
from epy.firmware import Firmware
from epy.firmware.linker import Linked
from epy.firmware.paging import size_of
from epy.machine.opcodes import OPCODES, Effect
from epy.machine.protocol import CORE_BYTES, HEAP, PAGE_BYTES, WAIT
from epy.profiling.limits import Effort
from epy.profiling.lines import LineSite, LineSites
from epy.profiling.occupancy import Occupancy
from epy.profiling.tally import Tally
from epy.profiling.timeline import SEVERAL, Activity, Stretch
from epy.profiling.traffic import Traffic
from epy.runtime.chip_recording import ChipRecording
from epy.runtime.mailbox import HostMessage, Mailbox, Received
from epy.runtime.message_recording import VALUE_SIZES, cause, exchange, parcel_size, signal_roles
from epy.runtime.occupancy import occupancy
from epy.runtime.path_recording import Trails
from epy.runtime.snapshot import Snapshot

_TAGS = [SEVERAL, *dict.fromkeys(opcode.shown_as for opcode in OPCODES.values() if opcode.shown_as)]


class _Labelled(NamedTuple):
    layout: InterpreterLayout
    labels: Labels
    sites: LineSites
    places: list[str]  # by site


_programs: weakref.WeakKeyDictionary[Linked | Firmware, _Labelled] = weakref.WeakKeyDictionary()


def _layout(firmware: Firmware) -> InterpreterLayout:
    at = firmware.addresses
    heap, stack = (at["heap"] + HEAP.offsets[field] for field in ("top", "stack"))
    return InterpreterLayout(
        PC,
        at["waiting"] + WAIT.offsets["pc"],
        heap,
        stack,
        at["current_page"],
        PAGE_BYTES,
        8 * WAIT.offsets["peers"],
        signal_roles(firmware),
        VALUE_SIZES,
    )


def labelled(firmware: Firmware, linked: Linked | None, name: str) -> _Labelled:
    program = linked or firmware
    if program not in _programs:
        _programs[program] = _labelled(firmware, linked, name)
    return _programs[program]


def _labelled(firmware: Firmware, linked: Linked | None, name: str) -> _Labelled:
    """Each line is a site. epy's own functions have none, so their cycles go to the line that called them."""
    layout = _layout(firmware)
    labels = Labels(layout, linked.page_frame if linked else CORE_BYTES)
    labels.stalling(firmware.addresses["read_dram"], firmware.sizes["read_dram"])
    if not linked:
        return _Labelled(layout, labels, LineSites([]), [])
    for routine, address in linked.places.items():
        if routine.name in ("await_transfer", "free_transfer"):
            labels.stalling(address, len(routine.data))
        if routine.name in ("write_back", "make_readable"):
            labels.copying(address, len(routine.data))
    steps = linked.program.instructions
    numbers: dict[LineSite, int] = {}
    outermost = {steps[0].frame, *(step.frame for step in steps if step.opcode.name == "await_task")}

    def site(step: Instruction) -> int:
        is_launch = step.frame in outermost
        if step.frame.hidden and not is_launch:
            return 0
        line = LineSite(step.place.source, step.place.lineno, name if is_launch else step.frame.name)
        return numbers.setdefault(line, len(numbers) + 1)

    labels.bytecode(linked.addresses[0] - 2, 2, site(steps[0]))  # for the moment before the first dispatch
    for step, address in zip(steps, linked.addresses, strict=False):
        tag = _TAGS.index(step.opcode.shown_as or SEVERAL)
        meets = Effect.COMMUNICATES in step.opcode.effects
        labels.bytecode(address & 0xFFFF, size_of(step), site(step), tag, address >> 16, meets)
    for address, step in linked.machine_code.items():
        labels.machine_code(address, 0 if step.frame.hidden else site(step))
    places = [SEVERAL, *(f"{os.path.basename(line.source.filename)}:{line.lineno}" for line in numbers)]
    return _Labelled(layout, labels, LineSites(list(numbers)), places)


class SimulatorRecording(ChipRecording):
    def __init__(
        self,
        tallies: Sequence[Tally],
        mailbox: Mailbox,
        messages: Mapping[int, HostMessage],
        subject: tuple[str, str],
        names: dict[int, str],
    ) -> None:
        assert isinstance(mailbox.backend, SimulatedChip)
        self._backend = mailbox.backend
        super().__init__(tallies, mailbox, messages, subject, names)
        layout, labels, self._sites, self._places = labelled(mailbox.firmware, self._linked, self._name)
        self._latest: dict[int, Occupancy] = {}
        self._probes = {core: self._backend.probe(core, layout) for core in messages}
        for probe in self._probes.values():
            probe.start(labels, self._start)
        group = next(iter(messages.values())).group
        self._log = self._backend.chip.message_log(group.cores if group and self._linked else [], parcel_size)
        self._trails = Trails(self._log, self._start)
        if self._linked and self._linked.beyond_reserve:
            self._show_code_arriving(self._linked.size)

    def _show_code_arriving(self, size: int) -> None:
        """Shows the code in memory at once, since a kernel that allocates nothing has no picture until its end."""
        for tally, offset in self._tallies:
            with tally.lock:
                for core in (tally.cores[core] for core in self._probes):
                    if core.samples.items and size - (last := core.samples.items[-1].last).code <= last.free:
                        core.add_sample(self._start + offset, dataclasses.replace(last, code=size))

    def _clock(self) -> tuple[object, int]:
        return self._backend.chip, self._backend.cycle()

    def note(self, replies: Sequence[Received], messages: Mapping[int, HostMessage]) -> None:
        super().note(replies, messages)
        if self._linked:
            self._add_messages()
        for core, probe in self._probes.items():
            if pictures := probe.take_pictures():
                self._add_pictures(core, pictures)

    def _add_messages(self) -> None:
        log, places = self._log, self._places
        log.update(
            {core: min(tally.cores[core].grain for tally, _ in self._tallies) for core in self._probes}
        )
        self._trails.update()
        for core in self._probes:
            spans, waits = log.spans(core), log.waits(core)
            for tally, offset in self._tallies:
                with tally.lock:
                    for span in spans:
                        tally.cores[core].add_exchange(exchange(span, _TAGS[span.tag], places, offset))
                    for site, cause_core, cause_site, cycles in waits:
                        tally.cores[core].add_wait(
                            places[site], cause(cause_core, cause_site, places), cycles
                        )

    def _add_pictures(self, core: int, pictures: list[Picture]) -> None:
        """Adds pictures of a core's memory. Only the fullest and the last are worth keeping."""
        fullest: tuple[int, Occupancy] | None = None
        last = None
        for cycle, pointer, memory in reversed(pictures):
            snapshot = Snapshot(self._mailbox, core, memory)
            if fullest and snapshot.data_and_garbage <= fullest[1].data:
                continue
            with contextlib.suppress(ChipFailure):  # a picture taken amid an instruction need not make sense
                sample = cycle, occupancy(snapshot, self._names, self._linked, pointer)
                last = last or sample
                fullest = sample if fullest is None or sample[1].data > fullest[1].data else fullest
        if fullest and last:
            for sample in [last] if fullest is last else [fullest, last]:
                self._add_sample(core, *sample)
            self._latest[core] = last[1]

    def _activity(self, core: int, offset: int, now: int, cycles: int) -> Activity:
        activity, probe = super()._activity(core, offset, now, cycles), self._probes[core]
        started, stopped, last_awake = probe.times
        counted = probe.cycles()
        activity.end = max(last_awake, stopped) + offset
        activity.transfer = int(counted[0].sum())
        if self._linked:
            _, activity.waiting, activity.dram = counted[1:].sum(0).tolist()
            activity.kernel = started + offset, stopped + offset
        return activity

    def _traffic(self, core: int) -> Traffic:
        written, read, link_cycles = self._probes[core].traffic
        moved = Counter({(core, node): size for node, size in enumerate(written) if size})
        moved.update({(node, core): size for node, size in enumerate(read) if size})
        return Traffic(moved, link_cycles)

    def _add_traffic(self) -> Traffic:
        """Adds each core's own, and gives the sum."""
        total = Traffic()
        for core in self._probes:
            total.add(traffic := self._traffic(core))
            for tally, _ in self._tallies:
                with tally.lock:
                    tally.cores[core].traffic.add(traffic)
        return total

    def _add_effort(self, traffic: Traffic) -> None:
        end, last = max((max(probe.times), core) for core, probe in self._probes.items())
        path = self._trails.critical_path(last, end)
        effort = Effort(path.cycles, self._log.working(), len(self._probes) * (end - self._start), traffic)
        for tally, offset in self._tallies:
            with tally.lock:
                tally.add_effort(self._kind, self._name, effort)
                for core, lane in path.stretches.items():
                    for part in lane.items:
                        stretch = Stretch(part.start + offset, part.end + offset, part.cycles)
                        tally.cores[core].critical_path.add(stretch)

    def end(self, cycles: Sequence[int] = ()) -> None:
        for (core, probe), spent in zip(self._probes.items(), cycles, strict=True):
            probe.stop()
            if self._linked and not probe.cycles()[1:].any():
                # It failed to load, and its timer counted the attempt. That goes to the kernel's first line.
                probe.cycles()[:2, 0] += -spent, spent
            if core in self._latest and (at_rest := self._latest[core].at_rest()) != self._latest[core]:
                self._add_sample(core, max(probe.times), at_rest)
            for tally, _ in self._tallies if self._linked else []:
                with tally.lock:
                    tally.lines.add(self._sites, core, probe.cycles()[1:], probe.bytes_moved()[1:])
        traffic = self._add_traffic()
        if self._linked:
            self._add_effort(traffic)
        super().end(cycles)
