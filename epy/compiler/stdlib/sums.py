"""Sums whose rounding error does not grow with the number of terms."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core

IN_A_ROW = 16  # terms that are added plainly, as in NumPy's pairwise sum


def summed(a: Any, start: Any, b: Any = None) -> Any:
    """`sum(a, start)`, or with `b`, the sum of the products of their items."""
    total, count = start, len(a)
    for i in range(count):
        if isinstance(total, core.Single) and count - i > IN_A_ROW and not (count - i) & 3:
            return _in_blocks(a, b, i, total)
        total = total + (a[i] if b is None else a[i] * b[i])
    return total


def _in_blocks(a: Any, b: Any, end: int, p: Any) -> Any:
    """The terms from `end` on, added to `p`. Four sums side by side keep the FPU busy.

    Each block goes into the total by Kahan's method: what that rounds off starts the next block.
    """
    total, count = np.float32(-0.0), len(a)
    while end < count:
        first, end = end, min(end + 4 * IN_A_ROW, count)
        q, r, s = np.float32(-0.0), np.float32(-0.0), np.float32(-0.0)
        for i in range(first, end, 4):
            p = p + (a[i] if b is None else a[i] * b[i])
            q = q + (a[i + 1] if b is None else a[i + 1] * b[i + 1])
            r = r + (a[i + 2] if b is None else a[i + 2] * b[i + 2])
            s = s + (a[i + 3] if b is None else a[i + 3] * b[i + 3])
        p = (p + q) + (r + s)
        grown = total + p
        if grown - grown == 0:  # it is finite
            total, p = grown, p - (grown - total)
    return total + p


def mean_of_ints(items: Any) -> Any:
    """Their sum may need 56 bits, so it is kept in two parts, and divided six bits at a time."""
    high, low, count = 0, 0, len(items)
    for item in items:
        low += int(item & 0xFFFFFF)
        high += int(item >> 24) + (low >> 24)
        low &= 0xFFFFFF
    high, rest = divmod(high, count)
    quotient = 0
    for shift in range(18, -1, -6):
        digit, rest = divmod(rest << 6 | low >> shift & 63, count)
        quotient = quotient << 6 | digit
    if high == -1 and quotient == 0xFFFFFF:  # just below 0, where adding the fraction would cancel digits
        return (rest - count) / count
    return high * 16777216.0 + quotient + rest / count
