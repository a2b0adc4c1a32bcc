"""The longer forms of messages and reductions."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core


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


def refuse_operator(name: Any) -> None:
    raise ValueError(f"reduce() takes one of 'sum', 'min', 'max', 'prod', not {name!r}")


def reduce_complex(number: Any, operation: Any) -> Any:
    return complex(core.reduce_array(np.full(1, number, np.complex64), operation)[0])


def reduce_part(part: Any, operation: Any) -> Any:
    if isinstance(part, np.ndarray):
        return core.reduce_array(part, operation)
    if isinstance(part, list):
        return core.reduce_list(part, operation)
    if isinstance(part, complex):
        return reduce_complex(part, operation)
    return core.reduce_number(part, operation)


def reduce_tuple(parts: Any, operation: Any) -> Any:
    core.match_length(len(parts))
    return tuple([reduce_part(part, operation) for part in parts])


def gather_one_by_one(value: Any) -> Any:
    return [core.broadcast_gathered(value, root) for root in range(core.core_count())]
