"""The host's share of chaos mode: junk, and writes that take their time. The mesh has its own share."""

import heapq
import itertools
import random

from epysim.memory_map import node_of

LONGEST_DELAY_BITS = 12
LONGEST_STAGGER_BITS = 15
_PATTERN_SIZE = 8 * 8191  # Not a power of two, so that aligned buffers get different junk.


class Chaos:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._writes: list[tuple[int, int, int, bytes]] = []
        self._serial = itertools.count()
        self._last_due: dict[int, int] = {}

    def mesh_seed(self) -> int:
        return self._random.getrandbits(62) | 1

    def junk_word(self) -> int:
        return self._random.getrandbits(32)

    def fill(self, memory: memoryview) -> None:
        pattern = self._random.randbytes(min(len(memory), _PATTERN_SIZE))
        for start in range(0, len(memory), len(pattern)):
            memory[start : start + len(pattern)] = pattern[: len(memory) - start]

    def post(self, now: int, address: int, data: bytes, longest_bits: int = LONGEST_DELAY_BITS) -> None:
        """Hold a write back, behind earlier ones to the same core or to DRAM. It may arrive in two parts."""
        cut = self._random.randrange(len(data)) + address & ~7
        parts = [(address, data)]
        if cut > address:
            parts = [(address, data[: cut - address]), (cut, data[cut - address :])]
        node = node_of(address)
        for start, part in parts:
            delay = self._random.getrandbits(self._random.randint(0, longest_bits))
            self._last_due[node] = max(now + delay, self._last_due.get(node, 0))
            heapq.heappush(self._writes, (self._last_due[node], next(self._serial), start, part))

    def next_due(self) -> int | None:
        return self._writes[0][0] if self._writes else None

    def take(self) -> tuple[int, bytes]:
        return heapq.heappop(self._writes)[2:]
