"""Work that has been issued, and the order in which it gets its cores."""

import contextlib
import contextvars
import functools
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from epy.compiler.summary import Summary
from epy.errors import DeviceError
from epy.machine.protocol import CORES
from epy.profiling import open_tallies
from epy.profiling.tally import DeviceIdentity
from epy.runtime.callbacks import CallbackThread, is_in_callback_added_before, next_moment
from epy.runtime.channel_use import ChannelUse
from epy.runtime.deadlock import core_list
from epy.runtime.futures import Owner, WorkControl, WorkFuture, stopped_by_ctrl_c
from epy.runtime.locking import SafeCondition
from epy.runtime.recording import LAUNCH

MAX_QUEUED = 64

T = TypeVar("T")


def is_in_a_device() -> bool:
    """Whether this is a device's own thread, where what the garbage collector closes must not wait for it."""
    return threading.current_thread().name.startswith(("epy device", "epy core"))


@dataclass(frozen=True)
class Placement:
    count: int
    cores: tuple[int, ...] | None  # ascending; None for whichever are idle
    among: frozenset[int] = frozenset(range(CORES))  # the idle cores that will do
    may_be_fewer: bool = False  # so one idle core is enough

    @classmethod
    def on(cls, cores: Sequence[int]) -> "Placement":
        return cls(len(cores), tuple(sorted(cores)))


EVERY_CORE = Placement.on(range(CORES))
NO_CORE = Placement.on([])


@dataclass
class Completion:
    """Tells whether some work has succeeded, without keeping its result or its device."""

    has_succeeded: bool = False


class Work(Generic[T]):
    """A launch or a copy, which needs some cores to itself. Users see only its `future`."""

    subject: tuple[str, str] | None = None  # its kind and its name, if profiles show it
    summary: Summary | None = None  # of a launch's kernel
    # The addresses of those that it uses. Work that needs no core waits for earlier work that has one of them.
    shared_arrays: frozenset[int] = frozenset()
    uses_scratch = False  # of the shared heap, for narrowed copies of some of those
    channels: Mapping[int, ChannelUse] = MappingProxyType({})  # by their bits
    is_speculative = False  # it is ahead of a map's results, so a device that closes does not wait for it

    is_debugged = False  # so the terminal may be a prompt's

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.control = WorkControl()
        self.future: WorkFuture[T] = WorkFuture(self.control)
        self.completion = Completion()
        self.tallies = open_tallies()  # of the profiles that cover it
        # In seconds by the device's own clock. `computing` is the time in the kernel, where that is known.
        self.started = self.ended = 0.0
        self.computing: float | None = None

    def must_follow(self, earlier: "Work[Any]") -> bool:
        """Whichever cores they have. The scratch space may lie where a dropped array is still in use."""
        if self.uses_scratch:
            return bool(earlier.shared_arrays)
        is_ordered = earlier.uses_scratch or not self.placement.count
        return is_ordered and not self.shared_arrays.isdisjoint(earlier.shared_arrays)

    def keeping(self, device: Owner) -> "Work[T]":
        """Keeps the device open for as long as the work or its future is referred to."""
        self.control.device = device
        return self

    def use_channels(self, channels: Mapping[int, ChannelUse]) -> None:
        """Its failure then reaches the threads that wait on them."""
        self.channels = channels
        for use in channels.values():
            use.queue.use(self)
        if channels:
            self.when_done(functools.partial(_leave_if_cancelled, weakref.ref(self), channels))

    def wake(self) -> None:
        """Something that it may be waiting for has come."""
        self.control.wake()

    def time_out(self, seconds: float) -> None:
        self.control.stop(TimeoutError, f"the kernel was still running after {seconds:g} s")

    def when_done(self, notify: Callable[[Future[T]], object]) -> None:
        """`notify` is called by the thread that ends or cancels the work, so it must not wait for the device."""
        Future.add_done_callback(self.future, notify)

    def note_closing(self) -> None:
        """A hook: a thread has begun to wait for the work, in order to close its device."""

    def settle(self, result: Any, error: BaseException | None) -> None:
        """Gives the future its outcome."""
        for use in self.channels.values():
            use.queue.leave(self, error)
        if error is None:
            self.completion.has_succeeded = True
            self.future.set_result(result)
        else:
            self.future.set_exception(error)


def _leave_if_cancelled(
    work: Callable[[], Work[Any] | None], channels: Mapping[int, ChannelUse], future: Future[Any]
) -> None:
    for use in channels.values() if future.cancelled() else ():
        use.queue.leave(work(), CancelledError("the launch was cancelled"))


_issued: contextvars.ContextVar[list[Work[Any]] | None] = contextvars.ContextVar("epy issued", default=None)


@contextlib.contextmanager
def issuing() -> Iterator[None]:
    """Ctrl-C in the block stops the work that it has issued, which nobody may have been handed yet."""
    issued: list[Work[Any]] = []
    token = _issued.set(issued)
    try:
        yield
    except KeyboardInterrupt:
        stopping = [
            work
            for work in issued
            if not (work.future.done() or work.future.cancel() or work.control.stop_request)
        ]
        for work in stopping:
            work.control.stop(KeyboardInterrupt, "interrupted")
        with (
            stopped_by_ctrl_c(stopping[0].future) if stopping else contextlib.nullcontext()
        ):  # for its report
            raise
    finally:
        _issued.reset(token)


class WorkQueue:
    """Each core gets its work in the order issued, and the cores of one piece of work start together."""

    def __init__(self, device: DeviceIdentity, clock: Callable[[], float] = time.monotonic) -> None:
        """Only the device's thread calls `clock`."""
        self.device = device
        self._callbacks = CallbackThread()
        self.now = 0.0  # when that thread last looked for work
        self._clock = clock
        self.has_news = False
        self.issued = 0  # how much work has ever been put
        self._changed = SafeCondition()
        self._waiting: list[Work[Any]] = []
        self._running: dict[Work[Any], tuple[int, ...]] = {}
        self._closing_since: int | None = None
        self._closed = False

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def _refuses(self) -> bool:
        """Whether the caller may issue no more work."""
        is_too_late = self._closing_since is not None and not is_in_callback_added_before(self._closing_since)
        return self._closed or is_too_late

    def put(self, work: Work[Any]) -> None:
        """Adds work to the queue, and blocks while that is full."""
        for tally in work.tallies if work.subject else ():
            with tally.lock:
                tally.issued_to.add(self.device)
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < MAX_QUEUED or self._refuses())
            if self._refuses():
                raise DeviceError("this device is closed")
            work.control.wake, work.control.callbacks = self.wake, self._callbacks
            work.control.hindrance = functools.partial(self._hindrance, id(work))
            if (issued := _issued.get()) is not None:
                issued.append(work)
            self._waiting.append(work)
            self.issued += 1
            self.wake()

    def _hindrance(self, work_id: int) -> str:
        """Names the running launch that the work waits for, perhaps behind other work. Empty if there is none."""
        with self._changed:
            cores: set[int] = set()
            arrays: frozenset[int] = frozenset()
            for work in reversed(self._waiting):
                wanted = work.placement.among if work.placement.cores is None else work.placement.cores
                if id(work) == work_id and not wanted:
                    arrays = work.shared_arrays
                if id(work) == work_id or arrays & work.shared_arrays or cores.intersection(wanted):
                    cores.update(wanted)
            for work, held in self._running.items():
                is_needed = arrays & work.shared_arrays or cores.intersection(held)
                if is_needed and work.subject and work.subject[0] == LAUNCH:
                    return (
                        f"waiting for the launch of '{work.subject[1]}' on {core_list(held)}. To end that, "
                        "call stop() on its future, or call epy.current_device().close() and press Ctrl-C again"
                    )
        return ""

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
            started = []
            waiting: list[Work[Any]] = []
            for work in self._waiting:
                where = work.placement
                wanted = where.cores or tuple(sorted(idle & where.among)[: where.count])
                can_start = len(wanted) >= (1 if where.may_be_fewer else where.count) and idle.issuperset(
                    wanted
                )
                if can_start and work.shared_arrays:
                    can_start = not any(map(work.must_follow, (*self._running, *waiting)))
                if not can_start and not work.future.cancelled():
                    waiting.append(work)
                    idle.difference_update(wanted)  # so that later work cannot overtake it
                elif work.future.set_running_or_notify_cancel():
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
        work.settle(result, error)

    def fail_waiting(self, error: BaseException) -> None:
        with self._changed:
            waiting, self._waiting = self._waiting, []
            self.wake()
        for work in waiting:
            if work.future.set_running_or_notify_cancel():
                work.settle(None, error)

    def begin_closing(self) -> None:
        """From now on, only callbacks that have been added already may issue work."""
        with self._changed:
            if self._closing_since is None:
                self._closing_since = next_moment()
            issued = [*self._running, *self._waiting]
            self.wake()
        for work in issued:
            work.note_closing()

    def awaited(self) -> list[Work[Any]]:
        """The unfinished work that closing waits for, the running first."""
        with self._changed:
            return [work for work in (*self._running, *self._waiting) if not work.is_speculative]

    def await_idle(self, seconds: float) -> bool:
        """Whether the awaited work and the callbacks have all ended. Each is given that long."""
        with self._changed:
            self._changed.wait_for(lambda: not self.awaited(), seconds)
        return self._callbacks.finish(seconds) and not self.awaited()

    def close(self) -> None:
        """Takes no more work, and stops all that is left."""
        with self._changed:
            self._closed = True
        self.fail_waiting(DeviceError("the device was closed before this work could start"))
        with self._changed:
            for work in self._running:
                work.control.stop(DeviceError, "the device was closed")
