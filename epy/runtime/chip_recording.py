"""What profiles can learn of one command on any chip: the bytes that travel, and the memory that it leaves."""

from collections.abc import Mapping, Sequence

from epy.machine.protocol import HEAP, Command, core_address
from epy.profiling.occupancy import Occupancy
from epy.profiling.tally import Tally
from epy.runtime import recording
from epy.runtime.mailbox import HostMessage, Mailbox, Received
from epy.runtime.occupancy import occupancy
from epy.runtime.snapshot import Snapshot


class ChipRecording(recording.Recording):
    def __init__(
        self,
        tallies: Sequence[Tally],
        mailbox: Mailbox,
        messages: Mapping[int, HostMessage],
        subject: tuple[str, str],
        names: dict[int, str],
    ) -> None:
        """The messages are about to be sent. `subject` is a kind and a name, and `names` are the variables' by id."""
        first = next(iter(messages.values()))
        self._mailbox, self._names = mailbox, names
        self._linked = first.launched
        super().__init__(tallies, mailbox.backend.kind, *subject, messages)
        self._count = int(first.kind not in (Command.CHECK, Command.LOAD))  # preludes to the work itself
        if first.linked and mailbox.needs_program(messages):
            for core in messages:
                self._bytes[core] += len(first.linked.data)
        self._count_sent(messages)

    def note(self, replies: Sequence[Received], messages: Mapping[int, HostMessage]) -> None:
        """Called every short while, with what has come and what is about to go."""
        for reply in replies:
            self._bytes[reply.core] += len(reply.image)
        self._count_sent(messages)

    def _count_sent(self, messages: Mapping[int, HostMessage]) -> None:
        for core, message in messages.items():
            self._bytes[core] += len(message.image.data) + len(message.image.far_data)

    def _add_sample(self, core: int, cycle: int, sample: Occupancy) -> None:
        for tally, offset in self._tallies:
            with tally.lock:
                tally.cores[core].add_sample(cycle + offset, sample)


class BoardRecording(ChipRecording):
    def end(self, cycles: Sequence[int] = ()) -> None:
        """Ends the recording. Reading memory takes two round trips, so that is left out if no variable has changed."""
        super().end(cycles)
        if not self._count:
            return
        may_have_changed = self._kind in (recording.COPY_IN, recording.FREE) or (
            self._linked and self._linked.program.summary.residents_after
        )
        cores = [
            core
            for core in self._bytes
            if may_have_changed or any(not tally.cores[core].samples.items for tally, _ in self._tallies)
        ]
        if not cores:
            return
        _, now = self._clock()
        top = max(HEAP.unpack_from(data)[0] for data in self._mailbox.read_symbols(cores, "heap", HEAP.size))
        memories = self._mailbox.backend.read_each([core_address(core) for core in cores], top)
        for core, memory in zip(cores, memories, strict=True):
            self._add_sample(core, now, occupancy(Snapshot(self._mailbox, core, memory), self._names))
