"""Which random numbers a launch draws. Each core has a stream, and so has each call of a map that is spread."""

import hashlib
from typing import Generic, Protocol, TypeVar

STATE_BYTES = 16

State = TypeVar("State")


def derive(*key: object) -> bytes:
    """A generator's starting state, which is unrelated to that of any other key. The key's repr is what counts."""
    return hashlib.blake2b(repr(key).encode(), digest_size=STATE_BYTES).digest()


class CoreGenerator(Protocol[State]):
    def start(self, state: bytes) -> None: ...

    def save(self) -> State: ...

    def restore(self, saved: State) -> None: ...


class CoreStream(Generic[State]):
    """Keeps a core's own stream safe while calls of a map use its generator, since any core might have got them."""

    def __init__(self, generator: CoreGenerator[State], start: bytes) -> None:
        self._generator = generator
        self._start: bytes | None = start  # until the core first draws from it
        self._saved: State | None = None

    def select(self, call_stream: bytes | None, rank: int = 0) -> None:
        """Before a launch that uses `random`: starts the stream of a map's call, or goes on with the core's own."""
        if call_stream:
            if not self._start and self._saved is None:
                self._saved = self._generator.save()
            self._generator.start(derive(call_stream, rank) if rank else call_stream)
        elif self._start:
            self._generator.start(self._start)
            self._start = None
        elif self._saved is not None:
            self._generator.restore(self._saved)
            self._saved = None
