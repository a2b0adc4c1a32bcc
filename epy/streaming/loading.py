"""Prepares items away from the caller's thread."""

import concurrent.futures
import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any, NamedTuple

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


class Loaded(NamedTuple):
    """A load that has ended."""

    task: Task
    outcome: CallArguments | BaseException


def _attempt(task: Task, load: Callable[[], CallArguments]) -> Loaded:
    try:
        return Loaded(task, load())
    except BaseException as error:
        return Loaded(task, error)


def _ended(task: Task, future: Future[CallArguments]) -> Loaded:
    error = CancelledError("the executor cancelled this load") if future.cancelled() else future.exception()
    return Loaded(task, future.result() if error is None else error)


class _Threads:
    """Threads that end when idle, so that a map that is left unfinished but still referred to keeps none.

    Unlike ThreadPoolExecutor's, one that is stuck does not keep the process from exiting. Nor do they make a future
    for each call, which would take longer than a short item does.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._due: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._serving = 0
        self._is_shut = False

    def submit(self, function: Callable[[], None]) -> None:
        with self._lock:
            self._due.put(function)
            if self._serving < self._most:
                self._serving += 1
                thread = threading.Thread(target=self._serve, name="epy loader", daemon=True)
                # Noted first, since Ctrl-C may come while it starts.
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
                thread.start()

    def _serve(self) -> None:
        while not self._is_shut:
            try:
                function = self._due.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if self._due.empty():
                        self._serving -= 1
                        return
            else:
                if not self._is_shut:
                    function()
                del function  # which holds an item

    def shutdown(self) -> None:
        self._is_shut = True
        with contextlib.suppress(queue.Empty):
            while True:
                self._due.get_nowait()
        for _ in self._threads:
            self._due.put(lambda: None)  # to wake it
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
        self.pending: dict[
            Task, Future[CallArguments] | None
        ] = {}  # with the executor's future, if there is one
        self._function = function
        self._executor = executor or _Threads(workers)
        self._intake = intake

    def submit(self, task: Task, on_end: Callable[[Loaded], None]) -> None:
        """Starts the task's load, or fails the task. What `on_end` gets is then for `collect`."""
        assert task.to_load
        load = functools.partial(_load, self._function, task.to_load, self._intake)
        try:
            if isinstance(self._executor, _Threads):
                self._executor.submit(lambda: on_end(_attempt(task, load)))
                self.pending[task] = None
            else:
                self.pending[task] = future = self._executor.submit(load)
                future.add_done_callback(lambda future: on_end(_ended(task, future)))
        except Exception as error:  # the executor is broken, or has been shut down
            task.fail(error, is_fatal=True)

    def collect(self, loaded: Loaded) -> Task:
        """The task of a load that has ended, now with its call or its error."""
        task, outcome = loaded
        del self.pending[task]
        if isinstance(outcome, BaseException):
            task.fail(outcome, isinstance(outcome, BrokenExecutor | CancelledError))
        else:
            task.calls, task.to_load = [outcome], None
        return task

    def close(self) -> None:
        """Cancels the loads that have not begun, and waits for the others. The caller's executor stays open."""
        if isinstance(self._executor, _Threads):
            self._executor.shutdown()
        else:
            concurrent.futures.wait(
                [future for future in self.pending.values() if future and not future.cancel()], _PATIENCE
            )
