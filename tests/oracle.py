"""Runs a function on a core and under CPython, and compares all that can be seen of the two."""

import contextlib
import copy
import functools
import io
import math
import traceback
import warnings
from unittest import mock

import numpy as np
import pytest

import epy
from epy.compiler.descriptions import ANYTHING
from epy.runtime import encoding

CLOSE = 2e-6  # a few roundings of a float32


def assert_same(got, expected, tolerance=CLOSE):
    """Equal, and of the same types all the way down."""
    if isinstance(expected, np.generic) and not isinstance(expected, np.uint32):
        expected = float(expected) if isinstance(expected, np.floating) else expected.item()
    assert type(got) is type(expected), f"{got!r} is not {expected!r}"
    if isinstance(expected, list | tuple):
        assert len(got) == len(expected), f"{got!r} is not {expected!r}"
        for own, other in zip(got, expected, strict=True):
            assert_same(own, other, tolerance)
    elif isinstance(expected, np.ndarray):
        assert got.dtype.kind == expected.dtype.kind
        assert_same(got.tolist(), expected.tolist(), tolerance)
        assert got.shape == expected.shape
    elif isinstance(expected, float):
        assert got == pytest.approx(expected, rel=tolerance, abs=0, nan_ok=True)
        assert expected != 0 or math.copysign(1, got) == math.copysign(1, expected)
    else:
        assert got == expected


def as_plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return type(value)(map(as_plain, value)) if type(value) in (list, tuple) else value


def observe(call):
    """The result, the exception and the output."""
    output, result, error = io.StringIO(), None, None
    with contextlib.redirect_stdout(output), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = call()
        except epy.CompileError:
            raise
        except Exception as raised:
            error = raised
    return result, error, output.getvalue()


def without_types():
    """Compiles kernels knowing nothing of their inputs, so that the generic instructions run."""
    return mock.patch.object(encoding, "_descriptions", lambda root: (ANYTHING,) * len(root.entries))


def _mutable_parts(value):
    """By id."""
    found, pending = {}, [value]
    for part in pending:
        if id(part) not in found:
            found[id(part)] = part
            pending += part if isinstance(part, list | tuple) else []
    return {key: part for key, part in found.items() if isinstance(part, list) or getattr(part, "ndim", 0)}


def run_under_cpython(function, args):
    """As `observe`, and then the arguments as a launch should leave them.

    A call that fails changes nothing, and what it returns carries its own changes.
    """
    args = copy.deepcopy(args)
    before = [(part, part.copy()) for part in _mutable_parts(args).values()]
    result, error, output = observe(lambda: function(*args))
    returned, result = _mutable_parts(result), copy.deepcopy(result)
    for part, old in before:
        if error or id(part) in returned:
            part[:] = old
    return result, error, output, args


def check(kernel, args, tolerance=CLOSE, reference=None):
    expected, expected_error, expected_output, expected_args = run_under_cpython(
        reference or kernel.py_func, args
    )
    for mode in (contextlib.nullcontext, without_types):
        own_args = copy.deepcopy(args)
        with mode():
            results, error, output = observe(functools.partial(kernel.on(0), *own_args))
        if isinstance(error, MemoryError):
            raise error
        assert output == expected_output
        if not error:
            for own, other in zip(own_args, expected_args, strict=True):
                if isinstance(own, list | np.ndarray):
                    assert_same(as_plain(own), as_plain(other), tolerance)
        if expected_error is None:
            if error:
                raise error
            assert_same(results[0], expected, tolerance)
            continue
        assert isinstance(error, epy.DeviceError), f"{results or error!r} in place of {expected_error!r}"
        assert type(error).__name__ == type(expected_error).__name__, (
            f"{error} in place of {expected_error!r}"
        )
        frames = traceback.extract_tb(expected_error.__traceback__)
        assert error.lineno == [frame.lineno for frame in frames if frame.filename == error.filename][-1]


def as_in_cpython(*calls, tolerance=CLOSE, **options):
    """Makes a test of a function. Each of `calls` is a tuple of arguments, or else the only argument."""

    def make_test(function):
        def test(reused_device):
            kernel = epy.offload(function, device=reused_device, **options)
            for args in calls or [()]:
                check(kernel, args if isinstance(args, tuple) else (args,), tolerance)

        return test

    return make_test


def prints_as_in_cpython(function=None, **options):
    """Makes a test of a function without arguments, whose output, result or error must read as CPython's.

    It runs on the python device too.
    """

    def seen(call):
        result, error, output = observe(call)
        return output.splitlines(), repr(result), type(error).__name__, getattr(error, "args", None)

    def test(reused_device, python_device):
        kernel, expected = epy.offload(function, target=0, **options), seen(function)
        assert expected[0] or expected[1:3] != ("None", "NoneType"), "it shows nothing"
        for device in (reused_device, python_device):
            assert seen(lambda: kernel.on(device=device)()[0]) == expected  # noqa: B023

    return test if function else functools.partial(prints_as_in_cpython, **options)
