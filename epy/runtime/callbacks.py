"""The thread that runs the callbacks of a device's futures."""

import contextlib
import contextvars
import itertools
import queue
import threading
from collections.abc import Callable

from epy.runtime.locking import SafeCondition

next_moment = itertools.count().__next__  # orders events across threads, with no ties
_added_at: contextvars.ContextVar[int | None] = contextvars.ContextVar("epy callback", default=None)


def is_in_callback_added_before(moment: int) -> bool:
    added_at = _added_at.get()
    return added_at is not None and added_at < moment


class CallbackThread:
    """Runs futures' callbacks in order, off the device's thread, so that they may wait for the device."""

    def __init__(self) -> None:
        self._due: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._changed = SafeCondition()
        self._expected = 0
        self._thread: threading.Thread | None = None

    def expect(self, callback: Callable[[], None], context: contextvars.Context) -> Callable[[object], None]:
        """Gives the function that makes `callback` due, to run in `context`.

        The thread starts now, since by then Python may be exiting, and start none.
        """
        context.run(_added_at.set, next_moment())
        with self._changed:
            if not self._expected:
                self._thread = threading.Thread(target=self._run, name="epy callbacks", daemon=True)
                self._thread.start()
            self._expected += 1
        waiting = [lambda: context.run(callback)]  # emptied, since a future keeps its callbacks for good
        return lambda _: self._due.put(waiting.pop())

    def _run(self) -> None:
        while True:
            # Future logs what a callback raises, unless that is something like SystemExit.
            with contextlib.suppress(BaseException):
                self._due.get()()
            with self._changed:
                self._expected -= 1
                if not self._expected:
                    self._changed.notify_all()
                    return

    def finish(self, seconds: float) -> bool:
        """Waits that long at most for every callback to have run, and says whether they have."""
        if self._thread is threading.current_thread():
            return True
        with self._changed:  # not by joining the thread, which Ctrl-C would leave marked as ended
            return self._changed.wait_for(lambda: not self._expected, seconds)
