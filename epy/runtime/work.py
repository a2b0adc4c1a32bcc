"""Work that has been issued, and the order in which it gets its cores."""

import concurrent.futures
import contextlib
import contextvars
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from epy.errors import DeviceError
from epy.machine.protocol import CORES
from epy.runtime.locking import SafeCondition, SafeFuture

MAX_QUEUED = 64
CLOSING_PATIENCE = 2.0  # seconds without any work ending, after which a closing device stops the rest
STOPPING_PATIENCE = 10.0
_SECONDS_TO_NOTICE_CTRL_C = 0.2

T = TypeVar("T")


def is_in_a_device() -> bool:
    """The garbage collector may close things in a device's own threads, where they must not wait for it."""
    return threading.current_thread().name.startswith(("epy device", "epy core"))


@dataclass(frozen=True)
class Placement:
    count: int
    cores: tuple[int, ...] | None  # ascending; None for whichever are idle
    among: frozenset[int] = frozenset(range(CORES))  # the idle cores that will do

    @classmethod
    def on(cls, cores: Sequence[int]) -> "Placement":
        return cls(len(cores), tuple(sorted(cores)))


EVERY_CORE = Placement.on(range(CORES))


@dataclass(frozen=True)
class StopRequest:
    exception: type[BaseException]
    reason: str


class _Callbacks:
    """Runs futures' callbacks in order, off the device's thread, so that they may wait for the device."""

    def __init__(self) -> None:
        self.due: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._expected = 0
        self._thread: threading.Thread | None = None

    def expect(self) -> None:
        """The thread starts now, since by the time the call is due Python may be exiting, and start none."""
        with self._lock:
            if not self._expected:
                self._thread = threading.Thread(target=self._run, name="epy callbacks", daemon=True)
                self._thread.start()
            self._expected += 1

    def _run(self) -> None:
        while True:
            # Future logs what a callback raises, unless that is something like SystemExit.
            with contextlib.suppress(BaseException):
                self.due.get()()
            with self._lock:
                self._expected -= 1
                if not self._expected:
                    return

    def finish(self) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(CLOSING_PATIENCE)


class Work(SafeFuture[T], Generic[T]):
    """A future whose work needs some cores to itself. Ctrl-C while waiting for its outcome stops it."""

    def __init__(self, placement: Placement) -> None:
        super().__init__()
        self.placement = placement
        self.stop_request: StopRequest | None = None
        # In seconds by the device's own clock. `computing` is the time in the kernel, where that is known.
        self.started = self.ended = 0.0
        self.computing: float | None = None
        self._kept: object = None
        self._queue: WorkQueue | None = None
        self._process = os.getpid()

    def keeping(self, device: object) -> "Work[T]":
        """A device closes when nothing refers to it, so its futures do."""
        self._kept = device
        return self

    def stop(self, exception: type[BaseException], reason: str) -> None:
        self.stop_request = self.stop_request or StopRequest(exception, reason)
        if self._queue:
            self._queue.wake()

    def time_out(self, seconds: float) -> None:
        self.stop(TimeoutError, f"the kernel was still running after {seconds:g} s")

    def cancel(self) -> bool:
        cancelled = super().cancel()
        if cancelled and self._queue:
            self._queue.wake()  # it may be holding up later work
        return cancelled

    def result(self, timeout: float | None = None) -> T:
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._process != os.getpid() and not self.done():
            raise DeviceError("this future belongs to the parent process, and can never end in this one")
        with self.stopped_by_ctrl_c():
            # In slices, since a wait is not woken by a signal that comes just before it, or to another thread.
            left = math.inf if timeout is None else timeout
            while left > _SECONDS_TO_NOTICE_CTRL_C:
                with contextlib.suppress(concurrent.futures.TimeoutError):
                    return super().exception(_SECONDS_TO_NOTICE_CTRL_C)
                left -= _SECONDS_TO_NOTICE_CTRL_C
            return super().exception(left)

    @contextlib.contextmanager
    def stopped_by_ctrl_c(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self.done() or self.cancel():
                raise
            self.stop(KeyboardInterrupt, "interrupted")
            with contextlib.suppress(concurrent.futures.TimeoutError):
                if isinstance(error := super().exception(STOPPING_PATIENCE), KeyboardInterrupt):
                    raise error from None
            raise

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        def call() -> None:
            Future.add_done_callback(self, fn)  # done by now, so this calls it, and logs what it raises

        if self.done() or not self._queue:
            return call()
        callbacks = self._queue.callbacks
        callbacks.expect()
        super().add_done_callback(lambda _: callbacks.due.put(call))


_issued: contextvars.ContextVar[list[Work[Any]] | None] = contextvars.ContextVar("epy issued", default=None)


@contextlib.contextmanager
def issuing() -> Iterator[None]:
    """Ctrl-C in the block stops the work that it has issued, which nobody may have been handed yet."""
    issued: list[Work[Any]] = []
    token = _issued.set(issued)
    try:
        yield
    except KeyboardInterrupt:
        stopping = [work for work in issued if not (work.done() or work.cancel() or work.stop_request)]
        for work in stopping:
            work.stop(KeyboardInterrupt, "interrupted")
        with stopping[0].stopped_by_ctrl_c() if stopping else contextlib.nullcontext():  # for its report
            raise
    finally:
        _issued.reset(token)


class WorkQueue:
    """Each core gets its work in the order issued, and the cores of one piece of work start together."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        """Only the device's thread calls `clock`."""
        self.callbacks = _Callbacks()
        self.now = 0.0  # when that thread last looked for work
        self._clock = clock
        self.has_news = False
        self._changed = SafeCondition()
        self._waiting: list[Work[Any]] = []
        self._running: dict[Work[Any], tuple[int, ...]] = {}
        self._closed = False

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def put(self, work: Work[Any]) -> None:
        """Blocks while the queue is full."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < MAX_QUEUED or self._closed)
            if self._closed:
                raise DeviceError("this device is closed")
            work._queue = self
            if (issued := _issued.get()) is not None:
                issued.append(work)
            self._waiting.append(work)
            self.wake()

    def wake(self) -> None:
        with self._changed:
            self.has_news = True
            self._changed.notify_all()

    def await_news(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.has_news, seconds)

    def take(self, block: bool) -> list[tuple[Work[Any], tuple[int, ...]]] | None:
        """The work that can start now, with its cores. None once the queue is closed and all work is over."""
        with self._changed:
            if block:
                self._changed.wait_for(lambda: self.has_news)
            self.has_news = False
            if self._closed and not self._waiting and not self._running:
                return None
            self.now = self._clock()
            idle = set(range(CORES)).difference(*self._running.values())
            started, waiting = [], []
            for work in self._waiting:
                where = work.placement
                wanted = where.cores or tuple(sorted(idle & where.among)[: where.count])
                can_start = len(wanted) == where.count and idle.issuperset(wanted)
                if not can_start and not work.cancelled():
                    waiting.append(work)
                    idle.difference_update(wanted)  # so that later work cannot overtake it
                elif work.set_running_or_notify_cancel():
                    idle.difference_update(wanted)
                    self._running[work], work.started = wanted, self.now
                    started.append((work, wanted))
            if len(waiting) < len(self._waiting):
                self._changed.notify_all()
            self._waiting = waiting
            return started

    def finish(self, work: Work[Any], result: Any = None, error: BaseException | None = None) -> None:
        with self._changed:
            del self._running[work]
            work.ended = self._clock()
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
        try:
            with self._changed:
                self._closed = True
                self.wake()
                is_ending = patient
                while is_ending and (left := len(self._waiting) + len(self._running)):
                    is_ending = self._changed.wait_for(
                        lambda left=left: len(self._waiting) + len(self._running) < left,  # type: ignore[misc]
                        CLOSING_PATIENCE,
                    )
        finally:  # Ctrl-C only ends the patience
            self.fail_waiting(DeviceError("the device was closed before this work could start"))
            with self._changed:
                for work in self._running:
                    work.stop(DeviceError, "the device was closed")
        if patient:
            self.callbacks.finish()
