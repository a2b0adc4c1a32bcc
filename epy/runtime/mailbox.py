"""The host's side of the protocol in `epy.machine.protocol`."""

import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from epy.backends import Backend
from epy.firmware import Firmware
from epy.firmware.linker import Linked
from epy.machine import protocol
from epy.machine.protocol import CORE_BYTES, CORES, Command, Reply, core_address
from epy.machine.record import round_up
from epy.runtime.blocks import damaged
from epy.runtime.encoding import NO_IMAGE, Image

_WORDS = struct.Struct(f"<{CORES}I")
_WORD = struct.Struct("<I")
_RING = _WORD.pack(1 << protocol.HOST_INTERRUPT)
_FIRST_READ = protocol.REPLY.size + 40  # enough for a scalar result too
_PROGRAM, _IMAGE, _ANSWER = (CORE_BYTES * part for part in range(3))


@dataclass(frozen=True)
class Group:
    """The cores of one launch."""

    cores: tuple[int, ...]
    linked: Linked
    number: int
    spill: bool


@dataclass(frozen=True)
class Message:
    kind: Command
    image: Image = NO_IMAGE
    variable: int = 0
    group: Group | None = None


@dataclass(frozen=True)
class Received:
    core: int
    kind: Reply
    a: int
    b: int
    fault: int
    pc: int
    image: bytes


class Mailbox:
    def __init__(self, backend: Backend, firmware: Firmware) -> None:
        self.backend = backend
        self.firmware = firmware
        self.restart()

    def restart(self) -> None:
        self.backend.reset(self.firmware.path)
        self.backend.write(protocol.STAMPS, bytes(protocol.INBOXES - protocol.STAMPS))
        self.backend.start()
        self.loaded: list[Linked | None] = [None] * CORES
        self._numbers = [0] * CORES
        self._flags = bytes(_WORDS.size)
        self._awaited: set[int] = set()

    def read_core(self, core: int, address: int, size: int) -> bytes:
        return self.backend.read(core_address(core, address), size) if size else b""

    def read_symbol(self, core: int, name: str, size: int) -> bytes:
        return self.read_core(core, self.firmware.addresses[name], size)

    def write_symbol(self, core: int, name: str, data: bytes, offset: int = 0) -> None:
        self.backend.write(core_address(core, self.firmware.addresses[name] + offset), data)

    def send(self, messages: Mapping[int, Message]) -> None:
        """The cores must all belong to one piece of work, since they may read each other's inboxes."""
        placed: dict[int, int] = {}

        def place(core: int, part: int, data: bytes) -> int:
            if data and id(data) not in placed:
                placed[id(data)] = protocol.INBOXES + core * protocol.INBOX_BYTES + part
                self.backend.write(placed[id(data)], data)
            return placed.get(id(data), 0)

        records = []
        for core, message in messages.items():
            self._numbers[core] = (self._numbers[core] + 1) & 0xFFFFFFFF
            image, group = message.image, message.group
            at = place(core, _ANSWER if message.kind is Command.RESUME else _IMAGE, image.data)
            command = protocol.COMMAND.pack(
                message.kind, message.variable, at, image.size, image.far_size, core
            )
            records.append((core, "command", command))
            loaded = self.loaded[core]
            if group:
                program = 0 if loaded is group.linked else place(core, _PROGRAM, group.linked.data)
                records.append((core, "launch", _launch_record(group, core, program)))
                self.loaded[core] = group.linked
            elif message.kind is Command.STORE and loaded and loaded.code < protocol.HEAP_END:
                self.loaded[core] = None  # the data may go where the program is
        self.backend.write(protocol.STAMPS, _WORDS.pack(*self._numbers))
        for record in records:
            self.write_symbol(*record)
        for core in messages:
            self._ring(core, "message", self._numbers[core])
        self._awaited.update(messages)

    def _ring(self, core: int, field: str, number: int) -> None:
        self.write_symbol(core, "doorbell", _WORD.pack(number), protocol.DOORBELL.offsets[field])
        self.backend.write(core_address(core, protocol.ILATST), _RING)

    def stop(self, cores: Iterable[int], group: Group) -> None:
        for core in cores:
            self._ring(core, "stop", group.number)

    def receive(self, give_up: Callable[[], bool]) -> list[Received]:
        """Waits a short while for replies."""
        self._flags = self.backend.wait(protocol.FLAGS, self._flags, give_up)
        flags = _WORDS.unpack(self._flags)
        ready = sorted(core for core in self._awaited if flags[core] == self._numbers[core])
        self._awaited.difference_update(ready)
        return [self._read_reply(core) for core in ready]

    def _read_reply(self, core: int) -> Received:
        outbox = protocol.OUTBOXES + core * protocol.OUTBOX_BYTES
        data = self.backend.read(outbox, _FIRST_READ)
        kind, size, a, b, fault, pc = protocol.REPLY.unpack_from(data)
        if not min(Reply) <= kind <= max(Reply) or size > protocol.MAX_IMAGE_BYTES:
            raise damaged(f"a reply of kind {kind} and {size} bytes")
        end = protocol.REPLY.size + size
        if end > len(data):
            data += self.backend.read(outbox + len(data), round_up(end - len(data)))
        return Received(core, Reply(kind), a, b, fault, pc, data[protocol.REPLY.size : end])


_ADDRESSES = [core_address(core) for core in range(CORES)]


def _launch_record(group: Group, core: int, program: int) -> bytes:
    linked, cores = group.linked, group.cores
    members = [_ADDRESSES[member] for member in cores] + [0] * (CORES - len(cores))
    fixed = (linked.slots, linked.code, linked.addresses[0], group.number, group.spill)
    return protocol.LAUNCH.pack(program, *fixed, cores.index(core), len(cores), *members)
