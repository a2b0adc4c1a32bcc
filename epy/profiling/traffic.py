"""The bytes that cross the mesh, and the link to DRAM."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from epy.machine.protocol import CORES

COLUMNS = 4
DRAM = CORES  # as a source or a target
LINK_BYTES_PER_CYCLE = 8  # the most that a link of the mesh can carry


@dataclass
class Traffic:
    bytes: Counter[tuple[int, int]] = field(default_factory=Counter)  # by source and target, with handshakes
    link_cycles: int = 0  # for which the link to DRAM was held

    def add(self, other: "Traffic") -> None:
        self.bytes.update(other.bytes)
        self.link_cycles += other.link_cycles

    def mesh_links(self) -> Counter[tuple[int, int]]:
        """The bytes that went from each core's router to a neighbour's."""
        loads: Counter[tuple[int, int]] = Counter()
        for (source, target), size in self.bytes.items():
            if DRAM not in (source, target):
                loads.update(dict.fromkeys(itertools.pairwise(_route(source, target)), size))
        return loads


def _route(core: int, target: int) -> Iterator[int]:
    """A packet goes along its row, and then along the target's column."""
    yield core
    while core != target:
        if core % COLUMNS != target % COLUMNS:
            core += 1 if core % COLUMNS < target % COLUMNS else -1
        else:
            core += COLUMNS if core < target else -COLUMNS
        yield core
