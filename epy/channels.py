"""`epy.Channel`."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from epy.compiler import width
from epy.compiler.bindings import ChannelData
from epy.compiler.descriptions import admits, description_name, widened
from epy.compiler.options import Options, checked_bits
from epy.machine.protocol import Side
from epy.machine.values import FIRST_CHANNEL
from epy.parallel import current_core
from epy.runtime.channel_queue import ENDED, ChannelQueue, Parcel, Patience, no_more
from epy.runtime.channel_use import image_of
from epy.runtime.narrowing import check_narrowing
from epy.runtime.nesting import snapshot

_MOST_EXAMPLES = 64
_numbers = itertools.count()


class Channel(ChannelData):
    """A bounded queue that the host's threads and running kernels may all use. Kernels take it as an argument.

    `like` lists an example of each type of value that it carries. Kernels are then compiled for just those.
    With `bits=64`, the host may put numbers that only a kernel with that option can take.
    """

    __module__ = "epy"

    def __init__(self, maxsize: int = 16, *, like: Sequence[Any] | None = None, bits: int = 32) -> None:
        if operator.index(maxsize) < 1:
            raise ValueError(f"a channel is bounded, so maxsize must be at least 1, not {maxsize}")
        if like is not None and not (isinstance(like, list | tuple) and like):
            raise TypeError(
                "like= takes a list, with an example of each type of value that the channel carries"
            )
        self._bits = FIRST_CHANNEL + next(_numbers) % FIRST_CHANNEL
        self._queue = ChannelQueue(maxsize)
        self._is_declared = like is not None
        self._like = list(map(snapshot, like or ()))
        self._options = Options(bits=checked_bits(bits))
        self._items = widened((image_of(own, self._options).descriptions[0] for own in self._like), bits)

    @property
    def maxsize(self) -> int:
        return int(self._queue.maxsize)

    def __repr__(self) -> str:
        return f"<epy.Channel with {self.qsize()} of {self.maxsize}{', closed' * self._queue.is_closed}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a channel belongs to one process, and cannot be pickled or copied")

    def _examples(self) -> list[Any]:
        with self._queue.changed:
            return self._like or [parcel.value for parcel in self._queue.oldest(_MOST_EXAMPLES)]

    def _wait(self, attempt: Callable[[], Any], patience: Patience, side: Side) -> Any:
        if core := current_core.get(None):
            return core.await_channel(self, attempt)
        with self._queue.changed:
            return self._queue.wait(attempt, patience, side)

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        """Adds a copy of the item, and waits while the channel is full. Raises `queue.Full` after `timeout` seconds."""
        if core := current_core.get(None):
            parcel = Parcel(core.for_channel(item), bits=width.bits())
        else:
            parcel, image = Parcel(None, bits=self._options.bits), image_of(item, self._options)
            if self._options.bits == 32:
                check_narrowing([item], ["the value"], are_parts=True)
                parcel.image = image
            if self._is_declared and not admits(self._items, found := image.descriptions[0]):
                raise TypeError(
                    f"this channel carries {description_name(self._items)}, not {description_name(found)}"
                )
            parcel.value = snapshot(item)
        patience = Patience(block, timeout)
        self._wait(functools.partial(self._queue.try_put, parcel, patience), patience, Side.GIVING)

    def _take(self, patience: Patience) -> Any:
        taken = self._wait(functools.partial(self._queue.try_get, patience), patience, Side.TAKING)
        if taken is ENDED:
            return ENDED
        core = current_core.get(None)
        return core.from_channel(self, taken) if core else taken.value

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        """Takes the oldest value, and waits for one. Raises `queue.Empty` after `timeout` seconds."""
        if (value := self._take(Patience(block, timeout))) is ENDED:
            raise no_more()
        return value

    def put_nowait(self, item: Any) -> None:
        self.put(item, False)

    def get_nowait(self) -> Any:
        return self.get(False)

    def __iter__(self) -> Iterator[Any]:
        """Takes values until the channel is closed and empty."""
        while (value := self._take(Patience())) is not ENDED:
            yield value

    def close(self) -> None:
        """Nothing more may be put. What it holds can still be taken."""
        self._wait(self._queue.try_close, Patience(), Side.GIVING)

    def qsize(self) -> int:
        with self._queue.changed:
            return int(self._queue.qsize())

    def empty(self) -> bool:
        return not self.qsize()

    def full(self) -> bool:
        return self.qsize() >= self.maxsize
