"""The longer forms of messages and reductions."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.machine.protocol import Collective


def first_items(data: Any, n: Any) -> Any:
    if n is None:
        return data
    if not 0 <= n <= len(data):
        raise ValueError(f"cannot send {n} items of a sequence that has {len(data)}")
    return data if n == len(data) else data[:n]


def exactly(data: Any, n: Any) -> Any:
    if n is not None and len(data) != n:
        raise ValueError(f"expected a message of {n} items and got one of {len(data)}")
    return data


def reduction_code(name: Any) -> Any:
    if name == "sum":
        return Collective.SUM
    if name == "min":
        return Collective.MIN
    if name == "max":
        return Collective.MAX
    if name == "prod":
        return Collective.PROD
    raise ValueError(f"reduce() takes one of 'sum', 'min', 'max', 'prod', not {name!r}")


def check_reducible(items: Any) -> None:
    if isinstance(items, list):
        for item in items:
            if not isinstance(item, int | float | np.uint32):
                raise TypeError("reduce() takes a number, a flat list of numbers, or an array")


def check_shapes(own: Any, other: Any) -> None:
    mine = own.shape if isinstance(own, np.ndarray) else (len(own),)
    theirs = other.shape if isinstance(other, np.ndarray) else (len(other),)
    if len(mine) == len(theirs) == 1:  # `combine_items` compares those
        return
    for axis in range(len(mine)):
        if len(mine) != len(theirs) or mine[axis] != theirs[axis]:
            raise ValueError(f"reduce() got the shape {mine} on this core and {theirs} on another")


def combine_items(own: Any, other: Any, operation: Any) -> None:
    if len(own) != len(other):
        raise ValueError(f"reduce() got {len(own)} items on this core and {len(other)} on another")
    is_whole = isinstance(own, np.ndarray) and len(own) and not isinstance(own[0], float)
    if is_whole and any(isinstance(item, float) for item in other):
        raise TypeError("reduce() got an array of integers on this core and floats on another")
    if operation == Collective.SUM:
        for i in range(len(own)):
            own[i] += other[i]
    elif operation == Collective.PROD:
        for i in range(len(own)):
            own[i] *= other[i]
    else:
        for i in range(len(own)):
            a, b = own[i], other[i]
            if b != b or (b < a if operation == Collective.MIN else b > a):
                own[i] = b


def reduce_items(data: Any, operation: Any) -> Any:
    # Up a tree and down again. After the barrier, none of the user's own messages can be in the way.
    check_reducible(data)
    core.sync(Collective.ARRAYS + operation)
    total = data.copy()
    items = core.flatten(total) if isinstance(total, np.ndarray) and total.ndim != 1 else total
    rank, distance = core.core_id(), 1
    while distance < core.core_count():
        if rank & distance:
            core.send(total, rank - distance)
            break
        if rank + distance < core.core_count():
            other = core.receive(rank + distance)
            if isinstance(total, np.ndarray) and total.ndim != 1:
                check_shapes(total, other)
            if isinstance(other, np.ndarray) and other.ndim != 1:
                check_shapes(total, other)
                other = core.flatten(other)
            combine_items(items, other, operation)
            del other  # so that the next need not fit beside it
        distance *= 2
    return core.broadcast(total, 0)
