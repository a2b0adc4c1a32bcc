"""What a core may ask of the host in the middle of a launch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from epy.compiler.descriptions import Description
from epy.machine.values import Tag


@dataclass(frozen=True)
class Request:
    """Work on text, which a core leaves to the host. `compute` takes the values that the core sends."""

    effect: Literal[
        "value", "print", "raise", "raise record", "raise again", "caught", "break", "step", "relay"
    ]
    compute: Callable[[Sequence[Any]], Any]
    result: Description = frozenset()
    method: str = ""  # of a channel
    shows: tuple[str, ...] = ()  # for each value: "str", "repr", "any" of the two, or str of its "items"
    raises: type | None = None  # the class of a "raise", if a user's code names it


def relayed(method: str, *results: Tag) -> Request:
    """A call of a channel's method, which may keep the core waiting."""
    return Request("relay", tuple, frozenset(results), method)


STEPPING = "whether a debugger steps"  # the name of a global
