"""The loop of a map or a stream: read, load, launch, deliver. All of it runs in the caller's thread."""

import concurrent.futures
import queue
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from dataclasses import dataclass
from typing import Any

from epy.errors import ChipFailure, DeviceError, add_to_message
from epy.runtime.preparation import compile_watchers
from epy.runtime.work import STOPPING_PATIENCE, Work, is_in_a_device, issuing
from epy.streaming.batches import BATCH_BYTES, BatchSize
from epy.streaming.launcher import Launcher
from epy.streaming.loading import Loader
from epy.streaming.progress import REDRAW_SECONDS, Bar
from epy.streaming.read_ahead import ReadAhead
from epy.streaming.report import Meter
from epy.streaming.tasks import CallArguments, Outcome, Task, add_position, raisable
from epy.streaming.values import own_copy

_MOMENT = (
    0.005  # seconds: the longest that reading goes on, or a part of a batch waits, while more could be done
)


@dataclass(frozen=True)
class Policy:
    ordered: bool
    prefetch: (
        int | None
    )  # if it is given, reading goes that far ahead, and not just as far as keeps the cores busy
    on_error: Callable[[int, Exception], object] | None
    noun: str  # what a task's index counts
    advice: str  # after a MemoryError
    halves: Callable[[CallArguments], list[CallArguments]] = lambda _: []
    positions: bool = False


class Pipeline:
    def __init__(
        self,
        calls: Launcher,
        tasks: Iterator[Task],
        loader: Loader | None,
        policy: Policy,
        meter: Meter,
        bar: Bar,
    ) -> None:
        self._calls, self._loader, self._policy, self._meter, self._bar = calls, loader, policy, meter, bar
        self._source: Iterator[Task] | None = tasks
        self._ordered = policy.ordered
        self._batch = BatchSize(calls.cores)
        self._ahead = ReadAhead(policy.prefetch, loader is not None)
        self._undelivered: OrderedDict[Task, None] = OrderedDict()  # read, and not yet delivered
        self._loads: dict[Future[CallArguments], Task] = {}
        self._ready: deque[Task] = deque()  # for a core. If the order counts, some may still be loading
        self._launches: dict[Future[Any], list[Task]] = {}
        self._on_the_device: set[Future[Any]] = set()  # those that have not ended
        self._finished: deque[Task] = deque()  # unless the order counts
        self._ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()  # loads and launches
        self._read = self._unfinished = 0
        self._last_needed = float("inf")  # the number of the first task whose error will end the map
        self._reading_seconds = self._last_issue = 0.0

    def results(self) -> Generator[Any, None, None]:
        meter = self._meter
        meter.start()
        compile_watchers.append(meter.note_compiling)
        try:
            while self._source or self._undelivered:
                self._advance()
                if task := self._deliverable():
                    yield from self._deliver(task)
                elif self._undelivered and not self._may_read():
                    self._issue(whole_batches=False)
                    if not self._deliverable():
                        self._await_news(REDRAW_SECONDS)
                self._bar.update(meter.results + meter.skipped, len(self._undelivered), self._ahead.limit)
        finally:
            compile_watchers.remove(meter.note_compiling)
            self._close()

    def _charge(self, activity: str) -> float:
        return self._meter.charge(activity, len(self._on_the_device))

    def _advance(self) -> None:
        """Does what can be done without waiting, except for the source."""
        while not self._ended.empty():
            self._take_in(self._ended.get())
        self._issue(whole_batches=True)
        if self._reading_seconds > _MOMENT:  # results should not be kept waiting for a slow source
            if self._launches and not self._deliverable():
                self._await_news(min(self._reading_seconds / 10, REDRAW_SECONDS))
            if self._deliverable():
                return
        until = self._meter.now + _MOMENT
        while self._may_read() and self._meter.now < until:
            self._read_one()
            self._issue(whole_batches=self._meter.now - self._last_issue < _MOMENT)

    def _await_news(self, seconds: float) -> None:
        in_flight = len(self._on_the_device)
        try:
            ended = self._ended.get(timeout=seconds)
        except queue.Empty:
            return
        finally:
            self._meter.charge("loading" if self._loads or self._may_read() else "device", in_flight)
        self._take_in(ended)

    def _take_in(self, ended: Future[Any]) -> None:
        if ended in self._loads:
            self._loaded(self._loads.pop(ended), ended)
        else:
            assert isinstance(ended, Work)
            self._ran(self._launches.pop(ended), ended)
        self._charge("transfer")

    # Reading and loading

    def _may_read(self) -> bool:
        if not self._source or len(self._undelivered) >= self._ahead.limit:
            return False
        enough = (self._calls.most_in_flight + self._calls.cores) * self._batch.count
        return self._policy.prefetch is not None or self._unfinished < enough + (
            2 * self._loader.workers if self._loader else 0
        )

    def _read_one(self) -> None:
        assert self._source
        task = next(self._source, None)
        self._reading_seconds = self._charge("loading")
        if task is None:
            self._source = None
            return
        self._undelivered[task], task.number = None, self._read
        self._read += 1
        self._unfinished += 1
        if task.is_finished:
            self._finish(task)
            return
        if task.calls:
            self._ahead.note_item(task.calls[-1].size)
        if task.to_load is None or self._ordered:
            self._ready.append(task)
        if task.to_load is not None:
            self._load(task)

    def _load(self, task: Task) -> None:
        assert self._loader and task.to_load
        try:
            future = self._loader.submit(task.to_load)
        except Exception as error:  # the executor is broken, or has been shut down
            self._fail(task, error, is_fatal=True)
        else:
            self._loads[future] = task
            future.add_done_callback(self._ended.put)

    def _loaded(self, task: Task, future: Future[CallArguments]) -> None:
        error = (
            CancelledError("the executor cancelled this load") if future.cancelled() else future.exception()
        )
        if error is not None:
            self._fail(task, error, isinstance(error, BrokenExecutor | CancelledError))
            return
        task.calls, task.to_load = [future.result()], None
        if not self._policy.ordered:
            self._ready.append(task)

    # Launching

    def _issue(self, whole_batches: bool) -> None:
        """A part of a batch goes only to a core that would be idle otherwise."""
        while self._ready and len(self._launches) < self._calls.most_in_flight:
            if self._is_too_far_ahead(self._ready[0]):
                return
            count = 1 if self._ready[0].runs_alone else self._batch.count
            is_whole = len(self._ready) >= count and self._ready[count - 1].to_load is None
            if not is_whole and (whole_batches or len(self._launches) >= self._calls.cores):
                return
            tasks = self._next_batch()
            if not tasks:
                return
            with issuing():
                self._launch(tasks)
            self._charge("transfer")
            self._last_issue = self._meter.now

    def _is_too_far_ahead(self, task: Task) -> bool:
        """It was read before large results lowered the limit, and its own should not pile up."""
        delivered = self._read - len(self._undelivered)
        return task.number - delivered >= self._ahead.limit and bool(self._launches or self._deliverable())

    def _next_batch(self) -> list[Task]:
        tasks: list[Task] = []
        size = 0
        while self._ready and len(tasks) < self._batch.count and self._ready[0].to_load is None:
            task = self._ready[0]
            if task.calls and task.number < self._last_needed:
                size += task.calls[-1].size
                if tasks and (size > BATCH_BYTES or task.runs_alone or tasks[0].runs_alone):
                    break
                tasks.append(task)
            self._ready.popleft()
        return tasks

    def _launch(self, tasks: list[Task]) -> None:
        calls = [task.calls[-1] for task in tasks]
        try:
            work = self._calls.launch_batch(calls) if calls[1:] else self._calls.launch(calls[0])
        except Exception as error:
            if calls[1:]:
                self._batch.give_up()
                self._ready.extendleft(reversed(tasks))
            else:  # the item has been checked, so the fault is the kernel's or the device's
                self._fail(tasks[0], error, is_fatal=True)
            return
        self._launches[work] = tasks
        self._on_the_device.add(work)
        for callback in (self._on_the_device.discard, self._ended.put):
            Future.add_done_callback(work, callback)  # a Work's own would start a thread for it

    def _ran(self, tasks: list[Task], work: Work[list[Any]]) -> None:
        error = work.exception()
        if error is None:
            size = sum(task.calls[-1].size for task in tasks)
            (result,) = work.result()
            values = list(map(own_copy, result)) if tasks[1:] else [result]
            self._ahead.note_results(values)
            largest = self._ahead.limit // self._calls.most_in_flight
            self._batch.note_success(len(tasks), size, self._meter.note_launch(work), largest)
            for task, value in zip(tasks, values, strict=True):
                task.outcomes.append(Outcome(task.calls.pop().start, value))
                self._go_on(task)
        elif isinstance(error, ChipFailure) or type(error) is DeviceError:
            for task in tasks:
                self._fail(task, error, is_fatal=True)
        elif tasks[1:]:
            self._batch.note_failure(len(tasks))
            for task in reversed(tasks):
                task.runs_alone = True
                self._go_on(task)
        else:
            self._faulted(tasks[0], error)

    def _faulted(self, task: Task, error: BaseException) -> None:
        call = task.calls[-1]
        if isinstance(error, MemoryError | RecursionError) and (halves := self._policy.halves(call)):
            task.calls[-1:], task.runs_alone = reversed(halves), True
            self._go_on(task)
            return
        if isinstance(error, MemoryError):
            add_to_message(error, f"The call's data takes {call.size:,} bytes. {self._policy.advice}")
        self._fail(task, error, is_fatal=False)

    # Outcomes

    def _ends_the_map(self, outcome: Outcome) -> bool:
        can_be_skipped = (
            self._policy.on_error and isinstance(outcome.error, Exception) and not outcome.is_fatal
        )
        return outcome.error is not None and not can_be_skipped

    def _fail(self, task: Task, error: BaseException, is_fatal: bool) -> None:
        task.outcomes.append(Outcome(task.calls.pop().start if task.calls else None, None, error, is_fatal))
        task.to_load = None
        if self._ends_the_map(task.outcomes[-1]):
            task.calls.clear()
        self._go_on(task)

    def _go_on(self, task: Task) -> None:
        self._ready.appendleft(task) if task.calls else self._finish(task)

    def _finish(self, task: Task) -> None:
        self._unfinished -= 1
        if task.outcomes and self._ends_the_map(task.outcomes[-1]):
            # From here on in order, so that the error comes after every result before it.
            self._source, self._ordered = None, True
            self._last_needed = min(self._last_needed, task.number)
        elif not self._ordered:
            self._finished.append(task)

    def _deliverable(self) -> Task | None:
        first = next(iter(self._undelivered if self._ordered else self._finished), None)
        return first if first and first.is_finished else None

    def _deliver(self, task: Task) -> Iterator[Any]:
        policy = self._policy
        del self._undelivered[task]
        if not self._ordered:
            self._finished.popleft()
        for outcome in task.outcomes:
            if outcome.error is None:
                self._meter.results += 1
                yield (task.index, outcome.start, outcome.value) if policy.positions else outcome.value
            else:
                ends_the_map = self._ends_the_map(outcome)
                error = raisable(outcome.error) if ends_the_map else outcome.error
                add_position(error, policy.noun, task.index, outcome.start, id(self))
                if ends_the_map:
                    raise error
                assert policy.on_error and isinstance(error, Exception)
                self._meter.skipped += 1
                policy.on_error(task.index, error)
            self._charge("caller")

    def _close(self) -> None:
        # A traceback keeps this object, but should not keep the source's files open.
        self._source = None
        self._undelivered.clear()
        self._ready.clear()
        self._bar.close()
        running = [work for work in reversed(self._launches) if not work.cancel()]
        for work in running:
            assert isinstance(work, Work)
            work.stop(DeviceError, "the map was closed")
        try:
            if self._loader:
                self._loader.close(list(self._loads))
        finally:
            if not is_in_a_device():
                concurrent.futures.wait(running, STOPPING_PATIENCE)
