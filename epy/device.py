"""Devices, and which one is current."""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import functools
import importlib.util
import itertools
import operator
import os
import sys
import threading
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, overload

from epy.errors import DeviceError
from epy.machine.protocol import CORES
from epy.memory import ChipMemory, Memory
from epy.profiling.tally import DeviceIdentity
from epy.runtime.closing import drain
from epy.runtime.engine import Engine
from epy.runtime.work import EVERY_CORE, Placement, is_in_a_device
from epy.seeds import next_seed

_SECONDS_FOR_LAST_CALLBACKS = 2.0  # those of work that closing has stopped

_entered_here: contextvars.ContextVar[tuple[Device, ...]] = contextvars.ContextVar("epy devices", default=())
_entered_anywhere: list[Device] = []
# In a future's callback: `_entered_anywhere` as it was when the callback was added.
_pinned: contextvars.ContextVar[tuple[Device, ...] | None] = contextvars.ContextVar(
    "epy pinned", default=None
)
_defaults: dict[str, Device] = {}
_devices: weakref.WeakValueDictionary[DeviceIdentity, Device] = weakref.WeakValueDictionary()
_exiting = threading.Event()
_opening = threading.RLock()


@functools.cache
def _is_on_a_parallella() -> bool:
    """Whether this is a Parallella, even one without the chip's driver, where "board" can say what is missing."""
    model = Path("/proc/device-tree/model")
    return os.path.exists("/dev/epiphany") or (model.is_file() and b"Parallella" in model.read_bytes())


def default_name() -> str:
    return os.environ.get("EPY_DEVICE") or ("board" if _is_on_a_parallella() else "sim")


def is_board(name: str) -> bool:
    return name == "board" or name.startswith("ssh://")


def _engine_for(identity: DeviceIdentity, seed: int) -> Engine:
    name, chaos = identity.name, identity.chaos
    if chaos is not None and name != "sim":
        raise ValueError(f"chaos is for the simulator, not for the device {name!r}")
    if name == "sim":
        if not importlib.util.find_spec("numba"):
            raise DeviceError(
                "the simulator needs Numba, which is not installed; on a Parallella, use 'board'"
            )
        from epy.backends.simulated import SimulatedChip
        from epy.runtime.chip_engine import ChipEngine

        return ChipEngine(SimulatedChip(chaos), identity, seed)
    if name == "python":
        from epy.runtime.python_engine import PythonEngine

        return PythonEngine(identity, seed)
    if is_board(name):
        from epy.backends.board import Board
        from epy.runtime.chip_engine import ChipEngine

        return ChipEngine(Board(name), identity, seed)
    raise DeviceError(f"there is no device {name!r}; the devices are sim, python, board and ssh://user@host")


def _close(engine: Engine, process: int) -> None:
    if process == os.getpid():
        engine.close()


class Device:
    """Sixteen cores: "sim" for the simulator, "ssh://user@host" or "board" for a Parallella, "python" for CPython.

    Without a name, EPY_DEVICE chooses. In a `with` block the device is current, and it closes at the end.
    `seed` chooses the cores' random numbers. Without it EPY_SEED does, or else they differ from run to run.
    """

    __module__ = "epy"

    def __init__(self, name: str | None = None, *, chaos: int | None = None, seed: int | None = None) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"a device's name is a str, not {type(name).__name__}")
        self.name = default_name() if name is None else name
        self._identity = DeviceIdentity(self.name, chaos)
        self.seed = next_seed() if seed is None else whole_number(seed, "seed")
        self._map_numbers = itertools.count()
        self._opened = _engine_for(self._identity, self.seed)
        self._process = os.getpid()
        self._finalizer = weakref.finalize(self, _close, self._opened, self._process)
        self._finalizer.atexit = False  # `_close_at_exit` does that
        try:
            self._opened.open()
            _devices[self._identity] = self
        except BaseException:
            self._finalizer.detach()
            self._opened.queue.close()  # without waiting for its thread, which may be compiling the simulator
            raise

    def __repr__(self) -> str:
        return f"<epy.Device {self.name!r}{'' if self._is_open else ', closed'}>"

    @property
    def _is_open(self) -> bool:
        return self._finalizer.alive and self._process == os.getpid()

    @property
    def _engine(self) -> Engine:
        if self._process != os.getpid():
            raise DeviceError("this device belongs to the parent process; open another in this one")
        if not self._finalizer.alive:
            raise DeviceError("this device is closed")
        return self._opened

    @overload
    def memory(self, core: int) -> Memory: ...

    @overload
    def memory(self) -> ChipMemory: ...

    def memory(self, core: int | None = None) -> Memory | ChipMemory:
        """A core's memory, or a tuple of every core's, once the work issued to it so far is done."""
        if core is None:
            return ChipMemory(map(self._engine.memory, range(CORES)))
        return self._engine.memory(core_number(core))

    def close(self) -> None:
        """Waits for the work that was issued, and for its callbacks. Ctrl-C stops them."""
        _close_devices([self], waits=True)

    def _stop(self) -> None:
        """Closes the device at once, and stops its work."""
        if self._finalizer.detach():
            _close(self._opened, self._process)

    def _callback_context(self) -> contextvars.Context:
        """A context in which the device that is current now stays so, whatever blocks begin or end meanwhile."""
        context = contextvars.copy_context()
        context.run(_pinned.set, _entered_elsewhere())
        return context

    def __enter__(self) -> Device:
        _ = self._engine
        _entered_here.set((*_entered_here.get(), self))
        _entered_anywhere.append(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        _entered_here.set(_entered_here.get()[:-1])
        with _opening:
            del _entered_anywhere[len(_entered_anywhere) - 1 - _entered_anywhere[::-1].index(self)]
        if self not in _entered_anywhere:
            _close_devices([self], waits=kind is None)


def open_devices() -> list[Device]:
    # `valuerefs` takes no lock, which a forked child might find held.
    return [device for reference in _devices.valuerefs() if (device := reference()) and device._is_open]


def _close_devices(devices: Sequence[Device], waits: bool) -> None:
    queues = [device._opened.queue for device in devices if device._is_open]
    may_wait = not is_in_a_device()
    try:
        if waits and may_wait:
            drain(queues)
    finally:
        for device in devices:
            device._stop()
        for queue in queues if may_wait else ():
            queue.await_idle(_SECONDS_FOR_LAST_CALLBACKS)


def note_script_failure(error: BaseException) -> None:
    """For a command that reports a script's exception in Python's place, and so must leave Python's mark too."""
    sys.last_value = error


def has_script_failed() -> bool:
    """Whether the process is ending by an uncaught exception or Ctrl-C. At a prompt, those end nothing."""
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


@atexit.register  # on import, so that the script's own exit functions run first, with their devices open
def _close_at_exit() -> None:
    _exiting.set()
    with contextlib.suppress(KeyboardInterrupt):
        _close_devices(open_devices(), waits=not has_script_failed())
    for opened_by_a_callback in open_devices():
        opened_by_a_callback._stop()


def _entered_elsewhere() -> tuple[Device, ...]:
    pinned = _pinned.get()
    return tuple(_entered_anywhere) if pinned is None else pinned


def choose_device(device: Device | str | None) -> Device:
    """The device asked for, or else the current one. A thread outside any `with` block follows the latest."""
    if isinstance(device, Device):
        return device
    if not isinstance(device, str | None):
        raise TypeError(f"device must be an epy.Device or its name, not {type(device).__name__}")
    for entered in reversed((*_entered_elsewhere(), *_entered_here.get())):
        if device in (None, entered.name) and entered._process == os.getpid():
            return entered
    name = device or default_name()
    with _opening:
        # A new one at exit would pass for the old, without its resident variables.
        if name not in _defaults or not (_defaults[name]._is_open or _exiting.is_set()):
            _defaults[name] = Device(name)
        return _defaults[name]


def current_device() -> Device:
    """The device that a kernel without `device=` would run on now. Outside any `with` block, this opens the default."""
    return choose_device(None)


def whole_number(value: Any, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an int, not {type(value).__name__}")
    return operator.index(value)


def core_number(value: Any) -> int:
    core = whole_number(value, "a core")
    if not 0 <= core < CORES:
        raise ValueError(f"there is no core {core}: the cores are 0 to {CORES - 1}")
    return core


def placement(target: int | Iterable[int] | None, auto: int | None = None) -> Placement:
    if auto is not None:
        if target is not None:
            raise ValueError("give either target or auto, not both")
        if not 1 <= whole_number(auto, "auto") <= CORES:
            raise ValueError(f"auto must be from 1 to {CORES} cores, not {auto}")
        return Placement(operator.index(auto), None)
    if target is None:
        return EVERY_CORE
    cores: list[int] = []
    for given in target if isinstance(target, Iterable) and getattr(target, "ndim", None) != 0 else [target]:
        if core_number(given) in cores:
            raise ValueError(f"target names core {given} twice")
        cores.append(core_number(given))
    if not cores:
        raise ValueError("target names no core")
    return Placement.on(cores)
