"""The loop of a map or a stream: read, load, launch, deliver. All of it runs in the caller's thread."""

import concurrent.futures
import queue
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from typing import Any

from epy.runtime.futures import STOPPING_PATIENCE
from epy.runtime.work import is_in_a_device
from epy.streaming.dispatching import Dispatcher
from epy.streaming.launcher import Launcher
from epy.streaming.loading import Loaded, Loader
from epy.streaming.policy import Policy
from epy.streaming.progress import REDRAW_SECONDS, Bar
from epy.streaming.read_ahead import ReadAhead
from epy.streaming.reordering import ReorderBuffer
from epy.streaming.report import Meter
from epy.streaming.tasks import Task, add_position, raisable

# In seconds: the longest that reading goes on, or a part of a batch waits, while more could be done.
_MOMENT = 0.005


class Pipeline:
    def __init__(
        self, launcher: Launcher, tasks: Iterator[Task], loader: Loader | None, policy: Policy, meter: Meter
    ) -> None:
        self._source: Iterator[Task] | None = tasks
        self._launcher, self._loader, self._policy, self._meter = launcher, loader, policy, meter
        self._ahead = ReadAhead(policy.prefetch)
        self._buffer = ReorderBuffer(policy)
        self._ended: queue.SimpleQueue[Loaded | Future[Any]] = queue.SimpleQueue()  # loads and launches
        self._dispatcher = Dispatcher(launcher, policy, self._buffer, self._ahead, meter, self._ended.put)
        self._has_chosen_cores = False
        self._reading_seconds = 0.0  # that the latest item took

    def results(self, bar: Bar) -> Generator[Any, None, None]:
        meter, buffer = self._meter, self._buffer
        meter.start()
        try:
            while self._source or buffer:
                self._advance()
                if task := buffer.deliverable():
                    yield from self._deliver(task)
                elif buffer and not self._may_read():
                    self._dispatcher.issue(whole_batches=False)
                    if not buffer.deliverable():
                        self._await_news(REDRAW_SECONDS)
                bar.update(meter.results + meter.skipped, len(buffer), self._ahead.limit)
        finally:
            bar.close()
            self._close()

    def _advance(self) -> None:
        """Does what can be done without waiting, except for the source."""
        meter, dispatcher = self._meter, self._dispatcher
        while not self._ended.empty():
            self._take_in(self._ended.get())
        dispatcher.issue(whole_batches=True)
        if self._reading_seconds > _MOMENT:  # results should not be kept waiting for a slow source
            if dispatcher.has_launches and not self._buffer.deliverable():
                self._await_news(min(self._reading_seconds / 10, REDRAW_SECONDS))
            if self._buffer.deliverable():
                return
        until = meter.now + _MOMENT
        while self._may_read() and meter.now < until:
            self._read_one()
            dispatcher.issue(whole_batches=meter.now - dispatcher.last_issue < _MOMENT)

    def _await_news(self, seconds: float) -> None:
        in_flight = self._meter.in_flight
        try:
            ended = self._ended.get(timeout=seconds)
        except queue.Empty:
            return
        finally:
            is_loading = (self._loader and self._loader.pending) or self._may_read()
            self._meter.charge("loading" if is_loading else "device", in_flight)
        self._take_in(ended)

    def _take_in(self, ended: Loaded | Future[Any]) -> None:
        if isinstance(ended, Loaded):
            assert self._loader
            task = self._loader.collect(ended)
            if task.is_finished:
                self._buffer.finish(task)
            else:
                is_queued = self._launches_in_order
                self._choose_cores(task)
                self._ahead.note_item(task.calls[-1].size)
                if not is_queued:
                    # The first load to end may show that the order counts after all.
                    for due in self._buffer if self._launches_in_order else [task]:
                        self._dispatcher.add(due)
        else:
            self._dispatcher.collect(ended)
        self._meter.charge("transfer")

    @property
    def _launches_in_order(self) -> bool:
        """If so, a task joins the dispatcher's queue when it is read, and not when it has been loaded."""
        return self._policy.ordered or self._launcher.keeps_order

    def _choose_cores(self, task: Task) -> None:
        if not self._has_chosen_cores:
            self._has_chosen_cores = True
            self._launcher.choose_cores(task.calls[-1])
            self._meter.cores = self._launcher.cores

    def _may_read(self) -> bool:
        if not self._source or self._buffer.has_failed or len(self._buffer) >= self._ahead.limit:
            return False
        if self._loader and len(self._loader.pending) >= self._ahead.most_loading:
            return False
        enough = self._dispatcher.appetite + (2 * self._loader.workers if self._loader else 0)
        return self._policy.prefetch is not None or self._buffer.unfinished < enough

    def _read_one(self) -> None:
        assert self._source
        task = next(self._source, None)
        self._reading_seconds = self._meter.charge("loading")
        if task is None:
            self._source = None
            return
        self._buffer.add(task)
        if self._loader and task.to_load is not None:
            self._loader.submit(task, self._ended.put)
        if task.is_finished:
            self._buffer.finish(task)
            return
        if task.calls:
            self._choose_cores(task)
            self._ahead.note_item(task.calls[-1].size)
        if task.calls or self._launches_in_order:
            self._dispatcher.add(task)

    def _deliver(self, task: Task) -> Iterator[Any]:
        policy = self._policy
        self._buffer.remove(task)
        for outcome in task.outcomes:
            if outcome.error is None:
                self._meter.results += 1
                yield (task.index, outcome.start, outcome.value) if policy.positions else outcome.value
            else:
                ends_the_map = policy.ends_the_map(outcome)
                error = raisable(outcome.error) if ends_the_map else outcome.error
                add_position(error, policy.noun, task.index, outcome.start, id(self))
                if ends_the_map:
                    raise error
                assert policy.on_error and isinstance(error, Exception)
                self._meter.skipped += 1
                policy.on_error(task.index, error)
            self._meter.charge("caller")

    def _close(self) -> None:
        # A traceback keeps this object, but should not keep the source's files open.
        self._source = None
        self._buffer.clear()
        running = self._dispatcher.stop()
        try:
            if self._loader:
                self._loader.close()
        finally:
            if not is_in_a_device():
                concurrent.futures.wait(running, STOPPING_PATIENCE)
