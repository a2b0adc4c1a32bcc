"""Serves the cores of one launch that use channels. `epy.machine.protocol` describes a loan."""

import struct
from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import Any

from epy.firmware.linker import Linked
from epy.machine.protocol import LOAN, RING_BYTES, RING_HEADER_BYTES, RINGS, Command, Side
from epy.runtime.channel_queue import ENDED, NOT_YET, Loan, Parcel, Patience, no_more
from epy.runtime.channel_use import ChannelUse
from epy.runtime.decoding import decode
from epy.runtime.encoding import NO_IMAGE, encode
from epy.runtime.mailbox import HostMessage, Mailbox, Received

# Gives the answer to a core's request, or None while the core must wait.
Attempt = Callable[[], HostMessage | None]

_WORD = struct.Struct("<I")
_SIDES = {"get": Side.TAKING, "next": Side.TAKING, "put": Side.GIVING, "close": Side.GIVING}


class _CoreLoan(Loan):
    """Its methods are for a thread that holds the channel's lock, except those that talk to the core."""

    def __init__(
        self, mailbox: Mailbox, core: int, side: Side, record: int, use: ChannelUse, size: int
    ) -> None:
        super().__init__()
        self.mailbox, self.core, self.side, self.record, self.use, self.size = (
            mailbox,
            core,
            side,
            record,
            use,
            size,
        )
        self.is_withdrawn = False  # the core has been told
        self.used = 0
        self._ring = RINGS + (len(Side) * core + side) * RING_BYTES
        self._places = (RING_BYTES - RING_HEADER_BYTES) // size
        self._lent: deque[Parcel] = deque()

    def _place(self, number: int) -> int:
        return self._ring + RING_HEADER_BYTES + number % self._places * self.size

    def begin(self, channel: int) -> None:
        self.mailbox.write_dram(self._ring, _WORD.pack(0))
        fields = LOAN.pack(channel, 0, 0, self.size, self._ring, RING_HEADER_BYTES)
        self.mailbox.write_core(self.core, self.record, fields)

    def withdraw(self) -> None:
        self.mailbox.write_core(self.core, self.record, _WORD.pack(0))
        self.is_withdrawn = True

    def read(self) -> tuple[int, int]:
        """The record's channel and steps."""
        channel, steps, *_ = LOAN.unpack_from(self.mailbox.read_core(self.core, self.record, LOAN.size))
        return channel, steps

    def note(self, steps: int) -> None:
        """Takes in what the core has done."""
        queue, count = self.use.queue, (steps // 2 - self.used) % 2**31
        given: list[Parcel] = []
        for number in range(self.used, self.used + count) if self.side is Side.GIVING else ():
            image = self.mailbox.read_dram(self._place(number), self.size)
            given += (
                Parcel(own, bits=self.use.options.bits) for own in decode(image, self.mailbox.read_dram)
            )
        with queue.changed:
            queue.parcels += given
            for _ in range(count - len(given)):
                self._lent.popleft()
            self.used, self.count = self.used + count, self.count - count
            if count:
                queue.announce()

    def _next_image(self) -> bytes:
        """Of the oldest value, which is then lent. One that does not suit the ring ends the loan."""
        parcels = self.use.queue.parcels
        try:
            data = self.use.image_for(parcels[0]).data
        except (TypeError, OverflowError, ValueError, MemoryError):  # the core learns of it when it asks
            data = b""
        if len(data) != self.size:
            return b""
        self._lent.append(parcels.popleft())
        return data

    def extend(self) -> None:
        queue, first, images = self.use.queue, self.used + self.count, []
        with queue.changed:
            if self.side is Side.GIVING:
                more = max(min(self._places - self.count, queue.room), 0)
            else:
                while queue.parcels and len(self._lent) < self._places and (data := self._next_image()):
                    images.append(data)
                more = len(images)
            self.count += more
        for number, data in enumerate(images, first):
            self.mailbox.write_dram(self._place(number), data)
        if more:
            self.mailbox.write_dram(self._ring, _WORD.pack(2 * (first + more) % 2**32))

    def cancel(self) -> None:
        queue = self.use.queue
        with queue.changed:
            del queue.loans[self.side]
            queue.give_back(self._lent)


class Lender:
    def __init__(self, mailbox: Mailbox, linked: Linked, uses: Mapping[int, ChannelUse]) -> None:
        """`uses` are by the channels' bits."""
        self._mailbox, self._uses = mailbox, uses
        self._records = next((at for routine, at in linked.places.items() if routine.name == "loans"), 0)
        self.loans: dict[tuple[int, Side], _CoreLoan] = {}
        # By core: the value in the latest answer, which it may yet have no room for, and the pc that asked.
        self._handed: dict[int, tuple[ChannelUse, Parcel, int]] = {}

    def _end(self, loan: _CoreLoan) -> int:
        """For a core that can take no further step. Gives its steps."""
        _, steps = loan.read()
        loan.withdraw()
        loan.note(steps)
        self.loans.pop((loan.core, loan.side)).cancel()
        return steps

    def attempt(self, reply: Received, name: str) -> Attempt:
        """For a core's call of the method with that name."""
        core, side = reply.core, _SIDES.get(name)
        channel, *arguments = decode(reply.image, self._mailbox.read_dram, keeps_functions=True)
        if channel.bits not in self._uses:
            raise AttributeError(f"'function' object has no attribute '{name}'")
        use = self._uses[channel.bits]
        self._handed.pop(core, None)
        if side is not None and (loan := self.loans.get((core, side))) and loan.use is use:
            self._end(loan)
        patience = Patience(*arguments[:2])
        parcel = Parcel(arguments[-1] if arguments else None, bits=use.options.bits)

        def answer() -> Any:
            """And the size of the values to lend."""
            if side is None:
                return encode([getattr(use.queue, name)()], [name]), 0
            if side is Side.GIVING:
                outcome = use.queue.try_put(parcel, patience) if name == "put" else use.queue.try_close()
                return NOT_YET if outcome is NOT_YET else (NO_IMAGE, len(reply.image) * (name == "put"))
            taken = use.queue.try_get(patience)
            if taken is ENDED and name == "get":
                raise no_more()
            if taken is NOT_YET or taken is ENDED:
                return NOT_YET if taken is NOT_YET else (NO_IMAGE, 0)
            image = use.checked(taken)
            self._handed[core] = use, taken, reply.pc
            return image, image.size

        def attempt() -> HostMessage | None:
            with use.queue.changed:
                if (answered := answer()) is NOT_YET:
                    return None
                image, size = answered
                loan = self._offer(core, side, use, size) if side is not None else None
            if loan:
                loan.begin(channel.bits)
                loan.extend()
            return HostMessage(Command.RESUME, image)

        return attempt

    def _offer(self, core: int, side: Side, use: ChannelUse, size: int) -> _CoreLoan | None:
        """A core gets a loan once it has come twice running, and has one at most on each side."""
        user, last = (id(self), core), use.queue.last_users.get(side)
        use.queue.last_users[side] = user
        if (
            user != last
            or (core, side) in self.loans
            or not 0 < size <= (RING_BYTES - RING_HEADER_BYTES) // 2
        ):
            return None
        loan = _CoreLoan(self._mailbox, core, side, self._records + side * LOAN.size, use, size)
        use.queue.loans[side] = self.loans[core, side] = loan
        return loan

    def look(self, done: Collection[int], parked: Collection[int]) -> None:
        """Keeps the loans going, and ends those that are recalled. Those cores have ended, or wait for the host."""
        for loan in list(self.loans.values()):
            if loan.core in done or (loan.is_recalled and loan.core in parked):
                self._end(loan)
                continue
            if loan.is_recalled and not loan.is_withdrawn:
                loan.withdraw()
            is_told = loan.is_withdrawn and not loan.read()[0]
            _, steps = loan.read()  # afterwards, so no step can begin once this is even
            loan.note(steps)
            if is_told and not steps % 2:
                self.loans.pop((loan.core, loan.side)).cancel()
            elif not loan.is_withdrawn:
                loan.extend()

    def note_lack_of_memory(self, reply: Received) -> None:
        """A value that the core had no room for stays in its channel."""
        loan = self.loans.get((reply.core, Side.TAKING))
        has_gone_on = loan is not None and self._end(loan) > 0
        if (handed := self._handed.pop(reply.core, None)) and handed[2] == reply.pc and not has_gone_on:
            with handed[0].queue.changed:
                handed[0].queue.give_back([handed[1]])

    def abandon(self) -> None:
        """The chip has failed, so what it was not seen to take goes back."""
        while self.loans:
            self.loans.popitem()[1].cancel()
