"""Work that has been issued, and the order in which it gets its cores."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from epy.errors import DeviceError
from epy.machine.protocol import CORES

MAX_QUEUED = 64
CLOSING_PATIENCE = 2.0  # seconds without any work ending, after which a closing device stops the rest
_STOPPING_PATIENCE = 10.0

T = TypeVar("T")


@dataclass(frozen=True)
class Placement:
    count: int
    cores: tuple[int, ...] | None  # ascending; None for whichever are idle

    @classmethod
    def on(cls, cores: Sequence[int]) -> "Placement":
        return cls(len(cores), tuple(sorted(cores)))


@dataclass(frozen=True)
class StopRequest:
    exception: type[BaseException]
    reason: str


class _Callbacks:
    """Runs futures' callbacks in order, off the device's thread, so that they may wait for the device."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._running = False

    def add(self, call: Callable[[], None]) -> None:
        with self._lock:
            self._calls.put(call)
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="epy callbacks", daemon=True).start()

    def _run(self) -> None:
        while True:
            with self._lock:
                self._running = not self._calls.empty()
                if not self._running:
                    return
            self._calls.get()()


class Work(Future[T], Generic[T]):
    """A future whose work needs some cores to itself. Ctrl-C while waiting for its result stops it."""

    def __init__(self, placement: Placement) -> None:
        super().__init__()
        self.placement = placement
        self.stop_request: StopRequest | None = None
        self._kept: object = None
        self._queue: WorkQueue | None = None

    def keeping(self, device: object) -> "Work[T]":
        """A device closes when nothing refers to it, so its futures do."""
        self._kept = device
        return self

    def stop(self, exception: type[BaseException], reason: str) -> None:
        self.stop_request = self.stop_request or StopRequest(exception, reason)
        if self._queue:
            self._queue.wake()

    def result(self, timeout: float | None = None) -> T:
        try:
            return super().result(timeout)
        except KeyboardInterrupt:
            if self.done() or self.cancel():
                raise
            self.stop(KeyboardInterrupt, "interrupted")
            error = self.exception(_STOPPING_PATIENCE)
            if isinstance(error, KeyboardInterrupt):
                raise error from None
            raise

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        def call() -> None:
            Future.add_done_callback(self, fn)  # done by now, so this calls it, and logs what it raises

        callbacks = self._queue.callbacks if self._queue and not self.done() else None
        super().add_done_callback(lambda _: callbacks.add(call) if callbacks else call())


class WorkQueue:
    """Each core gets its work in the order issued, and the cores of one piece of work start together."""

    def __init__(self) -> None:
        self.callbacks = _Callbacks()
        self.has_news = False
        self._changed = threading.Condition()
        self._waiting: list[Work[Any]] = []
        self._running: dict[Work[Any], tuple[int, ...]] = {}
        self._closed = False

    def put(self, work: Work[Any]) -> None:
        """Blocks while the queue is full."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < MAX_QUEUED or self._closed)
            if self._closed:
                raise DeviceError("this device is closed")
            work._queue = self
            self._waiting.append(work)
            self.wake()

    def wake(self) -> None:
        with self._changed:
            self.has_news = True
            self._changed.notify_all()

    def take(self, block: bool) -> list[tuple[Work[Any], tuple[int, ...]]] | None:
        """The work that can start now, with its cores. None once the queue is closed and all work is over."""
        with self._changed:
            if block:
                self._changed.wait_for(lambda: self.has_news)
            self.has_news = False
            if self._closed and not self._waiting and not self._running:
                return None
            idle = set(range(CORES)).difference(*self._running.values())
            started, waiting = [], []
            for work in self._waiting:
                wanted = work.placement.cores or tuple(sorted(idle)[: work.placement.count])
                can_start = len(wanted) == work.placement.count and idle.issuperset(wanted)
                if not can_start and not work.cancelled():
                    waiting.append(work)
                    idle.difference_update(wanted)  # so that later work cannot overtake it
                elif work.set_running_or_notify_cancel():
                    idle.difference_update(wanted)
                    self._running[work] = wanted
                    started.append((work, wanted))
            if len(waiting) < len(self._waiting):
                self._changed.notify_all()
            self._waiting = waiting
            return started

    def finish(self, work: Work[Any], result: Any = None, error: BaseException | None = None) -> None:
        with self._changed:
            del self._running[work]
            self.wake()
        work.set_result(result) if error is None else work.set_exception(error)

    def fail_waiting(self, error: BaseException) -> None:
        with self._changed:
            waiting, self._waiting = self._waiting, []
            self.wake()
        for work in waiting:
            if work.set_running_or_notify_cancel():
                work.set_exception(error)

    def close(self, patient: bool) -> None:
        """Lets the work that was issued end, for as long as it keeps ending, and stops what is left."""
        with self._changed:
            self._closed = True
            self.wake()
            while patient and (left := len(self._waiting) + len(self._running)):
                patient = self._changed.wait_for(
                    lambda left=left: len(self._waiting) + len(self._running) < left,  # type: ignore[misc]
                    CLOSING_PATIENCE,
                )
        self.fail_waiting(DeviceError("the device was closed before this work could start"))
        with self._changed:
            for work in self._running:
                work.stop(DeviceError, "the device was closed")
