"""What profiles learn of one command on the simulator, whose probes see every cycle."""

import contextlib
import dataclasses
import os
import weakref
from collections.abc import Mapping, Sequence

from epy.backends.simulated import InterpreterLayout, Labels, Picture, SimulatedChip, Span
from epy.compiler.bytecode.program import Instruction
from epy.compiler.native.codegen.writer import PC
from epy.errors import ChipFailure
from epy.firmware import Firmware
from epy.firmware.linker import Linked
from epy.firmware.paging import size_of
from epy.machine.opcodes import OPCODES
from epy.machine.protocol import CORE_BYTES, HEAP, PAGE_BYTES, WAIT
from epy.profiling.lines import LineSite, LineSites
from epy.profiling.occupancy import Occupancy
from epy.profiling.tally import Tally
from epy.profiling.timeline import SEVERAL, Activity, Exchange
from epy.runtime.chip_recording import ChipRecording
from epy.runtime.mailbox import HostMessage, Mailbox, Received
from epy.runtime.occupancy import occupancy
from epy.runtime.snapshot import Snapshot

_TAGS = [SEVERAL, *dict.fromkeys(opcode.shown_as for opcode in OPCODES.values() if opcode.shown_as)]

_programs: weakref.WeakKeyDictionary[Linked | Firmware, tuple[Labels, LineSites]] = (
    weakref.WeakKeyDictionary()
)


def _layout(firmware: Firmware) -> InterpreterLayout:
    at = firmware.addresses
    heap, stack = (at["heap"] + HEAP.offsets[field] for field in ("top", "stack"))
    return InterpreterLayout(
        PC, at["waiting"] + WAIT.offsets["pc"], heap, stack, at["current_page"], PAGE_BYTES
    )


def _labelled(firmware: Firmware, linked: Linked | None, name: str) -> tuple[Labels, LineSites]:
    """Each line is a site. epy's own functions have none, so their cycles go to the line that called them."""
    labels = Labels(_layout(firmware), linked.page_frame if linked else CORE_BYTES)
    labels.stalling(firmware.addresses["read_dram"], firmware.sizes["read_dram"])
    if not linked:
        return labels, LineSites([])
    steps = linked.program.instructions
    numbers: dict[LineSite, int] = {}

    def site(step: Instruction) -> int:
        is_launch = step.frame is steps[0].frame
        if step.frame.hidden and not is_launch:
            return 0
        line = LineSite(step.place.source, step.place.lineno, name if is_launch else step.frame.name)
        return numbers.setdefault(line, len(numbers) + 1)

    labels.bytecode(linked.addresses[0] - 2, 2, site(steps[0]))  # for the moment before the first dispatch
    for step, address in zip(steps, linked.addresses, strict=False):
        tag = _TAGS.index(step.opcode.shown_as or SEVERAL)
        labels.bytecode(address & 0xFFFF, size_of(step), site(step), tag, page=address >> 16)
    for address, step in linked.machine_code.items():
        labels.machine_code(address, 0 if step.frame.hidden else site(step))
    return labels, LineSites(list(numbers))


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
        program = self._linked or mailbox.firmware
        if program not in _programs:
            _programs[program] = _labelled(mailbox.firmware, self._linked, self._name)
        labels, self._sites = _programs[program]
        self._latest: dict[int, Occupancy] = {}
        layout = _layout(mailbox.firmware)
        self._probes = {core: self._backend.probe(core, layout) for core in messages}
        for probe in self._probes.values():
            probe.start(labels, self._start)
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
        for core, probe in self._probes.items():
            if spans := probe.take_spans():
                self._add_spans(core, spans)
            if pictures := probe.take_pictures():
                self._add_pictures(core, pictures)

    def _add_spans(self, core: int, spans: list[Span]) -> None:
        sites = self._sites.lines
        places = {
            site: f"{os.path.basename(sites[site - 1].source.filename)}:{sites[site - 1].lineno}"
            if site
            else SEVERAL
            for site in {span.site for span in spans}
        }
        for tally, offset in self._tallies:
            with tally.lock:
                for start, end, tag, site, count, waiting, peers, written in spans:
                    tally.cores[core].exchanges.add(
                        Exchange(
                            start + offset,
                            end + offset,
                            _TAGS[tag],
                            places[site],
                            written,
                            waiting,
                            peers,
                            count,
                        )
                    )
        self._probes[core].join_spans(min(tally.cores[core].exchanges.grain for tally, _ in self._tallies))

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
                    tally.lines.add(self._sites, core, probe.cycles()[1:])
        super().end(cycles)
