"""The thread that runs the callbacks of a device's futures."""

import contextlib
import queue
import threading
from collections.abc import Callable


class CallbackThread:
    """Runs futures' callbacks in order, off the device's thread, so that they may wait for the device."""

    def __init__(self) -> None:
        self.due: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._expected = 0
        self._thread: threading.Thread | None = None

    def expect(self) -> None:
        """Announces a callback. The thread starts now, since Python may be exiting, and start none, when it is due."""
        with self._lock:
            if not self._expected:
                self._thread = threading.Thread(target=self._run, name="epy callbacks", daemon=True)
                self._thread.start()
            self._expected += 1

    def _run(self) -> None:
        while True:
            # Future logs what a callback raises, unless that is something like SystemExit.
            with contextlib.suppress(BaseException):
                self.due.get()()
            with self._lock:
                self._expected -= 1
                if not self._expected:
                    return

    def finish(self, seconds: float) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(seconds)
