"""What a core may ask of the host in the middle of a launch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from epy.compiler.descriptions import Description


@dataclass(frozen=True)
class Request:
    """Work on text, which a core leaves to the host. `compute` takes the values that the core sends."""

    effect: Literal["value", "print", "raise", "relay"]
    compute: Callable[[Sequence[Any]], Any]
    result: Description = frozenset()
