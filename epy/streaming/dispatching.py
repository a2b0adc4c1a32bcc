"""Turns a map's tasks into launches, and the launches' outcomes back into those of the tasks."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from epy.errors import ChipFailure, DeviceError, add_to_message
from epy.runtime.work import Work, issuing
from epy.streaming.batches import BATCH_BYTES, BatchSize
from epy.streaming.launcher import Launcher
from epy.streaming.policy import Policy
from epy.streaming.read_ahead import ReadAhead
from epy.streaming.reordering import ReorderBuffer
from epy.streaming.report import Meter
from epy.streaming.tasks import Outcome, Task
from epy.streaming.values import own_copy


class Dispatcher:
    def __init__(
        self,
        launcher: Launcher,
        policy: Policy,
        buffer: ReorderBuffer,
        ahead: ReadAhead,
        meter: Meter,
        on_end: Callable[[Future[Any]], None],
    ) -> None:
        """The device's thread calls `on_end` with each launch's future, which is then for `collect`."""
        self._launcher, self._policy, self._buffer = launcher, policy, buffer
        self._ahead, self._meter, self._on_end = ahead, meter, on_end
        self._batch = BatchSize(launcher.cores)
        if launcher.team:
            self._batch.give_up()
        self._ready: deque[Task] = deque()  # for a core. If the order counts, some may still be loading
        self._launches: dict[Future[Any], tuple[Work[list[Any]], list[Task]]] = {}
        self.last_issue = 0.0  # by the meter's clock

    @property
    def has_launches(self) -> bool:
        return bool(self._launches)

    @property
    def appetite(self) -> int:
        """How many unfinished tasks keep the cores busy."""
        return (self._launcher.most_in_flight + self._launcher.cores) * self._batch.count

    def add(self, task: Task) -> None:
        self._ready.append(task)

    def issue(self, whole_batches: bool) -> None:
        """Launches what is ready. A part of a batch goes only to a core that would be idle otherwise."""
        while self._ready and len(self._launches) < self._launcher.most_in_flight:
            count = 1 if self._ready[0].runs_alone else self._batch.count
            is_whole = len(self._ready) >= count and self._ready[count - 1].to_load is None
            if not is_whole and (whole_batches or len(self._launches) >= self._launcher.cores):
                return
            if self._is_too_far_ahead(self._ready[0]):
                return
            tasks = self._next_batch()
            if not tasks:
                return
            with issuing():
                self._launch(tasks)
            self._meter.charge("transfer")
            self.last_issue = self._meter.now

    def _is_too_far_ahead(self, task: Task) -> bool:
        """Whether the task was read before large results lowered the limit, so that its own would pile up."""
        is_beyond_limit = self._buffer.lead_of(task) >= self._ahead.limit
        return is_beyond_limit and bool(self._launches or self._buffer.deliverable())

    def _next_batch(self) -> list[Task]:
        tasks: list[Task] = []
        size = 0
        while self._ready and len(tasks) < self._batch.count and self._ready[0].to_load is None:
            task = self._ready[0]
            if task.calls and self._buffer.is_needed(task):
                size += task.calls[-1].size
                if tasks and (size > BATCH_BYTES or task.runs_alone or tasks[0].runs_alone):
                    break
                tasks.append(task)
            self._ready.popleft()
        return tasks

    def _launch(self, tasks: list[Task]) -> None:
        calls = [task.calls[-1] for task in tasks]
        try:
            work = (
                self._launcher.launch_batch(calls)
                if calls[1:]
                else self._launcher.launch(calls[0], tasks[0].index)
            )
        except Exception as error:
            if calls[1:]:
                self._batch.give_up()
                self._ready.extendleft(reversed(tasks))
            else:  # the item has been checked, so the fault is the kernel's or the device's
                self._fail(tasks[0], error, is_fatal=True)
            return
        work.is_speculative = True
        self._launches[work.future] = work, tasks
        self._meter.note_issue(work)
        work.when_done(self._on_end)

    def collect(self, future: Future[Any]) -> None:
        """Takes in a launch that has ended."""
        work, tasks = self._launches.pop(future)
        error = future.exception()
        if error is None:
            self._succeeded(tasks, work)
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

    def _succeeded(self, tasks: list[Task], work: Work[list[Any]]) -> None:
        size = sum(task.calls[-1].size for task in tasks)
        result = work.future.result() if self._launcher.team else work.future.result()[0]
        values = list(map(own_copy, result)) if tasks[1:] else [result]
        self._ahead.note_results(values)
        largest = self._ahead.limit // self._launcher.most_in_flight
        self._batch.note_success(len(tasks), size, self._meter.note_launch(work), largest)
        for task, value in zip(tasks, values, strict=True):
            task.outcomes.append(Outcome(task.calls.pop().start, value))
            self._go_on(task)

    def _faulted(self, task: Task, error: BaseException) -> None:
        call = task.calls[-1]
        if isinstance(error, MemoryError | RecursionError) and (halves := self._policy.halves(call)):
            task.calls[-1:], task.runs_alone = reversed(halves), True
            self._go_on(task)
            return
        if isinstance(error, MemoryError):
            add_to_message(error, f"The call's data takes {call.size:,} bytes. {self._policy.advice}")
        self._fail(task, error, is_fatal=False)

    def _fail(self, task: Task, error: BaseException, is_fatal: bool) -> None:
        if self._policy.ends_the_map(task.fail(error, is_fatal)):
            task.calls.clear()
        self._go_on(task)

    def _go_on(self, task: Task) -> None:
        if task.calls:
            self._ready.appendleft(task)
        else:
            self._buffer.finish(task)

    def stop(self) -> list[Future[Any]]:
        """Cancels the launches that have not started, and tells the others to stop. Returns those."""
        self._ready.clear()
        running = [work for work, _ in reversed(self._launches.values()) if not work.future.cancel()]
        for work in running:
            work.control.stop(DeviceError, "the map was closed")
        return [work.future for work in running]
