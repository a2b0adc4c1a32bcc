"""Array statements under `@epy.jit`, against NumPy."""

import random
import re

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from jit.plainly import check, floats, function_of, is_spread

import epy

GIVEN = {
    "x": floats(1013),
    "y": floats(1013, seed=2),
    "m": floats(37, 29),
    "w": floats(37, 29, seed=3),
    "tall": floats(300, 3),
    "few": floats(5),
    "n": np.random.default_rng(4).integers(-99, 99, 1013, np.int32),
    "h": np.random.default_rng(5).integers(-99, 99, 1501, np.int16),
    "b": np.random.default_rng(6).integers(0, 256, 2047, np.uint8),
}


def given_to(text):
    names = [name for name in GIVEN if re.search(rf"(?<![\w.]){name}\b", text)]
    return function_of(text, names), *(GIVEN[name] for name in names)


@pytest.mark.parametrize(
    "text",
    [
        "np.sum(x * y + n), x.max(), n.min(), (x > 1).any(), few.sum()",
        "x[1:] = x[:-1] * 2; x[::-1] += x; x[x > 4] = 0",
        "for _ in range(5):\n w[1:-1, 1:-1] = (m[:-2, 1:-1] + m[1:-1, 2:]) / 2\n m[1:-1] = w[1:-1]\nm.mean()",
        "m @ w.T, m[:, 0] @ w",
        "tall * few[:3] - tall[::-1]",
        "h[::2] += h[::2] * 300; b += b; b.max()",
        "for i in range(4):\n x += y\n y[i] = x[-i]\n print(i)\nx[7]",
    ],
)
def test_as_in_numpy(reused_device, text):
    assert is_spread(*given_to(text))
    assert not check(reused_device, *given_to(text), cores=(1, 3, 7, 16))


@pytest.mark.parametrize(
    "text, kind", [("x + y[1:]", ValueError), ("m @ w", ValueError), ("x += y; x[2000]", IndexError)]
)
def test_errors_are_numpys(reused_device, text, kind):
    assert isinstance(check(reused_device, *given_to(text)), kind)


def test_arguments_that_overlap_still_do(reused_device):
    def shift(a, b):
        a[:] = b + 1

    own, expected = floats(900), floats(900)
    epy.jit(shift, device=reused_device)(own[1:], own[:-1])
    shift(expected[1:], expected[:-1])
    np.testing.assert_array_equal(own, expected)


def test_arrays_far_larger_than_the_chip(reused_device):
    a, b = floats(2, 150_001)
    assert a.nbytes > 16 * 32768
    assert not check(reused_device, lambda a, b: np.sum(a * b), a, b)


def smooth(steps, a, b):
    for _ in range(steps):
        b[1:-1] = (a[:-2] + a[2:]) / 2
        a[1:-1] = (b[:-2] + b[2:]) / 2


@pytest.mark.parametrize("n", [100, 128, 256])
def test_many_small_arrays_leave_room_for_a_task(reused_device, n):
    text = "m += np.outer(a, b) - np.outer(c, d)\ne += 0.5 * f @ m / n + g\nh += 0.5 * m @ e / n"
    vectors = [floats(n, seed=seed) for seed in range(8)]
    assert not check(reused_device, function_of(text, "nmabcdefgh"), n, floats(n, n), *vectors)


def test_held_arrays_give_way_to_a_tasks_lists(reused_device):
    text = "for _ in range(3):\n for i in prange(len(m)):\n  for j in range(len(m)): m[i, j] += a[i] * b[j]"
    assert not check(reused_device, function_of(text, "mab"), floats(200, 200), *floats(2, 200).tolist())


def test_data_that_fits_the_chip_stays_there():
    durations = []
    for steps in (2, 12):
        with epy.Device("sim"), epy.profile() as profile:
            epy.jit(smooth)(steps, *floats(2, 8000).copy())
        durations.append(profile.duration)
    once_over_the_link = 8000 * 4 * 35 / 8
    assert (durations[1] - durations[0]) / 10 < once_over_the_link / 4


class Writer:
    """Time steps over views of three matrices of one shape."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = self.random.choice([(2, 301), (13, 41), (47, 23), (150, 5), (5, 5)])

    def view(self, rows, columns):
        down, across = self.random.choice(rows), self.random.choice(columns)
        return f"{self.random.choice('pqr')}[{down}, {across}]"

    def loop(self):
        target, a, b = self.random.sample("pqr", 3)
        row, other = (self.random.choice(["i", "i - 1", "i - 2", "-1 - i", "1"]) for _ in range(2))
        body = self.random.choice(
            [
                f"for j in range(p.shape[1]):;   {target}[i, j] = ({a}[{row}, j] + {b}[{other}, j - 1]) / 3",
                f"{target}[i, 0] += {a}[{row}].mean()",
                f"total += {a}[{row}, -1] * {a}[{other}, 0]",
            ]
        )
        return f"for i in prange({self.random.choice('01')}, len(p)):;  {body}"

    def statement(self):
        choices = [[":", "::-1"], ["1:", ":-1", ":0:-1"], ["::2", "::-2"]]
        rows, columns = self.random.choice(choices), self.random.choice(choices)
        target, a, b = (self.view(rows, columns) for _ in range(3))
        return self.random.choice(
            [
                f"{target} = ({a} + {b}) / 2",
                f"{target} += {a} * 0.25",
                f"{target} = np.minimum({a}, {b}[0])",
                f"{target} = {a}[:, :1] * 0.5",
                f"total += ({a} * {b}).mean()",
                f"kept = {a} * 0.5; {target} = kept",
                f"{self.random.choice('pqr')}[step % 2, -1] = {a}[0, 0]",
                "p, q = q, p",
                self.loop(),
                self.loop(),
            ]
        )

    def program(self):
        body = [self.statement().replace("; ", "\n ") for _ in range(self.random.randint(1, 3))]
        return "\n".join(["total = 0.0", "for step in range(3):", *(f" {line}" for line in body), "total"])


@settings(max_examples=settings().max_examples // 8)
@given(st.integers(0, 2**31), st.sampled_from([1, 3, 7]))
def test_generated_time_steps(reused_device, seed, count):
    note(text := (writer := Writer(seed)).program())
    arrays = [floats(*writer.shape, seed=own) for own in range(3)]
    assert not check(reused_device, function_of(text, "pqr"), *arrays, cores=(count, 16))
