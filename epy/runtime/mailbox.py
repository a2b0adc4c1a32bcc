"""The host's side of the protocol in `epy.machine.protocol`."""

import functools
import itertools
import struct
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from epy.backends import Backend
from epy.errors import ChipFailure
from epy.firmware import Firmware
from epy.firmware.linker import Linked
from epy.machine import protocol
from epy.machine.protocol import CORE_BYTES, CORES, Command, Reply, core_address
from epy.runtime.blocks import damaged
from epy.runtime.deadlock import core_list
from epy.runtime.encoding import NO_IMAGE, Image
from epy.runtime.random_streams import STATE_BYTES, CoreStream, derive

_WORDS = struct.Struct(f"<{CORES}I")
_WORD = struct.Struct("<I")
_RING = _WORD.pack(1 << protocol.HOST_INTERRUPT)
_PROGRAM, _IMAGE, _ANSWER = (CORE_BYTES * part for part in range(3))
_ADDRESSES = [core_address(core) for core in range(CORES)]
_REPLIES = {int(kind): kind for kind in Reply}

_WORTH_PASSING_ON = 512  # bytes that would cross the link again; fewer take less time than the handshakes
_CYCLES_TO_START = 3 * protocol.CLOCK_HZ
_CYCLES_BETWEEN_PULSES = protocol.CLOCK_HZ // 2
_CONFIG, _ILAT, _CTIMER0 = 0xF0400, 0xF0428, 0xF0438
_TIMER_RUNS = 0xF0  # in CONFIG; the firmware stops the timer only while it sleeps between messages


@dataclass(frozen=True)
class Group:
    """The cores of one launch or copy, which pass on what they all need."""

    cores: tuple[int, ...]
    linked: Linked | None = None
    spill: int = 0  # as in the launch record
    number: int = field(default_factory=itertools.count(1).__next__)


class HostMessage(NamedTuple):
    kind: Command
    image: Image = NO_IMAGE
    variable: int = 0
    group: Group | None = None

    @property
    def linked(self) -> Linked | None:
        """The program that it loads, unless the core has it."""
        return self.group.linked if self.group else None

    @property
    def launched(self) -> Linked | None:
        return self.linked if self.kind is Command.LAUNCH else None


class Received(NamedTuple):
    core: int
    kind: Reply
    a: int
    b: int
    fault: int
    pc: int
    image: bytes

    @property
    def cycles(self) -> int:
        """The kernel's cycles, in the DONE reply to a launch."""
        return self.a + self.b * protocol.TIMER_PERIOD


class Mailbox:
    def __init__(self, backend: Backend, firmware: Firmware, seed: int) -> None:
        self.backend = backend
        self.firmware = firmware
        self._seed, self._starts = seed, itertools.count()
        self.bytes_written = self.bytes_read = 0  # in DRAM, for the job whose turn it is
        self.restart()

    def restart(self) -> None:
        """Returns once every core has answered."""
        self.backend.reset(self.firmware.image)
        self.backend.write(protocol.STAMPS, bytes(protocol.INBOXES - protocol.STAMPS))
        for core in range(CORES):
            self.write_symbol(core, "outbox", _WORD.pack(protocol.OUTBOXES + core * protocol.OUTBOX_BYTES))
            far_heap = _WORD.pack(protocol.FAR_HEAPS + core * protocol.FAR_HEAP_BYTES)
            for end in ("far_start", "far_top"):
                self.write_symbol(core, "heap", far_heap, protocol.HEAP.offsets[end])
        self.backend.start()
        self.loaded: list[Linked | None] = [None] * CORES
        start = next(self._starts)  # so that a restarted chip does not draw the same numbers again
        self.streams = [
            CoreStream(_GeneratorState(self, core), derive(self._seed, start, core)) for core in range(CORES)
        ]
        self._numbers = [0] * CORES
        self._commands = [b""] * CORES  # what each core's record holds
        self._awaited: dict[int, int] = {}  # the message's number, by core
        self._suspects: set[tuple[int, int]] = set()  # likewise
        self._greet()
        self._next_pulse = self.backend.cycle() + _CYCLES_BETWEEN_PULSES

    def _greet(self) -> None:
        self.send(dict.fromkeys(range(CORES), HostMessage(Command.COLLECT)))
        deadline = self.backend.cycle() + _CYCLES_TO_START
        while self._awaited and self.backend.cycle() < deadline:
            self._collect([range(CORES)], lambda: False)
        if len(self._awaited) == CORES:
            raise ChipFailure(
                "the firmware was loaded, but no core answers. Switch the board off and on, and check that "
                "its FPGA bitstream, kernel and SDK come from the same image"
            )
        if self._awaited:
            raise _dead(
                self._awaited,
                "did not start, although the others did. Switch the board off and on, and check its fan "
                "and power supply; if that does not help, the chip is faulty",
            )

    @property
    def awaits_replies(self) -> bool:
        return bool(self._awaited)

    def read_dram(self, address: int, size: int) -> bytes:
        self.bytes_read += size
        return self.backend.read(address, size)

    def write_dram(self, address: int, data: bytes) -> None:
        self.bytes_written += len(data)
        self.backend.write(address, data)

    def read_core(self, core: int, address: int, size: int) -> bytes:
        return self.backend.read(_ADDRESSES[core] + address, size) if size else b""

    def read_symbols(self, cores: Sequence[int], name: str, size: int) -> list[bytes]:
        """Reads a variable of the firmware from each of the cores, in one round trip."""
        address = self.firmware.addresses[name]
        return self.backend.read_each([_ADDRESSES[core] + address for core in cores], size)

    def timers(self, cores: Collection[int]) -> dict[int, int]:
        """Each core's timer, which counts down while the core runs."""
        words = self.backend.read_each([_ADDRESSES[core] + _CTIMER0 for core in cores], _WORD.size)
        return {core: int.from_bytes(word, "little") for core, word in zip(cores, words, strict=True)}

    def write_core(self, core: int, address: int, data: bytes) -> None:
        self.backend.write(_ADDRESSES[core] + address, data)

    def write_symbol(self, core: int, name: str, data: bytes, offset: int = 0) -> None:
        self.write_core(core, self.firmware.addresses[name] + offset, data)

    def clear_symbol(self, core: int, name: str) -> None:
        self.write_symbol(core, name, bytes(self.firmware.sizes[name]))

    def needs_program(self, messages: Mapping[int, HostMessage]) -> bool:
        """Whether a core lacks the messages' program. Then all of them take it in, as each fetches only a share."""
        return any(sent.linked and self.loaded[core] is not sent.linked for core, sent in messages.items())

    def send(self, messages: Mapping[int, HostMessage]) -> None:
        """Sends each core its message. They must belong to one piece of work, as they may read each other's inboxes."""
        placed: dict[bytes, int] = {}

        def place(core: int, part: int, data: bytes) -> int:
            if data and data not in placed:
                placed[data] = protocol.INBOXES + core * protocol.INBOX_BYTES + part
                self.write_dram(placed[data], data)
            return placed.get(data, 0)

        first, (_, _, _, group) = next(iter(messages.items()))
        common, linked = _common_part(list(messages.values())), group and group.linked
        shared = place(first, _IMAGE, common), len(common)
        program_fields = b""
        if group and linked:
            program = place(first, _PROGRAM, linked.data) if self.needs_program(messages) else 0
            pages = protocol.PAGES + first * protocol.PAGES_BYTES
            if linked.pages:
                self.write_dram(pages, linked.pages)
            program_fields = _program_fields(linked, program, pages, group.spill)
        for core, (kind, image, variable, _) in messages.items():
            self._awaited[core] = self._numbers[core] = (self._numbers[core] + 1) & 0xFFFFFFFF
            part = _ANSWER if kind is Command.RESUME else _IMAGE + len(common)
            own = place(core, part, image.data[len(common) :]), image.size
            command = protocol.COMMAND.pack(kind, variable, *own, *shared, image.root, image.far_size, core)
            if command != self._commands[core]:
                self._commands[core] = command
                self.write_symbol(core, "command", command)
            if group and (linked or common):
                record = program_fields + _group_fields(group, core)
                self.write_symbol(core, "launch", record, protocol.LAUNCH.size - len(record))
            if linked:
                self.loaded[core] = None if linked.leaders_code else linked  # or arrays may take its place
            elif kind is Command.STORE and (loaded := self.loaded[core]) and loaded.code < protocol.HEAP_END:
                self.loaded[core] = None  # the data may go where the program is
        self.backend.write(protocol.STAMPS, _WORDS.pack(*self._numbers))
        self._ring("message", {core: self._numbers[core] for core in messages})

    def _ring(self, field: str, numbers: Mapping[int, int]) -> None:
        write, offset = (
            self.backend.write,
            self.firmware.addresses["doorbell"] + protocol.DOORBELL.offsets[field],
        )
        for core, number in numbers.items():
            write(_ADDRESSES[core] + offset, _WORD.pack(number))
            write(_ADDRESSES[core] + protocol.ILATST, _RING)

    def stop(self, cores: Iterable[int], group: Group) -> None:
        self._ring("stop", dict.fromkeys(cores, group.number))

    def receive(self, groups: Iterable[Collection[int]], give_up: Callable[[], bool]) -> list[Received]:
        """Waits a short while for replies. `groups` are the cores of each piece of work."""
        if self.backend.cycle() >= self._next_pulse:
            self._take_pulses()
        return self._collect(groups, give_up)

    def _collect(self, groups: Iterable[Collection[int]], give_up: Callable[[], bool]) -> list[Received]:
        replies = []
        for core, data in sorted(self.backend.wait(self._awaited, groups, give_up).items()):
            del self._awaited[core]
            kind, size, a, b, fault, pc = protocol.REPLY.unpack_from(data)
            if kind not in _REPLIES or size > protocol.MAX_IMAGE_BYTES:
                raise damaged(f"a reply of kind {kind} and {size} bytes")
            loaded = self.loaded[core]
            if kind == Reply.DONE and loaded and loaded.is_worth_reloading(pc):
                self.loaded[core] = None  # its machine code gave way to data, and may fit next time
            replies.append(Received(core, _REPLIES[kind], a, b, fault, pc, data[protocol.REPLY.size :]))
        return replies

    def _take_pulses(self) -> None:
        """Looks for dead cores. A live one takes its interrupts, and does not sleep while it owes a reply."""
        addresses = [_ADDRESSES[core] + register for core in self._awaited for register in (_CONFIG, _ILAT)]
        words = [int.from_bytes(data, "little") for data in self.backend.read_each(addresses, _WORD.size)]
        suspects = {
            message
            for message, config, latched in zip(self._awaited.items(), words[::2], words[1::2], strict=True)
            if not config & _TIMER_RUNS or latched >> protocol.HOST_INTERRUPT & 1
        }
        if twice := suspects & self._suspects:
            raise _dead(
                [core for core, _ in twice],
                "stopped answering. If it happens again, check the board's fan and power supply, and that "
                "no other program uses the chip",
            )
        self._suspects = suspects
        for core, _ in self._awaited.items() - suspects:  # an interrupt would wake a core that has been reset
            self.backend.write(_ADDRESSES[core] + protocol.ILATST, _RING)
        self._next_pulse = self.backend.cycle() + _CYCLES_BETWEEN_PULSES


@dataclass(frozen=True)
class _GeneratorState:
    """An idle core's random number generator."""

    mailbox: Mailbox
    core: int

    def start(self, state: bytes) -> None:
        self.mailbox.write_symbol(self.core, "random_state", state)

    def save(self) -> bytes:
        return self.mailbox.read_symbols([self.core], "random_state", STATE_BYTES)[0]

    def restore(self, saved: bytes) -> None:
        self.start(saved)


def _dead(cores: Collection[int], what: str) -> ChipFailure:
    error = ChipFailure(f"{core_list(cores)} {what}")
    error.core = min(cores)
    return error


@functools.lru_cache(maxsize=256)
def _members(cores: tuple[int, ...]) -> bytes:
    return _WORDS.pack(*(_ADDRESSES[core] for core in cores), *[0] * (CORES - len(cores)))


def _common_part(messages: Sequence[HostMessage]) -> bytes:
    """The start of a group's images, if it is the same in all and worth passing on."""
    first = messages[0].image
    common = first.data[: first.root]
    is_worth_it = messages[0].group and len(common) * (len(messages) - 1) >= _WORTH_PASSING_ON
    return common if is_worth_it and all(sent.image.data.startswith(common) for sent in messages) else b""


def _program_fields(linked: Linked, program: int, pages: int, spill: int) -> bytes:
    """The first part of a launch record."""
    fields = (
        program,
        linked.slots,
        linked.code,
        *linked.limits,
        *linked.machine_code_span,
        linked.page_frame,
        pages,
        linked.addresses[0],
        spill,
    )
    return struct.pack("<" + "".join(field.code for field in protocol.LAUNCH.fields[: len(fields)]), *fields)


def _group_fields(group: Group, core: int) -> bytes:
    """The rest of it."""
    return struct.pack("<3I", group.number, group.cores.index(core), len(group.cores)) + _members(group.cores)
