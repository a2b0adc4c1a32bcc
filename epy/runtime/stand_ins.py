"""The narrowed copies that a 32-bit kernel gets of wide shared arrays and resident variables.

They are made when the launch starts, since earlier work may change the originals until then. When it ends, however
it ends, the originals get only the elements that differ from what the kernel was given.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler.bindings import SharedData
from epy.compiler.descriptions import Description, GroupField, RecordGroup, admits, description_name
from epy.machine.dtypes import device_dtype
from epy.machine.record import round_up
from epy.runtime.encoding import as_stored
from epy.runtime.narrowing import check_narrowing
from epy.runtime.nesting import parts_of, path_text
from epy.runtime.shared_heap import Allocation, Bytes
from epy.splitting import Split


def merged(wide: Any, given: Any, left: Any) -> Any:
    """What a wide number or array becomes if a kernel was `given` a copy and `left` that. Itself if nothing changed."""
    if not isinstance(wide, np.ndarray):
        return wide if repr(given) == repr(left) else left
    if (given.dtype, given.shape) != (left.dtype, left.shape):
        return left.astype(wide.dtype)
    is_kept = given.view(bits := f"V{given.itemsize}") == left.view(bits)
    return wide if is_kept.all() else np.where(is_kept, wide, left.astype(wide.dtype))


@dataclass(frozen=True)
class NarrowedVariable:
    name: str
    id: int
    copy_id: int
    in_dram: bool
    may_change: bool
    description: Description  # for which the kernel is compiled

    def aliased(self) -> TypeError:
        """The other variable would not see the changes to a copy."""
        return TypeError(
            f"'{self.name}' holds a 64-bit array that another resident variable also refers to, "
            "so a kernel that changes it needs bits=64"
        )

    def check(self, found: Description) -> None:
        """A kernel may have laid out a record in another way than the host lays out its copy."""
        has_records = any(isinstance(part, RecordGroup | GroupField) for part in found)
        if has_records and not admits(self.description, found):
            raise TypeError(
                f"'{self.name}' holds 64-bit numbers in a {description_name(found)} that a kernel has "
                "made or changed, so a kernel that uses it needs bits=64"
            )


class _StandIn(SharedData):
    def __init__(self, original: SharedData, address: int) -> None:
        self.shape, self._address = original.shape, address
        self._dtype = device_dtype(original._dtype.stored)
        self._stored_bytes = math.prod(self.shape) * self._dtype.width
        self._allocation = original._allocation  # by which work is ordered


class NarrowedSpan:
    """The stretch of one wide shared array in which a launch's views of it lie. Its copy is half as long."""

    def __init__(self, views: Sequence[tuple[SharedData, str]]) -> None:
        self._dtype = views[0][0]._dtype.stored
        self._narrow = device_dtype(self._dtype)
        self._views = [(view._address, view.shape, label) for view, label in views]
        self.address = min(view._address for view, _ in views)
        self.size = max(view._address + 8 * math.prod(view.shape) for view, _ in views) - self.address
        self.copy_size = round_up(self.size // 2)
        self.copy_address = 0

    def narrowed(self, data: Bytes | bytes) -> Bytes:
        wide, copy = np.frombuffer(data, self._dtype), np.zeros(self.copy_size // 4, self._narrow.stored)
        for address, shape, label in self._views:
            part = slice(first := (address - self.address) // 8, first + math.prod(shape))
            view = wide[part].reshape(shape)
            check_narrowing([view], [label])
            copy[part] = as_stored(view, self._narrow, label.__str__).ravel()
        return copy.view(np.uint8)

    def merged(self, data: Bytes | bytes, given: Bytes, left: Bytes | bytes) -> Bytes:
        wide = np.frombuffer(data, self._dtype)
        copies = (np.frombuffer(own, self._narrow.stored, len(wide)) for own in (given, left))
        return np.frombuffer(merged(wide, *copies), np.uint8)


class NarrowedArrays:
    """Those among one launch's inputs."""

    def __init__(self, values: Iterable[Any] = (), labels: Iterable[str] = ()) -> None:
        views: dict[Allocation, list[tuple[SharedData, str]]] = {}
        for value, label in zip(values, labels, strict=True):
            for part, path in parts_of(value.whole if isinstance(value, Split) else value):
                if isinstance(part, SharedData) and part._dtype.is_wide:
                    views.setdefault(part._allocation, []).append((part, label + path_text(path)))
        self.spans = {allocation.address: NarrowedSpan(own) for allocation, own in views.items()}
        if views:
            self._room = next(iter(views)).heap.scratch(sum(span.copy_size for span in self.spans.values()))
            address = self._room.address
            for span in self.spans.values():
                span.copy_address, address = address, address + span.copy_size

    def stand_in(self, array: SharedData) -> SharedData:
        """What the kernel gets for it."""
        span = self.spans.get(array._allocation.address)
        return _StandIn(array, span.copy_address + (array._address - span.address) // 2) if span else array
