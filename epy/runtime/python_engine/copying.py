"""Copies of values, as they would cross to or from a core but with their full width."""

from collections.abc import Callable
from typing import Any

import numpy as np

from epy.compiler.bindings import SharedData
from epy.machine.dtypes import device_dtype
from epy.splitting import Split


def plain(value: Any) -> Any:
    """A core has no subclasses of numbers, and no NumPy scalars but uint32."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.unsignedinteger) and value.itemsize > 1 and int(value) < 2**32:
        return np.uint32(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    return float(value) if isinstance(value, float) else value


def _dtype(given: "np.dtype[Any]") -> "np.dtype[Any]":
    """A core widens the narrow ones."""
    return np.dtype(device_dtype(given).name) if given.itemsize <= 4 else given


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
            made = convert(np.array(part, _dtype(part.dtype), order="C"))
        elif isinstance(part, SharedData):
            made = convert(part)
        else:
            return convert(plain(part))
        return copies.setdefault(id(part), made)

    result = copy(value)
    for original in unfilled:  # grows meanwhile
        copies[id(original)].extend(map(copy, original))
    copies.clear()  # `copy` refers to itself, and would keep these until a collection
    unfilled.clear()
    return result


def for_the_host(value: Any) -> Any:
    def checked(part: Any) -> Any:
        if callable(part):
            raise TypeError("a function cannot leave its core")
        return part

    return copied(value, checked)
