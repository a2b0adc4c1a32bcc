"""The methods of lists, and what `in`, `del` and slice assignment do."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core


def pop(items: Any, index: Any = None) -> Any:
    last = len(items) - 1
    if last < 0:
        raise IndexError("pop from empty list")
    if index is not None:
        core.move_item(items, index, last)
    item = items[last]
    core.truncate(items, last)
    return item


def insert(items: Any, index: Any, item: Any) -> None:
    last = len(items)
    index = core.to_index(index)
    items.append(item)
    core.move_item(items, last, max(index + last, 0) if index < 0 else min(index, last))


def index(items: Any, item: Any, start: Any = None, stop: Any = None) -> Any:
    if start is None:
        for i in range(len(items)):
            if items[i] == item:
                return i
    else:
        for i in core.slice_range(items, start, stop, None):
            if items[i] == item:
                return i
    raise ValueError(f"{item!r} is not in the sequence")


def count(items: Any, item: Any) -> Any:
    found = 0
    for candidate in items:
        if candidate == item:
            found += 1
    return found


def remove(items: Any, item: Any) -> None:
    delete_item(items, index(items, item))


def reverse(items: Any) -> None:
    for i in range(len(items) // 2):
        items[i], items[~i] = items[~i], items[i]


def contains(items: Any, item: Any) -> bool:
    if isinstance(items, str) and not isinstance(item, str):
        raise TypeError("'in <string>' requires a string as its left operand")
    if isinstance(items, bytes) and not isinstance(item, bytes | int | np.uint32):
        raise TypeError("'in <bytes>' requires bytes or an int as its left operand")
    if isinstance(items, str) and len(item) == 1:
        return any(candidate == item for candidate in items)
    if isinstance(items, str | bytes) and isinstance(item, str | bytes):
        return any(items[i : i + len(item)] == item for i in range(len(items) - len(item) + 1))
    if isinstance(items, range) and isinstance(item, int) and len(items) > 2:
        first, last, step = items[0], items[-1], items[1] - items[0]
        return min(first, last) <= item <= max(first, last) and item % step == first % step
    if isinstance(items, np.ndarray):
        items = core.flatten(items.copy() if isinstance(items, core.Strided) else items)
    return any(candidate == item for candidate in items)


def sort(items: Any, key: Any, descending: Any) -> None:
    # Binary insertion: stable, in place, and moving a core's few thousand items is cheap beside comparing them.
    keys = items if key is None else [key(item) for item in items]
    for i in range(1, len(items)):
        newcomer, low, high = keys[i], 0, i
        while low < high:
            middle = (low + high) >> 1
            if keys[middle] < newcomer if descending else newcomer < keys[middle]:
                high = middle
            else:
                low = middle + 1
        core.move_item(items, i, low)
        if key is not None:
            core.move_item(keys, i, low)


def delete_item(items: Any, index: Any) -> None:
    core.move_item(items, index, -1)
    core.truncate(items, len(items) - 1)


def delete_slice(items: Any, start: Any, stop: Any, step: Any) -> None:
    doomed = core.slice_range(items, start, stop, step)
    if doomed:
        stride = abs(doomed[1] - doomed[0]) if len(doomed) > 1 else 1
        kept = next_doomed = min(doomed[0], doomed[-1])
        last = max(doomed[0], doomed[-1])
        for i in range(kept, len(items)):
            if i == next_doomed and i <= last:
                next_doomed += stride
            else:
                items[kept] = items[i]
                kept += 1
        core.truncate(items, kept)


def set_slice(items: Any, start: Any, stop: Any, step: Any, new: Any) -> None:
    if new is items or not isinstance(new, list | tuple):
        new = list(new)
    places = core.slice_range(items, start, stop, step)
    if len(new) != len(places) and step is not None and step != 1:
        raise ValueError(
            f"attempt to assign sequence of size {len(new)} to extended slice of size {len(places)}"
        )
    first = len(core.slice_range(items, None, start, None)) if start is not None else 0
    core.reserve(items, new, len(items) + max(len(new) - len(places), 0))  # the last step that can fail
    for i in range(len(new)):
        if i < len(places):
            items[places[i]] = new[i]
        else:
            insert(items, first + i, new[i])
    surplus = len(places) - len(new)
    if surplus > 0:
        for i in range(first + len(new), len(items) - surplus):
            items[i] = items[i + surplus]
        core.truncate(items, len(items) - surplus)


def listed(items: Any) -> Any:
    return [item for item in items]


def equal(a: Any, b: Any) -> Any:
    """`a == b`, item by item."""
    if not isinstance(a, list | tuple):
        return a == b
    if not isinstance(b, list | tuple):
        return False
    if isinstance(a, list) != isinstance(b, list) or len(a) != len(b):
        return False
    return all(a[i] is b[i] or equal(a[i], b[i]) for i in range(len(a)))
