"""The one thread that touches a chip."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from typing import Any

from epy.backends import Backend, Disconnected
from epy.errors import ChipFailure, DeviceError, kernels_frames
from epy.firmware import shipped
from epy.machine.protocol import CLOCK_HZ
from epy.profiling.tally import DeviceIdentity
from epy.runtime.futures import WorkControl, WorkFuture
from epy.runtime.jobs import Conversation, Job
from epy.runtime.mailbox import Mailbox, Received
from epy.runtime.work import WorkQueue

_SECONDS_TO_END = 15.0
_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_BETWEEN_POLLS = 0.001


class ChipThread:
    def __init__(
        self, backend: Backend, device: DeviceIdentity, seed: int, on_restart: Callable[[], None]
    ) -> None:
        """`on_restart` is called when it has lost its memory."""
        self.queue = WorkQueue(device, lambda: backend.cycle() / CLOCK_HZ)
        self._on_restart = on_restart
        self._running: dict[Job[Any], tuple[Conversation[Any], tuple[int, ...]]] = {}
        self._needs_restart = False
        self._opened: WorkFuture[None] = WorkFuture(WorkControl())
        self._thread = threading.Thread(
            target=self._main, args=(backend, seed, self._opened), name="epy device", daemon=True
        )

    def open(self) -> None:
        """Returns once the chip is running."""
        self._thread.start()
        self._opened.result()

    def close(self) -> None:
        self.queue.close()
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join(_SECONDS_TO_END)

    def _main(self, backend: Backend, seed: int, opened: WorkFuture[None]) -> None:
        try:
            self.mailbox = Mailbox(backend, shipped(), seed)
        except BaseException as error:
            backend.close()
            if opened.set_running_or_notify_cancel():
                opened.set_exception(error)
            return
        if opened.set_running_or_notify_cancel():
            opened.set_result(None)
        try:
            while self._turn():
                pass
        except BaseException as error:  # nothing may be left waiting for a thread that has gone
            self._fail_everything(error)
            self.queue.close()
        finally:
            backend.close()

    def _turn(self) -> bool:
        started = self.queue.take(block=not self._running)
        if started is None:
            return False
        for job, cores in started:
            assert isinstance(job, Job)
            self._running[job] = job.begin(self.mailbox, cores), cores
        if started and self._needs_restart:
            try:
                self._restart()
            except DeviceError as error:
                self._fail_everything(error)
                return True
        try:
            for job, _ in started:
                self._advance(job, None)
            if self._running:
                running = list(self._running.items())
                replies = self._receive([cores for _, (_, cores) in running])
                for job, (_, cores) in running:
                    self._advance(job, [reply for reply in replies if reply.core in cores])
        except ChipFailure as failure:
            self._recover(failure)
        return True

    def _receive(self, groups: list[tuple[int, ...]]) -> list[Received]:
        if self.mailbox.awaits_replies:
            due = math.inf
            if any(job.is_polled for job in self._running):
                due = time.monotonic() + _SECONDS_BETWEEN_POLLS if self.mailbox.backend.kind == "board" else 0
            return self.mailbox.receive(groups, lambda: self.queue.has_news or time.monotonic() > due)
        self.queue.await_news(_SECONDS_BETWEEN_LOOKS)  # every running core is waiting for the host
        return []

    def _recover(self, failure: ChipFailure) -> None:
        """Fails all work and restarts the chip. If that fails, the next work brings another try."""
        is_in_reach = not isinstance(failure, Disconnected)
        remedy = "The chip is being restarted" if is_in_reach else "The next call connects again"
        failure.args = (f"{failure}. {remedy}, and the resident data is lost.",)
        self._needs_restart = True
        self._on_restart()
        self._fail_everything(failure)
        if is_in_reach:
            with contextlib.suppress(DeviceError):
                self._restart()

    def _restart(self) -> None:
        self.mailbox.restart()
        self._needs_restart = False

    def _advance(self, job: Any, replies: list[Received] | None) -> None:
        conversation, _ = self._running[job]
        result, error, mailbox = None, None, self.mailbox
        mailbox.bytes_written, mailbox.bytes_read = 0, sum(len(reply.image) for reply in replies or ())
        try:
            conversation.send(replies)  # type: ignore[arg-type]
            return
        except StopIteration as end:
            result = end.value
        except BaseException as raised:
            if isinstance(raised, ChipFailure) or job.is_mid_exchange:
                raise raised if isinstance(raised, ChipFailure) else ChipFailure(repr(raised)) from raised
            error = raised.with_traceback(kernels_frames(raised.__traceback__))
        finally:
            job.note_host_copies(mailbox.bytes_written, mailbox.bytes_read)
        del self._running[job]
        self.queue.finish(job, result, error)

    def _fail_everything(self, error: BaseException) -> None:
        self.queue.fail_waiting(error)
        while self._running:
            self.queue.finish(self._running.popitem()[0], error=error)
