"""Runs a few lines with `bits=64` and under CPython, and compares the results and the arguments."""

import copy
import re

import numpy as np
from oracle import observe

import epy

_random = np.random.default_rng(64)
GIVEN = {
    "p": 0.1,
    "q": -1234.5678e200,
    "i": 7,
    "j": -(2**31),
    "big": 2**62 + 12345,
    "items": [0.1, 3, 2**40, -2.5, True],
    "x": _random.normal(size=7),
    "y": _random.uniform(0.5, 2, 7),
    "m": _random.normal(size=(5, 7)),
    "s": _random.normal(size=(4, 4)) + 4 * np.eye(4),
    "n": np.array([3, -(2**40), 0, 2**50 + 1, 5, -1, 3]),
    "u": np.array([2**64 - 1, 3, 0, 1, 77, 2**63, 9], np.uint64),
    "x32": _random.normal(size=7).astype(np.float32),
    "n32": np.array([3, -7, 0, 2**31 - 1, 2**30, -1, 3], np.int32),
    "u32": np.array([4_000_000_000, 3, 0, 1, 77, 2**31, 9], np.uint32),
    "z": 0.1 - 2.7j,
    "c": _random.normal(size=7) + 1j * _random.normal(size=7),
    "b8": np.array([200, 3, 0, 255, 17, 128, 90], np.uint8),
}


def assert_exactly(got, expected, tolerance=0.0):
    if isinstance(expected, list | tuple):
        assert type(got) is type(expected) and len(got) == len(expected), f"{got!r} is not {expected!r}"
        for own, other in zip(got, expected, strict=True):
            assert_exactly(own, other, tolerance)
    elif isinstance(expected, np.ndarray):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), f"{got!r} is not {expected!r}"
        assert_exactly(
            got.tolist(), expected.tolist(), tolerance and max(tolerance, 1e-5 * (got.dtype == "f4"))
        )
    elif isinstance(expected, np.generic) or isinstance(got, np.generic):
        is_single = isinstance(expected, np.float32)
        assert_exactly(
            np.asarray(got).item(),
            np.asarray(expected).item(),
            tolerance and max(tolerance, 1e-5 * is_single),
        )
    else:
        is_close = isinstance(got, float | complex) and abs(got - expected) < tolerance * abs(expected)
        assert type(got) is type(expected) and (is_close or repr(got) == repr(expected)), (
            f"{got!r} is not {expected!r}"
        )


def check(devices, text, tolerance=0.0, **options):
    """The last line's value is the result. The arguments are those of GIVEN that the text names."""
    names = [name for name in GIVEN if re.search(rf"(?<![\w.]){name}\b", text)]
    *statements, last = text.replace("; ", "\n").split("\n")
    lines = [
        f"def kernel({', '.join(names)}):",
        "import epy, math, numpy as np",
        *statements,
        f"return {last}",
    ]
    kernel = epy.offload("\n ".join(lines), target=0, bits=64, **options)
    theirs = copy.deepcopy([GIVEN[name] for name in names])
    expected, expected_error, expected_output = observe(lambda: kernel.py_func(*theirs))
    for device in devices:
        own = copy.deepcopy([GIVEN[name] for name in names])
        results, error, output = observe(lambda: kernel.on(device=device)(*own))  # noqa: B023
        assert output == expected_output
        if expected_error:
            assert isinstance(error, type(expected_error)), (
                f"{results or error!r} in place of {expected_error!r}"
            )
        elif error:
            raise error
        else:
            assert_exactly([results[0], own], [expected, theirs], tolerance)
