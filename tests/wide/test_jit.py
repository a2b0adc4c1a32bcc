"""`@epy.jit(bits=64)`, against NumPy."""

import copy
import re

import numpy as np
import pytest
from jit.plainly import function_of

import epy

_random = np.random.default_rng(1)
GIVEN = {
    "x": _random.uniform(0.5, 2, 1013),
    "y": _random.uniform(0.5, 2, 1013),
    "f": _random.uniform(0.5, 2, 1013).astype(np.float32),
    "m": _random.uniform(0.5, 2, (23, 19)),
    "w": _random.uniform(0.5, 2, (23, 19)),
    "n": _random.integers(-(2**50), 2**50, 1013),
    "k": _random.integers(-99, 99, 1013, np.int32),
    "h": _random.integers(-99, 99, 1501, np.int16),
    "u": _random.integers(0, 2**64, 1013, np.uint64),
}


def assert_same(got, expected):
    if isinstance(expected, list | tuple):
        for own, other in zip(got, expected, strict=True):
            assert_same(own, other)
        return
    dtype = np.asarray(expected).dtype
    assert np.shape(got) == np.shape(expected) and (not np.ndim(got) or got.dtype == dtype)
    if dtype.kind == "f":
        np.testing.assert_allclose(got, expected, rtol=50 * np.finfo(dtype).eps)
    else:
        np.testing.assert_array_equal(got, expected)


def check(device, text, cores=(3, 16)):
    """Gives what `explain` says."""
    names = [name for name in GIVEN if re.search(rf"(?<![\w.]){name}\b", text)]
    function, arguments = function_of(text, names), [GIVEN[name] for name in names]
    jitted, theirs = epy.jit(function, device=device, bits=64), copy.deepcopy(arguments)
    expected = function(*theirs)
    for count in cores:
        own = copy.deepcopy(arguments)
        assert_same((jitted.on(range(count))(*own), own), (expected, theirs))
    return jitted.explain(*arguments)


@pytest.mark.parametrize(
    "text",
    [
        "np.sum(x * y + k), n.min()",
        "for _ in range(3):\n w[1:-1, 1:] = (m[:-2, 1:] + m[2:, :-1]) * 0.3\n m[1:-1] = w[1:-1]\nm[3, 3]",
        "m @ w.T",
        "s, c = 0.1, 2**40\nfor i in prange(len(x)):\n y[i] = x[i - 1] / 3\n s += x[i]\n c += n[i]\ns, c",
    ],
)
def test_all_cores_share_the_work(reused_device, text):
    assert "all cores" in check(reused_device, text)


def test_the_python_device(python_device):
    check(python_device, "x[1:] = x[:-1] / 3; x.sum(), n.max()")


def test_explain_says_what_is_narrowed(reused_device):
    jitted = epy.jit(lambda: np.float64(1) / 3, device=reused_device)
    assert "float64 is float32 here, without bits=64" in jitted.explain()
