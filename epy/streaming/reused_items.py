"""Copies the items that go to `load=`, since their source may change them while they wait for a loader."""

import copy
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

_NEVER_REFILLING = (list, tuple, range, np.ndarray, itertools.repeat, itertools.cycle)
_IMMUTABLE = (int, float, str, bytes, PurePath, type(None))


def _snapshot(item: Any) -> Any:
    """A deep copy, in which what cannot be copied, such as an open file or a lock, stays itself."""
    # An object with a finalizer owns something that its copy would release too.
    owns_a_resource = hasattr(item, "__del__") and not isinstance(item, io.BytesIO | io.StringIO)
    if isinstance(item, _IMMUTABLE) or callable(item) or owns_a_resource:
        return item
    if type(item) in (list, tuple):
        return type(item)(map(_snapshot, item))
    if type(item) is dict:
        return {key: _snapshot(value) for key, value in item.items()}
    if isinstance(item, tuple) and hasattr(item, "_make"):
        return item._make(map(_snapshot, item))
    if isinstance(item, memoryview):
        return np.array(item).data
    if isinstance(item, np.memmap) and item.mode == "r":
        return item  # to read it is the loader's work
    try:
        return copy.deepcopy(item)
    except Exception:
        return item


def unchanging_items(source: Iterable[Any]) -> Iterator[Any]:
    """The source's items, each as it was when it was read."""
    return iter(source) if isinstance(source, _NEVER_REFILLING) else map(_snapshot, source)
