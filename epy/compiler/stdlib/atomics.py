"""What each atomic does while it has the lock. The `python` device calls these too."""

from typing import Any

import numpy as np


def _element(table: Any, index: Any) -> Any:
    old = table[index]
    if isinstance(old, np.ndarray):
        raise IndexError("an atomic changes one element, so it takes an int for each dimension")
    return old


def add(table: Any, index: Any, value: Any) -> Any:
    old = _element(table, index)
    table[index] = old + value
    return old


def minimum(table: Any, index: Any, value: Any) -> Any:
    old = _element(table, index)
    if value < old or value != value:
        table[index] = value
    return old


def maximum(table: Any, index: Any, value: Any) -> Any:
    old = _element(table, index)
    if value > old or value != value:
        table[index] = value
    return old


def compare_and_swap(table: Any, index: Any, expected: Any, value: Any) -> Any:
    old = _element(table, index)
    if old == expected:
        table[index] = value
    return old
