"""Carries messages between cores that share no chip, and notices when nobody can go on."""

import contextlib
import sys
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol

from epy.compiler.frontend.epython.showing import shown, typed_input
from epy.compiler.frontend.epython.world import Relay, World
from epy.errors import DeadlockError
from epy.runtime.channel_queue import NOT_YET

# Gives the answer, or NOT_YET. Called only with the office's lock held.
Attempt = Callable[[], Any]

_LOOKS_AT_A_STALL = 3
_SECONDS_OF_A_STALL = 0.2  # so that queued work which could start has done so


class Customer(Protocol):
    """A launch, which is woken when a message for it may have come."""

    def wake(self) -> None: ...


class PostOffice:
    def __init__(self, world: World) -> None:
        self._world = world
        self._changed = threading.Condition()
        self._messages: dict[tuple[int, int], Any] = {}  # by sender and receiver
        self._at_barrier: set[int] = set()
        self._barriers = 0
        self._reading = threading.Lock()
        self._readers = 0
        self._waiting_threads = 0
        self._stalls: dict[Customer, tuple[Hashable, int]] = {}  # each launch's waits, and the looks at them
        self._unfinished = 0
        self._is_closing = False
        self._quiet_since = time.monotonic()
        self._unmet: list[BaseException] = []  # failures that the script has not been given
        self._doomed: set[Customer] = set()

    def _news(self) -> None:
        self._stalls = {launch: (waits, 0) for launch, (waits, _) in self._stalls.items()}
        self._quiet_since = time.monotonic()
        self._changed.notify_all()

    def _delivery(self) -> None:
        self._news()
        for launch in self._stalls:
            launch.wake()

    # Requests

    def attempt(self, own: int, kind: int, *details: Any) -> Attempt:
        peer: Any = details[0] if details else None
        outgoing, incoming = (own, peer), (peer, own)

        def post() -> Any:
            if outgoing in self._messages:
                return NOT_YET
            self._messages[outgoing] = details[1]
            return self._delivery()

        def take() -> Any:
            if incoming not in self._messages:
                return NOT_YET
            self._delivery()
            return self._messages.pop(incoming)

        if kind == Relay.SYNC:
            return self._arrive(own)
        if kind == Relay.INPUT:
            return self._ask(own, details)
        attempts: dict[int, Attempt] = {
            Relay.POST: post,
            Relay.TAKE: take,
            Relay.HAS_POST: lambda: incoming in self._messages,
            Relay.IS_TAKEN: lambda: outgoing not in self._messages,
            Relay.AWAIT_TAKEN: lambda: NOT_YET if outgoing in self._messages else None,
        }
        return attempts[kind]

    def _arrive(self, own: int) -> Attempt:
        with self._changed:
            passed = self._barriers
            self._at_barrier.add(own)
            if len(self._at_barrier) == len(self._world.ids):
                self._at_barrier.clear()
                self._barriers += 1
                self._delivery()
        return lambda: NOT_YET if self._barriers == passed else None

    def _ask(self, own: int, prompt: Sequence[Any]) -> Attempt:
        """Reads on a thread of its own, so that the other cores run on and Ctrl-C works."""
        label = self._world.label(own)
        lines: list[str] = []

        def read() -> None:
            with self._reading:
                print(f"[{label}] {shown(prompt[0])}" if prompt else f"{label}> ", end="", flush=True)
                line = ""
                with contextlib.suppress(OSError, ValueError):
                    line = _read_line()
            with self._changed:
                lines.append(line)
                self._readers -= 1
                self._delivery()

        def answer() -> Any:
            if lines == [""]:
                raise EOFError("EOF when reading a line")
            return typed_input(lines[0].rstrip("\r\n")) if lines else NOT_YET

        with self._changed:
            self._readers += 1
        threading.Thread(target=read, name="epython input", daemon=True).start()
        return answer

    def retry(self, attempt: Attempt) -> Any:
        with self._changed:
            return attempt()

    # Launches

    def expect(self, launches: int) -> None:
        with self._changed:
            self._unfinished += launches

    def note_closing(self) -> None:
        """The device is closing, so the script can send nothing more."""
        with self._changed:
            self._is_closing = True

    def cancelled(self) -> None:
        """A launch that was expected will never start."""
        with self._changed:
            self._unfinished -= 1
            self._news()

    def ended(self, launch: Customer, failure: BaseException | None, ids: Sequence[int]) -> None:
        """What the cores of a launch that failed had sent is withdrawn."""
        with self._changed:
            self._unfinished -= 1
            self._stalls.pop(launch, None)
            self._doomed.discard(launch)
            if isinstance(failure, Exception):  # and so not Ctrl-C
                self._unmet.append(failure)
            if failure:
                self._messages = {pair: value for pair, value in self._messages.items() if pair[0] not in ids}
                self._at_barrier.difference_update(ids)
            self._news()

    def progressed(self) -> None:
        with self._changed:
            self._news()

    def is_hopeless(self, launch: Customer, waits: Hashable) -> bool:
        """`waits` tells one stall from another, and is None while any core of the launch is running."""
        with self._changed:
            before, looks = self._stalls.get(launch, (None, 0))
            if waits is None or waits != before:
                self._stalls[launch] = waits, 0
                self._news()
            else:
                self._stalls[launch] = waits, looks + 1
            if self._is_stalled():
                self._doomed.update(self._stalls)
            return launch in self._doomed

    def _is_stalled(self) -> bool:
        return (
            not self._readers
            and all(looks >= _LOOKS_AT_A_STALL for _, looks in self._stalls.values())
            and time.monotonic() - self._quiet_since > _SECONDS_OF_A_STALL
            and not self._may_get_help()
        )

    def _may_get_help(self) -> bool:
        """From the script, or in a whole program from a chip that has yet to start."""
        if self._world.has_script:
            return not self._is_closing and self._waiting_threads < _script_threads()
        return len(self._stalls) < self._unfinished

    # The host script

    @contextlib.contextmanager
    def host_waiting(self) -> Iterator[None]:
        with self._changed:
            self._waiting_threads += 1
            self._news()
        try:
            yield
        finally:
            with self._changed:
                self._waiting_threads -= 1

    def wait(self, attempt: Attempt, doing: str) -> Any:
        """The host script's wait for an answer. If no kernel is left to give one, it raises what became of the last."""
        with self._changed:
            if (answer := attempt()) is not NOT_YET:
                return answer
            with self.host_waiting():
                while (answer := attempt()) is NOT_YET:
                    if not self._unfinished and self._is_stalled():
                        self._at_barrier.discard(self._world.host_ids.start)
                        if self._unmet:
                            raise self._unmet.pop()
                        raise DeadlockError(f"the host waits in {doing}, but no kernel is running")
                    self._changed.wait(_SECONDS_OF_A_STALL / 4)
            return answer

    def met(self, failure: BaseException | None) -> None:
        with self._changed:
            self._unmet = [other for other in self._unmet if other is not failure]

    def drain(self) -> list[BaseException]:
        """Waits until no launch is left, and gives the failures that the script has not met."""
        with self.host_waiting(), self._changed:
            self._changed.wait_for(lambda: not self._unfinished)
            failures, self._unmet = self._unmet, []
        return failures


def _script_threads() -> int:
    """How many threads could still send something. A daemon counts only while it runs the script's own code."""
    frames = sys._current_frames()

    def runs_script(thread: threading.Thread) -> bool:
        stack = traceback.walk_stack(frames[thread.ident]) if thread.ident in frames else ()
        return any(frame.f_globals.get("__name__") == "__main__" for frame, _ in stack)

    return sum(each.is_alive() and (not each.daemon or runs_script(each)) for each in threading.enumerate())


def _read_line() -> str:
    """Reads a line without Python's buffer, whose lock would keep the process from exiting meanwhile."""
    raw = getattr(getattr(sys.stdin, "buffer", None), "raw", None)
    return str(raw.readline().decode(sys.stdin.encoding, "replace") if raw else sys.stdin.readline())
