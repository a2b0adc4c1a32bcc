"""The parts of the kernel language that are written in it.

Each is compiled, for the types at hand, into the kernels that use it. Branches that those types rule out
cost nothing.
"""

import math
import random
from typing import Any

import numpy as np

from epy.compiler import primitives as core
from epy.machine.protocol import Collective

# Lists


def pop(items: Any, index: Any = None) -> Any:
    last = len(items) - 1
    if last < 0:
        raise IndexError("pop from empty list")
    if index is not None:
        core.op_move_item(items, index, last)
    item = items[last]
    core.op_truncate(items, last)
    return item


def insert(items: Any, index: Any, item: Any) -> None:
    last = len(items)
    index = core.op_to_index(index)
    items.append(item)
    core.op_move_item(items, last, max(index + last, 0) if index < 0 else min(index, last))


def index(items: Any, item: Any, start: Any = None, stop: Any = None) -> Any:
    if start is None:
        for i in range(len(items)):
            if items[i] == item:
                return i
    else:
        for i in core.op_slice_range(items, start, stop, None):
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
        items = core.op_flatten(items)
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
        core.op_move_item(items, i, low)
        if key is not None:
            core.op_move_item(keys, i, low)


def delete_item(items: Any, index: Any) -> None:
    core.op_move_item(items, index, -1)
    core.op_truncate(items, len(items) - 1)


def delete_slice(items: Any, start: Any, stop: Any, step: Any) -> None:
    doomed = core.op_slice_range(items, start, stop, step)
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
        core.op_truncate(items, kept)


def set_slice(items: Any, start: Any, stop: Any, step: Any, new: Any) -> None:
    if isinstance(items, np.ndarray):
        core.op_assign_array(items[start:stop:step], new)
        return
    if new is items:
        new = items.copy()
    places = core.op_slice_range(items, start, stop, step)
    if len(new) == len(places):
        for i in range(len(new)):
            items[places[i]] = new[i]
    elif step is None or step == 1:
        first = len(core.op_slice_range(items, None, start, None)) if start is not None else 0
        delete_slice(items, start, stop, None)
        for i in range(len(new)):
            insert(items, first + i, new[i])
    else:
        raise ValueError(
            f"attempt to assign sequence of size {len(new)} to extended slice of size {len(places)}"
        )


# Arrays


def _numbers(a: Any) -> Any:
    if isinstance(a, np.ndarray):
        return core.op_flatten(a)
    for item in a:
        if not isinstance(item, int | float | np.uint32):
            raise TypeError("in a kernel, NumPy's reductions take an array or a flat list of numbers")
    return a


def array_sum(a: Any, /) -> Any:
    # NumPy widens uint32 for a sum, so it must not wrap here.
    return sum(int(item) if isinstance(item, np.uint32) else item for item in _numbers(a))


def array_mean(a: Any, /) -> Any:
    items, total = _numbers(a), 0.0
    for item in items:
        total += item
    return total / len(items) if len(items) else math.nan


def array_argmin(a: Any, /) -> Any:
    return _best(_numbers(a), False)


def array_argmax(a: Any, /) -> Any:
    return _best(_numbers(a), True)


def array_min(a: Any, /) -> Any:
    items = _numbers(a)
    return items[_best(items, False)]


def array_max(a: Any, /) -> Any:
    items = _numbers(a)
    return items[_best(items, True)]


def _best(items: Any, largest: Any) -> Any:
    if len(items) == 0:
        raise ValueError("an empty array has no smallest or largest element")
    best = 0
    for i in range(len(items)):
        if items[i] != items[i]:
            return i
        if items[i] > items[best] if largest else items[i] < items[best]:
            best = i
    return best


def array_dot(a: Any, b: Any, /) -> Any:
    if a.ndim != 1 or b.ndim != 1 or len(a) != len(b):
        raise ValueError("in a kernel, dot() takes two arrays of one dimension and the same length")
    a, b, total = core.op_flatten(a), core.op_flatten(b), 0
    for i in range(len(a)):
        if isinstance(a[i], bool) and isinstance(b[i], bool):
            raise TypeError("in a kernel, dot() does not take two bool arrays")
        total += a[i] * b[i]
    return total


# Numbers


def round_to_digits(number: Any, digits: Any) -> Any:
    if digits is None:
        return round(number)
    digits = core.op_to_index(digits)
    if isinstance(number, float):
        return core.op_round_digits(number, digits)
    if digits >= 0:
        return +number
    if digits < -9:
        return 0
    unit = int(10**-digits)
    units, rest = divmod(number, unit)
    return (units + (rest > unit - rest or (rest == unit - rest and units % 2 == 1))) * unit


def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    # By doubling, since the whole product may need 62 bits. No sum here goes past the modulus.
    product = 0
    while b:
        if b & 1:
            product = product - (modulus - a) if product >= modulus - a else product + a
        a = a - (modulus - a) if a >= modulus - a else a + a
        b >>= 1
    return product


def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    base, exponent, modulus = core.op_to_index(base), core.op_to_index(exponent), core.op_to_index(modulus)
    if modulus == 0 or exponent < 0:
        raise ValueError("in a kernel, pow() needs a modulus other than 0 and an exponent of 0 or more")
    size = abs(modulus)
    result, base = 1 % size, base % size
    while exponent:
        if exponent & 1:
            result = _modular_product(result, base, size)
        base = _modular_product(base, base, size)
        exponent >>= 1
    return result % modulus


def isnan(x: Any, /) -> Any:
    x = math.fabs(x)
    return x != x


def isinf(x: Any, /) -> Any:
    return math.fabs(x) == math.inf


def isfinite(x: Any, /) -> Any:
    return math.fabs(x) < math.inf


def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    distance = math.fabs(a - b)
    return a == b or (distance < math.inf and distance <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def degrees(x: Any, /) -> Any:
    return x * 57.29577951308232


def radians(x: Any, /) -> Any:
    return x * 0.017453292519943295


def log_in_base(x: Any, base: Any) -> Any:
    if base == 10:
        return math.log10(x)
    return math.log2(x) / math.log2(base)


def gcd(a: Any, b: Any, /) -> Any:
    a, b = core.op_to_index(a), core.op_to_index(b)
    while b:
        a, b = b, a % b
    return abs(a)


def isqrt(n: Any, /) -> Any:
    root = int(math.sqrt(core.op_to_index(n)))
    return root - 1 if root * root > n else root


def factorial(n: Any, /) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return math.prod(range(2, n + 1))


# random


def _below(bound: Any) -> Any:
    # Draws again in the few cases that would favour the small numbers.
    size = np.uint32(bound)
    while True:
        bits = core.op_random_bits()
        result = bits % size
        if bits - result <= -size:
            return int(result)


def randrange(start: Any, stop: Any = None, step: Any = None) -> Any:
    if stop is None or step is None:  # with no range, so a loop that calls it can be machine code
        low = 0 if stop is None else core.op_to_index(start)
        high = core.op_to_index(start if stop is None else stop)
        if low < high:
            return low + _below(high - low)
    else:
        choices = range(start, stop, step)
        if choices:
            return choices[_below(len(choices))]
    raise ValueError("empty range for randrange()")


def randint(a: Any, b: Any) -> Any:
    span = core.op_to_index(b) - core.op_to_index(a)
    if span < 0:
        raise ValueError("empty range for randint()")
    return a + _below(np.uint32(span) + 1)


def getrandbits(k: Any, /) -> Any:
    if not 0 <= k <= 31:
        raise ValueError("in a kernel, getrandbits() gives 0 to 31 bits")
    return int(core.op_random_bits() >> (32 - k))


def choice(seq: Any) -> Any:
    if len(seq) == 0:
        raise IndexError("cannot choose from an empty sequence")
    return seq[_below(len(seq))]


def shuffle(x: Any) -> None:
    for i in reversed(range(1, len(x))):
        j = _below(i + 1)
        x[i], x[j] = x[j], x[i]


def uniform(a: Any, b: Any) -> Any:
    return a + (b - a) * random.random()


def gauss(mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    radius = math.sqrt(-2.0 * math.log(1.0 - random.random()))
    return mu + sigma * radius * math.cos(math.tau * random.random())


# Messages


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
    core.op_sync(Collective.ARRAYS + operation)
    total = data.copy()
    items = core.op_flatten(total) if isinstance(total, np.ndarray) else total
    rank, distance = core.op_core_id(), 1
    while distance < core.op_core_count():
        if rank & distance:
            core.op_send(items, rank - distance)
            break
        if rank + distance < core.op_core_count():
            combine_items(items, core.op_receive(rank + distance), operation)
        distance *= 2
    return core.op_broadcast(total, 0)
