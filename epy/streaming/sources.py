"""Reads the caller's iterables, and turns their errors into failed tasks."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from epy.streaming.tasks import Task, failed
from epy.streaming.values import Intake


def rows(iterators: Sequence[Iterator[Any]], skips: bool) -> Iterator[tuple[int, list[Any]] | Task]:
    """An item from each iterator, with its index, until one ends.

    An error can be skipped only if the source goes on after it. A generator never does, and to skip its error
    would be to lose the rest of the data unnoticed.
    """
    held: BaseException | None = None
    for index in itertools.count():
        row, error = [], None
        for iterator in iterators:  # all of them even after an error, so that they stay in step
            try:
                row.append(next(iterator))
            except StopIteration:
                if held is not None:
                    yield failed(index - 1, held, is_fatal=True)
                elif error is not None:
                    yield failed(index, error, is_fatal=True)
                return
            except Exception as raised:
                error = raised if error is None else error
        if held is not None:
            yield failed(index - 1, held)
        held = error
        if error is None:
            yield index, row
        elif not skips:
            yield failed(index, error)
            return


def item_tasks(iterators: Sequence[Iterator[Any]], skips: bool, intake: Intake | None) -> Iterator[Task]:
    """A task for each item. Without `intake`, the items are to be loaded first."""
    for row in rows(iterators, skips):
        if isinstance(row, Task):
            yield row
            continue
        index, values = row
        try:
            task = Task(index, [intake(values)]) if intake else Task(index, to_load=values)
        except Exception as error:
            task = failed(index, error)
        yield task
