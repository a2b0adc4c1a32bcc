"""What a host script has on the current device, and how its values get there and back."""

import atexit
import collections
import os
import sys
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from epy.compiler.frontend.epython.showing import wrapped
from epy.compiler.frontend.epython.world import World
from epy.device import Device, choose_device, has_script_failed, note_script_failure
from epy.machine.values import shown_float
from epython.post_office import PostOffice

WORLD = World(has_script=True)
HOST_ID = WORLD.host_ids.start
_HANDLES_KEPT = 256  # for a script that asks for a result by its core


@dataclass
class Session:
    office: PostOffice = field(default_factory=lambda: PostOffice(WORLD))
    variables: frozenset[str] = frozenset()
    handles: collections.deque[Any] = field(default_factory=lambda: collections.deque(maxlen=_HANDLES_KEPT))


_sessions: weakref.WeakKeyDictionary[Device, Session] = weakref.WeakKeyDictionary()


def current() -> tuple[Device, Session]:
    device = choose_device(None)
    return device, _sessions.get(device) or _sessions.setdefault(device, Session())


def finish() -> bool:
    """Lets every launch end, and shows the failures that the script never met. Gives whether there were none."""
    failures = [failure for session in list(_sessions.values()) for failure in session.office.drain()]
    for failure in failures:
        print(f"In a kernel that was never waited for: {type(failure).__name__}: {failure}", file=sys.stderr)
    return not failures


@atexit.register  # after epy's own, and so called before the devices close
def _at_exit() -> None:
    if not has_script_failed():
        try:
            finish()
        except KeyboardInterrupt as interrupt:
            note_script_failure(interrupt)


os.register_at_fork(after_in_child=_sessions.clear)  # their launches can never end in a child


def to_core(value: Any, what: str, inside: bool = False) -> Any:
    """A host value as ePython takes it: ints wrap, and any sequence of numbers becomes a list."""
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
    """A core's value as ePython gives it: arrays flat, and floats with the digits that tell them apart."""
    if isinstance(value, list | tuple):
        return [from_core(item) for item in (value[0] if isinstance(value, tuple) else value)]
    return shown_float(value) if isinstance(value, float) else value
