"""A launch whose cores may exchange messages with cores outside it."""

import functools
from collections.abc import Mapping
from typing import Any

from epy.compiler.descriptions import Passing
from epy.compiler.frontend.epython.world import Relay
from epy.compiler.request import Request
from epy.device import Device
from epy.errors import DeadlockError, DeviceError
from epy.machine.opcodes import Effect
from epy.machine.protocol import CORES, POST, WAIT, Command
from epy.machine.values import VALUE
from epy.runtime.channel_queue import NOT_YET
from epy.runtime.chip_engine import ChipEngine
from epy.runtime.deadlock import core_list
from epy.runtime.decoding import decode
from epy.runtime.encoding import encode
from epy.runtime.engine import LaunchRequest
from epy.runtime.jobs import Conversation
from epy.runtime.launch import LOOK_CYCLES, ChipLaunch
from epy.runtime.lending import Attempt
from epy.runtime.mailbox import HostMessage, Received
from epy.runtime.preparation import Prepared
from epy.runtime.reports import file_and_line, users_frames
from epy.runtime.work import Placement
from epython.code import DialectCode
from epython.post_office import PostOffice


class DialectLaunch(ChipLaunch):
    def __init__(
        self,
        office: PostOffice,
        first_id: int,
        prepared: Prepared,
        placement: Placement,
        timeout: float | None,
        names: dict[int, str],
    ) -> None:
        super().__init__(prepared, placement, timeout, names)
        self._office = office
        self._first_id = first_id
        self._awaited: dict[int, str] = {}  # whom each core was last seen waiting for
        self._is_hopeless = False
        self.cores: tuple[int, ...] = ()  # once it has started
        self.returned: dict[int, Any] = {}  # each core's result, as soon as it is there
        # Not when the queue drops it: the queue's lock must never be held while taking the office's.
        self.when_done(lambda future: office.cancelled() if future.cancelled() else None)

    def wake(self) -> None:
        if self._parked:
            self.control.wake()

    def _run(self) -> Conversation[list[Any]]:
        self.cores = self._cores
        self._office.is_hopeless(self, None)
        try:
            return (yield from super()._run())
        except Exception:
            if not self.is_mid_exchange and Effect.WAITS in self.linked.program.effects:
                self._withdraw_messages()
                yield from self._to_all(HostMessage(Command.COLLECT))  # so that those writes have landed
            raise

    def _withdraw_messages(self) -> None:
        for core in self._cores:
            self._mailbox.write_symbol(core, "post", bytes(CORES), POST.offsets["untaken"])
            for peer in range(CORES):
                self._mailbox.write_symbol(peer, "post", bytes(VALUE.size), VALUE.size * core)

    def _relay(self, reply: Received, request: Request) -> Attempt:
        kind, *details = decode(reply.image, self._mailbox.read_dram)
        attempt = self._office.attempt(self._first_id + reply.core, kind, *details)
        self._awaited[reply.core] = (
            "the others" if kind == Relay.SYNC else f"core {details[0]}" if details else ""
        )

        def answer() -> HostMessage | None:
            value = self._office.retry(attempt)
            return None if value is NOT_YET else HostMessage(Command.RESUME, encode([value], ["the answer"]))

        return answer

    def _watch(self, done: Mapping[int, Received]) -> None:
        if self._group and len(done) < len(self._cores):
            self._note_results(done)
        self._communicates = bool(self._parked) or Effect.WAITS in self.linked.program.effects
        super()._watch(done)

    def _note_results(self, done: Mapping[int, Received]) -> None:
        for core in done.keys() - self.returned.keys():
            if done[core].image:
                (self.returned[core],) = decode(done[core].image, self._mailbox.read_dram)
                self._office.progressed()

    def _look_for_deadlock(self, running: list[int]) -> None:
        on_chip = [core for core in running if core not in self._parked]
        waits = [WAIT.unpack_from(data) for data in self._mailbox.read_symbols(on_chip, "waiting", WAIT.size)]
        for core, (_, peers, _) in zip(on_chip, waits, strict=True):
            self._awaited[core] = f"core {self._first_id + peers.bit_length() - 1}"
        stall = (
            (*waits, *(attempt for _, attempt in self._parked.values()))
            if all(pc for pc, _, _ in waits)
            else None
        )
        self._next_look = self._mailbox.backend.cycle() + LOOK_CYCLES
        if running and self._office.is_hopeless(self, stall):
            self._is_hopeless = True
            self.control.stop(DeadlockError, "")

    def _why_stopped(self) -> BaseException:
        if not self._is_hopeless:
            return super()._why_stopped()
        entries: dict[str, list[int]] = {}
        for core, stack in sorted(self._stopped_at.items()):
            calls = [
                step.frame.name for step in stack if step.frame.hidden and step.frame.name.isidentifier()
            ]
            awaited = "the others" if stack[-1].opcode.name == "sync" else self._awaited[core]
            step = users_frames(stack)[-1]
            entry = (
                f"waiting in {calls[0]}() for {awaited}: {file_and_line(step)}\n    {step.place.text.strip()}"
            )
            entries.setdefault(entry, []).append(self._first_id + core)
        lines = [f"  {core_list(ids)}, {entry}" for entry, ids in entries.items()]
        error = DeadlockError("\n".join(["cores wait for what can never come", *lines]))
        error.core = min(self._stopped_at)
        place = users_frames(self._stopped_at[error.core])[-1].place
        error.filename, error.lineno = place.source.filename, place.lineno
        return error

    def note_closing(self) -> None:
        self._office.note_closing()

    def settle(self, result: Any, error: BaseException | None) -> None:
        ids = [self._first_id + core for core in self.cores]
        if error is None:
            self.returned = dict(zip(self.cores, result, strict=True))
            super().settle(result, None)
            self._office.ended(self, None, ids)
        else:
            self._office.ended(
                self, error, ids
            )  # first, so that the office knows of it before the script can meet it
            super().settle(None, error)


def launch(
    device: Device, office: PostOffice, code: DialectCode, arguments: Mapping[str, Any], placement: Placement
) -> DialectLaunch:
    engine = device._engine
    if not isinstance(engine, ChipEngine):
        raise DeviceError(f"ePython's dialect is not Python, so it cannot run on the device {device.name!r}")

    office.expect(1)
    try:
        make = functools.partial(DialectLaunch, office, code.world.first_id)
        issued = engine.launch(LaunchRequest(code, arguments, placement, passing=Passing.COPY), make).keeping(
            device
        )
    except BaseException:
        office.expect(-1)
        raise
    assert isinstance(issued, DialectLaunch)
    return issued
