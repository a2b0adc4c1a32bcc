"""Runs a few lines on a core and under NumPy, and compares the result and the arguments."""

import copy
import re

import numpy as np
from oracle import observe

import epy
from epy.machine.dtypes import device_dtype

_random = np.random.default_rng(5)
GIVEN = {
    "x": _random.normal(size=7).astype(np.float32),
    "y": _random.uniform(0.5, 2, 7).astype(np.float32),
    "m": _random.normal(size=(5, 7)).astype(np.float32),
    "s": (_random.normal(size=(5, 5)) + 4 * np.eye(5)).astype(np.float32),
    "c": _random.normal(size=(2, 3, 4)).astype(np.float32),
    "n": np.array([3, -7, 0, 12, 5, -1, 3], np.int32),
    "k": np.array([4, 0, 2, 2, -1], np.int32),
    "g": _random.integers(-9, 9, (5, 7), np.int32),
    "b": np.array([200, 3, 0, 255, 17, 128, 90], np.uint8),
    "u": np.array([4_000_000_000, 3, 0, 1, 77, 2**31, 9], np.uint32),
    "f": np.array([True, False, True, True, False, False, True]),
    "odd": np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2.5], np.float32),
}


def assert_alike(got, expected):
    if isinstance(expected, list | tuple):
        assert type(got) is type(expected) and len(got) == len(expected), f"{got!r} is not {expected!r}"
        for own, other in zip(got, expected, strict=True):
            assert_alike(own, other)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        assert np.ndim(got) == np.ndim(expected), f"{got!r} is not {expected!r}"
        got, expected = np.asarray(got), np.asarray(expected)
        assert got.shape == expected.shape
        if expected.ndim and expected.dtype != np.uint64:  # a sum of unsigned elements is an int here
            assert device_dtype(got.dtype, True).name == device_dtype(expected.dtype, True).name
        if expected.dtype.kind in "fc":
            assert got.dtype.kind == expected.dtype.kind
            np.testing.assert_allclose(got, expected, rtol=2e-5, atol=2e-6)
        else:
            np.testing.assert_array_equal(got, expected)
    else:
        assert got == expected


def kernel_text(text, names):
    *statements, last = text.replace("; ", "\n").split("\n")
    is_statement = re.match(r" |[^(]*(?<![=<>!])=(?!=)|[^=]*\] [-+*/]?= ", last)
    lines = ["import cmath, numpy as np", *statements, last if is_statement else f"return {last}"]
    return f"def kernel({', '.join(names)}):\n " + "\n ".join(lines)


def check(device, text, given=GIVEN, **options):
    """The last line's value is the result. The arguments are those of `given` that the text names."""
    names = [name for name in given if re.search(rf"(?<![\w.]){name}\b", text)]
    kernel = epy.offload(kernel_text(text, names), target=0, **options)
    devices = device if isinstance(device, list) else [device]  # which share what was compiled
    return [_compare(kernel.on(device=own), [given[name] for name in names]) for own in devices].pop()


def _compare(kernel, arguments):
    own, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    expected, expected_error, _ = observe(lambda: kernel.py_func(*theirs))
    results, error, _ = observe(lambda: kernel(*own))
    if expected_error:
        kind = next(
            k
            for k in (ValueError, IndexError, TypeError, ArithmeticError, AttributeError)
            if isinstance(expected_error, k)
        )
        assert isinstance(error, kind), f"{results or error!r} in place of {expected_error!r}"
        return "both raised"
    if error:
        raise error
    assert_alike(results[0], expected)
    if not any(expected is array for array in theirs):
        assert_alike(own, theirs)
    return "agreed"
