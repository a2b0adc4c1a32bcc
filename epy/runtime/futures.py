"""The future that a user gets for a piece of work, and how Ctrl-C and `cancel` reach the work through it."""

import concurrent.futures
import contextlib
import contextvars
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from epy.errors import DeviceError
from epy.runtime.callbacks import CallbackThread
from epy.runtime.locking import SafeFuture

STOPPING_PATIENCE = 10.0  # seconds to wait for work that has been told to stop
_SECONDS_TO_NOTICE_CTRL_C = 0.2

T = TypeVar("T")


@dataclass(frozen=True)
class StopRequest:
    exception: type[BaseException]
    reason: str


class Owner(Protocol):
    """A device, as its futures see it."""

    def _callback_context(self) -> contextvars.Context: ...


class WorkControl:
    """All that a future knows of its work. So a future that is kept does not keep the data that was sent."""

    def __init__(self) -> None:
        self.stop_request: StopRequest | None = None
        self.device: Owner | None = None  # which closes when nothing refers to it
        # The queue sets these when it takes the work.
        self.wake: Callable[[], None] = lambda: None
        self.hindrance: Callable[[], str] = str  # says which launch keeps it from starting, if any does
        self.callbacks: CallbackThread | None = None

    def stop(self, exception: type[BaseException], reason: str) -> None:
        """Asks the device's thread to end the work with that exception. The first request counts."""
        self.stop_request = self.stop_request or StopRequest(exception, reason)
        self.wake()


class WorkFuture(SafeFuture[T]):
    """Has the interface of `Future`, and `stop`. Ctrl-C while waiting for its outcome stops the work."""

    def __init__(self, control: WorkControl) -> None:
        super().__init__()
        self._control = control
        self._process = os.getpid()

    def cancel(self) -> bool:
        cancelled = super().cancel()
        if cancelled:
            self._control.wake()  # it may be holding up later work
        return cancelled

    def stop(self) -> None:
        """Cancels the work, or ends a launch that has begun, without waiting. `result()` raises CancelledError."""
        if not self.cancel():
            self._control.stop(CancelledError, "stopped")

    def result(self, timeout: float | None = None) -> T:
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._process != os.getpid() and not self.done():
            raise DeviceError("this future belongs to the parent process, and can never end in this one")
        with stopped_by_ctrl_c(self):
            # In slices, since a wait is not woken by a signal that comes just before it, or to another thread.
            left = math.inf if timeout is None else timeout
            while left > _SECONDS_TO_NOTICE_CTRL_C:
                with contextlib.suppress(concurrent.futures.TimeoutError):
                    return super().exception(_SECONDS_TO_NOTICE_CTRL_C)
                left -= _SECONDS_TO_NOTICE_CTRL_C
            return super().exception(left)

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        def call() -> None:
            Future.add_done_callback(self, fn)  # done by now, so this calls it, and logs what it raises

        callbacks, device = self._control.callbacks, self._control.device
        if self.done() or not callbacks or not device:
            return call()
        super().add_done_callback(callbacks.expect(call, device._callback_context()))


@contextlib.contextmanager
def stopped_by_ctrl_c(future: WorkFuture[Any]) -> Iterator[None]:
    """Ctrl-C in the block cancels or stops the work, and raises a KeyboardInterrupt that says where its cores were."""
    try:
        yield
    except KeyboardInterrupt:
        if future.done():
            raise
        hindrance = future._control.hindrance()
        if future.cancel():
            if hindrance:
                raise KeyboardInterrupt(f"interrupted while {hindrance}") from None
            raise
        future._control.stop(KeyboardInterrupt, "interrupted")
        with contextlib.suppress(concurrent.futures.TimeoutError):
            if isinstance(error := Future.exception(future, STOPPING_PATIENCE), KeyboardInterrupt):
                raise error from None
        raise
