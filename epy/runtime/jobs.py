"""Work on a chip, as a conversation with its cores."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping
from typing import Any, TypeVar

from epy.compiler.bytecode.program import Instruction
from epy.firmware.linker import Linked
from epy.machine.protocol import HEAP_END, Command, Reply
from epy.memory import Memory
from epy.runtime.chip_recording import BoardRecording, ChipRecording
from epy.runtime.decoding import UNBOUND, decode
from epy.runtime.encoding import Image
from epy.runtime.mailbox import Group, HostMessage, Mailbox, Received
from epy.runtime.recording import COPY_IN, COPY_OUT, FREE
from epy.runtime.reports import call_stack, fault_error, on_core
from epy.runtime.snapshot import Snapshot
from epy.runtime.work import Placement, Work

T = TypeVar("T")
# Yields to wait, and is then given the replies of its cores that have come, if any.
Conversation = Generator[None, list[Received], T]

# The most that a variable needs besides its items: its own block, a header and a shape.
_OVERHEAD = 128


class Job(Work[T], ABC):
    linked: Linked | None = None
    is_mid_exchange = False  # if it fails now, its cores are left in an unknown state

    @property
    def is_polled(self) -> bool:
        """Whether its cores do things that the host must see soon, and that bring no reply."""
        return False

    def __init__(self, placement: Placement, names: dict[int, str], purpose: str = "") -> None:
        """`names` are the resident variables' by id. `purpose` says in errors what was being sent."""
        super().__init__(placement)
        self._names = names
        self._purpose = purpose
        self._errors: dict[int, BaseException] = {}

    def begin(self, mailbox: Mailbox, cores: tuple[int, ...]) -> Conversation[T]:
        self._mailbox = mailbox
        self._cores = cores
        return self._run()

    @abstractmethod
    def _run(self) -> Conversation[T]: ...

    def _exchange(self, messages: Mapping[int, HostMessage]) -> Conversation[dict[int, Received]]:
        """Sends the commands, and serves the cores until every one is done."""
        self.is_mid_exchange = True
        recording = self._record(messages) if self.tallies else None
        self._mailbox.send(messages)
        done: dict[int, Received] = {}
        while len(done) < len(messages):
            answers = {}
            replies = yield
            for reply in replies:
                if reply.kind is Reply.DONE:
                    done[reply.core] = reply
                elif reply.kind is Reply.FILL_FAR:
                    self._mailbox.write_dram(reply.a, messages[reply.core].image.far_data)
                    answers[reply.core] = HostMessage(Command.RESUME)
                elif answer := self._answer(reply):
                    answers[reply.core] = answer
            if recording:
                recording.note(replies, answers)
            if answers:
                self._mailbox.send(answers)
            self._watch(done)
        self.is_mid_exchange = False
        if self.tallies:
            self._report(recording, messages, done)
        return done

    def _record(self, messages: Mapping[int, HostMessage]) -> ChipRecording | None:
        tallies = [tally for tally in self.tallies if tally.is_detailed]
        if not tallies or not self.subject or next(iter(messages.values())).kind is Command.COLLECT:
            return None
        if self._mailbox.backend.kind == "board":
            return BoardRecording(tallies, self._mailbox, messages, self.subject, self._names)
        from epy.runtime.simulator_recording import SimulatorRecording  # a board may have no simulator

        return SimulatorRecording(tallies, self._mailbox, messages, self.subject, self._names)

    def _report(
        self,
        recording: ChipRecording | None,
        messages: Mapping[int, HostMessage],
        done: Mapping[int, Received],
    ) -> None:
        cycles = [done[core].cycles if sent.launched else 0 for core, sent in messages.items()]
        for tally in self.tallies:
            with tally.lock:
                for core, spent in zip(messages, cycles, strict=True):
                    tally.cycles[core] += spent
        if recording:
            if any(
                sent.launched and sent.launched.machine_code and not done[core].pc
                for core, sent in messages.items()
            ):
                recording.note_crowding()
            recording.end(cycles)

    def note_host_copies(self, written: int, read: int) -> None:
        """The host has moved so many bytes to and from DRAM for this job."""
        for tally in self.tallies if written or read else ():
            with tally.lock:
                tally.host_copies += self._mailbox.backend.untimed_cycles(written, read)

    def _to_all(self, message: HostMessage) -> Conversation[dict[int, Received]]:
        return self._exchange(dict.fromkeys(self._cores, message))

    def _answer(self, reply: Received) -> HostMessage | None:
        """The answer to a core's request or fault. With None the core is left waiting, and `_watch` must answer it."""
        snapshot = Snapshot(self._mailbox, reply.core)
        self._errors[reply.core] = fault_error(
            reply, snapshot, self.linked, self._names, self._purpose, self._stack(reply)
        )
        return HostMessage(Command.ABANDON)

    def _stack(self, reply: Received) -> list[Instruction]:
        """Where a core that has replied is in a kernel."""
        return call_stack(Snapshot(self._mailbox, reply.core), self.linked, reply.pc) if self.linked else []

    def _watch(self, done: Mapping[int, Received]) -> None:
        """A hook that runs every short while during an exchange. `done` has the cores that have ended."""

    def _raise_first_error(self) -> None:
        if self._errors:
            raise self._errors[min(self._errors)]

    def _results(self, done: Mapping[int, Received]) -> list[Any]:
        results: list[Any] = []
        previous = None
        for core in self._cores:
            if done[core].image == previous and isinstance(results[-1], None | int | float):
                results.append(results[-1])  # the cores often agree, and nobody can change such a value
                continue
            previous = done[core].image
            try:
                results += decode(done[core].image, self._mailbox.read_dram)
            except TypeError as error:
                raise on_core(error, core, [], None) from None
        return results


class Store(Job[None]):
    def __init__(self, images: dict[int, Image], variable: int, names: dict[int, str]) -> None:
        super().__init__(Placement.on(list(images)), names, f"'{names[variable]}'")
        self._images = images
        self._variable = variable
        self.subject = COPY_IN, names[variable]

    def _run(self) -> Conversation[None]:
        # Every core must have room before any changes.
        if len(self._cores) > 1:
            yield from self._send(
                Command.CHECK, ((c, Image(i.size, far_size=i.far_size)) for c, i in self._images.items())
            )
        yield from self._send(Command.STORE, self._images.items())

    def _send(self, kind: Command, images: Iterable[tuple[int, Image]]) -> Conversation[None]:
        group = Group(self._cores)
        yield from self._exchange(
            {core: HostMessage(kind, image, self._variable, group) for core, image in images}
        )
        self._raise_first_error()


class Fetch(Job[list[Any]]):
    def __init__(self, placement: Placement, variable: int, names: dict[int, str]) -> None:
        super().__init__(placement, names, names[variable])
        self._variable = variable
        self.subject = COPY_OUT, names[variable]

    def _run(self) -> Conversation[list[Any]]:
        done = yield from self._to_all(HostMessage(Command.FETCH, variable=self._variable))
        self._raise_first_error()
        values = self._results(done)
        for core, value in zip(self._cores, values, strict=True):
            if value is UNBOUND:
                raise on_core(
                    NameError(f"a kernel has deleted '{self._purpose}' on core {core}"), core, [], None
                )
        return values


class Free(Job[None]):
    def __init__(self, placement: Placement, variable: int, names: dict[int, str]) -> None:
        super().__init__(placement, names)
        self._variable = variable
        self.subject = FREE, names[variable]

    def _run(self) -> Conversation[None]:
        yield from self._to_all(HostMessage(Command.FREE, variable=self._variable))


class Measure(Job[Memory]):
    def _run(self) -> Conversation[Memory]:
        yield from self._to_all(HostMessage(Command.COLLECT))
        snapshot = Snapshot(self._mailbox, self._cores[0])
        free = max(HEAP_END - snapshot.top - _OVERHEAD, 0)
        return Memory(
            snapshot.core,
            free,
            snapshot.top - snapshot.start,
            snapshot.variable_sizes(self._names),
            snapshot.sizes_in_dram(self._names),
        )
