"""A Parallella's chip, by way of the agent."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from epy.backends import Disconnected, agent
from epy.backends.link import Link
from epy.errors import DeviceError
from epy.machine.protocol import CLOCK_HZ, CORES, FLAGS, MAX_IMAGE_BYTES, OUTBOX_BYTES, OUTBOXES, REPLY, Reply

# Timeouts and deadlocks are looked for between waits. New work cuts a wait short.
WAIT_MILLISECONDS = 100
_LARGEST_BATCH = 1 << 20


class Board:
    kind = "board"

    def __init__(self, name: str) -> None:
        """Connects on the caller's thread, where Ctrl-C can end a login."""
        self._name = name
        self._batch = bytearray()
        self._seconds_waited = 0.0
        self._link: Link | None = self._connect()

    def _connect(self) -> Link:
        try:
            return Link(self._name)
        except Disconnected as error:
            raise DeviceError(f"cannot open {self._name!r}: {error}") from None

    def _add(self, kind: int, address: int = 0, data: bytes = b"") -> None:
        self._batch += agent.OPERATION.pack(kind, address, len(data))
        self._batch += data

    def _round_trip(self, give_up: Callable[[], bool] | None = None) -> bytes:
        assert self._link
        batch, self._batch = bytes(self._batch), bytearray()
        try:
            return self._link.request(agent.BATCH, batch, give_up)
        except Disconnected as error:
            self._link = None
            raise Disconnected(f"{self._name}: {error}") from None

    def reset(self, firmware: bytes) -> None:
        self._link = self._link or self._connect()
        self._batch.clear()
        self._add(agent.RESET, data=firmware)

    def start(self) -> None:
        self._add(agent.START)
        self._round_trip()  # so that loading does not count as time spent waiting

    def write(self, address: int, data: bytes) -> None:
        self._add(agent.WRITE, address, data)
        if len(self._batch) > _LARGEST_BATCH:
            self._round_trip()

    def read(self, address: int, size: int) -> bytes:
        return self.read_each([address], size)[0]

    def read_each(self, addresses: Sequence[int], size: int) -> list[bytes]:
        for address in addresses:
            self._batch += agent.OPERATION.pack(agent.READ, address, size)
        data = self._round_trip() if addresses else b""
        return [data[index * size : (index + 1) * size] for index in range(len(addresses))]

    def wait(
        self, numbers: Mapping[int, int], groups: Iterable[Collection[int]], give_up: Callable[[], bool]
    ) -> dict[int, bytes]:
        masks = [0] * CORES
        for group in groups:
            awaited = [core for core in group if core in numbers]
            mask = sum(1 << core for core in awaited)
            for core in awaited:
                masks[core] = mask
        layout = (OUTBOXES, OUTBOX_BYTES, REPLY.size, MAX_IMAGE_BYTES, Reply.DONE)
        by_core = [numbers.get(core, 0) for core in range(CORES)]
        self._add(agent.WAIT, FLAGS, agent.WATCH.pack(WAIT_MILLISECONDS, *layout, *by_core, *masks))
        started = time.monotonic()
        data = self._round_trip(give_up)
        # A slow network or a suspended host says nothing of how long the cores have had.
        self._seconds_waited += min(time.monotonic() - started, WAIT_MILLISECONDS / 1000)
        replies, at = {}, 0
        while at < len(data):
            core, size = agent.REPLY.unpack_from(data, at)
            at += agent.REPLY.size + size
            replies[core] = data[at - size : at]
        return replies

    def cycle(self) -> int:
        return int(self._seconds_waited * CLOCK_HZ)

    def untimed_cycles(self, written: int, read: int) -> float:
        return 0.0

    def close(self) -> None:
        if self._link:
            self._link.close()
