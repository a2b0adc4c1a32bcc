"""What a channel holds, and who has a loan of it."""

import itertools
import math
import queue
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, Protocol

from epy.machine.protocol import Side
from epy.runtime.encoding import Image
from epy.runtime.locking import SafeCondition

NOT_YET: Any = object()
ENDED: Any = object()  # the channel is closed, and has no more


@dataclass(eq=False)
class Parcel:
    value: Any  # which nothing else refers to
    image: Image | None = None  # once there is one, for a kernel with the default options
    bits: int = 32  # of whoever put it


class User(Protocol):
    """A launch that was given the channel."""

    def wake(self) -> None: ...


@dataclass(eq=False)
class Loan:
    """One core may take the oldest values, or fill free places, without asking."""

    count: int = 0  # of those that it is not known to have used
    is_recalled: bool = False


class Patience:
    """`block` and `timeout`, as for a `queue.Queue`."""

    def __init__(self, block: Any = True, timeout: Any = None) -> None:
        if block and timeout is not None and not timeout >= 0:
            raise ValueError("'timeout' must be a non-negative number")
        self.is_endless = bool(block) and timeout is None
        self._end = math.inf if self.is_endless else time.monotonic() + (timeout if block else 0)

    @property
    def left(self) -> float:
        return self._end - time.monotonic()


class ChannelQueue:
    """All but `use` and `leave` are for a thread that holds `changed`. An attempt may give NOT_YET."""

    def __init__(self, maxsize: int) -> None:
        self.maxsize = maxsize
        self.changed = SafeCondition()
        self.parcels: deque[Parcel] = deque()  # but for those that are lent
        self.loans: dict[Side, Loan] = {}
        self.last_users: dict[Side, object] = {}
        self.is_closed = False
        self._launches: weakref.WeakSet[User] = weakref.WeakSet()
        self._failure: BaseException | None = None

    def use(self, launch: User) -> None:
        with self.changed:
            self._launches.add(launch)
            self._failure = None

    def leave(self, launch: User | None, error: BaseException | None) -> None:
        """A launch that was stopped counts as a failure only if it was the last."""
        with self.changed:
            if launch:
                self._launches.discard(launch)
            if error and not self._failure and not (isinstance(error, CancelledError) and self._launches):
                self._failure = error
            self.changed.notify_all()

    def announce(self) -> None:
        self.changed.notify_all()
        for launch in self._launches:
            launch.wake()

    def _lent(self, side: Side) -> int:
        return self.loans[side].count if side in self.loans else 0

    def qsize(self) -> int:
        return len(self.parcels) + self._lent(Side.TAKING)

    def empty(self) -> bool:
        return not self.qsize()

    def full(self) -> bool:
        return self.qsize() >= self.maxsize

    @property
    def room(self) -> int:
        return self.maxsize - self.qsize() - self._lent(Side.GIVING)

    def oldest(self, count: int) -> list[Parcel]:
        return list(itertools.islice(self.parcels, count))

    def give_back(self, parcels: Iterable[Parcel]) -> None:
        self.parcels.extendleft(reversed(list(parcels)))
        self.announce()

    def _awaits_loan(self, side: Side) -> bool:
        """Anyone else must wait for a loan to come back, or it would overtake the borrower."""
        loan = self.loans.get(side)
        if loan and not loan.is_recalled:
            loan.is_recalled = True
            self.announce()
        return loan is not None

    def try_get(self, patience: Patience) -> Any:
        """Gives a parcel, or ENDED."""
        if self._awaits_loan(Side.TAKING):
            return NOT_YET
        if self.parcels:
            self.announce()
            return self.parcels.popleft()
        if self.is_closed:
            return ENDED
        if patience.left <= 0:
            raise queue.Empty("the channel is empty")
        return NOT_YET

    def try_put(self, parcel: Parcel, patience: Patience) -> Any:
        if self.is_closed:
            raise ValueError("the channel is closed")
        if self._awaits_loan(Side.GIVING):
            return NOT_YET
        if self.room > 0:
            self.parcels.append(parcel)
            return self.announce()
        if patience.left <= 0:
            raise queue.Full("the channel is full")
        return NOT_YET

    def try_close(self) -> Any:
        if self._awaits_loan(Side.GIVING):
            return NOT_YET
        self.is_closed = True
        return self.announce()

    def wait(self, attempt: Callable[[], Any], patience: Patience, side: Side) -> Any:
        """The host's wait, which the failure of a launch ends."""
        self.last_users.pop(side, None)
        while (outcome := attempt()) is NOT_YET:
            failure = None if side in self.loans else self._failure
            if failure and (patience.is_endless or not isinstance(failure, CancelledError)):
                raise failure
            # In slices, since a wait is not woken by a signal that comes just before it.
            self.changed.wait(0.2 if side in self.loans else min(patience.left, 0.2))
        return outcome


def no_more() -> EOFError:
    return EOFError("the channel is closed, and has no more values")
