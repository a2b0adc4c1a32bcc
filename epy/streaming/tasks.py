"""One item or piece on its way from the source to the caller."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from epy.errors import add_to_message


class Call(NamedTuple):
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
    calls: list[Call] = field(default_factory=list)
    to_load: Sequence[Any] | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    runs_alone: bool = False
    number: int = 0  # its place among all the tasks

    @property
    def is_finished(self) -> bool:
        return not self.calls and self.to_load is None


def failed(index: int, error: BaseException, start: int | None = None, is_fatal: bool = False) -> Task:
    return Task(index, outcomes=[Outcome(start, error=error, is_fatal=is_fatal)])


def with_position(error: BaseException, noun: str, index: int, start: int | None) -> BaseException:
    """The same exception, which now says where in the data it arose."""
    vars(error)["index"] = index
    add_to_message(
        error, f"At {noun} {index}{'' if start is None else f', in the piece from offset {start}'}."
    )
    return error
