"""Whole numbers from the quotients, roots and logarithms of ints, which a float32 has too few digits for.

Each takes floats too, and then does what was written.
"""

import math
from typing import Any


def truncated_quotient(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return int(a / b)
    floor = int(a // b)
    return floor + 1 if floor < 0 and a % b else floor


def floor_of_quotient(a: Any, b: Any) -> Any:
    return math.floor(a / b) if isinstance(a, float) or isinstance(b, float) else int(a // b)


def ceiling_of_quotient(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return math.ceil(a / b)
    return int(a // b) + 1 if a % b else int(a // b)


def rounded_quotient(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return round(a / b)
    floor, rest = int(a // b), a % b
    above = abs(b - rest)
    return floor + 1 if abs(rest) > above or (abs(rest) == above and floor & 1) else floor


def floor_of_root(n: Any) -> Any:
    root = int(math.sqrt(n))
    if isinstance(n, float):
        return root
    return root - 1 if root == 65536 or (n - n + root) * root > n else root  # the product has the type of n


def ceiling_of_root(n: Any) -> Any:
    if isinstance(n, float):
        return math.ceil(math.sqrt(n))
    root = floor_of_root(n)
    return root + 1 if (n - n + root) * root < n else root


def rounded_root(n: Any) -> Any:
    if isinstance(n, float):
        return round(math.sqrt(n))
    root = floor_of_root(n)
    return root + 1 if n - (n - n + root) * root > root else root


def _digits(n: Any, base: Any) -> Any:
    count = 0
    while n:
        n, count = n // base, count + 1
    return count


def floor_of_log(n: Any, base: Any, estimate: Any) -> Any:
    """`estimate` is the logarithm as a float, so a domain error has been raised already."""
    return math.floor(estimate) if isinstance(n, float) else _digits(n, base) - 1


def truncated_log(n: Any, base: Any, estimate: Any) -> Any:
    return int(estimate) if isinstance(n, float) else _digits(n, base) - 1


def ceiling_of_log(n: Any, base: Any, estimate: Any) -> Any:
    return math.ceil(estimate) if isinstance(n, float) else _digits(n - 1, base)
