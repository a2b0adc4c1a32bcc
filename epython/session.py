"""What a host script has on the current device, and how its values get there and back."""

import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from epy.compiler.epython.showing import wrapped
from epy.compiler.epython.world import World
from epy.device import Device, choose_device
from epy.machine.values import shown_float
from epython.post_office import PostOffice

WORLD = World(has_script=True)
HOST_ID = WORLD.host_ids.start


@dataclass
class Session:
    office: PostOffice = field(default_factory=lambda: PostOffice(WORLD))
    variables: frozenset[str] = frozenset()
    latest: dict[int, Any] = field(default_factory=dict)  # by core: the handle of its latest launch


_sessions: weakref.WeakKeyDictionary[Device, Session] = weakref.WeakKeyDictionary()


def current() -> tuple[Device, Session]:
    device = choose_device(None)
    return device, _sessions.get(device) or _sessions.setdefault(device, Session())


def to_core(value: Any, what: str, inside: bool = False) -> Any:
    """Ints wrap, and any sequence of numbers becomes a list."""
    if isinstance(value, np.ndarray | np.generic):
        value = (value.ravel() if value.ndim else value).tolist()
    if isinstance(value, list | tuple | range) and not inside:
        return (
            value
            if type(value) is list and set(map(type, value)) == {float}
            else [to_core(v, what, True) for v in value]
        )
    if not isinstance(value, int | float | str | None):
        raise TypeError(
            f"{what} {'holds' if inside else 'is'} a {type(value).__name__}; ePython takes numbers and flat lists"
        )
    return wrapped(value) if isinstance(value, int) and not isinstance(value, bool) else value


def from_core(value: Any) -> Any:
    """Arrays come back flat, and floats with the digits that tell them apart."""
    if isinstance(value, list | tuple):
        return [from_core(item) for item in (value[0] if isinstance(value, tuple) else value)]
    return shown_float(value) if isinstance(value, float) else value
