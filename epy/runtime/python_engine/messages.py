"""Messages and collectives between cores that take turns."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from epy.compiler.stdlib import collectives
from epy.machine.faults import Fault
from epy.machine.protocol import Collective
from epy.runtime.nesting import copied
from epy.runtime.python_engine.copying import for_a_core, on_a_core
from epy.runtime.python_engine.elements import bare


@dataclass
class _Meeting:
    """The cores that have come to a collective, and agree on what it is."""

    values: dict[int, Any] = field(default_factory=dict)
    total: Any = None


@dataclass
class Mesh:
    """What the cores of one launch share."""

    count: int
    offers: dict[tuple[int, int], Any] = field(default_factory=dict)  # by sender and receiver
    meetings: dict[Hashable, _Meeting] = field(default_factory=dict)
    functions: list[list[Any]] = field(default_factory=list)  # by rank: its copy of each of the launch's


def _items(data: Any) -> list[Any]:
    if isinstance(data, np.ndarray):
        return list(map(bare, data.ravel()))
    return list(map(bare, data if isinstance(data, list) else [data]))


def _reduced(values: list[Any], operation: int) -> Any:
    """Combines the cores' values pair by pair, as the chip does."""
    for other in values[1:] if isinstance(values[0], list | np.ndarray) else []:
        collectives.check_shapes(values[0], other)
    first, partial = values[0], [_items(value) for value in values]
    while len(partial) > 1:
        for own, other in zip(partial[::2], partial[1::2], strict=False):
            collectives.combine_items(own, other, operation)
        partial = partial[::2]
    (items,) = partial
    if isinstance(first, np.ndarray):
        if first.dtype.kind != "f" and any(isinstance(item, float) for item in items):
            raise TypeError("reduce() got an array of integers on one core and floats on another")
        return first.__array_wrap__(np.array(items, first.dtype).reshape(first.shape))
    if isinstance(first, list):
        return items
    return +items[0] if operation in (Collective.SUM, Collective.PROD) else items[0]


class Messenger(ABC):
    """The functions of `epy.parallel`, for one core."""

    def __init__(self, mesh: Mesh, rank: int, physical: int) -> None:
        self.rank, self.count, self.physical = rank, mesh.count, physical
        self._mesh = mesh
        self._collectives = 0

    @abstractmethod
    def _wait(self, call: str, awaited: Callable[[], Iterable[int]]) -> None:
        """Lets the other cores run, at least once, until `awaited` gives no ranks."""

    def _peer(self, given: Any) -> int:
        rank = operator.index(given)
        if not 0 <= rank < self.count:
            raise ValueError(Fault.NO_SUCH_CORE.message.format(a=rank, b=self.count))
        return rank

    def _arrived(self, data: Any, source: int) -> Any:
        """A function that is sent uses the receiver's variables."""
        own = dict(zip(map(id, self._mesh.functions[source]), self._mesh.functions[self.rank], strict=True))
        return copied(data, lambda part: own.get(id(part)) or on_a_core(part))

    def _offer(self, data: Any, target: int, n: int | None) -> None:
        self._mesh.offers[self.rank, target] = collectives.first_items(data, n)

    def _await_taken(self, call: str, target: int) -> None:
        self._wait(call, lambda: [target] if (self.rank, target) in self._mesh.offers else [])

    def _take(self, call: str, source: int) -> Any:
        self._wait(call, lambda: [] if (source, self.rank) in self._mesh.offers else [source])
        return self._arrived(self._mesh.offers.pop((source, self.rank)), source)

    def send(self, data: Any, pid: int, n: int | None) -> None:
        target = self._peer(pid)
        self._offer(data, target, n)
        self._await_taken("send", target)

    def recv(self, pid: int, n: int | None) -> Any:
        return collectives.exactly(self._take("recv", self._peer(pid)), n)

    def sendrecv(self, data: Any, pid: int, n: int | None, source: int) -> Any:
        target, source = self._peer(pid), self._peer(source)
        self._offer(data, target, n)
        received = self._take("sendrecv", source)
        self._await_taken("sendrecv", target)
        return collectives.exactly(received, n)

    def probe(self, pid: int) -> bool:
        source = self._peer(pid)
        self._wait("probe", list)
        return (source, self.rank) in self._mesh.offers

    def _meet(self, call: str, terms: Hashable = None, data: Any = None) -> _Meeting:
        self._collectives += 1
        key = self._collectives, call, terms
        meeting = self._mesh.meetings.setdefault(key, _Meeting())
        meeting.values[self.rank] = for_a_core(data)
        if len(meeting.values) == self.count:
            del self._mesh.meetings[key]
        self._wait(call, functools.partial(set(range(self.count)).difference, meeting.values))
        return meeting

    def sync(self) -> None:
        self._meet("sync")

    def bcast(self, data: Any, source: int) -> Any:
        root = self._peer(source)
        meeting = self._meet("bcast", root, data if root == self.rank else None)
        return data if root == self.rank else self._arrived(meeting.values[root], root)

    def reduce(self, data: Any, operator: str) -> Any:
        operation, data = collectives.reduction_code(operator), for_a_core(data)
        has_items = isinstance(data, list | np.ndarray)
        if not has_items and not isinstance(bare(data), int | float | np.uint32):
            raise TypeError(Fault.NOT_A_NUMBER.message.format(type_a=type(data).__name__))
        collectives.check_reducible(_items(data) if isinstance(data, list) else data)
        meeting = self._meet("reduce", (operation, has_items), data)
        if meeting.total is None:
            with np.errstate(over="ignore"):  # a uint32 is meant to wrap
                meeting.total = _reduced([meeting.values[rank] for rank in range(self.count)], operation)
        return for_a_core(meeting.total)
