"""`np.random` in kernels. Its numbers are not NumPy's, so these check forms, errors and distributions."""

import numpy as np
import pytest
from arrays.as_in_numpy import check

import epy

LINES = """
np.random.rand(2, 3) * 0, np.random.randn(4) * 0, np.random.rand() * 0, np.random.random((2, 1)) < 1
np.random.randint(4, 5), np.random.randint(1, size=(1, 2)), np.random.randint(7, 8, 2, np.uint8)
np.random.uniform(x, x), np.random.uniform(2, 2, 3), np.random.normal(x, 0, (2, 7)), np.random.normal(3, 0)
np.sort(np.random.permutation(7)), np.sort(np.random.permutation(g), 0), np.sort(np.random.choice(x, 7, replace=False))
np.random.choice([4, 5, 6], (2, 2), p=[0, 1, 0]), np.sort(np.random.choice(3, 2, False, [0.5, 0, 0.5]))
np.random.choice(3, 4, replace=False)
np.random.choice(2, p=[0.5, 0.6])
np.random.normal(0, -1)
np.random.randint(3, 3)
rng = np.random.default_rng(); rng.random((2, 1)) < 1, rng.integers(4, 5, 2), rng.integers(0, endpoint=True)
rng = np.random.default_rng([1, 2]); np.sort(rng.permutation(7)), rng.choice([4, 5], 2, p=[0, 1]), rng.exponential(0, 2)
one, two = np.random.default_rng(7), np.random.default_rng(7); [one.random() == two.random() for _ in range(3)]
np.random.default_rng(7).random() == np.random.default_rng(8).random()
np.random.default_rng(1).integers(3, 3)
np.random.default_rng(-1)
x.normal()
"""


@pytest.mark.parametrize("text", LINES.strip().splitlines())
def test_as_in_numpy(reused_device, python_device, text):
    check([reused_device, python_device], text)


@pytest.fixture(params=["reused_device", "python_device"])
def either(request, open_device):
    return request.getfixturevalue(request.param)


def test_distributions(either):
    def draw(n):
        np.random.seed(1)
        return (
            np.random.uniform(2, 4, n),
            np.random.normal(5, 2, n),
            np.random.choice(3, n, p=[0.1, 0.6, 0.3]),
        )

    ((flat, bell, picks),) = epy.offload(draw, target=0, device=either)(600)
    assert 2 <= flat.min() < 2.05 and 3.95 < flat.max() <= 4 and flat.mean() == pytest.approx(3, abs=0.1)
    assert (bell.mean(), bell.std()) == pytest.approx((5, 2), abs=0.3)
    assert np.bincount(picks) / 600 == pytest.approx([0.1, 0.6, 0.3], abs=0.07)


def test_every_order_comes_up(either):
    def orders():
        np.random.seed(2)
        rows, items, seen = np.eye(3), [0, 1, 2], np.zeros((3, 3, 3), int)
        for _ in range(60):
            np.random.shuffle(rows)
            np.random.shuffle(items)
            pair = np.random.choice(3, 2, replace=False)
            seen[0, int(rows[0, 1] + 2 * rows[0, 2]), int(rows[1, 1] + 2 * rows[1, 2])] += 1
            seen[1, items[0], items[1]] += 1
            seen[2, pair[0], pair[1]] += 1
        return seen

    (seen,) = epy.offload(orders, target=0, device=either)()
    assert ((seen > 0) == ~np.eye(3, dtype=bool)).all()


def test_each_core_has_its_own_stream_and_the_host_keeps_its_state(either):
    from numpy.random import rand

    def draw():
        np.random.seed(3)
        return rand(), np.random.rand()

    kernel, before = epy.offload(draw, target=[0, 1], device=either), np.random.get_state()
    first = kernel()
    assert kernel() == first and len({*first[0], *first[1]}) == 4
    np.testing.assert_equal(np.random.get_state(), before)


def test_a_generator_has_its_distributions_and_its_own_stream(either):
    def draw(seed, n):
        rng, rows = np.random.default_rng(seed), np.arange(6).reshape(3, 2)
        rng.shuffle(rows)
        return (
            rng.uniform(2, 4, n),
            rng.standard_normal(n),
            rng.exponential(3, n),
            rng.integers(-1, 2, n),
            rows,
        )

    first, second = epy.offload(draw, target=range(2), device=either)(5, 500)
    np.testing.assert_equal(first, second)
    *samples, rows = first
    # Each mean is within four standard errors.
    for sample, mean, deviation in zip(samples, [3, 0, 3, 0], [3**-0.5, 1, 3, 1.5**-0.5], strict=True):
        assert abs(sample.mean() - mean) < 4 * deviation / 500**0.5 and 0.85 < sample.std() / deviation < 1.15
    assert sorted(rows.tolist()) == [[0, 1], [2, 3], [4, 5]]


def test_the_hosts_generator_is_refused(either):
    rng = np.random.default_rng(0)
    with pytest.raises(epy.CompileError, match="pass a seed"):
        epy.offload(lambda: rng.random(), device=either)()
    with pytest.raises(TypeError, match="pass a seed"):
        epy.offload(lambda given: given, device=either)(rng)
