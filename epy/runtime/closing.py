"""Waits for the work of devices that are closing, as an executor's shutdown does."""

import sys
import time
from collections.abc import Sequence

from epy.runtime.work import WorkQueue

SECONDS_IN_SILENCE = 1.0
_SECONDS_TO_NOTICE_CTRL_C = 0.1


def stderr_is_a_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


def _name_of(queues: Sequence[WorkQueue]) -> str:
    """What is being waited for."""
    awaited = [work for queue in queues for work in queue.awaited()]
    if not awaited:
        return "a future's callback"
    subject = awaited[0].subject
    first = f"the {subject[0]} of '{subject[1]}'" if subject else "the device"
    return first + (f" and {len(awaited) - 1:,} more" if awaited[1:] else "")


def drain(queues: Sequence[WorkQueue]) -> None:
    """Returns once the work that was issued has ended and its callbacks have run.

    Meanwhile only the callbacks that were added before may issue more, so one that adds itself again comes to an end.
    """
    for queue in queues:
        queue.begin_closing()
    speaks_at = time.monotonic() + SECONDS_IN_SILENCE if stderr_is_a_terminal() else None
    for queue in [*queues, *queues]:  # twice, since one device's callbacks may give work to another
        while not queue.await_idle(_SECONDS_TO_NOTICE_CTRL_C):
            if speaks_at is not None and time.monotonic() > speaks_at:
                print(f"epy: waiting for {_name_of(queues)} before closing; Ctrl-C stops it", file=sys.stderr)
                speaks_at = None
