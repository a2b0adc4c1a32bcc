"""What the tasks of a call under `@epy.jit` have in common."""

from typing import Any

import epy.compiler.stdlib.primitives as core

_READ_BY_SEVERAL = -(2**31)


def combined(value: Any, combine: Any) -> Any:
    """On the leader: that of every core in the team, combined in the order of their ranks."""
    rank, distance = core.team_rank(), 1
    while distance < core.team_size():
        if rank & distance:
            core.hand_on(value, rank - distance)
            break
        if rank + distance < core.team_size():
            value = combine(value, core.take_over(rank + distance))
        distance <<= 1
    return value


def add(a: Any, b: Any) -> Any:
    return a + b


def multiply(a: Any, b: Any) -> Any:
    return a * b


def either(a: Any, b: Any) -> Any:
    return a | b


def both(a: Any, b: Any) -> Any:
    return a & b


def least(a: Any, b: Any) -> Any:
    return min(a, b)


def greatest(a: Any, b: Any) -> Any:
    return max(a, b)


def stays_within(array: Any, axis: Any, start: Any, stop: Any, scale: Any) -> Any:
    """If not, a negative index and a positive one may mean the same element."""
    return abs((stop - start) * scale) <= array.shape[axis]


def after_reading(user: Any, own: Any) -> Any:
    """An element's user is the iteration that wrote it, or minus the one that read it, from 1. None is for a clash."""
    if user in (0, own, -own):
        return user or -own
    return None if user > 0 else _READ_BY_SEVERAL


def after_writing(user: Any, own: Any) -> Any:
    return own if user in (0, own, -own) else None


def _copy(target: Any, source: Any) -> None:
    stored, read = core.chunk_to_store(target), core.chunk_of(source)
    core.start_storing(target, stored, source, read)
    while core.next_chunk():
        core.copy_chunk(stored, read)


def copy_back(target: Any, buffer: Any) -> None:
    if buffer is not target:
        core.fork(_copy, target, buffer)
