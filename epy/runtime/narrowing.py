"""Narrowing to 32 bits may round, but not erase. This refuses the floats that it would."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epy.machine.values import LARGEST_FLOAT, SMALLEST_FLOAT, as_float32
from epy.runtime.nesting import is_array, parts_of, path_text
from epy.splitting import Split

# Doubles that are closer than this, beside their size, differ only by the noise of their own arithmetic.
_NOISE = 2.0**-42
# Values that lie closer together than this, beside their size, are an offset with something small on top.
_CLOSE_TOGETHER = 1e-3
_COARSEST_ROUNDING = 1 / 64  # of the spread of the values
_MOST_FIELDS = 16  # of a tuple whose floats are numbers of their own, and not a series
_CONSTANTS = (math.pi, math.e, math.tau)  # which a user's own shorter form may rightly equal
_ACCEPT = "or convert with np.float32(...) or .astype(np.float32) to accept the loss"
_OFFSET = f"Subtract an offset first, {_ACCEPT}"
_SCALE = f"Scale the data first, {_ACCEPT}"


def _is_wide(value: Any) -> bool:
    return isinstance(value, float | np.longdouble)


def _check_spread(series: NDArray[Any], low: float, high: float, label: str) -> None:
    size = max(abs(low), abs(high))
    if not _NOISE * size < high - low < _CLOSE_TOGETHER * size or not SMALLEST_FLOAT <= size <= LARGEST_FLOAT:
        return
    rounded = as_float32(series)
    is_step = np.abs(np.diff(series)) > _NOISE * size
    lost_steps = np.count_nonzero(is_step & (np.diff(rounded) == 0))
    if np.abs(series - rounded).max() > _COARSEST_ROUNDING * (high - low) or 2 * lost_steps > is_step.sum():
        step = float(np.spacing(np.float32(size)))
        raise ValueError(
            f"{label} has values from {low!r} to {high!r}, and 32-bit floats of that size are {step:.3g} apart, "
            f"so their differences would be lost. {_OFFSET}"
        )


def _check_series(series: NDArray[Any], label: str) -> float:
    """Gives its largest magnitude."""
    series = series.ravel()
    low, high = (float(series.min()), float(series.max())) if series.size else (0.0, 0.0)
    if not math.isfinite(high - low):
        series = series[np.isfinite(series)]
        low, high = (float(series.min()), float(series.max())) if series.size else (0.0, 0.0)
    _check_spread(series, low, high, label)
    return max(abs(low), abs(high))


def _refuse_zero(label: str, what: str) -> ValueError:
    return ValueError(
        f"{label} {what}, which would become 0: the smallest 32-bit float is {SMALLEST_FLOAT:.3g}. {_SCALE}"
    )


def _check_value(value: Any, label: str, numbers: list[tuple[float, str]], is_part: bool) -> None:
    """Adds to `numbers` the floats that stand by themselves."""
    largest = 0.0
    if _is_wide(value):
        numbers.append((float(value), label))
    for part, path in parts_of(value):
        if (
            isinstance(part, np.ndarray)
            and part.dtype.kind == "f"
            and part.itemsize > 4
            and not hasattr(part, "mask")
        ):
            if is_array(part):
                largest = max(largest, _check_series(np.asarray(part), label + path_text(path)))
            else:
                numbers.append((float(part), label + path_text(path)))
        elif isinstance(part, tuple) and path is None and len(part) <= _MOST_FIELDS:
            numbers += ((float(x), f"{label} at [{i}]") for i, x in enumerate(part) if _is_wide(x))
        elif isinstance(part, list | tuple) and (floats := [x for x in part if _is_wide(x)]):
            largest = max(largest, _check_series(np.array(floats, float), label + path_text(path)))
    # The tails of a bell curve may underflow, as long as something is left of it.
    if 0 < largest < SMALLEST_FLOAT and not is_part:
        raise _refuse_zero(label, f"has no value larger than {largest!r}")


def check_narrowing(values: Sequence[Any], labels: Sequence[str], are_parts: bool = False) -> None:
    """For the values of one call. With `are_parts` they are cut from something larger, and so may be all tail."""
    numbers: list[tuple[float, str]] = []
    for value, label in zip(values, labels, strict=True):
        if type(value) is not int:
            _check_value(value.whole if isinstance(value, Split) else value, label, numbers, are_parts)
    for number, label in numbers:
        if 0 < abs(number) < SMALLEST_FLOAT:
            raise _refuse_zero(label, f"is {number!r}")
    ordered = sorted(pair for pair in numbers if abs(pair[0]) <= LARGEST_FLOAT and pair[0] not in _CONSTANTS)
    for (a, first), (b, second) in itertools.pairwise(ordered):
        if b - a > _NOISE * abs(a) and np.float32(a) == np.float32(b):
            raise ValueError(
                f"{first} is {a!r} and {second} is {b!r}, which would be equal as 32-bit floats. {_OFFSET}"
            )
