"""The host's reads and writes of shared arrays on a chip. A write takes every core, and a read none."""

import numpy as np
from numpy.typing import NDArray

from epy.machine.protocol import Command
from epy.machine.record import round_up
from epy.runtime.jobs import Conversation, Job, T
from epy.runtime.mailbox import HostMessage
from epy.runtime.recording import COPY_IN, COPY_OUT
from epy.runtime.shared_heap import Bytes
from epy.runtime.work import EVERY_CORE, NO_CORE, Placement


class _Access(Job[T]):
    subject: tuple[str, str]
    _placement: Placement

    def __init__(self, address: int, size: int) -> None:
        super().__init__(self._placement, {})
        self._start = address - address % 8
        self._whole_size = round_up(address + size) - self._start
        self._part = slice(address % 8, address % 8 + size)

    def _count_in_profiles(self) -> None:
        """Adds the copy to the totals. It takes no core's time, so it has no place on their timelines."""
        for tally in self.tallies:
            with tally.lock:
                tally.devices.add(self._mailbox.backend.kind)
                total = tally.total(*self.subject)
                total.count += 1
                total.bytes += self._whole_size

    def _read_whole(self) -> Bytes:
        data = self._mailbox.read_dram(self._start, self._whole_size) if self._whole_size else b""
        return np.frombuffer(bytearray(data), np.uint8)


class ReadShared(_Access[Bytes]):
    subject = COPY_OUT, "shared arrays"
    _placement = NO_CORE

    def _run(self) -> Conversation[Bytes]:
        yield from ()
        self._count_in_profiles()
        return self._read_whole()[self._part]


class WriteShared(_Access[None]):
    subject = COPY_IN, "shared arrays"
    _placement = EVERY_CORE

    def __init__(self, address: int, data: Bytes, chosen: NDArray[np.bool_] | None) -> None:
        super().__init__(address, len(data))
        self._data = data
        self._chosen = chosen

    def _run(self) -> Conversation[None]:
        whole = self._data
        if not whole.size:
            return
        if self._chosen is not None or len(whole) < self._whole_size:
            whole = self._read_whole()
            np.copyto(whole[self._part], self._data, where=True if self._chosen is None else self._chosen)
        self._mailbox.write_dram(self._start, whole.tobytes())
        self._count_in_profiles()
        # The core's stamp follows this write into DRAM, so its answer shows that the write has landed.
        yield from self._exchange({0: HostMessage(Command.COLLECT)})
