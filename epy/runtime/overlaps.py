"""Arrays that share memory on the host, and so must share it on a core."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _bounds(array: Array) -> tuple[int, int]:
    """The addresses of its lowest byte, and of the one after its highest."""
    reaches = [stride * (length - 1) for stride, length in zip(array.strides, array.shape, strict=True)]
    start = address_of(array)
    return start + sum(min(reach, 0) for reach in reaches), start + sum(
        max(reach, 0) for reach in reaches
    ) + array.itemsize


def strides_of(array: Array) -> tuple[int, int, list[int]]:
    """In elements: its first one's place in the stretch of memory under it, that stretch's length, and its strides."""
    (low, high), width = _bounds(array), array.itemsize
    return (
        (address_of(array) - low) // width,
        (high - low) // width,
        [stride // width for stride in array.strides],
    )


@dataclass(eq=False)
class Overlap:
    """Arrays that are views of one stretch of memory."""

    members: list[Array]

    @property
    def start(self) -> int:
        return min(_bounds(member)[0] for member in self.members)

    @property
    def length(self) -> int:
        """Of the stretch, in elements."""
        return (max(_bounds(member)[1] for member in self.members) - self.start) // self.members[0].itemsize

    @property
    def is_regular(self) -> bool:
        """Whether all see the same elements there, and not other parts of them."""
        dtype, start = self.members[0].dtype, self.start
        steps = [step for member in self.members for step in (address_of(member) - start, *member.strides)]
        return all(member.dtype == dtype for member in self.members) and not any(
            step % dtype.itemsize for step in steps
        )

    def offset_of(self, member: Array) -> int:
        return (address_of(member) - self.start) // member.itemsize

    def lowest_of(self, member: Array) -> int:
        return (_bounds(member)[0] - self.start) // member.itemsize

    def views_of(self, base: Array) -> list[Array]:
        """Each member's place in an array of `length` elements, which may have another dtype."""
        return [
            np.ndarray(
                member.shape,
                base.dtype,
                base,
                self.offset_of(member) * base.itemsize,
                [stride // member.itemsize * base.itemsize for stride in member.strides],
            )
            for member in self.members
        ]


def _repeats_elements(array: Array) -> bool:
    """As a broadcast or a sliding window does. One that cannot be written is as good as its copy."""
    if not array.flags.writeable or array.flags.forc:
        return False
    low, high = _bounds(array)
    return high - low < array.nbytes


def overlaps_among(arrays: Iterable[Array]) -> list[Overlap]:
    arrays = [array for array in arrays if array.size]
    if all(array.base is None for array in arrays):
        return []
    found: list[Overlap] = []
    reaching: list[Overlap] = []  # those that the next array may still meet
    ends: dict[Overlap, int] = {}
    for (start, end), array in sorted(
        ((_bounds(array), array) for array in arrays), key=lambda pair: pair[0]
    ):
        reaching = [group for group in reaching if ends[group] > start]
        met = [
            group for group in reaching if any(np.shares_memory(array, member) for member in group.members)
        ]
        joined = Overlap([*(member for group in met for member in group.members), array])
        ends[joined] = max([end, *(ends.pop(group) for group in met)])
        reaching = [*(group for group in reaching if group not in met), joined]
        found.append(joined)
    return [
        group
        for group in found
        if group in ends and (group.members[1:] or _repeats_elements(group.members[0]))
    ]
