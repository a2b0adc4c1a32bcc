"""Prepares items away from the caller's thread."""

import collections
import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any

from epy.runtime.locking import SafeCondition, SafeFuture
from epy.streaming.tasks import CallArguments, Task
from epy.streaming.values import Intake

_IDLE_SECONDS = 0.25
_PATIENCE = 5.0  # for loads that have begun, once the map is over


def _load(function: Callable[..., Any], given: Sequence[Any], intake: Intake) -> CallArguments:
    loaded = function(*given)
    if len(given) == 1:
        return intake([loaded])
    if not isinstance(loaded, tuple) or len(loaded) != len(given):
        shown = f"{len(loaded)} values" if isinstance(loaded, tuple) else f"a {type(loaded).__name__}"
        raise TypeError(
            f"with {len(given)} iterables, load must return a tuple of as many arguments, not {shown}"
        )
    return intake(loaded)


class _Threads(Executor):
    """An executor whose threads end when idle, so that a map that is left unfinished but still referred to
    keeps none. Unlike ThreadPoolExecutor's, one that is stuck does not keep the process from exiting."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._changed = SafeCondition()
        self._due: collections.deque[tuple[Future[Any], Callable[[], Any]]] = collections.deque()
        self._threads: list[threading.Thread] = []
        self._serving = 0
        self._is_shut = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = SafeFuture()
        with self._changed:
            self._due.append((future, lambda: fn(*args, **kwargs)))
            self._changed.notify()
            if self._serving < self._most:
                self._serving += 1
                thread = threading.Thread(target=self._serve, name="epy loader", daemon=True)
                # Noted first, since Ctrl-C may come while it starts.
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
                thread.start()
        return future

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._due or self._is_shut, _IDLE_SECONDS)
                if self._is_shut or not self._due:
                    self._serving -= 1
                    return
                future, function = self._due.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._changed:
            self._is_shut = True
            self._changed.notify_all()
        deadline = time.monotonic() + _PATIENCE
        for thread in self._threads:
            if thread is threading.current_thread():  # the garbage collector may end a map anywhere
                continue
            starting_until = time.monotonic() + _IDLE_SECONDS
            while thread.ident is None and time.monotonic() < starting_until:
                time.sleep(0.001)
            with contextlib.suppress(RuntimeError):  # it never started
                thread.join(max(deadline - time.monotonic(), 0))


class Loader:
    def __init__(
        self, function: Callable[..., Any], workers: int, executor: Executor | None, intake: Intake
    ) -> None:
        self.workers = workers
        self.pending: dict[Future[CallArguments], Task] = {}
        self._function = function
        self._executor = executor or _Threads(workers)
        self._intake = intake

    def submit(self, task: Task, on_end: Callable[[Future[Any]], None]) -> None:
        """Starts the task's load, or fails the task. `on_end` gets the load's future, which is then for `collect`."""
        assert task.to_load
        try:
            future = self._executor.submit(_load, self._function, task.to_load, self._intake)
        except Exception as error:  # the executor is broken, or has been shut down
            task.fail(error, is_fatal=True)
        else:
            self.pending[future] = task
            future.add_done_callback(on_end)

    def collect(self, future: Future[CallArguments]) -> Task:
        """The task of a load that has ended, now with its call or its error."""
        task = self.pending.pop(future)
        error = (
            CancelledError("the executor cancelled this load") if future.cancelled() else future.exception()
        )
        if error is None:
            task.calls, task.to_load = [future.result()], None
        else:
            task.fail(error, isinstance(error, BrokenExecutor | CancelledError))
        return task

    def close(self) -> None:
        """Cancels the loads that have not begun, and waits for the others. The caller's executor stays open."""
        begun = [future for future in self.pending if not future.cancel()]
        if isinstance(self._executor, _Threads):
            self._executor.shutdown()
        else:
            concurrent.futures.wait(begun, _PATIENCE)
