"""The host script's side of ePython's messages. It is the core with the id 16."""

from typing import Any

from epy.compiler.frontend.epython.world import Relay
from epy.machine.protocol import REDUCTIONS
from epython.session import HOST_ID, WORLD, current, from_core, to_core


def _ask(doing: str, kind: Relay, *details: Any) -> Any:
    if details and details[0] not in WORLD.ids:
        raise ValueError(f"there is no core {details[0]!r}: the cores are 0 to 15, and the host is {HOST_ID}")
    office = current()[1].office
    return office.wait(office.attempt(HOST_ID, kind, *details), doing)


def _post(data: Any, pid: int) -> None:
    value = to_core(data, "the message")
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str):
            raise TypeError("only numbers, booleans and None can be sent")
        _ask(f"send() for core {pid}", Relay.POST, pid, item)


def send(data: Any, pid: int, length: int | None = None) -> None:
    """Sends a number, or each item of a list."""
    _post(data if length is None else data[:length], pid)
    _ask(f"send() for core {pid}", Relay.AWAIT_TAKEN, pid)


def recv(pid: int, len: int | None = None) -> Any:
    """One value, or a list of `len`."""
    if len is not None:
        return [recv(pid) for _ in range(len)]
    return from_core(_ask(f"recv() for core {pid}", Relay.TAKE, pid))


def sendrecv(data: Any, pid: int) -> Any:
    _post(data, pid)
    return recv(pid)


def probe(pid: int) -> bool:
    return bool(_ask("probe()", Relay.HAS_POST, pid))


def sync() -> None:
    """Waits until all 16 cores have called it too."""
    _ask("sync()", Relay.SYNC)


def bcast(data: Any, root: int) -> Any:
    """From the host to all 16 cores. A core's own broadcast reaches only the other cores."""
    if root != HOST_ID:
        raise ValueError(f"a broadcast from core {root} does not reach the host; send it to {HOST_ID}")
    for pid in WORLD.device_cores:
        _post(data, pid)
    return data


def reduce(data: Any, operator: str) -> Any:
    """The cores reduce among themselves, so the host's own value is all there is."""
    if operator not in REDUCTIONS:
        raise ValueError(f"reduce() takes one of {', '.join(map(repr, REDUCTIONS))}")
    return data


def coreid() -> int:
    return HOST_ID


def numcores() -> int:
    return len(WORLD.ids)


def ishost() -> bool:
    return True


def isdevice() -> bool:
    return False
