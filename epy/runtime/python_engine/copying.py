"""Copies of values, as they would cross to or from a core but with their full width."""

from collections.abc import Callable
from typing import Any

import numpy as np

from epy.splitting import Split


def plain(value: Any) -> Any:
    """A core has no NumPy scalars but uint32."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, np.generic):
        return value
    return np.uint32(value.item()) if isinstance(value, np.uint16 | np.uint32) else value.item()


def copied(value: Any, convert: Callable[[Any], Any] = lambda same: same) -> Any:
    """Keeps what the value's parts share. `convert` is applied to all that is not a list or a tuple."""
    copies: dict[int, Any] = {}
    unfilled: list[list[Any]] = []

    def copy(part: Any) -> Any:
        if type(part) in (int, float):
            return convert(part)
        if id(part) in copies:
            return copies[id(part)]
        if isinstance(part, list):
            unfilled.append(part)  # later, since lists may hold themselves, or be nested very deeply
            made: Any = []
        elif isinstance(part, tuple):
            made = tuple(map(copy, part))
        elif isinstance(part, Split):
            made = Split(copy(part.whole))
        elif isinstance(part, np.ndarray) and part.ndim:
            made = convert(np.array(part, order="C"))
        else:
            return convert(plain(part))
        return copies.setdefault(id(part), made)

    result = copy(value)
    for original in unfilled:  # grows meanwhile
        copies[id(original)].extend(map(copy, original))
    return result


def for_the_host(value: Any) -> Any:
    def checked(part: Any) -> Any:
        if callable(part):
            raise TypeError("a function cannot leave its core")
        return part

    return copied(value, checked)
