"""A thread for each core, of which only one runs at a time, so that a debugger has the terminal to itself."""

import queue
import threading
from collections.abc import Callable


class CoreThread:
    """A core's thread. It lives as long as its device, since Python can start no thread while it exits."""

    def __init__(self, core: int) -> None:
        self._turns: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._ends_of_turns: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._core = core

    def start(self) -> None:
        threading.Thread(target=self._main, name=f"epy core {self._core}", daemon=True).start()

    def _main(self) -> None:
        while task := self._turns.get():
            task()
            del task  # or it would keep the device open
            self._ends_of_turns.put(None)

    def give_turn(self, task: Callable[[], None]) -> None:
        """Starts the task, or resumes it, and waits until it pauses or ends."""
        self._turns.put(task)
        self._ends_of_turns.get()

    def pause(self) -> None:
        """Called by the task, to end its turn and wait for the next."""
        self._ends_of_turns.put(None)
        self._turns.get()

    def close(self) -> None:
        self._turns.put(None)
