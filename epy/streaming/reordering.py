"""Holds a map's tasks from when they are read until they are delivered."""

import math
from collections import OrderedDict, deque
from collections.abc import Iterator

from epy.streaming.policy import Policy
from epy.streaming.tasks import Task


class ReorderBuffer:
    """Tasks finish in any order, and leave in the order that the policy asks for."""

    def __init__(self, policy: Policy) -> None:
        self.unfinished = 0
        self.has_failed = False  # an error will end the map, so nothing more should be read
        self._policy = policy
        self._is_ordered = policy.ordered
        self._tasks: OrderedDict[Task, None] = OrderedDict()
        self._finished: deque[Task] = deque()  # unless the order counts
        self._read = 0
        self._last_needed = math.inf  # the number of the first task whose error will end the map

    def __len__(self) -> int:
        return len(self._tasks)

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks)

    def add(self, task: Task) -> None:
        self._tasks[task], task.number = None, self._read
        self._read += 1
        self.unfinished += 1

    def is_needed(self, task: Task) -> bool:
        return task.number < self._last_needed

    def lead_of(self, task: Task) -> int:
        """How far the task is ahead of the count of those delivered."""
        return task.number - (self._read - len(self._tasks))

    def finish(self, task: Task) -> None:
        self.unfinished -= 1
        if task.outcomes and self._policy.ends_the_map(task.outcomes[-1]):
            self.has_failed = self._is_ordered = True  # so that the error comes after every result before it
            self._last_needed = min(self._last_needed, task.number)
        elif not self._is_ordered:
            self._finished.append(task)

    def deliverable(self) -> Task | None:
        """The task that is next for the caller, if it has finished."""
        first = next(iter(self._tasks if self._is_ordered else self._finished), None)
        return first if first and first.is_finished else None

    def remove(self, deliverable: Task) -> None:
        del self._tasks[deliverable]
        if not self._is_ordered:
            self._finished.popleft()

    def clear(self) -> None:
        self._tasks.clear()
        self._finished.clear()
