"""The options of a map or a stream that decide what is delivered, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from epy.streaming.tasks import CallArguments, Outcome

OnError = Literal["raise", "skip"] | Callable[[int, Exception], object]


@dataclass(frozen=True)
class Policy:
    ordered: bool
    prefetch: int | None  # how far to read ahead; None for as far as keeps the cores busy
    on_error: Callable[[int, Exception], object] | None
    noun: str  # what a task's index counts
    advice: str  # after a MemoryError
    halves: Callable[[CallArguments], list[CallArguments]] = lambda _: []
    positions: bool = False

    def ends_the_map(self, outcome: Outcome) -> bool:
        can_be_skipped = self.on_error and isinstance(outcome.error, Exception) and not outcome.is_fatal
        return outcome.error is not None and not can_be_skipped
