"""Narrowing to 32 bits may round, but not erase. This refuses the floats that it would."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epy.compiler.layouts import is_record
from epy.machine.dtypes import device_dtype
from epy.machine.values import LARGEST_FLOAT, SMALLEST_FLOAT, as_float32
from epy.runtime import records
from epy.runtime.nesting import Path, is_array, parts_of, path_text
from epy.runtime.oversize import ALL_DRAM
from epy.splitting import Split

Number = tuple[float, str]  # with its label

# Doubles that are closer than this, beside their size, differ only by the noise of their own arithmetic.
_NOISE = 2.0**-42
# Values that lie closer together than this, beside their size, are an offset with something small on top.
_CLOSE_TOGETHER = 1e-3
_COARSEST_ROUNDING = 1 / 64  # of the spread of the values
_MOST_FIELDS = 16  # of a tuple or a row whose floats are numbers of their own, and not a series
# A part of some data may rightly be flat, as where a curve levels off. So a row, a column or a piece is judged by
# itself only from this size on, where a float32 has next to no fraction left.
_LARGE = 2.0**20
_CONSTANTS = (math.pi, math.e, math.tau)  # which a user's own shorter form may rightly equal
_ACCEPT = "or convert with np.float32(...) or .astype(np.float32) to accept the loss"
_OFFSET = f"Subtract an offset first, use bits=64, {_ACCEPT}"
_SCALE = f"Scale the data first, use bits=64, {_ACCEPT}"


def _is_wide(value: Any) -> bool:
    return isinstance(value, float | np.longdouble)


def _is_large(value: Any) -> bool:
    return (type(value) is int or _is_wide(value)) and _LARGE <= abs(value) <= LARGEST_FLOAT


def _is_wide_array(value: Any) -> bool:
    """One that no chip could hold is left unread, so that its refusal is quick."""
    is_plain = isinstance(value, np.ndarray) and not hasattr(value, "mask") and 4 * value.size <= ALL_DRAM
    return is_plain and value.dtype.kind == "f" and value.itemsize > 4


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


def _check_series(array: NDArray[Any], label: str, is_part: bool) -> float:
    """Gives its largest magnitude."""
    series = array.ravel()
    low, high = (float(series.min()), float(series.max())) if series.size else (0.0, 0.0)
    if not math.isfinite(high - low):
        series = series[np.isfinite(series)]
        low, high = (float(series.min()), float(series.max())) if series.size else (0.0, 0.0)
    size = max(abs(low), abs(high))
    if size >= _LARGE or not is_part:
        _check_spread(series, low, high, label)
    if size >= _LARGE and array.ndim == 2 and array.shape[1] <= _MOST_FIELDS:
        for position, column in enumerate(array.T):
            _check_series(column, f"column {position} of {label}", is_part=True)
    return size


def _check_complex(array: NDArray[Any], label: str) -> float:
    """Either part may rightly be flat while the other is not."""
    if not _is_wide_array(array.real):
        return 0.0
    return max(_check_series(array.real, label, is_part=True), _check_series(array.imag, label, is_part=True))


def _check_lists(rows: list[tuple[Sequence[Any], Path]], label: str, is_part: bool) -> float:
    """The lists and tuples of one value are one series, and each row and column is a part of that."""
    floats = [x for row, _ in rows for x in row if _is_wide(x)]
    if not floats:
        return 0.0
    if max(map(abs, floats)) < _LARGE:
        return _check_series(np.array(floats, float), label, is_part)

    def check(items: Iterable[Any], label: str) -> None:
        """An int that meets a float is rounded too."""
        series = [x for x in items if _is_wide(x) or _is_large(x)]
        if len(series) > 1 and any(map(_is_wide, series)):
            _check_series(np.array(series, float), label, is_part=True)

    for row, path in rows:
        check(row, label + path_text(path))
    records = [row for row, path in rows if path and len(row) <= _MOST_FIELDS]
    for position, column in enumerate(itertools.zip_longest(*records)):
        check(column, f"column {position} of {label}")
    return _check_series(np.array(floats, float), label, is_part)


def _refuse_zero(label: str, what: str) -> ValueError:
    return ValueError(
        f"{label} {what}, which would become 0: the smallest 32-bit float is {SMALLEST_FLOAT:.3g}. {_SCALE}"
    )


def _refuse_equal(first: Number, second: Number) -> ValueError:
    return ValueError(
        f"{first[1]} is {first[0]!r} and {second[1]} is {second[0]!r}, "
        f"which would be equal as 32-bit floats. {_OFFSET}"
    )


def _check_value(value: Any, label: str, numbers: list[Number], is_part: bool) -> None:
    """Adds to `numbers` the floats that stand by themselves."""
    largest = 0.0
    rows: list[tuple[Sequence[Any], Path]] = []
    if _is_wide(value):
        numbers.append((float(value), label))
    for part, path in parts_of(value):
        if isinstance(part, np.ndarray | complex) and np.iscomplexobj(part):
            largest = max(largest, _check_complex(np.asarray(part), label + path_text(path)))
        elif _is_wide_array(part) and is_array(part):
            is_cut = is_part or (path is not None and part.base is not None)
            largest = max(largest, _check_series(np.asarray(part), label + path_text(path), is_cut))
        elif _is_wide_array(part):
            numbers.append((float(part), label + path_text(path)))
        elif isinstance(part, tuple) and path is None and len(part) <= _MOST_FIELDS and not is_part:
            numbers += ((float(x), f"{label} at [{i}]") for i, x in enumerate(part) if _is_wide(x))
        elif isinstance(part, list | tuple):
            rows.append((part, path))
    largest = max(largest, _check_lists(rows, label, is_part))
    # The tails of a bell curve may underflow, as long as something is left of it.
    if 0 < largest < SMALLEST_FLOAT and not is_part:
        raise _refuse_zero(label, f"has no value larger than {largest!r}")


def _check_arrays_differ(arrays: list[tuple[NDArray[Any], str]]) -> None:
    """Two arrays of one shape, such as when things began and ended, are pairs of numbers."""
    for (a, first), (b, second) in itertools.combinations(arrays, 2):
        if a.shape == b.shape and np.any(is_large := np.abs(a) >= _LARGE):
            with np.errstate(invalid="ignore", over="ignore"):
                differ = is_large & (np.abs(a - b) > _NOISE * np.abs(a)) & (np.abs(a) <= LARGEST_FLOAT)
                is_lost = differ & (a.astype(np.float32) == b.astype(np.float32))
            if 2 * is_lost.sum() > a.size:
                index = np.unravel_index(is_lost.argmax(), a.shape)
                at = f" at [{', '.join(map(str, index))}]"
                raise _refuse_equal((float(a[index]), first + at), (float(b[index]), second + at))


def _changes_width(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iuf":
        return device_dtype(value.dtype) is not device_dtype(value.dtype, bits=64)
    return isinstance(value, float)


def is_narrowed(value: Any) -> bool:
    """Whether a core has another form of it than `bits=64` would give."""
    parts = [part for part, _ in parts_of(value.whole if isinstance(value, Split) else value)]
    items = (item for part in parts if isinstance(part, list | tuple) for item in part)
    entries = (entry for part in filter(is_record, parts) for entry in records.contents(part).items())
    return any(map(_changes_width, itertools.chain([value], parts, items, *entries)))


def large_numbers(values: Sequence[Any], labels: Sequence[str]) -> tuple[Number, ...]:
    return tuple((value, label) for value, label in zip(values, labels, strict=True) if _is_large(value))


def check_narrowing(
    values: Sequence[Any], labels: Sequence[str], are_parts: bool = False, beside: Sequence[Number] = ()
) -> None:
    """For the values of one call. With `are_parts` they are cut from something larger, and so may be all tail.

    `beside` are the `large_numbers` among the call's other values.
    """
    numbers: list[Number] = []
    arrays = []
    for value, label in zip(values, labels, strict=True):
        whole = value.whole if isinstance(value, Split) else value
        if type(whole) is not int:
            _check_value(whole, label, numbers, are_parts)
            if _is_wide_array(whole) and is_array(whole):
                arrays.append((np.asarray(whole), label))
        elif _is_large(whole):
            numbers.append((whole, label))
    _check_arrays_differ(arrays)
    for number, label in numbers:
        if 0 < abs(number) < SMALLEST_FLOAT:
            raise _refuse_zero(label, f"is {number!r}")
    ordered = sorted(
        pair for pair in (*numbers, *beside) if abs(pair[0]) <= LARGEST_FLOAT and pair[0] not in _CONSTANTS
    )
    for first, second in itertools.pairwise(ordered):
        a, b = first[0], second[0]
        # An int is not narrowed, so 1e9 beside 1_000_000_007 loses nothing.
        is_rounded = any(_is_wide(x) and x != float(np.float32(x)) for x in (a, b))
        if is_rounded and b - a > _NOISE * abs(a) and np.float32(a) == np.float32(b):
            raise _refuse_equal(first, second)
