import importlib.util
import math
import random
import runpy

import numpy as np
import pytest
from toolchain import ROOT

pytestmark = pytest.mark.slow


def load(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / "examples" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_jacobi(device):
    example = load("jacobi")
    example.COLUMNS, example.ROWS, example.TOLERANCE = 11, 37, 0.5
    grid, sweeps, change = np.zeros((37 + 2, 11)), 0, math.inf
    grid[0] = example.HOT
    while change > 0.5:
        new = 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
        change, sweeps = np.abs(new - grid[1:-1, 1:-1]).max(), sweeps + 1
        grid[1:-1, 1:-1] = new
    plate, taken = example.solve()
    assert taken == sweeps > 20
    np.testing.assert_allclose(plate, grid[1:-1], rtol=1e-5, atol=1e-30)


def test_monte_carlo_pi(device):
    estimate = load("monte_carlo_pi").estimate
    deviation = math.sqrt(math.pi * (4 - math.pi) / (16 * 500))
    errors = np.array([estimate(500, seed)[0] for seed in range(12)]) - math.pi
    # If the cores shared their numbers, the errors would be four times as large.
    assert 0.4 * deviation < math.sqrt(np.mean(errors**2)) < 1.7 * deviation


@pytest.mark.parametrize("count", [0, 5, 1003])
def test_parallel_sort(device, count):
    parallel_sort = load("parallel_sort").parallel_sort
    for numbers in (random.Random(count).choices(range(-300, 300), k=count), list(range(count, 0, -1))):
        assert parallel_sort(numbers) == sorted(numbers)


@pytest.mark.parametrize("limit", [2, 20, 47**2])
def test_pipeline(device, limit):
    primes = [n for n in range(2, limit) if all(n % d for d in range(2, math.isqrt(n) + 1))]
    assert load("pipeline").primes_below(limit) == primes


def test_breadth_first(device):
    example = load("breadth_first")
    neighbours, expected, queue = example.graph(60), {0: 0}, [0]
    for node in queue:
        for other in sorted(set(neighbours[node]) - expected.keys()):
            expected[other] = expected[node] + 1
            queue.append(other)
    assert list(example.distances_from_first(neighbours)) == [expected.get(node, -1) for node in range(60)]


def test_nbody(device):
    example = load("nbody")
    mass, step = example.MASS, example.STEP

    def pull(x):
        offsets = x[None] - x[:, None]
        inverse = ((offsets**2).sum(axis=2) + example.SOFTENING**2) ** -0.5
        return mass * (offsets * inverse[..., None] ** 3).sum(axis=1), -(mass**2) * np.triu(inverse, 1).sum()

    x = example.cloud().astype(float)
    v = np.zeros_like(x)
    for _ in range(6):
        v += step / 2 * pull(x)[0]
        x += step * v
        v += step / 2 * pull(x)[0]
    *_, (positions, kinetic, potential) = example.history(steps=3, reports=2)
    np.testing.assert_allclose(positions, x, atol=1e-6)
    assert (kinetic, potential) == pytest.approx((0.5 * mass * (v**2).sum(), pull(x)[1]), rel=1e-4)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("breadth_first", "cannot be reached"),
        ("live_filter", "tone 0.570, whistle 0.000"),
        ("jacobi", "sweeps on 16 cores"),
        ("monte_carlo_pi", "320,000   3.1"),
        ("parallel_sort", "the same as sorted() gives: True"),
        ("pipeline", "168 primes"),
        ("nbody", "\n 1.6 "),
    ],
)
def test_each_runs_as_a_script(simulator, capsys, name, expected):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
