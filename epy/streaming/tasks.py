"""One item or piece on its way from the source to the caller."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from epy.errors import add_to_message, remove_from_message


class CallArguments(NamedTuple):
    arguments: Sequence[Any]
    size: int  # in bytes on a core
    start: int | None = None  # of a stream's piece, in its record


class Outcome(NamedTuple):
    start: int | None
    value: Any = None
    error: BaseException | None = None
    is_fatal: bool = False  # on_error cannot skip it


@dataclass(eq=False, slots=True)
class Task:
    index: int  # of the item, or of the piece's record
    # Those still to make, last first. There are several once a piece has had to be cut again.
    calls: list[CallArguments] = field(default_factory=list)
    to_load: Sequence[Any] | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    runs_alone: bool = False
    number: int = 0  # its place among all the tasks

    @property
    def is_finished(self) -> bool:
        return not self.calls and self.to_load is None

    def fail(self, error: BaseException, is_fatal: bool) -> Outcome:
        """Makes the error the outcome of the task's load, or of its next call."""
        self.outcomes.append(Outcome(self.calls.pop().start if self.calls else None, None, error, is_fatal))
        self.to_load = None
        return self.outcomes[-1]


def failed(index: int, error: BaseException, start: int | None = None, is_fatal: bool = False) -> Task:
    return Task(index, outcomes=[Outcome(start, error=error, is_fatal=is_fatal)])


def raisable(error: BaseException) -> BaseException:
    """The error, or a RuntimeError in place of a StopIteration, which would look like the end of the results."""
    if not isinstance(error, StopIteration):
        return error
    replacement = RuntimeError("StopIteration was raised before the end of the data.")
    replacement.__cause__ = error
    return replacement


def add_position(error: BaseException, noun: str, index: int, start: int | None, owner: int) -> None:
    """Makes the error say where in the data it arose. `owner` tells one map from another that it reads from."""
    line = f"At {noun} {index}{'' if start is None else f', in the piece from offset {start}'}."
    earlier_owner, earlier_line = vars(error).get("_position", (None, ""))
    if earlier_owner == owner:  # a loader may raise one exception again and again
        remove_from_message(error, earlier_line)
    vars(error).update(index=index, _position=(owner, line))
    add_to_message(error, line)
