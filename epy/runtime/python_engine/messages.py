"""Messages and collectives between cores that take turns."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from epy.compiler.stdlib import collectives
from epy.compiler.width import bits
from epy.machine.dtypes import device_dtype
from epy.machine.faults import Fault
from epy.machine.protocol import REDUCTIONS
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


def _failure(fault: Fault, **details: Any) -> Exception:
    return fault.exception(fault.message.format(**details))


def _type_name(value: Any) -> str:
    return "numpy.ndarray" if isinstance(value, np.ndarray) else type(bare(value)).__name__


def _require_alike(own: Any, other: Any, of_dtypes: Fault, of_shapes: Fault, subject: str = "") -> None:
    dtype_a, dtype_b = (device_dtype(array.dtype, True, bits()).name for array in (own, other))
    if dtype_a != dtype_b:
        raise _failure(of_dtypes, subject=subject, dtype_a=dtype_a, dtype_b=dtype_b)
    axis = subject == "allgather"  # along which the lengths may differ
    if own.shape[axis:] != other.shape[axis:]:
        shape_a, shape_b = (str(array.shape).replace(" ", "") for array in (own, other))
        raise _failure(of_shapes, subject=subject, shape_a=shape_a, shape_b=shape_b)


def _check_out(out: Any) -> None:
    if out is not None and not isinstance(out, np.ndarray):
        raise _failure(Fault.OUT_NOT_AN_ARRAY, type_a=_type_name(out))


def _require_array(data: Any, out: Any) -> None:
    _check_out(out)
    if out is not None and not isinstance(data, np.ndarray):
        raise _failure(Fault.OUT_NEEDS_ARRAY, type_a=_type_name(data))


def _landed(result: Any, out: Any) -> Any:
    if out is None:
        return result
    _require_array(result, out)
    _require_alike(out, result, Fault.OUT_DTYPE, Fault.OUT_SHAPE)
    out[...] = result
    return out


def _is_number(value: Any) -> bool:
    return isinstance(bare(value), int | float | np.uint32)


def _items(data: Any) -> list[Any]:
    if isinstance(data, np.ndarray):
        return list(map(bare, data.ravel()))
    return list(map(bare, data if isinstance(data, list) else [data]))


def _combined(name: str, lower: list[Any], upper: list[Any]) -> list[Any]:
    if name in ("sum", "prod"):
        return list(map(operator.add if name == "sum" else operator.mul, lower, upper))
    beats = operator.lt if name == "min" else operator.gt
    return [b if b != b or beats(b, a) else a for a, b in zip(lower, upper, strict=True)]


def _reduced(values: list[Any], name: str) -> Any:
    """In the chip's order: the first ranks pair up until a power of two is left, and then all do."""
    first, partial = values[0], [_items(value) for value in values]
    while len(partial) > 1:
        paired = 2 * (len(partial) - (1 << len(partial).bit_length() - 1)) or len(partial)
        partial[:paired] = [_combined(name, partial[i], partial[i + 1]) for i in range(0, paired, 2)]
    (items,) = partial
    if isinstance(first, np.ndarray):
        return first.__array_wrap__(np.array(items, first.dtype).reshape(first.shape))
    items = [+item for item in items] if name in ("sum", "prod") else items
    return items if isinstance(first, list) else items[0]


class Messenger(ABC):
    """The functions of `epy.parallel`, for one core."""

    def __init__(self, mesh: Mesh, rank: int, physical: int) -> None:
        self.rank, self.count, self.physical = rank, mesh.count, physical
        self._mesh = mesh
        self._collectives = 0
        self._last_sender = -1

    @abstractmethod
    def _wait(self, call: str, awaited: Callable[[], Iterable[int]]) -> None:
        """Lets the other cores run, at least once, until `awaited` gives no ranks."""

    def _peer(self, given: Any) -> int:
        rank = operator.index(given)
        if not 0 <= rank < self.count:
            raise _failure(Fault.NO_SUCH_CORE, a=rank, b=self.count)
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

    def recv(self, pid: int, n: int | None, out: Any) -> Any:
        _check_out(out)
        return collectives.exactly(_landed(self._take("recv", self._peer(pid)), out), n)

    def recv_any(self, out: Any) -> tuple[int, Any]:
        in_turn = [(self._last_sender + 1 + step) % self.count for step in range(self.count)]

        def senders() -> list[int]:
            return [rank for rank in in_turn if (rank, self.rank) in self._mesh.offers]

        self._wait("recv_any", lambda: [] if senders() else set(in_turn) - {self.rank} or [self.rank])
        source = self._last_sender = senders()[0]
        return source, self.recv(source, None, out)

    def sendrecv(self, data: Any, pid: int, n: int | None, source: int, out: Any) -> Any:
        _check_out(out)
        target, source = self._peer(pid), self._peer(source)
        self._offer(data, target, n)
        received = self._take("sendrecv", source)
        self._await_taken("sendrecv", target)
        return collectives.exactly(_landed(received, out), n)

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

    def bcast(self, data: Any, source: int, out: Any) -> Any:
        _check_out(out)
        root = self._peer(source)
        meeting = self._meet("bcast", root, data if root == self.rank else None)
        return _landed(data if root == self.rank else self._arrived(meeting.values[root], root), out)

    def allgather(self, data: Any, out: Any) -> Any:
        _require_array(data, out)
        values = self._meet("allgather", isinstance(data, np.ndarray), data).values
        if not isinstance(data, np.ndarray):
            return [
                data if rank == self.rank else self._arrived(values[rank], rank) for rank in range(self.count)
            ]
        self._agree_with_first("allgather", values)
        whole = np.concatenate([np.asarray(values[rank]) for rank in range(self.count)])
        return _landed(values[self.rank].__array_wrap__(whole), out)

    def _agree_with_first(self, call: str, arrays: dict[int, Any]) -> None:
        """The error is that of the cores whose array is not like rank 0's."""
        _require_alike(arrays[self.rank], arrays[0], Fault.UNEQUAL_DTYPES, Fault.UNEQUAL_SHAPES, call)
        self._meet(call)

    def _match_length(self, terms: Hashable, items: Any) -> _Meeting:
        meeting = self._meet("reduce", terms, items)
        for other in map(meeting.values.__getitem__, range(self.count)):
            if len(other) != len(items):
                raise _failure(Fault.UNEQUAL_LENGTHS, a=len(items), b=len(other))
        return meeting

    def reduce(self, data: Any, operator: str, out: Any) -> Any:
        if not isinstance(operator, str) or operator not in REDUCTIONS:
            collectives.refuse_operator(operator)
        _require_array(data, out)
        if not isinstance(data, tuple):
            return _landed(self._reduce_part(data, operator), out)
        self._match_length(tuple, data)
        return tuple(self._reduce_part(part, operator) for part in data)

    def _reduce_part(self, data: Any, name: str) -> Any:
        data = for_a_core(data)
        if isinstance(bare(data), complex):
            return complex(self._reduce_part(np.full(1, data), name)[0])
        if isinstance(data, np.ndarray):
            if data.dtype.kind == "c" and name in ("min", "max"):
                raise _failure(Fault.NOT_A_NUMBER, type_a="complex")
            meeting = self._meet("reduce", (name, np.ndarray), data)
            self._agree_with_first("reduce", meeting.values)
        elif isinstance(data, list):
            if not all(map(_is_number, data)):
                raise _failure(Fault.NOT_REDUCIBLE)
            meeting = self._match_length((name, list), data)
        elif _is_number(data):
            meeting = self._meet("reduce", name, data)
        else:
            raise _failure(Fault.NOT_A_NUMBER, type_a=_type_name(data))
        if meeting.total is None:
            with np.errstate(over="ignore"):  # a uint32 is meant to wrap
                meeting.total = _reduced([meeting.values[rank] for rank in range(self.count)], name)
        return for_a_core(meeting.total)
