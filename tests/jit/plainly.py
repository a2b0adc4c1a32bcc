"""Runs a function under `@epy.jit` and as it is, and compares all that can be seen of the two."""

import copy

import numpy as np
from arrays.as_in_numpy import kernel_text
from oracle import observe

import epy
from epy.machine.dtypes import device_dtype


def floats(*shape, seed=1):
    return np.random.default_rng(seed).uniform(0.5, 2, shape).astype(np.float32)


def function_of(text, names):
    """As in `arrays.as_in_numpy`: the last line's value is the result."""
    return epy.offload(kernel_text(f"from epy import prange; {text}", names)).py_func


def assert_close(got, expected):
    if isinstance(expected, list | tuple):
        assert type(got) is type(expected)
        for own, other in zip(got, expected, strict=True):
            assert_close(own, other)
    elif expected is None:
        assert got is None
    else:
        assert np.shape(got) == np.shape(expected)
        if np.ndim(expected):
            assert device_dtype(got.dtype, True) is device_dtype(expected.dtype, True)
        if np.asarray(expected).dtype.kind in "fc":
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
        else:
            np.testing.assert_array_equal(got, expected)


def check(device, function, *arguments, cores=(16,)):
    """Gives the last error, if the function raises."""
    jitted, theirs = epy.jit(function, device=device), copy.deepcopy(arguments)
    expected, expected_error, expected_output = observe(lambda: function(*theirs))
    for count in cores:
        own = copy.deepcopy(arguments)
        result, error, output = observe(lambda: jitted.on(range(count))(*own))  # noqa: B023
        assert output == expected_output
        if expected_error:
            assert isinstance(error, type(expected_error)), f"{error!r} in place of {expected_error!r}"
        elif error:
            raise error
        else:
            assert_close((result, own), (expected, theirs))
    return error


def is_spread(function, *arguments):
    return "all cores" in epy.jit(function, device="sim").explain(*arguments)
