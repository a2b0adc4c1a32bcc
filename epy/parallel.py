"""What a kernel can ask of its launch. The compiler knows these by name; their bodies serve the python device."""

import contextvars
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from epy.compiler.bindings import intrinsic

__all__ = [
    "allgather",
    "bcast",
    "coreid",
    "cycles",
    "numcores",
    "physical_coreid",
    "probe",
    "recv",
    "recv_any",
    "reduce",
    "send",
    "sendrecv",
    "sync",
]


class Core(Protocol):
    """One core of a launch under CPython."""

    rank: int
    count: int
    physical: int

    def send(self, data: Any, pid: int, n: int | None) -> None: ...
    def recv(self, pid: int, n: int | None, out: Any) -> Any: ...
    def sendrecv(self, data: Any, pid: int, n: int | None, source: int, out: Any) -> Any: ...
    def probe(self, pid: int) -> bool: ...
    def recv_any(self, out: Any) -> tuple[int, Any]: ...
    def lock(self, number: int) -> AbstractContextManager[None]: ...
    def cycles(self) -> Any: ...
    def sleep(self, seconds: float) -> None: ...
    def await_channel(self, channel: Any, attempt: Callable[[], Any]) -> Any: ...
    def for_channel(self, value: Any) -> Any: ...
    def from_channel(self, channel: Any, parcel: Any) -> Any: ...
    def sync(self) -> None: ...
    def bcast(self, data: Any, source: int, out: Any) -> Any: ...
    def reduce(self, data: Any, operator: str, out: Any) -> Any: ...
    def allgather(self, data: Any, out: Any) -> Any: ...


current_core: contextvars.ContextVar[Core] = contextvars.ContextVar("epy core")


def running_core(name: str) -> Core:
    core = current_core.get(None)
    if core is None:
        raise RuntimeError(
            f"{name}() works only in a running kernel; to run one under CPython, set EPY_DEVICE=python"
        )
    return core


@intrinsic
def coreid() -> int:
    """This core's place in the launch, from 0."""
    return running_core("coreid").rank


@intrinsic
def numcores() -> int:
    """How many cores the launch has."""
    return running_core("numcores").count


@intrinsic
def physical_coreid() -> int:
    """The chip's own number for this core, from 0 to 15."""
    return running_core("physical_coreid").physical


@intrinsic
def cycles() -> Any:
    """This core's cycles since the launch began, as a uint32 that wraps."""
    return running_core("cycles").cycles()


@intrinsic
def send(data: Any, pid: int, n: int | None = None) -> None:
    """Sends a copy of `data`, or of its first `n` items, and waits until the core `pid` has received it."""
    running_core("send").send(data, pid, n)


@intrinsic
def recv(pid: int, n: int | None = None, *, out: Any = None) -> Any:
    """The next value that the core `pid` sends here. With `n`, it must have that many items.

    Here and in the other calls, an array as `out` takes the items of one with its shape and dtype, and is returned.
    """
    return running_core("recv").recv(pid, n, out)


@intrinsic
def recv_any(*, out: Any = None) -> tuple[int, Any]:
    """The rank of a core that sends here, and the value that it sends."""
    return running_core("recv_any").recv_any(out)


@intrinsic
def sendrecv(data: Any, pid: int, n: int | None = None, *, source: int | None = None, out: Any = None) -> Any:
    """Sends to the core `pid` while receiving from it, or from `source`."""
    return running_core("sendrecv").sendrecv(data, pid, n, pid if source is None else source, out)


@intrinsic
def probe(pid: int) -> bool:
    """Whether the core `pid` is waiting to send here."""
    return running_core("probe").probe(pid)


@intrinsic
def sync() -> None:
    """Waits until every core of the launch has called it."""
    running_core("sync").sync()


@intrinsic
def bcast(data: Any, source: int, *, out: Any = None) -> Any:
    """The `data` of the core `source`, on every core."""
    return running_core("bcast").bcast(data, source, out)


@intrinsic
def reduce(data: Any, operator: str, *, out: Any = None) -> Any:
    """The "sum", "min", "max" or "prod" of every core's `data`, item by item for arrays, lists and tuples."""
    return running_core("reduce").reduce(data, operator, out)


@intrinsic
def allgather(data: Any, *, out: Any = None) -> Any:
    """Every core's `data`, by rank: arrays joined along their first axis, or a list of any other values."""
    return running_core("allgather").allgather(data, out)
